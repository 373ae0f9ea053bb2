//! Which part of a run is this machine's, and how that is recorded.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::json;

use super::Answers;
use crate::base::Result;
use crate::family::Dataset;
use crate::grade::{Job, LoadedTask};
use crate::task::{Answer, BackendKind};
use crate::workflow::shard::{Part, Shard, Split, Submitted, weight};
use crate::workflow::{Driver, TaskFilter};

/// What choosing the tasks takes.
pub struct Choice<'a> {
    pub filter: &'a TaskFilter,
    pub answers: &'a Answers,
    /// `None` if a model is to be asked.
    pub given: Option<&'a [Answer]>,
    pub backend: Option<BackendKind>,
    pub shard: Option<Shard>,
}

/// All of a [`Part`] that is known before grading.
pub struct Share {
    part: Part,
    /// Whether any selected task has an answer, on whichever shard.
    pub has_answers: bool,
}

impl Choice<'_> {
    /// This machine's tasks, in the dataset's order.
    pub fn make(
        &self,
        Driver { pipeline, events }: &Driver,
        dataset: &Dataset,
    ) -> Result<(Vec<Arc<LoadedTask>>, Share)> {
        let Self { filter, given, shard, .. } = *self;
        let answered: Option<HashSet<_>> = given.map(|given| given.iter().map(|it| it.instance_id.as_str()).collect());
        // What one machine has measured, another has not, so a split may rest only on the shipped table.
        let shipped = |rules| pipeline.load_as_shipped(rules);
        let load = |rules| if shard.is_some() { shipped(rules) } else { pipeline.load(rules) };
        let mut tasks = filter.choose(dataset, answered.as_ref(), load)?;
        let has_answers =
            answered.as_ref().is_none_or(|ids| tasks.iter().any(|loaded| ids.contains(&*loaded.task.instance_id)));
        let mut fingerprint = None;
        if let Some(shard) = shard {
            let split = self.split(&tasks, shard);
            events.notice(&split.describe(shard));
            let own = tasks.iter().filter(|loaded| split.gives(shard, &loaded.task.instance_id));
            let own = own.map(|loaded| pipeline.load(loaded.rules.clone()));
            tasks = own.filter(|loaded| loaded.may_be_routed_to(filter.only)).collect();
            fingerprint = Some(split.fingerprint());
        }
        let mut eligible_ids = None;
        if filter.only.is_some() && filter.limit.is_none() {
            let eligible = TaskFilter { only: None, ..filter.clone() }.choose(dataset, answered.as_ref(), shipped)?;
            eligible_ids = Some(eligible.iter().map(|loaded| loaded.task.instance_id.clone()).collect());
        }
        let (run_id, task_ids, answers) = Default::default();
        let (answers_hash, submitted) = (self.answers_hash(), self.submitted());
        let part = Part { run_id, shard, split: fingerprint, answers_hash, task_ids, eligible_ids, answers, submitted };
        Ok((tasks, Share { part, has_answers }))
    }

    fn split(&self, tasks: &[Arc<LoadedTask>], shard: Shard) -> Split {
        let mut patches = HashMap::<_, usize>::new();
        for answer in self.given.into_iter().flatten().filter(|answer| !answer.patch.is_empty()) {
            *patches.entry(answer.instance_id.as_str()).or_default() += 1;
        }
        let asked = if let Answers::Model { asking, .. } = self.answers { asking.samples } else { 0 };
        let weighed = tasks.iter().map(|loaded| {
            let id = loaded.task.instance_id.as_str();
            (id, weight(loaded, patches.get(id).copied().unwrap_or(asked), self.backend))
        });
        Split::new(weighed.collect(), shard)
    }

    /// Of the answers and not of their file, whose format and place may differ from machine to machine.
    fn answers_hash(&self) -> String {
        let mut given: Vec<_> = self.given.into_iter().flatten().collect();
        given.sort_by_key(|answer| (&answer.instance_id, &answer.model));
        let asked =
            if let Answers::Model { spec, asking } = self.answers { json!([spec, asking.samples]) } else { json!([]) };
        let mut hasher = blake3::Hasher::new();
        for item in given.into_iter().map(|answer| json!(answer)).chain([asked]) {
            hasher.update(item.to_string().as_bytes());
        }
        hasher.finalize().to_hex()[..16].to_owned()
    }

    fn submitted(&self) -> Vec<Submitted> {
        let given = self.given.filter(|_| !matches!(self.answers, Answers::Gold)).unwrap_or_default();
        let (mut submitted, mut seen) = (Vec::<Submitted>::new(), HashSet::new());
        for Answer { instance_id, model, .. } in given.iter().filter(|it| seen.insert((&it.instance_id, &it.model))) {
            match submitted.iter_mut().find(|by| by.model == *model) {
                Some(by) => by.ids.push(instance_id.clone()),
                None => submitted.push(Submitted { model: model.clone(), ids: vec![instance_id.clone()] }),
            }
        }
        submitted
    }
}

impl Share {
    /// Notes the whole run's id, and gives that of this machine's folder.
    pub fn name(&mut self, run_id: String, only: Option<BackendKind>) -> String {
        self.part.run_id.clone_from(&run_id);
        self.part.shard.map_or(run_id.clone(), |shard| shard.run_id(&run_id, only))
    }

    /// `selected` are the tasks that count so far.
    pub fn part(&self, selected: &[&str], jobs: &[Job]) -> Part {
        let counts: HashSet<_> = selected.iter().collect();
        let jobs = jobs.iter().filter(|job| counts.contains(&job.instance_id()));
        Part {
            task_ids: selected.iter().map(|&id| id.to_owned()).collect(),
            answers: jobs.map(|job| job.log_dir()).collect(),
            ..self.part.clone()
        }
    }
}
