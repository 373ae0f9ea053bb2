//! Cuts a diff into sections as git does: text between them is skipped, but a hunk must be exactly as its header says.

use super::binary::Block;
use super::header::{Action, Header, Headers};
use crate::patch::Rejection;
use crate::patch::budget::Work;
use crate::patch::hunk::{Cursor, Hunk, Line, Role, Span};

/// The part of a diff that is about one file.
#[derive(Debug, Clone)]
pub struct Section<'a> {
    pub(super) header: Header<'a>,
    pub(super) body: Body<'a>,
    /// The number of a line that follows the last hunk and looks like a change.
    pub(super) unread_change: Option<usize>,
}

#[derive(Debug, Clone)]
pub enum Body<'a> {
    /// Each with its text, which `--reject` saves.
    Hunks(Vec<(Hunk<'a>, &'a [u8])>),
    /// `Binary files ... differ` has neither block.
    Binary { forward: Option<Block>, backward: Option<Block> },
}

impl Section<'_> {
    pub fn paths(&self) -> impl Iterator<Item = &[u8]> {
        [&self.header.old.path, &self.header.new.path].into_iter().flatten().map(|path| path.as_slice())
    }

    pub(super) fn path(&self) -> &[u8] {
        self.paths().next().unwrap_or_default()
    }

    pub(super) fn hunks(&self) -> &[(Hunk<'_>, &[u8])] {
        match &self.body {
            Body::Hunks(hunks) => hunks,
            Body::Binary { .. } => &[],
        }
    }

    /// Whether a plain header's edit could as well be the creation (no old lines) or emptying (no new lines) of a file.
    pub(super) fn has_only(&self, role: Role) -> bool {
        self.header.is_plain
            && self.header.action == Action::Edit
            && matches!(self.hunks(), [(hunk, _)] if hunk.lines.iter().all(|line| line.role == role))
    }

    pub(super) fn reversed(&self) -> Self {
        let mut header = self.header.clone();
        std::mem::swap(&mut header.old, &mut header.new);
        header.action = match header.action {
            Action::Create => Action::Delete,
            Action::Delete => Action::Create,
            other => other,
        };
        // A mode on the `index` line alone is that of both sides.
        if header.old.mode.is_none() && header.action != Action::Create {
            std::mem::swap(&mut header.old.mode, &mut header.new.mode);
        }
        let body = match &self.body {
            Body::Hunks(hunks) => Body::Hunks(hunks.iter().map(|(hunk, text)| (hunk.reversed(), *text)).collect()),
            Body::Binary { forward, backward } => Body::Binary { forward: backward.clone(), backward: forward.clone() },
        };
        Self { header, body, unread_change: None }
    }
}

pub fn parse(diff: &[u8]) -> Work<Vec<Section<'_>>> {
    let (mut cursor, mut headers, mut sections) = (Cursor::new(diff), Headers::default(), Vec::new());
    while let Some(header) = find_header(&mut cursor, &mut headers)? {
        let path = header.old.path.clone().or(header.new.path.clone()).unwrap_or_default();
        let Some(body) = read_body(&mut cursor, &header).map_err(|rejection| rejection.in_file(&path))? else {
            // Git reads no further than damaged binary data, yet applies what came before it.
            if sections.is_empty() {
                return Err(Rejection::of(&path, "the binary data is damaged").into());
            }
            break;
        };
        let next = cursor.peek();
        let is_change = matches!(next, [b'+' | b'-', ..]) && !next.starts_with(b"--- ") && next != b"-- \n";
        sections.push(Section { header, body, unread_change: is_change.then_some(cursor.number) });
    }
    if sections.is_empty() { Err(Rejection::no_diff().into()) } else { Ok(sections) }
}

