//! Pinned releases of packages.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};
use serde::Deserialize;

use crate::base::Result;
use crate::store::index;
use crate::tree::File;

/// One release of a package.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Pin {
    /// Normalised.
    pub name: String,
    pub version: String,
}

impl TryFrom<String> for Pin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+!".contains(c))
        };
        match text.split_once("==").map(|(name, version)| (name.trim(), version.trim())) {
            Some((name, version)) if plain(name) && plain(version) => {
                Ok(Self { name: index::normalize(name), version: version.to_owned() })
            }
            _ => Err(format!("{text:?} is not a pin of the form name==version")),
        }
    }
}

impl std::fmt::Display for Pin {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}=={}", self.name, self.version)
    }
}

/// A source release keeps everything in one folder, `name-version`.
pub fn without_top_folder(release: BTreeMap<BString, File>) -> BTreeMap<BString, File> {
    release.into_iter().filter_map(|(path, file)| Some((path.split_once_str("/")?.1.into(), file))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_exact_pins_are_accepted() {
        for text in ["six", "six>=1", "six==1.*", "../six==1", "six==", "six[x]==1"] {
            assert!(Pin::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
