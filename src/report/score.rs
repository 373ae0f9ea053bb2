//! Counting answers into scores.

use std::collections::BTreeMap;

use serde::Serialize;

use super::statistics::{self, Estimate};
use crate::task::Outcome;
use crate::task::Reason;

pub const UNKNOWN: &str = "unknown";

/// The answers to one task. The default is a task that was selected but has none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Attempts {
    pub answers: usize,
    pub graded: usize,
    pub resolved: usize,
    /// Those whose log passes, and that a run showed to be forged.
    pub overturned: usize,
}

impl Attempts {
    pub fn by_task<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> BTreeMap<&'a str, Self> {
        let mut tasks = BTreeMap::<_, Self>::new();
        for outcome in outcomes {
            let attempts = tasks.entry(outcome.instance_id.as_str()).or_default();
            attempts.answers += 1;
            attempts.graded += usize::from(outcome.is_graded());
            attempts.resolved += usize::from(outcome.resolved);
            attempts.overturned += usize::from(outcome.has_reason(Reason::Tampering));
        }
        tasks
    }

    pub fn share_of_all(&self) -> f64 {
        self.resolved as f64 / self.answers.max(1) as f64
    }

    pub fn share_of_graded(&self) -> Option<f64> {
        (self.graded > 0).then(|| self.resolved as f64 / self.graded as f64)
    }
}

/// A score under each of the two denominators. One is `None` when nothing is in it.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Rates {
    pub over_all: Option<Estimate>,
    pub over_graded: Option<Estimate>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Score {
    pub tasks: usize,
    pub answers: usize,
    /// The answers, and one more for each task that has none.
    pub all: usize,
    pub graded: usize,
    pub resolved: usize,
    #[serde(flatten)]
    pub rates: Rates,
    /// By the log alone.
    pub official_resolved: usize,
    pub official_over_all: Option<Estimate>,
}

impl Score {
    /// Every task weighs the same, however many answers it has.
    pub fn of(tasks: &[Attempts]) -> Self {
        let official = || tasks.iter().map(|task| Attempts { resolved: task.resolved + task.overturned, ..*task });
        Self {
            official_resolved: official().map(|task| task.resolved).sum(),
            official_over_all: statistics::mean_share(official().map(|task| task.share_of_all())),
            tasks: tasks.len(),
            answers: tasks.iter().map(|task| task.answers).sum(),
            all: tasks.iter().map(|task| task.answers.max(1)).sum(),
            graded: tasks.iter().map(|task| task.graded).sum(),
            resolved: tasks.iter().map(|task| task.resolved).sum(),
            rates: Rates {
                over_all: statistics::mean_share(tasks.iter().map(Attempts::share_of_all)),
                over_graded: statistics::mean_share(tasks.iter().filter_map(Attempts::share_of_graded)),
            },
        }
    }

    pub fn denominators_differ(&self) -> bool {
        self.graded < self.all
    }

    pub fn has_several_answers(&self) -> bool {
        self.all > self.tasks
    }
}

/// A run that answers under half of its tasks was not meant as a score on all of them.
pub fn is_partial(answered: usize, unanswered: usize) -> bool {
    answered < unanswered
}

/// One row of a breakdown.
#[derive(Debug, Clone, Serialize)]
pub struct Group {
    pub name: String,
    #[serde(flatten)]
    pub score: Score,
}

/// Largest first. Tasks with no answer are in it, or leaving out hard ones would raise the equally weighted score.
pub fn by_repository(outcomes: &[Outcome], unanswered: &[String]) -> Vec<Group> {
    let mut tasks = tasks_by(outcomes, |outcome| Some(outcome.repo.as_str()).filter(|repo| !repo.is_empty()));
    for id in unanswered {
        // Ids have the form <owner>__<name>-<number>.
        let repo = id.rsplit_once('-').and_then(|(repo, _)| repo.split_once("__"));
        let repo = repo.map_or(UNKNOWN.to_owned(), |(owner, name)| format!("{owner}/{name}"));
        tasks.entry(repo).or_default().push(Attempts::default());
    }
    let mut groups = scored(tasks);
    groups.sort_by_key(|group| std::cmp::Reverse(group.score.tasks));
    groups
}

/// Easiest first, for the labels of Verified; any others follow by name.
pub fn by_difficulty(outcomes: &[Outcome]) -> Vec<Group> {
    const ORDER: [&str; 4] = ["<15 min fix", "15 min - 1 hour", "1-4 hours", ">4 hours"];
    let mut groups = scored(tasks_by(outcomes, |outcome| outcome.difficulty.as_deref()));
    groups.sort_by_key(|group| ORDER.iter().position(|&name| name == group.name).unwrap_or(ORDER.len()));
    groups
}

pub fn by_year(outcomes: &[Outcome]) -> Vec<Group> {
    scored(tasks_by(outcomes, year))
}

/// The year in which the task's pull request was opened.
pub fn year(outcome: &Outcome) -> Option<&str> {
    let (year, _) = outcome.created_at.as_deref()?.split_once('-')?;
    (year.len() == 4 && year.bytes().all(|byte| byte.is_ascii_digit())).then_some(year)
}

fn tasks_by(outcomes: &[Outcome], name_of: fn(&Outcome) -> Option<&str>) -> BTreeMap<String, Vec<Attempts>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for outcome in outcomes {
        groups.entry(name_of(outcome).unwrap_or(UNKNOWN)).or_default().push(outcome);
    }
    let tasks = |members| Attempts::by_task(members).into_values().collect();
    groups.into_iter().map(|(name, members)| (name.to_owned(), tasks(members))).collect()
}

/// By name. Empty if no task has the property.
fn scored(groups: BTreeMap<String, Vec<Attempts>>) -> Vec<Group> {
    if groups.keys().all(|name| name == UNKNOWN) {
        return Vec::new();
    }
    groups.into_iter().map(|(name, tasks)| Group { name, score: Score::of(&tasks) }).collect()
}

/// The mean of the groups' scores.
pub fn weighted_equally(groups: &[Group]) -> Rates {
    let mean = |rate: fn(&Rates) -> Option<Estimate>| {
        statistics::equally_weighted(&groups.iter().filter_map(|group| rate(&group.score.rates)).collect::<Vec<_>>())
    };
    Rates { over_all: mean(|rates| rates.over_all), over_graded: mean(|rates| rates.over_graded) }
}

#[derive(Debug, Clone, Serialize)]
pub struct PassAt {
    pub k: usize,
    #[serde(flatten)]
    pub estimate: Estimate,
}

/// Some values of k above 1, up to the fewest answers that an answered task has.
pub fn pass_at_k(tasks: &[Attempts]) -> Vec<PassAt> {
    let fewest = tasks.iter().map(|task| task.answers).filter(|&answers| answers > 0).min().unwrap_or(0);
    let at = |k| {
        let chances = tasks.iter().map(|task| statistics::pass_at(k, task.resolved, task.answers.max(k)));
        statistics::mean_share(chances).map(|estimate| PassAt { k, estimate })
    };
    [2, 5, 10, 100].into_iter().filter(|&k| k < fewest).chain((fewest > 1).then_some(fewest)).filter_map(at).collect()
}

pub fn percent(estimate: &Option<Estimate>) -> String {
    estimate.map_or_else(|| "-".to_owned(), |estimate| format!("{:.1}%", 100.0 * estimate.rate))
}

pub fn interval(estimate: &Option<Estimate>) -> String {
    estimate
        .map_or_else(|| "-".to_owned(), |Estimate { low, high, .. }| format!("{:.1}-{:.1}%", 100.0 * low, 100.0 * high))
}
