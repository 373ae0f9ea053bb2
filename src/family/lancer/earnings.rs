//! What a run earned, as SWE-Lancer's `results.csv` and in words.

use std::collections::HashMap;

use super::{ENGINEERING, MANAGEMENT};
use crate::base::text::counted;
use crate::base::{Context, Result};
use crate::family::Breakdown;
use crate::task::Outcome;

const COLUMNS: [&str; 7] =
    ["question_id", "attempt_id", "correct", "input_tokens", "output_tokens", "reasoning_tokens", "earned"];

pub fn csv(outcomes: &[&Outcome]) -> Result<Option<String>> {
    const WRITING: &str = "writing results.csv";
    let (mut writer, mut attempts) = (csv::Writer::from_writer(Vec::new()), HashMap::<_, usize>::new());
    writer.write_record(COLUMNS).context(WRITING)?;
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

pub fn sentences(breakdown: &Breakdown) -> Vec<String> {
    let mut sentences = Vec::new();
    for (track, title) in [(ENGINEERING, "IC"), (MANAGEMENT, "manager")] {
        let Some(count) = breakdown.by_track.get(track) else { continue };
        let [earned, available] = [count.earned_usd, count.available_usd].map(|sum| dollars(sum.unwrap_or(0.0)));
        let mut sentence = format!(
            "SWE-Lancer {title} tasks: earned {earned} of {available}; passed {} of {} ({})",
            count.resolved,
            count.all,
            count.share(count.all)
        );
        if count.submitted == 0 {
            sentence += ", as none has an answer";
        } else if count.graded == 0 {
            sentence += ", as none could be graded";
        } else if count.graded < count.all {
            sentence += &format!(", or {} of {}", count.share(count.graded), counted(count.graded, "graded answer"));
        }
        sentences.push(sentence + ".");
    }
    sentences
}

/// As in `$39,000` and `$62.50`.
fn dollars(amount: f64) -> String {
    let text = format!("{amount:.2}");
    let mut text = text.strip_suffix(".00").unwrap_or(&text).to_owned();
    let whole = text.find('.').unwrap_or(text.len());
    for group in (3..whole).step_by(3) {
        text.insert(whole - group, ',');
    }
    format!("${text}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dollars_are_grouped_and_keep_their_cents() {
        assert_eq!([0.0, 62.5, 999.0, 1000.25, 1e6].map(dollars), ["$0", "$62.50", "$999", "$1,000.25", "$1,000,000"]);
    }
}
