//! Ranks runs and compares them task by task. Serialised, a [`Comparison`] is the JSON format.

mod text;
mod verdicts;

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use self::verdicts::{Kind, Verdicts, one_answer};
use super::score::{Attempts, Score};
use super::source;
use super::statistics::{self, Estimate};
use crate::base::text::counted;
use crate::base::{Error, Result};

/// The version of the JSON format. Adding a field does not raise it; changing a meaning does.
const SCHEMA: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Comparison {
    schema: u32,
    /// How many tasks every run graded. `None` if no input says which tasks there were.
    shared_tasks: Option<usize>,
    /// Whether those are a whole dataset, as far as the inputs tell.
    #[serde(skip)]
    is_whole: bool,
    /// Best first.
    leaderboard: Vec<Standing>,
    /// Every two runs, in the order given.
    pairs: Vec<Pair>,
    /// Tasks that some run graded and none resolves.
    unsolved: Option<Vec<String>>,
    notes: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Standing {
    /// Equal scores share a rank. `None` if the runs share no task.
    rank: Option<usize>,
    label: String,
    kind: Kind,
    subset: Option<String>,
    /// Shared tasks resolved. A task with several answers counts as the share of them that resolve it.
    shared_resolved: f64,
    shared_score: Option<Estimate>,
    /// Shared tasks that no other run resolves.
    only_this_run: Vec<String>,
    /// Answers resolved on all of the run's own tasks.
    resolved: usize,
    /// On all of the run's own tasks, if it is known what they were.
    score: Option<Score>,
}

#[derive(Debug, Serialize)]
struct Pair {
    run: String,
    against: String,
    won: Vec<String>,
    lost: Vec<String>,
    /// Tasks that both graded alike.
    same: usize,
    /// Tasks that only one of the two graded.
    left_out: usize,
    p_value: f64,
    /// By Holm's method, over all pairs.
    adjusted_p_value: f64,
}

impl Comparison {
    /// `dataset` has the ids of the tasks that a bare list of resolved tasks was scored on.
    pub fn read(paths: &[PathBuf], dataset: Option<&BTreeSet<String>>) -> Result<Self> {
        let mut runs = Vec::new();
        for path in paths {
            for run in verdicts::read(path)? {
                if let Some(stranger) = dataset.and_then(|ids| run.tasks.keys().find(|id| !ids.contains(*id))) {
                    return Err(Error::input(format!(
                        "{} has the task {stranger}, which the dataset lacks; give --dataset the one that was run",
                        path.display()
                    )));
                }
                runs.push(run);
            }
        }
        if runs.len() < 2 {
            return Err(Error::input("there is only one run to compare; name another, or use `swegrade report`"));
        }
        Ok(Self::new(runs, dataset))
    }

    fn new(mut runs: Vec<Verdicts>, dataset: Option<&BTreeSet<String>>) -> Self {
        let labels = source::labels(&runs.iter().map(|run| (&*run.name, &*run.place)).collect::<Vec<_>>());
        let unanswered = runs.iter_mut().map(Verdicts::take_unanswered).max().unwrap_or_default();
        let named = || runs.iter().flat_map(|run| run.tasks.keys().cloned()).collect();
        let all: BTreeSet<String> = dataset.cloned().unwrap_or_else(named);
        for (run, label) in runs.iter_mut().zip(labels) {
            run.name = label;
            if run.kind == Kind::ResolvedList {
                for id in &all {
                    run.tasks.entry(id.clone()).or_insert(one_answer(false));
                }
            }
        }
        let tasks_known = dataset.is_some() || runs.iter().any(|run| run.kind != Kind::ResolvedList);
        let shared: Vec<&String> = all.iter().filter(|id| runs.iter().all(|run| share(run, id).is_some())).collect();
        let best = |id: &String| runs.iter().filter_map(|run| share(run, id)).reduce(f64::max);
        let unsolved = all.iter().filter(|id| best(id) == Some(0.0)).cloned().collect();

        let standing = |run: &Verdicts| {
            let shares = || shared.iter().filter_map(|id| share(run, id));
            let is_alone = |id: &str| resolves(run, id) && runs.iter().filter(|run| resolves(run, id)).count() == 1;
            let own = Score::of(&run.tasks.values().copied().collect::<Vec<_>>());
            Standing {
                rank: None,
                label: run.name.clone(),
                kind: run.kind,
                subset: run.subset.clone(),
                shared_resolved: shares().fold(0.0, |sum, share| sum + share),
                shared_score: statistics::mean_share(shares()).filter(|_| tasks_known),
                only_this_run: shared.iter().filter(|id| is_alone(id)).map(|&id| id.clone()).collect(),
                resolved: own.resolved,
                score: (run.kind != Kind::ResolvedList || dataset.is_some()).then_some(own),
            }
        };
        let mut leaderboard: Vec<_> = runs.iter().map(standing).collect();
        if !shared.is_empty() {
            rank(&mut leaderboard);
        }
        Self {
            schema: SCHEMA,
            shared_tasks: tasks_known.then_some(shared.len()),
            is_whole: tasks_known && shared.len() == all.len() && runs.iter().all(|run| run.subset.is_none()),
            notes: notes(&runs, all.len() - shared.len(), unanswered, tasks_known),
            leaderboard,
            pairs: pairs(&runs, &all),
            unsolved: tasks_known.then_some(unsolved),
        }
    }
}

/// The share of a task's graded answers that resolve it.
fn share(run: &Verdicts, id: &str) -> Option<f64> {
    run.tasks.get(id).and_then(Attempts::share_of_graded)
}

fn resolves(run: &Verdicts, id: &str) -> bool {
    share(run, id).is_some_and(|share| share > 0.0)
}

fn rank(leaderboard: &mut [Standing]) {
    // Rounded, because equal sums of thirds can differ in their last bit.
    let points = |standing: &Standing| (standing.shared_resolved * 1e6).round() as u64;
    leaderboard.sort_by_key(|standing| std::cmp::Reverse(points(standing)));
    let all_points: Vec<u64> = leaderboard.iter().map(points).collect();
    for standing in leaderboard {
        standing.rank = Some(1 + all_points.iter().filter(|&&other| other > points(standing)).count());
    }
}

fn pairs(runs: &[Verdicts], tasks: &BTreeSet<String>) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        pairs.extend(runs[index + 1..].iter().map(|against| pair(run, against, tasks)));
    }
    let adjusted = statistics::holm(&pairs.iter().map(|pair| pair.p_value).collect::<Vec<_>>());
    for (pair, adjusted) in pairs.iter_mut().zip(adjusted) {
        pair.adjusted_p_value = adjusted;
    }
    pairs
}

