//! Syntax errors in patched files that the tests did not load.

use super::attempt::Attempt;
use crate::backend::{CommandRun, Work};
use crate::base::text::{escape_controls, shortened};
use crate::family::{TestRun, Trail, Venue};
use crate::judge::tamper::Changed;
use crate::task::flag;
use crate::tree::Tree;

const SCRIPT: &str = include_str!("syntax_errors.py");
const MOST_FILES: usize = 200;

/// Flags them. It changes no verdict, so trouble in finding out is no fault.
pub(super) async fn flag_errors(
    attempt: Attempt<'_>,
    tree: &Tree,
    changed: &Changed,
    run: &TestRun,
    at: Venue<'_>,
    trail: &mut Trail,
) {
    let (Some(report), Some(environment)) = (&run.execution.witness, attempt.loaded.environment()) else { return };
    let unloaded = changed.written().filter(|path| path.ends_with(".py") && !report.loaded.contains(*path));
    let unloaded: Vec<_> = unloaded.take(MOST_FILES).collect();
    if unloaded.is_empty() || !attempt.can_instrument() {
        return;
    }
    let command = ["python", "-I", "-S", "-W", "ignore", "-c", SCRIPT].into_iter().chain(unloaded);
    let work = Work::Command(CommandRun::bare(environment.python, tree.clone(), command));
    let Ok(execution) = at.run(work, Vec::new()).await else { return };
    trail.spent += execution.elapsed;
    let output = execution.output.to_string();
    let errors: Vec<_> = output.split('\0').skip(1).map(|error| escape_controls(&shortened(error, 300))).collect();
    trail.flags.extend((!errors.is_empty()).then(|| flag::SYNTAX_ERROR.to_owned()));
    trail.notes.extend(errors.iter().map(|error| format!("Flagged {}: {error}", flag::SYNTAX_ERROR)));
}
