//! The scores of a run with several attempts at a task, under names that cannot be taken for each other.

use serde::Serialize;

use super::score::{self, Attempts, PassAt, percent};
use super::statistics::{self, Estimate};
use crate::task::Outcome;

pub const AVERAGE: &str = "Average pass@1";

/// All empty if no task has several attempts.
#[derive(Debug, Default, Serialize)]
pub struct AttemptScores {
    /// The chance that one attempt, drawn at random, resolves its task.
    pub average_pass_at_1: Option<Estimate>,
    pub pass_at_k: Vec<PassAt>,
    /// The share of tasks that at least one attempt resolves.
    pub any_answer: Option<Estimate>,
}

impl AttemptScores {
    pub fn of(tasks: &[Attempts]) -> Self {
        if tasks.iter().all(|task| task.answers <= 1) {
            return Self::default();
        }
        Self {
            average_pass_at_1: statistics::mean_share(tasks.iter().map(Attempts::share_of_all)),
            pass_at_k: score::pass_at_k(tasks),
            any_answer: statistics::mean_share(tasks.iter().map(|task| f64::from(task.resolved > 0))),
        }
    }

    /// The scores for which one good attempt among several is enough, with their titles.
    pub fn of_several(&self) -> Vec<(String, Estimate)> {
        let pass_at_k = self.pass_at_k.iter().map(|PassAt { k, estimate }| (format!("Unbiased pass@{k}"), *estimate));
        pass_at_k.chain(self.any_answer.map(|estimate| ("Any attempt passed".to_owned(), estimate))).collect()
    }
}

/// The estimates assume that how many attempts a task got does not depend on how they went.
pub fn caveat(tasks: &[Attempts]) -> Option<String> {
    let counts = tasks.iter().map(|task| task.answers).filter(|&answers| answers > 0);
    let (fewest, most) = (counts.clone().min()?, counts.max()?);
    (fewest < most).then(|| {
        format!(
            "Tasks have from {fewest} to {most} attempts, so pass@k ends at k = {fewest}. If attempts stopped once one \
             looked good, the estimates are biased."
        )
    })
}

/// For the end of a run. Empty if no task has several attempts.
pub fn closing_lines(outcomes: &[Outcome], unanswered: usize) -> Vec<String> {
    let unanswered = std::iter::repeat_n(Attempts::default(), unanswered);
    let tasks: Vec<_> = Attempts::by_task(outcomes).into_values().chain(unanswered).collect();
    let scores = AttemptScores::of(&tasks);
    let all = scores.average_pass_at_1.map(|average| (AVERAGE.to_owned(), average)).into_iter();
    let lines =
        all.chain(scores.of_several()).map(|(title, estimate)| format!("{title}: {}", percent(&Some(estimate))));
    lines.chain(caveat(&tasks)).collect()
}
