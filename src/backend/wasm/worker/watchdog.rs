//! The backstop on a run's time and memory. Its thread lives only while a guest runs, so that a paused worker has one.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::channel::ToGrader;
use super::{Order, Said, Served, frame};
use crate::backend::wasm::kernel::Output;

/// The backstop counts these steps rather than reading a clock, so time spent suspended does not count.
const STEP: Duration = Duration::from_millis(200);

pub struct Watchdog {
    steps_left: u128,
    most_processor_time: Duration,
    room: u64,
    before: Usage,
    /// What the run took in the processes that this one is a copy of.
    inherited: Duration,
}

impl Watchdog {
    pub fn new(order: &Order) -> Self {
        let budget = order.request.budget;
        let (steps_left, most_processor_time) =
            (budget.wall_clock.as_millis() / STEP.as_millis(), budget.processor_time);
        Self { steps_left, most_processor_time, room: order.room, before: Usage::now(), inherited: Duration::ZERO }
    }

    pub fn of_branch(&self, order: &Order, inherited: Duration) -> Self {
        Self { before: Usage { resident: self.before.resident, ..Usage::default() }, inherited, ..Self::new(order) }
    }

    pub fn processor_time(&self) -> Duration {
        self.inherited + Usage::now().processor_time.saturating_sub(self.before.processor_time)
    }

    /// If `work` passes a limit, the grader is sent the log so far. Then, or if the grader goes, the process ends.
    pub fn watch<T>(&mut self, grader: &ToGrader, log: &Output, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            let (working, done) = mpsc::channel::<()>();
            let watcher = scope.spawn(move || {
                while done.recv_timeout(STEP) == Err(RecvTimeoutError::Timeout) {
                    if let Some(stopped) = self.step(log) {
                        _ = frame(&Said::Served(Ok(stopped))).map(|message| grader.send(&message));
                        std::process::exit(0);
                    }
                    if grader.is_gone() {
                        std::process::exit(0);
                    }
                }
            });
            let result = work();
            drop(working);
            _ = watcher.join();
            result
        })
    }

    fn step(&mut self, log: &Output) -> Option<Served> {
        if Usage::now().resident.saturating_sub(self.before.resident) > self.room {
            return Some(Served::Outgrown(log.take()));
        }
        let is_overdue = self.steps_left == 0 || self.processor_time() > self.most_processor_time;
        self.steps_left = self.steps_left.saturating_sub(1);
        is_overdue.then(|| Served::Overdue(log.take()))
    }
}

/// This process's own, which a busy machine does not change.
#[derive(Default)]
struct Usage {
    processor_time: Duration,
    resident: u64,
}

impl Usage {
    fn now() -> Self {
        let (Ok(mut system), own) = (System::new(), Pid::from_u32(std::process::id())) else { return Self::default() };
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, wanted);
        let Some(own) = system.process(own) else { return Self::default() };
        Self { processor_time: Duration::from_millis(own.accumulated_cpu_time()), resident: own.memory() }
    }
}
