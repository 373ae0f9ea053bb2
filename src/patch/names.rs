//! File names and time stamps in the headers of a diff.

use std::sync::LazyLock;

use bstr::{BString, ByteSlice};
use regex::bytes::Regex;

/// The C-style quoted name that `text` begins with, and what follows it.
pub fn unquote(text: &[u8]) -> Option<(BString, &[u8])> {
    if !text.starts_with(b"\"") {
        return None;
    }
    let (mut name, mut rest) = (BString::default(), text.get(1..)?);
    loop {
        let (byte, after) = match rest {
            [b'"', after @ ..] => return Some((name, after)),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', after @ ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), after)
            }
            [b'\\', letter, after @ ..] => {
                (*b"\x07\x08\x0c\n\r\t\x0b\\\"".get(b"abfnrtv\\\"".find_byte(*letter)?)?, after)
            }
            [byte, after @ ..] => (*byte, after),
            [] => return None,
        };
        name.push(byte);
        rest = after;
    }
}

/// `name` as a header writes it.
pub fn quote(name: &[u8]) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\');
    let escape = |&byte: &u8| if is_plain(byte) { char::from(byte).to_string() } else { format!("\\{byte:03o}") };
    let text: String = name.iter().map(escape).collect();
    if text.len() == name.len() { text } else { format!("\"{text}\"") }
}

/// Whether git would write to `path`: it stays inside the tree, and outside git's own folder.
pub fn git_accepts(path: &[u8]) -> bool {
    let is_git_folder = |name: &[u8]| {
        let name = name.split_str(":").next().unwrap_or(name).trim_end_with(|end| end == '.' || end == ' ');
        name.eq_ignore_ascii_case(b".git") || name.eq_ignore_ascii_case(b"git~1")
    };
    path.split_str("/").all(|part| !matches!(part, b"" | b"." | b"..") && !part.split_str("\\").any(is_git_folder))
}

/// Whether a Linux file system could hold a file of this name.
pub fn is_storable(path: &[u8]) -> bool {
    path.len() < 4096 && !path.contains(&0) && path.split_str("/").all(|part| part.len() < 256)
}

/// The folders that lead to `path`, outermost first.
pub fn parents(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.find_iter("/").map(|slash| path.split_at(slash).0)
}

static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(?:\t| +)(?:\d\d)?\d\d-\d\d-\d\d(?: \d\d:\d\d:\d\d(?:\.\d+)?)?(?: [+-]\d\d:?\d\d)?$")
        .expect("the pattern is valid")
});

/// `text` without the time stamp that `diff -u` puts after a name, if it has one.
pub fn before_stamp(text: &[u8]) -> Option<&[u8]> {
    text.last().filter(|byte| byte.is_ascii_digit())?;
    Some(text.split_at(STAMP.find(text)?.start()).0)
}

/// Seconds since 1970. `diff -N` dates a file that does not exist at zero.
pub fn stamp_seconds(stamp: &[u8]) -> Option<i64> {
    let stamp = stamp.trim().to_str().ok()?;
    let formats = ["%Y-%m-%d %H:%M:%S%.f %z", "%Y-%m-%d %H:%M:%S%.f %:z", "%Y-%m-%d %H:%M:%S%.f", "%a %b %e %T %Y"];
    let time = formats.iter().find_map(|format| jiff::fmt::strtime::parse(format, stamp).ok())?;
    let offset = time.offset().unwrap_or(jiff::tz::Offset::UTC);
    Some(offset.to_timestamp(time.to_datetime().ok()?).ok()?.as_second())
}
