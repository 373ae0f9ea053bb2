//! `results.jsonl` while a run writes it: each result is appended as it finishes.

use std::collections::BTreeMap;

use super::outcome::{AnswerKey, parse_results};
use super::{Outcome, RESULTS_FILE, RunFolder};
use crate::error::{Context, Result};

pub(super) struct Journal<'a> {
    folder: &'a RunFolder,
    outcomes: BTreeMap<AnswerKey, Outcome>,
}

impl<'a> Journal<'a> {
    pub fn open(folder: &'a RunFolder) -> Result<Self> {
        let content = folder.read(RESULTS_FILE)?.unwrap_or_default();
        let outcomes = parse_results(&content, &folder.path().join(RESULTS_FILE))?;
        Ok(Self { folder, outcomes: outcomes.into_iter().map(|outcome| (outcome.key(), outcome)).collect() })
    }

    pub fn get(&self, key: &AnswerKey) -> Option<&Outcome> {
        self.outcomes.get(key)
    }

    /// Takes effect in the file at the next `rewrite`.
    pub fn forget(&mut self, key: &AnswerKey) {
        self.outcomes.remove(key);
    }

    /// Writes the file afresh, sorted, with no torn or forgotten line. Must come before the first `append`.
    pub fn rewrite(&self) -> Result<()> {
        self.folder.replace(RESULTS_FILE, &self.outcomes.values().map(line).collect::<Result<String>>()?)
    }

    pub fn append(&mut self, outcome: &Outcome) -> Result<()> {
        self.folder.append(RESULTS_FILE, &line(outcome)?)?;
        self.outcomes.insert(outcome.key(), outcome.clone());
        Ok(())
    }
}

pub(super) fn line(outcome: &Outcome) -> Result<String> {
    Ok(serde_json::to_string(outcome).context("encoding a result")? + "\n")
}
