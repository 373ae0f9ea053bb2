//! The forms in which a report is printed.

mod csv;
mod html;
mod junit;
mod text;

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Serialize;

pub use self::text::summary_markdown;
use super::computed::Report;
use crate::error::{Context, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Plain text (.txt)
    Terminal,
    /// Every figure and every result, on one line (.json)
    Json,
    /// For a CI summary or a pull request (.md)
    #[value(alias = "md")]
    Markdown,
    /// One test case for each answer (.xml)
    Junit,
    /// One row for each answer (.csv)
    Csv,
    /// One self-contained page, with patches and logs (.html)
    Html,
}

impl Format {
    /// The format that a file's name asks for.
    pub fn of_file(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "txt" => Self::Terminal,
            "json" => Self::Json,
            "md" | "markdown" => Self::Markdown,
            "xml" => Self::Junit,
            "csv" => Self::Csv,
            "html" | "htm" => Self::Html,
            _ => return None,
        })
    }

    pub fn render(self, report: &Report) -> Result<String> {
        match self {
            Self::Terminal => Ok(text::terminal(report)),
            Self::Json => json(report),
            Self::Markdown => Ok(text::markdown(report)),
            Self::Junit => junit::render(report),
            Self::Csv => csv::render(report),
            Self::Html => html::render(report),
        }
    }
}

/// One line of JSON that is safe on a terminal.
pub fn json(value: &impl Serialize) -> Result<String> {
    Ok(without_active_characters(&serde_json::to_string(value).context("writing JSON")?) + "\n")
}

/// The same JSON, with escapes also for the control characters that JSON allows bare.
fn without_active_characters(json: &str) -> String {
    static ACTIVE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069]").expect("a valid pattern"));
    let escape = |found: &Captures| found[0].encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>();
    ACTIVE.replace_all(json, escape).into_owned()
}
