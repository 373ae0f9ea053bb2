//! From a file's bytes to its text, however it was saved. An error is the cause, without the file's name.

use std::io::Read;

pub fn gunzip(stored: Vec<u8>) -> Result<Vec<u8>, String> {
    if !stored.starts_with(b"\x1f\x8b") {
        return Ok(stored);
    }
    let mut content = Vec::new();
    match flate2::read::MultiGzDecoder::new(stored.as_slice()).read_to_end(&mut content) {
        Ok(_) => Ok(content),
        Err(error) => Err(format!("the gzip data is cut short or damaged ({error}). Copy the file again.")),
    }
}

/// Decodes UTF-8, UTF-16 or UTF-32 and drops a byte order mark. Line endings stay as they are.
pub fn decode(content: Vec<u8>) -> Result<String, String> {
    let mut text = match content.as_slice() {
        [b'P', b'K', 3, 4, ..] => {
            return Err("this is a zip archive or a spreadsheet; unpack or export it first".into());
        }
        [0xfd, b'7', b'z', b'X', b'Z', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
            return Err("this is compressed with xz, zstd or bzip2, and only gzip is read; unpack it first".into());
        }
        [b'P', b'A', b'R', b'1', ..] => return Err("this is a parquet file; export it as JSON lines".into()),
        [0xff, 0xfe, 0, 0, ..] | [1..=255, 0, 0, 0, ..] => utf32(&content, u32::from_le_bytes)?,
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, 1..=255, ..] => utf32(&content, u32::from_be_bytes)?,
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(&content, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(&content, u16::from_be_bytes)?,
        _ => String::from_utf8(content).map_err(|error| {
            let (good, bad) = error.as_bytes().split_at(error.utf8_error().valid_up_to());
            let line = 1 + good.iter().filter(|&&byte| byte == b'\n').count();
            match (error.utf8_error().error_len(), bad.first()) {
                (Some(_), Some(byte)) => format!(
                    "line {line}: the byte 0x{byte:02X} is not UTF-8, and another encoding cannot be told for sure. \
                     Save the file as UTF-8."
                ),
                _ => format!("line {line}: the file is cut short in the middle of a character. Copy it again."),
            }
        })?,
    };
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

fn utf16(content: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (units, rest) = content.as_chunks();
    let characters = char::decode_utf16(units.iter().map(|&bytes| unit(bytes))).map(Result::ok);
    collect(characters.chain(rest.first().map(|_| None)), "UTF-16")
}

fn utf32(content: &[u8], unit: fn([u8; 4]) -> u32) -> Result<String, String> {
    let (units, rest) = content.as_chunks();
    let characters = units.iter().map(|&bytes| char::from_u32(unit(bytes)));
    collect(characters.chain(rest.first().map(|_| None)), "UTF-32")
}

fn collect(characters: impl Iterator<Item = Option<char>>, encoding: &str) -> Result<String, String> {
    let mut text = String::new();
    for character in characters {
        let Some(character) = character else {
            let line = 1 + text.matches('\n').count();
            return Err(format!("line {line}: the {encoding} text is cut short or damaged. Save it again as UTF-8."));
        };
        text.push(character);
    }
    Ok(text)
}
