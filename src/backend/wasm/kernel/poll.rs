//! Waiting for descriptors: `poll`, `select` and `epoll`.

use super::Kernel;
use super::abi::at;
use super::descriptor::{O_RDWR, Object, OpenFile};
use super::errno::{EEXIST, EINVAL, ENOENT, EPERM, Sys};
use super::table::Id;

pub const POLLIN: u32 = 1;
const POLLPRI: u32 = 2;
pub const POLLOUT: u32 = 4;
pub const POLLERR: u32 = 8;
pub const POLLHUP: u32 = 0x10;
const POLLNVAL: u32 = 0x20;
pub const POLLRDHUP: u32 = 0x2000;
const ALWAYS_REPORTED: u32 = POLLERR | POLLHUP | POLLNVAL;
const EPOLLONESHOT: u32 = 1 << 30;
const EPOLLET: u32 = 1 << 31;

/// One registration with an epoll instance.
pub struct Interest {
    fd: u32,
    file: Id<OpenFile>,
    /// `None` after a one-shot registration has fired.
    events: Option<u32>,
    data: u64,
}

impl Kernel {
    fn events(&self, file: &OpenFile) -> u32 {
        match file.object {
            Object::Pipe(pipe) => self.pipes[pipe].events(file),
            Object::Socket(socket) => self.socket_events(socket),
            Object::Epoll if file.interests.iter().any(|interest| self.interesting(interest) != 0) => POLLIN,
            Object::Epoll => 0,
            Object::Console => POLLOUT,
            _ => POLLIN | POLLOUT,
        }
    }

    fn interesting(&self, interest: &Interest) -> u32 {
        let wanted = interest.events.map_or(0, |events| events | ALWAYS_REPORTED);
        self.files.get(interest.file).map_or(0, |file| self.events(file) & wanted)
    }

    pub(super) fn sys_ppoll(&mut self, list: u32, count: u32, timeout: u32) -> Sys {
        if count > self.process().limits.descriptors() {
            return Err(EINVAL);
        }
        let mut ready = 0;
        for entry in (0..count).map(|index| at(list, index * 8)) {
            let [fd, wanted] = self.load_words(entry)?;
            let events = match self.file_of(fd) {
                Ok(file) => self.events(&self.files[file]) & (wanted & 0xffff | ALWAYS_REPORTED),
                Err(_) if (fd as i32) < 0 => 0,
                Err(_) => POLLNVAL,
            };
            self.store(at(entry, 6), &(events as u16).to_le_bytes())?;
            ready += u32::from(events != 0);
        }
        if ready == 0 {
            self.wait(self.load_timeout(timeout)?)?;
        }
        Ok(ready)
    }

    pub(super) fn sys_pselect(&mut self, count: u32, sets: [u32; 3], timeout: u32) -> Sys {
        if count > 1024 {
            return Err(EINVAL);
        }
        let (mut ready, mut results) = (0, Vec::new());
        let meanings = [POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI];
        for (address, meaning) in sets.into_iter().zip(meanings).filter(|(address, _)| *address != 0) {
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

    pub(super) fn sys_epoll_create(&mut self, flags: u32) -> Sys {
        self.open_descriptor(Object::Epoll, flags | O_RDWR)
    }

    fn epoll_of(&self, fd: u32) -> Sys<Id<OpenFile>> {
        Some(self.file_of(fd)?).filter(|file| matches!(self.files[*file].object, Object::Epoll)).ok_or(EINVAL)
    }

    pub(super) fn sys_epoll_ctl(&mut self, epoll: u32, operation: u32, fd: u32, event: u32) -> Sys {
        const ADD: u32 = 1;
        const DELETE: u32 = 2;
        const MODIFY: u32 = 3;
        let (epoll, file) = (self.epoll_of(epoll)?, self.file_of(fd)?);
        match self.files[file].object {
            Object::Pipe(_) | Object::Socket(_) | Object::Console => {}
            Object::Epoll => return self.unsupported("epoll within epoll", EINVAL),
            _ => return Err(EPERM),
        }
        let mut new = None;
        if operation != DELETE {
            let events = self.load_u32(event)?;
            if events & EPOLLET != 0 {
                self.record_gap("call edge-triggered epoll");
            }
            new = Some(Interest { fd, file, events: Some(events), data: self.load_u64(at(event, 8))? });
        }
        let mut interests = std::mem::take(&mut self.files[epoll].interests);
        interests.retain(|interest| self.files.get(interest.file).is_some());
        let index = interests.iter().position(|interest| interest.fd == fd && interest.file == file);
        let outcome = match (operation, index) {
            (ADD, None) => Ok(interests.len()..interests.len()),
            (ADD, Some(_)) => Err(EEXIST),
            (DELETE | MODIFY, Some(index)) => Ok(index..index + 1),
            (DELETE | MODIFY, None) => Err(ENOENT),
            _ => Err(EINVAL),
        }
        .map(|replaced| drop(interests.splice(replaced, new)));
        self.files[epoll].interests = interests;
        outcome.and(Ok(0))
    }

    pub(super) fn sys_epoll_wait(&mut self, epoll: u32, list: u32, most: u32, milliseconds: u32) -> Sys {
        let (epoll, mut ready) = (self.epoll_of(epoll)?, 0);
        if most as i32 <= 0 {
            return Err(EINVAL);
        }
        for index in 0..self.files[epoll].interests.len() {
            let interest = &self.files[epoll].interests[index];
            let events = self.interesting(interest);
            if events != 0 && ready < most {
                self.store_longs(at(list, ready * 16), &[events.into(), interest.data])?;
                self.files[epoll].interests[index].events.take_if(|events| *events & EPOLLONESHOT != 0);
                ready += 1;
            }
        }
        if ready == 0 {
            self.wait(u64::try_from(milliseconds as i32).ok().map(|milliseconds| milliseconds * 1_000_000))?;
        }
        Ok(ready)
    }
}
