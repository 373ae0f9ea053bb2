//! `results.jsonl`: each result is appended as it finishes, and read back even after a crash.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::RunFolder;
use crate::base::decode::decode;
use crate::base::{Context, Error, Result};
use crate::task::{AnswerKey, Outcome, SCHEMA};

pub const RESULTS_FILE: &str = "results.jsonl";

pub struct Journal<'a> {
    folder: &'a RunFolder,
    outcomes: BTreeMap<AnswerKey, Outcome>,
}

impl<'a> Journal<'a> {
    pub fn open(folder: &'a RunFolder) -> Result<Self> {
        let content = folder.read(RESULTS_FILE)?.unwrap_or_default();
        let outcomes = parse_results(&content, &folder.path().join(RESULTS_FILE))?;
        Ok(Self { folder, outcomes: outcomes.into_iter().map(|outcome| (outcome.key(), outcome)).collect() })
    }

    pub fn get(&self, key: &AnswerKey) -> Option<&Outcome> {
        self.outcomes.get(key)
    }

    /// Takes effect in the file at the next `rewrite`.
    pub fn forget(&mut self, key: &AnswerKey) {
        self.outcomes.remove(key);
    }

    /// Writes the file afresh, sorted, with no torn or forgotten line. Must come before the first `append`.
    pub fn rewrite(&self) -> Result<()> {
        self.folder.replace(RESULTS_FILE, &self.outcomes.values().map(result_line).collect::<Result<String>>()?)
    }

    pub fn append(&mut self, outcome: &Outcome) -> Result<()> {
        self.folder.append(RESULTS_FILE, &result_line(outcome)?)?;
        self.outcomes.insert(outcome.key(), outcome.clone());
        Ok(())
    }
}

pub fn result_line(outcome: &Outcome) -> Result<String> {
    Ok(serde_json::to_string(outcome).context("encoding a result")? + "\n")
}

/// The results file that `path` names: the file itself, or the one in a run's folder.
pub fn results_file(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(RESULTS_FILE) } else { path.to_owned() }
}

/// The results in a run's folder, or in the file itself: one for each answer.
pub fn read_results(folder_or_file: &Path) -> Result<Vec<Outcome>> {
    let file = results_file(folder_or_file);
    let content = fs_err::read(&file).map_err(|error| {
        Error::input(format!("{error}; name a run's folder, logs/run_evaluation/<run-id>, or its {RESULTS_FILE}"))
    })?;
    parse_results(&content, &file)
}

/// A later line replaces an earlier one for the same answer. A last line torn by a crash is dropped.
fn parse_results(content: &[u8], file: &Path) -> Result<Vec<Outcome>> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }

    let mut outcomes = Vec::<Outcome>::new();
    let mut places = HashMap::new();
    // The tear may be in the middle of a character.
    let whole_lines = &content[..content.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)];
    let text = decode(content).or_else(|cause| decode(whole_lines).map_err(|_| cause));
    let text = text.map_err(|cause| Error::input(format!("{}, {cause}", file.display())))?;
    for (index, line) in text.split_inclusive('\n').enumerate() {
        if line.trim_ascii().is_empty() {
            continue;
        }
        let refuse = |why: String| Error::input(format!("{}, line {}: {why}", file.display(), index + 1));
        let parsed = serde_json::from_str::<Outcome>(line);
        let schema = match &parsed {
            Ok(outcome) => Some(outcome.schema),
            Err(_) => serde_json::from_str(line).ok().map(|Versioned { schema }| schema),
        };
        if let Some(schema) = schema.filter(|&schema| schema != SCHEMA) {
            return Err(refuse(format!("results of format {schema}, and this swegrade reads {SCHEMA}; upgrade it")));
        }
        let mut outcome = match parsed {
            Ok(outcome) => outcome,
            Err(error) if !line.ends_with('\n') && !error.is_data() && (index > 0 || error.is_eof()) => break,
            Err(error) => return Err(refuse(format!("not a swegrade result ({error}); mend or delete the line"))),
        };
        outcome.derive_official_verdict();
        match places.get(&outcome.key()) {
            Some(&place) => outcomes[place] = outcome,
            None => {
                places.insert(outcome.key(), outcomes.len());
                outcomes.push(outcome);
            }
        }
    }
    Ok(outcomes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(id: &str, resolved: bool) -> String {
        let outcome = Outcome { schema: SCHEMA, instance_id: id.into(), resolved, ..Outcome::default() };
        serde_json::to_string(&outcome).unwrap() + "\n"
    }

    fn parse(content: &str) -> Result<Vec<(String, bool)>> {
        let outcomes = parse_results(content.as_bytes(), Path::new("r.jsonl"))?;
        Ok(outcomes.into_iter().map(|outcome| (outcome.instance_id, outcome.resolved)).collect())
    }

    #[test]
    fn a_later_line_replaces_an_earlier_one() {
        let content = [line("a", false), line("b", false), line("a", true)].concat();
        assert_eq!(parse(&content).unwrap(), [("a".into(), true), ("b".into(), false)]);
    }

    #[test]
    fn a_last_line_torn_anywhere_is_dropped() {
        let last = line("b", true);
        for length in 0..last.len() - 1 {
            assert_eq!(parse(&(line("a", true) + &last[..length])).unwrap().len(), 1);
            assert_eq!(parse(&last[..length]).unwrap().len(), 0);
        }
    }

    #[test]
    fn damage_and_later_formats_are_refused_with_their_line() {
        let damaged = parse(&[&line("a", true), "{\"schema\": 1,\n", &line("b", true)].concat()).unwrap_err();
        assert!(damaged.to_string().starts_with("r.jsonl, line 2: not a swegrade result"), "{damaged}");
        assert!(parse("{\"schema\": 2}\n").unwrap_err().to_string().contains("format 2"));
        assert!(parse("prose").is_err());
    }
}
