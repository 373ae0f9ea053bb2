//! System call numbers, and the function that serves each. Only those that the runtimes can make are here.

use super::Kernel;
use super::abi::{Buffer, GuestAddress, length_from_word};
use super::errno::{ENOSYS, EOPNOTSUPP, EPERM, Sys};
use super::late::{BYTECODE, REWRITTEN_BY_PYTEST};
use super::net::End;

const EXIT_GROUP: u32 = 94;
const RWF_NOAPPEND: u32 = 0x20;

#[derive(Clone, Copy)]
pub struct Call {
    pub number: u32,
    pub args: [u64; 6],
}

impl Call {
    pub fn exit_group(status: u32) -> Self {
        Self { number: EXIT_GROUP, args: [status.into(), 0, 0, 0, 0, 0] }
    }
}

impl Kernel {
    pub(super) fn dispatch(&mut self, call: Call) -> Sys {
        // The arguments as ints, as pointers, as lengths and as offsets.
        let [a, b, c, d, e, f] = call.args.map(|word| word as u32);
        let [pa, pb, pc, pd, pe, pf] = call.args.map(GuestAddress::from_word);
        let [_, length_b, length_c, ..] = call.args.map(length_from_word);
        let [_, offset_b, offset_c, offset_d, ..] = call.args.map(|word| word as i64);
        let buffer = [Buffer { address: pb, length: length_c }];
        let optional_position = Some(offset_d).filter(|position| *position != -1);
        match call.number {
            // Descriptors
            23 => self.duplicate(a, 0, false),
            24 => self.sys_dup3(a, b, c),
            25 => self.sys_fcntl(a, b, c),
            29 => self.sys_ioctl(a, b, pc),
            57 => self.sys_close(a),
            59 => self.sys_pipe2(pa, b),

            // Reading and writing
            62 => self.sys_lseek(a, offset_b, pd, c),
            63 => self.sys_read(a, &buffer, None),
            64 => self.sys_write(a, &buffer, None),
            65 => self.sys_read(a, &self.load_buffers(pb, c)?, None),
            66 => self.sys_write(a, &self.load_buffers(pb, c)?, None),
            67 => self.sys_read(a, &buffer, Some(offset_d)),
            68 => self.sys_write(a, &buffer, Some(offset_d)),
            286 | 287 if f & !RWF_NOAPPEND != 0 => Err(EOPNOTSUPP),
            69 | 286 => self.sys_read(a, &self.load_buffers(pb, c)?, optional_position),
            70 | 287 => self.sys_write(a, &self.load_buffers(pb, c)?, optional_position),
            82 | 83 => self.sys_fsync(a),

            // The file system
            17 => self.sys_getcwd(pa, b),
            32 => self.sys_flock(a, b),
            33 => self.sys_mknodat(a, pb, c),
            34 => self.sys_mkdirat(a, pb, c),
            35 => self.sys_unlinkat(a, pb, c),
            36 => self.sys_symlinkat(pa, b, pc),
            37 => self.sys_linkat((a, pb), (c, pd), e),
            43 => self.path_node(pa).and_then(|_| self.sys_statfs(pb)),
            44 => self.file_of(a).and_then(|_| self.sys_statfs(pb)),
            45 => self.path_node(pa).and_then(|ino| self.sys_truncate(ino, offset_b)),
            46 => self.writable_node(a).and_then(|ino| self.sys_truncate(ino, offset_b)),
            47 => self.writable_node(a).and_then(|ino| self.sys_fallocate(ino, b, offset_c, offset_d)),
            48 => self.sys_faccessat(a, pb, c, 0),
            439 => self.sys_faccessat(a, pb, c, d),
            49 => self.path_node(pa).and_then(|ino| self.sys_chdir(ino)),
            50 => self.descriptor_node(a).and_then(|ino| self.sys_chdir(ino)),
            52 => self.descriptor_node(a).and_then(|ino| self.sys_chmod(ino, b)),
            53 => self.node_at(a, pb, 0).and_then(|ino| self.sys_chmod(ino, c)),
            452 => self.node_at(a, pb, d).and_then(|ino| self.sys_chmod(ino, c)),
            54 => self.node_at(a, pb, e).and_then(|ino| self.sys_chown(ino, c, d)),
            55 => self.descriptor_node(a).and_then(|ino| self.sys_chown(ino, b, c)),
            56 => self.sys_openat(a, pb, c, d),
            61 => self.sys_getdents(a, pb, c),
            78 => self.sys_readlinkat(a, pb, pc, d),
            166 => Ok(std::mem::replace(&mut self.process_mut().umask, a & 0o777)),
            276 => self.sys_renameat((a, pb), (c, pd), e),
            291 => self.sys_statx(a, pb, [c, d], pe),
            88 => self.sys_utimensat(a, pb, pc, d),

            // Waiting for descriptors
            72 => self.sys_pselect(a, [pb, pc, pd], pe),
            73 => self.sys_ppoll(pa, b, pc),

            // Sockets
            198 => self.sys_socket(a, b, c),
            199 => self.sys_socketpair(a, b, pd),
            200 => self.sys_bind(a, pb, c),
            201 => self.sys_listen(a),
            202 => self.sys_accept(a, pb, pc, 0),
            242 => self.sys_accept(a, pb, pc, d),
            203 => self.sys_connect(a, pb, c),
            204 => self.sys_socket_name(a, End::Local, pb, pc),
            205 => self.sys_socket_name(a, End::Remote, pb, pc),
            206 => self.sys_sendto(a, &buffer, d, pe, f),
            207 => self.sys_recvfrom(a, &buffer, d, pe, pf),
            208 => self.sys_setsockopt(a, b, c, pd, e),
            209 => self.sys_getsockopt(a, b, c, pd, pe),
            210 => self.sys_shutdown(a, b),
            211 => self.sys_sendmsg(a, pb, c),
            212 => self.sys_recvmsg(a, pb, c),

            // Memory
            214 => self.sys_brk(pa),
            215 => self.sys_munmap(pa),
            222 => self.sys_mmap(length_b, [c, d, e], call.args[5]),

            // Processes and threads
            93 => self.sys_exit(a),
            EXIT_GROUP => self.sys_exit_group(a),
            95 => self.sys_waitid(a, b, pc, d, pe),
            96 => {
                self.thread_mut().clear_on_exit = pa;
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
            220 => self.sys_clone(a, [pb, pc, pd, pe, pf]),
            221 => self.sys_execve(pa, pb, pc),
            98 => self.sys_futex(pa, b, c, d, pe),

            // Signals
            129 => self.sys_kill(a, b),
            130 => self.sys_tkill(a, b),
            131 => self.sys_tkill(b, c),
            134 => self.sys_sigaction(a, pb, pc),
            135 => self.sys_sigprocmask(a, pb, pc),
            136 => self.sys_sigpending(pa),
            137 => self.sys_sigtimedwait(pa, pb, pc),

            // Time
            102 => self.sys_setitimer(a, GuestAddress::NULL, pb),
            103 => self.sys_setitimer(a, pb, pc),
            153 => self.sys_times(pa),
            165 => self.sys_getrusage(a, pb),
            // clock_settime, which a container may not call either.
            112 => Err(EPERM),
            115 => self.sys_clock_nanosleep(a, b, pc, pd),

            // The machine and the user, who is root
            123 => self.sys_sched_getaffinity(b, pc),
            141 => Ok(20),
            144 | 146 => self.sys_set_ids(&[a]),
            143 | 145 => self.sys_set_ids(&[a, b]),
            147 | 149 => self.sys_set_ids(&[a, b, c]),
            148 | 150 => [pa, pb, pc].into_iter().try_fold(0, |_, address| self.store_ints(address, &[0])),
            158 | 174..=177 => Ok(0),
            159 => self.unsupported("setgroups", EPERM),
            160 => self.sys_uname(pa),
            179 => self.sys_sysinfo(pa),
            261 => self.sys_prlimit(a, b, pc, pd),

            // Ours
            1000 => self.sys_tick(a),
            1001 => self.sys_take_signal(pa),
            1002 => self.sys_gap(pa, b),
            BYTECODE if e == REWRITTEN_BY_PYTEST => self.sys_rewritten(pa, pb, c),
            BYTECODE => self.sys_bytecode(pa, pb, c, pd),
            1005 => self.sys_describe_library(a, pb),
            1006 => self.sys_load_library(a, pb, (pc, d), pe),
            1007 => self.sys_find_symbol(a, pb),
            1008 => self.sys_signature(a, pb, c),
            1009 => self.sys_trampoline(pa, pb),
            1010 => self.sys_ask_tools(pa, length_b),
            super::image::CALL => self.sys_take_image(a != 0),

            // Advice, with nothing to do here: sync, set_robust_list, sigaltstack, fadvise, mprotect, msync, madvise.
            81 | 99 | 132 | 223 | 226 | 227 | 233 => Ok(0),
            // copy_file_range and pidfd_open: callers probe for these and manage without.
            285 | 434 => Err(ENOSYS),
            other => self.unsupported(format_args!("number {other} of Linux"), ENOSYS),
        }
    }
}
