//! Processes and threads: making them, ending them and waiting for them.

use std::collections::BTreeMap;

use super::abi::GuestAddress;
use super::clock::Alarm;
use super::descriptor::Descriptor;
use super::errno::{ECHILD, EINVAL, EPERM, ESRCH, Sys, SyscallError};
use super::fs::Ino;
use super::schedule::{EntryPoint, Thread};
use super::signal::{Actions, SIGCHLD, SIGSEGV};
use super::space::Space;
use super::system::ResourceLimits;
use super::table::Id;
use super::{Kernel, Pid};
use crate::backend::Ending;
use crate::base::limits::Limit;

const CLONE_VM: u32 = 0x100;
const CLONE_VFORK: u32 = 0x4000;
const CLONE_THREAD: u32 = 0x1_0000;
const CLONE_PARENT_SETTID: u32 = 0x10_0000;
const CLONE_CHILD_CLEARTID: u32 = 0x20_0000;
const WNOHANG: u32 = 1;
const WNOWAIT: u32 = 0x100_0000;

/// Adopts orphans, and reaps them at once.
pub const INIT: Pid = 1;

#[derive(Clone)]
pub struct Process {
    pub parent: Pid,
    pub group: Pid,
    pub session: Pid,
    pub space: Id<Space>,
    pub descriptors: BTreeMap<u32, Descriptor>,
    pub cwd: Ino,
    pub umask: u32,
    pub limits: ResourceLimits,
    pub arguments: Vec<Vec<u8>>,
    pub environment: Vec<Vec<u8>>,
    pub actions: Actions,
    pub pending_signals: u64,
    /// The interval timers: one on real time, and two on the process's own.
    pub alarms: [Option<Alarm>; 3],
    pub cpu: u64,
    pub children_cpu: u64,
    /// Its parent is stopped until it calls `execve` or exits.
    pub holds_parent: bool,
    /// Set once it has ended, until its parent asks.
    pub status: Option<Status>,
}

#[derive(Clone, Copy)]
pub enum Status {
    Exited(u32),
    Killed(u32),
}

impl Kernel {
    pub(super) fn process(&self) -> &Process {
        &self.processes[&self.thread().pid]
    }

    pub(super) fn process_mut(&mut self) -> &mut Process {
        let pid = self.thread().pid;
        self.processes.get_mut(&pid).expect("a thread's process outlives it")
    }

    pub(super) fn new_pid(&mut self) -> Pid {
        self.last_pid += 1;
        self.last_pid
    }

    /// A wasm call stack cannot be copied, so every child begins at an entry point, even with a copy of memory.
    pub(super) fn sys_clone(&mut self, flags: u32, pointers: [GuestAddress; 5]) -> Sys {
        let [stack_top, parent_tid, tls, child_tid, block] = pointers;
        let child = match self.thread().wait.begun {
            Some(child) => child,
            None => {
                let child = self.make_child(flags, EntryPoint { stack_top, block, tls }, child_tid)?;
                self.thread_mut().wait.begun = Some(child);
                if flags & CLONE_PARENT_SETTID != 0 {
                    self.store_ints(parent_tid, &[child])?;
                }
                child
            }
        };
        if self.processes.get(&child).is_some_and(|process| process.holds_parent) {
            Err(SyscallError::Park)
        } else {
            Ok(child)
        }
    }

    fn make_child(&mut self, flags: u32, entry: EntryPoint, child_tid: GuestAddress) -> Sys {
        if self.threads.len() >= self.limits.threads as usize {
            return Err(SyscallError::Limit(Limit::Threads));
        }
        let tid = self.new_pid();
        let pid =
            if flags & CLONE_THREAD != 0 { self.thread().pid } else { self.add_child_process(tid, flags, entry)? };
        let launch = self.spaces[self.processes[&pid].space].launch(Some(entry));
        let mut thread = Thread::new(pid, launch, self.thread().blocked_signals);
        if flags & CLONE_CHILD_CLEARTID != 0 {
            thread.clear_on_exit = child_tid;
        }
        self.threads.insert(tid, thread);
        Ok(tid)
    }

    fn add_child_process(&mut self, pid: Pid, flags: u32, entry: EntryPoint) -> Sys {
        if self.processes.values().filter(|process| process.status.is_none()).count() >= self.limits.processes as usize
        {
            return Err(SyscallError::Limit(Limit::Processes));
        }
        let mut child = Process {
            parent: self.thread().pid,
            pending_signals: 0,
            alarms: [None; 3],
            cpu: 0,
            children_cpu: 0,
            holds_parent: flags & CLONE_VFORK != 0,
            ..self.process().clone()
        };
        if flags & CLONE_VM == 0 {
            self.check_memory(self.spaces[child.space].bytes())?;
            child.space = self.spaces.insert(self.spaces[child.space].duplicate(entry.stack_top)?);
        }
        for descriptor in child.descriptors.values() {
            self.files[descriptor.file].references += 1;
        }
        self.processes.insert(pid, child);
        Ok(pid)
    }

