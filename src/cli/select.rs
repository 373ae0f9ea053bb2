//! `swegrade select`: from several attempts at each task to one.

use std::path::PathBuf;

use super::filter::FilterFlags;
use super::session::Session;
use super::values::BackendChoice;
use super::{Globals, Status, positive, print, say};
use crate::base::Result;
use crate::base::text::{escape_controls, json_line};
use crate::task::Timeout;
use crate::workflow::best_of::{BestOf, Effort, PREDICTIONS, Selected};

const EXAMPLES: &str = "\
Examples:
  swegrade select verified -p a.jsonl -p b.jsonl --grade        Choose among two runs, then grade the choices
  swegrade select lite -p aider-results/ --recorded             Choose by the outcomes that aider recorded
  swegrade select lite --model openai:A --model anthropic:B     Ask each in turn until a patch is plausible";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("attempts").required(true).multiple(true))]
pub struct Args {
    #[command(flatten)]
    selection: FilterFlags,
    /// A file or folder of attempts; may be repeated, and of equals the earlier is preferred
    #[arg(short, long, value_name = "FILE", group = "attempts", help_heading = "Attempts")]
    predictions: Vec<PathBuf>,
    /// Ask this model while no attempt is plausible; may be repeated, and each gets its turn
    #[arg(long = "model", value_name = "SPEC", group = "attempts", help_heading = "Attempts")]
    models: Vec<String>,
    /// How many times to go round the models
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = positive(), help_heading = "Attempts")]
    #[arg(requires = "models")]
    tries: u16,
    /// How many requests to each model may be open at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = positive(), help_heading = "Attempts")]
    #[arg(requires = "models")]
    concurrency: u16,
    /// The most tokens in a reply, as for `run`
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Attempts")]
    #[arg(requires = "models")]
    max_tokens: Option<u32>,
    /// Run nothing, and go by the outcomes in the attempts' records, in aider's format
    #[arg(long, conflicts_with_all = ["models", "test_files", "file_limit"], help_heading = "Checks")]
    recorded: bool,
    /// How many test files to run on an attempt, the nearest to its changes first
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = positive(), help_heading = "Checks")]
    test_files: u16,
    /// How many seconds of work one test file may take
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = positive(), help_heading = "Checks")]
    file_limit: u16,
    /// Where tests run, in the checks and in grading
    #[arg(long, value_enum, default_value = "auto", help_heading = "Checks")]
    backend: BackendChoice,
    /// How many tests run at once [default: one for each core]
    #[arg(short = 'j', long, value_name = "N", value_parser = positive(), help_heading = "Checks")]
    workers: Option<u16>,
    /// Once every choice is made and written, grade the choices as `run` does
    #[arg(long, help_heading = "Output")]
    grade: bool,
    /// The limit for grading, as for `run`
    #[arg(long, value_name = "LIMIT", default_value_t, requires = "grade", help_heading = "Output")]
    timeout: Timeout,
    /// The name of the run's folder [default: <dataset>-best-of-<models>]
    #[arg(long, value_name = "NAME", help_heading = "Output")]
    run_id: Option<String>,
    /// Where logs/run_evaluation/<run-id> goes
    #[arg(long, value_name = "DIR", default_value = ".", help_heading = "Output")]
    out: PathBuf,
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let session = Session::new(globals, false)?;
    let driver = session.driver(args.workers)?;
    let effort = Effort {
        test_files: args.test_files.into(),
        seconds: args.file_limit.into(),
        may_reuse: true,
        backend: args.backend.into(),
    };
    let best_of = BestOf {
        filter: args.selection.into(),
        effort,
        predictions: args.predictions,
        models: args.models,
        tries: args.tries,
        concurrency: args.concurrency,
        max_tokens: args.max_tokens,
        recorded: args.recorded,
        grade: args.grade,
        timeout: args.timeout,
        run_id: args.run_id,
        out: args.out,
    };
    session.run(best_of.run(&driver), |Selected { folder, choices, account, is_complete }| {
        let text = format!(
            "\n{account}\n{}\n",
            escape_controls(&format!("Predictions: {}", folder.join(PREDICTIONS).display()))
        );
        if globals.json {
            print(&choices.iter().map(json_line).collect::<Result<String>>()?)?;
            say(text.trim_end());
        } else {
            print(&text)?;
        }
        Ok(if is_complete { Status::Done } else { Status::Incomplete })
    })
}
