//! aider's ladder: a fixed order of preference among attempts, not a count of their faults.

use crate::family::predictions::Checks;

pub const PLAUSIBLE: u8 = 1;
/// The tier of an attempt that applies and passes the lint.
pub const LINTED: u8 = 2;

/// From 1, the best, to 6. A check that was not made counts as failed.
pub fn tier(has_patch: bool, checks: Checks) -> u8 {
    let passed = [checks.edit_outcome, checks.lint_outcome, checks.test_outcome].map(|outcome| outcome == Some(true));
    match passed {
        _ if !has_patch => 6,
        [true, true, true] => PLAUSIBLE,
        [true, true, false] => LINTED,
        [false, true, _] => 3,
        [true, false, _] => 4,
        [false, false, _] => 5,
    }
}

/// The place of the earliest attempt in the best tier.
pub fn best(tiers: impl IntoIterator<Item = u8>) -> Option<usize> {
    tiers.into_iter().enumerate().min_by_key(|&(_, tier)| tier).map(|(place, _)| place)
}

pub fn describe(tier: u8) -> &'static str {
    match tier {
        PLAUSIBLE => "plausible",
        LINTED => "applies and passes the lint",
        3 => "passes the lint",
        4 => "applies",
        5 => "has a patch",
        _ => "has no patch",
    }
}
