//! Best-of-N selection: choosing one attempt at each task without seeing its hidden tests.

mod agreement;
mod blind;
pub mod change;
mod examine;
mod job;
mod ladder;
mod lint;
mod regression;
mod suite;
mod table;
mod test_edits;
#[cfg(test)]
mod tests;

use bstr::{BString, ByteSlice};
use serde::Serialize;

pub use self::blind::{Problem, Runner};
use self::examine::Examiner;
pub use self::job::{BestOf, PREDICTIONS, Selected};
pub use self::regression::Tester;
pub use self::suite::Suite;
pub use self::test_edits::drop_test_edits;
use super::sweep::Shown;
use crate::family::predictions::Checks;
use crate::model::Generator;
use crate::task::BackendKind;

/// The version of `choices.jsonl`. Adding a field does not raise it; changing a meaning does.
const SCHEMA: u32 = 1;

/// How much testing one patch gets.
#[derive(Debug, Clone, Copy)]
pub struct Effort {
    pub test_files: usize,
    /// The work that one file's run may take.
    pub seconds: u32,
    /// Whether an equal run in the cache will do.
    pub may_reuse: bool,
    /// Where tests must run, if the user has said.
    pub backend: Option<BackendKind>,
}

/// Where an attempt came from. Attempts of one origin share a row of the table.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Origin {
    /// Which of the files of attempts, from 1. Models that are asked come after the last.
    pub source: usize,
    #[serde(rename = "try")]
    pub round: usize,
    pub model: String,
}

pub struct Candidate<'a> {
    pub origin: Origin,
    pub patch: Supply<'a>,
    /// How far other attempts agree with it. Those with none come last, in their order.
    pub support: Option<f64>,
}

pub enum Supply<'a> {
    Given(&'a [u8]),
    /// With checks that were made elsewhere.
    Checked(&'a [u8], Checks),
    /// Asked for only if no earlier attempt is plausible.
    Asked(&'a Generator),
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Examined {
    #[serde(flatten)]
    pub origin: Origin,
    /// Without its edits to tests.
    #[serde(skip)]
    pub patch: BString,
    pub has_patch: bool,
    pub support: Option<f64>,
    /// It was not checked, since one with more support is plausible.
    pub passed_over: bool,
    #[serde(flatten)]
    pub checks: Checks,
    /// Why it failed a check.
    pub fault: Option<String>,
    /// Why it could not be had, or a check could not be made.
    pub error: Option<String>,
    pub test_files: Vec<String>,
    pub dropped_files: Vec<String>,
}

impl Examined {
    fn new(origin: &Origin, patch: &[u8]) -> Self {
        let (patch, dropped_files) = drop_test_edits(patch);
        let (origin, has_patch, checks) = (origin.clone(), !patch.trim().is_empty(), Checks::default());
        Self {
            origin,
            patch,
            has_patch,
            support: None,
            passed_over: false,
            checks,
            fault: None,
            error: None,
            test_files: Vec::new(),
            dropped_files,
        }
    }

    pub fn tier(&self) -> u8 {
        ladder::tier(self.has_patch, self.checks)
    }
}

/// One line of `choices.jsonl`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Choice {
    schema: u32,
    pub instance_id: String,
    /// Which of `attempts`, from 1.
    pub chosen: usize,
    pub tier: u8,
    /// In the order given, up to the last that was looked at.
    pub attempts: Vec<Examined>,
}

impl Choice {
    /// `examined` are in the order of preference, each with its place among `candidates`.
    fn among(problem: &Problem, candidates: &[Candidate], examined: Vec<(usize, Examined)>) -> Option<Self> {
        let best = examined[ladder::best(examined.iter().map(|(_, attempt)| attempt.tier()))?].0;
        let passed_over = |Candidate { origin, patch, support }: &Candidate| {
            let patch = if let Supply::Given(patch) = patch { *patch } else { b"" };
            Examined { support: *support, passed_over: true, ..Examined::new(origin, patch) }
        };
        let last = examined.iter().map(|(place, _)| *place).max()?;
        let mut attempts: Vec<_> = candidates[..=last].iter().map(passed_over).collect();
        for (place, attempt) in examined {
            attempts[place] = attempt;
        }
        let (instance_id, tier) = (problem.instance_id().to_owned(), attempts[best].tier());
        Some(Self { schema: SCHEMA, instance_id, chosen: best + 1, tier, attempts })
    }

    pub fn attempt(&self) -> &Examined {
        &self.attempts[self.chosen - 1]
    }

    /// The first trouble without which the choice might have been another.
    pub fn error(&self) -> Option<&str> {
        self.attempts.iter().find_map(|attempt| attempt.error.as_deref())
    }

    pub fn progress(&self) -> Shown {
        let kind = if self.tier == ladder::PLAUSIBLE { "plausible" } else { "not plausible" };
        let remark = self.error().or(self.attempt().fault.as_deref()).map(|text| format!("; {text}"));
        (kind, format!("attempt {}, {}{}", self.chosen, ladder::describe(self.tier), remark.unwrap_or_default()))
    }
}

/// The plausible candidate with the most support, or else the best by the ladder. `None` if there are none.
pub async fn choose(
    runner: Runner<'_>,
    problem: &Problem,
    candidates: &[Candidate<'_>],
    effort: Effort,
) -> Option<Choice> {
    let examiner = Examiner::new(runner, problem, effort);
    let mut by_support: Vec<_> = (0..candidates.len()).collect();
    by_support
        .sort_by(|&a, &b| candidates[b].support.unwrap_or(-1.0).total_cmp(&candidates[a].support.unwrap_or(-1.0)));
    let mut examined = Vec::<(usize, Examined)>::new();
    for place in by_support {
        let Candidate { origin, patch, support } = &candidates[place];
        let mut attempt = Examined::new(origin, b"");
        let examine = async {
            match *patch {
                Supply::Given(patch) => attempt = Examined::new(origin, patch),
                Supply::Asked(model) => {
                    let diff = problem.ask(model, examiner.base().await?, origin.round).await?;
                    attempt = Examined::new(origin, diff.as_bytes());
                }
                // As they were recorded: for the patch with its edits to tests.
                Supply::Checked(patch, checks) => {
                    attempt = Examined { has_patch: !patch.trim().is_empty(), checks, ..Examined::new(origin, patch) };
                    return Ok(());
                }
            }
            examiner.examine(&mut attempt).await
        };
        let result = examine.await;
        // Where tests cannot run at all, no later attempt could do better, and none should be paid for.
        let at_the_top = attempt.tier() == ladder::LINTED && result.is_err() && !runner.can_test(problem).await;
        (attempt.error, attempt.support) = (result.err().map(|error| error.to_string()), *support);
        let settled = attempt.tier() == ladder::PLAUSIBLE || at_the_top;
        examined.push((place, attempt));
        if settled {
            break;
        }
    }
    Choice::among(problem, candidates, examined)
}
