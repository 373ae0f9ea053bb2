//! `swegrade merge`: one run from its shards.

use std::path::PathBuf;
use std::time::Instant;

use clap::ValueEnum;

use super::gate::Gate;
use super::{Globals, Status, print, say, summary};
use crate::base::Result;
use crate::base::text::escape_controls;
use crate::family::{Breakdown, WholeRun};
use crate::results::{Catalogue, result_line};
use crate::task::BackendKind;
use crate::workflow::batch::Finished;
use crate::workflow::shard::merge::merge;

const EXAMPLES: &str = "\
Examples:
  swegrade merge shards --out merged                     Every run below the folder that was their --out
  swegrade merge logs/run_evaluation/my-run.shard-*
  swegrade merge from-laptop from-server --out merged    An --only wasm run and an --only oci run
  swegrade merge shards --out merged --fail-under 30";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's id or folder, or the --out folder of one or more runs
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The name of the merged run's folder [default: the shards' own]
    #[arg(long, value_name = "NAME", help_heading = "Output")]
    run_id: Option<String>,
    /// Where logs/run_evaluation/<run-id> and the summary go
    #[arg(long, value_name = "DIR", default_value = ".", help_heading = "Output")]
    out: PathBuf,
    #[command(flatten)]
    gate: Gate,
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let start = Instant::now();
    let merged = merge(&args.runs, &args.out, args.run_id)?;
    merged.notices.iter().for_each(|notice| say(&escape_controls(notice)));
    let selected: Vec<_> = merged.part.task_ids.iter().map(String::as_str).collect();
    let catalogue = &Catalogue::of_run(merged.folder.path())?;
    let (folder, run_id, outcomes, submissions) =
        (&merged.folder, &merged.part.run_id, &merged.outcomes, &merged.submissions());
    let summaries = WholeRun { folder, run_id, dir: &args.out, selected: &selected, submissions, outcomes, catalogue }
        .write_summaries()?;
    let breakdown = Breakdown::of(outcomes, &selected, catalogue);
    let folder = merged.folder.path().to_owned();
    let finished = Finished {
        unread: 0,
        folder,
        outcomes: merged.outcomes,
        unanswered: merged.unanswered,
        is_whole: merged.is_whole,
        summaries,
        breakdown,
    };
    let only = merged.only.and_then(|name| BackendKind::from_str(&name, false).ok());
    let text = summary::of(&finished, only, start.elapsed());
    if globals.json {
        print(&finished.outcomes.iter().map(result_line).collect::<Result<String>>()?)?;
        say(text.trim_end());
    } else {
        print(&text)?;
    }
    Ok(args.gate.status(&finished))
}
