//! `swegrade compare`: runs side by side.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Globals, Status, print};
use crate::base::Result;
use crate::base::text::json_line;
use crate::family::{self, LoadOptions};
use crate::report::compare::Comparison;

const EXAMPLES: &str = "\
Examples:
  swegrade compare new-run old-run                             Is the new run really better?
  swegrade compare my-run my-model.official.json               Check against the official summary
  swegrade compare */results/results.json --dataset verified   Rank published results";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A swegrade run, the official harness's summary or log folder, or a JSON object with a "resolved" list
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The dataset that was run (its test split), for files that name only their resolved tasks
    #[arg(long)]
    dataset: Option<String>,
    /// What stdout holds
    #[arg(long, value_enum, default_value = "terminal", conflicts_with = "json")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Terminal,
    Json,
    #[value(alias = "md")]
    Markdown,
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let tasks = args.dataset.map(|name| task_ids(&name, globals)).transpose()?;
    let comparison = Comparison::read(&args.runs, tasks.as_ref())?;
    print(&match if globals.json { Format::Json } else { args.format } {
        Format::Terminal => comparison.document().terminal(),
        Format::Json => json_line(&comparison)?,
        Format::Markdown => comparison.document().markdown(),
    })?;
    Ok(Status::Done)
}

fn task_ids(dataset: &str, globals: &Globals) -> Result<BTreeSet<String>> {
    let dataset = family::load(&globals.store()?, dataset, &LoadOptions::of_split("test"))?;
    Ok(dataset.tasks().map(|task| task.instance_id.clone()).collect())
}
