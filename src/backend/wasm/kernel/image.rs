//! Images of the booted interpreter, which spare a process most of its start. `runtimes/wasm/glue/boot.c` is the
//! interpreter's side.

use bytes::Bytes;

use super::abi::GuestAddress;
use super::errno::{EFAULT, EINVAL, ENOENT, Sys};
use super::space::Space;
use super::{Kernel, Program};
use crate::backend::wasm::memory::PAGE;
use crate::base::Result;

pub const CALL: u32 = 1012;

/// An image fixes the hash of strings, and tests start several processes to see whether that matters.
const HASH_SECRETS: u64 = 4;
const SECRET_LENGTH: usize = 24;

/// All that an image depends on, besides the runtime and the official version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ImageKind {
    /// Whether it has what `site` imports.
    pub has_site: bool,
    /// That of the run which makes it.
    pub seed: u64,
}

impl Program {
    /// Makes an image of a process's data and heap: an address, and the memory from there on. The constants, which
    /// come first, are left out.
    pub fn image_of(&self, memory: &[u8]) -> Result<Bytes> {
        let start = self.interface.image_address;
        let fresh = Space::new(self).map_err(|error| error.into_error("making an image"))?.memory;
        let is_unchanged = |(page, address): &(&[u8], u32)| fresh.read(*address, PAGE).as_deref() == Some(page);
        let pages = memory.chunks(PAGE as usize).zip((start..).step_by(PAGE as usize));
        let skipped = pages.take_while(is_unchanged).count() as u32 * PAGE;
        Ok([&(start + skipped).to_le_bytes(), &memory[skipped as usize..]].concat().into())
    }
}

impl Kernel {
    /// Replaces the data and the heap of a process that has only just begun.
    pub(super) fn sys_take_image(&mut self, has_site: bool) -> Sys {
        let seed = self.seed ^ (self.images_taken % HASH_SECRETS).reverse_bits();
        let image = self.bytecode.as_ref().ok_or(ENOENT)?.image(ImageKind { has_site, seed })?;
        let (address, content) = image.split_first_chunk().ok_or(ENOENT)?;
        let address = u32::from_le_bytes(*address);
        let end = address + content.len() as u32;
        if !self.space().is_smaller_than(end) {
            return Err(EINVAL);
        }
        self.sys_brk(GuestAddress(end))?;
        self.memory().write(address, content).ok_or(EFAULT)?;
        self.images_taken += 1;
        // A plain start draws its secret here, so both leave the run the same random numbers.
        self.random_bytes(SECRET_LENGTH);
        Ok(0)
    }
}
