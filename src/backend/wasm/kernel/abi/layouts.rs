//! The structures whose layout depends on the size of a pointer or a `long`, which is [`WORD`].
//!
//! Those that Linux lays out alike for every word size, such as `statx` and `sockaddr`, stay with their calls.

use super::{Buffer, GuestAddress, NANOS, length_from_word, total_length};
use crate::backend::wasm::kernel::Kernel;
use crate::backend::wasm::kernel::errno::{EINVAL, Sys};

pub const WORD: u32 = 8;
/// The size of a `cmsghdr`.
pub const CONTROL_HEADER: u32 = WORD + 8;
pub const TIMESPEC: u32 = 16;
const IOV_MAX: u32 = 1024;

/// A `struct sigaction`, of which the kernel reads only the handler.
#[derive(Clone, Copy, Default)]
pub struct SignalAction {
    pub handler: u32,
    rest: [u64; 3],
}

/// A `msghdr`.
pub struct MessageHeader {
    pub name: Buffer,
    /// Where the length of the name is kept.
    pub name_length: GuestAddress,
    pub vectors: GuestAddress,
    pub vector_count: u32,
    pub control: Buffer,
}

fn timeval(nanos: u64) -> [u64; 2] {
    [nanos / NANOS, nanos % NANOS / 1000]
}

impl Kernel {
    /// One of an array of pointers.
    pub fn load_pointer(&self, array: GuestAddress, index: u32) -> Sys<GuestAddress> {
        self.load_u64(array.at(index * WORD)).map(GuestAddress::from_word)
    }

    pub fn store_pointers(&self, array: GuestAddress, pointers: &[GuestAddress]) -> Sys {
        self.store_longs(array, &pointers.iter().map(|pointer| pointer.0.into()).collect::<Vec<_>>())
    }

    /// One of an array of the witness's `Text`: a string's bytes, and how many make a character, or 0 for UTF-8.
    pub fn load_text(&self, array: GuestAddress, index: u32, most_characters: u32) -> Sys<(Vec<u8>, usize)> {
        let [address, length, width] = self.load_longs(array.at(index * 3 * WORD))?.map(length_from_word);
        let size = length.min(most_characters).saturating_mul(width.clamp(1, 4));
        Ok((if size == 0 { Vec::new() } else { self.load(GuestAddress(address), size)? }, width.min(4) as usize))
    }

    /// An array of `iovec`.
    pub fn load_buffers(&self, array: GuestAddress, count: u32) -> Sys<Vec<Buffer>> {
        if count > IOV_MAX {
            return Err(EINVAL);
        }
        let buffer = |[address, length]: [u32; 2]| Buffer { address: GuestAddress(address), length };
        let load = |index| self.load_longs(array.at(index * 2 * WORD)).map(|pair| buffer(pair.map(length_from_word)));
        let buffers = (0..count).map(load).collect::<Sys<Vec<_>>>()?;
        if total_length(&buffers) > i32::MAX as usize { Err(EINVAL) } else { Ok(buffers) }
    }

    /// The seconds and nanoseconds of a `timespec`, unchecked.
    pub fn load_timespec(&self, address: GuestAddress) -> Sys<(i64, u32)> {
        Ok((self.load_u64(address)? as i64, length_from_word(self.load_u64(address.at(WORD))?)))
    }

    /// A `timespec` in nanoseconds, or `None` for a null pointer.
    pub fn load_timeout(&self, address: GuestAddress) -> Sys<Option<u64>> {
        if address.is_null() {
            return Ok(None);
        }
        match self.load_timespec(address)? {
            (seconds @ 0.., nanos @ ..1_000_000_000) => {
                Ok(Some((seconds as u64).saturating_mul(NANOS).saturating_add(nanos.into())))
            }
            _ => Err(EINVAL),
        }
    }

