//! The images that swegrade pulled, which are the only ones that its disk budget may remove.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use bollard::query_parameters::RemoveImageOptions;
use serde::{Deserialize, Serialize};

use super::engine::{Engine, explain, is_not_found};
use crate::base::{Context, Error, Result};
use crate::store::{Bucket, Store};

const SCHEMA: u32 = 1;

/// One file for each image. Its time of change is when the image was last used.
#[derive(Serialize, Deserialize)]
struct Entry {
    schema: u32,
    name: String,
    id: String,
    /// Bytes by layer, so that a layer which images share counts once.
    layers: BTreeMap<String, u64>,
}

/// A shared lock on an entry, which keeps this process and others from removing the image.
#[derive(Debug)]
pub struct Lease(#[expect(dead_code, reason = "it is held for its lock")] std::fs::File);

pub struct Ledger<'a> {
    pub store: &'a Store,
    pub engine: &'a Engine,
}

impl Ledger<'_> {
    pub async fn record(&self, name: &str) -> Result<()> {
        let docker = self.engine.docker();
        let failed = |error| Error::harness(format!("asking {} for {name}: {}", self.engine, explain(&error)));
        let image = docker.inspect_image(name).await.map_err(failed)?;
        let id = image.id.unwrap_or_default();
        // Only the history has sizes. Images with a layer in common have the same history up to it.
        let (mut layers, mut chain) = (BTreeMap::new(), blake3::Hasher::new());
        for step in docker.image_history(name).await.unwrap_or_default().iter().rev() {
            chain.update(serde_json::json!([step.created, step.created_by, step.size]).to_string().as_bytes());
            layers.insert(chain.finalize().to_hex()[..16].to_owned(), u64::try_from(step.size).unwrap_or(0));
        }
        layers.retain(|_, bytes| *bytes > 0);
        if layers.is_empty() {
            layers.insert(id.clone(), image.size.and_then(|size| size.try_into().ok()).unwrap_or(0));
        }
        let entry = serde_json::to_vec(&Entry { schema: SCHEMA, name: name.to_owned(), id, layers }).context(name)?;
        self.store.write(Bucket::Containers, &self.entry_name(name), &entry).map(drop)
    }

    /// `None` if swegrade did not pull the image. Waits if it is being removed just now.
    pub async fn lease(&self, name: &str) -> Result<Option<Lease>> {
        let path = self.store.path(Bucket::Containers, &self.entry_name(name));
        let take = move || {
            let file = std::fs::File::options().read(true).write(true).open(path).ok()?;
            file.lock_shared().and_then(|()| file.set_modified(SystemTime::now())).ok()?;
            Some(Lease(file))
        };
        tokio::task::spawn_blocking(take).await.context(name)
    }

    pub async fn bytes_used(&self) -> u64 {
        total(&self.entries().await)
    }

    /// Removes images, the longest unused first, until the rest fit or are all in use.
    pub async fn trim(&self, budget: u64) {
        let (mut entries, mut next) = (self.entries().await, 0);
        while let Some((path, entry)) = entries.get(next).filter(|_| total(&entries) > budget) {
            let unleased = std::fs::File::open(path).ok().filter(|file| file.try_lock().is_ok());
            // By name and without force: a tag that the user added keeps the image, and so does any container.
            let remove = || self.engine.docker().remove_image(&entry.name, None::<RemoveImageOptions>, None);
            if unleased.is_some() && remove().await.is_ok() {
                let _ = fs_err::remove_file(path);
                entries.remove(next);
            } else {
                next += 1;
            }
        }
    }

    /// The longest unused first. An image that the user has since removed or replaced is forgotten.
    async fn entries(&self) -> Vec<(PathBuf, Entry)> {
        let files = fs_err::read_dir(self.store.path(Bucket::Containers, &self.folder())).into_iter().flatten();
        let mut files: Vec<_> =
            files.flatten().filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.path()))).collect();
        files.sort();
        let mut entries = Vec::new();
        for (_, path) in files {
            let entry = fs_err::read(&path).ok().and_then(|content| serde_json::from_slice::<Entry>(&content).ok());
            let Some(entry) = entry.filter(|entry| entry.schema == SCHEMA) else { continue };
            match self.engine.docker().inspect_image(&entry.name).await {
                Ok(image) if image.id.as_ref() == Some(&entry.id) => entries.push((path, entry)),
                Err(error) if !is_not_found(&error) => {}
                _ => drop(fs_err::remove_file(path)),
            }
        }
        entries
    }

    fn folder(&self) -> String {
        format!("pulled/{}", short_hash(self.engine.url()))
    }

    fn entry_name(&self, image: &str) -> String {
        format!("{}/{}.json", self.folder(), short_hash(image))
    }
}

fn total(entries: &[(PathBuf, Entry)]) -> u64 {
    let layers: BTreeMap<_, _> = entries.iter().flat_map(|(_, entry)| &entry.layers).collect();
    layers.into_values().fold(0, |sum, &bytes| sum.saturating_add(bytes))
}

fn short_hash(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..16].to_owned()
}
