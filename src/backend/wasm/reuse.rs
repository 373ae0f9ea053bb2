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

use super::kernel::{FileQuery, FileReply};
use super::messages::{Budget, WorkerReply, WorkerRequest};
use super::world;
use crate::backend::{BEHAVIOUR_VERSION, Ending};
use crate::base::{Context, Result};
use crate::store::{Bucket, Store};
use crate::tree::{Source, archive};

/// Raise when a record's form changes, or what counts as observed.
const FORMAT: u32 = 3;

/// Answers that are not the base commit's, by the position of their question.
type Surprises = BTreeMap<usize, Vec<FileReply>>;
pub type Name = [u8; 32];

#[derive(Serialize, Deserialize)]
struct Record {
    questions: Vec<FileQuery>,
    surprises: Surprises,
    budget: Budget,
    /// The ticks and idle time that the run took, or `None` if it spent its budget.
    cost: Option<(u64, Duration)>,
    /// The rest is kept apart, so that passing this record reads no log.
    reply: Name,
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

/// One request's view of the stored runs.
pub struct Reuse<'a> {
    store: &'a Store,
    /// A hash of all of the request but its edits and its budget.
    pub root: Name,
    differences: BTreeMap<FileQuery, Vec<FileReply>>,
    budget: Budget,
}

impl<'a> Reuse<'a> {
    pub fn of(store: &'a Store, request: &WorkerRequest) -> Result<Self> {
        let root_of = |source: &Source| match source {
            Source::Archive(path) => archive::root_of(path),
            Source::Git { .. } => Ok(source.open()?.root()),
        };
        let mounts =
            [&request.runtime.root, &request.tree].into_iter().chain(&request.packages).chain(&request.overlays);
        let mounts = mounts.map(root_of).collect::<Result<Vec<_>>>()?;
        let root = name_of(&(FORMAT, BEHAVIOUR_VERSION, &request.runtime.compiled.wasm_hash, mounts, &request.setup))?;
        Ok(Self { store, root, differences: world::differences(request)?, budget: request.budget })
    }

    pub fn find(&self) -> Option<WorkerReply> {
        self.read(self.descend().ok()?.1?.reply)
    }

    pub fn keep(&self, reply: &mut WorkerReply) -> Result<()> {
        let cost = match reply.ending {
            Ending::WallClock => return Ok(()),
            Ending::OutOfTime => None,
            _ => Some((reply.ticks, reply.idle)),
        };
        // Without the time, so that equal runs share one entry.
        let (questions, time) = (std::mem::take(&mut reply.questions), std::mem::take(&mut reply.processor_time));
        let (surprises, body) = (self.surprises(&questions), encoded(reply)?);
        reply.processor_time = time;
        let record = Record { questions, surprises, budget: self.budget, cost, reply: blake3::hash(&body).into() };
        self.store.write(Bucket::Executions, &entry(record.reply), &body)?;
        // Otherwise two runs could take the same free place, and one be lost.
        let _lock = self.store.lock(Bucket::Executions, &entry(self.root))?;
        self.store.write(Bucket::Executions, &entry(self.descend()?.0), &encoded(&record)?).map(drop)
    }

    /// The record that serves this request and its name, or else the free place where the request's own belongs.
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

    fn surprises(&self, questions: &[FileQuery]) -> Surprises {
        let answers = questions.iter().map(|question| self.differences.get(question));
        answers.enumerate().filter_map(|(position, answers)| Some((position, answers?.clone()))).collect()
    }

    fn read<T: DeserializeOwned>(&self, name: Name) -> Option<T> {
        #[cfg(test)]
        READS.set(READS.get() + 1);
        postcard::from_bytes(&self.store.read(Bucket::Executions, &entry(name))?).ok()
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
