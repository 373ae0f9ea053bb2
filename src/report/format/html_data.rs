//! The JSON in the HTML report. Its long texts have budgets, so that the page opens however large the run.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::base::Result;
use crate::report::computed::{Entry, Report};
use crate::report::score;
use crate::results::briefs::Brief;
use crate::results::evidence::Evidence;
use crate::results::excerpt;
use crate::task::{Failure, Outcome, Tally};

/// For each of logs, tracebacks, patches, and the tasks' own texts.
const BUDGET: usize = 8 << 20;
/// An unresolved answer's log gets this many times the room of a resolved one's.
const UNRESOLVED_WEIGHT: usize = 4;
const LONGEST_BRIEF: usize = 64 << 10;
/// The names of failing tests, in all answers together.
const TESTS_LISTED: usize = 200_000;
const LEFT_OUT: &str = "[... all bytes left out to keep this page small; `swegrade show` names the files ...]";

/// A place in [`Data::texts`].
type Text = usize;

#[derive(Serialize)]
pub struct Data<'a> {
    labels: Vec<&'a str>,
    answers: Vec<Answer<'a>>,
    /// For each label, by id.
    tasks: Vec<BTreeMap<&'a str, TaskTexts>>,
    texts: Vec<String>,
}

#[derive(Serialize)]
struct TaskTexts {
    issue: Option<Text>,
    gold: Option<Text>,
}

#[derive(Serialize)]
struct Answer<'a> {
    entry: usize,
    task: &'a str,
    name: String,
    failure: Option<Failure>,
    reason: Option<&'a str>,
    message: Option<&'a str>,
    fail_to_pass: Tests<'a>,
    pass_to_pass: Tests<'a>,
    flags: &'a [String],
    seconds: f64,
    backend: Option<&'a str>,
    cached: bool,
    repo: &'a str,
    difficulty: Option<&'a str>,
    year: Option<&'a str>,
    log_dir: Option<&'a str>,
    patch: Option<Text>,
    log: Option<Text>,
    traceback: Option<Text>,
    traceback_of: Option<&'a str>,
}

#[derive(Serialize)]
struct Tests<'a> {
    passed: usize,
    total: usize,
    failed: &'a [String],
    failed_left_out: usize,
}

impl<'a> Data<'a> {
    pub fn new(report: &'a Report) -> Result<Self> {
        let folders = report.runs.iter().map(|entry| Evidence::open(&entry.folder)).collect::<Result<Vec<_>>>()?;
        let all = report.runs.iter().enumerate().flat_map(|(at, entry)| entry.results.iter().map(move |it| (at, it)));
        let all: Vec<_> = all.collect();
        let share = |least, most| (BUDGET / all.len().max(1)).clamp(least, most);
        let listed = (TESTS_LISTED / all.len().max(1)).clamp(2, 100);
        let mut answers: Vec<_> = all.iter().map(|&(at, it)| Answer::new(at, &report.runs[at], it, listed)).collect();

        // Should a budget run out, each task's first answer has been served, and failures before passes.
        let mut order = Vec::from_iter(0..all.len());
        order.sort_by_key(|&index| (all[index].1.answer_id != "1", all[index].1.resolved));
        let (mut texts, [mut logs, mut tracebacks, mut patches, mut briefs]) = (Texts::default(), [BUDGET; 4]);
        for index in order {
            let ((at, outcome), answer) = (all[index], &mut answers[index]);
            let (evidence, has_files) = (&folders[at], outcome.log_dir.is_some());
            let log_limit = share(2 << 10, 256 << 10) / if outcome.resolved { UNRESOLVED_WEIGHT } else { 1 };
            answer.log = texts.add(&mut logs, || evidence.log(outcome, log_limit)).filter(|_| has_files);
            let patch = || evidence.patch(outcome, (4 * share(4 << 10, 64 << 10)).min(256 << 10));
            answer.patch = texts.add(&mut patches, patch).filter(|_| has_files);
            let traceback = || {
                let (test, text) = evidence.first_traceback(outcome, share(2 << 10, 32 << 10))?;
                answer.traceback_of = Some(test);
                Some(text)
            };
            answer.traceback = texts.add(&mut tracebacks, traceback).filter(|_| answer.traceback_of.is_some());
        }

        let tasks_of = |(entry, evidence): (&'a Entry, &Evidence)| {
            let (stored, mut tasks) = (evidence.briefs(), BTreeMap::new());
            for id in entry.results.iter().map(|outcome| outcome.instance_id.as_str()) {
                let Some(Brief { problem_statement, patch, .. }) = stored.get(id).or(report.briefs.get(id)) else {
                    continue;
                };
                let cut = |text: &str| (!text.is_empty()).then(|| excerpt::of_patch(text.as_bytes(), LONGEST_BRIEF));
                tasks.entry(id).or_insert_with(|| TaskTexts {
                    issue: texts.add(&mut briefs, || cut(problem_statement)),
                    gold: texts.add(&mut briefs, || cut(patch)),
                });
            }
            tasks
        };
        let tasks = report.runs.iter().zip(&folders).map(tasks_of).collect();
        let labels = report.runs.iter().map(|entry| entry.label.as_str()).collect();
        Ok(Self { labels, answers, tasks, texts: texts.in_order() })
    }
}

