//! `tasks.jsonl`: each task's issue and gold patch, so that a report can explain a run without its dataset.

use std::collections::BTreeMap;

use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

use super::RunFolder;
use crate::base::Result;
use crate::base::text::json_line;
use crate::task::Task;

const FILE: &str = "tasks.jsonl";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub instance_id: String,
    pub problem_statement: String,
    pub patch: String,
}

/// By id.
pub type Briefs = BTreeMap<String, Brief>;

impl From<&Task> for Brief {
    fn from(Task { instance_id, problem_statement, patch, .. }: &Task) -> Self {
        Self { instance_id: instance_id.clone(), problem_statement: problem_statement.clone(), patch: patch.clone() }
    }
}

impl Brief {
    pub fn append_to(&self, folder: &RunFolder) -> Result<()> {
        folder.append(FILE, &json_line(self)?)
    }
}

/// No verdict depends on the file, so what cannot be read is passed over.
pub fn read(run: &Dir) -> Briefs {
    parse(&run.read(FILE).unwrap_or_default())
}

/// What earlier commands recorded stays, as their results do.
pub fn add(folder: &RunFolder, briefs: impl IntoIterator<Item = Brief>) -> Result<()> {
    let mut all = parse(&folder.read(FILE)?.unwrap_or_default());
    all.extend(by_id(briefs));
    folder.replace(FILE, &all.values().map(json_line).collect::<Result<String>>()?)
}

pub fn by_id(briefs: impl IntoIterator<Item = Brief>) -> Briefs {
    briefs.into_iter().map(|brief| (brief.instance_id.clone(), brief)).collect()
}

fn parse(content: &[u8]) -> Briefs {
    by_id(content.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()))
}
