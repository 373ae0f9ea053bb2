//! The few lines that end a run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::display;
use crate::base::text::{counted, duration, escape_controls, shortened, some_of};
use crate::results::{LOGS, RESULTS_FILE};
use crate::task::{BackendKind, Failure, Outcome, Reason, flag};
use crate::workflow::batch::Finished;

pub fn of(finished: &Finished, only: Option<BackendKind>, elapsed: Duration) -> String {
    let Finished { folder, outcomes, unanswered, is_whole, summaries, breakdown, .. } = finished;
    let mut lines = vec![String::new()];
    lines.extend(scores(outcomes, *unanswered, *is_whole));
    lines.extend(official_score(outcomes, *unanswered));
    lines.extend(crate::report::attempts::closing_lines(outcomes, *unanswered));
    let cause = only.map(|only| format!(" (--only {})", only.name())).unwrap_or_default();
    lines.extend((!is_whole || only.is_some()).then(|| format!("This is a subset of the dataset{cause}.")));
    lines.extend(failures(outcomes));
    lines.extend(remarks(outcomes));
    lines.extend(breakdown.iter().flat_map(|breakdown| breakdown.lines()));
    lines.push(String::new());
    lines.push(format!("Took {}. Results: {}", duration(elapsed.as_secs_f64()), folder.join(RESULTS_FILE).display()));
    if !summaries.is_empty() {
        lines.push(format!("Official summary: {}", some_of(summaries.iter().map(|(path, _)| path.display()), 2)));
    }
    let wrong = outcomes.iter().find(|outcome| outcome.failure == Some(Failure::WrongAnswer));
    if let Some(outcome) = wrong.or_else(|| outcomes.iter().find(|outcome| !outcome.has_verdict())) {
        let run = folder.strip_prefix(LOGS).unwrap_or(folder).to_string_lossy();
        if let Ok(command) = shlex::try_join(["swegrade", "show", &outcome.instance_id, "--run", &run]) {
            lines.push(format!("See why one failed: {command}"));
        }
    }
    lines.iter().map(|line| escape_controls(line) + "\n").collect()
}

fn scores(outcomes: &[Outcome], unanswered: usize, is_whole: bool) -> Vec<String> {
    let resolved = outcomes.iter().filter(|outcome| outcome.resolved).count();
    let graded = outcomes.iter().filter(|outcome| outcome.is_graded()).count();
    let all = outcomes.len() + unanswered;
    let share = |of: usize| if of == 0 { "-".into() } else { format!("{:.1}%", 100.0 * resolved as f64 / of as f64) };
    if graded == all {
        return vec![format!("Resolved {resolved} of {} ({}).", counted(all, "answer"), share(all))];
    }
    let mut missing = Vec::new();
    if outcomes.len() > graded {
        missing.push(format!("{} that could not be graded", counted(outcomes.len() - graded, "answer")));
    }
    if unanswered > 0 {
        missing.push(format!("{} with no answer, which --answered leaves out", counted(unanswered, "task")));
    }
    let manner = if is_whole { ", as the leaderboard counts" } else { "" };
    vec![
        format!("Resolved {resolved} of {graded} graded ({}).", share(graded)),
        format!("Resolved {resolved} of all {all} ({}){manner}.", share(all)),
        format!("The two differ by {}.", missing.join(" and ")),
    ]
}

/// For comparing with a published score, where that would differ.
fn official_score(outcomes: &[Outcome], unanswered: usize) -> Option<String> {
    let (official, all) = (outcomes.iter().filter(|it| it.official_resolved).count(), outcomes.len() + unanswered);
    let overturned = outcomes.iter().filter(|it| it.has_reason(Reason::Tampering)).count();
    let (share, answers) = (100.0 * official as f64 / all as f64, counted(overturned, "answer"));
    (overturned > 0).then(|| {
        format!("By the log alone, as officially, {official} of {all} ({share:.1}%): evidence from a run overturned {answers}.")
    })
}

