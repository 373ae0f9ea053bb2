//! One line of the stream's input.

use std::io::{BufRead, Read};

use serde_json::Value;

use crate::base::Result;
use crate::base::decode::decode;
use crate::family::predictions;
use crate::patch::extract_diff;
use crate::records::json::{self, Json, Node};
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
    pub wish: Result<Wish, String>,
}

#[derive(Debug, PartialEq)]
pub enum Wish {
    Grade {
        answer: Answer,
        /// The task itself, in place of its id.
        record: Option<Json>,
        /// Where `patch` stands in for `model_patch`: the fields that hold another diff.
        rivals: Vec<String>,
    },
    /// The open answers that have this id.
    Cancel(Value),
    Status,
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
            let mut id = Value::Null;
            let wish = if text.len() > LONGEST_LINE && !text.ends_with(b"\n") {
                input.skip_until(b'\n')?;
                Err(too_long("line"))
            } else if *line == 1 && predictions::starts_a_diff(&text) {
                input.by_ref().take(LONGEST_LINE as u64).read_to_end(&mut text)?;
                match only_task {
                    _ if std::io::copy(input, &mut std::io::sink())? > 0 => Err(too_long("diff")),
                    Some(id) => predictions::diff_in(text).map(|diff| Wish::Grade {
                        answer: Answer::new(id, UNNAMED_MODEL, diff),
                        record: None,
                        rivals: Vec::new(),
                    }),
                    None => Err("this is a bare patch; say which task it is for, with one -i".into()),
                }
            } else {
                match decode(text) {
                    Ok(text) if text.trim().is_empty() => continue,
                    Ok(text) => parse(text.trim(), &mut id),
                    Err(_) => Err(format!("the line is not UTF-8; {FORM}")),
                }
            };
            return Ok(Some(Self { id, line: *line, wish }));
        }
    }
}

fn too_long(what: &str) -> String {
    format!("the {what} is longer than {} MiB; send a smaller patch", LONGEST_LINE >> 20)
}

/// Sets `id` as soon as it is known, so that an error can carry it too.
fn parse(text: &str, id: &mut Value) -> Result<Wish, String> {
    let keys =
        ["id", "instance_id", "task", "model_patch", "patch", "model_reply", "model_name_or_path", "cancel", "status"];
    let records = json::records(text, &keys);
    let record = match records.map(<[_; 1]>::try_from) {
        Ok(Ok([(None, record)])) if text.starts_with('{') => record.value,
        _ => {
            let fault = serde_json::from_str::<serde::de::IgnoredAny>(text).err();
            let place = fault.map(|error| format!(" (bad JSON at column {})", error.column())).unwrap_or_default();
            return Err(format!("the line is not an answer{place}; {FORM}"));
        }
    };
    let Json::Object(mut members) = record else { return Err(format!("the line is not an answer; {FORM}")) };
    let place =
        |members: &[(String, Node)], name| members.iter().position(|(key, _)| key.trim().eq_ignore_ascii_case(name));
    let take = |members: &mut Vec<_>, name| {
        place(members, name).map(|at| members.remove(at).1.value).filter(|it| *it != Json::Null)
    };
    *id = take(&mut members, "id").map_or(Ok(Value::Null), id_in)?;
    // An answer may have these keys too, for purposes of its own.
    if let [(key, node)] = &members[..] {
        match key.as_str() {
            "cancel" => return id_in(node.value.clone()).map(Wish::Cancel),
            "status" => return Ok(Wish::Status),
            _ => {}
        }
    }
    let record = match take(&mut members, "task") {
        Some(Json::Text(text)) if text.trim_start().starts_with('{') => {
            let records =
                json::records(&text, &["instance_id", "question_id"]).map_err(|why| format!("`task`: {why}"))?;
            records.into_iter().next().map(|(_, node)| node.value)
        }
        other => other.filter(|task| matches!(task, Json::Object(_))),
    };
    if record.is_some() && place(&members, "instance_id").is_none() {
        members.push(("instance_id".into(), Json::Text("carried".into()).unplaced()));
    }
    if let (None, Some(Json::Text(reply))) = (place(&members, "model_patch"), take(&mut members, "model_reply")) {
        members.push(("model_patch".into(), Json::Text(extract_diff(&reply).unwrap_or_default()).unplaced()));
    }
    let line = Json::Object(members);
    let (rivals, mut answer) = (predictions::rival_diffs(&line), predictions::answer(None, line)?);
    if answer.model.is_empty() {
        answer.model = UNNAMED_MODEL.into();
    }
    Ok(Wish::Grade { answer, record, rivals })
}

fn id_in(value: Json) -> Result<Value, String> {
    match value {
        Json::Text(text) => Ok(text.into()),
        // Any other number might not come back as it was sent.
        Json::Number(number) if !number.is_f64() => Ok(number.into()),
        _ => Err("`id` must be a string, or a whole number that fits in 64 bits".into()),
    }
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

    impl Request {
        fn answer(&self) -> Result<Answer, String> {
            match &self.wish {
                Ok(Wish::Grade { answer, .. }) => Ok(answer.clone()),
                Ok(other) => panic!("{other:?}"),
                Err(why) => Err(why.clone()),
            }
        }
    }

    #[test]
    fn a_line_may_carry_its_task_and_a_reply_or_cancel_another() {
        let diff = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n";
        let record = json!({ "instance_id": "a" });
        for task in [record.clone(), record.to_string().into()] {
            let line = json!({ "task": task, "model_reply": format!("So:\n```diff\n{diff}```"), "status": "done" });
            let Ok(Wish::Grade { answer, record: read, .. }) = read_all(line.to_string().as_bytes()).remove(0).wish
            else {
                panic!()
            };
            assert_eq!((answer.patch, read.map(Json::into_value)), (diff.into(), Some(record.clone())));
        }
        let wishes =
            read_all(b"{\"cancel\": 7}\n{\"status\": true, \"id\": 1}".as_slice()).into_iter().map(|it| it.wish);
        assert_eq!(Vec::from_iter(wishes), [Ok(Wish::Cancel(7.into())), Ok(Wish::Status)]);
    }

    #[test]
    fn lines_are_numbered_and_ids_come_back_as_sent() {
        let input = "\u{feff}{\"id\": 18446744073709551615, \"instance_id\": \"a\", \"model_patch\": \"p\\r\\n\"}\r\n\r\n\
                     {\"id\": \"é\", \"instance_id\": \"b\", \"patch\": null, \"model_name_or_path\": \"m\"}";
        let read: Vec<_> =
            read_all(input.as_bytes()).into_iter().map(|it| json!([it.id, it.line, it.answer()])).collect();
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
            assert!(request.answer().is_err_and(|error| error.contains(why)), "{:?}", request.wish);
        }
    }

    #[test]
    fn a_bare_diff_is_one_answer_to_the_only_task() {
        let diff = b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-{\n+caf\xe9\n";
        let answers: Vec<_> = read_all(diff.as_slice()).into_iter().map(|request| request.answer()).collect();
        assert_eq!(answers, [Ok(Answer::new("only", "unnamed", diff.as_slice()))]);
    }

    #[test]
    fn an_overlong_line_costs_only_itself() {
        let long = std::io::repeat(b'x').take(LONGEST_LINE as u64 + 10);
        let requests = read_all(long.chain(b"\n{\"instance_id\": \"a\", \"patch\": \"\"}\n".as_slice()));
        let read: Vec<_> = requests.iter().map(|request| (request.line, request.wish.is_ok())).collect();
        assert_eq!(read, [(1, false), (2, true)]);
    }
}
