//! Joining what models generated for each shard, which was paid for and must not be left behind.

use std::collections::{BTreeMap, HashSet};

use super::part::Stored;
use crate::base::hash::sha256;
use crate::base::{Context, Result};
use crate::results::RunFolder;
use crate::task::{Answer, Outcome};

const FOLDER: &str = "generated";

/// Copies every reply, and of the predictions those that `outcomes` are about.
pub(super) fn join(parts: &[Stored], outcomes: &[Outcome], to: &RunFolder) -> Result<()> {
    let graded: HashSet<_> = outcomes.iter().map(|it| (it.instance_id.clone(), it.patch_sha256.clone())).collect();
    let mut predictions = BTreeMap::<String, BTreeMap<String, String>>::new();
    // Backwards, so that where a shard was run twice the copy that was named first prevails.
    for stored in parts.iter().rev() {
        let names = |dir: &str| -> Vec<String> {
            let entries = stored.dir.read_dir(dir).into_iter().flatten().flatten();
            entries.filter_map(|entry| Some(format!("{dir}/{}", entry.file_name().to_str()?))).collect()
        };
        let read = |name: &str| stored.dir.read_to_string(name).context(stored.path.join(name).display());
        for model in names(FOLDER) {
            for reply in names(&format!("{model}/replies")).iter().filter(|name| name.ends_with(".json")) {
                to.write(reply, &read(reply)?)?;
            }
            for file in names(&model).into_iter().filter(|name| name.ends_with(".jsonl")) {
                for line in read(&file)?.lines() {
                    let Ok(Answer { instance_id, patch, .. }) = serde_json::from_str(line) else { continue };
                    if graded.contains(&(instance_id.clone(), sha256(patch))) {
                        predictions.entry(file.clone()).or_default().insert(instance_id, format!("{line}\n"));
                    }
                }
            }
        }
    }
    predictions.into_iter().try_for_each(|(file, lines)| to.write(&file, lines.into_values().collect::<String>()))
}
