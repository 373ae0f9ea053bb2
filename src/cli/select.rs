//! `swegrade select`: from several attempts at each task to one.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::evaluation::{Answers, Evaluation};
use super::selection::Selection;
use super::session::Session;
use super::{Globals, Status, positive, print, say};
use crate::answer::{self, Answer, Attempt, Recorded};
use crate::dataset::Task;
use crate::error::{Error, Result};
use crate::model::Generator;
use crate::report::format::json;
use crate::report::terminal::{counted, inert};
use crate::run::sweep::sweep;
use crate::run::{self, Case, Events, Options, Outcome, RunFolder, Timeout, blocking};
use crate::select::table::{self, Entry};
use crate::select::{self, Candidate, Choice, Effort, Origin, Problem, Runner, Supply};

const PREDICTIONS: &str = "selected.jsonl";
const CHOICES: &str = "choices.jsonl";
const TABLE: &str = "selection.md";

const EXAMPLES: &str = "\
Examples:
  swegrade select verified -p a.jsonl -p b.jsonl --grade        Choose among two runs, then grade the choices
  swegrade select lite -p aider-results/ --recorded             Choose by the outcomes that aider recorded
  swegrade select lite --model openai:A --model anthropic:B     Ask each in turn until a patch is plausible";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("attempts").required(true).multiple(true))]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// A file or folder of attempts; may be repeated, and earlier ones are preferred
    #[arg(short, long, value_name = "FILE", group = "attempts", help_heading = "Attempts")]
    predictions: Vec<PathBuf>,
    /// Ask this model while no attempt is plausible; may be repeated, and each gets its turn
    #[arg(long = "model", value_name = "SPEC", group = "attempts", help_heading = "Attempts")]
    models: Vec<String>,
    /// How many times to go round the models
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = positive(), help_heading = "Attempts")]
    #[arg(requires = "models")]
    tries: u16,
    /// How many requests to each model may be open at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = positive(), help_heading = "Attempts")]
    #[arg(requires = "models")]
    concurrency: u16,
    /// Run nothing, and go by the outcomes in the attempts' records, in aider's format
    #[arg(long, conflicts_with_all = ["models", "test_files", "file_limit"], help_heading = "Checks")]
    recorded: bool,
    /// How many test files to run on an attempt, the nearest to its changes first
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = positive(), help_heading = "Checks")]
    test_files: u16,
    /// How many seconds of work one test file may take
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = positive(), help_heading = "Checks")]
    file_limit: u16,
    /// How many tests run at once [default: one for each core]
    #[arg(short = 'j', long, value_name = "N", value_parser = positive(), help_heading = "Checks")]
    workers: Option<u16>,
    /// Once every choice is made and written, grade the choices as `run` does
    #[arg(long, help_heading = "Output")]
    grade: bool,
    /// The limit for grading, as for `run`
    #[arg(long, value_name = "LIMIT", default_value_t, requires = "grade", help_heading = "Output")]
    timeout: Timeout,
    /// The name of the run's folder [default: <dataset>-best-of-<models>]
    #[arg(long, value_name = "NAME", help_heading = "Output")]
    run_id: Option<String>,
    /// Where logs/run_evaluation/<run-id> goes
    #[arg(long, value_name = "DIR", default_value = ".", help_heading = "Output")]
    out: PathBuf,
}

/// Each task's given attempts, by its id.
type Given = HashMap<String, Vec<(Origin, Attempt)>>;

struct Inputs {
    cases: Vec<Arc<Case>>,
    given: Given,
    /// The `model_name_or_path` of the choices.
    name: String,
}

struct Selected {
    folder: PathBuf,
    choices: Vec<Choice>,
    account: String,
    is_complete: bool,
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let session = Session::new(globals, false)?;
    session.run(args.select(&session), |Selected { folder, choices, account, is_complete }| {
        let text = format!("\n{account}\n{}\n", inert(&format!("Predictions: {}", folder.join(PREDICTIONS).display())));
        if globals.json {
            print(&choices.iter().map(json).collect::<Result<String>>()?)?;
            say(text.trim_end());
        } else {
            print(&text)?;
        }
        Ok(if is_complete { Status::Done } else { Status::Incomplete })
    })
}

