//! `swegrade run_evaluation`: a stand-in for `python -m swebench.harness.run_evaluation`, 4.1 and 5.0.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use clap::ArgAction::Set;
use clap::builder::BoolishValueParser;

use super::filter::{Ids, ids};
use super::session::Session;
use super::values::BackendChoice;
use super::{Globals, Status, print, say, summary};
use crate::base::text::escape_controls;
use crate::base::{Error, Result};
use crate::family::LoadOptions;
use crate::task::{Conditions, Options, Timeout};
use crate::workflow::TaskFilter;
use crate::workflow::batch::{Answers, Batch};

const IGNORED: &str = "Accepted and ignored";
const EXAMPLES: &str = "\
Examples:
  swegrade run_evaluation -d SWE-bench/SWE-bench_Verified -p predictions.jsonl -id my-run
  swegrade run_evaluation --predictions_path gold --run_id check --max_workers 8 -i ID1 ID2

As officially, the exit status is 0 whatever the verdicts, even when some tasks were not graded.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, rename_all = "snake_case", infer_long_args = true, args_override_self = true)]
pub struct Args {
    /// A dataset's name, or a file
    #[arg(short, long, default_value = "SWE-bench/SWE-bench_Lite", value_name = "DATASET")]
    dataset_name: String,
    /// The split of a dataset given by name
    #[arg(short, long, default_value = "test")]
    split: String,
    /// Only these tasks, or those that @FILE lists
    #[arg(short, long, num_args = 1.., action = Set, value_name = "ID", value_parser = ids)]
    instance_ids: Vec<Ids>,
    /// The answers, or `gold`
    #[arg(short, long, value_name = "FILE")]
    predictions_path: PathBuf,
    /// The name of the run's folder; also -id
    #[arg(long, value_name = "NAME")]
    run_id: String,
    /// How many tests run at once
    #[arg(long, default_value_t = 4, allow_negative_numbers = true, value_name = "N")]
    max_workers: i16,
    /// Seconds for each task's tests
    #[arg(short, long, default_value_t = Timeout::OFFICIAL, value_name = "SECONDS")]
    timeout: Timeout,
    /// Judge the saved logs again, and run nothing
    #[arg(long, default_value_t = false, action = Set, value_parser = BoolishValueParser::new(), value_name = "BOOL")]
    rewrite_reports: bool,
    /// Where the summary goes
    #[arg(long, default_value = ".", value_name = "DIR")]
    report_dir: PathBuf,
    /// Where tests run
    #[arg(long, value_enum, default_value = "auto")]
    backend: BackendChoice,
    /// Let tests in a container reach the network, as the official harness does
    #[arg(long = "allow-network")]
    allow_network: bool,
    /// Must be false: tests run on this machine
    #[arg(long, default_value_t = false, action = Set, value_parser = BoolishValueParser::new(), value_name = "BOOL")]
    modal: bool,
    #[arg(long, default_value_t = 4096, value_name = "N", help_heading = IGNORED)]
    open_file_limit: u64,
    #[arg(short, long, default_value = "swebench", help_heading = IGNORED)]
    namespace: String,
    #[arg(long, default_value = "env", value_parser = ["none", "base", "env", "instance"], help_heading = IGNORED)]
    cache_level: String,
    #[arg(long, default_value_t = false, action = Set, value_parser = BoolishValueParser::new(), help_heading = IGNORED)]
    clean: bool,
    #[arg(long, default_value_t = false, action = Set, value_parser = BoolishValueParser::new(), help_heading = IGNORED)]
    force_rebuild: bool,
    #[arg(long, default_value = "latest", value_name = "TAG", help_heading = IGNORED)]
    instance_image_tag: String,
    #[arg(long, default_value = "latest", value_name = "TAG", help_heading = IGNORED)]
    env_image_tag: String,
}

/// Rewrites the official `-id`, which would otherwise read as `-i d`.
pub fn spell_out_id(arguments: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let mut inside = false;
    arguments.map(move |argument| {
        inside |= argument == "run_evaluation";
        match argument.to_str().and_then(|text| text.strip_prefix("-id")) {
            Some(rest) if inside && (rest.is_empty() || rest.starts_with('=')) => format!("--run_id{rest}").into(),
            _ => argument,
        }
    })
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    if args.modal {
        return Err(Error::input("swegrade runs tests on this machine, not on Modal; drop --modal"));
    }
    let batch = Batch {
        filter: TaskFilter {
            dataset: args.dataset_name,
            instances: args.instance_ids.concat(),
            answered: false,
            repos: Vec::new(),
            limit: None,
            with: LoadOptions::of_split(&args.split),
            only: None,
        },
        shard: None,
        answers: Answers::at(args.predictions_path),
        options: Options {
            timeout: args.timeout,
            backend: args.backend.into(),
            conditions: Conditions { allow_network: args.allow_network, ..Conditions::default() },
            ..Options::default()
        },
        run_id: Some(args.run_id),
        out: ".".into(),
        summary_dir: args.report_dir,
        allow_no_answers: true,
        rewrite_reports: args.rewrite_reports,
        fast_table: None,
    };
    let (session, start) = (Session::new(globals, globals.json)?, Instant::now());
    session.run(batch.run(&session.driver(Some(args.max_workers.max(1).unsigned_abs()))?), |finished| {
        if !finished.outcomes.is_empty() {
            say(&summary::of(&finished, None, start.elapsed()));
        }
        for (path, lines) in finished.summaries.iter().filter(|_| !globals.json) {
            print(&format!("{lines}Report written to {}\n", escape_controls(&path.to_string_lossy())))?;
        }
        Ok(Status::Done)
    })
}
