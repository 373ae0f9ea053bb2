//! `swegrade merge`: one run from its shards.

use std::path::PathBuf;
use std::time::Instant;

use clap::ValueEnum;

use super::evaluation::Finished;
use super::gate::Gate;
use super::official_summaries::Summaries;
use super::{Globals, Status, print, say, summary};
use crate::error::Result;
use crate::family::{Breakdown, Catalogue};
use crate::report::terminal::inert;
use crate::run::BackendKind;
use crate::shard::merge::merge;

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
    merged.notices.iter().for_each(|notice| say(&inert(notice)));
    let selected: Vec<_> = merged.part.task_ids.iter().map(String::as_str).collect();
    let breakdown = Breakdown::of(&merged.outcomes, &selected, &Catalogue::of_run(merged.folder.path())?);
    let (folder, run_id) = (&merged.folder, &merged.part.run_id);
    let summaries = Summaries { folder, run_id, dir: &args.out, of_family: breakdown.is_some() };
    let summaries = summaries.write(&selected, &merged.submissions(), &merged.outcomes)?;
    let folder = merged.folder.path().to_owned();
    let finished = Finished { folder, outcomes: merged.outcomes, unanswered: merged.unanswered, summaries, breakdown };
    let only = merged.only.and_then(|name| BackendKind::from_str(&name, false).ok());
    let text = summary::of(&finished, only, start.elapsed());
    if globals.json {
        print(
            &finished.outcomes.iter().map(|outcome| format!("{}\n", serde_json::json!(outcome))).collect::<String>(),
        )?;
        say(text.trim_end());
    } else {
        print(&text)?;
    }
    Ok(args.gate.status(&finished))
}