impl Args {
    async fn select(&self, session: &Session) -> Result<Selected> {
        let inputs = self.read_inputs(session).await?;
        let dataset = Path::new(&self.selection.dataset).file_prefix().unwrap_or_default().to_string_lossy();
        let run_id = self.run_id.clone().unwrap_or_else(|| run::file_name(&format!("{dataset}-{}", inputs.name)));
        let folder = RunFolder::open(&self.out, &run_id)?;
        let asked = self.origins_of_models();
        let choices = self.choose(session, &inputs, &asked, &folder).await?;

        let prediction = |choice: &Choice| {
            let (instance_id, patch) = (choice.instance_id.clone(), choice.attempt().patch.clone());
            json(&Answer { instance_id, model: inputs.name.clone(), patch })
        };
        folder.replace(PREDICTIONS, &choices.iter().map(prediction).collect::<Result<String>>()?)?;
        folder.replace(CHOICES, &choices.iter().map(json).collect::<Result<String>>()?)?;
        let path = folder.path().to_owned();
        drop(folder);

        let graded = if self.grade { self.grade(session, &run_id, &path).await? } else { Vec::new() };
        let verdicts: HashMap<_, _> = graded.iter().map(|outcome| (&outcome.instance_id, outcome)).collect();
        let mut entries = Vec::new();
        for choice in &choices {
            let given = inputs.given.get(&choice.instance_id).into_iter().flatten();
            let given = given.map(|(origin, attempt)| (origin, attempt.recorded));
            let offered: Vec<_> = given.chain(asked.iter().map(|origin| (origin, None::<Recorded>))).collect();
            let resolved = match verdicts.get(&choice.instance_id) {
                Some(outcome) => outcome.is_graded().then_some(outcome.resolved),
                None => offered[choice.chosen - 1].1.and_then(|recorded| recorded.resolved),
            };
            entries.push(Entry { choice, offered, resolved });
        }
        let account = table::account(&entries, inputs.cases.len());
        RunFolder::open(&self.out, &run_id)?.replace(TABLE, &account.markdown())?;
        let is_complete = choices.iter().all(|it| it.error().is_none()) && graded.iter().all(Outcome::has_verdict);
        Ok(Selected { folder: path, account: account.terminal(), choices, is_complete })
    }

    async fn read_inputs(&self, session: &Session) -> Result<Inputs> {
        if let Some(twice) = self.models.iter().find(|spec| self.models.iter().filter(|it| it == spec).count() > 1) {
            return Err(Error::input(format!("--model {twice} is given twice; use --tries to ask it again")));
        }
        let (selection, files, recorded) = (self.selection.clone(), self.predictions.clone(), self.recorded);
        let (store, events, models) = (session.store.clone(), session.events.clone(), self.models.clone());
        blocking(move || {
            let tasks = selection.load(&store)?.tasks;
            if !recorded && tasks.iter().any(|task| task.family.is_some()) {
                return Err(Error::input(
                    "the checks are for SWE-bench, not SWE-bench Pro or SWE-Lancer; use --recorded",
                ));
            }
            let (given, mut names) = read_attempts(&files, &tasks, recorded, &events)?;
            let answered: Option<HashSet<_>> = models.is_empty().then(|| given.keys().map(String::as_str).collect());
            let cases = selection.choose(&store, &tasks, answered.as_ref())?;
            if answered.is_some_and(|ids| !cases.iter().any(|case| ids.contains(case.task.instance_id.as_str()))) {
                return Err(Error::input(
                    "none of the selected tasks has an attempt; see `swegrade list DATASET -p FILE`",
                ));
            }
            names.extend(models);
            Ok(Inputs { cases, given, name: format!("best-of-{}", names.join("+")) })
        })
        .await
    }

    /// Each try goes round the models.
    fn origins_of_models(&self) -> Vec<Origin> {
        let source = self.predictions.len() + 1;
        let round = |round| self.models.iter().map(move |model| Origin { source, round, model: model.clone() });
        (1..=self.tries.into()).flat_map(round).collect()
    }

