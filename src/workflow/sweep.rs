//! Doing some work other than grading on many tasks, with the progress that a run shows.

use std::pin::pin;
use std::time::Instant;

use futures_util::{StreamExt, stream};

use super::{Driver, Event, Work};
use crate::base::Result;
use crate::base::parallel::in_parallel;

/// What the display shows of a finished item: a few words to count it under, and a line.
pub type Shown = (&'static str, String);

/// Runs `work` on each item, which comes with its task's id, and returns the results in the items' order.
///
/// `waiting` is how many items may be under way beyond those that keep the workers busy.
pub async fn sweep<I, T>(
    driver: &Driver,
    items: &[(&str, I)],
    waiting: usize,
    work: impl AsyncFn(&I) -> T,
    show: impl Fn(&T) -> Shown,
) -> Result<Vec<T>> {
    let (events, count) = (&driver.events, items.len());
    events.send(Event::Began { count, cost: count as f64, workers: driver.pipeline.workers });
    let work = &work;
    let timed = |index: usize| async move {
        let (instance_id, item) = &items[index];
        events.send(Event::Started { instance_id });
        let start = Instant::now();
        (work(item).await, start.elapsed().as_secs_f64())
    };
    let mut finished = pin!(in_parallel(stream::iter(0..count), driver.pipeline.workers + waiting, timed));
    let mut results = Vec::new();
    while let Some((index, result)) = finished.next().await {
        let ((result, seconds), instance_id) = (result?, items[index].0);
        let (kind, text) = show(&result);
        events.send(Event::Finished { instance_id, cost: 1.0, seconds, work: Work::Examined { kind, text: &text } });
        results.push((index, result));
    }
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
