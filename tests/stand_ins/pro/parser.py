import json
import re
import sys
from pathlib import Path

stdout, _, output = map(Path, sys.argv[1:])
results = re.findall(r"^(ok|not ok) \d+ - (.*)$", stdout.read_text(), re.MULTILINE)
tests = [{"name": name, "status": "PASSED" if word == "ok" else "FAILED"} for word, name in results]
output.write_text(json.dumps({"tests": tests}))
