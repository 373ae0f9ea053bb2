//! `swegrade audit`: examining the benchmark itself.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;

use super::filter::FilterFlags;
use super::session::Session;
use super::{Globals, Status, positive, print};
use crate::base::text::{counted, escape_controls, json_line, shortened, some_of};
use crate::base::{Error, Result};
use crate::grade::Route;
use crate::task::{BackendKind, Options};
use crate::workflow::audit::calibrate::{Audited, calibrate_all};
use crate::workflow::audit::tasks::{self, Findings, Sample};
use crate::workflow::audit::wider::{self, Reach, Widened};
use crate::workflow::best_of::Effort;
use crate::workflow::{Driver, TaskFilter};

const EXAMPLES: &str = "\
Examples:
  swegrade audit verified --repo sympy/sympy                    Find faulty and flaky tasks
  swegrade audit smith --trusted trusted.txt                    List the tasks to train on
  swegrade audit my-run --wider                                 Find resolved patches that break other tests
  swegrade audit tasks.jsonl --calibrate                        See which tasks run on wasm
  swegrade audit verified --calibrate --only oci --remeasure    Try again where gold failed
  swegrade audit verified --calibrate --table wasm.tsv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: FilterFlags,
    /// Under how many seeds besides the default to run gold and the unpatched tree
    #[arg(long, value_name = "N", default_value_t = 3, conflicts_with_all = ["calibrate", "wider"])]
    seeds: u16,
    /// Only run each task's gold patch and its unpatched tree in the sandbox, unless that is known already
    #[arg(long)]
    calibrate: bool,
    /// With --calibrate, merge the results into this table, as each task finishes
    #[arg(long, value_name = "FILE", requires = "calibrate", conflicts_with = "wider")]
    table: Option<PathBuf>,
    /// Write the tasks in which no fault was found to this file, with their costs, for `-i @FILE`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["calibrate", "wider"])]
    trusted: Option<PathBuf>,
    /// Also measure the tasks that are known already
    #[arg(long, conflicts_with = "wider")]
    remeasure: bool,
    /// Run the tests even when an equal run is cached
    #[arg(long)]
    no_cache: bool,
    /// How many tests run at once [default: one for each core]
    #[arg(short = 'j', long, value_name = "N", value_parser = positive())]
    workers: Option<u16>,
    /// Take a run in place of DATASET, and run more tests on its resolved patches [default: neighbours]
    #[arg(long, value_name = "TESTS", value_enum, num_args = 0..=1, default_missing_value = "neighbours")]
    #[arg(conflicts_with = "calibrate", help_heading = "Wider tests")]
    wider: Option<Reach>,
    /// How many neighbouring test files to run on a patch
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = positive())]
    #[arg(requires = "wider", help_heading = "Wider tests")]
    test_files: u16,
    /// How many seconds of work one test file may take
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = positive())]
    #[arg(requires = "wider", help_heading = "Wider tests")]
    file_limit: u16,
    /// Where the run's dataset is, if it has moved
    #[arg(long = "dataset", value_name = "DATASET", requires = "wider", help_heading = "Wider tests")]
    moved_dataset: Option<String>,
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let session = Session::new(globals, false)?;
    let (driver, options) = (session.driver(args.workers)?, Options { no_cache: args.no_cache, ..Options::default() });
    let mut filter = TaskFilter::from(args.selection);
    if let Some(reach) = args.wider {
        let (test_files, seconds) = (args.test_files.into(), args.file_limit.into());
        let effort = Effort { test_files, seconds, may_reuse: !args.no_cache, backend: None };
        return session.run(wider::widen(&driver, filter, args.moved_dataset, reach, effort), |answers| {
            conclude(globals, &answers, wider_findings(&answers), answers.iter().all(|it| it.error.is_none()))
        });
    }
    filter.with.grades_gold = !args.calibrate;
    let chosen = filter.tasks(&driver.pipeline);
    if !args.calibrate {
        let work = async { tasks::examine(&driver, &chosen.await?, args.seeds.into(), args.remeasure, &options).await };
        // Now, so that a place that cannot be written is refused before the work.
        args.trusted
            .iter()
            .try_for_each(|path| fs_err::OpenOptions::new().create(true).append(true).open(path).map(drop))
            .map_err(Error::input)?;
        return session.run(work, |tasks| {
            args.trusted.iter().try_for_each(|path| fs_err::write(path, tasks::trusted_list(&tasks, args.seeds)))?;
            conclude(globals, &tasks, task_findings(&tasks), tasks.iter().all(|task| task.error.is_none()))
        });
    }
    let work = async { calibrate_all(&driver, &chosen.await?, args.table.as_deref(), args.remeasure, &options).await };
    session.run(work, |audited| {
        let items: Vec<_> = audited.iter().map(|task| as_json(&driver, task)).collect();
        conclude(globals, &items, findings(&driver, &audited), audited.iter().all(|task| task.fault.is_none()))
    })
}

