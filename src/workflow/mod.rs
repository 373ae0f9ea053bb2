//! Jobs over many answers. They report through events, and print nothing.

pub mod audit;
pub mod authoring;
pub mod batch;
pub mod best_of;
pub mod bundle;
mod events;
pub mod exec;
pub mod fetch;
mod filter;
mod live;
mod rejudge;
pub mod shard;
mod sweep;
#[cfg(test)]
mod tests;
pub mod verify;

use std::sync::Arc;

pub use self::events::{Event, Events, Work};
pub use self::filter::TaskFilter;
pub use self::live::Live;
use crate::grade::{LoadedTask, Pipeline};

/// A pipeline, and whom to tell what is being done with it.
#[derive(Clone)]
pub struct Driver {
    pub pipeline: Arc<Pipeline>,
    pub events: Events,
}

impl Driver {
    /// Each task that a failure concerns meets it again and reports it as its own.
    async fn fetch_or_warn(&self, tasks: &[Arc<LoadedTask>]) {
        for error in self.pipeline.fetch(tasks).await {
            self.events.notice(&format!("Set-up failed, so some tasks may not be graded: {error}"));
        }
    }
}
