//! Waiting for descriptors: `poll` and `select`.

use super::Kernel;
use super::abi::GuestAddress;
use super::descriptor::{Object, OpenFile};
use super::errno::{EINVAL, Sys};

pub const POLLIN: u32 = 1;
const POLLPRI: u32 = 2;
pub const POLLOUT: u32 = 4;
pub const POLLERR: u32 = 8;
pub const POLLHUP: u32 = 0x10;
const POLLNVAL: u32 = 0x20;
pub const POLLRDHUP: u32 = 0x2000;
const ALWAYS_REPORTED: u32 = POLLERR | POLLHUP | POLLNVAL;

impl Kernel {
    fn events(&self, file: &OpenFile) -> u32 {
        match file.object {
            Object::Pipe(pipe) => self.pipes[pipe].events(file),
            Object::Socket(socket) => self.socket_events(socket),
            Object::Console | Object::Attached { .. } => POLLOUT,
            _ => POLLIN | POLLOUT,
        }
    }

    pub(super) fn sys_ppoll(&mut self, list: GuestAddress, count: u32, timeout: GuestAddress) -> Sys {
        if count > self.process().limits.descriptors() {
            return Err(EINVAL);
        }
        let mut ready = 0;
        for entry in (0..count).map(|index| list.at(index * 8)) {
            let [fd, wanted] = self.load_ints(entry)?;
            let events = match self.file_of(fd) {
                Ok(file) => self.events(&self.files[file]) & (wanted & 0xffff | ALWAYS_REPORTED),
                Err(_) if (fd as i32) < 0 => 0,
                Err(_) => POLLNVAL,
            };
            self.store(entry.at(6), &(events as u16).to_le_bytes())?;
            ready += u32::from(events != 0);
        }
        if ready == 0 {
            self.wait(self.load_timeout(timeout)?)?;
        }
        Ok(ready)
    }

    pub(super) fn sys_pselect(&mut self, count: u32, sets: [GuestAddress; 3], timeout: GuestAddress) -> Sys {
        if count > 1024 {
            return Err(EINVAL);
        }
        let (mut ready, mut results) = (0, Vec::new());
        let meanings = [POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI];
        for (address, meaning) in sets.into_iter().zip(meanings).filter(|(address, _)| !address.is_null()) {
            let mut set = self.load(address, count.div_ceil(8))?;
            for (fd, byte, bit) in (0..count).map(|fd| (fd, fd as usize / 8, 1 << (fd % 8))) {
                if set[byte] & bit != 0 && self.events(&self.files[self.file_of(fd)?]) & meaning != 0 {
                    ready += 1;
                } else {
                    set[byte] &= !bit;
                }
            }
            results.push((address, set));
        }
        if ready == 0 {
            self.wait(self.load_timeout(timeout)?)?;
        }
        results.iter().try_for_each(|(address, set)| self.store(*address, set).map(drop))?;
        Ok(ready)
    }
}
