//! Where a worker cannot copy itself, it talks over its stdin and stdout.

use std::io::{self, Write};
use std::process::Stdio;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, TryRecvError};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::{Order, read_frame};
use crate::base::locked;

pub struct ToWorker(ChildStdin, ChildStdout);

impl ToWorker {
    pub fn spawn(mut command: Command) -> io::Result<(Child, Self)> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((process, Self(input, output)))
    }

    pub async fn send(&mut self, frame: &[u8]) -> io::Result<()> {
        self.0.write_all(frame).await
    }

    pub async fn receive(&mut self) -> io::Result<(Vec<u8>, Option<Self>)> {
        let (length, mut body) = (self.1.read_u64_le().await?, Vec::new());
        let is_whole = (&mut self.1).take(length).read_to_end(&mut body).await? as u64 == length;
        if is_whole { Ok((body, None)) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

#[expect(dead_code, reason = "only Linux forks")]
pub enum Side {
    Parent,
    Child,
}

pub struct ToGrader(Mutex<Receiver<Order>>);

impl ToGrader {
    pub const CAN_FORK: bool = false;

    /// Only a thread that is reading a pipe can tell that it has closed.
    pub fn open() -> Self {
        let (sender, orders) = mpsc::channel();
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_frame(io::stdin().lock())).try_for_each(|it| sender.send(it).ok())
        });
        Self(Mutex::new(orders))
    }

    pub fn receive(&self) -> Option<Order> {
        locked(&self.0).recv().ok()
    }

    pub fn send(&self, frame: &[u8]) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(frame).and_then(|()| stdout.flush())
    }

    /// It sends nothing while a request is being served.
    pub fn is_gone(&self) -> bool {
        matches!(locked(&self.0).try_recv(), Err(TryRecvError::Disconnected))
    }

    pub fn has_at_most_two_threads() -> bool {
        false
    }

    pub fn bytes_of_copy() -> Option<u64> {
        None
    }

    pub fn fork(&self, _: &[u8]) -> io::Result<Side> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
