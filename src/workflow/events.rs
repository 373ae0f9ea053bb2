//! The one stream through which a run tells what it is doing. Nothing below the command line prints.

use std::sync::{Arc, Mutex};

use crate::base::progress::{News, Progress, Step};
use crate::base::{Result, locked};
use crate::grade::Baseline;
use crate::task::{Fault, Outcome};

pub enum Event<'a> {
    /// A download or a build moved on.
    Step(Step<'a>),
    Notice(&'a str),
    /// An earlier run's result stands.
    Kept(&'a Outcome),
    /// Set-up is over. `cost` is the expected seconds of all the work together.
    Began {
        count: usize,
        cost: f64,
        workers: usize,
    },
    Started {
        instance_id: &'a str,
    },
    Finished {
        instance_id: &'a str,
        cost: f64,
        seconds: f64,
        work: Work<'a>,
    },
    /// Nothing more is to be shown, whether or not the work is done.
    Ended,
}

pub enum Work<'a> {
    Graded(&'a Outcome),
    Calibrated(&'a Result<Arc<Baseline>, Fault>),
    /// Calibration showed that `--only` does not select the task.
    LeftOut,
    /// Other work: a few words to count it under, and what was found.
    Examined {
        kind: &'static str,
        text: &'a str,
    },
}

type Listener = dyn FnMut(Event<'_>) + Send;

/// Hands events from every thread to one listener, in one order.
#[derive(Clone)]
pub struct Events(Arc<Mutex<Listener>>);

impl Events {
    pub fn new(listener: impl FnMut(Event<'_>) + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(listener)))
    }

    pub fn send(&self, event: Event<'_>) {
        locked(&self.0)(event);
    }

    pub fn notice(&self, text: &str) {
        self.send(Event::Notice(text));
    }

    /// What the store reports its downloads and builds to.
    pub fn progress(&self) -> Progress {
        let events = self.clone();
        Progress::new(move |news| match news {
            News::Step(step) => events.send(Event::Step(step)),
            News::Notice(text) => events.notice(text),
        })
    }
}
