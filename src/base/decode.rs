//! From a file's bytes to its text. An error that is a string is the cause, without the file's name.

use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::{Error, Result};

/// Other kinds of archive are refused by name, since "not UTF-8" would hide the cause.
pub fn gunzip(stored: Vec<u8>) -> Result<Vec<u8>, String> {
    match stored.as_slice() {
        [0x1f, 0x8b, ..] => {}
        [b'P', b'K', 3, 4, ..] => {
            return Err("this is a zip archive or a spreadsheet; unpack or export it first".into());
        }
        [0xfd, b'7', b'z', b'X', b'Z', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
            return Err("this is compressed with xz, zstd or bzip2, and only gzip is read; unpack it first".into());
        }
        _ => return Ok(stored),
    }
    let mut content = Vec::new();
    match flate2::read::MultiGzDecoder::new(stored.as_slice()).read_to_end(&mut content) {
        Ok(_) => Ok(content),
        Err(error) => Err(format!("the gzip data is cut short or damaged ({error}). Copy the file again.")),
    }
}

/// UTF-8, or UTF-16 with a byte order mark. Marks are dropped, also where joining files left one at a line's start.
pub fn decode(content: impl AsRef<[u8]>) -> Result<String, String> {
    let content = content.as_ref();
    let (encoding, mark) = Encoding::for_bom(content).unwrap_or((UTF_8, 0));
    let (text, is_malformed) = encoding.decode_without_bom_handling(&content[mark..]);
    // Wider encodings with no mark of their own pass for text with zeros in it.
    let fault = if is_malformed { text.find('\u{fffd}') } else { text.chars().take(2).position(|it| it == '\0') };
    let Some(fault) = fault else { return Ok(text.replace("\n\u{feff}", "\n")) };
    let line = 1 + text.bytes().take(fault).filter(|&byte| byte == b'\n').count();
    Err(format!("line {line}: this is not UTF-8, or it is cut short. Save the file as UTF-8."))
}

/// The text of a file that the user names, which may be gzipped.
pub fn read_text(path: &Path) -> Result<String> {
    let content = fs_err::read(path).map_err(Error::input)?;
    gunzip(content).and_then(decode).map_err(|cause| Error::input(format!("{}: {cause}", path.display())))
}
