//! Why a patch does not apply, in words that lead to the fault.

use std::fmt::{self, Display};

use bstr::{BString, ByteSlice};

use super::hunk::{Cursor, Hunk, without_ending};

/// The most pairs of lines compared in looking for the nearest mismatch.
pub const SEARCH_LIMIT: usize = 5_000_000;

pub const NO_BINARY_DATA: &str = "the patch has no data for this binary file; make it with `git diff --binary`";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    pub(super) path: Option<BString>,
    /// Counted from 1 within its file.
    hunk: Option<usize>,
    problem: String,
}

impl Display for Rejection {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (&self.path, self.hunk) {
            (Some(path), Some(hunk)) => write!(out, "{}, hunk {hunk}: {}", shown(path), self.problem),
            (Some(path), None) => write!(out, "{}: {}", shown(path), self.problem),
            (None, _) => out.write_str(&self.problem),
        }
    }
}

impl Rejection {
    pub(super) fn new(problem: impl Into<String>) -> Self {
        Self { path: None, hunk: None, problem: problem.into() }
    }

    pub(super) fn of(path: &[u8], problem: impl Into<String>) -> Self {
        Self::new(problem).in_file(path)
    }

    pub(super) fn in_file(self, path: &[u8]) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    pub(super) fn in_hunk(self, number: usize) -> Self {
        Self { hunk: Some(number), ..self }
    }

    pub(super) fn lacks_binary_data(&self) -> bool {
        self.problem == NO_BINARY_DATA
    }

    pub(super) fn unsafe_path(path: &[u8]) -> Self {
        Self::of(path, "the path must stay inside the repository, and outside .git")
    }

    pub(super) fn no_diff() -> Self {
        Self::new(
            "no diff was found: it needs `--- a/FILE` and `+++ b/FILE` lines, then hunks such as `@@ -1,3 +1,4 @@`",
        )
    }

    /// Blames the line of the patch that `at` is about to read.
    pub(super) fn at_line(at: Cursor, problem: &str) -> Self {
        Self::new(format!("line {} of the patch, {}, {problem}", at.number, quoted(at.peek())))
    }

    pub(super) fn bad_header(at: Cursor) -> Self {
        Self::at_line(at, "is not a hunk header of the form `@@ -1,3 +1,4 @@`")
    }

    /// The body of a hunk cannot go on with the line that `at` is about to read.
    pub(super) fn bad_body(at: Cursor) -> Self {
        match at.peek() {
            [] => Self::new("the patch ends before the hunk has as many lines as its header counts"),
            [.., b'\n'] => Self::at_line(at, "does not fit the line counts in the hunk's header"),
            _ => Self::at_line(at, "is the last and has no newline at its end"),
        }
    }

    pub(super) fn idle_hunk() -> Self {
        Self::new("no line is added or removed within the line counts of its header")
    }

    /// Compares a hunk that found no place with the part of the file that is most like it.
    pub(super) fn mismatch(hunk: &Hunk, file: &[&[u8]]) -> Self {
        let expected = hunk.old_lines();
        let Some(start) = most_alike(&expected, file, hunk.old_start.saturating_sub(1)) else {
            return Self::new(match expected.iter().find(|line| !line.trim().is_empty()).or(expected.first()) {
                Some(line) => format!("none of its lines is in the file, beginning with {}", quoted(line)),
                None => "it has no context lines, so it has no place in the file".into(),
            });
        };
        let mut lines = expected.iter().zip(start..).map(|(wanted, index)| (*wanted, file.get(index), index + 1));
        Self::new(match lines.find(|(wanted, found, _)| *found != Some(wanted)) {
            Some((wanted, Some(found), number)) => difference(wanted, found, number),
            Some((wanted, None, _)) => format!("the file ends at line {}, before {}", file.len(), quoted(wanted)),
            None => format!(
                "its lines are at line {}, but it overlaps or precedes an earlier hunk, or its short context ties it \
                 to the start or end of the file",
                start + 1
            ),
        })
    }
}

fn difference(wanted: &[u8], found: &[u8], number: usize) -> String {
    if without_ending(wanted) != without_ending(found) {
        let note = if wanted.trim() == found.trim() { " (only white space differs)" } else { "" };
        return format!("the nearest match has {} at line {number}, not {}{note}", quoted(found), quoted(wanted));
    }
    let ending = |line: &[u8]| match line {
        [.., b'\r', b'\n'] => "CRLF",
        [.., b'\n'] => "LF",
        _ => "no newline",
    };
    format!("line endings differ: line {number} of the file has {}, and the hunk has {}", ending(found), ending(wanted))
}

/// The start at which most lines agree, white space aside; among equals, the nearest to `stated`.
fn most_alike(expected: &[&[u8]], file: &[&[u8]], stated: usize) -> Option<usize> {
    let weight: usize = expected.iter().map(|line| 1 + line.len() / 128).sum();
    let reach = SEARCH_LIMIT / weight.max(1) / 2;
    let stated = stated.min(file.len());
    let expected: Vec<_> = expected.iter().map(|line| line.trim_ascii()).collect();
    let file: Vec<_> = file.iter().map(|line| line.trim_ascii()).collect();
    let score = |start: usize| -> usize {
        let equal = expected.iter().zip(file.iter().skip(start)).filter(|(wanted, found)| wanted == found);
        equal.map(|(line, _)| if line.is_empty() { 1 } else { 4 }).sum()
    };
    let starts = stated.saturating_sub(reach)..file.len().min(stated + reach + 1);
    let best = starts.map(|start| (score(start), std::cmp::Reverse(start.abs_diff(stated)), start)).max()?;
    (best.0 > 0).then_some(best.2)
}

fn quoted(line: &[u8]) -> String {
    format!("`{}`", shown(without_ending(line)))
}

/// Outside text, short enough for a message and free of control characters.
pub fn shown(text: &[u8]) -> String {
    let (mut characters, mut out) = (text.chars(), String::new());
    for character in characters.by_ref().take(160) {
        if character.is_control() {
            out.extend(character.escape_default());
        } else {
            out.push(character);
        }
    }
    if characters.next().is_some() { out + "..." } else { out }
}
