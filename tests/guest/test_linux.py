"""Linux behaviour that test suites rely on. Passes both in the sandbox and on real Linux."""

import asyncio
import concurrent.futures
import ctypes
import errno
import fcntl
import mmap
import multiprocessing
import os
import select
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path


class InScratchFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, folder)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder)

    def fails(self, number, call, *args, **kwargs):
        with self.assertRaises(OSError) as caught:
            call(*args, **kwargs)
        self.assertEqual(caught.exception.errno, number)

    def open(self, *args, **kwargs):
        fd = os.open(*args, **kwargs)
        self.addCleanup(os.close, fd)
        return fd


class Files(InScratchFolder):
    def test_a_named_pipe_is_opened_for_something_and_can_be_resized(self):
        os.mkfifo("pipe")
        self.fails(errno.EINVAL, os.open, "pipe", os.O_WRONLY | os.O_RDWR | os.O_NONBLOCK)
        pipe, set_size = os.open("pipe", os.O_RDWR | os.O_NONBLOCK), 1031
        self.addCleanup(os.close, pipe)
        self.assertEqual([fcntl.fcntl(pipe, set_size, 5000), os.write(pipe, bytes(9000))], [8192, 8192])
        self.fails(errno.EBUSY, fcntl.fcntl, pipe, set_size, 1)

    def test_allocating_only_lengthens(self):
        allocate = ctypes.CDLL(None).posix_fallocate
        allocate.argtypes = [ctypes.c_int, ctypes.c_long, ctypes.c_long]
        fd = self.open("file", os.O_RDWR | os.O_CREAT)
        for start, length, size in [(4, 6, 10), (0, 3, 10)]:
            self.assertEqual(allocate(fd, start, length), 0)
            self.assertEqual(os.fstat(fd).st_size, size)
        self.assertEqual(allocate(fd, 0, 0), errno.EINVAL)

    def test_errno_numbers(self):
        os.makedirs("full/inner")
        Path("file").touch()
        os.symlink("loop", "loop")
        self.fails(2, os.stat, "absent")
        self.fails(17, os.mkdir, "file")
        self.fails(20, os.stat, "file/")
        self.fails(21, os.unlink, "full")
        self.fails(22, os.rename, "full", "full/inner/self")
        self.fails(36, os.stat, "x" * 256)
        self.fails(39, os.rmdir, "full")
        self.fails(40, os.stat, "loop")

    def test_modes_follow_the_umask(self):
        self.addCleanup(os.umask, os.umask(0o027))
        self.assertEqual(stat.filemode(os.fstat(self.open("file", os.O_CREAT, 0o666)).st_mode), "-rw-r-----")
        self.fails(errno.EACCES, subprocess.run, "./file")
        os.chmod("file", 0o751)
        self.assertTrue(os.access("file", os.X_OK))

    def test_dot_dot_leaves_a_symlinks_target(self):
        os.makedirs("a/b")
        Path("a/beside").write_text("found")
        os.symlink("a/b", "link")
        self.assertEqual(Path("link/../beside").read_text(), "found")

    def test_dir_fd_survives_a_rename(self):
        os.mkdir("before")
        folder = self.open("before", os.O_DIRECTORY)
        os.rename("before", "after")
        os.mkdir("inner", dir_fd=folder)
        self.assertEqual(os.listdir("after"), ["inner"])

    def test_an_unlinked_file_lives_while_open_and_dup_shares_its_offset(self):
        fd = self.open("file", os.O_CREAT | os.O_RDWR)
        os.unlink("file")
        with open(os.dup(fd), "wb") as copy:
            copy.write(b"kept")
        self.assertEqual((os.lseek(fd, 0, os.SEEK_CUR), os.pread(fd, 9, 0), os.fstat(fd).st_nlink), (4, b"kept", 0))

    def test_flock_belongs_to_the_open_file(self):
        first, second = self.open("file", os.O_CREAT), self.open("file", os.O_RDONLY)
        fcntl.flock(first, fcntl.LOCK_EX)
        self.fails(errno.EAGAIN, fcntl.flock, second, fcntl.LOCK_SH | fcntl.LOCK_NB)
        fcntl.flock(first, fcntl.LOCK_UN)
        fcntl.flock(second, fcntl.LOCK_SH | fcntl.LOCK_NB)

    def test_record_locks_keep_other_processes_out_of_their_range(self):
        fcntl.lockf(self.open("file", os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX, 10, 0)
        locker = "import fcntl; fcntl.lockf(open('file', 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB, 5, {})"
        runs = [subprocess.run([sys.executable, "-c", locker.format(at)], capture_output=True) for at in (8, 10)]
        self.assertEqual([run.returncode for run in runs], [1, 0])

    def test_time_zones(self):
        self.addCleanup(time.tzset)
        self.addCleanup(os.environ.__setitem__, "TZ", os.environ.get("TZ", "UTC"))
        os.environ["TZ"] = "America/Chicago"
        time.tzset()
        self.assertEqual(time.strftime("%H %Z", time.localtime(1_500_000_000)), "21 CDT")


class Processes(InScratchFolder):
    def test_more_than_a_pipe_holds_goes_there_and_back(self):
        data = os.urandom(300_000)
        echo = [sys.executable, "-c", "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())"]
        self.assertEqual(subprocess.run(echo, input=data, capture_output=True).stdout, data)

    def test_a_script_gets_its_arguments_variables_and_folder(self):
        os.mkdir("there")
        source = "import os, sys; print(sys.argv[1:], os.environ['WORD'], os.path.basename(os.getcwd()))"
        Path("script").write_text(f"#!{sys.executable} -S\n{source}")
        os.chmod("script", 0o755)
        output = subprocess.check_output(["../script", "a b"], cwd="there", env={**os.environ, "WORD": "w"})
        self.assertEqual(output, b"['a b'] w there\n")
        self.fails(errno.ENOENT, subprocess.run, "no-such-program")

    def test_signals(self):
        sleeper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
        sleeper.terminate()
        self.assertEqual(sleeper.wait(), -signal.SIGTERM)
        self.addCleanup(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, lambda *_: 1 / 0))
        with self.assertRaises(ZeroDivisionError):
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            while True:
                pass

    def test_pools(self):
        for pool in concurrent.futures.ThreadPoolExecutor, concurrent.futures.ProcessPoolExecutor:
            with pool(2) as workers:
                self.assertEqual(list(workers.map(abs, [-1, -2, 3])), [1, 2, 3])

    def test_shared_memory(self):
        shared = mmap.mmap(-1, 4)
        child = multiprocessing.get_context("fork").Process(target=shared.write, args=(b"seen",))
        child.start()
        child.join()
        self.assertEqual(shared[:], b"seen")


