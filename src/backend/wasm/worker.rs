//! Workers: warm, killable processes that run one request at a time. A loop inside C or a crash costs one task.
//!
//! Messages are postcard, each after its length (u64, little-endian), on the worker's stdin and stdout.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use bstr::BString;
use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::kernel::Output;
use super::messages::{Budget, WorkerReply, WorkerRequest};
use super::sandbox::Sandbox;
use crate::base::{Context, Error, Result};
use crate::store::Store;

/// The backstop counts these steps rather than reading a clock, so time spent suspended does not count.
const WATCH_STEP: Duration = Duration::from_millis(200);

/// The cache, the request, and by how many bytes the worker may grow over it.
type Message = (PathBuf, WorkerRequest, u64);

/// How a worker left a request. After all but the first it is still busy, and only killing it stops that.
#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "there is one for each run")]
pub enum Served {
    Finished(WorkerReply),
    /// With the log so far.
    Overdue(BString),
    Outgrown(BString),
}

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

    pub async fn run(&mut self, store: &Store, request: &WorkerRequest, room: u64) -> Result<Served> {
        match self.exchange(&frame(&(store.root(), request, room))?).await {
            Ok(reply) => postcard::from_bytes::<Result<Served>>(&reply).context("reading a worker's reply")?,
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
            _ = to_watchdog.send((message.1.budget, message.2, output.clone()));
            _ = to_sandbox.send((message, output));
        }
        std::process::exit(0);
    });
    std::thread::spawn(move || {
        let mut sandbox = None;
        for ((cache, request, _), output) in requests {
            let sandbox = sandbox.get_or_insert_with(|| Store::open(Some(cache), true).map(Sandbox::new));
            let warm = sandbox.as_mut().map_err(|error| error.clone());
            _ = finish.send(warm.and_then(|warm| warm.boot(&request, output)?.run()));
        }
    });
    for (budget, room, output) in started {
        let Some(result) = watch(&results, budget, room, &output) else { return ExitCode::FAILURE };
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

/// `None` if the sandbox's thread died.
fn watch(results: &Receiver<Result<WorkerReply>>, budget: Budget, room: u64, log: &Output) -> Option<Result<Served>> {
    let before = Usage::now();
    for _ in 0..=budget.wall_clock.as_millis() / WATCH_STEP.as_millis() {
        let (result, now) = (results.recv_timeout(WATCH_STEP), Usage::now());
        let processor_time = now.processor_time.saturating_sub(before.processor_time);
        match result {
            Ok(result) => return Some(result.map(|reply| Served::Finished(WorkerReply { processor_time, ..reply }))),
            Err(RecvTimeoutError::Disconnected) => return None,
            _ if now.resident.saturating_sub(before.resident) > room => return Some(Ok(Served::Outgrown(log.take()))),
            _ if processor_time > budget.processor_time => break,
            _ => {}
        }
    }
    Some(Ok(Served::Overdue(log.take())))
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