    /// The interval and the value of an `itimerval`, in nanoseconds.
    pub fn load_itimerval(&self, address: GuestAddress) -> Sys<[u64; 2]> {
        let longs = self.load_longs::<4>(address)?;
        if longs.iter().any(|long| (*long as i64) < 0) || longs[1].max(longs[3]) >= 1_000_000 {
            return Err(EINVAL);
        }
        Ok([0, 2].map(|index| longs[index].min(u32::MAX.into()) * NANOS + longs[index + 1] * 1000))
    }

    pub fn store_itimerval(&self, address: GuestAddress, interval: u64, value: u64) -> Sys {
        self.store_longs(address, &[timeval(interval), timeval(value)].concat())
    }

    pub fn store_tms(&self, address: GuestAddress, own: u32, children: u32) -> Sys {
        self.store_longs(address, &[own.into(), 0, children.into(), 0])
    }

    pub fn store_rusage(&self, address: GuestAddress, cpu: u64) -> Sys {
        let mut usage = [0; 18];
        usage[..2].copy_from_slice(&timeval(cpu));
        self.store_longs(address, &usage)
    }

    pub fn store_sysinfo(&self, address: GuestAddress, total_memory: u32, free_memory: u32) -> Sys {
        let mut info = [0; 14];
        (info[4], info[5], info[13]) = (total_memory.into(), free_memory.into(), 1);
        self.store_longs(address, &info)
    }

    /// Every file system is the same half-empty `tmpfs`.
    pub fn store_statfs(&self, address: GuestAddress, block: u32) -> Sys {
        const TMPFS_MAGIC: u64 = 0x0102_1994;
        let (block, blocks, files) = (block.into(), 1 << 20, 1 << 22);
        let counts = [blocks, blocks / 2, blocks / 2, files, files / 2];
        self.store_longs(address, &[&[TMPFS_MAGIC, block][..], &counts, &[0, 255, block, 0]].concat())
    }

    pub fn store_siginfo(&self, address: GuestAddress, signal: u32, cause: u32, pid: u32, status: u32) -> Sys {
        self.store_ints(address, &[signal, 0, cause, 0, pid, 0, status])
    }

    pub fn load_sigaction(&self, address: GuestAddress) -> Sys<SignalAction> {
        self.load_longs::<4>(address).map(|[handler, rest @ ..]| SignalAction { handler: handler as u32, rest })
    }

    pub fn store_sigaction(&self, address: GuestAddress, action: SignalAction) -> Sys {
        self.store_longs(address, &[&[action.handler.into()][..], &action.rest].concat())
    }

    pub fn load_msghdr(&self, address: GuestAddress) -> Sys<MessageHeader> {
        let [name, name_length, vectors, vector_count, control, control_length] = self.load_longs(address)?;
        let [name, vectors, control] = [name, vectors, control].map(GuestAddress::from_word);
        // musl's lengths are ints, with padding after them.
        let [name_length, vector_count, control_length] =
            [name_length, vector_count, control_length].map(|it| it as u32);
        Ok(MessageHeader {
            name: Buffer { address: name, length: name_length },
            name_length: address.at(WORD),
            vectors,
            vector_count,
            control: Buffer { address: control, length: control_length },
        })
    }

    /// Writes what `recvmsg` reports in a `msghdr`.
    pub fn update_msghdr(&self, address: GuestAddress, control_length: u32, flags: u32) -> Sys {
        self.store_ints(address.at(5 * WORD), &[control_length, 0, flags])
    }

    /// The size, level and type of a `cmsghdr`.
    pub fn load_cmsghdr(&self, address: GuestAddress) -> Sys<[u32; 3]> {
        self.load_ints(address).map(|[size, _, level, kind]| [size, level, kind])
    }

    pub fn store_cmsghdr(&self, address: GuestAddress, [size, level, kind]: [u32; 3], data: &[u32]) -> Sys {
        self.store_ints(address, &[&[size, 0, level, kind], data].concat())
    }
}
