//! Standard streams that lead out of the sandbox, for `swegrade exec`. A graded run has none.

use super::Kernel;
use super::abi::{Buffer, GuestAddress};
use super::descriptor::Object;
use super::errno::{ENOTTY, EPIPE, Sys};
use super::signal::SIGPIPE;
use crate::backend::Streams;

/// The most that one write passes on.
const CHUNK: usize = 1 << 20;

impl Kernel {
    /// Connects the command that is started next.
    pub fn attach(&mut self, streams: Box<dyn Streams>) {
        self.streams = Some(streams);
    }

    pub(super) fn standard_streams(&self) -> [Object; 3] {
        match self.streams {
            Some(_) => [Object::Input, Object::Attached { is_error: false }, Object::Attached { is_error: true }],
            None => [Object::Null, Object::Console, Object::Console],
        }
    }

    pub(super) fn read_input(&mut self, most: usize) -> Vec<u8> {
        self.streams.as_mut().map(|streams| streams.read(most)).unwrap_or_default()
    }

    pub(super) fn write_attached(&mut self, is_error: bool, buffers: &[Buffer]) -> Sys {
        let bytes = self.gather(buffers, 0, CHUNK)?;
        if self.streams.as_mut().is_some_and(|streams| streams.write(is_error, &bytes)) {
            return Ok(bytes.len() as u32);
        }
        self.signal_caller(SIGPIPE);
        Err(EPIPE)
    }

    /// This is how `isatty` asks, and so how Python decides to prompt. Zeros stand for an unknown size.
    pub(super) fn window_size(&mut self, address: GuestAddress) -> Sys {
        if self.streams.as_ref().is_some_and(|it| it.is_typed()) {
            self.store_ints(address, &[0, 0])
        } else {
            Err(ENOTTY)
        }
    }
}
