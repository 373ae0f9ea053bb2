//! The command line: each command parses its arguments, calls the library and prints.

mod audit;
mod cache;
mod compare;
mod completions;
mod display;
mod doctor;
mod exec;
mod fetch;
mod filter;
mod gate;
mod images;
mod judge;
mod limits;
mod list;
mod merge;
mod report;
mod run;
mod run_evaluation;
mod select;
mod session;
mod show;
mod stream;
mod summary;
mod task;
mod values;
mod verify;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::base::text::escape_lines;
use crate::base::{Context, Error, Result};
use crate::store::Store;

const EXAMPLES: &str = "\
Examples:
  swegrade run sample                          Grade the bundled answers
  swegrade run verified -p predictions.jsonl   Grade a model's patches
  swegrade show INSTANCE_ID                    See why one failed

Exit status: 0 when every selected task got a verdict, whatever the score; 1 when some could not be graded; \
2 for bad usage or input; 3 when the score is below --fail-under; 130 when interrupted.";

/// Grades SWE-bench patches in a deterministic sandbox, with no Docker
#[derive(Parser)]
#[command(name = "swegrade", version, after_help = EXAMPLES, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

/// Each command is a module with `Args` and `run(args, &Globals) -> Result<Status>`.
#[derive(Subcommand)]
enum Command {
    /// Grade answers to a dataset's tasks
    Run(run::Args),
    /// List a dataset's tasks and where each would run
    List(list::Args),
    /// Download and build what a run needs, so that it works offline
    Fetch(fetch::Args),
    /// Say why a task failed, with its tracebacks
    Show(show::Args),
    /// Run one test, a prompt or any command in a task's sandbox
    Exec(exec::Args),
    /// Score finished runs, as text, JSON, Markdown, JUnit, CSV or HTML
    Report(report::Args),
    /// Rank runs, ours or the official harness's, and test their differences
    Compare(compare::Args),
    /// Choose one of several attempts at each task, without its hidden tests
    Select(select::Args),
    /// Run a finished run again, and compare the results
    Verify(verify::Args),
    /// Join shards into one run
    Merge(merge::Args),
    /// Find faulty tasks, and resolved patches that break other tests
    Audit(audit::Args),
    /// Make tasks of your own repository's fixes, or of bugs
    Task(task::Args),
    /// Build container images on this machine, list them or remove them
    Images(images::Args),
    /// Measure, prune, empty, export or import the cache
    Cache(cache::Args),
    /// Check that this machine is ready
    Doctor(doctor::Args),
    /// Grade with the official harness's flags, closing lines and exit status
    #[command(name = "run_evaluation")]
    RunEvaluation(run_evaluation::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// Judge one log for the Python package
    #[command(hide = true)]
    Judge(judge::Args),
    /// Run tests for the swegrade that started this process
    #[command(hide = true)]
    Worker,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Globals {
    /// Where runtimes, packages and cached runs are kept [default: the platform's cache folder]
    #[arg(long, global = true, env = "SWEGRADE_CACHE", value_name = "DIR", hide_env_values = true)]
    cache_dir: Option<OsString>,
    /// A folder of git repositories named <owner>__<name>, read instead of GitHub
    #[arg(long, global = true, env = "SWEGRADE_MIRRORS", value_name = "DIR", hide_env_values = true)]
    mirrors: Option<OsString>,
    /// How many gigabytes of the container images that swegrade pulled are kept
    #[arg(long, global = true, value_name = "GB", default_value_t = crate::backend::oci::DEFAULT_IMAGE_BUDGET)]
    image_budget: u32,
    /// Download nothing
    #[arg(long, global = true)]
    offline: bool,
    /// How far an archive or a wheel may expand [default: 2GiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = crate::base::limits::size)]
    max_archive: Option<u64>,
    /// Print JSON on stdout, one line per item where it is a list
    #[arg(long, global = true)]
    json: bool,
}

impl Globals {
    fn store(&self) -> Result<Store> {
        // CI systems set a variable that has no value to the empty string.
        let path = |given: &Option<OsString>| given.as_ref().filter(|path| !path.is_empty()).map(PathBuf::from);
        let mut store = Store::open(path(&self.cache_dir), self.offline)?;
        store.mirrors = path(&self.mirrors);
        store.most_unpacked = self.max_archive.unwrap_or(store.most_unpacked);
        Ok(store)
    }
}

/// The exit statuses. They are a public interface.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Status {
    Done = 0,
    /// Something could not be graded, or the command met trouble that is not the user's.
    Incomplete = 1,
    BadInput = 2,
    /// The score is below `--fail-under`.
    Under = 3,
    Interrupted = 130,
}

/// Runs the `swegrade` command with this process's arguments.
pub fn main() -> ExitCode {
    let Cli { command, globals } = Cli::parse_from(run_evaluation::spell_out_id(std::env::args_os()));
    let result = match command {
        Command::Run(args) => run::run(args, &globals),
        Command::List(args) => list::run(args, &globals),
        Command::Fetch(args) => fetch::run(args, &globals),
        Command::Show(args) => show::run(args, &globals),
        Command::Exec(args) => match exec::run(args, &globals) {
            Ok(status) => return status,
            Err(error) => Err(error),
        },
        Command::Judge(args) => judge::run(args, &globals),
        Command::Report(args) => report::run(args, &globals),
        Command::Compare(args) => compare::run(args, &globals),
        Command::Select(args) => select::run(args, &globals),
        Command::Verify(args) => verify::run(args, &globals),
        Command::Merge(args) => merge::run(args, &globals),
        Command::Audit(args) => audit::run(args, &globals),
        Command::Task(args) => task::run(args, &globals),
        Command::Images(args) => images::run(args, &globals),
        Command::Cache(args) => cache::run(args, &globals),
        Command::Doctor(args) => doctor::run(args, &globals),
        Command::RunEvaluation(args) => run_evaluation::run(args, &globals),
        Command::Completions(args) => completions::run(args, &globals),
        Command::Worker => return crate::backend::wasm::serve_worker(),
    };
    let status = result.unwrap_or_else(|error| {
        say(&format!("error: {}", escape_lines(&error.to_string())));
        match error {
            Error::Input(_) => Status::BadInput,
            Error::Harness(_) => Status::Incomplete,
        }
    });
    ExitCode::from(status as u8)
}

/// Parses a count of workers, samples or requests.
fn positive() -> clap::builder::RangedI64ValueParser<u16> {
    clap::value_parser!(u16).range(1..)
}

/// Writes `text` to stdout as it is. A reader that has gone, as `head` does, is no error.
fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("writing to stdout"),
    }
}

/// Writes one line to stderr. Nothing can be done if that fails.
fn say(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
