"""One `swegrade run -p -` process, with a future for each line sent to it."""

from __future__ import annotations

import collections
import contextlib
import itertools
import json
import logging
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from typing import IO, Any

from swegrade._binary import find_binary
from swegrade._types import Answer, GraderError, Result, result_of

LOGGER = logging.getLogger("swegrade")
SCHEMA = 1
#: Long enough for the process to remove its containers.
SECONDS_TO_STOP = 20


class Stream:
    """Each pipe has its own thread, so that none can fill up while another is waited on."""

    def __init__(self, arguments: list[str]) -> None:
        pipe = subprocess.PIPE
        try:
            # In a session of its own, so that Ctrl-C in a notebook or a debugger leaves it running.
            self._process = subprocess.Popen(
                [find_binary(), *arguments], stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except OSError as error:
            raise GraderError(f"cannot start swegrade: {error}") from error
        self._owner = os.getpid()
        self._lock = threading.Lock()
        self._numbers = itertools.count(1)
        #: Answers stay here until the process has room, so that one that cancels never waits behind them in the pipe.
        self._held: collections.OrderedDict[int, bytes] = collections.OrderedDict()
        self._room = 0
        #: Answers' numbers by line. A line that cannot be read comes back without its id.
        self._sent: dict[int, int] = {}
        self._lines_sent = 0
        self._waiting: dict[int, tuple[Answer, Future[Result]]] = {}
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._post(b'{"status": true}\n')
        self._last_words: collections.deque[str] = collections.deque(maxlen=20)
        self._why_stopped: str | None = None
        self._logger = threading.Thread(target=self._log, args=[self._process.stderr], daemon=True)
        self._logger.start()
        threading.Thread(target=self._send, args=[self._process.stdin], daemon=True).start()
        threading.Thread(target=self._receive, args=[self._process.stdout], daemon=True).start()

    def submit(self, answer: Answer) -> Future[Result]:
        if os.getpid() != self._owner:
            raise GraderError("a grader cannot be used after a fork; make one in each process")
        number = next(self._numbers)
        line = _line(number, answer)
        future: Future[Result] = Future()
        with self._lock:
            if self._why_stopped is not None:
                raise GraderError(self._why_stopped)
            self._waiting[number], self._held[number] = (answer, future), line
            self._release()
        future.add_done_callback(lambda _: self._withdraw(number))
        return future

    def close(self) -> None:
        if os.getpid() != self._owner:
            return
        # A forked child may hold the pipe open, so the end of the input is not enough to stop the process.
        self._fail_all("the grader is closed")
        if sys.platform == "win32":
            self._process.terminate()
        else:
            self._process.send_signal(signal.SIGINT)
        try:
            self._process.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _post(self, line: bytes) -> int:
        self._outbox.put(line)
        self._lines_sent += 1
        return self._lines_sent

    def _release(self) -> None:
        while self._room and self._held:
            number, line = self._held.popitem(last=False)
            self._sent[self._post(line)] = number
            self._room -= 1

    def _withdraw(self, number: int) -> None:
        """Stops the work on an answer whose future was cancelled."""
        with self._lock:
            cancelled = self._waiting.pop(number, None)
            if cancelled and self._held.pop(number, None) is None:
                self._post(b'{"cancel": %d}\n' % number)
        if cancelled:
            cancelled[1].set_running_or_notify_cancel()

    def _fail_all(self, why: str) -> None:
        with self._lock:
            self._why_stopped = why = self._why_stopped or why
            waiting, self._waiting = self._waiting, {}
            self._held.clear()
        self._outbox.put(None)
        for _, future in waiting.values():
            if future.set_running_or_notify_cancel():
                future.set_exception(GraderError(why))

    def _send(self, pipe: IO[bytes]) -> None:
        # If the process has gone, `_receive` says why.
        with contextlib.suppress(OSError), pipe:
            for line in iter(self._outbox.get, None):
                pipe.write(line)
                pipe.flush()

    def _receive(self, pipe: IO[bytes]) -> None:
        with pipe:
            try:
                for line in pipe:
                    if line.endswith(b"\n"):
                        self._deliver(line)
            except (ValueError, KeyError, TypeError) as error:
                self._fail_all(f"cannot read swegrade's reply ({error!r}); is the program of this package's version?")
                self._process.kill()
        status = self._process.wait()
        self._logger.join(SECONDS_TO_STOP)
        self._fail_all("\n".join([f"swegrade stopped with status {status}", *self._last_words]))

    def _deliver(self, line: bytes) -> None:
        record = json.loads(line)
        if record["schema"] != SCHEMA:
            raise ValueError(f"format {record['schema']}")
        with self._lock:
            if self._why_stopped is not None:
                return
            if "most_open_answers" in record:
                self._room += record["most_open_answers"] if record["line"] == 1 else 0
                self._release()
                return
            self._room += 1
            number = self._sent.pop(record["line"])
            self._release()
            if number not in self._waiting:
                return
            answer, future = self._waiting[number]
            result = result_of(answer, record)
            del self._waiting[number]
        if future.set_running_or_notify_cancel():
            future.set_result(result)

    def _log(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                text = line.decode(errors="replace").rstrip()
                self._last_words.append(text)
                LOGGER.info("%s", text)


def _line(number: int, answer: Answer) -> bytes:
    # The program turns these escapes back into the bytes.
    patch = answer.patch.decode(errors="surrogateescape") if isinstance(answer.patch, bytes) else answer.patch
    is_id = isinstance(answer.instance_id, str) and not answer.instance_id.lstrip().startswith("{")
    request = {
        "id": number,
        "instance_id" if is_id else "task": answer.instance_id,
        "model_reply" if answer.is_reply and patch is not None else "model_patch": patch,
        "model_name_or_path": answer.model,
    }
    return json.dumps(request, default=_plain).encode() + b"\n"


def _plain(value: Any) -> Any:
    """Rows that come through `datasets` or pandas hold their own mappings, arrays and dates."""
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
