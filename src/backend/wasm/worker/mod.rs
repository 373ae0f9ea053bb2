//! Workers: warm, killable processes that run one request at a time. A loop inside C or a crash costs one task.
//!
//! On Linux a worker can copy itself in mid-run. The copy is a *checkpoint*, which waits, and copies itself again for
//! each request that it is sent. That copy is a *branch*. Each has its own channel to the grader, and ends when that closes.

#[cfg_attr(target_os = "linux", path = "channel/sockets.rs")]
#[cfg_attr(not(target_os = "linux"), path = "channel/pipes.rs")]
mod channel;
mod serve;
mod watchdog;

use std::path::PathBuf;

use bstr::BString;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::process::{Child, Command};

use self::channel::ToWorker;
pub use self::serve::serve_worker;
use super::messages::{WorkerReply, WorkerRequest};
use crate::base::{Context, Error, Result};

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub cache: PathBuf,
    pub request: WorkerRequest,
    /// By how many bytes the worker may grow over it.
    pub room: u64,
    pub makes_checkpoints: bool,
}

/// How a worker left a request. After all but the first it ends.
#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "there is one for each run")]
pub enum Served {
    Finished(WorkerReply),
    /// With the log so far.
    Overdue(BString),
    Outgrown(BString),
}

/// The first two come with the channel of a new process.
#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "there are a few for each run")]
enum Said {
    Checkpoint { ticks: u64, resident: u64 },
    Branch,
    Served(Result<Served>),
}

/// Postcard, after its length as a little-endian u64.
fn frame(message: &impl Serialize) -> Result<Vec<u8>> {
    let body = postcard::to_stdvec(message).context("encoding a message between workers")?;
    Ok([&(body.len() as u64).to_le_bytes()[..], &body].concat())
}

fn read_frame<T: DeserializeOwned>(mut from: impl std::io::Read) -> Option<T> {
    let (mut length, mut body) = ([0; 8], Vec::new());
    from.read_exact(&mut length).ok()?;
    std::io::Read::read_to_end(&mut from.take(u64::from_le_bytes(length)), &mut body).ok()?;
    postcard::from_bytes(&body).ok()
}

/// The grader's end of a worker. Dropping it kills the process.
pub struct Worker {
    process: Child,
    channel: ToWorker,
}

impl Worker {
    pub fn spawn() -> Result<Self> {
        let mut command = Command::new(std::env::current_exe().context("finding swegrade itself")?);
        command.arg("worker").kill_on_drop(true);
        // Ctrl-C is the grader's to handle; a worker dying of it would look like a crash.
        #[cfg(unix)]
        command.process_group(0);
        let (process, channel) = ToWorker::spawn(command).context("starting a worker")?;
        Ok(Self { process, channel })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    pub async fn run(&mut self, order: &Order, keep: impl Fn(Checkpoint)) -> Result<Served> {
        if self.channel.send(&frame(order)?).await.is_ok()
            && let Some(served) = listen(&mut self.channel, keep).await
        {
            return served;
        }
        _ = self.process.start_kill();
        let status = self.process.wait().await.context("waiting for a worker")?;
        Err(Error::harness(format!("a worker died ({status}); if memory ran out, run again with a lower -j")))
    }
}

/// The grader's end of a checkpoint.
pub struct Checkpoint {
    pub ticks: u64,
    pub resident: u64,
    /// `None` while it is in use, and for good if that use failed or was given up.
    channel: tokio::sync::Mutex<Option<ToWorker>>,
}

impl Checkpoint {
    /// `None` if the request's run would have parted from this one already, or a process has died.
    pub async fn run(&self, order: &Order, keep: impl Fn(Checkpoint)) -> Option<Served> {
        let mut place = self.channel.lock().await;
        let mut channel = place.take()?;
        channel.send(&frame(order).ok()?).await.ok()?;
        let (_, branch) = channel.receive().await.ok()?;
        *place = Some(channel);
        drop(place);
        listen(&mut branch?, keep).await?.ok()
    }

    pub fn is_lost(&self) -> bool {
        self.channel.try_lock().is_ok_and(|channel| channel.is_none())
    }
}

/// `None` if the process ends without an answer.
async fn listen(channel: &mut ToWorker, keep: impl Fn(Checkpoint)) -> Option<Result<Served>> {
    loop {
        let (message, new) = channel.receive().await.ok()?;
        match postcard::from_bytes(&message).ok()? {
            Said::Checkpoint { ticks, resident } => keep(Checkpoint { ticks, resident, channel: new.into() }),
            Said::Branch => return None,
            Said::Served(served) => return Some(served),
        }
    }
}
