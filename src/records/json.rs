//! Records from JSON, with the line of each.
//!
//! serde_json reads the strings and numbers. The structure is walked here, to keep lines and repeated keys, and to
//! accept what Python's `json` writes: `NaN`, and half a surrogate pair in a field that nobody reads.

use bstr::BString;
use serde_json::Value;

use crate::base::Result;

const MAX_DEPTH: usize = 128;
/// Agents keep whole conversations under these keys. They would take gigabytes to hold, and nothing reads them.
const BULK: [&str; 3] = ["history", "trajectory", "messages"];

#[derive(Debug, Clone, PartialEq)]
pub enum Json {
    Null,
    Bool(bool),
    Number(serde_json::Number),
    Text(String),
    /// A binary cell, or a string in which Python has written bytes that are not UTF-8 as half surrogate pairs.
    Bytes(BString),
    /// A string with half a surrogate pair that stands for no byte.
    BrokenText,
    List(Vec<Node>),
    Object(Vec<(String, Node)>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub line: usize,
    pub value: Json,
}

/// A value, and the key that it stood under if the file is an object of records.
pub type Record = (Option<String>, Node);

impl Json {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "true or false",
            Self::Number(_) => "a number",
            Self::Text(_) => "a string",
            Self::Bytes(_) => "a string with bytes that are not UTF-8",
            Self::BrokenText => "a string with half a surrogate pair, as when a text is cut inside a character",
            Self::List(_) => "a list",
            Self::Object(_) => "an object",
        }
    }

    pub fn of_bytes(bytes: impl Into<Vec<u8>>) -> Self {
        String::from_utf8(bytes.into()).map_or_else(|error| Self::Bytes(error.into_bytes().into()), Self::Text)
    }

    /// This value where there are no lines to count.
    pub fn unplaced(self) -> Node {
        Node { line: 0, value: self }
    }

    pub fn into_value(self) -> Value {
        match self {
            Self::Null | Self::Bytes(_) | Self::BrokenText => Value::Null,
            Self::Bool(value) => value.into(),
            Self::Number(value) => value.into(),
            Self::Text(value) => value.into(),
            Self::List(items) => items.into_iter().map(|item| item.value.into_value()).collect(),
            Self::Object(members) => members.into_iter().map(|(key, node)| (key, node.value.into_value())).collect(),
        }
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        let node = |value| Self::from(value).unplaced();
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(value),
            Value::Number(value) => Self::Number(value),
            Value::String(value) => Self::Text(value),
            Value::Array(items) => Self::List(items.into_iter().map(node).collect()),
            Value::Object(members) => Self::Object(members.into_iter().map(|(key, item)| (key, node(item))).collect()),
        }
    }
}

/// An object whose fields are taken out by name. Case and surrounding spaces in a key do not matter.
pub struct Fields(Vec<(String, Node)>);

