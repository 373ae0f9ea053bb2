//! Virtual time and the work budget. Time passes by counted work, and jumps when every thread sleeps.

use std::time::Duration;

use rand_chacha::rand_core::RngCore;

use super::Kernel;
use super::abi::{GuestAddress, NANOS};
use super::errno::{EINTR, EINVAL, Sys, SyscallError};
use super::signal::{SIGALRM, SIGPROF, SIGVTALRM};
use crate::backend::Ending;
use crate::backend::wasm::messages::Budget;

/// Every run starts at 2025-01-15 12:00:00 UTC.
pub const START: u64 = 1_736_942_400 * NANOS;
const UPTIME_AT_START: u64 = 1000 * NANOS;
const TICK_NANOS: u64 = 100;
/// Of a loop in a library, which natively takes a nanosecond or two.
const TURNS_PER_TICK: u64 = 50;
const CALL_NANOS: u64 = 1000;
const TIMER_ABSTIME: u32 = 1;

pub struct Clock {
    /// Nanoseconds since the run began. Deadlines are in these terms.
    pub elapsed: u64,
    ticks: u64,
    idle: u64,
    budget: Budget,
}

#[derive(Clone, Copy)]
pub struct Alarm {
    pub deadline: u64,
    interval: u64,
}

impl Clock {
    pub fn new(budget: Budget) -> Self {
        Self { elapsed: 0, ticks: 0, idle: 0, budget }
    }
}

impl Kernel {
    pub fn ticks(&self) -> u64 {
        self.clock.ticks
    }

    pub fn idle(&self) -> Duration {
        Duration::from_nanos(self.clock.idle)
    }

    /// False if the run would have spent it by now.
    pub(super) fn change_budget(&mut self, budget: Budget) -> bool {
        self.clock.budget = budget;
        self.ticks() <= budget.ticks && self.idle() <= budget.idle
    }

    pub(super) fn charge_call(&mut self) {
        self.charge(CALL_NANOS);
    }

    fn charge(&mut self, nanos: u64) {
        self.clock.elapsed += nanos;
        self.fs.now = START + self.clock.elapsed;
        self.thread_mut().cpu += nanos;
        self.process_mut().cpu += nanos;
    }

    /// False once the budget is spent.
    fn count_ticks(&mut self, count: u32) -> bool {
        self.clock.ticks += u64::from(count);
        // The interpreter changes threads by the clock, so a seed moves those points by varying its speed.
        let speed = self.jitter.as_mut().map_or(TICK_NANOS, |jitter| TICK_NANOS / 2 + jitter.next_u64() % TICK_NANOS);
        self.charge(u64::from(count) * speed);
        let may_go_on = self.clock.ticks <= self.clock.budget.ticks;
        if !may_go_on {
            self.end(Ok(Ending::OutOfTime));
        }
        may_go_on
    }

    /// False if that ends the run.
    pub fn count_turns(&mut self, turns: u64) -> bool {
        self.count_ticks((turns / TURNS_PER_TICK).try_into().unwrap_or(u32::MAX))
    }

    pub(super) fn sys_tick(&mut self, count: u32) -> Sys {
        self.count_ticks(count);
        self.fire_alarms();
        self.sys_sched_yield()
    }

    pub(super) fn sleep_until(&mut self, deadline: u64) {
        let nanos = deadline.saturating_sub(self.clock.elapsed);
        self.clock.idle = self.clock.idle.saturating_add(nanos);
        if self.idle() > self.clock.budget.idle {
            return self.end(Ok(Ending::OutOfTime));
        }
        self.clock.elapsed += nanos;
    }

    pub(super) fn read_clock(&self, clock: u32) -> Sys<u64> {
        match clock {
            0 | 5 | 11 => Ok(START + self.clock.elapsed),
            1 | 4 | 6 | 7 => Ok(UPTIME_AT_START + self.clock.elapsed),
            2 => Ok(self.process().cpu),
            // Negative ids are threads' clocks.
            3 | 0x8000_0000.. => Ok(self.thread().cpu),
            _ => Err(EINVAL),
        }
    }

