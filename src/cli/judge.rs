//! `swegrade judge`: the official report on one log, for the Python package's `get_eval_report`.

use std::path::PathBuf;

use serde::Deserialize;

use super::{Globals, Status, print};
use crate::base::{Error, Result};
use crate::judge::{Parser, judge};
use crate::results::official;
use crate::task::{Task, TestNames};

#[derive(clap::Args)]
pub struct Args {
    /// A test_output.txt. The test spec comes as JSON on stdin
    log: PathBuf,
}

#[derive(Deserialize)]
struct Spec {
    instance_id: String,
    repo: String,
    log_parser: String,
    fail_only: bool,
    fail_to_pass: TestNames,
    pass_to_pass: TestNames,
}

pub fn run(args: Args, _: &Globals) -> Result<Status> {
    let Spec { instance_id, repo, log_parser, fail_only, fail_to_pass, pass_to_pass } =
        serde_json::from_reader(std::io::stdin().lock())
            .map_err(|why| Error::input(format!("the test spec: {why}")))?;
    let (parser, named) =
        if log_parser.is_empty() { (Parser::of_repo(&repo), repo) } else { (Parser::named(&log_parser), log_parser) };
    let unknown = || Error::input(format!("there is no parser for {named:?}; docs/how-it-works/judging.md lists them"));
    let log = String::from_utf8_lossy(&fs_err::read(args.log).map_err(Error::input)?).into_owned();
    let task = Task { fail_only, fail_to_pass, pass_to_pass, ..Task::default() };
    print(&official::report(&instance_id, &judge(&task, parser.ok_or_else(unknown)?, &log), &log))?;
    Ok(Status::Done)
}
