//! A report as one HTML file. The charts are plain markup; the script builds the table from embedded JSON.

use askama::Template;
use base64::Engine;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::html_data::Data;
use crate::base::document::one_line;
use crate::base::text::json_line;
use crate::base::{Context, Result};
use crate::report::computed::{Entry, Report};
use crate::report::score::{self, Score, interval, percent};
use crate::report::statistics::Estimate;

const STYLE: &str = include_str!("report.css");
const SCRIPT: &str = include_str!("report.js");

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    title: String,
    /// One row for each entry, if there are several.
    overview: Option<Chart>,
    sections: Vec<Section<'a>>,
    script_hash: String,
    data: String,
}

struct Section<'a> {
    entry: &'a Entry,
    outcomes: Vec<OutcomeRow<'a>>,
    charts: Vec<Chart>,
}

struct OutcomeRow<'a> {
    tag: &'static str,
    reason: &'a str,
    count: usize,
    share: String,
    filters: String,
}

struct Chart {
    title: &'static str,
    has_ungraded: bool,
    rows: Vec<ChartRow>,
}

struct ChartRow {
    name: String,
    score: Score,
    bar: Estimate,
    /// What a click sets the table's filters to, as JSON.
    filters: String,
}

pub fn render(report: &Report) -> Result<String> {
    let overview = report.runs.iter().map(|entry| {
        let name = format!("{}{}", entry.label, if entry.subset.is_some() { " (subset)" } else { "" });
        ChartRow::new(name, &entry.score, json!({ "run": entry.label }))
    });
    let page = Page {
        title: report.runs.iter().map(|entry| one_line(&entry.label)).collect::<Vec<_>>().join(", "),
        overview: (report.runs.len() > 1).then(|| Chart::new("Run", overview.collect())),
        sections: report.runs.iter().map(Section::new).collect(),
        // A browser hashes the script with its line ends normalised, whatever the checkout had.
        script_hash: base64::prelude::BASE64_STANDARD.encode(Sha256::digest(SCRIPT.replace('\r', ""))),
        // With no `<` in it, nothing in the data can end its element or open a comment.
        data: json_line(&Data::new(report)?)?.replace('<', "\\u003c"),
    };
    page.render().context("writing HTML")
}

impl<'a> Section<'a> {
    fn new(entry: &'a Entry) -> Self {
        let failures = entry.failures().into_iter().map(|(failure, reason, count)| (failure.tag(), reason, count));
        let outcome_row = |(tag, reason, count)| OutcomeRow {
            tag,
            reason,
            count,
            share: width(count as f64 / entry.score.answers as f64),
            filters: attribute_json(&json!({ "run": entry.label, "verdict": tag, "reason": reason })),
        };
        let chart = |(title, groups): (&'static str, &[score::Group])| {
            let row = |group: &score::Group| {
                let filters = json!({ "run": entry.label, title.to_lowercase(): group.name });
                ChartRow::new(group.name.clone(), &group.score, filters)
            };
            Chart::new(title, groups.iter().map(row).collect())
        };
        Self {
            entry,
            outcomes: [("RESOLVED", "", entry.score.resolved)].into_iter().chain(failures).map(outcome_row).collect(),
            charts: entry.breakdowns().map(chart).collect(),
        }
    }
}

impl Chart {
    fn new(title: &'static str, rows: Vec<ChartRow>) -> Self {
        Self { title, has_ungraded: rows.iter().any(|row| row.score.denominators_differ()), rows }
    }
}

impl ChartRow {
    fn new(name: String, score: &Score, filters: serde_json::Value) -> Self {
        let bar = score.rates.over_all.unwrap_or(Estimate { rate: 0.0, low: 0.0, high: 0.0 });
        Self { name, score: score.clone(), bar, filters: attribute_json(&filters) }
    }

    fn bar_style(&self) -> String {
        format!("width:{}", width(self.bar.rate))
    }

    fn whisker_style(&self) -> String {
        format!("left:{};width:{}", width(self.bar.low), width(self.bar.high - self.bar.low))
    }
}

fn attribute_json(value: &serde_json::Value) -> String {
    crate::base::text::without_active_characters(&value.to_string())
}

fn width(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}
