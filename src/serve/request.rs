//! One line of the stream's input.

use std::io::{BufRead, Read};

use serde_json::Value;

use crate::base::Result;
use crate::base::decode::decode;
use crate::family::predictions;
use crate::records::json::{self, Json};
use crate::task::Answer;

/// Memory must stay bounded even if a caller never ends a line.
const LONGEST_LINE: usize = 64 << 20;
const UNNAMED_MODEL: &str = "unnamed";
const FORM: &str = r#"send one object on each line, such as {"id": 1, "instance_id": "...", "model_patch": "..."}"#;

pub struct Request {
    /// The caller's own, or null.
    pub id: Value,
    /// Counts from 1, blank lines included.
    pub line: u64,
    /// Or else what is wrong with the line.
    pub answer: Result<Answer, String>,
    /// Where `patch` stands in for `model_patch`: the fields that hold another diff.
    pub rivals: Vec<String>,
}

impl Request {
    /// The next line that is not blank. `line` is the number of the last one read.
    ///
    /// With `only_task`, the whole input may instead be one diff.
    pub fn read(input: &mut impl BufRead, line: &mut u64, only_task: Option<&str>) -> std::io::Result<Option<Self>> {
        loop {
            let mut text = Vec::new();
            if input.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut text)? == 0 {
                return Ok(None);
            }
            *line += 1;
            let (mut id, mut rivals) = (Value::Null, Vec::new());
            let answer = if text.len() > LONGEST_LINE && !text.ends_with(b"\n") {
                input.skip_until(b'\n')?;
                Err(too_long("line"))
            } else if *line == 1 && predictions::starts_a_diff(&text) {
                input.by_ref().take(LONGEST_LINE as u64).read_to_end(&mut text)?;
                match only_task {
                    _ if std::io::copy(input, &mut std::io::sink())? > 0 => Err(too_long("diff")),
                    Some(id) => predictions::diff_in(text).map(|diff| Answer::new(id, UNNAMED_MODEL, diff)),
                    None => Err("this is a bare patch; say which task it is for, with one -i".into()),
                }
            } else {
                match decode(text) {
                    Ok(text) if text.trim().is_empty() => continue,
                    Ok(text) => parse(text.trim(), &mut id, &mut rivals),
                    Err(_) => Err(format!("the line is not UTF-8; {FORM}")),
                }
            };
            return Ok(Some(Self { id, line: *line, answer, rivals }));
        }
    }
}

fn too_long(what: &str) -> String {
    format!("the {what} is longer than {} MiB; send a smaller patch", LONGEST_LINE >> 20)
}

/// Sets `id` as soon as it is known, so that an error can carry it too.
fn parse(text: &str, id: &mut Value, rivals: &mut Vec<String>) -> Result<Answer, String> {
    let records = json::records(text, &["id", "instance_id", "model_patch", "patch", "model_name_or_path"]);
    let record = match records.map(<[_; 1]>::try_from) {
        Ok(Ok([(None, record)])) if text.starts_with('{') => record.value,
        _ => {
            let fault = serde_json::from_str::<serde::de::IgnoredAny>(text).err();
            let place = fault.map(|error| format!(" (bad JSON at column {})", error.column())).unwrap_or_default();
            return Err(format!("the line is not an answer{place}; {FORM}"));
        }
    };
    if let Json::Object(members) = &record {
        match members.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case("id")).map(|(_, node)| &node.value) {
            None | Some(Json::Null) => {}
            Some(Json::Text(text)) => *id = text.as_str().into(),
            // Any other number might not come back as it was sent.
            Some(Json::Number(number)) if !number.is_f64() => *id = number.clone().into(),
            Some(_) => return Err("`id` must be a string, or a whole number that fits in 64 bits".into()),
        }
    }
    *rivals = predictions::rival_diffs(&record);
    let mut answer = predictions::answer(None, record)?;
    if answer.model.is_empty() {
        answer.model = UNNAMED_MODEL.into();
    }
    Ok(answer)
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use serde_json::json;

    use super::*;

    fn read_all(input: impl Read) -> Vec<Request> {
        let (mut input, mut line) = (BufReader::new(input), 0);
        std::iter::from_fn(|| Request::read(&mut input, &mut line, Some("only")).unwrap()).collect()
    }

    #[test]
    fn lines_are_numbered_and_ids_come_back_as_sent() {
        let input = "\u{feff}{\"id\": 18446744073709551615, \"instance_id\": \"a\", \"model_patch\": \"p\\r\\n\"}\r\n\r\n\
                     {\"id\": \"é\", \"instance_id\": \"b\", \"patch\": null, \"model_name_or_path\": \"m\"}";
        let read: Vec<_> =
            read_all(input.as_bytes()).into_iter().map(|it| json!([it.id, it.line, it.answer])).collect();
        let answer = |id, model, patch| json!({ "instance_id": id, "model_name_or_path": model, "model_patch": patch });
        let expected = [
            json!([u64::MAX, 1, { "Ok": answer("a", "unnamed", "p\r\n") }]),
            json!(["é", 3, { "Ok": answer("b", "m", "") }]),
        ];
        assert_eq!(read, expected);
    }

    #[test]
    fn a_bad_line_says_why_and_keeps_its_id() {
        let cases: [(&[u8], Value, &str); 8] = [
            (br#"{"id": 1, "instance_id": "a""#, Value::Null, "bad JSON at column 28"),
            (br#"[{"instance_id": "a", "patch": ""}]"#, Value::Null, "not an answer;"),
            (br#"{"id": 1} {"id": 2}"#, Value::Null, "not an answer"),
            (b"\xff\xfe{\0\n", Value::Null, "not UTF-8"),
            (br#"{"id": 1.5, "instance_id": "a", "patch": ""}"#, Value::Null, "`id` must be"),
            (br#"{"id": 2, "instance_id": "a"}"#, json!(2), "no `model_patch`"),
            (br#"{"id": 3, "patch": ""}"#, json!(3), "no `instance_id`"),
            (br#"{"id": "x", "instance_id": "a", "patch": "\ud880"}"#, json!("x"), "surrogate"),
        ];
        for (line, id, why) in cases {
            let request = read_all(line).remove(0);
            assert_eq!(request.id, id);
            assert!(request.answer.as_ref().is_err_and(|error| error.contains(why)), "{:?}", request.answer);
        }
    }

    #[test]
    fn a_bare_diff_is_one_answer_to_the_only_task() {
        let diff = b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-{\n+caf\xe9\n";
        let answers: Vec<_> = read_all(diff.as_slice()).into_iter().map(|request| request.answer).collect();
        assert_eq!(answers, [Ok(Answer::new("only", "unnamed", diff.as_slice()))]);
    }

    #[test]
    fn an_overlong_line_costs_only_itself() {
        let long = std::io::repeat(b'x').take(LONGEST_LINE as u64 + 10);
        let requests = read_all(long.chain(b"\n{\"instance_id\": \"a\", \"patch\": \"\"}\n".as_slice()));
        let read: Vec<_> = requests.iter().map(|request| (request.line, request.answer.is_ok())).collect();
        assert_eq!(read, [(1, false), (2, true)]);
    }
}
