//! Finds the next file's header as GNU patch does: it gathers hints from any lines until a hunk begins.

use std::sync::LazyLock;

use bstr::{BString, ByteSlice};
use regex::bytes::Regex;

use crate::patch::hunk::{Cursor, Span, without_ending};
use crate::patch::names;

const EMPTY_BLOB: &[u8] = b"e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";

static ED_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)^(?:\d*[ai]|(?:\d+(?:,\d+)?)?(?:[cd]|s/\.//))[ \t]*\n").expect("the pattern is valid")
});
static RANGE_COMMAND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)^\d[\d,]*[acd][\d,]*[ \t]*\r?\n").expect("the pattern is valid"));

/// What the header claims of a file, before or after.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Claim {
    #[default]
    Nothing,
    Empty,
    Absent,
}

#[derive(Debug, Clone, Default)]
pub struct Name {
    /// With its first folder stripped.
    pub path: Option<BString>,
    /// What follows the name on its line.
    pub stamp: BString,
    /// The line named `/dev/null`, or a date in 1970.
    is_null: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Side {
    pub name: Name,
    pub mode: Option<u32>,
    pub claim: Claim,
    renamed: bool,
    copied: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Unified,
    Context,
    Binary,
    /// An ed script, or the output of `diff` with no options.
    Commands,
}

#[derive(Debug, Default)]
pub struct Header {
    pub old: Side,
    pub new: Side,
    /// From an `Index:` line.
    pub index: Name,
    /// The last name as it was written, for messages.
    pub written: BString,
    pub format: Format,
    pub is_git: bool,
    /// It held git's `Binary files ... differ`.
    pub is_binary_stub: bool,
    /// Columns to drop from each line of the hunks.
    pub indent: usize,
    pub strips_cr: bool,
    has_name_line: bool,
    /// It says enough to make a section even with no hunks.
    has_git_fields: bool,
}

/// What a search for a header came to.
pub struct Search<'a> {
    pub header: Option<Header>,
    /// The first line on the way that looks like the start of a hunk, and is not read as one.
    pub skipped_hunk: Option<Cursor<'a>>,
    /// The last name on the way.
    pub name: Option<BString>,
}

impl Header {
    pub fn is_rename(&self) -> bool {
        self.old.renamed && self.new.renamed
    }

    pub fn is_copy(&self) -> bool {
        self.old.copied && self.new.copied
    }

    /// Leaves `cursor` at the first hunk, or at the next section if there is none.
    pub fn find<'a>(cursor: &mut Cursor<'a>) -> Search<'a> {
        let (mut header, mut skipped_hunk) = (Self::default(), None);
        let mut stars: Option<(Cursor, usize)> = None;
        let (mut has_command, mut follows_range) = (false, false);
        let found = loop {
            let line = cursor.peek();
            let (indent, text) = split_indent(line, usize::MAX);
            let is_end = !line.ends_with(b"\n");
            if has_command && (is_end || text == b".\n") || follows_range && matches!(text, [b'<' | b'>', b' ', ..]) {
                header.format = Format::Commands;
                break true;
            }
            if is_end {
                break header.has_git_fields;
            }
            has_command |= header.has_name_line && ED_COMMAND.is_match(text);
            follows_range = header.has_name_line && RANGE_COMMAND.is_match(text);
            if text.starts_with(b"diff --git ") && header.has_git_fields {
                break true;
            }
            if header.is_git && text.starts_with(b"GIT binary patch") {
                header.format = Format::Binary;
                break true;
            }
            if header.has_name_line && text.starts_with(b"@@ -") {
                header.begin_unified(text, indent);
                break true;
            }
            if let Some((start, _)) = stars.filter(|(_, column)| *column == indent && text.starts_with(b"*** ")) {
                header.begin_context(text, indent);
                *cursor = start;
                break true;
            }
            if text.starts_with(b"@@") {
                skipped_hunk.get_or_insert(*cursor);
            }
            header.read_hint(text);
            stars = (header.has_name_line && text.starts_with(b"********")).then_some((*cursor, indent));
            cursor.take();
        };
        let name = header.old.name.path.clone().or(header.new.name.path.clone());
        Search { header: found.then_some(header), skipped_hunk, name }
    }

    fn begin_unified(&mut self, line: &[u8], indent: usize) {
        std::mem::swap(&mut self.old.name, &mut self.new.name);
        self.indent = indent;
        let mut fields = line.fields().skip(1);
        for (side, sign) in [(&mut self.old, b"-0"), (&mut self.new, b"+0")] {
            let rest = fields.next().and_then(|field| field.strip_prefix(sign));
            if rest.is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_digit)) {
                side.claim_no_lines();
            }
        }
    }

    fn begin_context(&mut self, line: &[u8], indent: usize) {
        (self.format, self.indent, self.strips_cr) = (Format::Context, indent, line.ends_with(b"\r\n"));
        if line.get(4..).and_then(Span::read).is_some_and(|(span, _)| span.start == 0) {
            self.old.claim_no_lines();
        }
    }

    /// Names are taken as a context diff means them, where `---` is the new file; a unified hunk swaps them.
    fn read_hint(&mut self, line: &[u8]) {
        let field = |name: &str| line.strip_prefix(name.as_bytes());
        let (slot, text) = if let Some(text) = field("*** ").or(field("+++ ")) {
            (&mut self.old.name, text)
        } else if let Some(text) = field("--- ") {
            (&mut self.new.name, text)
        } else if let Some(text) = field("Index:") {
            (&mut self.index, text)
        } else if let Some(text) = field("diff --git ") {
            (self.old.name.path, self.new.name.path) = title_names(text).unzip();
            (self.is_git, self.has_name_line) = (true, true);
            return;
        } else {
            self.has_git_fields |= self.is_git && self.read_git_field(line);
            return;
        };
        if let Some(written) = slot.read(text) {
            self.written = written;
        }
        self.has_name_line = true;
        if field("*** ").is_none() {
            self.strips_cr = line.ends_with(b"\r\n");
        }
    }

    fn read_git_field(&mut self, line: &[u8]) -> bool {
        let field = |name: &str| line.strip_prefix(name.as_bytes());
        if let Some(text) = field("index ") {
            return self.read_index(text).is_some();
        } else if let Some(text) = field("old mode ") {
            self.old.mode = read_mode(text);
        } else if let Some(text) = field("new mode ") {
            self.new.mode = read_mode(text);
        } else if let Some(text) = field("deleted file mode ") {
            (self.old.mode, self.new.claim) = (read_mode(text), Claim::Absent);
        } else if let Some(text) = field("new file mode ") {
            (self.new.mode, self.old.claim) = (read_mode(text), Claim::Absent);
        } else if field("rename from ").is_some() {
            self.old.renamed = true;
        } else if field("rename to ").is_some() {
            self.new.renamed = true;
        } else if field("copy from ").is_some() {
            self.old.copied = true;
        } else if field("copy to ").is_some() {
            self.new.copied = true;
        } else {
            self.is_binary_stub |= field("Binary files ").is_some();
            return false;
        }
        true
    }

    fn read_index(&mut self, text: &[u8]) -> Option<()> {
        let (ids, mode) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
        let claim = |id: &[u8]| match id {
            _ if id.is_empty() || !id.iter().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')) => None,
            _ if id.iter().all(|digit| *digit == b'0') => Some(Claim::Absent),
            _ if EMPTY_BLOB.starts_with(id) => Some(Claim::Empty),
            _ => Some(Claim::Nothing),
        };
        let (old, new) = ids.split_once_str("..")?;
        (self.old.claim, self.new.claim) = (claim(old)?, claim(new)?);
        if !mode.trim_ascii().is_empty() {
            (self.old.mode, self.new.mode) = (read_mode(mode), read_mode(mode));
        }
        Some(())
    }
}

