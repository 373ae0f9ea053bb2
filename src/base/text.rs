//! Text for people, which stays text wherever it is shown.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Serialize;

use super::{Context, Result};

/// `text` on one line, with everything that a terminal would act on spelled out instead.
pub fn escape_controls(text: &str) -> String {
    escape(text, |_| false)
}

/// As [`escape_controls`], but keeps line ends and tabs, for logs and patches.
pub fn escape_lines(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), |character| matches!(character, '\n' | '\t'))
}

fn escape(text: &str, keep: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        // These are not control characters, yet they break a line or reorder the text around them.
        let moves_text = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (character.is_control() || moves_text) && !keep(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    without_ci_commands(escaped)
}

/// GitHub Actions and Azure Pipelines obey what a log says in these forms.
fn without_ci_commands(text: String) -> String {
    static COMMAND: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^\s*::[\w-]|##(vso)?\[").expect("a valid pattern"));
    if !text.contains("::") && !text.contains("##") {
        return text;
    }
    COMMAND.replace_all(&text, |found: &Captures| found[0].replace(':', r"\:").replace('[', r"\[")).into_owned()
}

/// `count` with its noun, as in "1 task" and "2 tasks".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn some_of(items: impl IntoIterator<Item = impl ToString>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(most).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

pub fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        0..10 => format!("{seconds:.1}s"),
        whole @ 10..60 => format!("{whole}s"),
        whole @ 60..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        whole => format!("{}h {:02}m", whole / 3600, whole % 3600 / 60),
    }
}

/// Rows with their cells made inert and lined up.
pub fn columns(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| escape_controls(cell)).collect()).collect();
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    // One huge name must not push every other row off the screen.
    let widths: Vec<_> = (0..count).map(|column| width(column).unwrap_or(0).min(60)).collect();
    let line = |row: &Vec<String>| {
        let cells: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

/// The candidate that `name` is most likely a slip for, if one is near enough.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let lacks_only_the_owner = candidate.split_once("__").is_some_and(|(_, rest)| rest == name);
        if lacks_only_the_owner { 0 } else { strsim::osa_distance(&name, &candidate) }
    };
    let near = candidates.into_iter().filter(|candidate| name.len() <= candidate.len() + 2);
    near.map(|candidate| (distance(candidate), candidate)).min().filter(|(edits, _)| *edits <= 2).map(|(_, near)| near)
}

/// One line of JSON that is safe on a terminal.
pub fn json_line(value: &impl Serialize) -> Result<String> {
    Ok(without_active_characters(&serde_json::to_string(value).context("writing JSON")?) + "\n")
}

/// The same JSON, with escapes also for the control characters that JSON allows bare.
pub fn without_active_characters(json: &str) -> String {
    static ACTIVE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069]").expect("a valid pattern"));
    let escape = |found: &Captures| found[0].encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>();
    ACTIVE.replace_all(json, escape).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out_and_ordinary_text_is_kept() {
        assert_eq!(escape_controls("a\x1b[2J\u{9b}\u{202e}\r\né\\"), r"a\u{1b}[2J\u{9b}\u{202e}\r\né\");
        assert_eq!(escape_lines("a\r\n\tb\rc\x07"), "a\n\tb\\rc\\u{7}");
    }

    #[test]
    fn lists_times_and_tables_read_well() {
        assert_eq!(some_of(["a", "b", "c", "d"], 2), "a, b and 2 more");
        assert_eq!(shortened("ééé", 2), "éé...");
        assert_eq!([0.26, 59.6, 7260.0].map(duration), ["0.3s", "1m 00s", "2h 01m"]);
        assert_eq!(columns(&[vec!["a\n".into(), "b".into()], vec!["c".into(), "d".into()]]), "a\\n  b\nc    d\n");
    }

    #[test]
    fn text_gives_no_commands_to_a_ci_runner() {
        let text = "::error::x\n  ::add-mask::y\nsee ##[error]z and t.py::test_a\n::\n";
        assert_eq!(escape_lines(text), "\\:\\:error::x\n  \\:\\:add-mask::y\nsee ##\\[error]z and t.py::test_a\n::\n");
    }
}
