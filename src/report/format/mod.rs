//! The forms in which a report is printed.

mod csv;
mod html;
mod html_data;
mod junit;
mod text;

use std::path::Path;

pub use self::text::summary_markdown;
use super::computed::Report;
use crate::base::Result;
use crate::base::text::json_line;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Terminal,
    Json,
    Markdown,
    Junit,
    Csv,
    Html,
}

impl Format {
    pub const ALL: [Self; 6] = [Self::Terminal, Self::Json, Self::Markdown, Self::Junit, Self::Csv, Self::Html];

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
        let is_for_people = matches!(self, Self::Terminal | Self::Markdown | Self::Html);
        let shown = if is_for_people { report.without_unanswered()? } else { None };
        let report = shown.as_ref().unwrap_or(report);
        match self {
            Self::Terminal => Ok(text::terminal(report)),
            Self::Json => json_line(report),
            Self::Markdown => Ok(text::markdown(report)),
            Self::Junit => junit::render(report),
            Self::Csv => csv::render(report),
            Self::Html => html::render(report),
        }
    }
}
