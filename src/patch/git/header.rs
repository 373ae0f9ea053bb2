//! The two kinds of file header that git reads: its own, and a plain `---` and `+++` pair.

use bstr::{BString, ByteSlice};

use crate::patch::hunk::Cursor;
use crate::patch::{Rejection, names};
use crate::tree::Kind;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Of(Kind),
    Submodule,
}

impl Mode {
    pub fn same_type(self, other: Self) -> bool {
        let is_regular = |mode| matches!(mode, Self::Of(Kind::File | Kind::Executable));
        self == other || is_regular(self) && is_regular(other)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    Edit,
    Create,
    Delete,
    Rename,
    Copy,
}

/// What a header says of the file before, or after.
#[derive(Debug, Clone, Default)]
pub struct Side<'a> {
    pub path: Option<BString>,
    pub mode: Option<Mode>,
    /// The start of the blob's id, in hex.
    pub blob: &'a [u8],
}

#[derive(Debug, Clone, Default)]
pub struct Header<'a> {
    pub action: Action,
    pub old: Side<'a>,
    pub new: Side<'a>,
    /// It had no `diff --git` line, so an edit of a missing file may mean to create it.
    pub is_plain: bool,
}

/// Reads headers, and keeps what git carries from one to the next.
#[derive(Default)]
pub struct Headers {
    /// A plain header had names with no folder, so from then on no `a/` is stripped.
    keeps_prefix: bool,
    /// The name from a `diff --git` line that nothing followed. The next git header must agree with it.
    dangling: Option<BString>,
}

impl Headers {
    /// Reads from a `diff --git` line on. Gives nothing if no other header line follows it.
    pub fn read_git<'a>(&mut self, cursor: &mut Cursor<'a>) -> Result<Option<Header<'a>>, Rejection> {
        let start = *cursor;
        let title = self.title_name(cursor.take().strip_prefix(b"diff --git ").unwrap_or_default());
        let mut header = Header::default();
        header.old.path = self.dangling.take();
        header.new.path = header.old.path.clone();
        while cursor.peek().ends_with(b"\n") {
            match self.read_field(cursor.peek(), title.as_ref(), &mut header) {
                Ok(true) => cursor.take(),
                Ok(false) => break,
                Err(problem) => return Err(Rejection::at_line(*cursor, problem)),
            };
        }
        if header.old.path.is_none() && header.new.path.is_none() {
            (header.old.path, header.new.path) = (title.clone(), title);
        }
        if header.old.path.is_none() && header.action != Action::Create
            || header.new.path.is_none() && header.action != Action::Delete
        {
            return Err(Rejection::at_line(start, "begins a header with no file name of the form `a/FILE b/FILE`"));
        }
        if cursor.number == start.number + 1 {
            self.dangling = header.old.path;
            return Ok(None);
        }
        Ok(Some(header))
    }

    /// Whether `line` belongs to the header.
    fn read_field<'a>(
        &self,
        line: &'a [u8],
        title: Option<&BString>,
        header: &mut Header<'a>,
    ) -> Result<bool, &'static str> {
        let field = |name: &str| line.strip_prefix(name.as_bytes());
        let moved = |text| find_name(text, true, b"\r\n");
        let mut action = None;
        if let Some(text) = field("--- ") {
            self.confirm_name(text, header.action == Action::Create, &mut header.old.path)?;
        } else if let Some(text) = field("+++ ") {
            self.confirm_name(text, header.action == Action::Delete, &mut header.new.path)?;
        } else if let Some(text) = field("old mode ") {
            header.old.mode = read_mode(text)?;
        } else if let Some(text) = field("new mode ") {
            header.new.mode = read_mode(text)?;
        } else if let Some(text) = field("deleted file mode ") {
            (action, header.old.path, header.old.mode) = (Some(Action::Delete), title.cloned(), read_mode(text)?);
        } else if let Some(text) = field("new file mode ") {
            (action, header.new.path, header.new.mode) = (Some(Action::Create), title.cloned(), read_mode(text)?);
        } else if let Some(text) = field("copy from ") {
            (action, header.old.path) = (Some(Action::Copy), moved(text));
        } else if let Some(text) = field("copy to ") {
            (action, header.new.path) = (Some(Action::Copy), moved(text));
        } else if let Some(text) = field("rename from ").or(field("rename old ")) {
            (action, header.old.path) = (Some(Action::Rename), moved(text));
        } else if let Some(text) = field("rename to ").or(field("rename new ")) {
            (action, header.new.path) = (Some(Action::Rename), moved(text));
        } else if let Some(text) = field("index ") {
            read_index(text, header)?;
        } else {
            return Ok(field("similarity index ").or(field("dissimilarity index ")).is_some());
        }
        match action {
            Some(action) if ![Action::Edit, action].contains(&header.action) => Err("contradicts an earlier line"),
            _ => {
                header.action = action.unwrap_or(header.action);
                Ok(true)
            }
        }
    }

    fn confirm_name(&self, text: &[u8], is_absent: bool, known: &mut Option<BString>) -> Result<(), &'static str> {
        let name = find_name(text, self.keeps_prefix, b"\t\r\n");
        match (is_absent, &*known) {
            (false, None) => *known = name,
            (false, Some(_)) if *known == name => {}
            (false, Some(_)) => return Err("names another file than the lines before it"),
            (true, None) if is_dev_null(text) => {}
            (true, _) => return Err("should name /dev/null"),
        }
        Ok(())
    }

    /// The name in `a/NAME b/NAME`. It may hold spaces, so it is known only if both halves agree.
    fn title_name(&self, text: &[u8]) -> Option<BString> {
        let text = text.strip_suffix(b"\n")?;
        let strip = |name: &[u8]| match name.starts_with(b"/") {
            true => None,
            false => strip_prefix(name, self.keeps_prefix).map(BString::from),
        };
        let second_name = |text: &[u8]| match names::unquote(text) {
            Some((name, _)) => strip(&name),
            None => strip(text),
        };
        if let Some((first, rest)) = names::unquote(text) {
            return strip(&first).filter(|first| Some(first) == second_name(rest.trim_ascii_start()).as_ref());
        }
        // Trying every space of a very long line would take quadratic time.
        let gaps = (0..text.len()).filter(|&at| matches!(text.get(at), Some(b' ' | b'\t'))).take(64);
        gaps.map(|at| text.split_at(at)).find_map(|(first, second)| {
            strip(first).filter(|first| Some(first) == second.get(1..).and_then(second_name).as_ref())
        })
    }

    /// Reads a `---` line and a `+++` line.
    pub fn read_plain<'a>(&mut self, cursor: &mut Cursor<'a>) -> Result<Header<'a>, Rejection> {
        let start = *cursor;
        let [old, new] = [cursor.take(), cursor.take()].map(|line| line.get(4..).unwrap_or_default());
        self.keeps_prefix |= !is_dev_null(new) && plain_name(new, true).is_some_and(|name| !name.contains(&b'/'));
        let [old_name, new_name] = [old, new].map(|text| plain_name(text, self.keeps_prefix));
        let (action, name) = if is_dev_null(old) {
            (Action::Create, new_name)
        } else if is_dev_null(new) {
            (Action::Delete, old_name)
        } else {
            // The shorter of `file` and `file.new`.
            let name = match (old_name, new_name) {
                (Some(old), Some(new)) if new.starts_with(&old) => Some(old),
                (old, new) => new.or(old),
            };
            match (is_dated_1970(old), is_dated_1970(new)) {
                (true, _) => (Action::Create, name),
                (_, true) => (Action::Delete, name),
                _ => (Action::Edit, name),
            }
        };
        let name = name.ok_or_else(|| Rejection::at_line(start, "names no file"))?;
        let dangling = self.dangling.take();
        let side = |absent| {
            let path = if action == absent { dangling.clone() } else { Some(name.clone()) };
            Side { path, ..Side::default() }
        };
        Ok(Header { action, old: side(Action::Create), new: side(Action::Delete), is_plain: true })
    }
}

