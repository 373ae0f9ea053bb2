//! How slow set-up work tells the user what it is doing, without printing anything itself.

use std::sync::Arc;

/// How far a download or a build has come. A step with `done >= total` is the last of its label.
#[derive(Debug, Clone, Copy)]
pub struct Step<'a> {
    pub label: &'a str,
    pub done: u64,
    pub total: u64,
}

type Listener = dyn Fn(Step<'_>) + Send + Sync;

#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Listener>>);

impl Progress {
    pub fn new(listener: impl Fn(Step<'_>) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    pub fn report(&self, label: &str, done: u64, total: u64) {
        if let Some(listener) = &self.0 {
            listener(Step { label, done, total });
        }
    }
}
