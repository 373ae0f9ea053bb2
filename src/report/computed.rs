//! The one computed report that every format prints. Serialised, it is the JSON format.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::attempts::{self, AttemptScores};
use super::score::{self, Attempts, Group, Rates, Score};
use super::source::{self, ModelRun};
use super::statistics::Estimate;
use crate::base::Result;
use crate::base::text::counted;
use crate::results::briefs::Briefs;
use crate::task::{Failure, Outcome, Reason};

/// The version of the JSON format. Adding a field does not raise it; changing a meaning does.
const SCHEMA: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Report {
    schema: u32,
    pub runs: Vec<Entry>,
    /// For the tasks of which a run has kept none.
    #[serde(skip)]
    pub briefs: Briefs,
}

/// One model in one run. Models are never pooled.
#[derive(Debug, Serialize)]
pub struct Entry {
    /// Unique in the report.
    pub label: String,
    pub run_id: String,
    pub model: String,
    pub dataset: Option<String>,
    /// What part of the dataset the run covers, if not all.
    pub subset: Option<String>,
    pub score: Score,
    pub repositories_weighted_equally: Rates,
    #[serde(flatten)]
    pub attempts: AttemptScores,
    pub failure_counts: BTreeMap<Failure, FailureCount>,
    pub flag_counts: BTreeMap<String, usize>,
    pub by_repository: Vec<Group>,
    pub by_difficulty: Vec<Group>,
    pub by_year: Vec<Group>,
    /// What a reader must know to understand the score. Our own words only.
    pub notes: Vec<String>,
    /// The run's tasks to which this model has no answer.
    pub unanswered_ids: Vec<String>,
    /// How many of this model's answers a run that was stopped has yet to grade.
    pub awaiting: usize,
    #[serde(flatten)]
    pub family: super::family::Figures,
    pub results: Vec<Outcome>,
    #[serde(skip)]
    pub folder: PathBuf,
    #[serde(skip)]
    pub file: PathBuf,
}

#[derive(Debug, Default, Serialize)]
pub struct FailureCount {
    pub count: usize,
    pub reasons: BTreeMap<String, usize>,
}

/// One of the scores that head an entry.
pub struct Headline {
    pub title: String,
    /// Such as "3 of 5".
    pub basis: String,
    pub estimate: Option<Estimate>,
}

impl Report {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut runs = Vec::new();
        for path in paths {
            runs.extend(source::read(path)?);
        }
        Self::of(runs)
    }

    /// The report for people, in which a partial run is scored on the tasks that it answers. `None` if none is partial.
    pub fn without_unanswered(&self) -> Result<Option<Self>> {
        if !self.runs.iter().any(Entry::is_partial) {
            return Ok(None);
        }
        Self::of(self.runs.iter().map(Entry::as_shown).collect())
            .map(|it| Some(Self { briefs: self.briefs.clone(), ..it }))
    }

    fn of(runs: Vec<ModelRun>) -> Result<Self> {
        let labels = source::labels(&runs.iter().map(|run| (&*run.model, &*run.run_id)).collect::<Vec<_>>());
        let entries = runs.into_iter().zip(labels).map(|(run, label)| super::family::extended(Entry::new(run, label)));
        Ok(Self { schema: SCHEMA, runs: entries.collect::<Result<_>>()?, briefs: Briefs::new() })
    }
}

impl Entry {
    fn new(run: ModelRun, label: String) -> Self {
        let results = run.outcomes;
        let unanswered = run.unanswered.iter().map(|_| Attempts::default());
        let tasks: Vec<_> = Attempts::by_task(&results).into_values().chain(unanswered).collect();
        let score = Score::of(&tasks);
        let by_repository = score::by_repository(&results, &run.unanswered);
        let mut flag_counts = BTreeMap::new();
        for flag in results.iter().flat_map(|outcome| &outcome.flags) {
            *flag_counts.entry(flag.clone()).or_default() += 1;
        }
        Self {
            label,
            run_id: run.run_id,
            model: run.model,
            dataset: run.dataset,
            subset: run.subset,
            repositories_weighted_equally: score::weighted_equally(&by_repository),
            attempts: AttemptScores::of(&tasks),
            failure_counts: failure_counts(&results),
            flag_counts,
            by_repository,
            by_difficulty: score::by_difficulty(&results),
            by_year: score::by_year(&results),
            notes: notes(&score, &results, run.awaiting).into_iter().chain(attempts::caveat(&tasks)).collect(),
            score,
            unanswered_ids: run.unanswered,
            awaiting: run.awaiting,
            results,
            folder: run.folder,
            file: run.file,
            family: Default::default(),
        }
    }

    fn is_partial(&self) -> bool {
        self.awaiting == 0 && score::is_partial(self.score.tasks - self.unanswered_ids.len(), self.unanswered_ids.len())
    }

    fn as_shown(&self) -> ModelRun {
        let (mut subset, mut unanswered) = (self.subset.clone(), self.unanswered_ids.clone());
        if self.is_partial() {
            let (answered, left_out) = (self.score.tasks - unanswered.len(), std::mem::take(&mut unanswered).len());
            subset =
                Some(format!("the {} with an answer; {left_out} with none are left out", counted(answered, "task")));
        }
        ModelRun {
            run_id: self.run_id.clone(),
            model: self.model.clone(),
            dataset: self.dataset.clone(),
            subset,
            outcomes: self.results.clone(),
            unanswered,
            awaiting: self.awaiting,
            folder: self.folder.clone(),
            file: self.file.clone(),
        }
    }

