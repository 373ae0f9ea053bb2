//! A folder of patches, each named after its task.

use std::path::{Path, PathBuf};

use super::{Found, add_notices};
use crate::base::decode::read_text;
use crate::base::{Error, Result};
use crate::task::Answer;

/// Reads `<id>.diff`, `<id>.patch`, and `<id>/patch.diff` as the official harness leaves it.
pub fn read(folder: &Path, notices: &mut Vec<String>) -> Result<Vec<Found>> {
    let entries = fs_err::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<_> = entries.map_err(Error::input)?;
    names.sort();
    let (mut found, mut others) = (Vec::new(), Vec::new());
    for name in names {
        let (path, name) = (folder.join(&name), name.to_string_lossy().into_owned());
        match patch_file(path, &name) {
            // Such as the `._name` files of macOS.
            _ if name.starts_with('.') => {}
            Some((instance_id, path)) => {
                let patch = read_text(&path)?;
                found.push(Found {
                    answer: Answer { instance_id, model: String::new(), patch },
                    place: name,
                    record: None,
                });
            }
            None => others.push(name),
        }
    }
    if found.is_empty() {
        let folder = folder.display();
        return Err(Error::input(format!(
            "{folder}: this folder has no <instance id>.diff files. Name a predictions file."
        )));
    }
    let describe = |name: &String| format!("{name:?} is not named <instance id>.diff, so it is left out.");
    add_notices(notices, &others, describe, "files are left out");
    Ok(found)
}

fn patch_file(path: PathBuf, name: &str) -> Option<(String, PathBuf)> {
    if path.is_dir() {
        return Some((name.to_owned(), path.join("patch.diff"))).filter(|(_, inner)| inner.exists());
    }
    let (id, extension) = name.strip_suffix(".gz").unwrap_or(name).rsplit_once('.')?;
    matches!(extension.to_lowercase().as_str(), "diff" | "patch").then(|| (id.to_owned(), path))
}