impl Side {
    pub fn claim_no_lines(&mut self) {
        self.claim = if self.name.is_null { Claim::Absent } else { Claim::Empty };
    }
}

impl Name {
    /// Gives the name as written. One that is `/dev/null`, or has no folder to strip, leaves an earlier one in place.
    fn read(&mut self, text: &[u8]) -> Option<BString> {
        let text = text.trim_ascii_start();
        // Only a tab after it lets a name hold spaces.
        let (written, rest) = match text.find_byte(b'\t').filter(|_| !text.starts_with(b"\"")) {
            Some(tab) => {
                let (name, rest) = text.split_at(text.split_at(tab).0.trim_ascii_end().len());
                (name.into(), rest)
            }
            None => read_word(text)?,
        };
        if written == "/dev/null" {
            self.is_null = true;
            return None;
        }
        if let Some(path) = strip_folder(&written) {
            // The stamp is in local time, so any hour that some time zone calls the start of 1970 counts.
            let is_null =
                names::stamp_seconds(rest).is_some_and(|seconds| (-25 * 3600 + 1..26 * 3600).contains(&seconds));
            *self = Self { path: Some(path), stamp: without_ending(rest).into(), is_null };
        }
        Some(written)
    }
}

/// Drops up to `limit` columns of indentation, and says how many that was. `X` counts, as in shell archives.
pub fn split_indent(mut line: &[u8], limit: usize) -> (usize, &[u8]) {
    let mut column = 0;
    while column < limit {
        (column, line) = match line {
            [b' ' | b'X', rest @ ..] => (column + 1, rest),
            [b'\t', rest @ ..] => ((column / 8 + 1) * 8, rest),
            _ => break,
        };
    }
    (column, line)
}

fn title_names(text: &[u8]) -> Option<(BString, BString)> {
    let (old, rest) = read_word(text.trim_ascii_start())?;
    let (new, rest) = read_word(rest.trim_ascii_start())?;
    rest.trim_ascii().is_empty().then_some((strip_folder(&old)?, strip_folder(&new)?))
}

fn read_word(text: &[u8]) -> Option<(BString, &[u8])> {
    if text.starts_with(b"\"") {
        return names::unquote(text);
    }
    let (word, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()));
    Some((word.into(), rest))
}

/// `-p1`
fn strip_folder(name: &[u8]) -> Option<BString> {
    let rest = name.split_once_str("/")?.1.trim_start_with(|character| character == '/');
    (!rest.is_empty()).then(|| rest.into())
}

fn read_mode(text: &[u8]) -> Option<u32> {
    let digits = without_ending(text.trim_ascii_start());
    u32::from_str_radix(digits.to_str().ok()?, 8).ok().filter(|mode| digits.len() == 6 && *mode != 0)
}