    pub fn headlines(&self) -> Vec<Headline> {
        let Score { tasks, all, graded, resolved, rates, .. } = self.score;
        let headline = |title: &str, basis, estimate| Headline { title: title.to_owned(), basis, estimate };
        let several = self.score.has_several_answers();
        let title = if several { attempts::AVERAGE } else { "Resolved over all" };
        let mut headlines = vec![headline(title, format!("{resolved} of {all}"), rates.over_all)];
        let differ = self.score.denominators_differ();
        if differ {
            let title = if several { "Average pass@1, over graded" } else { "Resolved over graded" };
            headlines.push(headline(title, format!("{resolved} of {graded}"), rates.over_graded));
        }
        let Score { official_resolved, official_over_all, .. } = self.score;
        if official_resolved != resolved {
            headlines.push(headline(
                "By the log alone, as officially",
                format!("{official_resolved} of {all}"),
                official_over_all,
            ));
        }
        if self.by_repository.len() > 1 {
            let (title, rates) = ("Repositories weighted equally", self.repositories_weighted_equally);
            headlines.push(headline(title, format!("mean of {}", self.by_repository.len()), rates.over_all));
            if differ {
                let with_grades = self.by_repository.iter().filter(|group| group.score.graded > 0).count();
                headlines.push(headline("The same, over graded", format!("mean of {with_grades}"), rates.over_graded));
            }
        }
        let best_of = self.attempts.of_several().into_iter();
        headlines.extend(best_of.map(|(title, estimate)| headline(&title, counted(tasks, "task"), Some(estimate))));
        headlines
    }

    /// The task's id, with the answer's if tasks have several.
    pub fn answer_name(&self, outcome: &Outcome) -> String {
        if self.score.has_several_answers() {
            format!("{} [{}]", outcome.instance_id, outcome.answer_id)
        } else {
            outcome.instance_id.clone()
        }
    }

    /// Each breakdown that has rows, with its title.
    pub fn breakdowns(&self) -> impl Iterator<Item = (&'static str, &[Group])> {
        [("Repository", &*self.by_repository), ("Difficulty", &self.by_difficulty), ("Year", &self.by_year)]
            .into_iter()
            .chain([("Language", &*self.family.by_language)])
            .filter(|(_, groups)| !groups.is_empty())
    }

    /// Tag, reason and count: by tag, then commonest first.
    pub fn failures(&self) -> Vec<(Failure, &str, usize)> {
        let mut rows = Vec::new();
        for (&tag, FailureCount { reasons, .. }) in &self.failure_counts {
            rows.extend(reasons.iter().map(|(reason, &count)| (tag, reason.as_str(), count)));
        }
        rows.sort_by_key(|&(tag, _, count)| (tag, std::cmp::Reverse(count)));
        rows
    }
}

/// Every tag is present, so that scripts need no default.
fn failure_counts(results: &[Outcome]) -> BTreeMap<Failure, FailureCount> {
    let tags = [Failure::NoAnswer, Failure::WrongAnswer, Failure::HarnessError, Failure::AdapterError];
    let mut counts = BTreeMap::from(tags.map(|tag| (tag, FailureCount::default())));
    for outcome in results {
        if let Some(tag) = outcome.failure {
            let counts = counts.entry(tag).or_default();
            counts.count += 1;
            *counts.reasons.entry(outcome.reason.as_deref().unwrap_or(score::UNKNOWN).to_owned()).or_default() += 1;
        }
    }
    counts
}

fn notes(score: &Score, results: &[Outcome], awaiting: usize) -> Vec<String> {
    let mut notes = Vec::new();
    if awaiting > 0 {
        notes.push(format!(
            "The run is unfinished, with {} yet to be graded; repeat its command to finish it. Until then, a task with no \
             result counts as unresolved in \"over all\".",
            counted(awaiting, "answer")
        ));
    }
    if score.graded < score.answers {
        notes.push(format!(
            "{} could not be graded, through the grader's trouble or the provider's. \"Over graded\" leaves such answers out; \
             \"over all\" counts them as unresolved.",
            counted(score.answers - score.graded, "answer")
        ));
    }
    if score.answers < score.all && awaiting == 0 {
        notes.push(format!(
            "{} had no prediction. Such tasks count as unresolved in \"over all\", and are left out of \"over graded\" \
             and of the breakdowns by difficulty and year.",
            counted(score.all - score.answers, "task")
        ));
    }
    if score.official_resolved > score.resolved {
        notes.push(format!(
            "{} passed by the log, and evidence from a run overturned that. To compare with a published score, take the \
             one by the log alone.",
            counted(score.official_resolved - score.resolved, "answer")
        ));
    }
    let provoked = results.iter().filter(|outcome| outcome.has_reason(Reason::PatchNeedsContainer)).count();
    if provoked > 0 {
        notes.push(format!(
            "{} failed after using something that only a container has. Such answers count as unresolved in every score.",
            counted(provoked, "answer")
        ));
    }
    if score.has_several_answers() {
        notes.push(format!(
            "There are {} answers to {}, and every task weighs the same. Only average pass@1 compares with a score of one \
             answer to each task; the others let the hidden tests pick the answer.",
            score.answers,
            counted(score.tasks - (score.all - score.answers), "task")
        ));
    }
    notes
}
