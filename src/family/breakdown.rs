//! Pro's score by language and repository, and SWE-Lancer's dollars by track.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::lancer::{ENGINEERING, MANAGEMENT};
use crate::dataset::Task;
use crate::error::{Error, Result};
use crate::report::terminal::{columns, counted};
use crate::run::Outcome;

/// What these benchmarks add to a result.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// Pro's `repo_language`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// SWE-Lancer's `variant`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price_usd: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earned_usd: Option<f64>,
}

impl Facts {
    pub fn of(task: &Task) -> Self {
        task.family.as_ref().map(|family| family.facts(task)).unwrap_or_default()
    }

    /// A task pays its whole price or nothing.
    pub fn settle(&mut self, resolved: bool) {
        self.earned_usd = self.price_usd.map(|price| if resolved { price } else { 0.0 });
    }
}

/// The dataset's tasks by id, so that one with no answer is counted in the right place. A run keeps it in
/// `inputs.json`, under `catalogue`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Catalogue(BTreeMap<String, Listed>);

#[derive(Debug, Serialize, Deserialize)]
struct Listed {
    repo: String,
    #[serde(flatten)]
    facts: Facts,
}

impl Catalogue {
    /// `None` for SWE-bench.
    pub fn of(tasks: &[Task]) -> Option<Self> {
        let listed =
            |task: &Task| (task.instance_id.clone(), Listed { repo: task.repo.clone(), facts: Facts::of(task) });
        let tasks: BTreeMap<_, _> = tasks.iter().filter(|task| task.family.is_some()).map(listed).collect();
        (!tasks.is_empty()).then_some(Self(tasks))
    }

    /// Empty if the folder has none.
    pub fn of_run(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Inputs {
            #[serde(default)]
            catalogue: Catalogue,
        }

        let path = folder.join("inputs.json");
        let Ok(content) = fs_err::read(&path) else { return Ok(Self::default()) };
        serde_json::from_slice(&content).map(|Inputs { catalogue }| catalogue).map_err(|error| {
            Error::input(format!("{}: {error}; repeat the run's command to write it again", path.display()))
        })
    }

    /// The task's repository and facts.
    pub fn get(&self, id: &str) -> Option<(&str, &Facts)> {
        self.0.get(id).map(|listed| (listed.repo.as_str(), &listed.facts))
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Breakdown {
    pub by_language: BTreeMap<String, Count>,
    pub by_repository: BTreeMap<String, Count>,
    pub by_track: BTreeMap<String, Count>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize)]
pub struct Count {
    pub resolved: usize,
    /// Answers that were not lost to our trouble or the provider's.
    pub graded: usize,
    /// Answers.
    pub submitted: usize,
    /// Answers, and selected tasks that have none.
    pub all: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earned_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub available_usd: Option<f64>,
}

impl Count {
    fn add(&mut self, facts: &Facts, outcome: Option<&Outcome>) {
        self.resolved += usize::from(outcome.is_some_and(|outcome| outcome.resolved));
        self.graded += usize::from(outcome.is_some_and(Outcome::is_graded));
        self.submitted += usize::from(outcome.is_some());
        self.all += 1;
        if let Some(price) = facts.price_usd {
            *self.earned_usd.get_or_insert(0.0) += facts.earned_usd.unwrap_or(0.0);
            *self.available_usd.get_or_insert(0.0) += price;
        }
    }

    fn share(&self, of: usize) -> String {
        if of == 0 { "-".to_owned() } else { format!("{:.1}%", 100.0 * self.resolved as f64 / of as f64) }
    }
}

impl Breakdown {
    /// `None` if no task is of these benchmarks. `selected` may leave out the tasks that have an answer.
    pub fn of(outcomes: &[Outcome], selected: &[impl AsRef<str>], catalogue: &Catalogue) -> Option<Self> {
        let answered = outcomes.iter().map(|outcome| (&outcome.repo, &outcome.facts, Some(outcome)));
        let ids: HashSet<_> = outcomes.iter().map(|outcome| outcome.instance_id.as_str()).collect();
        let listed =
            selected.iter().map(AsRef::as_ref).filter(|id| !ids.contains(id)).filter_map(|id| catalogue.0.get(id));
        let mut breakdown = Self::default();
        for (repo, facts, outcome) in answered.chain(listed.map(|listed| (&listed.repo, &listed.facts, None))) {
            if let Some(language) = &facts.language {
                breakdown.by_language.entry(language.clone()).or_default().add(facts, outcome);
                breakdown.by_repository.entry(repo.clone()).or_default().add(facts, outcome);
            }
            if let Some(track) = &facts.track {
                breakdown.by_track.entry(track.clone()).or_default().add(facts, outcome);
            }
        }
        (breakdown != Self::default()).then_some(breakdown)
    }

    /// The headline figures with their denominators, in our own words only.
    pub fn sentences(&self) -> Vec<String> {
        let total = |part: fn(&Count) -> usize| self.by_language.values().map(part).sum();
        let pro = Count { resolved: total(|it| it.resolved), ..Count::default() };
        let (submitted, all) = (total(|it| it.submitted), total(|it| it.all));
        let mut sentences = Vec::from_iter((all > 0).then(|| {
            format!(
                "SWE-bench Pro: {} of {submitted} submitted ({}), as its own script divides; {0} of all {all} ({}).",
                pro.resolved,
                pro.share(submitted),
                pro.share(all)
            )
        }));
        for (track, title) in [(ENGINEERING, "IC"), (MANAGEMENT, "manager")] {
            let Some(count) = self.by_track.get(track) else { continue };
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
                sentence +=
                    &format!(", or {} of {}", count.share(count.graded), counted(count.graded, "graded answer"));
            }
            sentences.push(sentence + ".");
        }
        sentences
    }

    /// The lines that follow a run's score.
    pub fn lines(&self) -> Vec<String> {
        let mut rows = Vec::new();
        for (title, groups) in [("LANGUAGE", &self.by_language), ("REPOSITORY", &self.by_repository)] {
            let row = |(name, count): (&String, &Count)| {
                let numbers = [count.resolved, count.graded, count.submitted, count.all].map(|it| it.to_string());
                [&[name.clone()][..], &numbers, &[count.share(count.all)]].concat()
            };
            if !groups.is_empty() {
                rows.push(Vec::new());
                rows.push([title, "RESOLVED", "GRADED", "SUBMITTED", "ALL", "OVER ALL"].map(str::to_owned).into());
                rows.extend(groups.iter().map(row));
            }
        }
        let table = columns(&rows);
        [String::new()].into_iter().chain(self.sentences()).chain(table.lines().map(str::to_owned)).collect()
    }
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