    pub(super) fn sys_exit(&mut self, code: u32) -> Sys {
        let Thread { pid, clear_on_exit, .. } = *self.thread();
        if self.threads.values().filter(|thread| thread.pid == pid).count() == 1 {
            return self.sys_exit_group(code);
        }
        if !clear_on_exit.is_null() && self.store_ints(clear_on_exit, &[0]).is_ok() {
            self.futex_wake(clear_on_exit, 1);
        }
        self.remove_thread(self.current);
        Err(SyscallError::Gone)
    }

    pub(super) fn sys_exit_group(&mut self, code: u32) -> Sys {
        self.exit_process(self.thread().pid, Status::Exited(code & 0xff));
        Err(SyscallError::Gone)
    }

    /// The running thread trapped. Natively it might not have, so this is a gap as well as a crash.
    pub fn crash(&mut self, trap: &str) {
        self.record_gap(format!("trap {trap}"));
        self.exit_process(self.thread().pid, Status::Killed(SIGSEGV));
    }

    pub(super) fn exit_process(&mut self, pid: Pid, status: Status) {
        self.remove_threads_of(pid);
        let Some(process) = self.processes.get_mut(&pid) else { return };
        (process.status, process.alarms, process.holds_parent) = (Some(status), [None; 3], false);
        let (parent, space) = (process.parent, process.space);
        for descriptor in std::mem::take(&mut process.descriptors).into_values() {
            self.close_descriptor(pid, descriptor);
        }
        self.drop_space_if_unused(space);
        for orphan in self.processes.values_mut().filter(|process| process.parent == pid) {
            orphan.parent = INIT;
        }
        self.processes.retain(|_, process| process.parent != INIT || process.status.is_none());
        self.signal_process(parent, SIGCHLD);
        if pid == self.command {
            self.end(Ok(Ending::Exited(match status {
                Status::Exited(code) => code as i32,
                Status::Killed(signal) => 128 + signal as i32,
            })));
        }
    }

    pub(super) fn remove_threads_of(&mut self, pid: Pid) {
        if let Some(witness) = &mut self.witness {
            witness.abandon(pid);
        }
        let tids: Vec<_> = self.threads.iter().filter(|(_, thread)| thread.pid == pid).map(|(tid, _)| *tid).collect();
        for tid in tids {
            self.remove_thread(tid);
        }
    }

    pub(super) fn drop_space_if_unused(&mut self, space: Id<Space>) {
        if !self.processes.values().any(|process| process.status.is_none() && process.space == space) {
            self.spaces.remove(space);
        }
    }

    pub(super) fn sys_waitid(
        &mut self,
        kind: u32,
        id: u32,
        info: GuestAddress,
        options: u32,
        usage: GuestAddress,
    ) -> Sys {
        let (own_pid, own_group) = (self.thread().pid, self.process().group);
        let chosen = |pid: Pid, child: &Process| match kind {
            0 => true,
            1 => pid == id,
            _ => child.group == if id == 0 { own_group } else { id },
        };
        if kind > 2 {
            return Err(EINVAL);
        }
        let mut children =
            self.processes.iter().filter(|(pid, child)| child.parent == own_pid && chosen(**pid, child)).peekable();
        children.peek().ok_or(ECHILD)?;
        let ended = children.find_map(|(pid, child)| Some((*pid, child.status?, child.cpu + child.children_cpu)));
        let Some((pid, status, cpu)) = ended else {
            return if options & WNOHANG != 0 { self.store_siginfo(info, 0, 0, 0, 0) } else { Err(self.park()) };
        };
        if options & WNOWAIT == 0 {
            self.processes.remove(&pid);
            self.process_mut().children_cpu += cpu;
        }
        if !usage.is_null() {
            self.store_rusage(usage, cpu)?;
        }
        let (cause, value) = match status {
            Status::Exited(code) => (1, code),
            Status::Killed(signal) => (2, signal),
        };
        self.store_siginfo(info, SIGCHLD, cause, pid, value)
    }

    /// The process that a call names, where 0 is the caller's.
    pub(super) fn named_process(&mut self, pid: u32) -> Sys<(Pid, &mut Process)> {
        let pid = if pid == 0 { self.thread().pid } else { pid };
        Ok((pid, self.processes.get_mut(&pid).ok_or(ESRCH)?))
    }

    pub(super) fn sys_setpgid(&mut self, pid: u32, group: u32) -> Sys {
        let (pid, process) = self.named_process(pid)?;
        process.group = if group == 0 { pid } else { group };
        Ok(0)
    }

    pub(super) fn sys_setsid(&mut self) -> Sys {
        let (pid, process) = self.named_process(0)?;
        if process.group == pid {
            return Err(EPERM);
        }
        (process.group, process.session) = (pid, pid);
        Ok(pid)
    }
}
