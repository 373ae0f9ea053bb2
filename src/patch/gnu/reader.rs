//! Reads hunks as GNU patch does, forgiving the damage that mail and editors do.

use std::borrow::Cow;

use super::header::{Format, Header, split_indent};
use crate::patch::Rejection;
use crate::patch::hunk::{Cursor, Hunk, Line, Role, Span, without_ending};

/// How many blank lines may be missing from the end of a patch.
const LOST_BLANK_LINES: usize = 3;

pub struct Reader<'a, 'c> {
    cursor: &'c mut Cursor<'a>,
    format: Format,
    indent: usize,
    strips_cr: bool,
    /// Where the line last read began.
    last: Cursor<'a>,
}

/// A hunk whose starts are those of its first lines, even on a side with none, and the text after its `@@`.
pub type Titled<'a> = (Hunk<'a>, Vec<u8>);

/// One half of a context hunk: each line's marker and text.
type Half = Vec<(u8, Vec<u8>)>;

impl<'a, 'c> Reader<'a, 'c> {
    pub fn new(cursor: &'c mut Cursor<'a>, header: &Header) -> Self {
        Self { last: *cursor, cursor, format: header.format, indent: header.indent, strips_cr: header.strips_cr }
    }

    pub fn next_hunk(&mut self) -> Result<Option<Titled<'a>>, Rejection> {
        let start = *self.cursor;
        let titled = match (self.format, self.line()) {
            (Format::Unified, Some(line)) if line.starts_with(b"@@ -") => self.unified(&line)?,
            (Format::Context, Some(line)) if line.starts_with(b"********") => (self.context()?, Vec::new()),
            _ => {
                *self.cursor = start;
                return Ok(None);
            }
        };
        if titled.0.changes_something() { Ok(Some(titled)) } else { Err(Rejection::idle_hunk()) }
    }

    /// Comments are skipped, and a last line with no newline is lost.
    fn line(&mut self) -> Option<Cow<'a, [u8]>> {
        loop {
            let at = *self.cursor;
            let line = split_indent(self.cursor.take(), self.indent).1;
            if !at.rest.is_empty() || self.last.peek().ends_with(b"\n") {
                self.last = at;
            }
            match line {
                [b'#', .., b'\n'] => {}
                [text @ .., b'\r', b'\n'] if self.strips_cr => return Some([text, b"\n"].concat().into()),
                [.., b'\n'] => return Some(line.into()),
                _ => return None,
            }
        }
    }

    fn skip_no_newline_mark(&mut self) -> bool {
        self.cursor.rest.starts_with(b"\\") && !self.cursor.take().is_empty()
    }

    fn unified(&mut self, header: &[u8]) -> Result<Titled<'a>, Rejection> {
        let (mut old, mut new, title) = unified_header(header).ok_or_else(|| Rejection::bad_header(self.last))?;
        let first = |span: Span| span.start + usize::from(span.count == 0);
        let mut hunk = Hunk { old_start: first(old), new_start: first(new), lines: Vec::new() };
        while old.count > 0 || new.count > 0 {
            let text = self.line().or((new.count <= LOST_BLANK_LINES).then_some(Cow::Borrowed(b"\n")));
            let at = self.last;
            let bad = || Rejection::bad_body(at);
            let mut line = text.and_then(body_line).ok_or_else(bad)?;
            let (is_old, is_new) = (line.role != Role::Added, line.role != Role::Removed);
            old.count = old.count.checked_sub(is_old.into()).ok_or_else(bad)?;
            new.count = new.count.checked_sub(is_new.into()).ok_or_else(bad)?;
            if is_old && old.count == 0 && self.skip_no_newline_mark() {
                line.drop_newline();
            }
            if is_new && new.count == 0 && self.skip_no_newline_mark() && !is_old {
                line.drop_newline();
            }
            hunk.lines.push(line);
        }
        Ok((hunk, title.to_vec()))
    }

    /// The output of `diff -c`. A half with no changes of its own is left out.
    fn context(&mut self) -> Result<Hunk<'a>, Rejection> {
        let (old_start, old) = self.half(b"*** ", b'-', true)?;
        let is_optional = !old.is_empty() && old.iter().all(|(marker, _)| *marker != b'!');
        let (new_start, new) = self.half(b"--- ", b'+', is_optional)?;
        let (old_is_implied, new_is_implied) = (old.is_empty(), new.is_empty());
        let (mut old, mut new) = (old.into_iter().peekable(), new.into_iter().peekable());
        let disagreement = || Rejection::new("the two halves of the context hunk do not agree");
        let mut lines = Vec::new();
        loop {
            let mut is_replaced = [false; 2];
            for ((half, role), is_replaced) in
                [(&mut old, Role::Removed), (&mut new, Role::Added)].into_iter().zip(&mut is_replaced)
            {
                while let Some((marker, text)) = half.next_if(|(marker, _)| *marker != b' ') {
                    *is_replaced |= marker == b'!';
                    lines.push(Line { role, text: text.into() });
                }
            }
            let text = match (old.next(), new.next()) {
                _ if matches!(is_replaced, [true, false] | [false, true]) => return Err(disagreement()),
                (None, None) => break,
                (Some((_, text)), Some(_)) => text,
                (Some((_, text)), None) if new_is_implied => text,
                (None, Some((_, text))) if old_is_implied => text,
                _ => return Err(disagreement()),
            };
            lines.push(Line { role: Role::Context, text: text.into() });
        }
        let mut hunk = Hunk { old_start, new_start, lines };
        hunk.old_start += usize::from(hunk.old_lines().is_empty());
        hunk.new_start += usize::from(hunk.new_lines().is_empty());
        Ok(hunk)
    }

    fn half(&mut self, prefix: &[u8], own_marker: u8, is_optional: bool) -> Result<(usize, Half), Rejection> {
        let header = self.line().unwrap_or_default();
        let Some((range, _)) = header.strip_prefix(prefix).and_then(Span::read) else {
            return Err(Rejection::bad_body(self.last));
        };
        // The second number is the last line's here, not a count.
        let count =
            if header.contains(&b',') { (range.count + 1).saturating_sub(range.start) } else { range.start.min(1) };
        let mut half = Half::new();
        while half.len() < count {
            let before = *self.cursor;
            match self.line().as_deref() {
                Some([marker, b' ' | b'\t', text @ ..]) if [b' ', b'!', own_marker].contains(marker) => {
                    half.push((*marker, text.to_vec()));
                }
                Some([marker, b'\n']) if [b' ', b'!', own_marker].contains(marker) => {
                    half.push((*marker, b"\n".into()))
                }
                Some(b"\n") => half.push((b' ', b"\n".into())),
                _ if half.is_empty() && is_optional => {
                    *self.cursor = before;
                    break;
                }
                Some([marker, text @ ..]) if [b' ', b'!', own_marker].contains(marker) && !text.starts_with(b"-- ") => {
                    half.push((*marker, text.to_vec()));
                }
                None if count - half.len() <= LOST_BLANK_LINES => half.push((b' ', b"\n".into())),
                _ => return Err(Rejection::bad_body(self.last)),
            }
        }
        if let Some((_, text)) = half.last_mut()
            && self.skip_no_newline_mark()
        {
            text.pop();
        }
        Ok((range.start, half))
    }
}

fn unified_header(line: &[u8]) -> Option<(Span, Span, &[u8])> {
    let (old, rest) = Span::read(line.strip_prefix(b"@@ -")?)?;
    let (new, rest) = Span::read(rest.strip_prefix(b" +").or(rest.strip_prefix(b"+"))?)?;
    let rest = rest.strip_prefix(b" @").or(rest.strip_prefix(b"@"))?;
    let title = rest.strip_prefix(b"@").filter(|title| title.starts_with(b" ")).unwrap_or_default();
    Some((old, new, title.strip_suffix(b"\n").unwrap_or(without_ending(title))))
}

fn body_line(text: Cow<[u8]>) -> Option<Line> {
    let role = match text.first()? {
        // A context line that lost its leading space.
        b'\t' | b'\n' => return Some(Line { role: Role::Context, text }),
        b'=' => Role::Context,
        marker => Role::of(*marker)?,
    };
    let text = match text {
        Cow::Borrowed(text) => Cow::Borrowed(text.get(1..)?),
        Cow::Owned(text) => Cow::Owned(text.get(1..)?.to_vec()),
    };
    Some(Line { role, text })
}
