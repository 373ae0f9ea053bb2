//! Socket addresses, and their form in the guest's memory.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::backend::wasm::kernel::Kernel;
use crate::backend::wasm::kernel::abi::GuestAddress;
use crate::backend::wasm::kernel::errno::{EAFNOSUPPORT, EINVAL, Sys};

pub const AF_UNIX: u32 = 1;
pub const AF_INET: u32 = 2;
pub const AF_INET6: u32 = 10;
const LONGEST: u32 = 128;

#[derive(Clone, PartialEq)]
pub enum Address {
    /// IPv4 addresses are kept as such even on IPv6 sockets, and mapped when shown.
    Ip(SocketAddr),
    /// A path; or an abstract name, which starts with NUL; or nothing.
    Unix(Vec<u8>),
}

impl Address {
    pub fn unspecified(family: u32) -> Self {
        match family {
            AF_INET => Self::Ip((Ipv4Addr::UNSPECIFIED, 0).into()),
            AF_INET6 => Self::Ip((Ipv6Addr::UNSPECIFIED, 0).into()),
            _ => Self::Unix(Vec::new()),
        }
    }

    fn decode(bytes: &[u8], family: u32) -> Sys<Self> {
        let (given, rest) = bytes.split_first_chunk().ok_or(EINVAL)?;
        if u32::from(u16::from_le_bytes(*given)) != family {
            return Err(EAFNOSUPPORT);
        }
        if family == AF_UNIX {
            let end = rest.iter().position(|byte| *byte == 0).filter(|end| *end > 0);
            return Ok(Self::Unix(rest[..end.unwrap_or(rest.len())].to_vec()));
        }
        let (port, rest) = rest.split_first_chunk().ok_or(EINVAL)?;
        let ip = match family {
            AF_INET => rest.first_chunk::<4>().map(|ip| IpAddr::from(*ip)),
            _ => rest.get(4..).and_then(<[u8]>::first_chunk::<16>).map(|ip| IpAddr::from(*ip).to_canonical()),
        };
        Ok(Self::Ip((ip.ok_or(EINVAL)?, u16::from_be_bytes(*port)).into()))
    }

    fn encode(&self, family: u32) -> Vec<u8> {
        let body = match self {
            Self::Unix(name) if name.first().is_some_and(|first| *first != 0) => [name, &[0][..]].concat(),
            Self::Unix(name) => name.clone(),
            Self::Ip(address) => {
                let ip = match address.ip() {
                    IpAddr::V4(ip) if family == AF_INET => [&ip.octets()[..], &[0; 8]].concat(),
                    IpAddr::V4(ip) => [&[0; 4][..], &ip.to_ipv6_mapped().octets(), &[0; 4]].concat(),
                    IpAddr::V6(ip) => [&[0; 4][..], &ip.octets(), &[0; 4]].concat(),
                };
                [&address.port().to_be_bytes()[..], &ip].concat()
            }
        };
        [&(family as u16).to_le_bytes()[..], &body].concat()
    }
}

pub fn is_local(ip: IpAddr) -> bool {
    ip.is_loopback() || ip.is_unspecified()
}

pub fn loopback_like(ip: IpAddr) -> IpAddr {
    if ip.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() }
}

impl Kernel {
    pub(super) fn load_address(&self, address: GuestAddress, length: u32, family: u32) -> Sys<Address> {
        if length > LONGEST { Err(EINVAL) } else { Address::decode(&self.load(address, length)?, family) }
    }

    /// Writes as much of the address as fits, and its whole length over the capacity at `length`.
    pub(super) fn store_address(
        &self,
        address: Option<&Address>,
        family: u32,
        buffer: GuestAddress,
        length: GuestAddress,
    ) -> Sys {
        if buffer.is_null() {
            return Ok(0);
        }
        let bytes = address.map_or(Vec::new(), |address| address.encode(family));
        self.store(buffer, &bytes[..bytes.len().min(self.load_u32(length)? as usize)])?;
        self.store_ints(length, &[bytes.len() as u32])
    }
}
