//! Where a run's answers come from.

use std::path::{Path, PathBuf};

use crate::base::Result;
use crate::family::predictions::Predictions;
use crate::family::{self, Dataset, predictions};
use crate::model::Asking;
use crate::task::{Answer, Task};
use crate::workflow::Events;

#[derive(Clone)]
pub enum Answers {
    File(PathBuf),
    /// A file in which a task may have many.
    Attempts(PathBuf),
    Gold,
    /// Those that come with the sample.
    Bundled,
    Model {
        spec: String,
        asking: Asking,
    },
}

impl Answers {
    /// As officially, the word `gold` stands for the reference patches.
    pub fn at(path: PathBuf) -> Self {
        if path == Path::new("gold") { Self::Gold } else { Self::File(path) }
    }

    /// `None` if they are yet to be asked for. `chosen` are the ids that the user named.
    pub fn read(&self, dataset: &Dataset, chosen: &[String], events: &Events) -> Result<Option<Predictions>> {
        let gold = |task: &Task| Answer::new(&task.instance_id, "gold", task.patch.as_str());
        let answers = match self {
            Self::File(path) | Self::Attempts(path) => {
                let load = if matches!(self, Self::File(_)) { predictions::load } else { predictions::load_samples };
                let read = load(path, &dataset.ids(), chosen)?;
                predictions::refuse_gold(path, read.answers.iter(), dataset)?;
                read.notices.iter().for_each(|notice| events.notice(notice));
                return Ok(Some(read));
            }
            Self::Gold => dataset.tasks().map(gold).collect(),
            Self::Bundled => family::sample_answers()?,
            Self::Model { .. } => return Ok(None),
        };
        Ok(Some(Predictions { answers, ..Predictions::default() }))
    }
}
