//! Reads a diff by the look of its lines, trusting its numbers only where they agree with them.

use bstr::{BString, ByteSlice};

use super::{COUNTS, HEADER, Repairs};
use crate::patch::hunk::{Cursor, Hunk, Line, Role, Span, without_ending};
use crate::patch::names;

/// The lines of a git header that say more than which file it is.
const GIT_FIELDS: [&str; 8] = [
    "old mode ",
    "new mode ",
    "new file mode ",
    "deleted file mode ",
    "rename from ",
    "rename to ",
    "copy from ",
    "copy to ",
];

pub enum Part<'a> {
    /// A git section with no hunks, which needs nothing from us.
    Verbatim(&'a [u8]),
    Edit(Section<'a>),
}

pub struct Section<'a> {
    pub git_fields: Vec<&'a [u8]>,
    /// As written; none for `/dev/null`.
    pub old: Option<BString>,
    pub new: Option<BString>,
    pub hunks: Vec<LooseHunk<'a>>,
}

pub struct LooseHunk<'a> {
    pub hunk: Hunk<'a>,
    pub is_numbered: bool,
    /// What an unnumbered header has instead, such as `def name`.
    pub title: &'a [u8],
}

/// Gives nothing if some line might be a change, yet belongs to no hunk.
pub fn read<'a>(diff: &'a [u8], repairs: &mut Repairs) -> Option<Vec<Part<'a>>> {
    let (mut cursor, mut parts) = (Cursor::new(diff), Vec::new());
    while !cursor.rest.is_empty() {
        if cursor.rest.starts_with(b"@@") || cursor.rest.starts_with(b"+++ ") {
            return None;
        }
        if !begins_section(cursor) {
            cursor.take();
            continue;
        }
        let (start, mut git_fields) = (cursor, Vec::new());
        if cursor.rest.starts_with(b"diff --git ") {
            cursor.take();
            while !is_boundary(cursor) {
                let line = cursor.take();
                if line.starts_with(b"+++ ") {
                    return None;
                }
                git_fields.extend(GIT_FIELDS.iter().any(|field| line.starts_with(field.as_bytes())).then_some(line));
            }
        }
        if !cursor.rest.starts_with(b"--- ") {
            parts.push(Part::Verbatim(cursor.since(start)));
            continue;
        }
        let [old, new] = [cursor.take(), cursor.take()].map(name);
        let mut hunks = Vec::new();
        while cursor.rest.starts_with(b"@@") {
            hunks.extend(Some(read_hunk(&mut cursor, repairs)?).filter(|loose| loose.hunk.changes_something()));
        }
        parts.push(Part::Edit(Section { git_fields, old, new, hunks }));
    }
    Some(parts)
}

fn begins_section(mut at: Cursor) -> bool {
    at.rest.starts_with(b"diff --git ")
        || at.rest.starts_with(b"--- ") && {
            at.take();
            at.take().starts_with(b"+++ ") && at.rest.starts_with(b"@@")
        }
}

fn is_boundary(at: Cursor) -> bool {
    at.rest.is_empty() || at.rest.starts_with(b"@@") || begins_section(at)
}

fn name(line: &[u8]) -> Option<BString> {
    let text = line.get(4..).unwrap_or_default().trim_ascii();
    let name = match names::unquote(text) {
        Some((name, _)) => name,
        None => names::before_stamp(text).or(text.split_str("\t").next()).unwrap_or(text).into(),
    };
    (name != "/dev/null").then_some(name)
}

/// Reads up to the next hunk or section.
fn read_hunk<'a>(cursor: &mut Cursor<'a>, repairs: &mut Repairs) -> Option<LooseHunk<'a>> {
    let header = cursor.take();
    let spans = Span::read_header(header);
    let mut hunk = Hunk { old_start: spans.map_or(0, |(old, _)| old.start), ..Hunk::default() };
    let (mut old_count, mut new_count, mut without_blank_tail) = (0, 0, 0);
    let is_complete =
        |old_count, new_count| spans.is_some_and(|(old, new)| (old.count, new.count) == (old_count, new_count));
    let mut counts_hold = false;
    while !is_boundary(*cursor) {
        let text = cursor.peek();
        let is_blank = without_ending(text).is_empty();
        let line = match text.split_first() {
            Some((b'\\', _)) => {
                hunk.lines.last_mut()?.drop_newline();
                cursor.take();
                continue;
            }
            // The signature of `git format-patch`.
            _ if counts_hold && text == b"-- \n" => break,
            _ if is_blank => Line { role: Role::Context, text: text.into() },
            Some((marker, text)) if let Some(role) = Role::of(*marker) => Line { role, text: text.into() },
            _ => break,
        };
        cursor.take();
        old_count += usize::from(line.role != Role::Added);
        new_count += usize::from(line.role != Role::Removed);
        hunk.lines.push(line);
        // Blank lines after a hunk are part of it only if its counts need them.
        if !is_blank || is_complete(old_count, new_count) {
            (without_blank_tail, counts_hold) = (hunk.lines.len(), is_complete(old_count, new_count));
        }
    }
    hunk.lines.truncate(without_blank_tail);

    let is_closed = counts_hold || cursor.rest.starts_with(b"```");
    while !is_boundary(*cursor) {
        let line = cursor.take();
        if line.starts_with(b"+++ ") || matches!(line, [b'+' | b'-', ..]) && !is_closed {
            return None;
        }
    }
    if !counts_hold {
        repairs.insert(if spans.is_some() { COUNTS } else { HEADER });
    }
    let title = header.rsplit_str("@@").map(<[u8]>::trim_ascii).find(|title| !title.is_empty()).unwrap_or_default();
    Some(LooseHunk { hunk, is_numbered: spans.is_some(), title })
}
