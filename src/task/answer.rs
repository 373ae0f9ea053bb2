//! One patch for one task.

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::base::text::without_active_characters;

/// It serialises as an official prediction.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub instance_id: String,
    #[serde(rename = "model_name_or_path")]
    pub model: String,
    /// Exactly as the file had it; empty if it was null.
    #[serde(rename = "model_patch", serialize_with = "as_text_if_it_is")]
    pub patch: BString,
    /// Why its record could not be read, in which case there is no patch.
    #[serde(skip)]
    pub flaw: Option<String>,
}

impl Answer {
    pub fn new(instance_id: impl Into<String>, model: impl Into<String>, patch: impl Into<BString>) -> Self {
        Self { instance_id: instance_id.into(), model: model.into(), patch: patch.into(), flaw: None }
    }

    /// Whether it belongs in the official `empty_patch_ids`.
    pub fn is_empty(&self) -> bool {
        self.patch.is_empty() && self.flaw.is_none()
    }

    /// As a line of a predictions file. A byte that is not UTF-8 is written as Python's `surrogateescape` writes it.
    pub fn line(&self) -> String {
        let mut patch = String::new();
        for chunk in self.patch.utf8_chunks() {
            let quoted = Value::from(chunk.valid()).to_string();
            patch += &quoted[1..quoted.len() - 1];
            patch.extend(chunk.invalid().iter().map(|byte| format!("\\udc{byte:02x}")));
        }
        let (id, model) = (Value::from(self.instance_id.as_str()), Value::from(self.model.as_str()));
        let line = format!(r#"{{"instance_id":{id},"model_name_or_path":{model},"model_patch":"{patch}"}}"#);
        without_active_characters(&line) + "\n"
    }
}

fn as_text_if_it_is<S: Serializer>(patch: &BString, to: S) -> Result<S::Ok, S::Error> {
    match patch.to_str() {
        Ok(text) => to.serialize_str(text),
        Err(_) => to.serialize_bytes(patch),
    }
}
