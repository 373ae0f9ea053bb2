//! The files that these benchmarks' own graders write.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde_json::Value;

use crate::error::{Context, Result};
use crate::run::{Outcome, RunFolder, file_name};

const LANCER_COLUMNS: [&str; 7] =
    ["question_id", "attempt_id", "correct", "input_tokens", "output_tokens", "reasoning_tokens", "earned"];

/// Writes Pro's `eval_results.json` and SWE-Lancer's `results.csv` for the results that are theirs. Where models
/// meet on a task, each has these files in its own folder.
pub fn write_official(folder: &RunFolder, outcomes: &[Outcome]) -> Result<Vec<PathBuf>> {
    let mut models = HashMap::new();
    let meet = outcomes.iter().any(|it| *models.entry(&it.instance_id).or_insert(&it.model) != &it.model);
    let mut by_dir = BTreeMap::<_, Vec<_>>::new();
    for outcome in outcomes {
        let dir = if meet { format!("{}/", file_name(&outcome.model)) } else { String::new() };
        by_dir.entry(dir).or_default().push(outcome);
    }
    let mut written = Vec::new();
    for (dir, outcomes) in by_dir {
        for (name, content) in [("eval_results.json", of_pro(&outcomes)), ("results.csv", of_lancer(&outcomes)?)] {
            let (path, Some(content)) = (format!("{dir}{name}"), content) else { continue };
            folder.write(&path, &content)?;
            written.push(folder.path().join(path));
        }
    }
    Ok(written)
}

/// The format has room for one answer to a task, which is the first.
fn of_pro(outcomes: &[&Outcome]) -> Option<String> {
    let firsts = outcomes.iter().filter(|outcome| outcome.facts.language.is_some() && outcome.answer_id == "1");
    let verdicts: Vec<_> = firsts.map(|outcome| (outcome.instance_id.clone(), outcome.resolved)).collect();
    (!verdicts.is_empty()).then(|| format!("{:#}\n", Value::from_iter(verdicts)))
}

fn of_lancer(outcomes: &[&Outcome]) -> Result<Option<String>> {
    const WRITING: &str = "writing results.csv";
    let (mut writer, mut attempts) = (csv::Writer::from_writer(Vec::new()), HashMap::<_, usize>::new());
    writer.write_record(LANCER_COLUMNS).context(WRITING)?;
    let mut priced: Vec<_> = outcomes.iter().filter_map(|it| Some((it, it.facts.earned_usd?))).collect();
    priced.sort_by_key(|(it, _)| (&it.instance_id, it.answer_id.len(), &it.answer_id));
    for (outcome, earned) in priced {
        let attempt = attempts.entry(&outcome.instance_id).and_modify(|count| *count += 1).or_default().to_string();
        let correct = if outcome.resolved { "True" } else { "False" };
        let row: [&str; 7] = [&outcome.instance_id, &attempt, correct, "0", "0", "0", &format!("{earned:?}")];
        writer.write_record(row).context(WRITING)?;
    }
    let content = writer.into_inner().context(WRITING)?;
    Ok((!attempts.is_empty()).then(|| String::from_utf8_lossy(&content).into_owned()))
}
