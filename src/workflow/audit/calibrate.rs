//! Calibrating many tasks, and keeping the results in a table file.

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, stream};

use crate::base::parallel::in_parallel;
use crate::base::text::counted;
use crate::base::{Error, Result};
use crate::grade::baseline::{Calibrated, Key};
use crate::grade::table::Table;
use crate::grade::{Baseline, LoadedTask, Route};
use crate::task::{Fault, Options, Reason};
use crate::workflow::{Driver, Event, Work};

/// A task after the audit, with the reason if it should have been measured and could not be.
pub struct Audited {
    pub loaded: Arc<LoadedTask>,
    pub fault: Option<Fault>,
}

/// Calibrates the tasks that are not known yet, or with `remeasure` all of them.
///
/// Each result reaches the cache and `table` as it finishes, so the same call takes up where this one stopped.
pub async fn calibrate_all(
    driver: &Driver,
    tasks: &[Arc<LoadedTask>],
    table: Option<&Path>,
    remeasure: bool,
    options: &Options,
) -> Result<Vec<Audited>> {
    let Driver { pipeline, events } = driver;
    let (baselines, in_file) = (&pipeline.baselines, table.map(Table::<Calibrated>::read).transpose()?);
    let known = |key: &Key| {
        let in_file = || in_file.as_ref()?.baseline(key);
        baselines.measured_here(&key.entry()).or_else(in_file).or_else(|| baselines.recall(key)).filter(|_| !remeasure)
    };
    let costs: Vec<_> = tasks.iter().map(|loaded| 2.0 * loaded.cost()).collect();
    tasks.iter().for_each(|loaded| loaded.recall(known));
    let row = |loaded: &Arc<LoadedTask>| {
        Some(Calibrated::new(
            &loaded.task.instance_id,
            &loaded.calibration_key()?,
            Baseline::clone(&*loaded.calibration()?),
        ))
    };
    let record = |tasks: &[Arc<LoadedTask>]| {
        table.map_or(Ok(()), |path| Table::of(tasks.iter().filter_map(row)).merge_into(path, &pipeline.store))
    };
    record(tasks)?;

    let mut queue = Vec::from_iter((0..tasks.len()).filter(|&at| matches!(tasks[at].route(), Route::Unmeasured)));
    queue.sort_by(|&a, &b| costs[b].total_cmp(&costs[a]));
    events.notice(&format!("Calibrating {} of {}.", queue.len(), counted(tasks.len(), "task")));
    driver.fetch_or_warn(&queue.iter().map(|&at| tasks[at].clone()).collect::<Vec<_>>()).await;

    events.send(Event::Began {
        count: queue.len(),
        cost: queue.iter().map(|&at| costs[at]).sum(),
        workers: pipeline.workers,
    });
    let mut finished = pin!(in_parallel(stream::iter(queue), pipeline.workers, |at| async move {
        events.send(Event::Started { instance_id: &tasks[at].task.instance_id });
        let start = Instant::now();
        let measured = pipeline.calibrate(&tasks[at], options).await.ok_or(Error::harness("no sandbox serves it"))?;
        Ok((measured.map(|(baseline, _)| baseline), start.elapsed().as_secs_f64()))
    }));
    let invalid = |loaded: &LoadedTask| match loaded.route() {
        Route::Invalid(why) => Some(Fault::new(Reason::InvalidTask, why)),
        _ => None,
    };
    let mut audited: Vec<_> = tasks.iter().map(|it| Audited { loaded: it.clone(), fault: invalid(it) }).collect();
    while let Some((at, result)) = finished.next().await {
        let (result, seconds) = result.flatten().unwrap_or_else(|error| (Err(error.into()), 0.0));
        record(&tasks[at..=at])?;
        let (instance_id, work) = (&tasks[at].task.instance_id, Work::Calibrated(&result));
        events.send(Event::Finished { instance_id, cost: costs[at], seconds, work });
        audited[at].fault = result.err();
    }
    Ok(audited)
}
