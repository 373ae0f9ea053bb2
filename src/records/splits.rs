//! Which files hold a dataset's split.

use std::path::{Path, PathBuf};

use crate::base::{Error, Result};

/// A split's files in a copy of a Hugging Face repository, or in a folder that `save_to_disk` wrote.
pub fn files_in_folder(folder: &Path, split: &str) -> Result<Vec<PathBuf>> {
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
pub fn files_of_split(paths: &[String], split: &str) -> Vec<String> {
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
