//! What a run of SWE-bench Pro or SWE-Lancer adds to its entry.

use std::collections::BTreeMap;

use serde::Serialize;

use super::computed::Entry;
use super::score::{self, Attempts, Group, Score};
use crate::base::Result;
use crate::family::{Breakdown, Count};
use crate::results::Catalogue;
use crate::task::Facts;

#[derive(Debug, Default, Serialize)]
pub struct Figures {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_language: Vec<Group>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    by_track: BTreeMap<String, Count>,
}

pub fn extended(mut entry: Entry) -> Result<Entry> {
    if entry.results.iter().all(|outcome| outcome.facts == Facts::default()) {
        return Ok(entry);
    }
    let catalogue = Catalogue::of_run(&entry.folder)?;
    let breakdown = Breakdown::of(&entry.results, &entry.unanswered_ids, &catalogue).unwrap_or_default();
    entry.notes.splice(..0, breakdown.sentences());
    // These ids do not spell their repository, so the catalogue must place the tasks that have no answer.
    entry.by_repository = groups(&entry, &catalogue, |repo, _| Some(repo));
    entry.repositories_weighted_equally = score::weighted_equally(&entry.by_repository);
    let by_language = groups(&entry, &catalogue, |_, facts| facts.language.as_deref());
    entry.family = Figures { by_language, by_track: breakdown.by_track };
    Ok(entry)
}

/// Largest first.
fn groups(entry: &Entry, catalogue: &Catalogue, name: for<'a> fn(&'a str, &'a Facts) -> Option<&'a str>) -> Vec<Group> {
    let mut members = BTreeMap::<_, (Vec<_>, usize)>::new();
    for outcome in &entry.results {
        members.entry(name(&outcome.repo, &outcome.facts)).or_default().0.push(outcome);
    }
    for (repo, facts) in entry.unanswered_ids.iter().filter_map(|id| catalogue.get(id)) {
        members.entry(name(repo, facts)).or_default().1 += 1;
    }
    let scored = members.into_iter().filter_map(|(name, (outcomes, unanswered))| {
        let unanswered = std::iter::repeat_n(Attempts::default(), unanswered);
        let tasks: Vec<_> = Attempts::by_task(outcomes).into_values().chain(unanswered).collect();
        Some(Group { name: name?.to_owned(), score: Score::of(&tasks) })
    });
    let mut groups: Vec<_> = scored.collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.score.tasks));
    groups
}