/// Each text once, since many answers have the same.
#[derive(Default)]
struct Texts(HashMap<String, Text>);

impl Texts {
    /// Once `budget` is spent, nothing more is read.
    fn add(&mut self, budget: &mut usize, read: impl FnOnce() -> Option<String>) -> Option<Text> {
        let (text, next) = (if *budget == 0 { LEFT_OUT.to_owned() } else { read()? }, self.0.len());
        Some(*self.0.entry(text).or_insert_with_key(|text| {
            *budget = budget.saturating_sub(text.len());
            next
        }))
    }

    fn in_order(self) -> Vec<String> {
        self.0.into_iter().map(|(text, place)| (place, text)).collect::<BTreeMap<_, _>>().into_values().collect()
    }
}

impl<'a> Answer<'a> {
    fn new(at: usize, entry: &Entry, outcome: &'a Outcome, listed: usize) -> Self {
        Self {
            entry: at,
            task: &outcome.instance_id,
            name: entry.answer_name(outcome),
            failure: outcome.failure,
            reason: outcome.failure.map(|_| outcome.reason.as_deref().unwrap_or(score::UNKNOWN)),
            message: outcome.message.as_deref(),
            fail_to_pass: Tests::new(&outcome.fail_to_pass, listed),
            pass_to_pass: Tests::new(&outcome.pass_to_pass, listed),
            flags: &outcome.flags,
            seconds: outcome.seconds,
            backend: outcome.backend.as_deref(),
            cached: outcome.cached,
            repo: &outcome.repo,
            difficulty: outcome.difficulty.as_deref(),
            year: score::year(outcome),
            log_dir: outcome.log_dir.as_deref(),
            patch: None,
            log: None,
            traceback: None,
            traceback_of: None,
        }
    }
}

impl<'a> Tests<'a> {
    fn new(tally: &'a Tally, listed: usize) -> Self {
        let (failed, left_out) = tally.failed.split_at(tally.failed.len().min(listed));
        Self { passed: tally.passed, total: tally.total, failed, failed_left_out: left_out.len() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_texts_are_paid_for_once_and_nothing_is_read_past_the_budget() {
        let (mut texts, mut budget) = (Texts::default(), 5);
        let places = ["abc", "abc", "de"].map(|text| texts.add(&mut budget, || Some(text.to_owned())));
        assert_eq!(places, [Some(0), Some(0), Some(1)]);
        assert_eq!(texts.add(&mut budget, || unreachable!()), Some(2));
        assert_eq!(texts.in_order(), ["abc", "de", LEFT_OUT]);
    }
}
