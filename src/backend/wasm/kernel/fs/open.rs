//! Opening files, and reading folders.

use super::Follow;
use super::inode::Node;
use crate::backend::wasm::kernel::Kernel;
use crate::backend::wasm::kernel::abi::GuestAddress;
use crate::backend::wasm::kernel::descriptor::{O_ACCMODE, O_CLOEXEC, O_PATH, O_RDONLY, Object};
use crate::backend::wasm::kernel::errno::{EEXIST, EINVAL, EISDIR, ELOOP, ENOTDIR, ENXIO, EROFS, Sys};

const O_CREAT: u32 = 0o100;
const O_EXCL: u32 = 0o200;
const O_TRUNC: u32 = 0o1000;
const O_DIRECTORY: u32 = 0o20_0000;
const O_NOFOLLOW: u32 = 0o40_0000;
const O_TMPFILE: u32 = 0o2000_0000;

impl Kernel {
    pub fn sys_openat(&mut self, dir_fd: u32, path: GuestAddress, flags: u32, mode: u32) -> Sys {
        let has = |flag: u32| flags & flag == flag;
        let (exclusive, mode) = (has(O_CREAT | O_EXCL), mode & !self.process().umask);
        let slot = self.slot_at(dir_fd, path, if exclusive || has(O_NOFOLLOW) { Follow::No } else { Follow::Yes })?;
        let ino = match slot.ino {
            Some(_) if exclusive => return Err(EEXIST),
            None if has(O_CREAT) && slot.wants_dir => return Err(EISDIR),
            None if has(O_CREAT) => self.fs.create(&slot, Node::empty_file(), mode)?,
            _ => self.behind_descriptor(self.fs.occupant(&slot)?),
        };
        let (inode, writes) = (&self.fs[ino], flags & O_ACCMODE != O_RDONLY);
        let object = match inode.node {
            _ if has(O_DIRECTORY) && !inode.is_dir() => return Err(ENOTDIR),
            _ if has(O_PATH) => Object::Node(ino),
            Node::Dir(_) if !has(O_TMPFILE) && (writes || has(O_CREAT)) => return Err(EISDIR),
            _ if writes && inode.read_only => return Err(EROFS),
            Node::Dir(_) if has(O_TMPFILE) => Object::Node(self.fs.nameless_file(Default::default(), mode & 0o7777)?),
            Node::File(_) if has(O_TRUNC) => self.fs.truncate(ino, 0).and(Ok(Object::Node(ino)))?,
            Node::Dir(_) | Node::File(_) => Object::Node(ino),
            Node::Device(device) => device,
            Node::Descriptor(fd) => return self.duplicate(fd, 0, has(O_CLOEXEC)),
            Node::Fifo => return self.open_named_pipe(ino, flags),
            Node::Symlink(_) => return Err(ELOOP),
            Node::Socket => return Err(ENXIO),
        };
        let fd = self.open_descriptor(object, flags)?;
        let file = self.file_of(fd)?;
        self.files[file].opened_as = Some((slot.dir, slot.name));
        Ok(fd)
    }

    /// Entries come in byte order of their names.
    pub fn sys_getdents(&mut self, fd: u32, buffer: GuestAddress, size: u32) -> Sys {
        let id = self.file_of(fd)?;
        let ino = self.files[id].node().ok_or(ENOTDIR)?;
        if self.fs.descriptors_folder == Some(ino) && self.files[id].offset == 0 {
            self.show_descriptors(ino)?;
        }
        let dir = self.fs.listed_dir(ino)?;
        let file = &mut self.files[id];
        if file.offset == 0 {
            let dots = [(b".".to_vec(), ino), (b"..".to_vec(), dir.parent)];
            file.listing = dots.into_iter().chain(dir.entries.clone()).collect();
            self.usage.advance(file.listing.len());
        }
        let mut records = Vec::new();
        while let Some((name, ino)) = file.listing.get(file.offset as usize) {
            let record = dirent(self.fs.number(*ino), file.offset + 1, self.fs[*ino].node.file_type(), name);
            match records.len() {
                used if used + record.len() <= size as usize => records.extend(record),
                0 => return Err(EINVAL),
                _ => break,
            }
            file.offset += 1;
        }
        self.store(buffer, &records).and(Ok(records.len() as u32))
    }
}

fn dirent(number: u64, next_offset: u64, file_type: u32, name: &[u8]) -> Vec<u8> {
    let length = (19 + name.len() + 1).next_multiple_of(8);
    let (number, next, size) = (number.to_le_bytes(), next_offset.to_le_bytes(), (length as u16).to_le_bytes());
    let mut record = [&number[..], &next, &size, &[(file_type >> 12) as u8], name].concat();
    record.resize(length, 0);
    record
}
