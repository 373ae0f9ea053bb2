//! A diff in a file of its own.

use std::path::Path;

use bstr::BString;
use encoding_rs::{Encoding, UTF_8};

use super::name_of_file;
use crate::base::decode::decode;
use crate::task::Answer;

/// How `git diff`, `diff -u`, `git format-patch`, `git show` and Subversion begin.
const STARTS: [&str; 5] = ["diff -", "--- ", "From ", "commit ", "Index: "];
/// Enough to tell a diff by, in any encoding.
const HEAD: usize = 256;

pub fn starts_a_diff(text: &[u8]) -> bool {
    let head = &text[..text.len().min(HEAD)];
    let (head, ..) = UTF_8.decode(head);
    STARTS.iter().any(|start| head.trim_start().starts_with(start))
}

pub fn has_diff_name(name: &str) -> bool {
    let extension = Path::new(name.strip_suffix(".gz").unwrap_or(name)).extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("diff") || extension.eq_ignore_ascii_case("patch")
}

pub(super) fn is_diff(content: &[u8], path: &Path) -> bool {
    starts_a_diff(content) || has_diff_name(&path.to_string_lossy())
}

/// A diff is bytes, in whatever encodings its files have, unless a byte order mark says that it was saved as text.
pub fn diff_in(content: Vec<u8>) -> Result<BString, String> {
    match Encoding::for_bom(&content) {
        None => Ok(content.into()),
        Some((encoding, mark)) if encoding == UTF_8 => Ok(content[mark..].into()),
        Some(_) => decode(content).map(Into::into),
    }
}

pub(super) fn answer(content: Vec<u8>, path: &Path, known: &[&str], chosen: &[String]) -> Result<Answer, String> {
    let name = name_of_file(path);
    let instance_id = match (chosen, known) {
        ([only], _) => only.as_str(),
        _ if known.contains(&name.as_str()) => &name,
        (_, [only]) => only,
        _ => return Err("this is a bare patch; say which task it is for, with one -i".into()),
    };
    Ok(Answer::new(instance_id, "", diff_in(content)?))
}