fn pair(run: &Verdicts, against: &Verdicts, tasks: &BTreeSet<String>) -> Pair {
    let (mut won, mut lost, mut same, mut left_out) = (Vec::new(), Vec::new(), 0, 0);
    for id in tasks {
        match (share(run, id), share(against, id)) {
            (Some(ours), Some(theirs)) => match ours.total_cmp(&theirs) {
                Ordering::Greater => won.push(id.clone()),
                Ordering::Less => lost.push(id.clone()),
                Ordering::Equal => same += 1,
            },
            (None, None) => {}
            _ => left_out += 1,
        }
    }
    let p_value = statistics::sign_test(won.len(), lost.len());
    Pair {
        run: run.name.clone(),
        against: against.name.clone(),
        won,
        lost,
        same,
        left_out,
        p_value,
        adjusted_p_value: p_value,
    }
}

fn notes(runs: &[Verdicts], unshared: usize, unanswered: usize, tasks_known: bool) -> Vec<String> {
    let mut notes = Vec::new();
    if unshared > 0 {
        notes.push(format!("Left out of the ranking, as not every run graded them: {}.", counted(unshared, "task")));
    }
    if unanswered > 0 {
        let tasks = counted(unanswered, "task");
        notes.push(format!("A task that a run has no answer to is left out, and not lost: up to {tasks} in one run."));
    }
    if !tasks_known {
        notes.push(
            "These files name only resolved tasks. Add --dataset for rates and for the tasks that no run solves."
                .into(),
        );
    } else if runs.iter().any(|run| run.kind == Kind::ResolvedList) {
        notes.push(
            "Where a file names only its resolved tasks, every other task counts as unresolved, run or not.".into(),
        );
    }
    let answer_counts: BTreeSet<usize> =
        runs.iter().flat_map(|run| run.tasks.values().map(|task| task.answers)).collect();
    if answer_counts.last().is_some_and(|&most| most > 1) {
        notes.push(
            "A task with several answers counts as the share that resolve it, and the larger share wins it.".into(),
        );
        if answer_counts.len() > 1 {
            notes.push(
                "The numbers of answers differ, so the test says who wins more tasks, not whose mean is higher.".into(),
            );
        }
    }
    notes
}
