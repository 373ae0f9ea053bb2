//! Naming sockets and connecting them.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};

use super::address::{AF_UNIX, Address, is_local, loopback_like};
use super::{Socket, State};
use crate::backend::wasm::kernel::Kernel;
use crate::backend::wasm::kernel::abi::{GuestAddress, NANOS};
use crate::backend::wasm::kernel::descriptor::{O_RDWR, Object};
use crate::backend::wasm::kernel::errno::{
    EADDRINUSE, EADDRNOTAVAIL, EALREADY, ECONNREFUSED, EEXIST, EINPROGRESS, EINVAL, EISCONN, ENOTCONN, EOPNOTSUPP,
    EPROTOTYPE, ETIMEDOUT, Sys,
};
use crate::backend::wasm::kernel::fs::Follow;
use crate::backend::wasm::kernel::table::Id;

const EPHEMERAL_PORTS: std::ops::Range<u16> = 32768..61000;
/// How long Linux waits for a machine that does not answer.
const CONNECT_TIMEOUT: u64 = 127 * NANOS;

pub enum End {
    Local,
    Remote,
}

impl Socket {
    /// Whether what is sent to `target` arrives at this socket's address.
    fn answers_at(&self, target: SocketAddr) -> bool {
        let Some(Address::Ip(local)) = self.local else { return false };
        let covers = match local.ip() {
            ip if !ip.is_unspecified() => ip == target.ip(),
            IpAddr::V4(_) => target.is_ipv4(),
            IpAddr::V6(_) => target.is_ipv6() || !self.is_ipv6_only(),
        };
        covers && local.port() == target.port()
    }

    fn takes_newcomers(&self) -> bool {
        !self.is_stream() || matches!(self.state, State::Listening(_))
    }
}

impl Kernel {
    pub fn sys_bind(&mut self, fd: u32, address: GuestAddress, length: u32) -> Sys {
        let (id, _) = self.socket_of(fd)?;
        let address = self.load_address(address, length, self.sockets[id].family)?;
        if self.sockets[id].local.is_some() { Err(EINVAL) } else { self.bind(id, address).and(Ok(0)) }
    }

    fn bind(&mut self, id: Id<Socket>, mut address: Address) -> Sys<()> {
        match &mut address {
            Address::Ip(local) if !is_local(local.ip()) => return Err(EADDRNOTAVAIL),
            Address::Ip(local) if local.port() == 0 => local.set_port(self.free_port(id)?),
            Address::Ip(local) if self.is_taken(id, *local) => return Err(EADDRINUSE),
            Address::Ip(_) => {}
            Address::Unix(name) if name.is_empty() => *name = format!("\0{:05x}", id.number()).into_bytes(),
            Address::Unix(name) if name.starts_with(&[0]) => {
                let wanted = Some(Address::Unix(name.clone()));
                self.sockets.find(|other| other.local == wanted).map_or(Ok(()), |_| Err(EADDRINUSE))?;
            }
            Address::Unix(path) => {
                let name =
                    self.create_socket_file(path).map_err(|error| if error == EEXIST { EADDRINUSE } else { error });
                self.sockets[id].name = Some(name?);
            }
        }
        self.sockets[id].local = Some(address);
        Ok(())
    }

    /// Starts from the socket's own number, so that a port just closed is not handed out again at once.
    fn free_port(&self, id: Id<Socket>) -> Sys<u16> {
        let uses = |socket: &Socket, port| matches!(socket.local, Some(Address::Ip(local)) if local.port() == port);
        let ports = EPHEMERAL_PORTS.cycle().skip(id.number() as usize % EPHEMERAL_PORTS.len());
        ports
            .take(EPHEMERAL_PORTS.len())
            .find(|port| self.sockets.find(|other| uses(other, *port)).is_none())
            .ok_or(EADDRINUSE)
    }

    fn is_taken(&self, id: Id<Socket>, wanted: SocketAddr) -> bool {
        let own = &self.sockets[id];
        let clashes = |other: &Socket| {
            let Some(Address::Ip(local)) = other.local else { return false };
            let covered = wanted.ip().is_unspecified() && wanted.is_ipv4() == local.is_ipv4();
            let overlaps = other.answers_at(wanted) || covered && local.port() == wanted.port();
            let shared = own.reuses_address() && other.reuses_address() && !matches!(other.state, State::Listening(_));
            other.kind == own.kind && overlaps && !shared && !(own.reuses_port() && other.reuses_port())
        };
        self.sockets.find(clashes).is_some()
    }

    /// Gives an internet socket the address that it would send to `target` from.
    pub(super) fn bind_for(&mut self, id: Id<Socket>, target: &Address) -> Sys<Option<Address>> {
        let Address::Ip(target) = target else { return Ok(self.sockets[id].local.clone()) };
        if self.sockets[id].local.is_none() {
            self.bind(id, Address::unspecified(self.sockets[id].family))?;
        }
        Ok(match self.sockets[id].local.clone() {
            Some(Address::Ip(local)) if local.ip().is_unspecified() => {
                Some(Address::Ip((loopback_like(target.ip()), local.port()).into()))
            }
            local => local,
        })
    }

