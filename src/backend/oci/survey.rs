//! What running some tasks in containers would take, found out before any of it is done.

use std::collections::BTreeSet;

use super::reference::Reference;
use super::{Oci, credentials};
use crate::backend::Needs;
use crate::base::text::{counted, some_of};

/// The processor that the official images are built for.
const OFFICIAL_ARCHITECTURE: &str = "amd64";
const ANONYMOUS_PULLS: usize = 100;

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
    let on_hub: Vec<_> =
        to_pull.iter().filter_map(|it| Reference::parse(it).ok()).filter(|it| it.registry == "docker.io").collect();
    if let Some(&first) = on_hub.get(ANONYMOUS_PULLS).filter(|_| !oci.store.offline)
        && !matches!(credentials::find(&oci.variables, first, engine.is_podman()).await, Ok(Some(_)))
    {
        sentences.push(format!(
            "Docker Hub allows {ANONYMOUS_PULLS} pulls in six hours without `docker login`, and a free account gets 200."
        ));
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
