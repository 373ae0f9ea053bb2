//! The WASI preview1 functions that the guest imports: those that say all that Linux's own calls would.

use super::Kernel;
use super::abi::GuestAddress;
use super::errno::Sys;

const WASI_EINVAL: u32 = 28;

#[derive(Clone, Copy)]
pub enum Strings {
    Arguments,
    Environment,
}

fn wasi_errno<T>(result: Sys<T>) -> u32 {
    result.map_or(WASI_EINVAL, |_| 0)
}

impl Kernel {
    fn strings(&self, strings: Strings) -> &[Vec<u8>] {
        match strings {
            Strings::Arguments => &self.process().arguments,
            Strings::Environment => &self.process().environment,
        }
    }

    pub fn wasi_sizes(&self, strings: Strings, count: GuestAddress, size: GuestAddress) -> u32 {
        let strings = self.strings(strings);
        let total = strings.iter().map(|string| string.len() as u64 + 1).sum();
        wasi_errno(self.store_longs(count, &[strings.len() as u64]).and(self.store_longs(size, &[total])))
    }

    pub fn wasi_strings(&self, strings: Strings, pointers: GuestAddress, text: GuestAddress) -> u32 {
        let (mut addresses, mut bytes) = (Vec::new(), Vec::new());
        for string in self.strings(strings) {
            addresses.push(text.at(bytes.len() as u32));
            bytes.extend(string.iter().chain(&[0]));
        }
        wasi_errno(self.store_pointers(pointers, &addresses).and(self.store(text, &bytes)))
    }

    pub fn wasi_time(&mut self, clock: u32, time: GuestAddress) -> u32 {
        self.charge_call();
        wasi_errno(self.read_clock(clock).and_then(|now| self.store_longs(time, &[now])))
    }

    pub fn wasi_random(&mut self, buffer: GuestAddress, length: u32) -> u32 {
        let mut done = 0;
        while done < length {
            let bytes = self.random_bytes((length - done) as usize);
            match self.store(buffer.at(done), &bytes) {
                Ok(_) => done += bytes.len() as u32,
                failure => return wasi_errno(failure),
            }
        }
        0
    }
}
