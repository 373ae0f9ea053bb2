"""One `swegrade run -p -` process, with a future for each line sent to it."""

from __future__ import annotations

import collections
import contextlib
import json
import logging
import os
import queue
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future
from typing import IO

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
        self._lines_sent = 0
        self._waiting: dict[int, tuple[Answer, Future[Result]]] = {}
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._last_words: collections.deque[str] = collections.deque(maxlen=20)
        self._why_stopped: str | None = None
        self._logger = threading.Thread(target=self._log, args=[self._process.stderr], daemon=True)
        self._logger.start()
        threading.Thread(target=self._send, args=[self._process.stdin], daemon=True).start()
        threading.Thread(target=self._receive, args=[self._process.stdout], daemon=True).start()

    def submit(self, answer: Answer) -> Future[Result]:
        if os.getpid() != self._owner:
            raise GraderError("a grader cannot be used after a fork; make one in each process")
        # The program turns these escapes back into the bytes.
        patch = answer.patch.decode(errors="surrogateescape") if isinstance(answer.patch, bytes) else answer.patch
        request = {"instance_id": answer.instance_id, "model_patch": patch, "model_name_or_path": answer.model}
        line = json.dumps(request).encode() + b"\n"
        future: Future[Result] = Future()
        # A line cannot be taken back, so neither can its future.
        future.set_running_or_notify_cancel()
        with self._lock:
            if self._why_stopped is not None:
                raise GraderError(self._why_stopped)
            self._waiting[self._lines_sent + 1] = (answer, future)
            self._lines_sent += 1
            self._outbox.put(line)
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

    def _fail_all(self, why: str) -> None:
        with self._lock:
            self._why_stopped = why = self._why_stopped or why
            waiting, self._waiting = self._waiting, {}
        self._outbox.put(None)
        for _, future in waiting.values():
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
            answer, future = self._waiting[record["line"]]
            result = result_of(answer, record)
            del self._waiting[record["line"]]
        future.set_result(result)

    def _log(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                text = line.decode(errors="replace").rstrip()
                self._last_words.append(text)
                LOGGER.info("%s", text)
