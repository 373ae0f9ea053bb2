//! A report for a terminal, and in Markdown.

use crate::base::document::Column::{Number, Text};
use crate::base::document::{Document, Line, quoted, words};
use crate::base::text::shortened;
use crate::report::computed::{Entry, Report};
use crate::report::score::{Score, interval, percent};
use crate::results::evidence::failing_tests;
use crate::task::{Failure, Outcome};

/// A CI summary has a size limit, and a longer list is better read in the HTML report.
const MOST_LISTED: usize = 50;
const LONGEST_CAUSE: usize = 160;

pub fn terminal(report: &Report) -> String {
    document(report, |_, _| {}).terminal()
}

pub fn markdown(report: &Report) -> String {
    document(report, add_unresolved).markdown()
}

/// One entry's figures, with no list of tasks.
pub fn summary_markdown(entry: &Entry) -> String {
    let mut document = Document::default();
    add_entry(&mut document, entry);
    document.markdown()
}

fn document(report: &Report, add_more: fn(&mut Document, &Entry)) -> Document {
    let mut document = Document::default();
    if report.runs.len() > 1 {
        let name = |entry: &Entry| quoted(&entry.label).words(if entry.subset.is_some() { " (subset)" } else { "" });
        document.heading(words("Scores"));
        add_scores(&mut document, "Run", report.runs.iter().map(|entry| (name(entry), &entry.score)).collect());
    }
    for entry in &report.runs {
        add_entry(&mut document, entry);
        add_more(&mut document, entry);
    }
    document
}

fn add_entry(document: &mut Document, entry: &Entry) {
    let mut title = quoted(&entry.model);
    if let Some(dataset) = &entry.dataset {
        title = title.words(if entry.subset.is_some() { " on a subset of " } else { " on " }).quoted(dataset);
    }
    document.heading(title.words(", run ").quoted(&entry.run_id));
    document.table(
        &[Text("Score"), Number("Rate"), Number("95% interval"), Text("From")],
        entry.headlines().into_iter().map(|line| {
            vec![words(line.title), words(percent(&line.estimate)), words(interval(&line.estimate)), words(line.basis)]
        }),
    );
    let subset = entry.subset.as_ref().map(|subset| words("Subset, not comparable with a full score: ").quoted(subset));
    document.list(subset.into_iter().chain(entry.notes.iter().map(words)));
    document.table(
        &[Text("Failure"), Text("Reason"), Number("Answers")],
        entry.failures().into_iter().map(|(tag, reason, count)| vec![words(tag.tag()), quoted(reason), words(count)]),
    );
    document.table(
        &[Text("Flag"), Number("Answers")],
        entry.flag_counts.iter().map(|(flag, count)| vec![quoted(flag), words(count)]),
    );
    for (title, groups) in entry.breakdowns() {
        add_scores(document, title, groups.iter().map(|group| (quoted(&group.name), &group.score)).collect());
    }
}

/// The columns for the second denominator appear only where it differs.
fn add_scores(document: &mut Document, title: &'static str, scores: Vec<(Line, &Score)>) {
    let differ = scores.iter().any(|(_, score)| score.denominators_differ());
    let mut columns = vec![Text(title), Number("Resolved"), Number("All"), Number("Over all"), Number("95% interval")];
    if differ {
        columns.extend([Number("Graded"), Number("Over graded")]);
    }
    let row = |(name, score): (Line, &Score)| {
        let over_all = &score.rates.over_all;
        let mut row =
            vec![name, words(score.resolved), words(score.all), words(percent(over_all)), words(interval(over_all))];
        if differ {
            row.extend([words(score.graded), words(percent(&score.rates.over_graded))]);
        }
        row
    };
    document.table(&columns, scores.into_iter().map(row));
}

fn add_unresolved(document: &mut Document, entry: &Entry) {
    let unresolved: Vec<_> = entry.results.iter().filter(|outcome| !outcome.resolved).collect();
    let row = |outcome: &&Outcome| {
        let cause = failing_tests(outcome).next().or(outcome.message.as_deref()).unwrap_or_default();
        vec![
            quoted(&entry.answer_name(outcome)),
            words(outcome.failure.map_or("", Failure::tag)),
            quoted(outcome.reason.as_deref().unwrap_or_default()),
            quoted(&shortened(cause, LONGEST_CAUSE)),
        ]
    };
    document.table(
        &[Text("Unresolved"), Text("Failure"), Text("Reason"), Text("First failing test, or message")],
        unresolved.iter().take(MOST_LISTED).map(row),
    );
    if unresolved.len() > MOST_LISTED {
        document.paragraph(words(format!(
            "And {} more, which the HTML and CSV formats list.",
            unresolved.len() - MOST_LISTED
        )));
    }
}