fn conclude(globals: &Globals, items: &[impl Serialize], lines: Vec<String>, is_complete: bool) -> Result<Status> {
    print(&if globals.json {
        items.iter().map(json_line).collect::<Result<String>>()?
    } else {
        lines.iter().map(|line| escape_controls(line) + "\n").collect()
    })?;
    Ok(if is_complete { Status::Done } else { Status::Incomplete })
}

/// A line for each count that is not zero.
fn counts(rows: &[(usize, &str)]) -> impl Iterator<Item = String> {
    rows.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count:6}  {what}"))
}

fn task_findings(tasks: &[Findings]) -> Vec<String> {
    let mut lines = Vec::new();
    for task in tasks {
        let id = &task.instance_id;
        let seeds = |has: fn(&Sample) -> bool| some_of(task.samples.iter().filter(|it| has(it)).map(|it| it.seed), 10);
        let gold_fails = ("gold fails", seeds(|sample| !sample.gold_resolves));
        let needs_no_fix = ("passes without the fix", seeds(|sample| sample.passes_without_fix));
        for (what, seeds) in [gold_fails, needs_no_fix].into_iter().filter(|(_, seeds)| !seeds.is_empty()) {
            lines.push(match task.varies_with_seed {
                Some(true) => format!("{id}: varies with the seed: {what} under seed {seeds}"),
                _ => format!("{id}: {what}"),
            });
        }
        if !task.failing_with_gold.is_empty() {
            lines.push(format!("    not passing with gold: {}", some_of(&task.failing_with_gold, 3)));
        }
        lines.extend(task.error.iter().map(|error| format!("{id}: not examined: {}", shortened(error, 600))));
    }
    let count = |has: fn(&Findings) -> bool| tasks.iter().filter(|task| has(task)).count();
    let sound = count(Findings::is_sound);
    lines.push(format!("Found no fault in {sound} of {}.", counted(tasks.len(), "task")));
    lines.extend(counts(&[
        (count(|task| task.gold_fails == Some(true)), "fail with gold"),
        (count(|task| task.passes_without_fix == Some(true)), "pass without the fix"),
        (count(|task| task.varies_with_seed == Some(true)), "vary with the seed"),
        (count(|task| task.error.is_some()), "could not be examined"),
    ]));
    lines
}

fn wider_findings(answers: &[Widened]) -> Vec<String> {
    let mut lines = Vec::new();
    for Widened { instance_id, model, answer_id, broken, error, .. } in answers {
        let number = if answer_id == "1" { String::new() } else { format!(" #{answer_id}") };
        let name = format!("{instance_id} by {model}{number}");
        for (file, tests) in broken {
            lines.push(format!("{name} breaks {} of {file}: {}", counted(tests.len(), "test"), some_of(tests, 3)));
        }
        lines.extend(error.iter().map(|error| format!("{name}: not tested in full: {}", shortened(error, 600))));
    }
    let count = |has: fn(&Widened) -> bool| answers.iter().filter(|answer| has(answer)).count();
    let (breaking, all) = (count(|answer| !answer.broken.is_empty()), counted(answers.len(), "resolved answer"));
    lines.push(format!("Tests that gold keeps passing are broken by {breaking} of {all}."));
    lines.extend(counts(&[
        (count(|it| it.test_files.is_empty() && it.error.is_none()), "equal gold, or have no test file near them"),
        (count(|answer| answer.error.is_some()), "could not be tested in full"),
    ]));
    lines
}

fn as_json(driver: &Driver, Audited { loaded, fault }: &Audited) -> serde_json::Value {
    let route = loaded.route();
    json!({
        "instance_id": loaded.task.instance_id,
        "backend": route.backend().map(BackendKind::name),
        "lacks": route.lacks(),
        "calibration": loaded.calibration().map(|it| json!({
            "gold_resolves": it.gold_resolves, "passes_without_fix": it.passes_without_fix, "gold_ticks": it.gold_ticks,
            "gold_gaps": it.gold_gaps, "lacks": it.lacks,
        })),
        "gold_log": driver.pipeline.gold_log(loaded).map(|path| path.display().to_string()),
        "error": fault.as_ref().map(|fault| &fault.message),
    })
}

fn findings(driver: &Driver, audited: &[Audited]) -> Vec<String> {
    let mut lines = Vec::new();
    let (mut on_wasm, mut without_fix, mut gold_fails, mut native, mut unmeasured) = (0, 0, 0, 0, 0);
    for Audited { loaded, fault } in audited {
        let id = &loaded.task.instance_id;
        match loaded.route() {
            Route::Sandbox(calibration) => {
                on_wasm += 1;
                if calibration.passes_without_fix {
                    without_fix += 1;
                    lines.push(format!("{id}: passes without the fix"));
                }
            }
            Route::Container(why) if loaded.calibration().is_some() => {
                gold_fails += 1;
                lines.push(format!("{id}: {why}"));
                lines
                    .extend(driver.pipeline.gold_log(loaded).map(|path| format!("    gold's log: {}", path.display())));
            }
            Route::Container(_) => native += 1,
            Route::Nowhere => {}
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
    lines.extend(counts(&rest));
    lines
}