class Sockets(InScratchFolder):
    def test_a_pair_reports_the_end_and_a_broken_pipe(self):
        left, right = socket.socketpair()
        with left:
            self.assertEqual(select.select([left], [left], [], 0), ([], [left], []))
            right.send(b"last")
            right.close()
            self.assertEqual([left.recv(9), left.recv(9)], [b"last", b""])
            self.fails(errno.EPIPE, left.send, b"late")

    def test_ports(self):
        with socket.create_server(("localhost", 0)) as server, socket.socket() as rival:
            address = server.getsockname()
            self.fails(errno.EADDRINUSE, rival.bind, address)
        self.fails(errno.ECONNREFUSED, socket.create_connection, address)

    def test_datagrams_keep_their_bounds(self):
        for family, address in (socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, "socket"):
            with socket.socket(family, socket.SOCK_DGRAM) as end:
                end.bind(address)
                for message in b"first", b"second":
                    end.sendto(message, end.getsockname())
                self.assertEqual([end.recv(3), end.recvfrom(99)], [b"fir", (b"second", end.getsockname())])

    def test_asyncio(self):
        async def shout(reader, writer):
            writer.write((await reader.read()).upper())
            writer.close()

        async def main():
            async with await asyncio.start_server(shout, "127.0.0.1", 0) as server:
                reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
                writer.write(b"hello")
                writer.write_eof()
                reply = await reader.read()
                writer.close()
                return reply

        self.assertEqual(asyncio.run(main()), b"HELLO")


if __name__ == "__main__":
    unittest.main()
