//! Tests that run real guests. The first to need a runtime builds it into the shared cache.

mod cpython;
mod determinism;
mod endings;
mod libraries;
mod limits;
mod reuse;
mod rewriting;
mod runtime;
mod shell;
mod stand_in;
mod witness;
mod world;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use super::kernel::Output;
use super::messages::{Runtime, Setup, WorkerReply, WorkerRequest};
use super::sandbox::{Booted, Sandbox};
use crate::backend::Ending;
use crate::base::limits::Limits;
use crate::dev::shared_store;
use crate::env::PythonVersion;
use crate::store::Bucket;
use crate::task::TimeLimit;
use crate::tree::{File, Source, archive};

/// The minor version of each runtime.
const PYTHONS: [u8; 3] = [9, 11, 13];

fn runtime(python: PythonVersion) -> Runtime {
    static KNOWN: Mutex<BTreeMap<PythonVersion, Runtime>> = Mutex::new(BTreeMap::new());
    KNOWN.lock().unwrap().entry(python).or_insert_with(|| super::prepare(&shared_store(), python).unwrap()).clone()
}

fn archive_of(files: &[(&str, &str)]) -> Source {
    let files = files.iter().map(|(path, text)| ((*path).into(), File::regular(text.to_string()))).collect();
    let bytes = archive::encode(&files).unwrap();
    Source::Archive(shared_store().write(Bucket::Packages, &format!("test-{}", blake3::hash(&bytes)), &bytes).unwrap())
}

fn job(python: u8, command: &[&str], files: &[(&str, &str)]) -> WorkerRequest {
    let python = PythonVersion(python);
    WorkerRequest {
        runtime: runtime(python),
        tree: archive_of(files),
        edits: BTreeMap::new(),
        packages: Vec::new(),
        overlays: Vec::new(),
        toolchain: None,
        setup: Setup {
            python,
            installed: BTreeMap::new(),
            missing_modules: Default::default(),
            variables: BTreeMap::new(),
            services: Vec::new(),
            command: command.iter().map(|word| word.to_string()).collect(),
            collect: Vec::new(),
            watch: None,
            seed: 0,
            limits: Limits::default(),
        },
        budget: TimeLimit::Official(Duration::from_secs(1800)).into(),
    }
}

fn run(job: &WorkerRequest) -> WorkerReply {
    Sandbox::new(shared_store()).boot(job, Output::default()).and_then(Booted::run).unwrap()
}

fn script(source: &str) -> WorkerRequest {
    job(9, &["python", "main.py"], &[("main.py", source)])
}

/// What a job prints, which must succeed without touching a gap.
fn output_of(job: &WorkerRequest) -> String {
    let WorkerReply { output, ending, gaps, .. } = run(job);
    assert_eq!((ending, gaps), (Ending::Exited(0), Default::default()), "{output}");
    output.to_string()
}
