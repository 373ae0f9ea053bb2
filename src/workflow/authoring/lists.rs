//! Deriving a task's two lists, by running its tests with the bug and without.

use serde_json::{Value, json};

use super::Refusal;
use crate::backend::Role;
use crate::base::text::{escape_controls, shortened};
use crate::base::{Error, blocking};
use crate::family::{self, LoadOptions, Patched, TestRun};
use crate::grade::Pipeline;
use crate::judge::{self, Parser, Status, Statuses};
use crate::task::{Conditions, Fault, Options, Reason, Timeout};

/// Some bugs are endless loops.
const WITH_BUG: Timeout = Timeout::TimesGold(10.0);

#[derive(Clone, Copy)]
pub enum Rule {
    /// SWE-bench's: a test that could not even be collected before is one to fix.
    Fix,
    /// SWE-smith's: only plain passes and failures count.
    Bug,
}

#[derive(Clone, Copy, PartialEq)]
enum List {
    ToFix,
    ToKeep,
}

impl Rule {
    fn list(self, before: Option<Status>, after: Option<Status>) -> Option<List> {
        match (self, before, after?) {
            (Self::Bug, Some(Status::Failed), Status::Passed) => Some(List::ToFix),
            (Self::Bug, Some(Status::Passed), Status::Passed) => Some(List::ToKeep),
            (Self::Fix, None | Some(Status::Failed | Status::Error), after) if after.passes() => Some(List::ToFix),
            (Self::Fix, Some(before), after) if before.passes() && after.passes() => Some(List::ToKeep),
            _ => None,
        }
    }
}

impl From<Fault> for Refusal {
    fn from(Fault { reason, message }: Fault) -> Self {
        let is_unfit = matches!(reason, Reason::InvalidTask | Reason::NeedsContainer | Reason::BlocksTestPatch);
        if is_unfit { Self::Unfit(message) } else { Self::Trouble(Error::harness(message)) }
    }
}

pub async fn log_of_gold(pipeline: &Pipeline, record: &Value) -> Result<String, Refusal> {
    Ok(run(pipeline, record, 0, None).await?.0.log)
}

/// The record with its lists. A test that fares differently under any of the seeds is in neither.
pub async fn derive(pipeline: &Pipeline, mut record: Value, rule: Rule, seeds: u64) -> Result<Value, Refusal> {
    let mut listed = Vec::<(String, List)>::new();
    for seed in 0..=seeds {
        let (gold, parser) = run(pipeline, &record, seed, None).await?;
        let after = statuses(&gold, parser).filter(|all| all.in_order().iter().any(|(_, status)| status.passes()));
        let after = after.ok_or_else(|| Refusal::Unfit(format!("no test passes without the bug{}", clue(&gold))))?;
        let (buggy, _) = run(pipeline, &record, seed, Some(gold.execution.ticks)).await?;
        if !buggy.execution.finished() {
            return Err(Refusal::Unfit("the tests do not finish with the bug".into()));
        }
        let before = statuses(&buggy, parser).unwrap_or_default();
        let list = |name: &str| rule.list(before.exact(name), after.exact(name));
        if seed == 0 {
            // The official parser takes the `[100%]` of a progress line for a test.
            let names = after.in_order().into_iter().map(|(name, _)| name).filter(|name| !name.starts_with('['));
            listed.extend(names.filter_map(|name| Some((name.to_owned(), list(name)?))));
        }
        listed.retain(|(name, first)| list(name) == Some(*first));
        if !listed.iter().any(|(_, list)| *list == List::ToFix) {
            let what = if seed == 0 {
                "no test fails with the bug and passes without"
            } else {
                "the tests to fix vary by seed"
            };
            return Err(Refusal::Unfit(format!("{what}{}", clue(&gold))));
        }
    }
    for (key, wanted) in [("FAIL_TO_PASS", List::ToFix), ("PASS_TO_PASS", List::ToKeep)] {
        record[key] = listed.iter().filter(|(_, list)| *list == wanted).map(|(name, _)| name.as_str()).collect();
    }
    Ok(record)
}

fn statuses(run: &TestRun, parser: Parser) -> Option<Statuses> {
    judge::statuses(parser, &run.log).filter(|_| run.execution.finished())
}

/// What may have kept gold's tests from passing, in brackets.
fn clue(gold: &TestRun) -> String {
    let gaps = gold.execution.gaps.iter().take(3).map(|gap| format!("the sandbox lacks {gap}"));
    let clues = Vec::from_iter(judge::last_error(&gold.log).map(|error| shortened(error, 200)).into_iter().chain(gaps));
    if clues.is_empty() { String::new() } else { escape_controls(&format!(" ({})", clues.join("; "))) }
}

/// Runs gold or, given gold's ticks, the tree with the bug.
async fn run(
    pipeline: &Pipeline,
    record: &Value,
    seed: u64,
    gold_ticks: Option<u64>,
) -> Result<(TestRun, Parser), Refusal> {
    let (store, mut record) = (pipeline.store.clone(), record.clone());
    (record["FAIL_TO_PASS"], record["PASS_TO_PASS"]) = (json!([]), json!([]));
    let rules = blocking(move || family::read_record(&store, record.into(), &LoadOptions::of_split("test"))).await?;
    rules.needs().map_err(Error::input)?;
    let parser = rules.parser().ok_or_else(|| Error::input("the task has no parser"))?;
    let on = pipeline.any_testbed(&pipeline.load(rules.clone()), Some(Role::StandIn)).await?;
    let options =
        Options { conditions: Conditions { seed, ..Conditions::default() }, expects_more: true, ..Options::default() };
    let at = pipeline.venue(&*on, &options);
    let run = match gold_ticks {
        Some(ticks) => rules.test(&Patched::Tree(rules.source(at).await?), at.within(WITH_BUG.limit(ticks))).await?,
        None => rules.test(&rules.gold(at).await?.unwrap_or(Patched::GoldInImage), at).await?,
    };
    Ok((run, parser))
}
