//! What a diff adds to each file. It may be malformed in any way that some patch program forgives.

use std::collections::BTreeSet;

use crate::task::Task;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Change<'a> {
    pub path: &'a str,
    pub is_new: bool,
    pub added: Vec<&'a str>,
    /// The hunks' headers, context and removed lines.
    pub around: Vec<&'a str>,
}

pub fn changes(diff: &str) -> Vec<Change<'_>> {
    let mut changes = Vec::<Change>::new();
    let mut previous = "";
    for line in diff.lines() {
        let named = match line.strip_prefix("diff --git ") {
            Some(paths) => paths.rfind(" b/").or_else(|| paths.rfind(' ')).map(|at| &paths[at + 1..]),
            None => line.strip_prefix("+++ ").filter(|_| previous.starts_with("--- ")),
        };
        if let Some(path) = named.and_then(path_in_tree)
            && changes.last().is_none_or(|last| last.path != path)
        {
            changes.push(Change { path, ..Change::default() });
        }
        if let Some(change) = changes.last_mut() {
            change.is_new |=
                line.starts_with("new file mode") || named.is_some() && previous.starts_with("--- /dev/null");
            match line.strip_prefix('+') {
                _ if named.is_some() || line.starts_with("--- ") => {}
                Some(added) => change.added.push(added),
                None => change.around.push(line),
            }
        }
        previous = line;
    }
    changes
}

/// The files that are put back before the tests run.
pub fn test_patch_paths(task: &Task) -> BTreeSet<&str> {
    let paths_of = |diff| changes(diff).into_iter().map(|change| change.path).collect();
    // A source file with doctests is listed too, and putting it back would undo the fix.
    if task.bug.is_empty() { paths_of(&task.test_patch) } else { &task.listed_files() - &paths_of(&task.bug) }
}

/// Without its first folder, as `patch -p1` reads it.
fn path_in_tree(name: &str) -> Option<&str> {
    let name = name.split('\t').next()?.trim_end().trim_matches('"');
    (name != "/dev/null").then(|| name.split_once('/').map_or(name, |(_, path)| path).trim_start_matches("./"))
}
