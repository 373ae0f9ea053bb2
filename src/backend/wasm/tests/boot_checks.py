"""A process that starts from an image must be as one that starts plainly, which an unknown PYTHON variable forces."""

import ast
import os
import subprocess
import sys

PROBE = """
import sys, time
spent, modules = time.process_time(), sorted(sys.modules)
import _signal, locale, os, warnings
os.environ.pop('PYTHONPLAINLY', None)
streams = [(it.encoding, it.errors, it.line_buffering, it.write_through) for it in (sys.stdin, sys.stdout, sys.stderr)]
print(ascii((spent, dict(
    modules=modules, argv=sys.argv, path=sys.path, executable=sys.executable, prefix=sys.prefix, streams=streams,
    flags=repr(sys.flags), options=(sys.warnoptions, sys._xoptions), filters=repr(warnings.filters), debug=__debug__,
    variables=dict(os.environ), zone=(time.tzname, time.timezone), locale=locale.setlocale(locale.LC_ALL),
    names=(sys.getfilesystemencoding(), os.fsdecode(b'\\xc3\\xa9')), finders=len(sys.meta_path + sys.path_hooks),
    signals=[str(_signal.getsignal(number)) for number in (2, 13)], builtins=sorted(vars(__builtins__)),
))))
"""


def run(command, variables):
    done = subprocess.run(command, env=variables, input=PROBE.encode(), stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    return ast.literal_eval(done.stdout.decode()) if done.stdout else (0, done.returncode)


def write(path, text):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as file:
        file.write(text)


write("/tmp/lib/probe.py", PROBE)
write("/tmp/shadow/stat.py", "raise ImportError")
write("/tmp/venv/pyvenv.cfg", "home = " + os.path.dirname(sys.executable))
os.mkdir("/tmp/venv/bin")
os.symlink(sys.executable, "/tmp/venv/bin/python")
python, script = sys.executable, "/tmp/lib/probe.py"

CASES = [
    (True, [python, script, "-X", "é"], dict(os.environ)),
    (True, [python], {}),
    (True, [python, "-", "a"], {"TZ": "America/Chicago", "LC_ALL": "C"}),
    (True, [python, "-IS", "-c", PROBE], {"LANG": "en_US.UTF-8"}),
    (True, [python, "-uB", "-W", "error", "-Wignore::UserWarning", "-bb", script], {"LC_CTYPE": "POSIX"}),
    (True, [python, "-m", "probe"], {"PYTHONPATH": ":/nowhere:/tmp/lib", "PYTHONIOENCODING": "latin-1:replace"}),
    (True, [python, "-E", script], {"PYTHONWARNINGS": "error", "PYTHONUNBUFFERED": "1"}),
    (True, ["/tmp/venv/bin/python", script], {}),
    (False, [python, "-O", script], {}),
    (False, [python, "-X", "dev", script], {}),
    (False, [python, script], {"PYTHONUTF8": "0", "LC_ALL": "C"}),
    (False, [python, script], {"PYTHONPATH": "/tmp/lib:/tmp/shadow"}),
    (False, [python, "-W"], {}),
]
for has_image, command, variables in CASES:
    spent, seen = run(command, variables)
    spent_plainly, expected = run(command, dict(variables, PYTHONPLAINLY="1"))
    assert seen == expected, (command, seen, expected)
    assert (spent < spent_plainly - 0.00002) == has_image, (command, spent, spent_plainly)


def hashes(variables):
    return {subprocess.check_output([python, "-c", "print(hash('a'))"], env=variables) for _ in range(4)}


assert len(hashes({})) == 4
assert len(hashes({"PYTHONHASHSEED": "1"})) == 1
