//! Why an answer is not resolved, and whose fault that is.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::base::Error;

/// A reason, with a sentence for people.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub reason: Reason,
    pub message: String,
}

impl Fault {
    pub fn new(reason: Reason, message: impl Display) -> Self {
        Self { reason, message: message.to_string() }
    }

    pub fn of_backend(error: Error) -> Self {
        Self::new(Reason::BackendFailed, error)
    }

    pub fn is_the_answers(&self) -> bool {
        self.reason.failure() == Failure::WrongAnswer
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::new(Reason::SetupFailed, error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Harness(fault.message)
    }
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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
    ReplyCutOff,
    UnreadableAnswer,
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
            Self::ReplyCutOff => "reply_cut_off",
            Self::UnreadableAnswer => "unreadable_answer",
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
            Self::ProviderFailed | Self::ReplyCutOff | Self::UnreadableAnswer => Failure::AdapterError,
        }
    }
}
