//! Our changes to other people's source, as replacements that must each match exactly once.
//!
//! `@@ PATH` picks a file. A run of `-` lines is the text to find and the `+` lines after it replace it.
//! Any other line is a comment, and ends the replacement before it.

use bstr::ByteSlice;

use super::embedded;
use super::sources::FileMap;
use crate::base::{Context, Error, Result};

/// Applies the edits in this file of `runtimes/`.
pub fn apply(name: &str, files: &mut FileMap) -> Result<()> {
    apply_text(embedded::text(name)?, files).context(format_args!("applying runtimes/{name}"))
}

fn apply_text(edits: &str, files: &mut FileMap) -> Result<()> {
    let (mut path, mut old, mut new) = ("", Vec::new(), Vec::new());
    for (index, line) in edits.lines().chain([""]).enumerate() {
        if let Some(text) = line.strip_prefix('-') {
            old.push(text);
        } else if let Some(text) = line.strip_prefix('+') {
            new.push(text);
        } else {
            if !(old.is_empty() && new.is_empty()) {
                let first_line = index + 1 - old.len() - new.len();
                replace(files, path, &old.join("\n"), &new.join("\n")).context(format_args!("line {first_line}"))?;
                (old, new) = Default::default();
            }
            path = line.strip_prefix("@@ ").unwrap_or(path);
        }
    }
    Ok(())
}

fn replace(files: &mut FileMap, path: &str, old: &str, new: &str) -> Result<()> {
    let file = files.get_mut(path.as_bytes()).ok_or_else(|| Error::harness(format!("there is no file {path:?}")))?;
    match file.content.find_iter(old).count() {
        1 => file.content = file.content.replace(old, new).into(),
        count => return Err(Error::harness(format!("{path} holds the text {count} times, not once"))),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::File;

    fn edit(edits: &str) -> Result<String> {
        let mut files = FileMap::from([("a.c".into(), File::regular("one\ntwo\nthree two\n"))]);
        apply_text(edits, &mut files)?;
        Ok(files.values().map(|file| file.content.to_str_lossy()).collect())
    }

    #[test]
    fn replaces_runs_of_lines_and_parts_of_lines() {
        let edited = edit("@@ a.c\nWhy.\n-one\n-two\n+1\n\n-three\n+3\n+three").unwrap();
        assert_eq!(edited, "1\n3\nthree two\n");
    }

    #[test]
    fn text_that_is_not_there_exactly_once_is_an_error() {
        let message = |edits| edit(edits).unwrap_err().to_string();
        assert_eq!(message("@@ a.c\n-two\n+2\n"), "line 2: a.c holds the text 2 times, not once");
        assert_eq!(message("@@ a.c\n\n-four\n+4\n"), "line 3: a.c holds the text 0 times, not once");
        assert_eq!(message("@@ b.c\n-one\n+1\n"), "line 2: there is no file \"b.c\"");
    }
}