fn find_header<'a>(cursor: &mut Cursor<'a>, headers: &mut Headers) -> Result<Option<Header<'a>>, Rejection> {
    while !cursor.rest.is_empty() {
        let mut ahead = *cursor;
        let line = ahead.take();
        if line.ends_with(b"\n") && Span::read_header(line).is_some() {
            return Err(Rejection::at_line(*cursor, "follows neither a file's header nor a hunk with correct counts"));
        }
        if line.starts_with(b"diff --git ") && ahead.rest.len() >= 6 {
            if let Some(header) = headers.read_git(cursor)? {
                return Ok(Some(header));
            }
        } else if line.starts_with(b"--- ") && ahead.take().starts_with(b"+++ ") && ahead.rest.starts_with(b"@@ -") {
            return headers.read_plain(cursor).map(Some);
        } else {
            cursor.take();
        }
    }
    Ok(None)
}

/// Gives nothing for damaged binary data.
fn read_body<'a>(cursor: &mut Cursor<'a>, header: &Header) -> Result<Option<Body<'a>>, Rejection> {
    let mut hunks = Vec::new();
    while cursor.rest.len() > 4 && cursor.rest.starts_with(b"@@ -") {
        let start = *cursor;
        let hunk = read_hunk(cursor).map_err(|rejection| rejection.in_hunk(hunks.len() + 1))?;
        if header.action == Action::Create && !hunk.old_lines().is_empty() {
            return Err(Rejection::new("a new file cannot have old lines").in_hunk(hunks.len() + 1));
        }
        if header.action == Action::Delete && !hunk.new_lines().is_empty() {
            return Err(Rejection::new("a deleted file cannot keep lines").in_hunk(hunks.len() + 1));
        }
        hunks.push((hunk, cursor.since(start)));
    }
    if !hunks.is_empty() {
        return Ok(Some(Body::Hunks(hunks)));
    }
    let line = cursor.peek();
    if line == b"GIT binary patch\n" {
        cursor.take();
        let Some(Some(forward)) = Block::read(cursor) else { return Ok(None) };
        return Ok(Block::read(cursor).map(|backward| Body::Binary { forward: Some(forward), backward }));
    }
    if line.ends_with(b" differ\n") && (line.starts_with(b"Binary files ") || line.starts_with(b"Files ")) {
        cursor.take();
        return Ok(Some(Body::Binary { forward: None, backward: None }));
    }
    let changes_mode = matches!((header.old.mode, header.new.mode), (Some(old), Some(new)) if old != new);
    if header.action == Action::Edit && !changes_mode {
        return Err(Rejection::bad_header(*cursor));
    }
    Ok(Some(Body::Hunks(hunks)))
}

fn read_hunk<'a>(cursor: &mut Cursor<'a>) -> Result<Hunk<'a>, Rejection> {
    let (mut old, mut new) = Span::read_header(cursor.peek()).ok_or_else(|| Rejection::bad_header(*cursor))?;
    cursor.take();
    let mut hunk = Hunk { old_start: old.start, new_start: new.start, lines: Vec::new() };
    while old.count > 0 || new.count > 0 {
        let at = *cursor;
        let bad = || Rejection::bad_body(at);
        let (role, text) = match cursor.take() {
            line @ [b'\\', b' ', .., b'\n'] if line.len() >= 12 => continue,
            line @ b"\n" => (Role::Context, line),
            [marker, text @ ..] if text.ends_with(b"\n") => (Role::of(*marker).ok_or_else(bad)?, text),
            _ => return Err(bad()),
        };
        old.count = old.count.checked_sub(usize::from(role != Role::Added)).ok_or_else(bad)?;
        new.count = new.count.checked_sub(usize::from(role != Role::Removed)).ok_or_else(bad)?;
        let mut line = Line { role, text: text.into() };
        if cursor.rest.starts_with(b"\\ ") && cursor.rest.len() > 12 {
            line.drop_newline();
        }
        hunk.lines.push(line);
    }
    if cursor.rest.starts_with(b"\\ ") && cursor.rest.len() > 12 {
        cursor.take();
    }
    if hunk.changes_something() { Ok(hunk) } else { Err(Rejection::idle_hunk()) }
}
