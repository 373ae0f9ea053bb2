//! Socket options. Most only tune a real network, so they are remembered and have no effect.

use super::{CAPACITY, Socket, State};
use crate::backend::wasm::kernel::Kernel;
use crate::backend::wasm::kernel::abi::GuestAddress;
use crate::backend::wasm::kernel::errno::{EINVAL, ENOPROTOOPT, Sys, SyscallError};

pub const SOL_SOCKET: u32 = 1;
const SO_REUSEADDR: u32 = 2;
const SO_TYPE: u32 = 3;
const SO_ERROR: u32 = 4;
const SO_SNDBUF: u32 = 7;
const SO_RCVBUF: u32 = 8;
const SO_REUSEPORT: u32 = 15;
const SO_ACCEPTCONN: u32 = 30;
const SO_PROTOCOL: u32 = 38;
const SO_DOMAIN: u32 = 39;
const IPPROTO_IPV6: u32 = 41;
const IPV6_V6ONLY: u32 = 26;
/// `SO_PASSCRED`, `IP_PKTINFO`, `IPV6_RECVPKTINFO`, `IPV6_RECVHOPLIMIT` and `IPV6_RECVTCLASS`.
const ASKING_FOR_CONTROL_DATA: [(u32, u32); 5] =
    [(SOL_SOCKET, 16), (0, 8), (IPPROTO_IPV6, 49), (IPPROTO_IPV6, 51), (IPPROTO_IPV6, 66)];
const LAST_LEVEL_OR_NAME: u32 = 300;
const LONGEST_VALUE: u32 = 256;

impl Socket {
    fn is_set(&self, level: u32, name: u32) -> bool {
        self.options.get(&(level, name)).is_some_and(|value| value.iter().any(|byte| *byte != 0))
    }

    pub(super) fn reuses_address(&self) -> bool {
        self.is_set(SOL_SOCKET, SO_REUSEADDR)
    }

    pub(super) fn reuses_port(&self) -> bool {
        self.is_set(SOL_SOCKET, SO_REUSEPORT)
    }

    pub(super) fn is_ipv6_only(&self) -> bool {
        self.is_set(IPPROTO_IPV6, IPV6_V6ONLY)
    }

    fn option(&mut self, level: u32, name: u32) -> Vec<u8> {
        if let Some(value) = self.options.get(&(level, name)) {
            return value.clone();
        }
        let value: u32 = match (level, name) {
            (SOL_SOCKET, SO_TYPE) => self.kind,
            (SOL_SOCKET, SO_DOMAIN) => self.family,
            (SOL_SOCKET, SO_PROTOCOL) => self.protocol(),
            (SOL_SOCKET, SO_ACCEPTCONN) => matches!(self.state, State::Listening(_)).into(),
            (SOL_SOCKET, SO_SNDBUF | SO_RCVBUF) => CAPACITY as u32,
            (SOL_SOCKET, SO_ERROR) => match self.error.take() {
                Some(SyscallError::Errno(number)) => number.into(),
                _ => 0,
            },
            _ => 0,
        };
        value.to_le_bytes().into()
    }
}

impl Kernel {
    pub fn sys_setsockopt(&mut self, fd: u32, level: u32, name: u32, value: GuestAddress, length: u32) -> Sys {
        let (id, _) = self.socket_of(fd)?;
        let computed =
            level == SOL_SOCKET && matches!(name, SO_TYPE | SO_ERROR | SO_ACCEPTCONN | SO_PROTOCOL | SO_DOMAIN);
        if computed || level.max(name) > LAST_LEVEL_OR_NAME {
            return Err(ENOPROTOOPT);
        }
        if length > LONGEST_VALUE {
            return Err(EINVAL);
        }
        if ASKING_FOR_CONTROL_DATA.contains(&(level, name)) {
            self.record_gap("call recvmsg with control data other than descriptors");
        }
        let value = self.load(value, length)?;
        self.sockets[id].options.insert((level, name), value);
        Ok(0)
    }

    pub fn sys_getsockopt(
        &mut self,
        fd: u32,
        level: u32,
        name: u32,
        buffer: GuestAddress,
        length: GuestAddress,
    ) -> Sys {
        let (id, _) = self.socket_of(fd)?;
        let mut value = self.sockets[id].option(level, name);
        value.truncate(self.load_u32(length)? as usize);
        self.store(buffer, &value)?;
        self.store_ints(length, &[value.len() as u32])
    }
}
