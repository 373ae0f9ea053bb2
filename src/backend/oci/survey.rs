//! What running some tasks in containers would take, found out before any of it is done.

use std::collections::BTreeSet;

use super::Oci;
use crate::backend::Needs;
use crate::base::text::{counted, some_of};

/// The processor that the official images are built for.
const OFFICIAL_ARCHITECTURE: &str = "amd64";

pub async fn sentences(oci: &Oci, needs: &[&Needs]) -> Vec<String> {
    let Ok(engine) = oci.engine().await else { return Vec::new() };
    let [mut present, mut to_pull, mut to_build, mut emulated] = <[BTreeSet<String>; 4]>::default();
    let mut seen = BTreeSet::new();
    for needs in needs.iter().filter(|needs| seen.insert(&needs.task.instance_id)) {
        // Trouble with one task's image is that task's to report.
        let Ok(found) = oci.at_hand(needs).await else { continue };
        match (found, needs.published_image()) {
            (Some(image), _) => {
                emulated.extend((image.architecture != engine.architecture()).then(|| image.name.clone()));
                present.insert(image.name);
            }
            (None, Some(name)) => {
                let is_foreign = name.contains("x86_64") && engine.architecture() != OFFICIAL_ARCHITECTURE;
                emulated.extend(is_foreign.then(|| name.clone()));
                to_pull.insert(name);
            }
            (None, None) => to_build.extend(needs.local_image()),
        }
    }
    let images = |names: &BTreeSet<String>| counted(names.len(), "image");
    let all = counted(present.len() + to_pull.len() + to_build.len(), "image");
    let mut sentences = vec![format!("{engine} has {} of {all}.", present.len())];
    if !to_pull.is_empty() {
        let which = format!("{} ({})", images(&to_pull), some_of(&to_pull, 1));
        sentences.push(match oci.store.offline {
            true => format!("--offline forbids pulling {which}."),
            false => format!("To pull: {which}; an official image is a gigabyte or more."),
        });
    }
    if !to_build.is_empty() {
        sentences.push(format!("To build here: {}, from a base image, conda and pip.", images(&to_build)));
    }
    if !emulated.is_empty() {
        sentences.push(format!(
            "{} would be emulated, which is slow and can change results; `swegrade images build` makes native ones.",
            images(&emulated)
        ));
    }
    sentences
}
