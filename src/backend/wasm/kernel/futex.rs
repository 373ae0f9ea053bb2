//! Futexes, on which the guest's C library builds every lock. Waiters wake in the order they came.

use super::abi::GuestAddress;
use super::errno::{EAGAIN, ENOSYS, ETIMEDOUT, Sys, SyscallError};
use super::space::Place;
use super::{Kernel, Tid};

const WAIT: u32 = 0;
const WAKE: u32 = 1;
const REQUEUE: u32 = 3;
const OPERATION_MASK: u32 = 0x7f;

pub struct Waiter {
    pub tid: Tid,
    place: Place,
}

impl Kernel {
    pub(super) fn sys_futex(
        &mut self,
        address: GuestAddress,
        operation: u32,
        value: u32,
        fourth: u32,
        target: GuestAddress,
    ) -> Sys {
        match operation & OPERATION_MASK {
            WAIT => self.futex_wait(address, value, GuestAddress(fourth)),
            WAKE => match self.futex_wake(address, value) {
                0 => Ok(0),
                // Otherwise a thread that keeps dropping and retaking the GIL would starve the one it wakes.
                woken => Err(SyscallError::Yield(woken)),
            },
            REQUEUE => {
                let (woken, from, to) = (self.futex_wake(address, value), self.place(address), self.place(target));
                for waiter in self.futex_waiters.iter_mut().filter(|waiter| waiter.place == from).take(fourth as usize)
                {
                    waiter.place = to;
                }
                Ok(woken)
            }
            other => self.unsupported(format_args!("futex operation {other}"), ENOSYS),
        }
    }

    fn futex_wait(&mut self, address: GuestAddress, expected: u32, timeout: GuestAddress) -> Sys {
        let (tid, timeout) = (self.current, self.load_timeout(timeout)?);
        if self.thread().wait.begun.is_none() {
            if self.load_u32(address)? != expected {
                return Err(EAGAIN);
            }
            self.thread_mut().wait.begun = Some(0);
            self.futex_waiters.push(Waiter { tid, place: self.place(address) });
        } else if self.futex_waiters.iter().all(|waiter| waiter.tid != tid) {
            return Ok(0);
        }
        let error = self.wait(timeout).err().unwrap_or(ETIMEDOUT);
        if error != SyscallError::Park {
            self.futex_waiters.retain(|waiter| waiter.tid != tid);
        }
        Err(error)
    }

    pub(super) fn futex_wake(&mut self, address: GuestAddress, most: u32) -> u32 {
        let (place, mut woken) = (self.place(address), 0);
        self.futex_waiters.retain(|waiter| {
            let wakes = woken < most && waiter.place == place;
            woken += u32::from(wakes);
            !wakes
        });
        woken
    }
}
