//! TCP, UDP and Unix sockets on a machine that has only a loopback interface. Nothing here reaches the host.

mod address;
mod connect;
mod options;
mod transfer;

use std::collections::{BTreeMap, VecDeque};

use address::{AF_INET, AF_INET6, AF_UNIX, Address};
pub use connect::End;

use super::Kernel;
use super::abi::GuestAddress;
use super::descriptor::{O_CLOEXEC, O_NONBLOCK, O_RDWR, Object, OpenFile};
use super::errno::{
    EAFNOSUPPORT, ECONNRESET, EINVAL, ENOTCONN, ENOTSOCK, EOPNOTSUPP, EPROTONOSUPPORT, Sys, SyscallError,
};
use super::fs::Ino;
use super::poll::{POLLERR, POLLHUP, POLLIN, POLLOUT, POLLRDHUP};
use super::table::Id;
use super::usage::RECORD_BYTES;

const SOCK_STREAM: u32 = 1;
const SOCK_DGRAM: u32 = 2;
const IPPROTO_TCP: u32 = 6;
const IPPROTO_UDP: u32 = 17;
const IPPROTO_UDPLITE: u32 = 136;
/// How much a socket holds unread before its peer must wait.
const CAPACITY: usize = 208 << 10;

pub struct Socket {
    family: u32,
    kind: u32,
    state: State,
    local: Option<Address>,
    remote: Option<Address>,
    /// The file that a Unix socket is bound to.
    name: Option<Ino>,
    inbox: VecDeque<Message>,
    /// Bytes in the inbox.
    pub queued: usize,
    /// Nothing more will arrive.
    read_ended: bool,
    write_ended: bool,
    /// Reported by the next call that looks.
    error: Option<SyscallError>,
    options: BTreeMap<(u32, u32), Vec<u8>>,
}

enum State {
    Fresh,
    Listening(VecDeque<Id<Socket>>),
    /// Connecting to another machine, which never answers.
    Calling,
    /// The peer may have closed since.
    Connected(Id<Socket>),
}

struct Message {
    sender: Option<Address>,
    bytes: VecDeque<u8>,
    files: Vec<Id<OpenFile>>,
}

impl Socket {
    fn new(family: u32, kind: u32) -> Self {
        Self {
            family,
            kind,
            state: State::Fresh,
            local: None,
            remote: None,
            name: None,
            inbox: VecDeque::new(),
            queued: 0,
            read_ended: false,
            write_ended: false,
            error: None,
            options: BTreeMap::new(),
        }
    }

    /// The most that its buffer can take, with what its messages and options cost.
    pub fn bytes(&self) -> u64 {
        CAPACITY.max(self.queued) as u64 + (self.inbox.len() + 3 * self.options.len()) as u64 * RECORD_BYTES
    }

    /// Connections that wait for a descriptor.
    pub fn unaccepted(&self) -> usize {
        if let State::Listening(waiting) = &self.state { waiting.len() } else { 0 }
    }

    fn is_stream(&self) -> bool {
        self.kind == SOCK_STREAM
    }

    fn peer(&self) -> Option<Id<Socket>> {
        if let State::Connected(peer) = self.state { Some(peer) } else { None }
    }

    fn protocol(&self) -> u32 {
        match self.family {
            AF_UNIX => 0,
            _ if self.is_stream() => IPPROTO_TCP,
            _ => IPPROTO_UDP,
        }
    }
}

impl Kernel {
    /// The socket behind `fd`, and whether it is non-blocking.
    fn socket_of(&self, fd: u32) -> Sys<(Id<Socket>, bool)> {
        let file = &self.files[self.file_of(fd)?];
        if let Object::Socket(socket) = file.object { Ok((socket, file.nonblocking())) } else { Err(ENOTSOCK) }
    }

