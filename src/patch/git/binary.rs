//! `GIT binary patch` blocks: a whole file or a delta, deflated, in base 85.
//!
//! diffy reads these too, but with no bound on how large the result may grow.

use std::io::Read;

use bstr::ByteSlice;

use crate::patch::budget::{Budget, Work};
use crate::patch::hunk::{Cursor, Span};

const DIGITS: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

#[derive(Debug, Clone)]
pub struct Block {
    is_delta: bool,
    size: usize,
    deflated: Vec<u8>,
}

impl Block {
    /// `None` if the block is damaged, and `Some(None)` if none begins here.
    pub fn read(cursor: &mut Cursor) -> Option<Option<Self>> {
        let (is_delta, size) = match cursor.peek().split_once_str(" ") {
            Some((b"literal", size)) => (false, size),
            Some((b"delta", size)) => (true, size),
            _ => return Some(None),
        };
        cursor.take();
        let mut block = Self { is_delta, size: Span::read(size)?.0.start, deflated: Vec::new() };
        loop {
            match cursor.take() {
                b"\n" => return Some(Some(block)),
                line => block.deflated.extend(decode_line(line)?),
            }
        }
    }

    /// The new content, or nothing if the block is damaged or does not fit `old`.
    pub fn apply(&self, old: &[u8], budget: &Budget) -> Work<Option<Vec<u8>>> {
        budget.bytes(self.size)?;
        let mut data = Vec::new();
        let mut inflater = flate2::read::ZlibDecoder::new(self.deflated.as_slice()).take(self.size as u64 + 1);
        if inflater.read_to_end(&mut data).ok() != Some(self.size) {
            return Ok(None);
        }
        if !self.is_delta {
            return Ok(Some(data));
        }
        let mut delta = data.as_slice();
        match (read_size(&mut delta), read_size(&mut delta)) {
            (Some(old_size), Some(new_size)) if old_size == old.len() => {
                budget.bytes(new_size)?;
                Ok(apply_delta(old, delta, new_size))
            }
            _ => Ok(None),
        }
    }
}

/// A letter that gives the number of bytes, then five digits for every four of them.
fn decode_line(line: &[u8]) -> Option<Vec<u8>> {
    let (length, digits) = match line {
        [letter @ b'A'..=b'Z', digits @ .., b'\n'] => (usize::from(letter - b'A') + 1, digits),
        [letter @ b'a'..=b'z', digits @ .., b'\n'] => (usize::from(letter - b'a') + 27, digits),
        _ => return None,
    };
    if digits.len() != length.div_ceil(4) * 5 {
        return None;
    }
    let mut bytes = Vec::new();
    for group in digits.chunks(5) {
        let add = |sum: u32, digit: &u8| sum.checked_mul(85)?.checked_add(DIGITS.find_byte(*digit)? as u32);
        bytes.extend(group.iter().try_fold(0, add)?.to_be_bytes());
    }
    bytes.truncate(length);
    Some(bytes)
}

fn read_size(delta: &mut &[u8]) -> Option<usize> {
    let mut size = 0;
    for shift in (0..32).step_by(7) {
        let byte = delta.split_off_first()?;
        size |= usize::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(size);
        }
    }
    None
}

fn apply_delta(old: &[u8], mut delta: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut new = Vec::new();
    while let Some(&command) = delta.split_off_first() {
        let piece = match command {
            0 => return None,
            1..0x80 => delta.split_off(..usize::from(command))?,
            _ => {
                // The command's low seven bits say which bytes of an offset and a length follow.
                let mut fields = [0u8; 8];
                for (_, byte) in fields.iter_mut().enumerate().take(7).filter(|(bit, _)| command >> bit & 1 == 1) {
                    *byte = *delta.split_off_first()?;
                }
                let fields = u64::from_le_bytes(fields);
                let (offset, length) = (fields as u32 as usize, (fields >> 32) as usize);
                old.get(offset..)?.get(..if length == 0 { 0x10000 } else { length })?
            }
        };
        if new.len() + piece.len() > size {
            return None;
        }
        new.extend_from_slice(piece);
    }
    (new.len() == size).then_some(new)
}
