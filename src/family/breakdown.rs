//! The score by the facts that results have: by language and repository, or in dollars by track.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use crate::base::text::columns;
use crate::results::Catalogue;
use crate::task::{Facts, Outcome};

#[derive(Debug, Default, PartialEq)]
pub struct Breakdown {
    pub by_language: BTreeMap<String, Count>,
    pub by_repository: BTreeMap<String, Count>,
    pub by_track: BTreeMap<String, Count>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize)]
pub struct Count {
    pub resolved: usize,
    /// Answers that were not lost to our trouble or the provider's.
    pub graded: usize,
    /// Answers.
    pub submitted: usize,
    /// Answers, and selected tasks that have none.
    pub all: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earned_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub available_usd: Option<f64>,
}

impl Count {
    fn add(&mut self, facts: &Facts, outcome: Option<&Outcome>) {
        self.resolved += usize::from(outcome.is_some_and(|outcome| outcome.resolved));
        self.graded += usize::from(outcome.is_some_and(Outcome::is_graded));
        self.submitted += usize::from(outcome.is_some());
        self.all += 1;
        if let Some(price) = facts.price_usd {
            *self.earned_usd.get_or_insert(0.0) += facts.earned_usd.unwrap_or(0.0);
            *self.available_usd.get_or_insert(0.0) += price;
        }
    }

    pub fn share(&self, of: usize) -> String {
        if of == 0 { "-".to_owned() } else { format!("{:.1}%", 100.0 * self.resolved as f64 / of as f64) }
    }
}

impl Breakdown {
    /// `None` if no task is of these benchmarks. `selected` may leave out the tasks that have an answer.
    pub fn of(outcomes: &[Outcome], selected: &[impl AsRef<str>], catalogue: &Catalogue) -> Option<Self> {
        let answered = outcomes.iter().map(|outcome| (outcome.repo.as_str(), &outcome.facts, Some(outcome)));
        let ids: HashSet<_> = outcomes.iter().map(|outcome| outcome.instance_id.as_str()).collect();
        let listed =
            selected.iter().map(AsRef::as_ref).filter(|id| !ids.contains(id)).filter_map(|id| catalogue.get(id));
        let mut breakdown = Self::default();
        for (repo, facts, outcome) in answered.chain(listed.map(|(repo, facts)| (repo, facts, None))) {
            if let Some(language) = &facts.language {
                breakdown.by_language.entry(language.clone()).or_default().add(facts, outcome);
                breakdown.by_repository.entry(repo.to_owned()).or_default().add(facts, outcome);
            }
            if let Some(track) = &facts.track {
                breakdown.by_track.entry(track.clone()).or_default().add(facts, outcome);
            }
        }
        (breakdown != Self::default()).then_some(breakdown)
    }

    pub fn sentences(&self) -> Vec<String> {
        super::FAMILIES.iter().flat_map(|family| family.headlines(self)).collect()
    }

    /// The lines that follow a run's score.
    pub fn lines(&self) -> Vec<String> {
        let mut rows = Vec::new();
        for (title, groups) in [("LANGUAGE", &self.by_language), ("REPOSITORY", &self.by_repository)] {
            let row = |(name, count): (&String, &Count)| {
                let numbers = [count.resolved, count.graded, count.submitted, count.all].map(|it| it.to_string());
                [&[name.clone()][..], &numbers, &[count.share(count.all)]].concat()
            };
            if !groups.is_empty() {
                rows.push(Vec::new());
                rows.push([title, "RESOLVED", "GRADED", "SUBMITTED", "ALL", "OVER ALL"].map(str::to_owned).into());
                rows.extend(groups.iter().map(row));
            }
        }
        let table = columns(&rows);
        [String::new()].into_iter().chain(self.sentences()).chain(table.lines().map(str::to_owned)).collect()
    }
}
