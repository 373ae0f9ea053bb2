//! Workers: warm, killable processes that run one request at a time. A loop inside C or a crash costs one task.
//!
//! Messages are postcard, each after its length (u64, little-endian), on the worker's stdin and stdout.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use serde::Serialize;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::kernel::Output;
use super::messages::{Budget, WorkerReply, WorkerRequest};
use super::sandbox::Sandbox;
use crate::backend::Ending;
use crate::base::{Context, Error, Result};
use crate::store::Store;

/// The backstop counts these steps rather than reading a clock, so time spent suspended does not count.
const WATCH_STEP: Duration = Duration::from_millis(200);

type Message = (PathBuf, WorkerRequest);

fn frame(message: &impl Serialize) -> Result<Vec<u8>> {
    let body = postcard::to_stdvec(message).context("encoding a message between workers")?;
    Ok([&(body.len() as u64).to_le_bytes()[..], &body].concat())
}

/// The grader's end of a worker. Dropping it kills the process.
pub struct Worker(tokio::process::Child);

impl Worker {
    pub fn spawn() -> Result<Self> {
        let mut command = tokio::process::Command::new(std::env::current_exe().context("finding swegrade itself")?);
        command.arg("worker").stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        // Ctrl-C is the grader's to handle; a worker dying of it would look like a crash.
        #[cfg(unix)]
        command.process_group(0);
        Ok(Self(command.spawn().context("starting a worker")?))
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }

    pub async fn run(&mut self, store: &Store, request: &WorkerRequest) -> Result<WorkerReply> {
        match self.exchange(&frame(&(store.root(), request))?).await {
            Ok(reply) => postcard::from_bytes::<Result<WorkerReply>>(&reply).context("reading a worker's reply")?,
            Err(_) => {
                let status = self.0.wait().await.context("waiting for a worker")?;
                Err(Error::harness(format!("a worker died ({status}); if memory ran out, run again with a lower -j")))
            }
        }
    }

    async fn exchange(&mut self, request: &[u8]) -> std::io::Result<Vec<u8>> {
        let (Some(input), Some(output)) = (&mut self.0.stdin, &mut self.0.stdout) else {
            return Err(std::io::ErrorKind::BrokenPipe.into());
        };
        input.write_all(request).await?;
        let (length, mut reply) = (output.read_u64_le().await?, Vec::new());
        let whole = output.take(length).read_to_end(&mut reply).await? as u64 == length;
        if whole { Ok(reply) } else { Err(std::io::ErrorKind::UnexpectedEof.into()) }
    }
}

/// The worker's own end: serves requests until its stdin closes, even in mid-run, so it never outlives the grader.
pub fn serve_worker() -> ExitCode {
    let (to_sandbox, requests) = mpsc::channel::<(Message, Output)>();
    let (to_watchdog, started) = mpsc::channel();
    let (finish, results) = mpsc::channel();
    std::thread::spawn(move || {
        while let Some(message) = read_message() {
            let output = Output::default();
            _ = to_watchdog.send((message.1.budget, output.clone()));
            _ = to_sandbox.send((message, output));
        }
        std::process::exit(0);
    });
    std::thread::spawn(move || {
        let mut sandbox = None;
        for ((cache, request), output) in requests {
            let sandbox = sandbox.get_or_insert_with(|| Store::open(Some(cache), true).map(Sandbox::new));
            let warm = sandbox.as_mut().map_err(|error| error.clone());
            _ = finish.send(warm.and_then(|warm| warm.boot(&request, output)?.run()));
        }
    });
    for (budget, output) in started {
        let Some(result) = watch(&results, budget, &output) else { return ExitCode::FAILURE };
        let mut stdout = std::io::stdout();
        if !frame(&result).is_ok_and(|reply| stdout.write_all(&reply).and_then(|()| stdout.flush()).is_ok()) {
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn read_message() -> Option<Message> {
    let (mut stdin, mut length, mut body) = (std::io::stdin().lock(), [0; 8], Vec::new());
    stdin.read_exact(&mut length).ok()?;
    stdin.take(u64::from_le_bytes(length)).read_to_end(&mut body).ok()?;
    postcard::from_bytes(&body).ok()
}

/// The request's result, or its log so far once the backstop fires. `None` if the sandbox's thread died.
fn watch(results: &Receiver<Result<WorkerReply>>, budget: Budget, output: &Output) -> Option<Result<WorkerReply>> {
    let before = processor_time();
    let used = || processor_time().saturating_sub(before);
    for _ in 0..=budget.wall_clock.as_millis() / WATCH_STEP.as_millis() {
        match results.recv_timeout(WATCH_STEP) {
            Ok(result) => return Some(result.map(|reply| WorkerReply { processor_time: used(), ..reply })),
            Err(RecvTimeoutError::Timeout) if used() > budget.processor_time => break,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return None,
        }
    }
    Some(Ok(WorkerReply::stopped(output.take(), Ending::WallClock)))
}

/// This process's own, which a busy machine does not lengthen.
fn processor_time() -> Duration {
    let (Ok(mut system), own) = (System::new(), Pid::from_u32(std::process::id())) else { return Duration::ZERO };
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, wanted);
    Duration::from_millis(system.process(own).map_or(0, Process::accumulated_cpu_time))
}
