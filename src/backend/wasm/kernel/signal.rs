//! Signals. A thread meets them when a system call returns, and the guest's C library runs the handlers.

use super::abi::{GuestAddress, SignalAction};
use super::errno::{EAGAIN, EINVAL, ESRCH, Sys};
use super::process::Status;
use super::{Kernel, Pid};

pub const SIGKILL: u32 = 9;
pub const SIGSEGV: u32 = 11;
pub const SIGPIPE: u32 = 13;
pub const SIGALRM: u32 = 14;
pub const SIGCHLD: u32 = 17;
const SIGSTOP: u32 = 19;
pub const SIGVTALRM: u32 = 26;
pub const SIGPROF: u32 = 27;
const LAST: u32 = 64;

const DEFAULT: u32 = 0;
const IGNORE: u32 = 1;
const UNBLOCKABLE: u64 = bit(SIGKILL) | bit(SIGSTOP);

/// Each signal's `struct sigaction`.
#[derive(Clone)]
pub struct Actions(Vec<SignalAction>);

impl Default for Actions {
    fn default() -> Self {
        Self(vec![SignalAction::default(); LAST as usize + 1])
    }
}

impl Actions {
    pub fn forget_handlers(&mut self) {
        for action in self.0.iter_mut().filter(|action| action.handler != IGNORE) {
            *action = SignalAction::default();
        }
    }

    fn handler(&self, signal: u32) -> u32 {
        self.0[signal as usize].handler
    }

    /// There is no job control, so the signals that stop and continue a process do nothing.
    fn ignores(&self, signal: u32) -> bool {
        self.handler(signal) == IGNORE || self.handler(signal) == DEFAULT && matches!(signal, 17..=23 | 28)
    }
}

const fn bit(signal: u32) -> u64 {
    1 << (signal - 1)
}

fn members(mut set: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let signal = (set != 0).then(|| set.trailing_zeros() + 1)?;
        set &= set - 1;
        Some(signal)
    })
}

impl Kernel {
    pub(super) fn signal_process(&mut self, pid: Pid, signal: u32) {
        let blocked = self.threads.get(&pid).is_some_and(|main| main.blocked_signals & bit(signal) != 0);
        let Some(process) = self.processes.get_mut(&pid).filter(|process| process.status.is_none()) else { return };
        if signal == SIGKILL {
            self.exit_process(pid, Status::Killed(signal));
        } else if blocked || !process.actions.ignores(signal) {
            process.pending_signals |= bit(signal);
        }
    }

    pub(super) fn signal_caller(&mut self, signal: u32) {
        if !self.process().actions.ignores(signal) {
            self.thread_mut().pending_signals |= bit(signal);
        }
    }

    /// The signal that the current thread should act on. A process's signals go to its main thread if they can.
    pub(super) fn next_signal(&self) -> Option<u32> {
        let (thread, process) = (self.thread(), self.process());
        if thread.pending_signals | process.pending_signals == 0 {
            return None;
        }
        let main = self.threads.get(&thread.pid).filter(|_| thread.pid != self.current);
        let left_to_others = main.map_or(u64::MAX, |main| main.blocked_signals);
        let pending = thread.pending_signals | process.pending_signals & left_to_others;
        members(pending & !thread.blocked_signals).find(|signal| !process.actions.ignores(*signal))
    }

    pub(super) fn die_of_pending_signal(&mut self) -> bool {
        let fatal = self.next_signal().filter(|signal| self.process().actions.handler(*signal) == DEFAULT);
        fatal.map(|signal| self.exit_process(self.thread().pid, Status::Killed(signal))).is_some()
    }

    fn consume(&mut self, signal: u32) {
        if self.thread().pending_signals & bit(signal) != 0 {
            self.thread_mut().pending_signals &= !bit(signal);
        } else {
            self.process_mut().pending_signals &= !bit(signal);
        }
    }

