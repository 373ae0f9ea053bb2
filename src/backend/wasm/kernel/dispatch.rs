//! System call numbers, and the function that serves each. Only those that the runtimes can make are here.

use super::Kernel;
use super::abi::{Buffer, join};
use super::errno::{ENOSYS, EOPNOTSUPP, EPERM, Sys};
use super::net::End;

const EXIT_GROUP: u32 = 94;
const RWF_NOAPPEND: u32 = 0x20;

#[derive(Clone, Copy)]
pub struct Call {
    pub number: u32,
    pub args: [u32; 6],
}

impl Call {
    pub fn exit_group(status: u32) -> Self {
        Self { number: EXIT_GROUP, args: [status, 0, 0, 0, 0, 0] }
    }
}

impl Kernel {
    pub(super) fn dispatch(&mut self, call: Call) -> Sys {
        let [a, b, c, d, e, f] = call.args;
        let buffer = [Buffer { address: b, length: c }];
        let optional_position = Some(join(d, e)).filter(|position| *position != -1);
        match call.number {
            // Descriptors
            23 => self.duplicate(a, 0, false),
            24 => self.sys_dup3(a, b, c),
            25 => self.sys_fcntl(a, b, c),
            29 => self.sys_ioctl(a, b, c),
            57 => self.sys_close(a),
            59 => self.sys_pipe2(a, b),

            // Reading and writing
            62 => self.sys_llseek(a, join(c, b), d, e),
            63 => self.sys_read(a, &buffer, None),
            64 => self.sys_write(a, &buffer, None),
            65 => self.sys_read(a, &self.load_buffers(b, c)?, None),
            66 => self.sys_write(a, &self.load_buffers(b, c)?, None),
            67 => self.sys_read(a, &buffer, Some(join(d, e))),
            68 => self.sys_write(a, &buffer, Some(join(d, e))),
            286 | 287 if f & !RWF_NOAPPEND != 0 => Err(EOPNOTSUPP),
            69 | 286 => self.sys_read(a, &self.load_buffers(b, c)?, optional_position),
            70 | 287 => self.sys_write(a, &self.load_buffers(b, c)?, optional_position),
            82 | 83 => self.sys_fsync(a),

            // The file system
            17 => self.sys_getcwd(a, b),
            32 => self.sys_flock(a, b),
            33 => self.sys_mknodat(a, b, c),
            34 => self.sys_mkdirat(a, b, c),
            35 => self.sys_unlinkat(a, b, c),
            36 => self.sys_symlinkat(a, b, c),
            37 => self.sys_linkat([a, b], [c, d], e),
            43 => self.path_node(a).and_then(|_| self.store_statfs(c)),
            44 => self.file_of(a).and_then(|_| self.store_statfs(c)),
            45 => self.path_node(a).and_then(|ino| self.sys_truncate(ino, join(b, c))),
            46 => self.writable_node(a).and_then(|ino| self.sys_truncate(ino, join(b, c))),
            48 => self.sys_faccessat(a, b, c, 0),
            439 => self.sys_faccessat(a, b, c, d),
            49 => self.path_node(a).and_then(|ino| self.sys_chdir(ino)),
            50 => self.descriptor_node(a).and_then(|ino| self.sys_chdir(ino)),
            52 => self.descriptor_node(a).and_then(|ino| self.sys_chmod(ino, b)),
            53 => self.node_at(a, b, 0).and_then(|ino| self.sys_chmod(ino, c)),
            452 => self.node_at(a, b, d).and_then(|ino| self.sys_chmod(ino, c)),
            54 => self.node_at(a, b, e).and_then(|ino| self.sys_chown(ino, c, d)),
            55 => self.descriptor_node(a).and_then(|ino| self.sys_chown(ino, b, c)),
            56 => self.sys_openat(a, b, c, d),
            61 => self.sys_getdents(a, b, c),
            78 => self.sys_readlinkat(a, b, c, d),
            166 => Ok(std::mem::replace(&mut self.process_mut().umask, a & 0o777)),
            276 => self.sys_renameat([a, b], [c, d], e),
            291 => self.sys_statx(a, b, c, e),
            412 => self.sys_utimensat(a, b, c, d),

            // Waiting for descriptors
            413 => self.sys_pselect(a, [b, c, d], e),
            414 => self.sys_ppoll(a, b, c),

            // Sockets
            198 => self.sys_socket(a, b, c),
            199 => self.sys_socketpair(a, b, d),
            200 => self.sys_bind(a, b, c),
            201 => self.sys_listen(a),
            202 => self.sys_accept(a, b, c, 0),
            242 => self.sys_accept(a, b, c, d),
            203 => self.sys_connect(a, b, c),
            204 => self.sys_socket_name(a, End::Local, b, c),
            205 => self.sys_socket_name(a, End::Remote, b, c),
            206 => self.sys_sendto(a, &buffer, d, e, f),
            207 => self.sys_recvfrom(a, &buffer, d, e, f),
            208 => self.sys_setsockopt(a, b, c, d, e),
            209 => self.sys_getsockopt(a, b, c, d, e),
            210 => self.sys_shutdown(a, b),
            211 => self.sys_sendmsg(a, b, c),
            212 => self.sys_recvmsg(a, b, c),

            // Memory
            214 => self.sys_brk(a),
            215 => self.sys_munmap(a),
            222 => self.sys_mmap(call.args),

            // Processes and threads
            93 => self.sys_exit(a),
            EXIT_GROUP => self.sys_exit_group(a),
            95 => self.sys_waitid(a, b, c, d, e),
            96 => {
                self.thread_mut().clear_on_exit = a;
                Ok(self.current)
            }
            124 => self.sys_sched_yield(),
            154 => self.sys_setpgid(a, b),
            155 => Ok(self.named_process(a)?.1.group),
            156 => Ok(self.named_process(a)?.1.session),
            157 => self.sys_setsid(),
            172 => Ok(self.thread().pid),
            173 => Ok(self.process().parent),
            178 => Ok(self.current),
            220 => self.sys_clone(call.args),
            221 => self.sys_execve(a, b, c),
            422 => self.sys_futex(a, b, c, d, e),

            // Signals
            129 => self.sys_kill(a, b),
            130 => self.sys_tkill(a, b),
            131 => self.sys_tkill(b, c),
            134 => self.sys_sigaction(a, b, c),
            135 => self.sys_sigprocmask(a, b, c),
            136 => self.sys_sigpending(a),
            421 => self.sys_sigtimedwait(a, b, c),

            // Time
            102 => self.sys_setitimer(a, 0, b),
            103 => self.sys_setitimer(a, b, c),
            153 => self.sys_times(a),
            165 => self.sys_getrusage(a, b),
            // clock_settime, which a container may not call either.
            404 => Err(EPERM),
            407 => self.sys_clock_nanosleep(a, b, c, d),

            // The machine and the user, who is root
            123 => self.sys_sched_getaffinity(b, c),
            141 => Ok(20),
            144 | 146 => self.sys_set_ids(&[a]),
            143 | 145 => self.sys_set_ids(&[a, b]),
            147 | 149 => self.sys_set_ids(&[a, b, c]),
            148 | 150 => [a, b, c].into_iter().try_fold(0, |_, address| self.store_words(address, &[0])),
            158 | 174..=177 => Ok(0),
            159 => self.unsupported("setgroups", EPERM),
            160 => self.sys_uname(a),
            179 => self.sys_sysinfo(a),
            261 => self.sys_prlimit(a, b, c, d),

            // Ours
            1000 => self.sys_tick(a),
            1001 => self.sys_take_signal(a),
            1002 => self.sys_gap(a, b),
            1003 => self.sys_bytecode(a, b, c),

            // Advice, with nothing to do here: sync, set_robust_list, sigaltstack, fadvise, mprotect, msync, madvise.
            81 | 99 | 132 | 223 | 226 | 227 | 233 => Ok(0),
            // copy_file_range and pidfd_open: callers probe for these and manage without.
            285 | 434 => Err(ENOSYS),
            other => self.unsupported(format_args!("number {other} of Linux"), ENOSYS),
        }
    }
}
