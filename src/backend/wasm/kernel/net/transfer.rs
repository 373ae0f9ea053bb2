//! Sending and receiving, with descriptors too.

use super::address::{AF_UNIX, Address};
use super::options::SOL_SOCKET;
use super::{CAPACITY, Message, Socket, State};
use crate::backend::wasm::kernel::Kernel;
use crate::backend::wasm::kernel::abi::{Buffer, CONTROL_HEADER, GuestAddress, MessageHeader, WORD, total_length};
use crate::backend::wasm::kernel::descriptor::OpenFile;
use crate::backend::wasm::kernel::errno::{
    ECONNREFUSED, EDESTADDRREQ, EINVAL, EMSGSIZE, ENOTCONN, EOPNOTSUPP, EPIPE, Sys,
};
use crate::backend::wasm::kernel::signal::SIGPIPE;
use crate::backend::wasm::kernel::table::Id;

const MSG_OOB: u32 = 1;
const MSG_PEEK: u32 = 2;
const MSG_CTRUNC: u32 = 8;
const MSG_TRUNC: u32 = 0x20;
const MSG_DONTWAIT: u32 = 0x40;
const MSG_WAITALL: u32 = 0x100;
const MSG_NOSIGNAL: u32 = 0x4000;
const MSG_CMSG_CLOEXEC: u32 = 0x4000_0000;
const SCM_RIGHTS: u32 = 1;
const MOST_DESCRIPTORS_SENT: usize = 253;
const LARGEST_UDP_DATAGRAM: usize = 65_507;

#[derive(Default)]
struct Received {
    bytes: Vec<u8>,
    sender: Option<Address>,
    files: Vec<Id<OpenFile>>,
}

impl Socket {
    /// One whole datagram, or up to `length` bytes of a stream. Descriptors end a stream's read.
    fn take(&mut self, length: usize, peek: bool) -> Received {
        let (mut received, stream) = (Received::default(), self.is_stream());
        let mut emptied = 0;
        for message in &mut self.inbox {
            let count =
                if stream { message.bytes.len().min(length - received.bytes.len()) } else { message.bytes.len() };
            received.bytes.extend(message.bytes.range(..count));
            received.sender.clone_from(&message.sender);
            if !peek {
                message.bytes.drain(..count);
                received.files = std::mem::take(&mut message.files);
                emptied += usize::from(message.bytes.is_empty());
                self.queued -= count;
            }
            if !stream || received.bytes.len() == length || !received.files.is_empty() {
                break;
            }
        }
        self.inbox.drain(..emptied);
        received
    }
}

impl Kernel {
    fn receive(&mut self, fd: u32, length: usize, flags: u32) -> Sys<(Received, u32)> {
        let (id, nonblocking) = self.socket_of(fd)?;
        let nonblocking = nonblocking || flags & MSG_DONTWAIT != 0;
        if flags & MSG_OOB != 0 {
            return self.unsupported("recv of urgent data", EINVAL);
        }
        let socket = &mut self.sockets[id];
        if socket.inbox.is_empty() {
            socket.error.take().map_or(Ok(()), Err)?;
        }
        if socket.is_stream() && matches!(socket.state, State::Fresh | State::Listening(_)) {
            return Err(ENOTCONN);
        }
        let wants_more = flags & MSG_WAITALL != 0 && socket.is_stream() && !nonblocking;
        let lacking = socket.inbox.is_empty() || wants_more && socket.queued < length.min(CAPACITY);
        if lacking && !socket.read_ended {
            return Err(self.would_block(nonblocking));
        }
        Ok((socket.take(length, flags & MSG_PEEK != 0), socket.family))
    }

    pub fn sys_recvfrom(
        &mut self,
        fd: u32,
        buffers: &[Buffer],
        flags: u32,
        address: GuestAddress,
        length: GuestAddress,
    ) -> Sys {
        let (received, family) = self.receive(fd, total_length(buffers), flags)?;
        received.files.into_iter().for_each(|file| self.release(file));
        self.store_address(received.sender.as_ref(), family, address, length)?;
        let copied = self.scatter(buffers, &received.bytes)?;
        Ok(if flags & MSG_TRUNC != 0 { received.bytes.len() as u32 } else { copied })
    }

    pub fn sys_recvmsg(&mut self, fd: u32, header: GuestAddress, flags: u32) -> Sys {
        let MessageHeader { name, name_length, vectors, vector_count, control } = self.load_msghdr(header)?;
        let buffers = self.load_buffers(vectors, vector_count)?;
        let (Received { bytes, sender, mut files }, family) = self.receive(fd, total_length(&buffers), flags)?;
        let unfitting = files.split_off(files.len().min(control.length.saturating_sub(CONTROL_HEADER) as usize / 4));
        let mut result_flags = if unfitting.is_empty() { 0 } else { MSG_CTRUNC };
        unfitting.into_iter().for_each(|file| self.release(file));
        let close_on_exec = flags & MSG_CMSG_CLOEXEC != 0;
        let fds: Vec<_> = files.into_iter().filter_map(|file| self.install(file, 0, close_on_exec).ok()).collect();
        let control_length = if fds.is_empty() { 0 } else { CONTROL_HEADER + fds.len() as u32 * 4 };
        if control_length > 0 {
            self.store_cmsghdr(control.address, [control_length, SOL_SOCKET, SCM_RIGHTS], &fds)?;
        }
        let copied = self.scatter(&buffers, &bytes)?;
        if (copied as usize) < bytes.len() {
            result_flags |= MSG_TRUNC;
        }
        self.store_address(sender.as_ref(), family, name.address, name_length)?;
        self.update_msghdr(header, control_length.next_multiple_of(WORD).min(control.length), result_flags)
            .and(Ok(copied))
    }

