//! Finding the fatal errors that a patch introduces, with pyflakes in the sandbox.

use std::collections::BTreeMap;

use super::blind::Runner;
use super::change::Change;
use crate::backend::{CommandRun, Ending, PREFIX};
use crate::base::text::shortened;
use crate::base::{Context, Error, Result};
use crate::env::PythonVersion;
use crate::tree::{File, Tree};

const PYFLAKES: &str = "pyflakes==3.2.0";
const SCRIPT: &str = "share/lint/lint.py";
const OLD_FILES: &str = "share/lint/old";
/// Far more than the largest real source files need.
const SECONDS: u32 = 120;

/// One line for each syntax error and undefined name that is in `patched` and was not there before.
pub async fn new_errors(
    runner: Runner<'_>,
    python: PythonVersion,
    patched: &Tree,
    changes: &[Change],
) -> Result<Vec<String>> {
    let changes: Vec<_> = changes.iter().filter(|change| change.path.ends_with(".py")).collect();
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let mut installed = BTreeMap::from([(SCRIPT.into(), File::regular(include_str!("lint.py")))]);
    installed.extend(changes.iter().filter_map(|change| {
        Some((format!("{OLD_FILES}/{}", change.path).into(), File::regular(change.before.clone()?)))
    }));
    // With -I nothing in the tree can stand in for pyflakes.
    let mut command = vec!["python".into(), "-I".into(), format!("{PREFIX}/{SCRIPT}"), python.0.to_string()];
    command.push(format!("{PREFIX}/{OLD_FILES}"));
    command.extend(changes.iter().map(|change| change.path.clone()));
    let pyflakes = runner.package(PYFLAKES).await.context("getting the lint, which `select` does once when online")?;
    let bare = CommandRun::bare(PythonVersion(python.0.clamp(5, 11)), patched.clone(), command);
    let guest = CommandRun { packages: vec![pyflakes], installed, ..bare };
    let execution = runner.run_guest(guest, SECONDS).await?;
    match (serde_json::from_slice(&execution.output), &execution.ending) {
        (Ok(errors), Ending::Exited(0)) => Ok(errors),
        (_, ending) => {
            let output = execution.output.to_string();
            let last = shortened(output.lines().last().unwrap_or_default(), 200);
            Err(Error::harness(format!("the lint did not finish ({ending:?}): {last}")))
        }
    }
}
