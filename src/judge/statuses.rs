//! What a log says of each test.

use std::collections::BTreeMap;
use std::ops::Bound;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Passed,
    Failed,
    Skipped,
    Error,
    ExpectedFailure,
    /// A word that only begins or ends like a status, such as `ERROR:`.
    Garbled,
}

impl Status {
    pub const WORDS: [(&str, Self); 5] = [
        ("PASSED", Self::Passed),
        ("FAILED", Self::Failed),
        ("SKIPPED", Self::Skipped),
        ("ERROR", Self::Error),
        ("XFAIL", Self::ExpectedFailure),
    ];

    pub fn of_word(word: &str) -> Self {
        Self::WORDS.iter().find(|(known, _)| *known == word).map_or(Self::Garbled, |&(_, status)| status)
    }

    pub fn passes(self) -> bool {
        matches!(self, Self::Passed | Self::ExpectedFailure)
    }
}

/// Each name's last status, and the order in which the names first appeared.
#[derive(Debug, Default)]
pub struct Statuses {
    last: BTreeMap<String, (usize, Status)>,
    ever_failed: BTreeMap<String, Status>,
}

impl Statuses {
    pub fn record(&mut self, name: &str, status: Status) {
        let position = self.last.len();
        self.last.entry(name.to_owned()).or_insert((position, status)).1 = status;
        if status == Status::Failed || (status == Status::Error && !self.ever_failed.contains_key(name)) {
            self.ever_failed.insert(name.to_owned(), status);
        }
    }

    /// `Failed` if any line gave the name that status, or else `Error` if any gave it that.
    pub fn worst_failure(&self, name: &str) -> Option<Status> {
        self.ever_failed.get(name).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.last.is_empty()
    }

    pub fn any_failed(&self) -> bool {
        self.last.values().any(|(_, status)| matches!(status, Status::Failed | Status::Error))
    }

    pub fn exact(&self, name: &str) -> Option<Status> {
        self.last.get(name).map(|&(_, status)| status)
    }

    /// Datasets hold names that an older parser cut inside their brackets. Such a name takes the status of the
    /// first name that it begins, provided that those all pass or all do not.
    pub fn of_expected(&self, name: &str) -> Option<Status> {
        let exact = self.exact(name);
        if exact.is_some() || name.matches('[').count() <= name.matches(']').count() {
            return exact;
        }
        let (_, first) = self.beginning_with(name).min_by_key(|&(position, _)| position)?;
        self.beginning_with(name).all(|(_, status)| status.passes() == first.passes()).then_some(first)
    }

    fn beginning_with(&self, prefix: &str) -> impl Iterator<Item = (usize, Status)> {
        let from_prefix = self.last.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from_prefix.take_while(move |(name, _)| name.starts_with(prefix)).map(|(_, &entry)| entry)
    }

    pub fn in_order(&self) -> Vec<(&str, Status)> {
        let mut entries: Vec<_> = self.last.iter().collect();
        entries.sort_by_key(|(_, (position, _))| *position);
        entries.into_iter().map(|(name, &(_, status))| (name.as_str(), status)).collect()
    }
}
