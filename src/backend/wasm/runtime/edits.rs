//! Our changes to other people's source, as replacements that must each match exactly once.
//!
//! `@@ PATH` picks a file, and any minor versions after the path say which Pythons the edits are for. A run of `-`
//! lines is the text to find and the `+` lines after it replace it. Any other line is a comment, and ends the
//! replacement before it.

use bstr::ByteSlice;

use super::embedded;
use super::sources::FileMap;
use crate::base::{Context, Error, Result};
use crate::env::PythonVersion;

pub struct Edit<'a> {
    /// Where it is written.
    place: String,
    pub path: &'a str,
    old: String,
    pub new: String,
}

/// The edits for this Python in all files of a folder of `runtimes/`.
pub fn read(folder: &str, python: PythonVersion) -> Result<Vec<Edit<'static>>> {
    let mut edits = Vec::new();
    for name in embedded::files(folder).into_keys().map(|name| format!("{folder}{name}")) {
        edits.extend(parse(&format!("runtimes/{name}"), embedded::text(&name)?, python));
    }
    Ok(edits)
}

pub fn parse<'a>(name: &str, text: &'a str, python: PythonVersion) -> Vec<Edit<'a>> {
    let (mut header, mut old, mut new, mut edits) = ("", Vec::new(), Vec::new(), Vec::new());
    for (index, line) in text.lines().chain([""]).enumerate() {
        if let Some(text) = line.strip_prefix('-') {
            old.push(text);
        } else if let Some(text) = line.strip_prefix('+') {
            new.push(text);
        } else {
            let (path, minors) = header.split_once(' ').unwrap_or((header, ""));
            let applies = minors.is_empty() || minors.split(' ').any(|minor| minor.parse() == Ok(python.0));
            if applies && !(old.is_empty() && new.is_empty()) {
                let place = format!("{name}:{}", index + 1 - old.len() - new.len());
                edits.push(Edit { place, path, old: old.join("\n"), new: new.join("\n") });
            }
            (old, new) = Default::default();
            header = line.strip_prefix("@@ ").unwrap_or(header);
        }
    }
    edits
}

pub fn apply(edits: Vec<Edit<'_>>, files: &mut FileMap) -> Result<()> {
    edits.iter().try_for_each(|edit| replace(files, edit.path, &edit.old, &edit.new).context(&edit.place))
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
        apply(parse("e", edits, PythonVersion(9)), &mut files)?;
        Ok(files.values().map(|file| file.content.to_str_lossy()).collect())
    }

    #[test]
    fn replaces_runs_of_lines_and_parts_of_lines() {
        let edited = edit("@@ a.c\nWhy.\n-one\n-two\n+1\n\n-three\n+3\n+three").unwrap();
        assert_eq!(edited, "1\n3\nthree two\n");
    }

    #[test]
    fn an_edit_may_be_for_some_pythons_only() {
        assert_eq!(edit("@@ a.c 11 13\n-one\n+11\n@@ a.c 9 11\n-one\n+9").unwrap(), "9\ntwo\nthree two\n");
    }

    #[test]
    fn text_that_is_not_there_exactly_once_is_an_error() {
        let message = |edits| edit(edits).unwrap_err().to_string();
        assert_eq!(message("@@ a.c\n-two\n+2\n"), "e:2: a.c holds the text 2 times, not once");
        assert_eq!(message("@@ a.c\n\n-four\n+4\n"), "e:3: a.c holds the text 0 times, not once");
        assert_eq!(message("@@ b.c\n-one\n+1\n"), "e:2: there is no file \"b.c\"");
    }
}