fn read_index<'a>(text: &'a [u8], header: &mut Header<'a>) -> Result<(), &'static str> {
    let Some((old, rest)) = text.split_once_str(".") else { return Ok(()) };
    let Some(rest) = rest.strip_prefix(b".").filter(|_| old.len() <= 40) else { return Ok(()) };
    header.old.blob = old;
    let (new, mode) = rest.split_at(rest.find_byteset(" \n").unwrap_or(rest.len()));
    if new.len() <= 40 {
        header.new.blob = new;
        if mode.starts_with(b" ") {
            header.old.mode = read_mode(mode)?;
        }
    }
    Ok(())
}

fn read_mode(text: &[u8]) -> Result<Option<Mode>, &'static str> {
    let digits = text.fields().next().and_then(|digits| digits.to_str().ok());
    let bits = digits.and_then(|digits| u32::from_str_radix(digits, 8).ok()).ok_or("has no valid file mode")?;
    Ok(Some(match bits & 0o170_000 {
        0o100_000 if bits & 0o100 != 0 => Mode::Of(Kind::Executable),
        0o100_000 => Mode::Of(Kind::File),
        0o120_000 => Mode::Of(Kind::Symlink),
        0o040_000 => Mode::Of(Kind::Dir),
        _ => Mode::Submodule,
    }))
}

fn is_dev_null(text: &[u8]) -> bool {
    text.strip_prefix(b"/dev/null").and_then(<[u8]>::first).is_some_and(u8::is_ascii_whitespace)
}

fn is_dated_1970(text: &[u8]) -> bool {
    text.rsplit_once_str("\t").is_some_and(|(_, stamp)| {
        !stamp.ends_with(b"\r\n") && stamp.fields().count() == 3 && names::stamp_seconds(stamp) == Some(0)
    })
}

fn plain_name(text: &[u8], keeps_prefix: bool) -> Option<BString> {
    match names::before_stamp(text.strip_suffix(b"\n").unwrap_or(text)) {
        Some(name) => find_name(name, keeps_prefix, b""),
        None => find_name(text, keeps_prefix, b"\t\r\n"),
    }
}

fn find_name(text: &[u8], keeps_prefix: bool, terminators: &[u8]) -> Option<BString> {
    let written = match names::unquote(text) {
        Some((name, _)) => name,
        None => text.split_at(text.find_byteset(terminators).unwrap_or(text.len())).0.into(),
    };
    let mut name = strip_prefix(&written, keeps_prefix).filter(|name| !name.is_empty())?.to_vec();
    name.dedup_by(|next, previous| *next == b'/' && *previous == b'/');
    Some(name.into())
}

fn strip_prefix(name: &[u8], keeps_prefix: bool) -> Option<&[u8]> {
    if keeps_prefix { Some(name) } else { name.split_once_str("/").map(|(_, rest)| rest) }
}
