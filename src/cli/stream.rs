//! `swegrade run DATASET -p -`: answers from stdin, results to stdout.

use std::io::{BufReader, stdin, stdout};
use std::path::Path;

use super::evaluation::Evaluation;
use super::session::Session;
use super::{Globals, Status, say};
use crate::error::{Error, Result};
use crate::report::official;
use crate::report::terminal::counted;
use crate::run::{Live, RunFolder, blocking, file_name};
use crate::stream::{Totals, serve};

/// What `-p` takes for stdin.
pub const STDIN: &str = "-";

pub fn run(evaluation: Evaluation, keep_logs: bool, globals: &Globals) -> Result<Status> {
    let Evaluation { selection, options, workers, run_id, out, .. } = evaluation;
    if !keep_logs && (run_id.is_some() || out != Path::new(".")) {
        return Err(Error::input("a stream writes no files unless asked; add --keep-logs, or drop --run-id and --out"));
    }
    let session = Session::new(globals, false)?;
    let work = async {
        let (store, chooser) = (session.store.clone(), selection.clone());
        let cases = blocking(move || chooser.choose(&store, &chooser.load(&store)?.tasks, None)).await?;
        let mut live = Live::new(session.bench(workers, options.no_cache)?, &cases, options);
        if keep_logs {
            let dataset = Path::new(&selection.dataset).file_prefix().unwrap_or_default().to_string_lossy();
            let folder = RunFolder::open(&out, &run_id.unwrap_or_else(|| file_name(&format!("{dataset}-stream"))))?;
            let metadata = official::run_metadata(&selection.dataset, &selection.split, jiff::Timestamp::now());
            folder.write("run.json", &metadata)?;
            session.events.notice(&format!("Keeping logs in {}.", folder.path().display()));
            live = live.keeping_logs(folder)?;
        }
        let (tasks, workers) = (counted(cases.len(), "task"), counted(live.workers(), "worker"));
        session.events.notice(&format!("Reading answers to {tasks} from stdin, with {workers}."));
        serve(&live, BufReader::new(stdin()), stdout()).await
    };
    session.run(work, |Totals { resolved, unresolved, not_graded, bad_lines }| {
        if resolved + unresolved + not_graded + bad_lines == 0 {
            return Err(Error::input("stdin ended with no answer on it; check the program that writes them"));
        }
        let bad = counted(bad_lines, "bad line");
        say(&format!("{resolved} resolved, {unresolved} unresolved, {not_graded} not graded, {bad}."));
        Ok(if not_graded + bad_lines == 0 { Status::Done } else { Status::Incomplete })
    })
}
