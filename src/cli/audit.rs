//! `swegrade audit`: examining the benchmark itself.

use std::path::PathBuf;

use serde_json::json;

use super::selection::Selection;
use super::session::Session;
use super::{Globals, Status, positive, print};
use crate::error::Result;
use crate::report::terminal::{counted, inert};
use crate::run::audit::{Audited, calibrate_all};
use crate::run::{BackendKind, Bench, Route, blocking};

const EXAMPLES: &str = "\
Examples:
  swegrade audit tasks.jsonl --calibrate                        See which tasks run on wasm
  swegrade audit verified --calibrate --only oci --remeasure    Try again where gold failed
  swegrade audit verified --calibrate --table calibration/wasm.tsv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Run each task's gold patch and its unpatched tree in the sandbox, unless that is known already
    #[arg(long, required = true)]
    calibrate: bool,
    /// Merge the results into this table, as each task finishes
    #[arg(long, value_name = "FILE")]
    table: Option<PathBuf>,
    /// Also measure the tasks that are known already
    #[arg(long)]
    remeasure: bool,
    /// Run the tests even when an equal run is cached
    #[arg(long)]
    no_cache: bool,
    /// How many tests run at once [default: one for each core]
    #[arg(short = 'j', long, value_name = "N", value_parser = positive())]
    workers: Option<u16>,
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let session = Session::new(globals, false)?;
    let bench = session.bench(args.workers, args.no_cache)?;
    let work = async {
        let (store, selection) = (session.store.clone(), args.selection);
        let cases = blocking(move || selection.choose(&store, &selection.load(&store)?.tasks, None)).await?;
        calibrate_all(&bench, &cases, args.table.as_deref(), args.remeasure).await
    };
    session.run(work, |audited| {
        let lines = if globals.json {
            audited.iter().map(|task| json_line(&bench, task)).collect()
        } else {
            findings(&bench, &audited).iter().map(|line| inert(line)).collect::<Vec<_>>()
        };
        print(&(lines.join("\n") + "\n"))?;
        Ok(if audited.iter().all(|task| task.fault.is_none()) { Status::Done } else { Status::Incomplete })
    })
}

fn json_line(bench: &Bench, Audited { case, fault }: &Audited) -> String {
    let route = case.route();
    let line = json!({
        "instance_id": case.task.instance_id,
        "backend": route.backend().map(BackendKind::name),
        "lacks": route.lacks(),
        "calibration": case.calibration(),
        "gold_log": bench.gold_log(case).map(|path| path.display().to_string()),
        "error": fault.as_ref().map(|fault| &fault.message),
    });
    line.to_string()
}

fn findings(bench: &Bench, audited: &[Audited]) -> Vec<String> {
    let mut lines = Vec::new();
    let (mut on_wasm, mut without_fix, mut gold_fails, mut native, mut unmeasured) = (0, 0, 0, 0, 0);
    for Audited { case, fault } in audited {
        let id = &case.task.instance_id;
        match case.route() {
            Route::Wasm(calibration) => {
                on_wasm += 1;
                if calibration.passes_without_fix {
                    without_fix += 1;
                    lines.push(format!("{id}: passes without the fix"));
                }
            }
            Route::Container(why) if case.calibration().is_some() => {
                gold_fails += 1;
                lines.push(format!("{id}: {why}"));
                lines.extend(bench.gold_log(case).map(|path| format!("    gold's log: {}", path.display())));
            }
            Route::Container(_) => native += 1,
            Route::Unmeasured | Route::Invalid(_) => {
                unmeasured += 1;
                lines.extend(fault.iter().map(|fault| format!("{id}: not measured: {}", fault.message)));
            }
        }
    }
    lines.push(format!("Gold resolves {on_wasm} of {} on wasm.", counted(audited.len(), "task")));
    let rest = [
        (without_fix, "of those pass without the fix"),
        (gold_fails, "fail with gold"),
        (native, "need a container by their environment, and were not run"),
        (unmeasured, "could not be measured"),
    ];
    lines.extend(rest.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count:6}  {what}")));
    lines
}
