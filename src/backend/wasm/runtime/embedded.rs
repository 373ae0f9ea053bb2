//! The `runtimes/` folder, as it was when this program was built.

use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};

use crate::base::{Context, Error, Result};

static RUNTIMES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/runtimes");

/// The files whose paths start with `prefix`, by the rest of the path.
pub fn files(prefix: &str) -> BTreeMap<&'static str, &'static [u8]> {
    let (mut files, mut folders) = (BTreeMap::new(), vec![&RUNTIMES]);
    while let Some(folder) = folders.pop() {
        // What Python and its linters leave in a working copy is no part of a runtime.
        let is_litter = |name: &str| name.starts_with('.') || name == "__pycache__";
        folders.extend(
            folder.dirs().filter(|dir| !dir.path().file_name().and_then(|name| name.to_str()).is_some_and(is_litter)),
        );
        files.extend(
            folder.files().filter_map(|file| Some((file.path().to_str()?.strip_prefix(prefix)?, file.contents()))),
        );
    }
    files
}

pub fn text(path: &str) -> Result<&'static str> {
    let file = RUNTIMES.get_file(path).ok_or_else(|| Error::harness(format!("this build lacks runtimes/{path}")))?;
    str::from_utf8(file.contents()).context(format_args!("reading runtimes/{path}"))
}

pub fn toml<T: serde::de::DeserializeOwned>(path: &str) -> Result<T> {
    toml::from_str(text(path)?).context(format_args!("reading runtimes/{path}"))
}