    pub(super) fn sys_clock_nanosleep(
        &mut self,
        clock: u32,
        flags: u32,
        request: GuestAddress,
        remaining: GuestAddress,
    ) -> Sys {
        let (time, now) = (self.load_timeout(request)?.ok_or(EINVAL)?, self.read_clock(clock)?);
        let absolute = flags & TIMER_ABSTIME != 0;
        match self.wait(Some(if absolute { time.saturating_sub(now) } else { time })) {
            Err(EINTR) if !remaining.is_null() && !absolute => {
                let left = self.thread().wait.deadline.unwrap_or(0).saturating_sub(self.clock.elapsed);
                self.store_longs(remaining, &[left / NANOS, left % NANOS]).and(Err(EINTR))
            }
            waited => waited.map(|()| 0),
        }
    }

    /// Sets an interval timer if `new` is given, and reports its former state at `old`.
    pub(super) fn sys_setitimer(&mut self, which: u32, new: GuestAddress, old: GuestAddress) -> Sys {
        let former = *self.process().alarms.get(which as usize).ok_or(EINVAL)?;
        let now = if which == 0 { self.clock.elapsed } else { self.process().cpu };
        if !new.is_null() {
            let [interval, value] = self.load_itimerval(new)?;
            self.process_mut().alarms[which as usize] =
                (value != 0).then_some(Alarm { deadline: now + value, interval });
        }
        let (interval, left) = former.map_or((0, 0), |alarm| (alarm.interval, alarm.deadline.saturating_sub(now)));
        if old.is_null() { Ok(0) } else { self.store_itimerval(old, interval, left) }
    }

    pub(super) fn fire_alarms(&mut self) {
        let mut due = Vec::new();
        for (pid, process) in &mut self.processes {
            let timers = [(self.clock.elapsed, SIGALRM), (process.cpu, SIGVTALRM), (process.cpu, SIGPROF)];
            for (alarm, (now, signal)) in process.alarms.iter_mut().zip(timers) {
                if let Some(Alarm { interval, .. }) = alarm.take_if(|alarm| alarm.deadline <= now) {
                    *alarm = (interval != 0).then_some(Alarm { deadline: now + interval, interval });
                    due.push((*pid, signal));
                }
            }
        }
        for (pid, signal) in due {
            self.signal_process(pid, signal);
        }
    }

    pub(super) fn sys_times(&mut self, buffer: GuestAddress) -> Sys {
        let hundredths = |nanos: u64| (nanos / (NANOS / 100)) as u32;
        if !buffer.is_null() {
            self.store_tms(buffer, hundredths(self.process().cpu), hundredths(self.process().children_cpu))?;
        }
        Ok(hundredths(UPTIME_AT_START + self.clock.elapsed))
    }

    pub(super) fn sys_getrusage(&mut self, who: u32, buffer: GuestAddress) -> Sys {
        let cpu = match who as i32 {
            -1 => self.process().children_cpu,
            0 => self.process().cpu,
            1 => self.thread().cpu,
            _ => return Err(EINVAL),
        };
        self.store_rusage(buffer, cpu)
    }

    /// Parks the call, or succeeds once `timeout` has passed since it first waited. A signal interrupts it.
    pub(super) fn wait(&mut self, timeout: Option<u64>) -> Sys<()> {
        let now = self.clock.elapsed;
        if let Some(timeout) = timeout
            && *self.thread_mut().wait.deadline.get_or_insert(now.saturating_add(timeout)) <= now
        {
            return Ok(());
        }
        Err(self.park())
    }

    pub(super) fn park(&self) -> SyscallError {
        if self.next_signal().is_some() { EINTR } else { SyscallError::Park }
    }
}
