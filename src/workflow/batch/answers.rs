//! Where a run's answers come from.

use std::path::{Path, PathBuf};

use crate::base::Result;
use crate::family::{self, Dataset, predictions};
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
        samples: usize,
        concurrency: usize,
    },
}

impl Answers {
    /// As officially, the word `gold` stands for the reference patches.
    pub fn at(path: PathBuf) -> Self {
        if path == Path::new("gold") { Self::Gold } else { Self::File(path) }
    }

    /// `None` if they are yet to be asked for.
    pub fn read(&self, dataset: &Dataset, events: &Events) -> Result<Option<Vec<Answer>>> {
        let gold = |task: &Task| Answer {
            instance_id: task.instance_id.clone(),
            model: "gold".to_owned(),
            patch: task.patch.clone(),
        };
        Ok(Some(match self {
            Self::File(path) | Self::Attempts(path) => {
                let load = if matches!(self, Self::File(_)) { predictions::load } else { predictions::load_samples };
                let read = load(path, &dataset.ids())?;
                predictions::refuse_gold(path, read.answers.iter(), dataset)?;
                read.notices.iter().for_each(|notice| events.notice(notice));
                read.answers
            }
            Self::Gold => dataset.tasks().map(gold).collect(),
            Self::Bundled => family::sample_answers()?,
            Self::Model { .. } => return Ok(None),
        }))
    }
}
