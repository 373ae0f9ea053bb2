//! A run as a container does it.

use std::collections::BTreeMap;

use bstr::BString;

use crate::tree::File;

#[derive(Debug, Clone, Default)]
pub struct Script {
    pub image: String,
    /// Files to write first, or with `None` to delete, by absolute path.
    pub files: BTreeMap<BString, Option<File>>,
    pub variables: BTreeMap<String, String>,
    /// What bash runs.
    pub text: String,
    /// Absolute paths of files to bring back.
    pub collect: Vec<String>,
}
