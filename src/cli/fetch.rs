//! `swegrade fetch`: everything that a run needs, so that it works offline.

use super::filter::FilterFlags;
use super::session::Session;
use super::{Globals, Status, print, say};
use crate::base::Result;
use crate::base::text::{counted, escape_controls};
use crate::task::BackendKind;
use crate::workflow::TaskFilter;
use crate::workflow::fetch::{Fetched, fetch};

const EXAMPLES: &str = "\
Examples:
  swegrade fetch verified
  swegrade fetch lite --repo django/django    Then `run` works with --offline";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: FilterFlags,
    /// Prepare for `run --backend wasm`, which needs no image, or `oci`, which needs one for every task
    #[arg(long, value_enum)]
    backend: Option<BackendKind>,
}

pub fn run(Args { selection, backend }: Args, globals: &Globals) -> Result<Status> {
    let session = Session::new(globals, false)?;
    let driver = session.driver(None)?;
    let work = async { Ok(fetch(&driver, TaskFilter::from(selection).tasks(&driver.pipeline).await?, backend).await) };
    session.run(work, |Fetched { ready, skipped, errors }| {
        if !errors.is_empty() {
            errors.iter().for_each(|error| say(&format!("error: {}", escape_controls(&error.to_string()))));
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
