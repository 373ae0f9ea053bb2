//! `swegrade run DATASET -p -`: answers from stdin, results to stdout.

use std::io::{BufReader, stdin, stdout};
use std::path::Path;

use super::session::Session;
use super::{Globals, Status, say};
use crate::base::text::counted;
use crate::base::{Error, Result};
use crate::results::{RunFolder, official};
use crate::serve::stdio::{Totals, serve};
use crate::workflow::Live;
use crate::workflow::batch::Batch;

/// What `-p` takes for stdin.
pub const STDIN: &str = "-";

pub fn run(batch: Batch, workers: Option<u16>, keep_logs: bool, globals: &Globals) -> Result<Status> {
    let Batch { filter, options, run_id, out, .. } = batch;
    if !keep_logs && (run_id.is_some() || out != Path::new(".")) {
        return Err(Error::input("a stream writes no files unless asked; add --keep-logs, or drop --run-id and --out"));
    }
    let session = Session::new(globals, false)?;
    let work = async {
        let pipeline = session.driver(workers)?.pipeline;
        let tasks = if filter.dataset.is_empty() { Vec::new() } else { filter.tasks(&pipeline).await? };
        crate::workflow::batch::check(&tasks, &options)?;
        let mut live = Live::new(pipeline, &tasks, options).reading_with(filter.with.clone());
        if keep_logs {
            let folder = RunFolder::open(&out, &run_id.unwrap_or_else(|| filter.run_id(Some("stream"))))?;
            let metadata = official::run_metadata(&filter.dataset, &filter.with.split, jiff::Timestamp::now());
            folder.write("run.json", &metadata)?;
            session.events.notice(&format!("Keeping logs in {}.", folder.path().display()));
            live = live.keeping_logs(folder)?;
        }
        let (count, workers) = (counted(tasks.len(), "task"), counted(live.workers(), "worker"));
        let count = if tasks.is_empty() { "the tasks that they carry".into() } else { count };
        session.events.notice(&format!("Reading answers to {count} from stdin, with {workers}."));
        serve(&live, BufReader::new(stdin()), stdout()).await
    };
    session.run(work, |Totals { resolved, unresolved, not_graded, bad_lines, cancelled }| {
        if resolved + unresolved + not_graded + bad_lines + cancelled == 0 {
            return Err(Error::input("stdin ended with no answer on it; check the program that writes them"));
        }
        let bad = counted(bad_lines, "bad line");
        let cancelled = if cancelled > 0 { format!(", {cancelled} cancelled") } else { String::new() };
        say(&format!("{resolved} resolved, {unresolved} unresolved, {not_graded} not graded, {bad}{cancelled}."));
        Ok(if not_graded + bad_lines == 0 { Status::Done } else { Status::Incomplete })
    })
}
