"""Times swegrade, the official harness and the bare test command on the same tasks."""
