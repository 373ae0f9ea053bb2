//! `swegrade verify`: the same run again, and whether it came out the same.

use std::path::PathBuf;

use super::filter::{Ids, ids};
use super::session::Session;
use super::{Globals, Status, positive, print, say};
use crate::base::text::{counted, escape_controls, json_line, some_of};
use crate::base::{Error, Result, blocking};
use crate::results::{RunFolder, file_name, name_of};
use crate::workflow::verify::{self, Basis, Finding, StoredRun, Verification};

/// The rest are only counted; `--json` has them all.
const MOST_SHOWN: usize = 20;

const EXAMPLES: &str = "\
Examples:
  swegrade verify my-run                                 Check a run of your own
  swegrade verify their-run/ --dataset verified.jsonl    Check a copy of someone else's

Exit status: 0 when every result repeats; 1 when one differs or cannot be run, or an input has changed.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's id, its folder (logs/run_evaluation/<run-id>) or its results.jsonl
    run: PathBuf,
    /// Where the run's dataset is, if it has moved
    #[arg(long)]
    dataset: Option<String>,
    /// For SWE-bench Pro: the run_scripts folder of a clone of its repository
    #[arg(long, value_name = "DIR")]
    scripts_dir: Option<PathBuf>,
    /// Only the answers to this task, or to those that @FILE lists; may be repeated
    #[arg(short, long = "instance", value_name = "ID", value_parser = ids)]
    instances: Vec<Ids>,
    /// Let containers reach the network, where the stored run did
    #[arg(long)]
    allow_network: bool,
    /// How many tests run at once [default: one for each core]
    #[arg(short = 'j', long, value_name = "N", value_parser = positive())]
    workers: Option<u16>,
    /// Keep the second run here, as <run-id>-again. The same command then resumes
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let (mut run, instances) = (StoredRun::read(&args.run)?, args.instances.concat());
    if let Some(id) = instances.iter().find(|id| run.outcomes.iter().all(|it| it.instance_id != **id)) {
        return Err(Error::input(format!("{} has no result for {id:?}; check the id", args.run.display())));
    }
    let unfinished =
        run.inputs.made_from.tasks.keys().filter(|id| run.outcomes.iter().all(|it| it.instance_id != **id));
    let unfinished = unfinished.count();
    run.outcomes.retain(|outcome| instances.is_empty() || instances.contains(&outcome.instance_id));

    let (session, scratch) = (Session::new(globals, false)?, tempfile::tempdir()?);
    let version = run.inputs.swegrade.clone();
    let work = async {
        let (store, instead, scripts) = (session.store.clone(), args.dataset.clone(), args.scripts_dir.clone());
        let (dataset, run) =
            blocking(move || Ok((run.dataset(&store, instead.as_deref(), scripts.as_deref())?, run))).await?;
        let run_id = file_name(&format!("{}-again", name_of(&run.folder)));
        let folder = RunFolder::open(args.out.as_deref().unwrap_or(scratch.path()), &run_id)?;
        verify::verify(&session.driver(args.workers)?, &run, &dataset, &folder, args.allow_network).await
    };
    session.run(work, |verification| {
        let lines = account(&verification, &version, unfinished);
        let text: String = lines.iter().map(|line| escape_controls(line) + "\n").collect();
        if globals.json {
            print(&verification.answers.iter().map(json_line).collect::<Result<String>>()?)?;
            say(text.trim_end());
        } else {
            print(&text)?;
        }
        Ok(if verification.is_reproduced() { Status::Done } else { Status::Incomplete })
    })
}

fn account(verification: &Verification, version: &str, unfinished: usize) -> Vec<String> {
    let Verification { changed, upgraded, has_unknown_setup, answers } = verification;
    let mut lines = vec![String::new()];
    for (change, ids) in changed {
        let tasks = if ids.is_empty() { String::new() } else { format!(" (for {})", some_of(ids, 3)) };
        lines.push(format!("An input has changed: {change}{tasks}"));
    }
    for (change, ids) in upgraded {
        let tasks = some_of(ids, 3);
        lines.push(format!("Digests were not compared, as the runtime has changed: {change} (for {tasks})"));
    }
    if *has_unknown_setup {
        lines.push(format!("swegrade {version} had another sandbox, environment or record, and did not note which."));
    }
    for answer in answers.iter().filter(|answer| !answer.details.is_empty()).take(MOST_SHOWN) {
        let number = if answer.answer_id == "1" { String::new() } else { format!(" #{}", answer.answer_id) };
        let label = match (answer.finding, answer.compared_by) {
            (Finding::NotRun, _) => " (not run again)",
            (_, Some(Basis::TestStatus)) => " (not deterministic)",
            _ => "",
        };
        lines.push(format!("{} by {}{number}{label}:", answer.instance_id, answer.model));
        lines.extend(answer.details.iter().map(|line| format!("  {line}")));
    }

    let with = |finding| answers.iter().filter(move |answer| answer.finding == finding);
    let same_by = |basis| with(Finding::Same).filter(|answer| answer.compared_by == Some(basis)).count();
    let total = counted(answers.len() - with(Finding::NoVerdict).count(), "verdict");
    let heading = if verification.is_reproduced() { "Verified" } else { "Not verified" };
    lines.push(format!("{heading}: {} of {total} repeated.", with(Finding::Same).count()));
    let counts = [
        (same_by(Basis::Digest), "with the same digest"),
        (same_by(Basis::TestStatus), "with the same test statuses; such runs are not deterministic"),
        (same_by(Basis::Resolved), "with the same verdict, on another runtime"),
        (same_by(Basis::Verdict), "with the same verdict, for which no test runs"),
        (with(Finding::Differs).count(), "differed"),
        (with(Finding::InputChanged).count(), "not run, as their patch or task has changed"),
        (with(Finding::NotRun).count(), "could not be run again"),
        (with(Finding::NoVerdict).count(), "left out, as the run has no verdict for them"),
        (unfinished, "of the run's tasks have no result"),
    ];
    lines.extend(counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count:6}  {what}")));
    lines
}