/// A line for each reason, with an example where the trouble is not the answer's.
fn failures(outcomes: &[Outcome]) -> Vec<String> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for outcome in outcomes.iter().filter(|outcome| !outcome.resolved) {
        by_reason.entry((outcome.failure, display::verdict(outcome))).or_default().push(outcome);
    }
    let mut lines = Vec::new();
    for ((_, verdict), members) in by_reason {
        lines.push(format!("{:6}  {verdict}", members.len()));
        let example = members.first().filter(|outcome| !outcome.has_verdict());
        lines.extend(example.map(|outcome| {
            let message = shortened(outcome.message.as_deref().unwrap_or_default(), 600);
            format!("          {}: {message}", outcome.instance_id)
        }));
    }
    lines
}

fn remarks(outcomes: &[Outcome]) -> Vec<String> {
    let flagged = |code: &'static str| outcomes.iter().filter(move |it| it.has_flag(code));
    let mut lines = Vec::new();
    let (repairable, repaired) = (flagged(flag::REPAIRABLE).count(), flagged(flag::REPAIRED).count());
    if repairable > 0 {
        lines.push(format!("--repair would rescue {} whose patch does not apply.", counted(repairable, "answer")));
    }
    if repaired > 0 {
        let resolved = flagged(flag::REPAIRED).filter(|outcome| outcome.resolved).count();
        let answers = counted(repaired, "answer");
        lines.push(format!("--repair rescued {answers} that the official harness refuses, and {resolved} resolved."));
    }
    lines.extend(
        [crate::judge::tamper::remark(outcomes), crate::grade::modes::fast::remark(outcomes)].into_iter().flatten(),
    );
    let trivial: BTreeSet<_> = flagged(flag::PASSES_WITHOUT_FIX).map(|outcome| &outcome.instance_id).collect();
    if !trivial.is_empty() {
        lines.push(format!("No fix is needed to pass {}.", some_of(trivial, 3)));
    }
    if outcomes.iter().any(|outcome| outcome.has_reason(Reason::PatchNeedsContainer)) {
        lines.push("A patch that needs a container where gold does not counts as graded and unresolved.".to_owned());
    }
    let cut = outcomes.iter().filter(|outcome| outcome.has_reason(Reason::ReplyCutOff)).count();
    if cut > 0 {
        let answers = counted(cut, "answer");
        lines
            .push(format!("The token limit cut off {answers}. Run again with a higher --max-tokens to ask for those."));
    }
    let passing = [Reason::SetupFailed, Reason::BackendFailed, Reason::ProviderFailed];
    if outcomes.iter().any(|outcome| passing.iter().any(|&reason| outcome.has_reason(reason))) {
        lines.push("This score is not final. Run the same command again to retry what was not graded.".to_owned());
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failed(reason: Reason) -> Outcome {
        Outcome { failure: Some(reason.failure()), reason: Some(reason.code().into()), ..Outcome::default() }
    }

    #[test]
    fn both_denominators_are_given_when_they_differ() {
        let mut outcomes = vec![Outcome { resolved: true, ..Outcome::default() }, failed(Reason::PatchNeedsContainer)];
        assert_eq!(scores(&outcomes, 0, true), ["Resolved 1 of 2 answers (50.0%)."]);
        outcomes.extend([failed(Reason::NeedsContainer), failed(Reason::ProviderFailed)]);
        assert_eq!(
            scores(&outcomes, 1, true),
            [
                "Resolved 1 of 2 graded (50.0%).",
                "Resolved 1 of all 5 (20.0%), as the leaderboard counts.",
                "The two differ by 2 answers that could not be graded and 1 task with no answer, which --answered leaves out.",
            ]
        );
        assert_eq!(
            scores(&outcomes[2..], 0, false)[..2],
            ["Resolved 0 of 0 graded (-).", "Resolved 0 of all 2 (0.0%)."]
        );
    }
}
