//! Which file a section is for. GNU patch goes by which of the header's names exist.

use bstr::{BString, ByteSlice};

use super::header::{Claim, Header};
use super::output::{Found, Output};
use crate::patch::budget::Work;
use crate::patch::{Rejection, names};
use crate::tree::{File, Kind};

const TYPE_BITS: u32 = 0o170_000;
const REGULAR: u32 = 0o100_000;
const SYMLINK: u32 = 0o120_000;

pub struct Target {
    pub from: BString,
    pub to: BString,
    pub is_symlink: bool,
    pub file: Option<File>,
    /// Why none of the hunks will be tried. They are still saved as rejects.
    pub refusal: Option<Rejection>,
}

struct Candidate<'a> {
    name: &'a BString,
    path: BString,
    found: Found,
}

/// A rejection here skips the section without a trace.
pub fn choose(header: &Header, output: &mut Output) -> Work<Target> {
    let mut stated: Vec<_> = [&header.old.name.path, &header.new.name.path].into_iter().flatten().collect();
    if stated.is_empty() {
        stated.extend(&header.index.path);
    }
    let Some(&last_name) = stated.last() else {
        return Err(Rejection::of(&header.written, "the header must name the file as `a/FILE` and `b/FILE`").into());
    };
    let refuse = |problem: &str| Err(Rejection::of(last_name, problem).into());
    let mut candidates = Vec::new();
    for name in stated {
        if let Some(path) = output.resolve(name)? {
            candidates.push(Candidate { name, found: output.find(&path)?, path });
        }
    }
    if candidates.is_empty() {
        return Err(Rejection::unsafe_path(last_name).into());
    }
    let file_type =
        match [header.old.mode, header.new.mode].map(|mode| mode.map(|mode| mode & TYPE_BITS).filter(|it| *it != 0)) {
            [Some(old), Some(new)] if old != new => return refuse("the patch changes the type of the file"),
            [old, new] => old.or(new).unwrap_or(REGULAR),
        };
    let has_type = |file: &File| file_type == if file.kind == Kind::Symlink { SYMLINK } else { REGULAR };

    let existing = simplest(candidates.iter().filter(|candidate| !matches!(candidate.found, Found::Nothing)));
    let contradiction = match existing.map(|candidate| &candidate.found) {
        Some(Found::File(file)) if has_type(file) => contradiction(header, Some(file)),
        Some(_) => None,
        None => contradiction(header, None),
    };
    if let Some(problem) = contradiction {
        return refuse(problem);
    }
    let chosen = match existing {
        None if header.old.claim != Claim::Nothing => simplest(needing_fewest_folders(&candidates, output)?),
        existing => existing,
    };
    let Some(chosen) = chosen else {
        let has_prefix = header.written.is_empty() || [b"a/", b"b/"].iter().any(|it| header.written.starts_with(*it));
        return refuse(match has_prefix {
            true => "there is no such file",
            false => "there is no such file; the first folder of a name is dropped, so begin names with `a/` and `b/`",
        });
    };

    let from = chosen.path.clone();
    let to = match &header.new.name.path {
        _ if !header.is_rename() && !header.is_copy() => from.clone(),
        Some(name) => output.resolve(name)?.ok_or_else(|| Rejection::unsafe_path(name))?,
        None => return refuse("a rename or copy needs two names"),
    };
    if header.is_git {
        output.expect_write(&to)?;
    }
    let (file, refusal) = match output.find(&from)? {
        Found::Nothing => (None, None),
        Found::File(file) if has_type(&file) => (Some(file), None),
        Found::File(_) => (None, Some(Rejection::of(&from, "the patch's mode is for another type of file"))),
        Found::Folder => (None, Some(Rejection::of(&from, "the path is a folder"))),
    };
    Ok(Target { from, to, is_symlink: file_type == SYMLINK, file, refusal })
}

/// Why the section looks as if it had been applied already.
fn contradiction(header: &Header, file: Option<&File>) -> Option<&'static str> {
    match (file, header.old.claim, header.new.claim) {
        (Some(file), Claim::Absent, _) if !file.content.is_empty() => Some("the file to be made already exists"),
        (Some(file), ..) if !file.content.is_empty() => None,
        (_, _, Claim::Nothing) | (Some(_), Claim::Empty, Claim::Absent) | (None, Claim::Absent, Claim::Empty) => None,
        (Some(_), ..) => Some("the file is empty already"),
        (None, ..) => Some("there is no such file"),
    }
}

/// The name with the fewest folders and then the shortest; none if the later has fewer folders but is longer.
fn simplest<'c, 'a>(candidates: impl IntoIterator<Item = &'c Candidate<'a>>) -> Option<&'c Candidate<'a>> {
    let size = |candidate: &Candidate| (candidate.name.find_iter("/").count(), candidate.name.len());
    let mut candidates = candidates.into_iter();
    match (candidates.next()?, candidates.next()) {
        (first, Some(second)) if size(second) < size(first) => (size(second).1 <= size(first).1).then_some(second),
        (first, _) => Some(first),
    }
}

fn needing_fewest_folders<'c, 'a>(candidates: &'c [Candidate<'a>], output: &Output) -> Work<Vec<&'c Candidate<'a>>> {
    if matches!(candidates, [first, second] if first.path != second.path) {
        let mut counted = Vec::new();
        for candidate in candidates {
            let mut missing = 0;
            for parent in names::parents(&candidate.path) {
                missing += usize::from(!output.workdir.is_folder(parent)?);
            }
            counted.push((missing, candidate));
        }
        let fewest = counted.iter().map(|(missing, _)| *missing).min();
        return Ok(counted.into_iter().filter(|(missing, _)| Some(*missing) == fewest).map(|(_, it)| it).collect());
    }
    Ok(candidates.iter().collect())
}
