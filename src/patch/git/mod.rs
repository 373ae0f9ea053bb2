//! `git apply`: all sections are checked in memory, and only then is anything written.

mod binary;
mod check;
mod header;
mod merge;
mod parse;
mod place;

pub use parse::{Section, parse};

use super::Rejection;
use super::budget::Work;
use super::rejection::shown;
use super::workdir::Workdir;
use crate::tree::File;
use check::{Change, check_all};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    Plain,
    /// `--3way`: merge from the version that the `index` line names, and leave conflicts in the tree.
    ThreeWay,
    /// `--reject`: apply what fits, and save the other hunks in `.rej` files.
    Reject,
}

pub fn apply(workdir: &mut Workdir, sections: &[Section], strategy: Strategy) -> Work<()> {
    let (changes, rejection) = check_all(workdir, sections, strategy)?;
    write(workdir, &changes)?;
    if let Some(conflicted) = changes.iter().find(|change| change.conflicted) {
        workdir.stage_unmerged();
        let path = conflicted.written.as_ref().map(|(path, _)| path.as_slice()).unwrap_or_default();
        return Err(Rejection::of(path, "the three-way merge has conflicts").into());
    }
    rejection.map_or(Ok(()), |rejection| Err(rejection.into()))
}

/// `git apply --check --reverse`
pub fn check_reverse(workdir: &Workdir, sections: &[Section]) -> Work<()> {
    let reversed: Vec<_> = sections.iter().rev().map(Section::reversed).collect();
    check_all(workdir, &reversed, Strategy::Plain).map(drop)
}

/// Warnings for hunks whose counts are too low, so that git took their last changes for commentary.
pub fn unread_lines(sections: &[Section]) -> Vec<String> {
    let warning = |section: &Section| {
        let (path, line) = (shown(section.path()), section.unread_change?);
        Some(format!("{path}: line {line} of the patch is beyond the counts in its hunk's header, and was ignored"))
    };
    sections.iter().filter_map(warning).collect()
}

/// All removals come first, so that files can swap names, or give way to folders.
fn write(workdir: &mut Workdir, changes: &[Change]) -> Work<()> {
    for path in changes.iter().filter_map(|change| change.removed.as_ref()) {
        workdir.remove(path);
    }
    for change in changes {
        let Some((path, file)) = &change.written else { continue };
        workdir.write(path, file.clone())?;
        if !change.rejected_hunks.is_empty() {
            let title = [b"diff a/", path.as_slice(), b" b/", path, b"\t(rejected hunks)\n"].concat();
            let rejects = File::regular([title.as_slice(), &change.rejected_hunks].concat());
            workdir.write(&[path.as_slice(), b".rej"].concat(), rejects)?;
        }
    }
    Ok(())
}