    /// A new socket, and the flags to open it with.
    fn new_socket(&mut self, family: u32, kind: u32, protocol: u32) -> Sys<(Id<Socket>, u32)> {
        let flags = kind & (O_CLOEXEC | O_NONBLOCK);
        let socket = Socket::new(family, kind & !flags);
        if !matches!(family, AF_UNIX | AF_INET | AF_INET6) {
            return Err(EAFNOSUPPORT);
        }
        if !matches!(socket.kind, SOCK_STREAM | SOCK_DGRAM) {
            return self.unsupported(format_args!("socket of type {}", socket.kind), EPROTONOSUPPORT);
        }
        if protocol == IPPROTO_UDPLITE {
            return self.unsupported("socket for UDP-Lite", EPROTONOSUPPORT);
        }
        if protocol != 0 && protocol != socket.protocol() {
            return Err(EPROTONOSUPPORT);
        }
        Ok((self.sockets.insert(socket), flags | O_RDWR))
    }

    pub fn sys_socket(&mut self, family: u32, kind: u32, protocol: u32) -> Sys {
        let (socket, flags) = self.new_socket(family, kind, protocol)?;
        self.open_descriptor(Object::Socket(socket), flags)
    }

    pub fn sys_socketpair(&mut self, family: u32, kind: u32, descriptors: GuestAddress) -> Sys {
        if family != AF_UNIX {
            return Err(EOPNOTSUPP);
        }
        let ((first, flags), (second, _)) = (self.new_socket(family, kind, 0)?, self.new_socket(family, kind, 0)?);
        self.join(first, second);
        self.open_pair(descriptors, [first, second].map(|socket| (Object::Socket(socket), flags)))
    }

    fn join(&mut self, first: Id<Socket>, second: Id<Socket>) {
        for (own, peer) in [(first, second), (second, first)] {
            let Socket { local, family, .. } = &self.sockets[peer];
            let remote = local.clone().unwrap_or(Address::unspecified(*family));
            (self.sockets[own].state, self.sockets[own].remote) = (State::Connected(peer), Some(remote));
        }
    }

    pub fn sys_shutdown(&mut self, fd: u32, how: u32) -> Sys {
        let (id, _) = self.socket_of(fd)?;
        let socket = &mut self.sockets[id];
        if how > 2 {
            return Err(EINVAL);
        }
        if socket.remote.is_none() && !matches!(socket.state, State::Listening(_)) {
            return Err(ENOTCONN);
        }
        socket.read_ended |= how != 1;
        socket.write_ended |= how != 0;
        if let Some(peer) = socket.peer().filter(|_| how != 0).and_then(|peer| self.sockets.get_mut(peer)) {
            peer.read_ended |= peer.is_stream();
        }
        Ok(0)
    }

    pub fn close_socket(&mut self, id: Id<Socket>) {
        self.end_socket(id, false);
    }

    fn end_socket(&mut self, id: Id<Socket>, abruptly: bool) {
        let Some(socket) = self.sockets.remove(id) else { return };
        if let Some(peer) = socket.peer().filter(|_| socket.is_stream()).and_then(|peer| self.sockets.get_mut(peer)) {
            let reset = abruptly || socket.queued > 0;
            peer.read_ended = true;
            peer.write_ended |= reset || peer.family == AF_UNIX;
            peer.error = reset.then_some(ECONNRESET);
        }
        if let State::Listening(waiting) = socket.state {
            waiting.into_iter().for_each(|connection| self.end_socket(connection, true));
        }
        socket.inbox.into_iter().flat_map(|message| message.files).for_each(|file| self.release(file));
    }

    pub fn socket_events(&self, id: Id<Socket>) -> u32 {
        let socket = &self.sockets[id];
        let when = |condition: bool, events| if condition { events } else { 0 };
        let by_state = match &socket.state {
            State::Listening(waiting) => when(!waiting.is_empty(), POLLIN),
            State::Calling => 0,
            State::Fresh => POLLOUT | when(socket.is_stream(), POLLHUP),
            State::Connected(peer) => when(self.sockets.get(*peer).is_none_or(|peer| peer.queued < CAPACITY), POLLOUT),
        };
        by_state
            | when(!socket.inbox.is_empty(), POLLIN)
            | when(socket.read_ended, POLLIN | POLLRDHUP)
            | when(socket.read_ended && socket.write_ended, POLLHUP)
            | when(socket.error.is_some(), POLLERR)
    }

    pub fn is_listening(&self, port: u16) -> bool {
        let on_port = |socket: &Socket| matches!(socket.local, Some(Address::Ip(local)) if local.port() == port);
        self.sockets.find(|socket| on_port(socket) && matches!(socket.state, State::Listening(_))).is_some()
    }
}
