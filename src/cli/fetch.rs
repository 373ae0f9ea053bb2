//! `swegrade fetch`: everything that a run needs, so that it works offline.

use super::selection::Selection;
use super::session::Session;
use super::{Globals, Status, print, say};
use crate::error::Result;
use crate::report::terminal::{counted, inert};
use crate::run::{BackendKind, blocking};

const EXAMPLES: &str = "\
Examples:
  swegrade fetch verified
  swegrade fetch lite --repo django/django    Then `run` works with --offline";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Prepare for `run --backend wasm`, which needs no image, or `oci`, which needs one for every task
    #[arg(long, value_enum)]
    backend: Option<BackendKind>,
}

pub fn run(Args { selection, backend }: Args, globals: &Globals) -> Result<Status> {
    let session = Session::new(globals, false)?;
    let work = async {
        let store = session.store.clone();
        let mut cases = blocking(move || selection.choose(&store, &selection.load(&store)?.tasks, None)).await?;
        cases.retain(|case| !matches!(case.route(), crate::run::Route::Nowhere));
        let (wanted, skipped): (Vec<_>, Vec<_>) =
            cases.into_iter().partition(|case| case.uses_sandbox() && backend != Some(BackendKind::Oci));
        let bench = session.bench(None, false)?;
        let errors = bench.prepare(&wanted).await;
        let for_containers = if backend == Some(BackendKind::Wasm) { &[] } else { &skipped[..] };
        let (with_images, more_errors) = super::containers::fetch(&bench, for_containers).await;
        Ok(([errors, more_errors].concat(), wanted.len() + with_images, skipped.len() - with_images))
    };
    session.run(work, |(errors, ready, skipped)| {
        if !errors.is_empty() {
            errors.iter().for_each(|error| say(&format!("error: {}", inert(&error.to_string()))));
            return Ok(Status::Incomplete);
        }
        print(&match (globals.json, skipped) {
            (true, _) => format!("{}\n", serde_json::json!({ "ready": ready, "needs_container": skipped })),
            (false, 0) => format!("{} can run offline.\n", counted(ready, "task")),
            (false, _) => {
                format!("{} can run offline; {skipped} more would need a container.\n", counted(ready, "task"))
            }
        })?;
        Ok(Status::Done)
    })
}
