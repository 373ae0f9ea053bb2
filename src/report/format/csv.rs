//! A report as CSV: one row for each answer.

use crate::base::document::one_line;
use crate::base::{Context, Result};
use crate::report::computed::{Entry, Report};
use crate::report::score::year;
use crate::results::evidence::failing_tests;
use crate::task::{Failure, Outcome};

/// Spreadsheets refuse or split a cell of more than 32,767 characters.
const LONGEST_CELL: usize = 30_000;

type Column = (&'static str, fn(&Entry, &Outcome) -> String);

const COLUMNS: [Column; 24] = [
    ("run_id", |entry, _| text(&entry.run_id)),
    ("model", |entry, _| text(&entry.model)),
    ("instance_id", |_, outcome| text(&outcome.instance_id)),
    ("answer_id", |_, outcome| text(&outcome.answer_id)),
    ("resolved", |_, outcome| outcome.resolved.to_string()),
    ("graded", |_, outcome| outcome.is_graded().to_string()),
    ("failure", |_, outcome| outcome.failure.map_or("", Failure::tag).to_owned()),
    ("reason", |_, outcome| optional(outcome.reason.as_deref())),
    ("repo", |_, outcome| text(&outcome.repo)),
    ("difficulty", |_, outcome| optional(outcome.difficulty.as_deref())),
    ("year", |_, outcome| optional(year(outcome))),
    ("fail_to_pass_passed", |_, outcome| outcome.fail_to_pass.passed.to_string()),
    ("fail_to_pass_total", |_, outcome| outcome.fail_to_pass.total.to_string()),
    ("pass_to_pass_passed", |_, outcome| outcome.pass_to_pass.passed.to_string()),
    ("pass_to_pass_total", |_, outcome| outcome.pass_to_pass.total.to_string()),
    ("seconds", |_, outcome| format!("{:.3}", outcome.seconds)),
    ("backend", |_, outcome| optional(outcome.backend.as_deref())),
    ("cached", |_, outcome| outcome.cached.to_string()),
    ("flags", |_, outcome| text(&outcome.flags.join(" "))),
    ("message", |_, outcome| optional(outcome.message.as_deref())),
    ("failing_tests", |_, outcome| text(&failing_tests(outcome).collect::<Vec<_>>().join(" | "))),
    ("dataset", |entry, _| optional(entry.dataset.as_deref())),
    ("subset", |entry, _| optional(entry.subset.as_deref())),
    ("official_resolved", |_, outcome| outcome.official_resolved.to_string()),
];

pub fn render(report: &Report) -> Result<String> {
    const DOING: &str = "writing CSV";
    // Quoted, a cell stays whole in a spreadsheet that also splits at semicolons.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    writer.write_record(COLUMNS.map(|(name, _)| name)).context(DOING)?;
    for entry in &report.runs {
        for outcome in &entry.results {
            writer.write_record(COLUMNS.map(|(_, cell)| cell(entry, outcome))).context(DOING)?;
        }
    }
    String::from_utf8(writer.into_inner().context(DOING)?).context(DOING)
}

fn optional(value: Option<&str>) -> String {
    text(value.unwrap_or_default())
}

/// A cell that no spreadsheet takes for a formula.
fn text(value: &str) -> String {
    let mut cell = one_line(&value[..value.floor_char_boundary(LONGEST_CELL)]);
    if value.len() > LONGEST_CELL || cell.len() > LONGEST_CELL {
        cell.truncate(cell.floor_char_boundary(LONGEST_CELL));
        cell += "...";
    }
    if cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        cell.insert(0, '\'');
    }
    cell
}
