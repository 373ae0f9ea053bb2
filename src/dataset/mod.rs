//! Tasks, and the files they come in.

mod arrow;
pub mod csv;
pub mod file;
mod hub;
pub mod json;
pub mod literal;
mod parquet;
pub mod record;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Context, Error, Result};
use crate::family::{self, Family};
use crate::judge::Parser;
use crate::store::Store;
use json::{Json, Node};

#[derive(Debug, Clone)]
pub struct Dataset {
    /// The path as it was given, or the full Hugging Face id.
    pub name: String,
    /// The commit on Hugging Face, for a dataset that came from there.
    pub revision: Option<String>,
    /// Of the dataset's files as they are stored, one after another.
    pub sha256: String,
    pub tasks: Vec<Task>,
}

/// One record of a dataset.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub instance_id: String,
    pub repo: String,
    pub version: String,
    pub base_commit: String,
    /// The gold patch.
    pub patch: String,
    pub test_patch: String,
    pub problem_statement: String,
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    pub created_at: Option<String>,
    pub difficulty: Option<String>,
    pub image: Option<String>,
    pub eval_script: Option<String>,
    pub log_parser: Option<String>,
    /// Only an explicit failure counts against a patch (`eval_type` is `fail_only`).
    pub fail_only: bool,
    /// What a record states for a repository that is not in the table of environments.
    pub environment: Option<StatedEnvironment>,
    /// What a task of SWE-bench Pro or SWE-Lancer has besides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub family: Option<Family>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StatedEnvironment {
    pub python: String,
    /// Pins of the form `name==version`.
    pub packages: Vec<String>,
    pub test_command: String,
    /// A source release on the package index, as `name==version`, that stands in for a git commit.
    pub source_release: Option<String>,
}

impl Task {
    /// A hash of all that a verdict depends on, and so not of the id or the prose. `image` and `eval_script` only
    /// spell out what `repo` and `version` imply, and are left out so that both shapes of a record have one key.
    pub fn content_key(&self) -> String {
        let stated_parser =
            self.log_parser.as_deref().filter(|name| Parser::named(name) != Parser::of_repo(&self.repo));
        let mut content = serde_json::json!([
            self.repo,
            self.version,
            self.base_commit,
            self.patch,
            self.test_patch,
            self.fail_to_pass,
            self.pass_to_pass,
            self.fail_only,
            stated_parser,
            self.environment,
        ]);
        if let Some(family) = &self.family {
            content = serde_json::json!([content, family.content()]);
        }
        blake3::hash(content.to_string().as_bytes()).to_hex().to_string()
    }
}

/// Loads `sample`, a file, a folder, an alias such as `verified`, or a Hugging Face id. A file ignores `split`,
/// unless its records name theirs.
pub fn load(store: &Store, name_or_path: &str, split: &str) -> Result<Dataset> {
    let path = Path::new(name_or_path);
    if name_or_path == "sample" {
        let tasks = crate::sample::tasks()?;
        let sha256 = hex::encode(Sha256::digest(serde_json::to_vec(&tasks).context("hashing the sample")?));
        return Ok(Dataset { name: name_or_path.into(), revision: None, sha256, tasks });
    }
    let alias = hub::id_of_alias(name_or_path);
    if alias.is_none() && path.exists() {
        let files = if path.is_dir() { files_in_folder(path, split)? } else { vec![path.into()] };
        return read(name_or_path, None, &files).and_then(|dataset| family::keep_split(dataset, split));
    }
    let id = alias.unwrap_or(name_or_path);
    if !hub::looks_like_id(id) {
        let hint = nearest(name_or_path, ["sample", "verified", "lite", "full", "pro"])
            .map_or_else(String::new, |name| format!(" Did you mean `{name}`?"));
        return Err(Error::input(format!(
            "{name_or_path}: no such file or folder. A dataset is a file, a folder, a Hugging Face id (OWNER/NAME), \
             or one of sample, verified, lite, full and pro.{hint}"
        )));
    }
    let (revision, files) = hub::Hub::from_environment().fetch(store, id, split)?;
    read(id, Some(revision), &files)
}

/// The candidate that `name` is most likely a slip for, if one is near enough.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let lacks_only_the_owner = candidate.split_once("__").is_some_and(|(_, rest)| rest == name);
        if lacks_only_the_owner { 0 } else { strsim::osa_distance(&name, &candidate) }
    };
    let near = candidates.into_iter().filter(|candidate| name.len() <= candidate.len() + 2);
    near.map(|candidate| (distance(candidate), candidate)).min().filter(|(edits, _)| *edits <= 2).map(|(_, near)| near)
}

