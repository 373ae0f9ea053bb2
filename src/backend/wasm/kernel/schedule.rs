//! One round-robin scheduler for every thread of every process.

use std::sync::Arc;

use rand_chacha::rand_core::RngCore;

use super::abi::GuestAddress;
use super::errno::{EFBIG, Sys, SyscallError};
use super::{Call, Kernel, Pid, Tid, late, witness};
use crate::backend::Ending;
use crate::backend::wasm::memory::Memory;
use crate::base::limits::refusal;
use crate::base::{Error, Result};

/// Tells the guest to run its signal handlers before it uses the result.
const RUN_HANDLERS: u64 = 1 << 32;

pub struct Thread {
    pub pid: Pid,
    pub state: State,
    pub wait: Wait,
    pub blocked_signals: u64,
    pub pending_signals: u64,
    /// Cleared and woken when the thread exits.
    pub clear_on_exit: GuestAddress,
    pub cpu: u64,
}

pub enum State {
    Starting(Launch),
    Running,
    Parked(Call),
    /// Its call has finished with this result.
    Ready(u32),
}

/// What a parked call remembers between attempts.
#[derive(Default)]
pub struct Wait {
    pub deadline: Option<u64>,
    /// Bytes moved so far.
    pub done: usize,
    /// What the first attempt made, such as a child's id or a descriptor.
    pub begun: Option<u32>,
}

#[derive(Clone)]
pub struct Launch {
    pub memory: Arc<Memory>,
    pub stack_limit: GuestAddress,
    /// `None` starts the program from its beginning.
    pub entry: Option<EntryPoint>,
}

#[derive(Clone, Copy)]
pub struct EntryPoint {
    pub stack_top: GuestAddress,
    pub block: GuestAddress,
    pub tls: GuestAddress,
}

pub enum Next {
    Start(Tid, Launch),
    Resume(Tid),
    End(Ending),
}

impl Thread {
    pub fn new(pid: Pid, launch: Launch, blocked_signals: u64) -> Self {
        let (state, wait) = (State::Starting(launch), Wait::default());
        Self { pid, state, wait, blocked_signals, pending_signals: 0, clear_on_exit: GuestAddress::NULL, cpu: 0 }
    }
}

impl Kernel {
    pub(super) fn thread(&self) -> &Thread {
        &self.threads[&self.current]
    }

    pub(super) fn thread_mut(&mut self) -> &mut Thread {
        self.threads.get_mut(&self.current).expect("calls are served only for living threads")
    }

    /// Serves the running thread's call. `None` means that it must give way until it is resumed.
    pub fn enter(&mut self, call: Call) -> Option<u64> {
        if call.number == witness::CALL {
            return Some(self.sys_witness(call.args.map(|word| word as u32)).into());
        }
        if call.number == late::SETTLE {
            return Some(self.sys_settle(call.args).into());
        }
        self.charge_call();
        self.thread_mut().wait = Wait::default();
        self.publish_shared_mappings();
        if self.attempt(call) { self.leave() } else { None }
    }

    /// The finished call's result, with [`RUN_HANDLERS`] above it.
    pub fn leave(&mut self) -> Option<u64> {
        if self.ending.is_some() || self.die_of_pending_signal() {
            return None;
        }
        let State::Ready(result) = std::mem::replace(&mut self.thread_mut().state, State::Running) else { return None };
        let result = u64::from(result);
        self.refresh_shared_mappings();
        Some(if self.next_signal().is_some() { RUN_HANDLERS | result } else { result })
    }

    /// Tries the current thread's call, and says whether the thread can go straight on.
    fn attempt(&mut self, call: Call) -> bool {
        let outcome = self.check_usage().and_then(|()| self.dispatch(call));
        if outcome == Err(EFBIG) {
            self.record_gap(refusal::FILE_SIZE);
        }
        let (state, goes_on) = match outcome {
            Ok(result) => (State::Ready(result), true),
            Err(SyscallError::Errno(number)) => (State::Ready(u32::from(number).wrapping_neg()), true),
            Err(SyscallError::Yield(result)) => (State::Ready(result), false),
            Err(SyscallError::Park) => (State::Parked(call), false),
            Err(SyscallError::Gone) => return false,
            Err(SyscallError::Limit(limit)) => {
                self.end(Ok(Ending::Limit(self.limits.name(limit))));
                return false;
            }
            Err(SyscallError::Host(message)) => {
                self.end(Err(Error::Harness(message)));
                return false;
            }
        };
        // A call can kill its own caller, by a signal.
        self.threads.get_mut(&self.current).map(|thread| thread.state = state).is_some() && goes_on
    }

    pub(super) fn sys_sched_yield(&mut self) -> Sys {
        if self.threads.len() > 1 { Err(SyscallError::Yield(0)) } else { Ok(0) }
    }

    /// Picks the next thread that can run, letting time pass if none can.
    pub fn schedule(&mut self) -> Result<Next> {
        let last = self.current;
        loop {
            self.fire_alarms();
            self.stirred = false;
            let turns = self.threads.range(last + 1..).chain(self.threads.range(..=last));
            let mut turns: Vec<_> = turns.map(|(tid, _)| *tid).collect();
            if let (Some(jitter), count @ 2..) = (&mut self.jitter, turns.len()) {
                turns.rotate_left(jitter.next_u32() as usize % count);
            }
            for tid in turns {
                if let Some(next) = self.offer_turn(tid) {
                    return Ok(next);
                }
            }
            if let Some(ending) = &self.ending {
                return ending.clone().map(Next::End);
            }
            if !self.stirred {
                match self.next_deadline() {
                    Some(deadline) => self.sleep_until(deadline),
                    None => self.end(Ok(Ending::Deadlock)),
                }
            }
        }
    }

    fn offer_turn(&mut self, tid: Tid) -> Option<Next> {
        let thread = self.threads.get_mut(&tid).filter(|_| self.ending.is_none())?;
        self.current = tid;
        match &thread.state {
            State::Starting(launch) => {
                let next = Next::Start(tid, launch.clone());
                thread.state = State::Running;
                self.refresh_shared_mappings();
                Some(next)
            }
            &State::Parked(call) => self.attempt(call).then_some(Next::Resume(tid)),
            State::Ready(_) => Some(Next::Resume(tid)),
            State::Running => None,
        }
    }

    fn next_deadline(&self) -> Option<u64> {
        let sleeps = self.threads.values().filter_map(|thread| thread.wait.deadline);
        sleeps.chain(self.processes.values().filter_map(|process| Some(process.alarms[0]?.deadline))).min()
    }

    /// Threads that have ended since this was last asked. Their Stores can be dropped.
    pub fn take_ended_threads(&mut self) -> Vec<Tid> {
        std::mem::take(&mut self.ended_threads)
    }

    pub(super) fn remove_thread(&mut self, tid: Tid) {
        self.threads.remove(&tid);
        self.futex_waiters.retain(|waiter| waiter.tid != tid);
        self.ended_threads.push(tid);
    }
}
