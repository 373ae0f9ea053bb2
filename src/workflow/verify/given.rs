//! What a command was given, as `inputs.json` records it and `verify` finds it now.

use std::collections::BTreeMap;

use crate::base::hash::sha256;
use crate::grade::{Job, LoadedTask};
use crate::results::inputs::{Given, Setup};

/// By task id.
pub fn given_in(jobs: &[Job]) -> BTreeMap<String, Given> {
    let mut tasks = BTreeMap::new();
    for job in jobs {
        let of_task = || Given { record: record_key(&job.loaded), setup: setup(&job.loaded), patches: BTreeMap::new() };
        let given = tasks.entry(job.instance_id().to_owned()).or_insert_with(of_task);
        given.patches.entry(job.model.clone()).or_default().extend(job.given().map(sha256));
    }
    tasks
}

pub fn record_key(loaded: &LoadedTask) -> String {
    loaded.key.listing.as_ref().unwrap_or(&loaded.key.content)[..16].to_owned()
}

pub fn setup(loaded: &LoadedTask) -> Option<Setup> {
    let (environment, runtime) = (loaded.environment()?, loaded.runtime().map(str::to_owned));
    let (fingerprint, python) = (environment.fingerprint(), environment.python.to_string());
    Some(Setup { fingerprint, python, packages: environment.pins(), runtime })
}