impl Fields {
    pub fn of(value: Json) -> Result<Self, String> {
        match value {
            Json::Object(members) => Ok(Self(members)),
            other => Err(format!("a record must be an object, and this is {}", other.kind())),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| is_key(key, name))
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Json> {
        self.0.iter_mut().find(|(key, _)| is_key(key, name)).map(|(_, node)| &mut node.value)
    }

    pub fn take(&mut self, name: &str) -> Result<Option<Json>, String> {
        let mut found = self.0.iter_mut().filter(|(key, _)| is_key(key, name));
        let value = found.next().map(|(_, node)| std::mem::replace(&mut node.value, Json::Null));
        if found.any(|(_, node)| Some(&node.value) != value.as_ref()) {
            return Err(format!("`{name}` is given twice, with different values. Keep one."));
        }
        Ok(value)
    }

    /// A string field; `None` if it is absent or null.
    pub fn text(&mut self, name: &str) -> Result<Option<String>, String> {
        match self.take(name)? {
            Some(Json::Text(text)) => Ok(Some(text)),
            None | Some(Json::Null) => Ok(None),
            Some(other) => Err(format!("`{name}` must be a string, and is {}", other.kind())),
        }
    }

    /// As [`text`](Self::text), for a string that need not be UTF-8.
    pub fn bytes(&mut self, name: &str) -> Result<Option<BString>, String> {
        match self.take(name)? {
            Some(Json::Text(text)) => Ok(Some(text.into())),
            Some(Json::Bytes(bytes)) => Ok(Some(bytes)),
            None | Some(Json::Null) => Ok(None),
            Some(other) => Err(format!("`{name}` must be a string, and is {}", other.kind())),
        }
    }

    /// The record's `instance_id`, or else the key that it stood under.
    pub fn instance_id(&mut self, key: Option<String>) -> Result<String, String> {
        let id = self.text("instance_id")?.or(key).filter(|id| !id.trim().is_empty());
        Ok(id.ok_or_else(|| self.lacks("instance_id"))?.trim().to_owned())
    }

    pub fn lacks(&self, name: &str) -> String {
        if self.has(name) {
            return format!("`{name}` is empty");
        }
        let keys: Vec<&str> = self.0.iter().take(20).map(|(key, _)| key.as_str()).collect();
        format!("the record has no `{name}`; its keys are {keys:?}")
    }
}

fn is_key(key: &str, name: &str) -> bool {
    key.trim().eq_ignore_ascii_case(name)
}

/// The records of JSON lines, of a list, of an object keyed by id, or of an object that wraps one of those two.
/// An object with any of `fields` is itself a record.
pub fn records(text: &str, fields: &[&str]) -> Result<Vec<Record>, String> {
    let mut reader = Reader { text, at: 0, line: 1 };
    let mut records = Vec::new();
    while reader.peek().is_some() {
        unwrap_records(reader.node(0)?, fields, &mut records);
    }
    Ok(records)
}

fn unwrap_records(node: Node, fields: &[&str], records: &mut Vec<Record>) {
    let is_record = |node: &Node| match &node.value {
        Json::Object(members) => members.iter().any(|(key, _)| fields.iter().any(|field| is_key(key, field))),
        _ => false,
    };
    let holds_records = |node: &Node| match &node.value {
        Json::List(items) => items.iter().any(is_record),
        Json::Object(members) => !is_record(node) && members.iter().any(|(_, member)| is_record(member)),
        _ => false,
    };
    let is_one = is_record(&node);
    match node.value {
        Json::List(items) => records.extend(items.into_iter().map(|item| (None, item))),
        Json::Object(mut members) if !is_one => {
            let holders: Vec<_> = (0..members.len()).filter(|&at| holds_records(&members[at].1)).collect();
            if let [only] = holders[..]
                && !members.iter().any(|(_, member)| is_record(member))
            {
                unwrap_records(members.remove(only).1, fields, records);
            } else {
                records.extend(members.into_iter().map(|(key, member)| (Some(key), member)));
            }
        }
        _ => records.push((None, node)),
    }
}

/// Undoes Python's `surrogateescape` in text whose half pairs are encoded as if they were characters.
fn escaped_bytes(mut spelt: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(spelt.len());
    loop {
        let (byte, rest) = match spelt {
            [] => return Some(bytes),
            [0xed, high @ (0xb2 | 0xb3), low, rest @ ..] => (high << 6 | low & 0x3f, rest),
            [0xed, 0xa0..=0xff, ..] => return None,
            [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        spelt = rest;
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    line: usize,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        self.text.get(self.at..).unwrap_or_default()
    }

    /// The next character that is not blank, a comment, a Markdown fence, or the byte order mark that joining two
    /// files leaves inside.
    fn peek(&mut self) -> Option<char> {
        loop {
            if ["//", "#", "```"].iter().any(|start| self.rest().starts_with(start)) {
                self.at += self.rest().find(['\n', '\r']).unwrap_or(self.rest().len());
            }
            let next = self.rest().chars().next()?;
            if !next.is_whitespace() {
                return Some(next);
            }
            self.at += next.len_utf8();
            self.line += usize::from(next == '\n' || (next == '\r' && !self.rest().starts_with('\n')));
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek().is_some() && self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn node(&mut self, depth: usize) -> Result<Node, String> {
        let (first, line) = (self.peek(), self.line);
        let value = if depth > MAX_DEPTH {
            return Err(format!("line {line}: the JSON is nested more than {MAX_DEPTH} deep"));
        } else if self.eat("[") {
            Json::List(self.sequence("]", |reader| reader.node(depth + 1))?)
        } else if self.eat("{") {
            Json::Object(self.sequence("}", |reader| reader.member(depth + 1))?)
        } else if first == Some('"') {
            self.string()?
        } else {
            self.word()?
        };
        Ok(Node { line, value })
    }

    fn sequence<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        let (mut items, opened) = (Vec::new(), self.line);
        // A comma before the end has one meaning, so it is let through.
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.rest().starts_with(close) {
                return Err(self.unexpected(&format!("`,` or the `{close}` that ends what line {opened} began")));
            }
        }
        Ok(items)
    }

    fn member(&mut self, depth: usize) -> Result<(String, Node), String> {
        if self.peek() != Some('"') {
            return Err(self.unexpected("a key in double quotes"));
        }
        let key = if let Json::Text(key) = self.string()? { key } else { char::REPLACEMENT_CHARACTER.into() };
        if !self.eat(":") {
            return Err(self.unexpected("`:`"));
        }
        let node = self.node(depth)?;
        let is_bulk = matches!(node.value, Json::List(_)) && BULK.contains(&key.as_str());
        Ok((key, if is_bulk { Node { value: Json::Null, ..node } } else { node }))
    }

    fn string(&mut self) -> Result<Json, String> {
        let mut decoded = serde_json::Deserializer::from_str(self.rest()).into_iter::<String>();
        if let Some(Ok(text)) = decoded.next() {
            self.at += decoded.byte_offset();
            return Ok(Json::Text(text));
        }
        // Skipping a string checks all but its surrogates.
        let mut skipped = serde_json::Deserializer::from_str(self.rest()).into_iter::<serde::de::IgnoredAny>();
        match skipped.next() {
            Some(Err(error)) if !error.is_eof() => {
                let error = error.to_string();
                let cause = match error.split(" at line ").next() {
                    Some(cause) if !cause.starts_with("control character") => cause,
                    _ => "a raw line break or tab, so either the line is cut short or the text was not escaped",
                };
                Err(format!("line {}: a string holds {cause}. Write the file with a JSON library.", self.line))
            }
            Some(Ok(_)) => {
                let spelt = serde_json::from_str::<BString>(&self.rest()[..skipped.byte_offset()]);
                self.at += skipped.byte_offset();
                Ok(spelt.ok().and_then(|spelt| escaped_bytes(&spelt)).map_or(Json::BrokenText, Json::of_bytes))
            }
            _ => Err(self.cut_short()),
        }
    }

    fn word(&mut self) -> Result<Json, String> {
        let rest = self.rest();
        let word = rest.split(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c)).next().unwrap_or_default();
        let value = match word {
            "null" | "NaN" | "Infinity" | "-Infinity" => Json::Null,
            "true" | "false" => Json::Bool(word == "true"),
            _ => match word.parse() {
                Ok(number) => Json::Number(number),
                Err(_) if word == rest && self.at > 0 => return Err(self.cut_short()),
                Err(_) => return Err(self.unexpected("a JSON value")),
            },
        };
        self.at += word.len();
        Ok(value)
    }

    fn unexpected(&mut self, wanted: &str) -> String {
        if self.peek().is_none() {
            return self.cut_short();
        }
        let found: String = self.rest().chars().take_while(|c| !matches!(c, '\n' | '\r')).take(30).collect();
        let hint = if found.starts_with('\'') {
            "Single quotes are Python's; write the file with json.dump."
        } else if found.starts_with("version https://git-lfs") {
            "This is a Git LFS pointer; run `git lfs pull`."
        } else if found.starts_with("diff ") || found.starts_with("--- ") {
            "This is a patch, where records are wanted."
        } else {
            "The file must be JSON or JSON lines, or CSV with `instance_id` or `question_id` in its header."
        };
        format!("line {}: expected {wanted}, and found {found:?}. {hint}", self.line)
    }

    fn cut_short(&self) -> String {
        let line = self.line - usize::from(self.line > 1 && self.text.ends_with('\n'));
        format!("line {line}: the file ends in the middle of a record, so it is cut short. Write or copy it again.")
    }
}
