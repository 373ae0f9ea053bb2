#!/bin/bash
set -e
ls "/app/tests/issues/$ISSUE_ID/test.py"
echo done >/setup_done.txt
tail -f /dev/null
