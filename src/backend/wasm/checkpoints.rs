//! The checkpoints that a grader keeps, within a bound on their memory.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::reuse::Name;
use super::worker::Checkpoint;
use crate::base::locked;

/// Each holds a descriptor of the grader's.
const MOST_IN_ALL: usize = 128;
/// Each that does not suit an answer costs it a fork.
const MOST_ALIKE: usize = 8;

pub struct Checkpoints {
    /// Each under the name of all of its request but the edits and the budget. The last to be of use comes first.
    kept: Mutex<VecDeque<(Name, Arc<Checkpoint>)>>,
    pub most_bytes: u64,
}

impl Checkpoints {
    pub fn within(most_bytes: u64) -> Self {
        Self { kept: Mutex::default(), most_bytes }
    }

    /// Those that may serve a request, with the one that would save most first.
    pub fn of(&self, name: Name) -> Vec<Arc<Checkpoint>> {
        let mut kept = locked(&self.kept);
        kept.retain(|(_, checkpoint)| !checkpoint.is_lost());
        let mut alike = Vec::from_iter(kept.iter().filter(|(its, _)| *its == name).map(|(_, it)| it.clone()));
        alike.sort_by_key(|checkpoint| Reverse(checkpoint.ticks));
        alike
    }

    /// Also for one that is kept already, and has just been of use.
    pub fn keep(&self, name: Name, checkpoint: Arc<Checkpoint>) {
        let mut kept = locked(&self.kept);
        kept.retain(|(_, other)| !Arc::ptr_eq(other, &checkpoint));
        kept.push_front((name, checkpoint));
        let (mut alike, mut bytes) = (0, 0);
        kept.retain(|(its, checkpoint)| {
            // Pages that several share are counted for each, which errs on the safe side.
            (alike, bytes) = (alike + usize::from(*its == name), bytes + checkpoint.resident);
            bytes <= self.most_bytes && (*its != name || alike <= MOST_ALIKE)
        });
        kept.truncate(MOST_IN_ALL);
    }
}
