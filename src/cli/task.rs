//! `swegrade task`: records for a repository's own fixes and bugs.

use std::path::PathBuf;

use super::session::Session;
use super::{Globals, Status, positive, print, say};
use crate::base::Result;
use crate::base::text::{counted, json_line};
use crate::env::PythonVersion;
use crate::workflow::authoring::{Authoring, Refusal};

const EXAMPLES: &str = "\
Examples:
  swegrade task . HEAD > tasks.jsonl                 The last commit, as a task
  swegrade task ../shop v1.0..main > tasks.jsonl     Each fix with tests since v1.0
  swegrade task . main --bug bugs/*.diff             Each patch that breaks a test, as SWE-smith has it";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A clone's folder, or OWNER/NAME with --mirrors
    repo: String,
    /// A commit that fixes a bug and changes tests, or a range of commits as OLD..NEW
    commit: String,
    /// Patches that each put a bug into COMMIT
    #[arg(long, value_name = "FILE", num_args = 1..)]
    bug: Vec<PathBuf>,
    /// The Python, such as 3.11 [default: one of the commit's time]
    #[arg(long, value_name = "VERSION", value_parser = python)]
    python: Option<String>,
    /// A shell line that runs pytest with -rA [default: pytest -rA]
    #[arg(long, value_name = "COMMAND")]
    test_command: Option<String>,
    /// A package that the tests need besides those that the project names; may be repeated
    #[arg(long = "require", value_name = "REQUIREMENT")]
    requirements: Vec<String>,
    /// Under how many seeds besides the default a test must fare alike, to be listed
    #[arg(long, value_name = "N", default_value_t = 2)]
    seeds: u16,
    /// How many tests run at once [default: one for each core]
    #[arg(short = 'j', long, value_name = "N", value_parser = positive())]
    workers: Option<u16>,
}

fn python(text: &str) -> Result<String, &'static str> {
    PythonVersion::parse(text).map(|version| version.to_string()).ok_or("give a version such as 3.11")
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let Args { repo, commit: commits, bug: bugs, python, test_command, requirements, seeds, workers } = args;
    let noun = if bugs.is_empty() { "commit" } else { "bug" };
    let authoring = Authoring { repo, commits, bugs, python, test_command, requirements, seeds: seeds.into() };
    let session = Session::new(globals, false)?;
    session.run(authoring.run(&session.driver(workers)?), |made| {
        let records = Vec::from_iter(made.iter().filter_map(|made| made.as_ref().ok()));
        print(&records.iter().map(json_line).collect::<Result<String>>()?)?;
        say(&format!("Made {} of {}.", counted(records.len(), "task"), counted(made.len(), noun)));
        let has_trouble = made.iter().any(|made| matches!(made, Err(Refusal::Trouble(_))));
        Ok(if records.is_empty() || has_trouble { Status::Incomplete } else { Status::Done })
    })
}
