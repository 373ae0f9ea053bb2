//! Earlier runs, found again by what they observed.
//!
//! A record lists the questions that its run asked about `/testbed`, and the answers that were not the base commit's.
//! It serves any tree that answers those questions alike, and that test alone makes reuse sound.
//!
//! Runs of one task ask the same questions until their answers part, so the records form a decision tree. Each lies
//! under a hash of its parent's name and of the first answer in which it differs from its parent. A lookup follows one
//! branch, however many runs are stored.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::job::{Budget, Finished, Job};
use super::kernel::{Answer, Question};
use super::{BEHAVIOUR_VERSION, sealed, world};
use crate::backend::Ending;
use crate::error::{Context, Result};
use crate::store::{Bucket, Source, Store, archive};

/// Raise when a record's form changes, or what counts as observed.
const FORMAT: u32 = 2;

/// Answers that are not the base commit's, by the position of their question.
type Surprises = BTreeMap<usize, Vec<Answer>>;
type Name = [u8; 32];

#[derive(Serialize, Deserialize)]
struct Record {
    questions: Vec<Question>,
    surprises: Surprises,
    budget: Budget,
    /// The ticks and idle time that the run took, or `None` if it spent its budget.
    cost: Option<(u64, Duration)>,
    /// The rest is kept apart, so that passing this record reads no log.
    finished: Name,
}

impl Record {
    /// A guest cannot see its budget, which therefore matters only to a run that spends it.
    fn would_repeat_under(&self, budget: Budget) -> bool {
        match self.cost {
            Some((ticks, idle)) => ticks <= budget.ticks && idle <= budget.idle,
            None => (self.budget.ticks, self.budget.idle) == (budget.ticks, budget.idle),
        }
    }
}

/// One job's view of the stored runs.
pub struct Reuse<'a> {
    store: &'a Store,
    /// A hash of all of the job but its edits and its budget.
    root: Name,
    differences: BTreeMap<Question, Vec<Answer>>,
    budget: Budget,
}

impl<'a> Reuse<'a> {
    pub fn of(store: &'a Store, job: &Job) -> Result<Self> {
        let root_of = |source: &Source| match source {
            Source::Archive(path) => archive::root_of(path),
            Source::Git { .. } => Ok(source.open()?.root()),
        };
        let mounts = [&job.runtime.root, &job.tree].into_iter().chain(&job.packages);
        let mounts = mounts.map(root_of).collect::<Result<Vec<_>>>()?;
        let root = name_of(&(FORMAT, BEHAVIOUR_VERSION, &job.runtime.compiled.wasm_hash, mounts, &job.setup))?;
        let mut differences = BTreeMap::<_, Vec<_>>::new();
        for (question, answer) in world::differences(job)? {
            differences.entry(question).or_default().push(answer);
        }
        Ok(Self { store, root, differences, budget: job.budget })
    }

    pub fn find(&self) -> Option<Finished> {
        self.read(self.descend().ok()?.1?.finished)
    }

    pub fn keep(&self, finished: &mut Finished) -> Result<()> {
        let cost = match finished.ending {
            Ending::WallClock => return Ok(()),
            Ending::OutOfTime => None,
            _ => Some((finished.ticks, finished.idle)),
        };
        let questions = std::mem::take(&mut finished.questions);
        let (surprises, body) = (self.surprises(&questions), encoded(finished)?);
        let record = Record { questions, surprises, budget: self.budget, cost, finished: blake3::hash(&body).into() };
        sealed::write(self.store, Bucket::Executions, &entry(record.finished), &body)?;
        // Otherwise two runs could take the same free place, and one be lost.
        let _lock = self.store.lock(Bucket::Executions, &entry(self.root))?;
        sealed::write(self.store, Bucket::Executions, &entry(self.descend()?.0), &encoded(&record)?)
    }

    /// The record that serves this job and its name, or else the free place where the job's own belongs.
    fn descend(&self) -> Result<(Name, Option<Record>)> {
        let mut name = self.root;
        while let Some(record) = self.read::<Record>(name) {
            let (ours, theirs) = (self.surprises(&record.questions), &record.surprises);
            let parting = ours.keys().chain(theirs.keys()).filter(|at| ours.get(at) != theirs.get(at)).min();
            name = match parting {
                Some(at) => name_of(&(name, "answer", at, ours.get(at)))?,
                None if record.would_repeat_under(self.budget) => return Ok((name, Some(record))),
                None => name_of(&(name, "budget", self.budget.ticks, self.budget.idle))?,
            };
        }
        Ok((name, None))
    }

    fn surprises(&self, questions: &[Question]) -> Surprises {
        let answers = questions.iter().map(|question| self.differences.get(question));
        answers.enumerate().filter_map(|(position, answers)| Some((position, answers?.clone()))).collect()
    }

    fn read<T: DeserializeOwned>(&self, name: Name) -> Option<T> {
        #[cfg(test)]
        READS.set(READS.get() + 1);
        postcard::from_bytes(&sealed::read(self.store, Bucket::Executions, &entry(name))?).ok()
    }
}

#[cfg(test)]
thread_local! {
    /// How many entries this thread has looked for.
    pub static READS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

fn encoded(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).context("encoding a run for the cache")
}

fn name_of(value: &impl Serialize) -> Result<Name> {
    Ok(blake3::hash(&encoded(value)?).into())
}

fn entry(name: Name) -> String {
    format!("{:02x}/{}", name[0], hex::encode(name))
}
