//! What is kept of a model's work, so that no reply is paid for twice.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::provider::{Reply, is_cut_off};
use crate::base::{Context, Error, Result};
use crate::task::{Answer, Fault, Reason};
use crate::tree::Tree;

const SCHEMA: u32 = 1;

/// One prompt and its reply.
#[derive(Serialize, Deserialize)]
pub struct Exchange {
    schema: u32,
    model: String,
    instance_id: String,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    prompt: String,
    text: String,
    /// The provider's whole response.
    response: Value,
    /// The limit that the user set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
}

impl Exchange {
    pub fn new(model: &str, instance_id: &str, prompt: String, reply: Reply, max_tokens: Option<u32>) -> Self {
        let Reply { text, input_tokens, output_tokens, raw: response } = reply;
        let (model, instance_id) = (model.into(), instance_id.into());
        Self { schema: SCHEMA, model, instance_id, input_tokens, output_tokens, prompt, text, response, max_tokens }
    }

    /// Whether asking again with this limit could give more.
    pub fn could_go_further(&self, max_tokens: Option<u32>) -> bool {
        is_cut_off(&self.response) && max_tokens.map(u64::from) > self.max_tokens.map(u64::from).or(self.output_tokens)
    }

    /// What the model wrote, if it was let finish.
    pub fn whole_text(&self) -> Result<&str, Fault> {
        if !is_cut_off(&self.response) {
            return Ok(&self.text);
        }
        let after = self.output_tokens.map(|count| format!(" after {count} tokens")).unwrap_or_default();
        let message = format!("the reply was cut off{after}; run again with a higher --max-tokens to ask anew");
        Err(Fault::new(Reason::ReplyCutOff, message))
    }

    /// A file that cannot be read is an error, because asking again costs money.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Some(content) = read_if_there(path)? else { return Ok(None) };
        match serde_json::from_slice::<Self>(&content) {
            Ok(exchange) if exchange.schema == SCHEMA => Ok(Some(exchange)),
            _ => Err(Error::harness(format!(
                "{} is damaged, or from a newer swegrade. Delete it to ask the model again.",
                path.display()
            ))),
        }
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        replace(path, &serde_json::to_vec_pretty(self).context(path.display())?)
    }
}

/// One model's folder.
pub struct Saved {
    folder: PathBuf,
    spec: String,
    samples: usize,
}

impl Saved {
    pub fn open(parent: &Path, spec: &str, samples: usize) -> Result<Self> {
        let plain = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
        let folder = parent.join("generated").join(spec.chars().map(plain).take(200).collect::<String>());
        // Find out before the first reply is paid for that it could not be kept.
        fs_err::create_dir_all(folder.join("replies"))?;
        tempfile::tempfile_in(&folder).context(format_args!("writing in {}", folder.display()))?;
        Ok(Self { folder, spec: spec.into(), samples })
    }

    /// Named by the question and not by the prompt's wording, so that a new version of swegrade finds it too.
    pub fn path_of_exchange(&self, instance_id: &str, issue: &str, tree: &Tree, sample: usize) -> PathBuf {
        let question = serde_json::json!([self.spec, issue, tree.fingerprint().to_hex().as_str()]);
        let hash = blake3::hash(question.to_string().as_bytes()).to_hex();
        self.folder.join("replies").join(format!("{instance_id}.{}.{hash:.12}.json", sample + 1))
    }

    /// Each sample has its own predictions file, as the official format has room for one answer to a task.
    pub fn add_prediction(&self, answer: &Answer, sample: usize) -> Result<()> {
        let suffix = if self.samples == 1 { String::new() } else { format!("-{}", sample + 1) };
        let path = self.folder.join(format!("predictions{suffix}.jsonl"));
        let line = answer.line();
        let same_task = format!("{{\"instance_id\":{},", Value::from(answer.instance_id.as_str()));

        // Shards of one run share the folder.
        let lock = fs_err::File::create(self.folder.join(".lock"))?;
        lock.file().lock().context(format_args!("locking {}", self.folder.display()))?;
        let content = read_if_there(&path)?.unwrap_or_default();
        let mut lines: Vec<&[u8]> = content.lines_with_terminator().collect();
        if lines.contains(&line.as_bytes()) {
            return Ok(());
        }
        lines.retain(|old| !old.starts_with(same_task.as_bytes()) && old.ends_with(b"\n"));
        lines.push(line.as_bytes());
        lines.sort_unstable();
        replace(&path, &lines.concat())
    }
}

fn read_if_there(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs_err::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        content => Ok(Some(content?)),
    }
}

/// The file appears whole or not at all.
fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let temporary = path.with_extension(format!("{}.partial", std::process::id()));
    let mut file = fs_err::File::create(&temporary)?;
    file.write_all(content)?;
    file.sync_all()?;
    Ok(fs_err::rename(temporary, path)?)
}
