RUNNER: str
# The place of each test to run in the host's list, by the digest of its name, and by place the digest of its stem.
PLACES: dict[str, int]
STEMS: list[str]
# So many tests at the head of the list run before the others.
URGENT: int
STOP_AT_FAILURE: bool
# The file that lists the places to run, if only some are.
NOTE: str
RECORDS_REACH: bool