/// A split's files in a copy of a Hugging Face repository, or in a folder that `save_to_disk` wrote.
fn files_in_folder(folder: &Path, split: &str) -> Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for inner in ["", "data/", &format!("{split}/"), &format!("data/{split}/")] {
        if folder.join(inner).is_dir() {
            for entry in fs_err::read_dir(folder.join(inner)).map_err(Error::input)? {
                names.push(format!("{inner}{}", entry.map_err(Error::input)?.file_name().to_string_lossy()));
            }
        }
    }
    let mut files = files_of_split(&names, split);
    if files.is_empty() && names.iter().any(|name| name == "state.json") {
        // The folder is itself one saved split.
        files = names.into_iter().filter(|name| name.starts_with("data-") && name.ends_with(".arrow")).collect();
        files.sort();
    }
    if files.is_empty() {
        return Err(Error::input(format!(
            "{}: this folder has no split `{split}`, such as {split}.parquet or data/{split}-00000-of-00001.parquet. \
             Name a file, or another split with --split.",
            folder.display()
        )));
    }
    Ok(files.into_iter().map(|name| folder.join(name)).collect())
}

/// The files of one format that are named after the split or lie in a folder that is, in order.
fn files_of_split(paths: &[String], split: &str) -> Vec<String> {
    let belongs = |path: &str| {
        let rest = path.strip_prefix("data/").unwrap_or(path).strip_prefix(split).unwrap_or_default();
        let is_shard = rest.strip_prefix('-').is_some_and(|shard| shard.starts_with(|c: char| c.is_ascii_digit()));
        let is_data = !["/dataset_info.json", "/state.json"].contains(&rest) && !rest.starts_with("/cache-");
        is_data && (is_shard || rest.starts_with(['.', '/']))
    };
    let of_format = |ending: &str| {
        let mut files: Vec<_> = paths.iter().filter(|path| path.ends_with(ending) && belongs(path)).cloned().collect();
        files.sort();
        (!files.is_empty()).then_some(files)
    };
    [".parquet", ".arrow", ".jsonl", ".jsonl.gz", ".json", ".json.gz", ".csv", ".csv.gz"]
        .into_iter()
        .find_map(of_format)
        .unwrap_or_default()
}

fn read(name: &str, revision: Option<String>, files: &[PathBuf]) -> Result<Dataset> {
    let (mut hash, mut tasks, mut places) = (Sha256::new(), Vec::new(), HashMap::new());
    for path in files {
        let stored = fs_err::read(path).map_err(Error::input)?;
        hash.update(&stored);
        let (unit, records) = records(stored).map_err(|cause| Error::input(format!("{}: {cause}", path.display())))?;
        for (key, node) in records {
            let place = format!("{}: {unit} {}", path.display(), node.line);
            let task = record::task(key, node.value).map_err(|cause| Error::input(format!("{place}: {cause}")))?;
            // Ids name folders, and some disks ignore case.
            if let Some(first) = places.insert(task.instance_id.to_lowercase(), place.clone()) {
                let id = &task.instance_id;
                return Err(Error::input(format!("{place}: the id {id} is already used ({first}). Keep one of them.")));
            }
            tasks.push(task);
        }
    }
    if tasks.is_empty() {
        return Err(Error::input(format!("{name}: the dataset has no tasks")));
    }
    Ok(Dataset { name: name.into(), revision, sha256: hex::encode(hash.finalize()), tasks })
}

/// A file's records, and the word for a place in it. The content tells the format; the name is not asked.
fn records(stored: Vec<u8>) -> Result<(&'static str, Vec<json::Record>), String> {
    let content = file::gunzip(stored)?;
    let numbered =
        |rows: Vec<Json>| rows.into_iter().zip(1..).map(|(value, line)| (None, Node { line, value })).collect();
    let columns = [&record::FIELDS[..], &family::columns()].concat();
    if content.starts_with(parquet::MAGIC) {
        Ok(("row", numbered(parquet::rows(content, &columns)?)))
    } else if content.starts_with(arrow::MAGIC) {
        Ok(("row", numbered(arrow::rows(&content, &columns)?)))
    } else {
        let text = file::decode(content)?;
        Ok(("line", csv::records(&text).unwrap_or_else(|| json::records(&text, &columns))?))
    }
}
