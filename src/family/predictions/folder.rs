//! A folder of patches, each named after its task, or the folder that an agent leaves.

use std::path::{Path, PathBuf};

use super::{Found, add_notices, bare, named, parse};
use crate::base::decode::gunzip;
use crate::base::{Error, Result};
use crate::task::Answer;

/// Where SWE-agent, the leaderboard and OpenHands gather a run's answers.
const GATHERED: [&str; 3] = ["preds.json", "all_preds.jsonl", "output.jsonl"];

/// Reads `<id>.diff`, `<id>.patch`, and `<id>/patch.diff` as the official harness leaves it. Failing those, reads a
/// gathered file, or else SWE-agent's `<id>/<id>.pred` and `<id>/<id>.patch`.
pub fn read(folder: &Path, with_records: bool, notices: &mut Vec<String>) -> Result<Vec<Found>> {
    let entries = fs_err::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<_> = entries.map_err(Error::input)?;
    names.sort();
    // Hidden files are such as the `._name` files of macOS.
    let names = names.iter().map(|name| name.to_string_lossy().into_owned()).filter(|name| !name.starts_with('.'));
    let names: Vec<_> = names.collect();
    let has_diffs = names.iter().any(|name| diff_file(folder, name).is_some());
    if let Some(name) = GATHERED.iter().find(|name| !has_diffs && folder.join(name).is_file()) {
        let path = folder.join(name);
        let found = content(&path).and_then(|content| parse(content, with_records));
        let found = found.map_err(|cause| Error::input(named(&path, &cause)))?;
        return Ok(found
            .into_iter()
            .map(|found| Found { place: format!("{name}, {}", found.place), ..found })
            .collect());
    }
    let (mut found, mut others) = (Vec::new(), Vec::new());
    for name in names {
        let Some((instance_id, path)) = diff_file(folder, &name).or_else(|| agents_file(folder, &name)) else {
            others.push(name);
            continue;
        };
        found.push(match answer_in(&path, &instance_id) {
            Ok(answer) => Found::new(name, answer),
            Err(cause) => Found::flawed(name, instance_id, String::new(), &cause),
        });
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

fn content(path: &Path) -> Result<Vec<u8>, String> {
    gunzip(fs_err::read(path).map_err(|error| error.to_string())?)
}

fn answer_in(path: &Path, instance_id: &str) -> Result<Answer, String> {
    if path.extension().is_none_or(|extension| extension != "pred") {
        return Ok(Answer::new(instance_id, "", bare::diff_in(content(path)?)?));
    }
    let answer = parse(content(path)?, false)?.pop().ok_or("the file is empty")?.answer;
    answer.flaw.clone().map_or(Ok(answer), Err)
}

fn diff_file(folder: &Path, name: &str) -> Option<(String, PathBuf)> {
    let path = folder.join(name);
    if path.is_dir() {
        return Some((name.to_owned(), path.join("patch.diff"))).filter(|(_, inner)| inner.exists());
    }
    let (id, _) = name.strip_suffix(".gz").unwrap_or(name).rsplit_once('.')?;
    bare::has_diff_name(name).then(|| (id.to_owned(), path))
}

fn agents_file(folder: &Path, name: &str) -> Option<(String, PathBuf)> {
    let mut paths =
        ["pred", "patch"].into_iter().map(|extension| folder.join(name).join(format!("{name}.{extension}")));
    Some((name.to_owned(), paths.find(|path| path.is_file())?))
}
