//! On Linux a worker's stdin and stdout are one socket, over which it can pass the socket of a copy of itself.

use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use rustix::stdio::{dup2_stdin, dup2_stdout, stdin};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::process::{Child, Command};

use super::{Order, read_frame};

pub struct ToWorker(tokio::net::UnixStream);

impl ToWorker {
    pub fn spawn(mut command: Command) -> io::Result<(Child, Self)> {
        let (ours, theirs) = UnixStream::pair()?;
        let process = command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).spawn()?;
        Ok((process, Self::new(ours)?))
    }

    fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(socket).map(Self)
    }

    pub async fn send(&mut self, frame: &[u8]) -> io::Result<()> {
        self.0.write_all(frame).await
    }

    /// A message, and the channel that came with it.
    pub async fn receive(&mut self) -> io::Result<(Vec<u8>, Option<Self>)> {
        let mut length = [0; 8];
        let begin = || -> io::Result<_> {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let (mut control, into) = (RecvAncillaryBuffer::new(&mut space), &mut [IoSliceMut::new(&mut length)]);
            let count = rustix::net::recvmsg(&self.0, into, &mut control, RecvFlags::CMSG_CLOEXEC)?.bytes;
            let socket = control.drain().find_map(|message| match message {
                RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
                _ => None,
            });
            Ok((count, socket))
        };
        let (count, socket) = self.0.async_io(Interest::READABLE, begin).await?;
        self.0.read_exact(&mut length[count..]).await?;
        let (length, mut body) = (u64::from_le_bytes(length), Vec::new());
        if (&mut self.0).take(length).read_to_end(&mut body).await? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok((body, socket.and_then(|socket| Self::new(socket.into()).ok())))
    }
}

pub enum Side {
    Parent,
    Child,
}

pub struct ToGrader;

impl ToGrader {
    pub const CAN_FORK: bool = true;

    pub fn open() -> Self {
        Self
    }

    /// The grader waits for an answer before it sends more, so nothing is left in the buffer that a copy inherits.
    pub fn receive(&self) -> Option<Order> {
        read_frame(io::stdin().lock())
    }

    pub fn send(&self, frame: &[u8]) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(frame).and_then(|()| stdout.flush())
    }

    pub fn is_gone(&self) -> bool {
        !matches!(
            rustix::net::recv(stdin(), &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT),
            Ok((1.., _)) | Err(rustix::io::Errno::AGAIN)
        )
    }

    pub fn has_at_most_two_threads() -> bool {
        std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() <= 2)
    }

    /// The memory that a copy of this process would hold on to. Mapped files are the host's to share and to drop.
    pub fn bytes_of_copy() -> Option<u64> {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let kilobytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"))?;
        Some(kilobytes.trim().parse::<u64>().ok()? << 10)
    }

    /// Copies this process, which must have one thread. The grader gets the copy's channel with `frame`.
    pub fn fork(&self, frame: &[u8]) -> io::Result<Side> {
        let (graders, childs) = UnixStream::pair()?;
        // Copies that outlive their parents come to this process, and none needs waiting for.
        _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        // SAFETY: no handler is installed, and with one thread no lock can be held in the copy.
        match unsafe { (libc::signal(libc::SIGCHLD, libc::SIG_IGN), libc::fork()).1 } {
            -1 => Err(io::Error::last_os_error()),
            0 if dup2_stdin(&childs).and(dup2_stdout(&childs)).is_err() => std::process::exit(1),
            0 => Ok(Side::Child),
            _ => {
                let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
                let (sockets, mut control) = ([graders.as_fd()], SendAncillaryBuffer::new(&mut space));
                control.push(SendAncillaryMessage::ScmRights(&sockets));
                let sent = rustix::net::sendmsg(stdin(), &[IoSlice::new(frame)], &mut control, SendFlags::NOSIGNAL)?;
                self.send(&frame[sent..]).and(Ok(Side::Parent))
            }
        }
    }
}
