//! A report as one HTML file. The charts are plain markup; the script builds the table from embedded JSON.

use askama::Template;
use base64::Engine;
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::base::document::one_line;
use crate::base::text::json_line;
use crate::base::{Context, Result};
use crate::report::computed::{Entry, Report};
use crate::report::score::{self, Score, interval, percent};
use crate::report::statistics::Estimate;
use crate::results::evidence::Evidence;
use crate::task::{Failure, Outcome, Tally};

const STYLE: &str = include_str!("report.css");
const SCRIPT: &str = include_str!("report.js");

/// All logs together get about this many bytes, so that the page still opens and can be mailed.
const LOG_BUDGET: usize = 16 << 20;
/// An unresolved answer's log gets this many times the room of a resolved one's.
const UNRESOLVED_WEIGHT: usize = 4;
const PATCH_BUDGET: usize = 32 << 20;
const MOST_TESTS_LISTED: usize = 100;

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

#[derive(Serialize)]
struct Data<'a> {
    labels: Vec<&'a str>,
    answers: Vec<Answer<'a>>,
}

#[derive(Serialize)]
struct Answer<'a> {
    entry: usize,
    name: String,
    failure: Option<Failure>,
    reason: Option<&'a str>,
    message: Option<&'a str>,
    fail_to_pass: Tests<'a>,
    pass_to_pass: Tests<'a>,
    flags: &'a [String],
    seconds: f64,
    backend: Option<&'a str>,
    cached: bool,
    repo: &'a str,
    difficulty: Option<&'a str>,
    year: Option<&'a str>,
    log_dir: Option<&'a str>,
    patch: Option<String>,
    log: Option<String>,
}

#[derive(Serialize)]
struct Tests<'a> {
    passed: usize,
    total: usize,
    failed: &'a [String],
    failed_left_out: usize,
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

impl<'a> Data<'a> {
    fn new(report: &'a Report) -> Result<Self> {
        let outcomes = || report.runs.iter().flat_map(|entry| &entry.results);
        let weight = |outcome: &Outcome| if outcome.resolved { 1 } else { UNRESOLVED_WEIGHT };
        let log_share = (LOG_BUDGET / outcomes().map(weight).sum::<usize>().max(1)).clamp(512, 64 << 10);
        let patch_limit = (PATCH_BUDGET / outcomes().count().max(1)).clamp(4 << 10, 256 << 10);
        let mut answers = Vec::new();
        for (index, entry) in report.runs.iter().enumerate() {
            let evidence = Evidence::open(&entry.folder)?;
            answers.extend(entry.results.iter().map(|outcome| Answer {
                entry: index,
                name: entry.answer_name(outcome),
                failure: outcome.failure,
                reason: outcome.failure.map(|_| outcome.reason.as_deref().unwrap_or(score::UNKNOWN)),
                message: outcome.message.as_deref(),
                fail_to_pass: Tests::new(&outcome.fail_to_pass),
                pass_to_pass: Tests::new(&outcome.pass_to_pass),
                flags: &outcome.flags,
                seconds: outcome.seconds,
                backend: outcome.backend.as_deref(),
                cached: outcome.cached,
                repo: &outcome.repo,
                difficulty: outcome.difficulty.as_deref(),
                year: score::year(outcome),
                log_dir: outcome.log_dir.as_deref(),
                patch: evidence.patch(outcome, patch_limit),
                log: evidence.log(outcome, log_share * weight(outcome)),
            }));
        }
        Ok(Self { labels: report.runs.iter().map(|entry| entry.label.as_str()).collect(), answers })
    }
}

impl<'a> Tests<'a> {
    fn new(tally: &'a Tally) -> Self {
        let (failed, left_out) = tally.failed.split_at(tally.failed.len().min(MOST_TESTS_LISTED));
        Self { passed: tally.passed, total: tally.total, failed, failed_left_out: left_out.len() }
    }
}
