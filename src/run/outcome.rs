//! One line of `results.jsonl`, and reading such a file back.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// The version of the format. Adding a field or a code does not raise it; changing a meaning does.
pub const SCHEMA: u32 = 1;
pub const RESULTS_FILE: &str = "results.jsonl";

/// What became of one answer.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub schema: u32,
    pub instance_id: String,
    pub model: String,
    /// Tells one model's answers to one task apart: `1`, `2`, ...
    pub answer_id: String,
    pub patch_sha256: String,
    pub resolved: bool,
    pub failure: Option<Failure>,
    /// A [`Reason::code`], kept as text so that results from a later version can be read.
    pub reason: Option<String>,
    pub message: Option<String>,
    pub fail_to_pass: Tally,
    pub pass_to_pass: Tally,
    pub flags: Vec<String>,
    pub seconds: f64,
    /// `None` when no test ran.
    pub backend: Option<String>,
    pub cached: bool,
    pub digest: Option<String>,
    pub repo: String,
    pub version: String,
    pub difficulty: Option<String>,
    pub created_at: Option<String>,
    /// The task's official Python.
    pub python: Option<String>,
    /// The Python that ran the tests.
    pub runtime_python: Option<String>,
    /// The name of the parser that reads `test_output.txt`.
    pub log_parser: Option<String>,
    /// The folder of the official files, relative to the run's folder, with `/` between its parts.
    pub log_dir: Option<String>,
    /// A hash of the task, its environment and the options. A resumed run regrades the answer if it differs.
    #[serde(default)]
    pub setup_key: String,
    #[serde(flatten)]
    pub facts: crate::family::Facts,
}

/// How one list of expected tests fared. When no test ran, `passed` is 0 and `failed` is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub passed: usize,
    pub total: usize,
    pub failed: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Failure {
    NoAnswer,
    WrongAnswer,
    HarnessError,
    AdapterError,
}

impl Failure {
    pub fn tag(self) -> &'static str {
        match self {
            Self::NoAnswer => "NO_ANSWER",
            Self::WrongAnswer => "WRONG_ANSWER",
            Self::HarnessError => "HARNESS_ERROR",
            Self::AdapterError => "ADAPTER_ERROR",
        }
    }
}

/// Why an answer is not resolved.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    EmptyPatch,
    NoDiffInReply,
    PatchDidNotApply,
    BlocksTestPatch,
    NotFixed,
    BrokePassingTests,
    InvalidLog,
    Timeout,
    Deadlock,
    LimitExceeded,
    Tampering,
    PatchNeedsContainer,
    NeedsContainer,
    NeedsNetwork,
    EnvironmentBroken,
    InvalidTask,
    SetupFailed,
    BackendFailed,
    ProviderFailed,
    NoProposal,
    WrongProposal,
    SystemError,
}

impl Reason {
    pub fn code(self) -> &'static str {
        match self {
            Self::EmptyPatch => "empty_patch",
            Self::NoDiffInReply => "no_diff_in_reply",
            Self::PatchDidNotApply => "patch_did_not_apply",
            Self::BlocksTestPatch => "blocks_test_patch",
            Self::NotFixed => "not_fixed",
            Self::BrokePassingTests => "broke_passing_tests",
            Self::InvalidLog => "invalid_log",
            Self::Timeout => "timeout",
            Self::Deadlock => "deadlock",
            Self::LimitExceeded => "limit_exceeded",
            Self::Tampering => "tampering",
            Self::PatchNeedsContainer => "patch_needs_container",
            Self::NeedsContainer => "needs_container",
            Self::NeedsNetwork => "needs_network",
            Self::EnvironmentBroken => "environment_broken",
            Self::InvalidTask => "invalid_task",
            Self::SetupFailed => "setup_failed",
            Self::BackendFailed => "backend_failed",
            Self::ProviderFailed => "provider_failed",
            Self::NoProposal => "no_proposal",
            Self::WrongProposal => "wrong_proposal",
            Self::SystemError => "system_error",
        }
    }

    pub fn failure(self) -> Failure {
        match self {
            Self::EmptyPatch | Self::NoDiffInReply | Self::NoProposal => Failure::NoAnswer,
            Self::PatchDidNotApply
            | Self::BlocksTestPatch
            | Self::NotFixed
            | Self::BrokePassingTests
            | Self::InvalidLog
            | Self::WrongProposal
            | Self::Timeout
            | Self::Deadlock
            | Self::LimitExceeded
            | Self::Tampering => Failure::WrongAnswer,
            Self::PatchNeedsContainer
            | Self::NeedsContainer
            | Self::NeedsNetwork
            | Self::EnvironmentBroken
            | Self::InvalidTask
            | Self::SystemError
            | Self::SetupFailed
            | Self::BackendFailed => Failure::HarnessError,
            Self::ProviderFailed => Failure::AdapterError,
        }
    }
}

