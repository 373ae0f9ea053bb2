//! Diffs that no patch program sees, because something is wrapped around them.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::{BString, ByteSlice};
use regex::bytes::Regex;
use serde_json::Value;

pub struct Wrapped {
    pub diff: BString,
    pub problem: &'static str,
}

type Unwrapper = fn(&[u8]) -> Option<Vec<u8>>;

const WRAPPINGS: [(Unwrapper, &str); 4] = [
    (without_colour, "the diff has a terminal's colour codes in it; make it with `git diff --no-color`"),
    (out_of_json, "the diff is wrapped in JSON; give the text of the diff itself"),
    (unescaped, r"the diff's line breaks are escaped as `\n`, as when text is encoded twice; encode it once"),
    (out_of_base64, "the diff is encoded in base64; give the text of the diff itself"),
];

pub fn unwrap(text: &[u8]) -> Option<Wrapped> {
    if is_diff(text) {
        return None;
    }
    WRAPPINGS.iter().find_map(|&(unwrap, problem)| {
        unwrap(text).filter(|inner| is_diff(inner)).map(|diff| Wrapped { diff: diff.into(), problem })
    })
}

fn is_diff(text: &[u8]) -> bool {
    ["+++ ", "@@ "].iter().all(|start| text.lines().any(|line| line.starts_with_str(start)))
}

fn without_colour(text: &[u8]) -> Option<Vec<u8>> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").expect("a valid pattern"));
    Some(COLOUR.replace_all(text, b"").into_owned())
}

/// The one string that is a diff, perhaps in a Markdown fence.
fn out_of_json(text: &[u8]) -> Option<Vec<u8>> {
    let text = text.trim();
    let fenced = text.strip_prefix(b"```").and_then(|rest| rest.split_once_str("\n")?.1.strip_suffix(b"```"));
    let (mut unseen, mut diffs) = (vec![serde_json::from_slice(fenced.unwrap_or(text)).ok()?], Vec::new());
    while let Some(value) = unseen.pop() {
        match value {
            Value::String(text) if is_diff(text.as_bytes()) => diffs.push(text.into_bytes()),
            Value::Array(items) => unseen.extend(items),
            Value::Object(members) => unseen.extend(members.into_values()),
            _ => {}
        }
    }
    diffs.pop().filter(|_| diffs.is_empty())
}

fn unescaped(text: &[u8]) -> Option<Vec<u8>> {
    let text = text.trim_end().to_str().ok().filter(|text| !text.contains('\n'))?;
    let inner = text.strip_prefix('b').filter(|rest| rest.starts_with(['\'', '"'])).unwrap_or(text);
    let inner = ['\'', '"'].iter().find_map(|&quote| inner.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text);
    Some(crate::base::python_source::unescape(inner).into_bytes())
}

fn out_of_base64(text: &[u8]) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.fields().collect::<Vec<_>>().concat()).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const DIFF: &str = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-'a\\n'\n+b\n";

    #[test]
    fn each_wrapping_is_named_and_taken_off() {
        let quoted = json!(DIFF).to_string();
        for (wrapped, name) in [
            (DIFF.lines().map(|line| format!("\x1b[1;32m{line}\x1b[m\n")).collect(), "colour"),
            (format!("{:#}", json!({ "result": [{ "patch": DIFF, "why": "because" }] })), "JSON"),
            (format!("```json\n{}\n```", json!({ "patch": DIFF })), "JSON"),
            (quoted[1..quoted.len() - 1].to_owned(), "escaped"),
            (BASE64_STANDARD.encode(DIFF), "base64"),
        ] {
            let found = unwrap(wrapped.as_bytes()).expect(name);
            assert!(found.diff == DIFF && found.problem.contains(name), "{name}: {}", found.diff);
        }
    }

    #[test]
    fn a_plain_diff_and_a_choice_of_diffs_are_left_alone() {
        for text in [format!("{DIFF}+\x1b[m\n"), format!("{:#}", json!([DIFF, DIFF])), "no diff".into()] {
            assert!(unwrap(text.as_bytes()).is_none(), "{text}");
        }
    }
}
