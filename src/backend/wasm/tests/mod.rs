//! Tests that run real guests. The first to need a runtime builds it into the shared cache.

mod cpython;
mod determinism;
mod endings;
mod limits;
mod reuse;
mod runtime;
mod shell;
mod world;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use super::job::{Finished, Job, Prepared, Setup};
use super::kernel::Output;
use super::sandbox::Sandbox;
use crate::backend::{Ending, Limits, TimeLimit};
use crate::env::PythonVersion;
use crate::store::{Bucket, Source, archive};
use crate::testing::shared_store;
use crate::tree::File;

fn runtime(python: PythonVersion) -> Prepared {
    static KNOWN: Mutex<BTreeMap<PythonVersion, Prepared>> = Mutex::new(BTreeMap::new());
    KNOWN.lock().unwrap().entry(python).or_insert_with(|| super::prepare(&shared_store(), python).unwrap()).clone()
}

fn archive_of(files: &[(&str, &str)]) -> Source {
    let files = files.iter().map(|(path, text)| ((*path).into(), File::regular(text.to_string()))).collect();
    let bytes = archive::encode(&files).unwrap();
    Source::Archive(shared_store().write(Bucket::Packages, &format!("test-{}", blake3::hash(&bytes)), &bytes).unwrap())
}

fn job(python: u8, command: &[&str], files: &[(&str, &str)]) -> Job {
    let python = PythonVersion(python);
    Job {
        runtime: runtime(python),
        tree: archive_of(files),
        edits: BTreeMap::new(),
        packages: Vec::new(),
        setup: Setup {
            python,
            installed: BTreeMap::new(),
            missing_modules: Default::default(),
            variables: BTreeMap::new(),
            services: Vec::new(),
            command: command.iter().map(|word| word.to_string()).collect(),
            collect: Vec::new(),
            seed: 0,
            limits: Limits::default(),
        },
        budget: TimeLimit::Official(Duration::from_secs(1800)).into(),
    }
}

fn run(job: &Job) -> Finished {
    Sandbox::new(shared_store()).run(job, Output::default()).unwrap()
}

fn script(source: &str) -> Job {
    job(9, &["python", "main.py"], &[("main.py", source)])
}

/// What a job prints, which must succeed without touching a gap.
fn output_of(job: &Job) -> String {
    let Finished { output, ending, gaps, .. } = run(job);
    assert_eq!((ending, gaps), (Ending::Exited(0), Default::default()), "{output}");
    output.to_string()
}

/// For trying things by hand: runs the command in `SWEGRADE_TRY` on Python 3.`SWEGRADE_TRY_PYTHON`.
#[test]
#[ignore = "a tool, not a check"]
fn try_a_command() {
    let command = shlex::split(&std::env::var("SWEGRADE_TRY").unwrap()).unwrap();
    let python = std::env::var("SWEGRADE_TRY_PYTHON").map_or(9, |minor| minor.parse().unwrap());
    let mut job = job(python, &command.iter().map(String::as_str).collect::<Vec<_>>(), &[]);
    job.packages.push(crate::runtime::test_suite(&shared_store(), job.runtime.python).unwrap());
    let Finished { output, ending, ticks, gaps, .. } = run(&job);
    println!("{output}\n{ending:?} after {ticks} ticks; gaps: {gaps:?}");
}
