//! The account of a selection: how many patches each attempt supplied, and how many of those resolved.

use std::collections::BTreeMap;

use super::{Choice, Origin, ladder};
use crate::base::document::Column::{Number, Text};
use crate::base::document::{Document, Line, quoted, words};
use crate::base::text::{counted, some_of};
use crate::family::predictions::Recorded;

/// One task's part in the account. Verdicts come in only here, after every choice is made.
pub struct Entry<'a> {
    pub choice: &'a Choice,
    /// All of the task's attempts, with what was recorded of each.
    pub offered: Vec<(&'a Origin, Option<Recorded>)>,
    /// Whether the chosen patch resolved the task, if that is known.
    pub resolved: Option<bool>,
}

impl Entry<'_> {
    /// The place of the attempt that the records say was chosen. Several files each have one, and the ladder decides.
    fn recorded_choice(&self) -> Option<usize> {
        let chosen =
            self.offered.iter().enumerate().filter_map(|(place, (_, recorded))| {
                Some((place, recorded.filter(|recorded| recorded.chosen)?.checks))
            });
        let has_patch = |place: usize| self.choice.attempts.get(place).is_none_or(|attempt| attempt.has_patch);
        chosen.min_by_key(|&(place, checks)| ladder::tier(has_patch(place), checks)).map(|(place, _)| place)
    }
}

/// An attempt that was put forward, and its verdict if it has one.
type Proposal<'a> = (&'a Origin, Option<bool>);

/// `tasks` also counts those with no attempt.
pub fn account(entries: &[Entry], tasks: usize) -> Document {
    let mut document = Document::default();
    let origins = in_order(entries);
    let proposals: Vec<_> = entries.iter().map(|entry| (&entry.choice.attempt().origin, entry.resolved)).collect();
    document.heading(words("Selection"));
    add_table(&mut document, &origins, &proposals, tasks);
    document.list(standings(entries, tasks));

    let recorded: Vec<_> = entries.iter().filter_map(|entry| Some((entry, entry.recorded_choice()?))).collect();
    if !recorded.is_empty() {
        let chosen = recorded.iter().map(|(entry, place)| entry.offered[*place]);
        let proposals: Vec<_> =
            chosen.map(|(origin, recorded)| (origin, recorded.and_then(|it| it.resolved))).collect();
        document.heading(words("The recorded choices"));
        add_table(&mut document, &origins, &proposals, tasks);
        document.paragraph(agreement(&recorded));
    }
    document
}

/// By file and try, and within a try by how early the model comes on average, since a crashed attempt leaves no record.
fn in_order<'a>(entries: &[Entry<'a>]) -> Vec<&'a Origin> {
    let mut places = BTreeMap::<_, (f64, f64)>::new();
    for (place, (origin, _)) in entries.iter().flat_map(|entry| entry.offered.iter().enumerate()) {
        let (sum, count) = places.entry(*origin).or_default();
        (*sum, *count) = (*sum + place as f64, *count + 1.0);
    }
    let mut origins: Vec<_> = places.into_iter().map(|(origin, (sum, count))| (origin, sum / count)).collect();
    origins.sort_by(|(a, a_place), (b, b_place)| {
        (a.source, a.round).cmp(&(b.source, b.round)).then(a_place.total_cmp(b_place))
    });
    origins.into_iter().map(|(origin, _)| origin).collect()
}

fn add_table(document: &mut Document, origins: &[&Origin], proposals: &[Proposal], tasks: usize) {
    let has_verdicts = proposals.iter().any(|(_, resolved)| resolved.is_some());
    let row = |(origin, number): (&&Origin, usize)| {
        let own: Vec<_> = proposals.iter().filter(|(from, _)| from == origin).collect();
        let resolved = own.iter().filter(|(_, resolved)| *resolved == Some(true)).count();
        let resolved = if has_verdicts { words(resolved) } else { words("-") };
        vec![words(number), words(origin.round), quoted(&origin.model), words(own.len()), resolved]
    };
    let columns = [Number("Attempt"), Number("Try"), Text("Model"), Number("Proposed"), Number("Resolved")];
    document.table(&columns, origins.iter().zip(1..).map(row));
    if !has_verdicts {
        return document.paragraph(words("No choice has a verdict. Add --grade to grade them."));
    }
    let count = |verdict| proposals.iter().filter(|(_, resolved)| *resolved == verdict).count();
    let (resolved, share) = (count(Some(true)), 100.0 * count(Some(true)) as f64 / tasks as f64);
    let mut line =
        words(format!("Resolved {resolved} of {tasks} ({share:.1}%). This is pass@1: one patch for each task."));
    if count(None) > 0 {
        line = line.words(format!(" It counts as unresolved {} with no verdict.", counted(count(None), "choice")));
    }
    document.paragraph(line);
}

fn standings(entries: &[Entry], tasks: usize) -> Vec<Line> {
    let mut tiers = BTreeMap::<_, usize>::new();
    for entry in entries {
        *tiers.entry(entry.choice.tier).or_default() += 1;
    }
    let line = |(tier, count)| words(format!("Tier {tier} ({}): {}", ladder::describe(tier), counted(count, "choice")));
    let mut lines: Vec<_> = tiers.into_iter().map(line).collect();
    if tasks > entries.len() {
        lines.push(words(format!("No attempt: {}", counted(tasks - entries.len(), "task"))));
    }
    let trimmed: Vec<_> =
        entries.iter().map(|it| it.choice.attempt()).filter(|it| !it.dropped_files.is_empty()).collect();
    if !trimmed.is_empty() {
        let (count, emptied) = (trimmed.len(), trimmed.iter().filter(|attempt| attempt.patch.is_empty()).count());
        lines.push(words(format!(
            "Edits to tests were dropped from {}, leaving {emptied} empty",
            counted(count, "choice")
        )));
    }
    let troubled: Vec<_> = entries.iter().filter_map(|it| Some((&it.choice.instance_id, it.choice.error()?))).collect();
    if let Some((id, error)) = troubled.first() {
        let line = words(format!("Not every check could be made on {}. For ", counted(troubled.len(), "task")));
        lines.push(line.quoted(id).words(": ").quoted(error));
    }
    lines
}

fn agreement(recorded: &[(&Entry, usize)]) -> Line {
    let others = recorded.iter().filter(|(entry, place)| entry.choice.chosen != place + 1);
    let others: Vec<_> = others.map(|(entry, _)| &entry.choice.instance_id).collect();
    let line = words(format!("The selection repeats {} of these {}.", recorded.len() - others.len(), recorded.len()));
    if others.is_empty() { line } else { line.words(" It differs on ").quoted(&some_of(others, 20)).words(".") }
}
