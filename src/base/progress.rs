//! How slow set-up work tells the user what it is doing, without printing anything itself.

use std::sync::Arc;

/// How far a download or a build has come. A step with `done >= total` is the last of its label.
#[derive(Debug, Clone, Copy)]
pub struct Step<'a> {
    pub label: &'a str,
    pub done: u64,
    pub total: u64,
}

pub enum News<'a> {
    Step(Step<'a>),
    Notice(&'a str),
}

type Listener = dyn Fn(News<'_>) + Send + Sync;

#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Listener>>);

impl Progress {
    pub fn new(listener: impl Fn(News<'_>) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    pub fn report(&self, label: &str, done: u64, total: u64) {
        self.0.iter().for_each(|listener| listener(News::Step(Step { label, done, total })));
    }

    pub fn notice(&self, text: &str) {
        self.0.iter().for_each(|listener| listener(News::Notice(text)));
    }
}
