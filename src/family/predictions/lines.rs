//! JSON lines, read one by one so that a damaged line costs no other.

use bstr::ByteSlice;
use regex::bytes::Regex;

use super::Found;
use crate::base::decode::decode;
use crate::records::json::{self, Json, Record};

pub struct Damaged<'a> {
    number: usize,
    text: &'a [u8],
    cause: String,
}

pub type Line<'a> = Result<Record, Damaged<'a>>;

/// `None` unless the content has a whole record on a line, and its damaged lines are no parts of longer records.
pub fn records<'a>(content: &'a [u8], fields: &[&str]) -> Option<Result<Vec<Line<'a>>, String>> {
    let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
    let mut lines = (1..).zip(content.lines()).filter(|(_, line)| !line.trim().is_empty()).peekable();
    if !lines.peek()?.1.trim_start().starts_with(b"{\"") {
        return None;
    }
    let mut read = Vec::<Line>::new();
    for (number, text) in lines {
        match decode(text).and_then(|text| json::records(&text, fields)) {
            Ok(records) if records.iter().all(|(_, node)| matches!(node.value, Json::Object(_))) => {
                read.extend(records.into_iter().map(|(key, node)| Ok((key, json::Node { line: number, ..node }))));
            }
            // The rest of a record that a raw line break has split.
            _ if !text.starts_with(b"{\"") && read.last().is_some_and(Result::is_err) => {}
            Ok(_) => read.push(Err(Damaged { number, text, cause: "line 1: the line is not a record".into() })),
            Err(cause) => read.push(Err(Damaged { number, text, cause })),
        }
    }
    // Records may also take several lines each.
    let is_whole = || decode(content).is_ok_and(|text| json::records(&text, fields).is_ok());
    if read.iter().all(Result::is_err) || (read.iter().any(Result::is_err) && is_whole()) {
        return None;
    }
    // Nobody can tell how many answers went with the end of a file.
    if let Some(Err(last)) = read.last()
        && !content.trim_end().ends_with(b"}")
        && last.cause.contains("cut short")
    {
        return Some(Err(format!("line {}: {}", last.number, last.problem())));
    }
    Some(Ok(read))
}

impl Damaged<'_> {
    /// Without the number that it has as a text of its own.
    fn problem(&self) -> &str {
        self.cause.split_once(": ").map_or(&self.cause, |(_, problem)| problem)
    }

    fn field(&self, name: &str) -> String {
        let pattern = Regex::new(&format!(r#""{name}"\s*:\s*"([^"\\]*)""#)).expect("a valid pattern");
        pattern.captures(self.text).map(|found| found[1].trim().to_str_lossy().into_owned()).unwrap_or_default()
    }
}

impl From<Damaged<'_>> for Found {
    fn from(line: Damaged<'_>) -> Self {
        let cause = line.problem().replace("the file ends", "the line ends");
        Self::flawed(
            format!("line {}", line.number),
            line.field("instance_id"),
            line.field("model_name_or_path"),
            &cause,
        )
    }
}
