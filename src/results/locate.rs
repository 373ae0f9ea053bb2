//! Finding a run on disk.

use std::path::{Path, PathBuf};

use super::{LOGS, RESULTS_FILE};
use crate::base::{Error, Result};

/// The results file of a run that is named by that file, its folder, its `--out` folder or its id.
pub fn locate(path: &Path) -> Result<PathBuf> {
    if path.exists() && !path.is_dir() {
        return Ok(path.to_owned());
    }
    let ids =
        |files: &[PathBuf]| files.iter().filter_map(|file| file.parent()).map(name_of).collect::<Vec<_>>().join(", ");
    match runs_in(path).as_slice() {
        [file] => Ok(file.clone()),
        [] => {
            let here = runs_below(Path::new(LOGS));
            let hint = if here.is_empty() { String::new() } else { format!(" (here: {})", ids(&here)) };
            Err(Error::input(format!(
                "{} is not a swegrade run; name a run's id{hint}, its folder in {LOGS}, or its {RESULTS_FILE}",
                path.display()
            )))
        }
        files => {
            Err(Error::input(format!("{} holds several runs ({}); name the folder of one", path.display(), ids(files))))
        }
    }
}

/// The results files that a folder or a run's id could mean.
pub fn runs_in(path: &Path) -> Vec<PathBuf> {
    let named = [path.join(RESULTS_FILE), Path::new(LOGS).join(path).join(RESULTS_FILE)];
    match named.into_iter().find(|file| file.is_file()) {
        Some(file) => vec![file],
        None => runs_below(&path.join(LOGS)),
    }
}

fn runs_below(folder: &Path) -> Vec<PathBuf> {
    let entries = fs_err::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.map(|entry| entry.path().join(RESULTS_FILE)).filter(|file| file.is_file()).collect();
    files.sort();
    files
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