/// Which answer a line is about: instance id, model and answer id.
pub type AnswerKey = (String, String, String);

impl Outcome {
    pub fn key(&self) -> AnswerKey {
        (self.instance_id.clone(), self.model.clone(), self.answer_id.clone())
    }

    pub fn has_reason(&self, reason: Reason) -> bool {
        self.reason.as_deref() == Some(reason.code())
    }

    /// Whether the answer was judged, and not lost to our trouble or the provider's.
    pub fn has_verdict(&self) -> bool {
        !matches!(self.failure, Some(Failure::HarnessError | Failure::AdapterError))
    }

    /// Whether the answer counts in "resolved over graded". A patch must not gain by provoking a gap.
    pub fn is_graded(&self) -> bool {
        self.has_verdict() || self.has_reason(Reason::PatchNeedsContainer)
    }
}

/// The results file that `path` names: the file itself, or the one in a run's folder.
pub fn results_file(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(RESULTS_FILE) } else { path.to_owned() }
}

/// The results in a run's folder, or in the file itself: one for each answer.
pub fn read_results(folder_or_file: &Path) -> Result<Vec<Outcome>> {
    let file = results_file(folder_or_file);
    let content = fs_err::read(&file).map_err(|error| {
        Error::input(format!("{error}; name a run's folder, logs/run_evaluation/<run-id>, or its {RESULTS_FILE}"))
    })?;
    parse_results(&content, &file)
}

/// A later line replaces an earlier one for the same answer. A last line torn by a crash is dropped.
pub(super) fn parse_results(content: &[u8], file: &Path) -> Result<Vec<Outcome>> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }

    let mut outcomes = Vec::<Outcome>::new();
    let mut places = HashMap::new();
    let content = content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(content);
    for (index, line) in content.split_inclusive(|&byte| byte == b'\n').enumerate() {
        if line.trim_ascii().is_empty() {
            continue;
        }
        let refuse = |why: String| Error::input(format!("{}, line {}: {why}", file.display(), index + 1));
        let parsed = serde_json::from_slice::<Outcome>(line);
        let schema = match &parsed {
            Ok(outcome) => Some(outcome.schema),
            Err(_) => serde_json::from_slice(line).ok().map(|Versioned { schema }| schema),
        };
        if let Some(schema) = schema.filter(|&schema| schema != SCHEMA) {
            return Err(refuse(format!("results of format {schema}, and this swegrade reads {SCHEMA}; upgrade it")));
        }
        let outcome = match parsed {
            Ok(outcome) => outcome,
            Err(error) if !line.ends_with(b"\n") && !error.is_data() && (index > 0 || error.is_eof()) => break,
            Err(error) => return Err(refuse(format!("not a swegrade result ({error}); mend or delete the line"))),
        };
        match places.get(&outcome.key()) {
            Some(&place) => outcomes[place] = outcome,
            None => {
                places.insert(outcome.key(), outcomes.len());
                outcomes.push(outcome);
            }
        }
    }
    Ok(outcomes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(id: &str, resolved: bool) -> String {
        let outcome = Outcome { schema: SCHEMA, instance_id: id.into(), resolved, ..Outcome::default() };
        serde_json::to_string(&outcome).unwrap() + "\n"
    }

    fn parse(content: &str) -> Result<Vec<(String, bool)>> {
        let outcomes = parse_results(content.as_bytes(), Path::new("r.jsonl"))?;
        Ok(outcomes.into_iter().map(|outcome| (outcome.instance_id, outcome.resolved)).collect())
    }

    #[test]
    fn a_later_line_replaces_an_earlier_one() {
        let content = [line("a", false), line("b", false), line("a", true)].concat();
        assert_eq!(parse(&content).unwrap(), [("a".into(), true), ("b".into(), false)]);
    }

    #[test]
    fn a_last_line_torn_anywhere_is_dropped() {
        let last = line("b", true);
        for length in 0..last.len() - 1 {
            assert_eq!(parse(&(line("a", true) + &last[..length])).unwrap().len(), 1);
            assert_eq!(parse(&last[..length]).unwrap().len(), 0);
        }
    }

    #[test]
    fn damage_and_later_formats_are_refused_with_their_line() {
        let damaged = parse(&[&line("a", true), "{\"schema\": 1,\n", &line("b", true)].concat()).unwrap_err();
        assert!(damaged.to_string().starts_with("r.jsonl, line 2: not a swegrade result"), "{damaged}");
        assert!(parse("{\"schema\": 2}\n").unwrap_err().to_string().contains("format 2"));
        assert!(parse("prose").is_err());
    }
}
