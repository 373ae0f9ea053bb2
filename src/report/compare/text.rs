//! A comparison for a terminal, and in Markdown.

use super::{Comparison, Pair, Standing};
use crate::base::document::Column::{Number, Text};
use crate::base::document::{Document, Line, quoted, words};
use crate::base::text::counted;
use crate::report::score::{interval, percent};

const SIGNIFICANCE_LEVEL: f64 = 0.05;
const MOST_LISTED: usize = 25;

impl Comparison {
    pub fn document(&self) -> Document {
        let mut document = Document::default();
        let name = if self.is_whole { "Leaderboard" } else { "Ranking" };
        document.heading(words(match self.shared_tasks {
            Some(0) => "No ranking: no task was graded by every run".to_owned(),
            Some(shared) => format!("{name}, on the {} that every run graded", counted(shared, "task")),
            None => name.to_owned(),
        }));
        document.table(
            &[
                Number("Rank"),
                Text("Run"),
                Number("Resolved"),
                Number("Rate"),
                Number("95% interval"),
                Number("Only this run"),
                Text("On all its own tasks"),
            ],
            self.leaderboard.iter().map(standing_row),
        );
        document.list(self.notes.iter().map(words));

        document.heading(words("Task by task, with the exact two-sided sign test"));
        let several = self.pairs.len() > 1;
        let p_title = if several { "p (Holm)" } else { "p" };
        document.table(
            &[
                Text("Run"),
                Text("Against"),
                Number("Won"),
                Number("Lost"),
                Number("Same"),
                Number(p_title),
                Text("At 5%"),
            ],
            self.pairs.iter().map(pair_row),
        );
        // The first run's pairs come first; the others' tasks are in the JSON.
        for pair in self.pairs.iter().take(self.leaderboard.len() - 1) {
            for (verb, tasks) in [(" won ", &pair.won), (" lost ", &pair.lost)] {
                if !tasks.is_empty() {
                    let line = quoted(&pair.run).words(verb).words(counted(tasks.len(), "task")).words(" against ");
                    document.paragraph(line.quoted(&pair.against).words(":"));
                    add_tasks(&mut document, tasks);
                }
            }
        }
        if let Some(unsolved) = &self.unsolved {
            document.heading(words(format!("Solved by no run: {}", counted(unsolved.len(), "task"))));
            add_tasks(&mut document, unsolved);
        }
        document
    }
}

fn standing_row(standing: &Standing) -> Vec<Line> {
    let own = match &standing.score {
        Some(score) => format!("{} of {}, {}", score.resolved, score.all, percent(&score.rates.over_all)),
        None => format!("{} of an unstated number", standing.resolved),
    };
    let official = standing.score.as_ref().filter(|score| score.official_resolved != score.resolved);
    let official = official.map(|score| format!("; {} by the log alone", score.official_resolved));
    vec![
        words(standing.rank.map_or("-".to_owned(), |rank| rank.to_string())),
        quoted(&standing.label),
        words((standing.shared_resolved * 10.0).round() / 10.0),
        words(percent(&standing.shared_score)),
        words(interval(&standing.shared_score)),
        words(standing.only_this_run.len()),
        words(own + &official.unwrap_or_default()).words(if standing.subset.is_some() { " (subset)" } else { "" }),
    ]
}

fn pair_row(pair: &Pair) -> Vec<Line> {
    let (won, lost, p_value) = (pair.won.len(), pair.lost.len(), pair.adjusted_p_value);
    let finding = match (won + lost, pair.same) {
        (0, 0) => "no task in common",
        (0, _) => "same verdicts",
        _ if p_value >= SIGNIFICANCE_LEVEL => "not significant",
        _ if won > lost => "better",
        _ => "worse",
    };
    let p_value = if p_value < 0.001 { "under 0.001".to_owned() } else { format!("{p_value:.3}") };
    vec![
        quoted(&pair.run),
        quoted(&pair.against),
        words(won),
        words(lost),
        words(pair.same),
        words(p_value),
        words(finding),
    ]
}

fn add_tasks(document: &mut Document, tasks: &[String]) {
    let more = tasks.len().saturating_sub(MOST_LISTED);
    let rest = (more > 0).then(|| words(format!("and {more} more, which --json lists")));
    document.list(tasks.iter().take(MOST_LISTED).map(|id| quoted(id)).chain(rest));
}
