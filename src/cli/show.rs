//! `swegrade show`: why a task's answers failed.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Globals, Status, display, print};
use crate::base::text::{escape_controls, escape_lines, json_line, nearest};
use crate::base::{Error, Result};
use crate::judge;
use crate::results::evidence::parser_of;
use crate::results::{LOGS, RESULTS_FILE, official, read_results, results_file};
use crate::task::{Outcome, Reason};

const MOST_TRACEBACKS: usize = 10;
const TAIL_LINES: usize = 30;
const EXAMPLES: &str = "\
Examples:
  swegrade show INSTANCE_ID                 From the newest run under this folder that has the task
  swegrade show INSTANCE_ID --run my-run
  swegrade show INSTANCE_ID --json          With every traceback";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The task's instance id
    id: String,
    /// A run's id, its folder, its --out folder or its results.jsonl [default: the newest run that has the task]
    #[arg(long, alias = "run-id", value_name = "RUN")]
    run: Option<PathBuf>,
    /// The folder that holds logs/run_evaluation
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let (folder, outcomes) = find(&args)?;
    let shown = outcomes.iter().map(|outcome| Evidence::read(&folder, outcome));
    let texts = shown.map(|evidence| if globals.json { evidence.json() } else { Ok(evidence.text()) });
    let texts = texts.collect::<Result<Vec<_>>>()?;
    print(&texts.join(if globals.json { "" } else { "\n" }))?;
    Ok(Status::Done)
}

/// The run's folder, and the task's results in it.
fn find(args: &Args) -> Result<(PathBuf, Vec<Outcome>)> {
    let logs = args.out.clone().unwrap_or_default().join(LOGS);
    let files = match &args.run {
        Some(run) if results_file(run).is_file() => vec![results_file(run)],
        Some(run) if run.join(LOGS).is_dir() && !logs.join(run).is_dir() => newest_first(&run.join(LOGS)),
        Some(run) => vec![logs.join(run).join(RESULTS_FILE)],
        None => newest_first(&logs),
    };
    let mut others = Vec::new();
    for file in &files {
        let (found, rest): (Vec<_>, _) = read_results(file)?.into_iter().partition(|it| it.instance_id == args.id);
        if !found.is_empty() {
            return Ok((file.parent().unwrap_or(file).to_owned(), found));
        }
        others.extend(rest.into_iter().map(|outcome| outcome.instance_id));
    }
    let remedy = match nearest(&args.id, others.iter().map(String::as_str)) {
        Some(id) => format!("did you mean {id:?}?"),
        None => "name the run with --run, or its folder with --out".to_owned(),
    };
    let place = files.first().filter(|_| args.run.is_some()).unwrap_or(&logs);
    Err(Error::input(format!("{} has no result for {:?}; {remedy}", place.display(), args.id)))
}

fn newest_first(logs: &Path) -> Vec<PathBuf> {
    let files = fs_err::read_dir(logs).into_iter().flatten().flatten().map(|run| run.path().join(RESULTS_FILE));
    let mut dated: Vec<_> = files.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file))).collect();
    dated.sort();
    dated.into_iter().rev().map(|(_, file)| file).collect()
}

struct Evidence<'a> {
    outcome: &'a Outcome,
    dir: Option<PathBuf>,
    log: Option<String>,
}

impl<'a> Evidence<'a> {
    /// A results file may come from anyone, so its `log_dir` is not allowed out of the run's folder.
    fn read(folder: &Path, outcome: &'a Outcome) -> Self {
        let log = outcome.log_dir.as_ref().and_then(|dir| {
            let run = cap_std::fs::Dir::open_ambient_dir(folder.join("."), cap_std::ambient_authority()).ok()?;
            let log = run.read(Path::new(dir).join(official::TEST_OUTPUT)).ok()?;
            Some(String::from_utf8_lossy(&log).into_owned())
        });
        Self { outcome, dir: outcome.log_dir.as_ref().map(|dir| folder.join(dir)), log }
    }

    fn failed(&self) -> impl Iterator<Item = (&'static str, &'a String)> {
        let Outcome { fail_to_pass, pass_to_pass, .. } = self.outcome;
        let unfixed = fail_to_pass.failed.iter().map(|test| ("not fixed", test));
        unfixed.chain(pass_to_pass.failed.iter().map(|test| ("broken", test)))
    }

    fn traceback(&self, test: &str) -> Option<String> {
        judge::traceback(parser_of(self.outcome)?, self.log.as_ref()?, test)
    }

    fn json(&self) -> Result<String> {
        let mut record = json!(self.outcome);
        record["tracebacks"] = self.failed().map(|(_, test)| (test.clone(), json!(self.traceback(test)))).collect();
        json_line(&record)
    }

    fn text(&self) -> String {
        let outcome = self.outcome;
        let mut lines = vec![format!("{}: {}", display::answer_name(outcome), display::verdict(outcome))];
        lines.extend(outcome.message.iter().flat_map(|message| message.lines()).map(|line| format!("  {line}")));
        if self.log.is_some() || outcome.backend.is_some() {
            let (fix, keep) = (&outcome.fail_to_pass, &outcome.pass_to_pass);
            lines.push(format!(
                "  FAIL_TO_PASS {}/{}, PASS_TO_PASS {}/{}",
                fix.passed, fix.total, keep.passed, keep.total
            ));
        }
        if !outcome.flags.is_empty() {
            lines.push(format!("  Flags: {}", outcome.flags.join(", ")));
        }
        lines.extend(self.dir.iter().map(|dir| format!("  Files: {}", dir.display())));
        lines.iter().map(|line| escape_controls(line) + "\n").collect::<String>() + &self.failures()
    }

    /// The failing tests with their tracebacks, or where there is none, the end of the log.
    fn failures(&self) -> String {
        let indented = |text: &str| escape_lines(text).lines().map(|line| format!("    {line}\n")).collect::<String>();
        let (mut text, mut explained) = (String::new(), false);
        // An invalid log fails every test, so their names tell nothing.
        let failed: Vec<_> = self.failed().filter(|_| !self.outcome.has_reason(Reason::InvalidLog)).collect();
        for (kind, test) in failed.iter().take(MOST_TRACEBACKS) {
            let traceback = self.traceback(test);
            explained |= traceback.is_some();
            text += &format!("\n  {kind}: {}\n{}", escape_controls(test), indented(&traceback.unwrap_or_default()));
        }
        match failed.len().saturating_sub(MOST_TRACEBACKS) {
            0 => {}
            more => text += &format!("\n  ... and {more} more; --json gives them all\n"),
        }
        if let Some(log) = self.log.as_ref().filter(|_| !explained && !self.outcome.resolved) {
            let start = log.trim_end().rmatch_indices('\n').nth(TAIL_LINES).map_or(0, |(place, _)| place + 1);
            text += &format!("\n  The log ends:\n{}", indented(&log[start..]));
        }
        text
    }
}
