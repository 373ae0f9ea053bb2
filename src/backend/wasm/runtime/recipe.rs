//! Turns `recipe.toml` into compiler command lines.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde::Deserialize;

use super::embedded;
use crate::base::{Context, Error, Result};
use crate::env::PythonVersion;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    flags: String,
    system: String,
    link: String,
    sets: BTreeMap<String, String>,
    unit: Vec<Unit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unit {
    only: Option<PythonVersion>,
    folder: String,
    #[serde(default)]
    sets: Vec<String>,
    #[serde(default)]
    flags: String,
    files: String,
    #[serde(default)]
    except: String,
}

/// One C file and how to compile it.
pub struct Compilation {
    pub path: String,
    pub flags: Vec<String>,
}

impl Recipe {
    pub fn load() -> Result<Self> {
        embedded::toml("wasm/recipe.toml")
    }

    pub fn link_flags(&self) -> impl Iterator<Item = &str> {
        self.link.split_whitespace()
    }

    /// What to compile among `paths`, in the order of linking.
    pub fn compilations(&self, python: PythonVersion, paths: &BTreeSet<&str>) -> Result<Vec<Compilation>> {
        let mut compilations = Vec::new();
        for unit in self.unit.iter().filter(|unit| unit.only.is_none_or(|only| only == python)) {
            let flags = self.flags_of(unit, python)?;
            compilations.extend(unit.select(paths)?.into_iter().map(|path| Compilation { path, flags: flags.clone() }));
        }
        Ok(compilations)
    }

    fn flags_of(&self, unit: &Unit, python: PythonVersion) -> Result<Vec<String>> {
        let mut parts = vec![&self.flags];
        for set in &unit.sets {
            parts.push(self.sets.get(set).ok_or_else(|| Error::harness(format!("the recipe has no set {set}")))?);
        }
        let flags = parts.into_iter().chain([&unit.flags, &self.system]).flat_map(|part| part.split_whitespace());
        Ok(flags.map(|flag| flag.replace("{version}", &python.to_string())).collect())
    }
}

impl Unit {
    fn select(&self, paths: &BTreeSet<&str>) -> Result<BTreeSet<String>> {
        let mut selected = BTreeSet::new();
        for pattern in self.files.split_whitespace() {
            let matches = self.matching(pattern, paths)?;
            if matches.is_empty() {
                return Err(Error::harness(format!("the recipe's {}/{pattern}.c matches no file", self.folder)));
            }
            selected.extend(matches);
        }
        for pattern in self.except.split_whitespace() {
            for path in self.matching(pattern, paths)? {
                selected.remove(&path);
            }
        }
        Ok(selected)
    }

    fn matching(&self, pattern: &str, paths: &BTreeSet<&str>) -> Result<Vec<String>> {
        let pattern = format!("{}/{pattern}.c", self.folder);
        if !pattern.contains('*') {
            return Ok(paths.contains(pattern.as_str()).then_some(pattern).into_iter().collect());
        }
        let regex = Regex::new(&format!("^{}$", regex::escape(&pattern).replace(r"\*", "[^/]*"))).context(&pattern)?;
        Ok(paths.iter().filter(|path| regex.is_match(path)).map(|path| path.to_string()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(unit: &str) -> Result<Vec<String>> {
        let paths = BTreeSet::from(["z/a.c", "z/a.h", "z/b.c", "z/sub/c.c", "zz/d.c"]);
        Ok(toml::from_str::<Unit>(unit).unwrap().select(&paths)?.into_iter().collect())
    }

    #[test]
    fn a_star_stays_within_one_folder() {
        assert_eq!(select("folder = 'z'\nfiles = '*'").unwrap(), ["z/a.c", "z/b.c"]);
        assert_eq!(select("folder = 'z'\nfiles = '* sub/c'\nexcept = 'a*'").unwrap(), ["z/b.c", "z/sub/c.c"]);
    }

    #[test]
    fn a_name_that_matches_nothing_is_an_error() {
        let error = select("folder = 'z'\nfiles = 'a d'").unwrap_err();
        assert_eq!(error.to_string(), "the recipe's z/d.c matches no file");
    }
}