    pub fn sys_sendto(&mut self, fd: u32, buffers: &[Buffer], flags: u32, address: GuestAddress, length: u32) -> Sys {
        self.send(fd, buffers, flags, Buffer { address, length }, Vec::new())
    }

    pub fn sys_sendmsg(&mut self, fd: u32, header: GuestAddress, flags: u32) -> Sys {
        let MessageHeader { name, vectors, vector_count, control, .. } = self.load_msghdr(header)?;
        let (mut files, mut offset) = (Vec::new(), 0u32);
        while offset.saturating_add(CONTROL_HEADER) <= control.length {
            let [size, level, kind] = self.load_cmsghdr(control.address.at(offset))?;
            if !(CONTROL_HEADER..=control.length - offset).contains(&size) {
                return Err(EINVAL);
            }
            if (level, kind) != (SOL_SOCKET, SCM_RIGHTS) {
                return self.unsupported("sendmsg with control data other than descriptors", EINVAL);
            }
            for position in (offset + CONTROL_HEADER..offset + size - 3).step_by(4) {
                if files.len() == MOST_DESCRIPTORS_SENT {
                    return Err(EINVAL);
                }
                files.push(self.file_of(self.load_u32(control.address.at(position))?)?);
            }
            offset = offset.saturating_add(size.saturating_add(WORD - 1) & !(WORD - 1));
        }
        self.send(fd, &self.load_buffers(vectors, vector_count)?, flags, name, files)
    }

    fn send(&mut self, fd: u32, buffers: &[Buffer], flags: u32, target: Buffer, files: Vec<Id<OpenFile>>) -> Sys {
        let (id, nonblocking) = self.socket_of(fd)?;
        let nonblocking = nonblocking || flags & MSG_DONTWAIT != 0;
        if flags & MSG_OOB != 0 {
            return self.unsupported("send of urgent data", EOPNOTSUPP);
        }
        if let Some(error) = self.sockets[id].error.take() {
            return self.progress_or(error);
        }
        if !self.sockets[id].is_stream() {
            return self.send_datagram(id, buffers, target, files, nonblocking);
        }
        let (socket, total) = (&mut self.sockets[id], total_length(buffers));
        let peer = match socket.state {
            State::Connected(peer) if !socket.write_ended => peer,
            State::Calling => return Err(self.would_block(nonblocking)),
            State::Fresh if socket.family == AF_UNIX => return Err(ENOTCONN),
            _ if flags & MSG_NOSIGNAL != 0 => return self.progress_or(EPIPE),
            _ => {
                self.signal_caller(SIGPIPE);
                return self.progress_or(EPIPE);
            }
        };
        let Some(room) = self.sockets.get(peer).map(|peer| CAPACITY.saturating_sub(peer.queued)) else {
            // TCP learns that its peer has closed only from the answer to one more write.
            self.sockets[id].write_ended = true;
            return Ok(total as u32);
        };
        let files = if self.thread().wait.done == 0 { files } else { Vec::new() };
        let bytes = self.next_part(buffers, room)?;
        if !bytes.is_empty() {
            self.deliver(peer, Message { sender: None, bytes: bytes.into(), files });
        }
        self.finish_write(total, nonblocking)
    }

    fn send_datagram(
        &mut self,
        id: Id<Socket>,
        buffers: &[Buffer],
        target: Buffer,
        files: Vec<Id<OpenFile>>,
        nonblocking: bool,
    ) -> Sys {
        let (socket, total) = (&self.sockets[id], total_length(buffers));
        let (is_unix, kind, connected) = (socket.family == AF_UNIX, socket.kind, target.address.is_null());
        if total > if is_unix { CAPACITY } else { LARGEST_UDP_DATAGRAM } {
            return Err(EMSGSIZE);
        }
        let pair = socket.peer().filter(|_| connected);
        let target = match connected {
            true => socket.remote.clone().ok_or(if is_unix { ENOTCONN } else { EDESTADDRREQ })?,
            false => self.load_address(target.address, target.length, socket.family)?,
        };
        let sender = self.bind_for(id, &target)?;
        let receiver = match pair {
            Some(peer) => self.sockets.get(peer).map(|_| Some(peer)).ok_or(ECONNREFUSED),
            None => self.find_receiver(&target, kind),
        };
        // UDP drops what nobody takes or has room for; Unix datagrams are reliable.
        match receiver {
            Ok(Some(receiver))
                if self.sockets[receiver].queued < CAPACITY && self.sockets[receiver].inbox.len() < 1024 =>
            {
                let bytes = self.gather(buffers, 0, total)?.into();
                self.deliver(receiver, Message { sender, bytes, files });
            }
            Ok(Some(_)) if is_unix => return Err(self.would_block(nonblocking)),
            Err(ECONNREFUSED) if !is_unix => self.sockets[id].error = connected.then_some(ECONNREFUSED),
            other => _ = other?,
        }
        Ok(total as u32)
    }

    fn deliver(&mut self, receiver: Id<Socket>, message: Message) {
        for file in &message.files {
            self.files[*file].references += 1;
        }
        self.sockets[receiver].queued += message.bytes.len();
        self.sockets[receiver].inbox.push_back(message);
    }
}
