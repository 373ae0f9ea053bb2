//! `swegrade run`: from answers to a score.

use std::path::PathBuf;
use std::time::Instant;

use super::filter::FilterFlags;
use super::gate::Gate;
use super::limits::LimitFlags;
use super::session::Session;
use super::values::BackendChoice;
use super::{Globals, Status, positive, print, say, stream, summary};
use crate::base::limits::Limits;
use crate::base::{Error, Result};
use crate::model::Asking;
use crate::task::{Conditions, Options, Timeout};
use crate::workflow::batch::{Answers, Batch};
use crate::workflow::shard::Shard;

const EXAMPLES: &str = "\
Examples:
  swegrade run sample                                    Grade the bundled answers
  swegrade run verified -p predictions.jsonl             Grade patches; run it again to resume
  swegrade run verified --gold --repo sympy/sympy        Check the set-up with the gold patches
  swegrade run sample --model openai:NAME --samples 4    Ask a model, and grade as it answers
  swegrade run lite -p predictions.jsonl --only wasm --answered";

#[derive(clap::Args)]
#[command(mut_arg("dataset", |dataset| dataset.required(false).default_value("").hide_default_value(true)))]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: FilterFlags,
    /// Only this machine's share of the work: I/N, or auto to ask GitLab, Slurm, Buildkite or CircleCI
    #[arg(long, value_name = "I/N", value_parser = Shard::from_argument, conflicts_with = "fail_under")]
    shard: Option<Shard>,
    /// Grade the answers in this file or folder, with `gold` the reference patches, or with `-` a stream on stdin
    #[arg(short, long, value_name = "FILE", group = "answers", help_heading = "Answers")]
    predictions: Option<PathBuf>,
    /// Grade every prediction for a task as one attempt at it, and give pass@k
    #[arg(long, requires = "predictions", conflicts_with_all = ["gold", "model"], help_heading = "Answers")]
    attempts: bool,
    /// Grade each task's reference patch
    #[arg(long, group = "answers", help_heading = "Answers")]
    gold: bool,
    /// Ask this model for answers: openai:NAME or anthropic:NAME
    #[arg(long, value_name = "SPEC", group = "answers", help_heading = "Answers")]
    model: Option<String>,
    /// How many answers to ask for, for each task [default: 1]
    #[arg(long, value_name = "N", value_parser = positive(), requires = "model", help_heading = "Answers")]
    #[arg(conflicts_with_all = ["gold", "predictions"])]
    samples: Option<u16>,
    /// How many requests to the model may be open at once [default: 4]
    #[arg(long, value_name = "N", value_parser = positive(), requires = "model", help_heading = "Answers")]
    #[arg(conflicts_with_all = ["gold", "predictions"])]
    concurrency: Option<u16>,
    /// The most tokens in a reply, thinking included [default: the server's, and 16000 for Anthropic]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), requires = "model")]
    #[arg(conflicts_with_all = ["gold", "predictions"], help_heading = "Answers")]
    max_tokens: Option<u32>,
    /// Also accept patches that the official harness refuses but that have one clear meaning
    #[arg(long, help_heading = "Grading")]
    repair: bool,
    /// Also plant failures in the tests of each answer that resolves, and fail it if they go unnoticed
    #[arg(long, help_heading = "Grading")]
    strict: bool,
    /// Run only as many tests as the verdict needs, which leaves logs and tallies partial
    #[arg(long, help_heading = "Grading")]
    fast: bool,
    /// Where tests run: auto uses the sandbox where it can, and a container elsewhere
    #[arg(long, value_enum, default_value = "auto", help_heading = "Grading")]
    backend: BackendChoice,
    /// How many tests run at once [default: one for each core, if memory allows]
    #[arg(short = 'j', long, value_name = "N", value_parser = positive(), help_heading = "Grading")]
    workers: Option<u16>,
    /// Seconds on the official harness, or a multiple of the gold patch's cost such as 10x; auto is 20x, with a floor
    #[arg(long, value_name = "LIMIT", default_value_t, help_heading = "Grading")]
    timeout: Timeout,
    /// Run the tests even when an equal run is cached
    #[arg(long, help_heading = "Grading")]
    no_cache: bool,
    /// Let tests in a container reach the network
    #[arg(long, help_heading = "Grading")]
    allow_network: bool,
    /// Vary the sandbox's hash seed, randomness and thread schedule
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Grading")]
    seed: u64,
    /// The name of the run's folder [default: <dataset>-<model>]
    #[arg(long, value_name = "NAME", help_heading = "Output")]
    run_id: Option<String>,
    /// Where logs/run_evaluation/<run-id> and the summary go
    #[arg(long, value_name = "DIR", default_value = ".", help_heading = "Output")]
    out: PathBuf,
    /// With `-p -`, write the run's folder too
    #[arg(long, help_heading = "Output")]
    keep_logs: bool,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    limits: LimitFlags,
    /// Merge the tasks' calibrations for --fast into this table
    #[arg(long, value_name = "FILE", requires = "fast", help_heading = "Output")]
    fast_table: Option<PathBuf>,
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let streams = args.predictions.as_ref().is_some_and(|path| path == stream::STDIN);
    let FilterFlags { dataset, instances, repos, limit, .. } = &args.selection;
    if dataset.is_empty() && !(streams && instances.is_empty() && repos.is_empty() && limit.is_none()) {
        return Err(Error::input(
            "name a DATASET, such as `sample`; only `-p -` does without, when each answer carries its task",
        ));
    }
    if args.keep_logs && !streams {
        return Err(Error::input("--keep-logs is for a stream, -p -; any other run keeps its logs anyway"));
    }
    if args.fast_table.is_some() && streams {
        return Err(Error::input("a stream does not write --fast-table; run --gold --fast --fast-table FILE instead"));
    }
    if streams && (args.shard.is_some() || args.gate.fail_under.is_some()) {
        return Err(Error::input("a stream has no whole to split or to score; drop --shard and --fail-under"));
    }
    let answers = match (args.predictions, args.model) {
        (Some(path), _) if args.attempts => Answers::Attempts(path),
        (Some(path), _) => Answers::at(path),
        (None, Some(spec)) => Answers::Model {
            spec,
            asking: Asking {
                samples: args.samples.unwrap_or(1).into(),
                concurrency: args.concurrency.unwrap_or(4).into(),
                max_tokens: args.max_tokens,
            },
        },
        (None, None) if args.gold => Answers::Gold,
        (None, None) if args.selection.dataset == "sample" => Answers::Bundled,
        (None, None) => return Err(Error::input("say which answers to grade: -p FILE, --gold or --model SPEC")),
    };
    let only = args.selection.only;
    let batch = Batch {
        filter: args.selection.into(),
        shard: args.shard,
        answers,
        options: Options {
            backend: args.backend.into(),
            only,
            timeout: args.timeout,
            repair: args.repair,
            no_cache: args.no_cache,
            conditions: Conditions {
                seed: args.seed,
                limits: args.limits.into(),
                allow_network: args.allow_network,
                keeps_usual_memory: args.limits.memory == Some(Limits::default().memory),
            },
            strict: args.strict,
            expects_more: false,
            fast: args.fast,
        },
        run_id: args.run_id,
        summary_dir: args.out.clone(),
        out: args.out,
        allow_no_answers: false,
        rewrite_reports: false,
        fast_table: args.fast_table,
    };
    if streams {
        return stream::run(batch, args.workers, args.keep_logs, globals);
    }
    let (session, start) = (Session::new(globals, globals.json)?, Instant::now());
    session.run(batch.run(&session.driver(args.workers)?), |finished| {
        let text = summary::of(&finished, only, start.elapsed());
        if globals.json {
            say(text.trim_end());
        } else {
            print(&text)?;
        }
        Ok(args.gate.status(&finished))
    })
}