    /// The socket that takes what is sent to `target`. `None` means another machine, which is a gap.
    pub(super) fn find_receiver(&mut self, target: &Address, kind: u32) -> Sys<Option<Id<Socket>>> {
        let found = match target {
            Address::Ip(target) if !is_local(target.ip()) => {
                self.record_gap("network beyond loopback");
                return Ok(None);
            }
            Address::Ip(target) => {
                let ip = if target.ip().is_unspecified() { loopback_like(target.ip()) } else { target.ip() };
                let target = (ip, target.port()).into();
                self.sockets.find(|socket| socket.kind == kind && socket.takes_newcomers() && socket.answers_at(target))
            }
            Address::Unix(name) if name.starts_with(&[0]) => {
                self.sockets.find(|socket| socket.takes_newcomers() && socket.local.as_ref() == Some(target))
            }
            Address::Unix(path) => {
                let name = Some(self.fs.resolve(self.process().cwd, path, Follow::Yes)?);
                self.sockets.find(|socket| socket.takes_newcomers() && socket.name == name)
            }
        };
        let receiver = found.ok_or(ECONNREFUSED)?;
        if self.sockets[receiver].kind == kind { Ok(Some(receiver)) } else { Err(EPROTOTYPE) }
    }

    pub fn sys_listen(&mut self, fd: u32) -> Sys {
        let (id, _) = self.socket_of(fd)?;
        let socket = &self.sockets[id];
        match socket.state {
            _ if !socket.is_stream() => return Err(EOPNOTSUPP),
            State::Listening(_) => return Ok(0),
            State::Fresh if socket.local.is_some() => {}
            State::Fresh if socket.family != AF_UNIX => self.bind(id, Address::unspecified(socket.family))?,
            _ => return Err(EINVAL),
        }
        self.sockets[id].state = State::Listening(VecDeque::new());
        Ok(0)
    }

    pub fn sys_connect(&mut self, fd: u32, address: GuestAddress, length: u32) -> Sys {
        let (id, nonblocking) = self.socket_of(fd)?;
        let Socket { family, kind, .. } = self.sockets[id];
        let target = self.load_address(address, length, family)?;
        match self.sockets[id].state {
            _ if !self.sockets[id].is_stream() => return self.aim_datagrams(id, target),
            State::Connected(_) | State::Listening(_) => return Err(EISCONN),
            State::Calling if nonblocking => return Err(EALREADY),
            State::Calling | State::Fresh => {}
        }
        let Some(listener) = self.find_receiver(&target, kind)? else {
            self.sockets[id].state = State::Calling;
            return if nonblocking { Err(EINPROGRESS) } else { self.wait(Some(CONNECT_TIMEOUT)).and(Err(ETIMEDOUT)) };
        };
        self.sockets[id].local = self.bind_for(id, &target)?;
        let server = &self.sockets[listener];
        let local = match target {
            Address::Ip(ip) if ip.ip().is_unspecified() => {
                Some(Address::Ip((loopback_like(ip.ip()), ip.port()).into()))
            }
            Address::Ip(_) => Some(target),
            Address::Unix(_) => server.local.clone(),
        };
        let accepted = Socket { local, options: server.options.clone(), ..Socket::new(server.family, kind) };
        let accepted = self.sockets.insert(accepted);
        self.join(id, accepted);
        if let State::Listening(waiting) = &mut self.sockets[listener].state {
            waiting.push_back(accepted);
        }
        Ok(0)
    }

    fn aim_datagrams(&mut self, id: Id<Socket>, target: Address) -> Sys {
        if let Address::Unix(_) = target {
            self.find_receiver(&target, self.sockets[id].kind)?;
        }
        self.sockets[id].local = self.bind_for(id, &target)?;
        (self.sockets[id].state, self.sockets[id].remote) = (State::Fresh, Some(target));
        Ok(0)
    }

    pub fn sys_accept(&mut self, fd: u32, address: GuestAddress, length: GuestAddress, flags: u32) -> Sys {
        let (id, nonblocking) = self.socket_of(fd)?;
        let Socket { state: State::Listening(waiting), read_ended: false, .. } = &mut self.sockets[id] else {
            return Err(EINVAL);
        };
        let Some(accepted) = waiting.pop_front() else { return Err(self.would_block(nonblocking)) };
        let fd = self.open_descriptor(Object::Socket(accepted), flags | O_RDWR)?;
        self.sys_socket_name(fd, End::Remote, address, length).and(Ok(fd))
    }

    pub fn sys_socket_name(&mut self, fd: u32, end: End, address: GuestAddress, length: GuestAddress) -> Sys {
        let socket = &self.sockets[self.socket_of(fd)?.0];
        let name = match end {
            End::Local => socket.local.clone().unwrap_or(Address::unspecified(socket.family)),
            End::Remote => socket.remote.clone().ok_or(ENOTCONN)?,
        };
        self.store_address(Some(&name), socket.family, address, length)
    }
}
