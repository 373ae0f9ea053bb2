//! `swegrade doctor`: whether this machine is ready. It downloads and builds nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::session::Session;
use super::{Globals, Status, print};
use crate::backend::oci::Oci;
use crate::backend::wasm::{Wasm, runtime};
use crate::backend::{CommandRun, Ending, Request};
use crate::base::text::{columns, counted, shortened};
use crate::base::{Context, Error, Result, blocking};
use crate::env::PythonVersion;
use crate::store::{Store, index};
use crate::task::{Options, TimeLimit};
use crate::tree::{Source, Tree, archive};

const EXAMPLES: &str = "\
Examples:
  swegrade doctor
  swegrade doctor --mirrors ~/repositories --json

The exit status is 1 if a check found a problem.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

#[derive(Serialize)]
struct Check {
    name: String,
    ok: bool,
    detail: String,
}

impl Check {
    fn new(name: impl Into<String>, found: Result<String>) -> Self {
        Self { name: name.into(), ok: found.is_ok(), detail: found.unwrap_or_else(|error| error.to_string()) }
    }
}

pub fn run(_: Args, globals: &Globals) -> Result<Status> {
    let session = Session::new(globals, false)?;
    let store = &session.store;
    let work = async {
        let (version, os, arch) = (env!("CARGO_PKG_VERSION"), std::env::consts::OS, std::env::consts::ARCH);
        let cores = counted(std::thread::available_parallelism()?.get(), "core");
        let mut checks = vec![
            Check::new("swegrade", Ok(format!("{version} on {os} {arch}, with {cores}"))),
            Check::new("cache", cache(store)),
            Check::new("repositories", repositories(store)),
            Check::new("packages", packages(store.clone()).await),
        ];
        for (python, _) in runtime::RUNTIMES {
            checks.push(Check::new(format!("Python {python}"), sandbox(store, python).await));
        }
        checks.push(Check::new("containers", containers(&Oci::new(store.clone(), globals.image_budget)).await));
        Ok(checks)
    };
    session.run(work, |checks| {
        let row = |it: &Check| vec![if it.ok { "ok" } else { "PROBLEM" }.into(), it.name.clone(), it.detail.clone()];
        print(&match globals.json {
            true => checks.iter().map(|check| format!("{}\n", serde_json::json!(check))).collect(),
            false => columns(&checks.iter().map(row).collect::<Vec<_>>()),
        })?;
        Ok(if checks.iter().all(|check| check.ok) { Status::Done } else { Status::Incomplete })
    })
}

fn cache(store: &Store) -> Result<String> {
    let root = store.root().display();
    let file =
        tempfile::tempfile_in(store.root()).context(format_args!("pass another --cache-dir; writing in {root}"))?;
    file.lock().context(format_args!("pass another --cache-dir; locking a file in {root}"))?;
    Ok(root.to_string())
}

fn repositories(store: &Store) -> Result<String> {
    let Some(mirrors) = &store.mirrors else { return Ok("from GitHub, on first use".into()) };
    let entries = fs_err::read_dir(mirrors).context("--mirrors")?.flatten();
    match entries.filter(|entry| entry.path().is_dir() && entry.file_name().to_string_lossy().contains("__")).count() {
        0 => Err(Error::input(format!("{} has no folder named <owner>__<name>; check --mirrors", mirrors.display()))),
        count => Ok(format!("{} in {}", counted(count, "mirror"), mirrors.display())),
    }
}

/// The index's address is not shown, as it may hold a password.
async fn packages(store: Store) -> Result<String> {
    blocking(move || index::check_settings(&store)).await?;
    Ok("from the index that pip or uv is set up to use".into())
}

/// Most tasks need no engine, so having none is no problem.
async fn containers(oci: &Oci) -> Result<String> {
    let engine = match oci.engine().await {
        Ok(engine) => engine,
        Err(why) => return Ok(format!("tasks that need one are not graded: {why}")),
    };
    let [used, budget] = <[u64; 2]>::from(oci.disk_use().await?).map(|bytes| bytes as f64 / 1e9);
    let mut detail = format!("{engine}, at {}; pulled images take {used:.1} of {budget} GB", engine.url());
    if engine.architecture() != "amd64" {
        detail += "; the official images would be emulated, and `swegrade images build` makes native ones";
    }
    Ok(detail)
}

async fn sandbox(store: &Store, python: PythonVersion) -> Result<String> {
    if !runtime::is_built(store, python) {
        return Ok("not built yet; it is built on first use, or by `swegrade fetch`".into());
    }
    let folder = tempfile::tempdir()?;
    let empty = folder.path().join("tree");
    fs_err::write(&empty, archive::encode(&BTreeMap::new())?)?;
    let command = ["python", "-c", "import sys; print(sys.version.split()[0])"];
    let work = crate::backend::Work::Command(CommandRun::bare(python, Tree::open(Source::Archive(empty))?, command));
    let terms = Options { no_cache: true, ..Options::default() }.terms(TimeLimit::Official(Duration::from_secs(10)));
    let execution = Wasm::new(store.clone()).execute(Request { work, collect: Vec::new(), terms }).await?;
    let output = shortened(execution.output.to_string().trim(), 300);
    match execution.ending {
        Ending::Exited(0) => Ok(format!("{output} runs in the sandbox")),
        _ => Err(Error::harness(format!(
            "it does not start ({output}); run `swegrade cache clean runtimes compiled executions`"
        ))),
    }
}
