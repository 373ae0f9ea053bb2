//! `--repair`: rewrites a diff whose meaning is clear though its form is wrong. It never chooses between two places.

mod place;
mod read;

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};

use super::budget::Work;
use super::hunk::{self, Role, without_ending};
use super::names;
use super::workdir::Workdir;
use crate::tree::{File, Tree};
use read::{Part, Section};

const FINAL_NEWLINE: &str = "repaired_final_newline";
const COUNTS: &str = "repaired_hunk_counts";
const HEADER: &str = "repaired_hunk_header";
const ENDINGS: &str = "repaired_line_endings";
const PREFIX: &str = "repaired_path_prefix";

type Repairs = BTreeSet<&'static str>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repaired {
    pub diff: BString,
    /// A flag code for each kind of repair made.
    pub repairs: Vec<&'static str>,
}

pub fn rewrite(tree: &Tree, diff: &[u8]) -> Work<Option<Repaired>> {
    let mut workdir = Workdir::new(tree);
    workdir.budget.admit(diff)?;
    let (mut diff, mut repairs) = (diff.to_vec(), Repairs::new());
    if !diff.ends_with(b"\n") {
        // Trimming took the whole of a CRLF, if the line before has one.
        let had_crlf = diff.rsplit_once_str("\n").is_some_and(|(before, _)| before.ends_with(b"\r"));
        diff.extend(if had_crlf && !diff.ends_with(b"\r") { "\r\n" } else { "\n" }.bytes());
        repairs.insert(FINAL_NEWLINE);
    }
    // Git never ends a header in CRLF, so the whole text was converted.
    if diff.lines_with_terminator().find(|line| line.starts_with(b"+++ ")).is_some_and(|line| line.ends_with(b"\r\n")) {
        diff = diff.replace("\r\n", "\n");
        repairs.insert(ENDINGS);
    }
    let Some(parts) = read::read(&diff, &mut repairs) else { return Ok(None) };
    let mut out = Vec::new();
    for part in parts {
        match part {
            Part::Verbatim(text) => out.extend_from_slice(text),
            Part::Edit(section) => match rewrite_section(&mut workdir, &section, &mut repairs)? {
                Some(text) => out.extend(text),
                None => return Ok(None),
            },
        }
    }
    let diff = Some(BString::from(out)).filter(|diff| !diff.is_empty() && !repairs.is_empty());
    Ok(diff.map(|diff| Repaired { diff, repairs: repairs.into_iter().collect() }))
}

/// Also makes the change in `workdir`, for later sections on the same file.
fn rewrite_section(workdir: &mut Workdir, section: &Section, repairs: &mut Repairs) -> Work<Option<Vec<u8>>> {
    let Some((old_path, new_path)) = paths(workdir, section, repairs)? else { return Ok(None) };
    let old = if section.old.is_some() { workdir.get(&old_path)? } else { None };
    let budget = workdir.budget.clone();
    let file = hunk::split(old.as_ref().map(|file| &*file.content).unwrap_or_default(), &budget)?;
    budget.bytes(file.len() * size_of::<hunk::Line>())?;
    let Some(lines) = place::weave(&file, &section.hunks, repairs, &budget)? else { return Ok(None) };
    if section.hunks.is_empty() {
        return Ok(None);
    }

    let [a, b] =
        [("a/", &old_path), ("b/", &new_path)].map(|(prefix, path)| names::quote(&[prefix.as_bytes(), path].concat()));
    let mut out = format!("diff --git {a} {b}\n").into_bytes();
    section.git_fields.iter().for_each(|line| out.extend([without_ending(line), b"\n"].concat()));
    let states = |field: &str| section.git_fields.iter().any(|line| line.starts_with(field.as_bytes()));
    if old.is_none() && !states("new file mode ") {
        out.extend(b"new file mode 100644\n");
    } else if section.new.is_none() && !states("deleted file mode ") {
        out.extend(b"deleted file mode 100644\n");
    }
    let (a, b) = (old.as_ref().map_or("/dev/null", |_| &a), section.new.as_ref().map_or("/dev/null", |_| &b));
    out.extend(format!("--- {a}\n+++ {b}\n").bytes());
    place::write_hunks(&mut out, &lines);

    let kept = lines.iter().filter(|line| line.role != Role::Removed);
    workdir.write(&new_path, File::regular(bstr::concat(kept.map(|line| &line.text))))?;
    Ok(Some(out))
}

/// The old and new paths in the tree, unless the names could mean two files.
fn paths(workdir: &Workdir, section: &Section, repairs: &mut Repairs) -> Work<Option<(BString, BString)>> {
    let (Some(old), Some(new)) =
        (section.old.as_ref().or(section.new.as_ref()), section.new.as_ref().or(section.old.as_ref()))
    else {
        return Ok(None);
    };
    let stripped = |name: &BString| name.split_once_str("/").map(|(_, rest)| BString::from(rest));
    let has_prefix = |name: &BString| name.starts_with(b"a/") || name.starts_with(b"b/");
    let whole = |name: &BString| BString::from(name.strip_prefix(b"./").unwrap_or(name));
    let exists = |path: Option<BString>| path.map_or(Ok(false), |path| workdir.get(&path).map(|file| file.is_some()));

    let strips = match (exists(stripped(old))?, exists(Some(whole(old)))?) {
        _ if section.old.is_none() => has_prefix(new),
        _ if has_prefix(old) && has_prefix(new) && old.first() != new.first() => true,
        (true, true) if stripped(old) != Some(whole(old)) => return Ok(None),
        (false, false) => has_prefix(old),
        (strips, _) => strips,
    };
    let strips_new = if old.first() == new.first() { strips } else { has_prefix(new) || strips && !has_prefix(old) };
    repairs.extend((!strips || !strips_new).then_some(PREFIX));
    let path = |name, strips| if strips { stripped(name) } else { Some(whole(name)) };
    let is_move = section.git_fields.iter().any(|line| line.starts_with(b"rename ") || line.starts_with(b"copy "));
    Ok(path(old, strips).zip(path(new, strips_new)).filter(|(old, new)| old == new || is_move))
}
