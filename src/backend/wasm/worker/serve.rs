//! The worker's own side.

use std::process::ExitCode;

use super::channel::{Side, ToGrader};
use super::watchdog::Watchdog;
use super::{Order, Said, Served, frame};
use crate::backend::wasm::kernel::Output;
use crate::backend::wasm::messages::WorkerReply;
use crate::backend::wasm::sandbox::{Booted, Sandbox};
use crate::base::Result;
use crate::store::Store;

/// Serves requests until its channel closes, even in mid-run, so it never outlives the grader.
pub fn serve_worker() -> ExitCode {
    let (grader, mut sandbox) = (ToGrader::open(), None);
    while let Some(order) = grader.receive() {
        let open = || Store::open(Some(order.cache.clone()), true).map(Sandbox::new);
        let mut serving = Serving { grader: &grader, watchdog: Watchdog::new(&order), is_branch: false };
        let reply = match sandbox.get_or_insert_with(open) {
            Ok(sandbox) => serving.serve(sandbox, &order),
            Err(error) => Err(error.clone()),
        };
        // The grader need not wait while the guest is freed.
        let (reply, _run) = reply.map_or_else(|error| (Err(error), None), |(reply, run)| (Ok(reply), Some(run)));
        if !serving.answer(reply) || serving.is_branch {
            std::process::exit(0);
        }
    }
    ExitCode::SUCCESS
}

struct Serving<'a> {
    grader: &'a ToGrader,
    watchdog: Watchdog,
    is_branch: bool,
}

impl Serving<'_> {
    fn serve(&mut self, sandbox: &mut Sandbox, order: &Order) -> Result<(WorkerReply, Booted)> {
        let output = Output::default();
        let mut run = self.watchdog.watch(self.grader, &output, || {
            let run = sandbox.boot(&order.request, output.clone())?;
            if order.makes_checkpoints && ToGrader::CAN_FORK { sandbox.share(&run).and(Ok(run)) } else { Ok(run) }
        })?;
        loop {
            let (reply, is_alone) =
                self.watchdog.watch(self.grader, &output, || (run.advance(), ToGrader::has_at_most_two_threads()));
            if let Some(reply) = reply? {
                return Ok((WorkerReply { processor_time: self.watchdog.processor_time(), ..reply }, run));
            }
            // Only the watchdog's thread was there besides, and it has been joined.
            if is_alone && let Some(order) = self.leave_checkpoint(run.ticks()) {
                let branched = self.watchdog.watch(self.grader, &output, || sandbox.branch(run, &order.request))?;
                run = branched.unwrap_or_else(|| std::process::exit(0));
                if order.makes_checkpoints {
                    sandbox.share(&run)?;
                } else {
                    run.stop_pausing();
                }
            }
        }
    }

    /// Returns `None` at once in this process, and an order in each branch of the checkpoint.
    fn leave_checkpoint(&mut self, ticks: u64) -> Option<Order> {
        let (spent, resident) = (self.watchdog.processor_time(), ToGrader::bytes_of_copy()?);
        if !matches!(self.grader.fork(&frame(&Said::Checkpoint { ticks, resident }).ok()?), Ok(Side::Child)) {
            return None;
        }
        while let Some(order) = self.grader.receive() {
            match frame(&Said::Branch).map(|message| self.grader.fork(&message)) {
                Ok(Ok(Side::Parent)) => {}
                Ok(Ok(Side::Child)) => {
                    (self.watchdog, self.is_branch) = (self.watchdog.of_branch(&order, spent), true);
                    return Some(order);
                }
                _ => break,
            }
        }
        std::process::exit(0)
    }

    fn answer(&self, reply: Result<WorkerReply>) -> bool {
        frame(&Said::Served(reply.map(Served::Finished))).is_ok_and(|message| self.grader.send(&message).is_ok())
    }
}
