//! Loading a dataset, whichever families its records are of.

mod packages;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{FAMILIES, Family, Rules, sample};
use crate::base::text::{nearest, some_of};
use crate::base::{Error, Result};
use crate::records::json::{Fields, Json, Record};
use crate::records::{self, files_in_folder};
use crate::store::{Store, hub};
use crate::task::Task;

#[derive(Clone)]
pub struct Dataset {
    /// The path as it was given, or the full Hugging Face id.
    pub name: String,
    /// The commit on Hugging Face, for a dataset that came from there.
    pub revision: Option<String>,
    /// Of the dataset's files as they are stored, one after another.
    pub sha256: String,
    pub rules: Vec<Arc<dyn Rules>>,
}

impl Dataset {
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.rules.iter().map(|rules| &**rules.task())
    }

    pub fn ids(&self) -> Vec<&str> {
        self.tasks().map(|task| task.instance_id.as_str()).collect()
    }

    /// Some files have all splits in them, and a column that tells them apart.
    fn keep_split(mut self, split: &str) -> Result<Self> {
        let named: BTreeSet<_> = self.rules.iter().filter_map(|rules| rules.split()).collect();
        if named.is_empty() || ["test", "all"].contains(&split) {
            return Ok(self);
        }
        if !named.contains(split) {
            let (name, known) = (&self.name, some_of(named, 5));
            return Err(Error::input(format!(
                "{name} has no split `{split}`; give --split one of {known}, or drop it"
            )));
        }
        self.rules.retain(|rules| rules.split() == Some(split));
        Ok(self)
    }
}

#[derive(Clone)]
pub struct LoadOptions {
    pub split: String,
    /// Where the scripts are, for a family whose records lack them.
    pub scripts_dir: Option<PathBuf>,
    /// Whether the answers will be the gold ones, which some records lack.
    pub grades_gold: bool,
}

impl LoadOptions {
    pub fn of_split(split: &str) -> Self {
        Self { split: split.to_owned(), scripts_dir: None, grades_gold: false }
    }
}

/// Loads `sample`, a file, a folder, an alias such as `verified`, or a Hugging Face id. A file ignores the split,
/// unless its records name theirs.
pub fn load(store: &Store, name_or_path: &str, with: &LoadOptions) -> Result<Dataset> {
    load_among(&FAMILIES, store, name_or_path, with)
}

pub fn load_among(families: &[&dyn Family], store: &Store, name_or_path: &str, with: &LoadOptions) -> Result<Dataset> {
    let (path, split) = (Path::new(name_or_path), with.split.as_str());
    if name_or_path == "sample" {
        families.iter().try_for_each(|family| family.check_dataset(name_or_path, &[], with))?;
        return sample::dataset();
    }
    if hub::id_of_alias(name_or_path).is_none() && path.exists() {
        let files = if path.is_dir() { files_in_folder(path, split)? } else { vec![path.into()] };
        return read(families, store, name_or_path, None, &files, with)?.keep_split(split);
    }
    let Some(name) = hub::Name::parse(name_or_path) else {
        let hint = nearest(name_or_path, ["sample", "verified", "lite", "full", "pro", "smith", "rebench"])
            .map_or_else(String::new, |name| format!(" Did you mean `{name}`?"));
        return Err(Error::input(format!(
            "{name_or_path}: no such file or folder. A dataset is a file, a folder, a Hugging Face id (OWNER/NAME), \
             or one of sample, verified, lite, full, pro, smith and rebench.{hint}"
        )));
    };
    if ["SWE-bench_Multilingual", "SWE-bench_Multimodal"].iter().any(|other| name.id.ends_with(other)) {
        return Err(Error::input(format!(
            "the tasks of {name} are not in Python, and swegrade reads only Python's test logs; use the official harness"
        )));
    }
    let (revision, files) = hub::Hub::from_environment().fetch(store, name, split)?;
    read(families, store, &name.to_string(), Some(revision), &files, with)
}

fn read(
    families: &[&dyn Family],
    store: &Store,
    name: &str,
    revision: Option<String>,
    files: &[PathBuf],
    with: &LoadOptions,
) -> Result<Dataset> {
    let columns: Vec<_> = families.iter().rev().flat_map(|family| family.columns()).copied().collect();
    let (mut hash, mut tasks, mut places) = (Sha256::new(), Vec::new(), HashMap::new());
    for path in files {
        let (file, mut trouble) = (fs_err::File::open(path).map_err(Error::input)?, None);
        let mut visit = |unit: &'static str, (key, node): Record| {
            let place = format!("{unit} {}", node.line);
            let (owner, rules) = read_task(families, store, key, node.value, with).map_err(|error| {
                trouble = Some(error.clone());
                format!("{place}: {error}")
            })?;
            let id = &rules.task().instance_id;
            // Ids name folders, and some disks ignore case.
            if let Some((file, first)) = places.insert(id.to_lowercase(), (path.display(), place.clone())) {
                return Err(format!("{place}: the id {id} is already used ({file}: {first}). Keep one of them."));
            }
            tasks.push((owner, rules));
            Ok(())
        };
        records::each(file.file(), &columns, &mut hash, &mut visit).map_err(|cause| {
            let kind = if matches!(trouble, Some(Error::Harness(_))) { Error::Harness } else { Error::Input };
            kind(format!("{}: {cause}", path.display()))
        })?;
    }
    if tasks.is_empty() {
        return Err(Error::input(format!("{name}: the dataset has no tasks")));
    }
    for (index, family) in families.iter().enumerate() {
        let own = tasks.iter().filter(|(owner, _)| *owner == index).map(|(_, rules)| &**rules.task());
        family.check_dataset(name, &Vec::from_iter(own), with)?;
    }
    let rules = tasks.into_iter().map(|(_, rules)| rules).collect();
    Ok(Dataset { name: name.into(), revision, sha256: hex::encode(hash.finalize()), rules })
}

/// One task, from a record that comes by itself.
pub fn read_record(store: &Store, record: Json, with: &LoadOptions) -> Result<Arc<dyn Rules>> {
    Ok(read_task(&FAMILIES, store, None, record, with)?.1)
}

/// The task, and the place of its family in `families`.
fn read_task(
    families: &[&dyn Family],
    store: &Store,
    key: Option<String>,
    record: Json,
    with: &LoadOptions,
) -> Result<(usize, Arc<dyn Rules>)> {
    let mut fields = Fields::of(record).map_err(Error::input)?;
    if fields.has("model_patch") && !fields.has("repo") {
        return Err(Error::input(
            "this is a prediction, not a task. Name the dataset first, and pass predictions with -p.",
        ));
    }
    let owner = families.iter().position(|family| family.owns(&fields));
    let owner = owner.ok_or_else(|| Error::input("this is a task of no known benchmark"))?;
    packages::pin(store, &mut fields)?;
    Ok((owner, families[owner].read_task(key, &mut fields, with).map_err(Error::input)?))
}
