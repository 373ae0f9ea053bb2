"""Lets loky, joblib's pool of processes, call `os.fork`.

A child cannot return into its parent's calls. But loky's `fork_exec` does nothing lasting before it forks, so the child
can call it afresh.
"""

import os
import sys

import _swegrade

plain_fork = os.fork


def fork() -> int:
    caller = sys._getframe(1)
    code = caller.f_code
    if code.co_name != "fork_exec":
        return plain_fork()
    arguments = [caller.f_locals[name] for name in code.co_varnames[: code.co_argcount]]

    def child() -> None:
        os.fork = lambda: 0
        caller.f_globals["fork_exec"](*arguments)

    return _swegrade.fork_call(child)


os.fork = fork
