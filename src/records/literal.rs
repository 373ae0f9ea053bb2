//! Values that a cell holds as JSON or as a Python literal. Nothing is evaluated.

use serde_json::Value;

pub use crate::base::python_source::unescape;
use crate::base::python_source::{starts_with_string, string, token_length};

const MAX_DEPTH: usize = 64;

pub fn parse(text: &str) -> Result<Value, String> {
    if let Ok(value) = serde_json::from_str(text) {
        return Ok(value);
    }
    let mut reader = Reader(text);
    let value = reader.value(0).filter(|_| reader.0.trim().is_empty());
    value.ok_or_else(|| match reader.0.trim_start() {
        "" => "it ends too early, as when a spreadsheet cuts a long cell".to_owned(),
        rest => format!("it is neither JSON nor a Python literal at {:?}", rest.chars().take(30).collect::<String>()),
    })
}

/// The text that is still to be read.
struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        let inner = |reader: &mut Self| reader.value(depth + 1);
        let member = |reader: &mut Self| {
            let key = inner(reader).filter(|_| reader.eat(":"))?;
            Some((key.as_str().map_or_else(|| key.to_string(), str::to_owned), inner(reader)?))
        };
        if depth > MAX_DEPTH {
            None
        } else if self.eat("[") {
            self.items("]", inner).map(Value::Array)
        } else if self.eat("(") {
            self.items(")", inner).map(Value::Array)
        } else if self.eat("{") {
            self.items("}", member).map(Value::from_iter)
        } else if let text = self.0.trim_start()
            && starts_with_string(text.as_bytes())
        {
            let token;
            (token, self.0) = text.split_at(token_length(text.as_bytes()));
            string(token).map(Value::String)
        } else {
            self.word()
        }
    }

    fn items<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") {
                return self.eat(close).then_some(items);
            }
        }
        Some(items)
    }

    fn word(&mut self) -> Option<Value> {
        let text = self.0.trim_start();
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c)).unwrap_or(text.len());
        let value = match &text[..end] {
            "None" | "nan" => Value::Null,
            "True" => true.into(),
            "False" => false.into(),
            number => Value::Number(number.parse().ok()?),
        };
        self.0 = &text[end..];
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_notations_are_read() {
        let python = r#"{'a': ['it\'s', "\"\\", '\xe9\u20ac\U0001f600\101\d\n',], 1: (None, True, -2.5)}"#;
        assert_eq!(parse(python), Ok(json!({ "a": ["it's", "\"\\", "é€😀A\\d\n"], "1": [null, true, -2.5] })));
        assert_eq!(parse(r#" ["\ud83d\ude00", null] "#), Ok(json!(["😀", null])));
    }

    #[test]
    fn expressions_and_cut_text_are_refused() {
        for text in ["__import__('os')", "['a'] * 2", "['a' 'b']", "[x for x in 'a']", "", &"[".repeat(100_000)] {
            assert!(parse(text).is_err(), "{text}");
        }
        let whole = r"['é\'', {'k': '\u20ac'}]";
        for (end, _) in whole.char_indices() {
            assert!(parse(&whole[..end]).unwrap_err().contains("ends too early"), "{end}");
        }
    }
}
