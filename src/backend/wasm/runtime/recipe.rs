//! Turns a recipe and `toolchain.toml` into compiler command lines.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::embedded;
use crate::base::{Context, Error, Result};
use crate::env::PythonVersion;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Toolchain {
    flags: String,
    system: String,
    link: String,
    recipe: Flags,
    guest: Flags,
    interpreter: Flags,
    library: Flags,
    sets: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Flags {
    flags: String,
    link: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// Names in `sources.toml`. Python's own source is always there.
    pub sources: Vec<String>,
    /// Folders of zig's library, besides the C headers.
    pub zig: Vec<String>,
    /// The recipes whose libraries this one's are linked with.
    pub needs: Vec<String>,
    pub copy: Vec<PythonFiles>,
    unit: Vec<Unit>,
}

/// The Python files below `folder` of the source `from`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PythonFiles {
    pub from: String,
    pub folder: String,
    pub to: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unit {
    /// The path of the library that it is part of, or none for the interpreter.
    library: Option<String>,
    only: Option<Vec<PythonVersion>>,
    folder: String,
    #[serde(default)]
    sets: Vec<String>,
    #[serde(default)]
    flags: String,
    files: String,
    #[serde(default)]
    except: String,
    ending: Option<String>,
}

/// One source file and how to compile it.
pub struct Compilation {
    pub path: String,
    pub flags: Vec<String>,
}

/// The interpreter or a library, with its compilations in the order of linking.
pub struct Product {
    pub link_flags: Vec<String>,
    pub compilations: Vec<Compilation>,
}

pub const INTERPRETER: &str = "python.wasm";

/// How what a guest asks for is built. Everything becomes a shared library, programs too.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GuestFlags {
    pub c: Vec<String>,
    pub cxx: Vec<String>,
    pub link: Vec<String>,
}

impl GuestFlags {
    pub fn read() -> Result<Self> {
        let Toolchain { flags, link, guest, library, sets, .. } = embedded::toml("wasm/toolchain.toml")?;
        // The guest names its own folders.
        let words = |text: String| text.split_whitespace().filter(|it| !it.starts_with("-I")).map(Into::into).collect();
        let shared = format!("{flags} {} {} {}", library.flags, guest.flags, sets["float_flags"]);
        let with = |set: &str| words(format!("{shared} {}", sets[set]));
        Ok(Self {
            c: with("exceptions"),
            cxx: with("cxx"),
            link: words(format!("{link} {} {}", library.link, guest.link)),
        })
    }
}

impl Recipe {
    /// What to make of `paths`, by the path of each result.
    pub fn products(&self, python: PythonVersion, paths: &BTreeSet<&str>) -> Result<BTreeMap<&str, Product>> {
        let (toolchain, mut products) = (embedded::toml::<Toolchain>("wasm/toolchain.toml")?, BTreeMap::new());
        let words = |parts: &[&String]| {
            let words = parts.iter().flat_map(|part| part.split_whitespace());
            Vec::from_iter(words.map(|word| word.replace("{minor}", &python.0.to_string())))
        };
        for unit in self.unit.iter().filter(|unit| unit.only.as_ref().is_none_or(|only| only.contains(&python))) {
            let of_kind = if unit.library.is_some() { &toolchain.library } else { &toolchain.interpreter };
            let mut parts = vec![&toolchain.flags, &toolchain.recipe.flags, &of_kind.flags];
            for set in &unit.sets {
                parts.push(toolchain.sets.get(set).ok_or_else(|| Error::harness(format!("there is no set {set}")))?);
            }
            let flags = words(&[&parts[..], &[&unit.flags, &toolchain.system]].concat());
            let link_flags = words(&[&toolchain.link, &toolchain.recipe.link, &of_kind.link]);
            let empty = || Product { link_flags, compilations: Vec::new() };
            let product = products.entry(unit.library.as_deref().unwrap_or(INTERPRETER)).or_insert_with(empty);
            let selected = unit.select(paths)?.into_iter();
            product.compilations.extend(selected.map(|path| Compilation { path, flags: flags.clone() }));
        }
        Ok(products)
    }
}

impl Unit {
    fn select(&self, paths: &BTreeSet<&str>) -> Result<BTreeSet<String>> {
        let mut selected = BTreeSet::new();
        for pattern in self.files.split_whitespace() {
            let matches = self.matching(pattern, paths)?;
            if matches.is_empty() {
                return Err(Error::harness(format!("the recipe's {} matches no file", self.path(pattern))));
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

    fn path(&self, name: &str) -> String {
        format!("{}/{name}{}", self.folder, self.ending.as_deref().unwrap_or(".c"))
    }

    fn matching(&self, pattern: &str, paths: &BTreeSet<&str>) -> Result<Vec<String>> {
        let pattern = self.path(pattern);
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
