//! What a patch did to a tree.

use std::collections::BTreeSet;

use bytes::Bytes;

use crate::base::Result;
use crate::tree::{File, Kind, Tree};

/// A file that differs. Its content is `None` on the side where it is absent, or is a link.
pub struct Change {
    pub path: String,
    pub before: Option<Bytes>,
    pub after: Option<Bytes>,
}

/// `patched` was made from `base`. Files whose names are not text are left out, since Python cannot import them.
pub fn between(base: &Tree, patched: &Tree) -> Result<Vec<Change>> {
    let paths: BTreeSet<_> = base.edits().keys().chain(patched.edits().keys()).collect();
    let content = |file: Option<File>| file.filter(|file| file.kind != Kind::Symlink).map(|file| file.content);
    let mut changes = Vec::new();
    for path in paths.into_iter().filter_map(|path| str::from_utf8(path).ok()) {
        let (before, after) = (base.get(path)?, patched.get(path)?);
        if before != after {
            changes.push(Change { path: path.to_owned(), before: content(before), after: content(after) });
        }
    }
    Ok(changes)
}

impl Change {
    /// The functions and classes, as they were, that the changed lines are in.
    pub fn definitions(&self) -> BTreeSet<String> {
        let [before, after] =
            [&self.before, &self.after].map(|side| String::from_utf8_lossy(side.as_deref().unwrap_or_default()));
        let lines: Vec<_> = before.lines().collect();
        let diff = diffy::DiffOptions::new().set_context_len(0).create_patch(&before, &after);
        let around = |hunk: &diffy::Hunk<'_, str>| enclosing(&lines[..hunk.old_range().start().min(lines.len())]);
        diff.hunks().iter().flat_map(around).collect()
    }
}

/// The names of the definitions that the last of `lines` is in, or is the first line of.
fn enclosing(lines: &[&str]) -> Vec<String> {
    let (mut names, mut depth) = (Vec::new(), usize::MAX);
    for line in lines.iter().rev() {
        let code = line.trim_start();
        let indent = line.len() - code.len();
        // A `)` can end a long signature at the depth of its `def`.
        if code.is_empty() || code.starts_with(['#', ')']) || indent >= depth {
            continue;
        }
        depth = indent;
        let header = ["def ", "async def ", "class "].iter().find_map(|keyword| code.strip_prefix(keyword));
        let name = header.and_then(|rest| rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next());
        names.extend(name.filter(|name| !name.is_empty() && !name.starts_with("__")).map(str::to_owned));
    }
    names
}
