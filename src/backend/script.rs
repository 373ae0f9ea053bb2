//! A run as a container does it.

use std::collections::BTreeMap;

use bstr::BString;

use crate::tree::File;

/// Write some files into a fresh container, run bash as root, and bring some files back.
#[derive(Debug, Clone, Default)]
pub struct Script {
    pub image: String,
    /// Files to write first, or with `None` to delete, by absolute path. Missing folders are made.
    pub files: BTreeMap<BString, Option<File>>,
    /// These add to the image's own.
    pub variables: BTreeMap<String, String>,
    /// What bash runs, in the image's working folder, with nothing on its standard input.
    pub text: String,
    /// Absolute paths of files to bring back, however the run ends. Each counts against the limit on output.
    pub collect: Vec<String>,
}
