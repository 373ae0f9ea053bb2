//! Calibrating many tasks, and keeping the results in a table file.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, stream};

use super::calibration::Table;
use super::schedule::in_parallel;
use super::{Bench, Case, Event, Fault, Reason, Route, Work};
use crate::error::{Context, Error, Result};
use crate::report::terminal::counted;
use crate::store::Bucket;

/// A task after the audit, with the reason if it should have been measured and could not be.
pub struct Audited {
    pub case: Arc<Case>,
    pub fault: Option<Fault>,
}

/// Calibrates the tasks that are not known yet, or with `remeasure` all of them.
///
/// Each result reaches the cache and `table` as it finishes, so the same call takes up where this one stopped.
pub async fn calibrate_all(
    bench: &Bench,
    cases: &[Arc<Case>],
    table: Option<&Path>,
    remeasure: bool,
) -> Result<Vec<Audited>> {
    let in_file = table.map(read_table).transpose()?.unwrap_or_default();
    let known = |case: &Case| {
        let key = &case.sandbox_setting().ok().filter(|_| !remeasure)?.key;
        bench.calibrations.measured_here(key).or_else(|| in_file.get(key).or(case.calibration()).cloned())
    };
    let invalid = |case: &Case| match case.route() {
        Route::Invalid(why) => Some(Fault::new(Reason::InvalidTask, why)),
        _ => None,
    };
    let mut audited: Vec<_> =
        cases.iter().map(|case| Audited { case: Arc::new(case.knowing(known(case))), fault: invalid(case) }).collect();
    let record = |cases: &[Arc<Case>]| table.map_or(Ok(()), |table| merge_into(bench, table, cases));
    let cases: Vec<_> = audited.iter().map(|audited| audited.case.clone()).collect();
    record(&cases)?;

    let unknown = cases.iter().enumerate().filter(|(_, case)| case.calibration().is_none());
    let mut queue: Vec<_> = unknown
        .filter_map(|(place, case)| Some((place, case, case.sandbox_setting().ok()?, 2.0 * case.cost())))
        .collect();
    queue.sort_by(|a, b| b.3.total_cmp(&a.3));
    bench.events.notice(&format!("Calibrating {} of {}.", queue.len(), counted(cases.len(), "task")));
    bench.prepare_or_warn(&queue.iter().map(|item| item.1.clone()).collect::<Vec<_>>()).await;

    let cost = queue.iter().map(|item| item.3).sum();
    bench.events.send(Event::Began { count: queue.len(), cost, workers: bench.workers });
    let mut finished = pin!(in_parallel(stream::iter(queue), bench.workers, |(_, case, setting, _)| async move {
        bench.events.send(Event::Started { instance_id: &case.task.instance_id });
        let start = Instant::now();
        (bench.calibrate(case, setting).await.0.clone(), start.elapsed().as_secs_f64())
    }));
    while let Some(((place, case, _, cost), result)) = finished.next().await {
        let (result, seconds) = result.unwrap_or_else(|error| (Err(error.into()), 0.0));
        record(std::slice::from_ref(case))?;
        let (instance_id, work) = (&case.task.instance_id, Work::Calibrated(&result));
        bench.events.send(Event::Finished { instance_id, cost, seconds, work });
        audited[place].fault = result.err();
    }
    Ok(audited)
}

fn read_table(path: &Path) -> Result<Table> {
    match fs_err::read_to_string(path) {
        Ok(text) if text.is_empty() => Ok(Table::default()),
        Ok(text) => Table::parse(&text, &path.display().to_string()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Table::default()),
        Err(error) => Err(Error::input(format!("{error}; name another --table"))),
    }
}

/// Reads the file afresh under a lock, so that audits of different tasks can share it.
fn merge_into(bench: &Bench, path: &Path, cases: &[Arc<Case>]) -> Result<()> {
    let _lock = bench.store.lock(Bucket::Calibrations, "table")?;
    let mut table = read_table(path)?;
    for case in cases {
        if let (Ok(setting), Some(calibration)) = (case.sandbox_setting(), case.calibration()) {
            table.insert(&case.task.instance_id, &setting.key, calibration);
        }
    }
    let temporary = path.with_added_extension("new");
    let mut file = fs_err::File::create(&temporary).map_err(|error| Error::input(format!("{error}; check --table")))?;
    file.write_all(table.render().as_bytes())?;
    drop(file);
    fs_err::rename(&temporary, path).context("writing the table")
}