    pub(super) fn sys_take_signal(&mut self, handler_address: GuestAddress) -> Sys {
        let handled = self.next_signal().map(|signal| (signal, self.process().actions.handler(signal)));
        let Some((signal, handler)) = handled.filter(|(_, handler)| *handler != DEFAULT) else { return Ok(0) };
        self.consume(signal);
        self.store_longs(handler_address, &[handler.into()]).and(Ok(signal))
    }

    pub(super) fn sys_sigaction(&mut self, signal: u32, new: GuestAddress, old: GuestAddress) -> Sys {
        if !(1..=LAST).contains(&signal) || !new.is_null() && bit(signal) & UNBLOCKABLE != 0 {
            return Err(EINVAL);
        }
        let former = self.process().actions.0[signal as usize];
        if !new.is_null() {
            self.process_mut().actions.0[signal as usize] = self.load_sigaction(new)?;
            if self.process().actions.ignores(signal) {
                self.thread_mut().pending_signals &= !bit(signal);
                self.process_mut().pending_signals &= !bit(signal);
            }
        }
        if old.is_null() { Ok(0) } else { self.store_sigaction(old, former) }
    }

    pub(super) fn sys_sigprocmask(&mut self, how: u32, new: GuestAddress, old: GuestAddress) -> Sys {
        let former = self.thread().blocked_signals;
        if !new.is_null() {
            let set = self.load_u64(new)? & !UNBLOCKABLE;
            self.thread_mut().blocked_signals = match how {
                0 => former | set,
                1 => former & !set,
                2 => set,
                _ => return Err(EINVAL),
            };
        }
        if old.is_null() { Ok(0) } else { self.store_longs(old, &[former]) }
    }

    fn pending_signals(&self) -> u64 {
        self.thread().pending_signals | self.process().pending_signals
    }

    pub(super) fn sys_sigpending(&mut self, set: GuestAddress) -> Sys {
        self.store_longs(set, &[self.pending_signals() & self.thread().blocked_signals])
    }

    pub(super) fn sys_sigtimedwait(&mut self, set: GuestAddress, info: GuestAddress, timeout: GuestAddress) -> Sys {
        let Some(signal) = members(self.load_u64(set)? & self.pending_signals()).next() else {
            return self.wait(self.load_timeout(timeout)?).and(Err(EAGAIN));
        };
        self.consume(signal);
        if !info.is_null() {
            self.store_siginfo(info, signal, 0, self.thread().pid, 0)?;
        }
        Ok(signal)
    }

    pub(super) fn sys_kill(&mut self, target: u32, signal: u32) -> Sys {
        let (own_pid, own_group) = (self.thread().pid, self.process().group);
        let chosen = self.processes.iter().filter(|(pid, process)| match target as i32 {
            0 => process.group == own_group,
            -1 => **pid != own_pid,
            ..0 => process.group == target.wrapping_neg(),
            _ => **pid == target,
        });
        let pids: Vec<Pid> = chosen.map(|(pid, _)| *pid).collect();
        self.check_signal(signal, !pids.is_empty())?;
        for pid in pids.into_iter().filter(|_| signal != 0) {
            self.signal_process(pid, signal);
        }
        Ok(0)
    }

    pub(super) fn sys_tkill(&mut self, tid: u32, signal: u32) -> Sys {
        self.check_signal(signal, self.threads.contains_key(&tid))?;
        match self.threads.get_mut(&tid) {
            Some(&mut super::schedule::Thread { pid, .. }) if signal == SIGKILL => self.signal_process(pid, signal),
            Some(thread) if signal != 0 => thread.pending_signals |= bit(signal),
            _ => {}
        }
        Ok(0)
    }

    fn check_signal(&mut self, signal: u32, target_exists: bool) -> Sys<()> {
        match signal {
            65.. => Err(EINVAL),
            _ if !target_exists => Err(ESRCH),
            SIGSTOP => self.unsupported("kill with SIGSTOP", EINVAL),
            _ => Ok(()),
        }
    }
}
