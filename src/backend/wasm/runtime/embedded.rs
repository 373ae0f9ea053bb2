//! The `runtimes/` folder, as it was when this program was built.

use std::collections::BTreeMap;
use std::path::Path;

use include_dir::{Dir, include_dir};

use crate::base::{Context, Error, Result};

static RUNTIMES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/runtimes");

/// The files whose paths start with `prefix`, by the rest of the path.
pub fn files(prefix: &str) -> BTreeMap<&'static str, &'static [u8]> {
    let (mut files, mut folders) = (BTreeMap::new(), vec![&RUNTIMES]);
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs().filter(|dir| !is_litter(dir.path())));
        let own = folder.files().filter(|file| !is_litter(file.path()));
        files.extend(own.filter_map(|file| Some((file.path().to_str()?.strip_prefix(prefix)?, file.contents()))));
    }
    files
}

/// What Python, its linters and file managers leave in a working copy is no part of a runtime.
fn is_litter(path: &Path) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(|name| name.starts_with('.') || name == "__pycache__")
}

pub fn has(path: &str) -> bool {
    RUNTIMES.contains(path)
}

pub fn text(path: &str) -> Result<&'static str> {
    let file = RUNTIMES.get_file(path).ok_or_else(|| Error::harness(format!("this build lacks runtimes/{path}")))?;
    str::from_utf8(file.contents()).context(format_args!("reading runtimes/{path}"))
}

pub fn toml<T: serde::de::DeserializeOwned>(path: &str) -> Result<T> {
    toml::from_str(text(path)?).context(format_args!("reading runtimes/{path}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_checkout_embeds_the_same_files() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("runtimes");
        assert_eq!(files("").into_keys().find(|path| root.join(path).is_symlink()), None);
        assert_eq!(
            ["root/.DS_Store", "a/__pycache__", "root/usr/bin/sh"].map(|it| is_litter(it.as_ref())),
            [true, true, false]
        );
    }
}