    async fn choose(
        &self,
        session: &Session,
        inputs: &Inputs,
        asked: &[Origin],
        folder: &RunFolder,
    ) -> Result<Vec<Choice>> {
        let generator = |spec: &String| Generator::new(spec, self.tries.into(), self.concurrency.into(), folder.path());
        let generators = self.models.iter().map(generator).collect::<Result<Vec<_>>>()?;
        let (mut items, mut cases) = (Vec::new(), Vec::new());
        for case in &inputs.cases {
            let mut candidates = Vec::new();
            for (origin, Attempt { answer, recorded, .. }) in
                inputs.given.get(&case.task.instance_id).into_iter().flatten()
            {
                let patch = match recorded.filter(|_| self.recorded) {
                    Some(recorded) => Supply::Checked(&answer.patch, recorded.checks),
                    None => Supply::Given(&answer.patch),
                };
                candidates.push(Candidate { origin: origin.clone(), patch });
            }
            let turns = asked.iter().zip(generators.iter().cycle());
            candidates
                .extend(turns.map(|(origin, model)| Candidate { origin: origin.clone(), patch: Supply::Asked(model) }));
            if !candidates.is_empty() {
                items.push((case.task.instance_id.as_str(), (Problem::of(&case.task), candidates)));
                cases.push(case.clone());
            }
        }

        let bench = session.bench(self.workers, false)?;
        let effort = Effort { test_files: self.test_files.into(), seconds: self.file_limit.into() };
        let choose = async |(problem, candidates): &(Problem, Vec<Candidate>)| {
            select::choose(Runner::on(&bench), problem, candidates, effort).await
        };
        if self.recorded {
            let choices = futures_util::future::join_all(items.iter().map(|(_, item)| choose(item))).await;
            return Ok(choices.into_iter().flatten().collect());
        }
        session.events.notice(&format!("Choosing an attempt for {}.", counted(items.len(), "task")));
        bench.prepare_or_warn(&cases).await;
        let waiting = generators.len() * usize::from(self.concurrency);
        let show = |choice: &Option<Choice>| choice.as_ref().map_or(("no attempt", String::new()), Choice::progress);
        Ok(sweep(&bench, &items, waiting, choose, show).await?.into_iter().flatten().collect())
    }

    async fn grade(&self, session: &Session, run_id: &str, folder: &Path) -> Result<Vec<Outcome>> {
        let evaluation = Evaluation {
            shard: None,
            selection: self.selection.clone(),
            answers: Answers::File(folder.join(PREDICTIONS)),
            options: Options { only: self.selection.only, timeout: self.timeout, ..Options::default() },
            workers: self.workers,
            run_id: Some(run_id.to_owned()),
            out: self.out.clone(),
            summary_dir: self.out.clone(),
            allow_no_answers: false,
            rewrite_reports: false,
            fast_table: None,
        };
        Ok(evaluation.run(session).await?.outcomes)
    }
}

/// The attempts, and the model names among them in order.
fn read_attempts(files: &[PathBuf], tasks: &[Task], recorded: bool, events: &Events) -> Result<(Given, Vec<String>)> {
    let (mut given, mut names) = (Given::new(), Vec::new());
    for (file, source) in files.iter().zip(1..) {
        let (attempts, notices) = answer::load_attempts(file, tasks)?;
        notices.iter().for_each(|notice| events.notice(notice));
        for attempt in attempts {
            let Answer { instance_id, model, .. } = &attempt.answer;
            if recorded && attempt.recorded.is_none() {
                return Err(Error::input(format!(
                    "{}: an attempt at {instance_id} has no `edit_outcome`, `lint_outcome` or `test_outcome`; \
                     drop --recorded to run the checks",
                    file.display()
                )));
            }
            if !names.contains(model) {
                names.push(model.clone());
            }
            let origin = Origin { source, round: attempt.round, model: attempt.author.clone() };
            given.entry(instance_id.clone()).or_default().push((origin, attempt));
        }
    }
    Ok((given, names))
}
