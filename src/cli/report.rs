//! `swegrade report`: the score of finished runs, in any format.

use std::path::{Path, PathBuf};

use super::{Globals, Status, print, say};
use crate::base::text::escape_controls;
use crate::base::{Error, Result};
use crate::family::{self, LoadOptions};
use crate::report::computed::Report;
use crate::report::format::Format;
use crate::report::submission;
use crate::results::{RESULTS_FILE, briefs};

const EXAMPLES: &str = "\
Examples:
  swegrade report my-run                                   The score and its breakdowns
  swegrade report my-run -o report.html -o junit.xml       Also write files, formats by name
  swegrade report my-run --format markdown >> summary.md   For a CI summary
  swegrade report my-run --submission 20260131_my-agent    The leaderboard's folder";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's id, its folder (logs/run_evaluation/<run-id>) or its results.jsonl
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The format of stdout, or of the files if there is --output [default: terminal]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write the report to this file; may be repeated
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// For HTML: where the issues and gold patches are, if the run has not kept them
    #[arg(long, value_name = "DATASET")]
    dataset: Option<String>,
    /// Write the folder that the SWE-bench leaderboard asks for
    #[arg(long, value_name = "DIR")]
    submission: Option<PathBuf>,
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let formats = args.output.iter().map(|path| format_of_file(path, args.format)).collect::<Result<Vec<_>>>()?;
    let on_stdout = match args.format.filter(|_| args.output.is_empty()) {
        Some(format) if globals.json && format != Format::Json => {
            return Err(Error::input("--json and --format both choose what stdout holds; drop one, or add --output"));
        }
        Some(format) => format,
        None if globals.json => Format::Json,
        None => Format::Terminal,
    };
    let mut report = Report::read(&args.runs)?;
    if let Some(dataset) = &args.dataset {
        let dataset = family::load(&globals.store()?, dataset, &LoadOptions::of_split("test"))?;
        report.briefs = briefs::by_id(dataset.tasks().map(Into::into));
    }
    if let Some(folder) = &args.submission {
        for notice in submission::write(&report, folder)? {
            say(&escape_controls(&notice));
        }
    }
    for (path, format) in args.output.iter().zip(formats) {
        if report.runs.iter().any(|entry| is_same_file(path, &entry.file)) {
            return Err(Error::input(format!("{} is the run's {RESULTS_FILE}; write to another file", path.display())));
        }
        let content = format.render(&report)?;
        if let Some(folder) = path.parent() {
            fs_err::create_dir_all(folder).map_err(Error::input)?;
        }
        fs_err::write(path, content).map_err(Error::input)?;
        say(&escape_controls(&format!("Wrote {}", path.display())));
    }
    print(&on_stdout.render(&report)?)?;
    Ok(Status::Done)
}

fn format_of_file(path: &Path, stated: Option<Format>) -> Result<Format> {
    stated.or_else(|| Format::of_file(path)).ok_or_else(|| {
        Error::input(format!(
            "the name {} says no format; end it in .html, .json, .md, .xml, .csv or .txt, or add --format",
            path.display()
        ))
    })
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    matches!((fs_err::canonicalize(one), fs_err::canonicalize(other)), (Ok(one), Ok(other)) if one == other)
}
