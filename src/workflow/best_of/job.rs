//! One selection from its inputs to its files.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::agreement::{Ballot, Edit, Voters};
use super::table::{self, Entry};
use super::{Candidate, Choice, Effort, Origin, Problem, Runner, Supply};
use crate::base::text::{counted, json_line};
use crate::base::{Error, Result, blocking};
use crate::family::Dataset;
use crate::family::predictions::{self, Attempt, Predictions, Recorded};
use crate::grade::LoadedTask;
use crate::model::{Asking, Generator};
use crate::results::RunFolder;
use crate::task::{Answer, Options, Outcome, Timeout};
use crate::workflow::batch::{Answers, Batch};
use crate::workflow::sweep::sweep;
use crate::workflow::{Driver, Events, TaskFilter};

pub const PREDICTIONS: &str = "selected.jsonl";
const CHOICES: &str = "choices.jsonl";
const TABLE: &str = "selection.md";

/// The fields are the flags of `swegrade select`.
pub struct BestOf {
    pub filter: TaskFilter,
    pub predictions: Vec<PathBuf>,
    pub models: Vec<String>,
    pub tries: u16,
    pub concurrency: u16,
    pub max_tokens: Option<u32>,
    pub recorded: bool,
    pub effort: Effort,
    pub grade: bool,
    pub timeout: Timeout,
    pub run_id: Option<String>,
    pub out: PathBuf,
}

/// Each task's given attempts, by its id.
type Given = HashMap<String, Vec<(Origin, Attempt)>>;

struct Inputs {
    tasks: Vec<Arc<LoadedTask>>,
    given: Given,
    /// The `model_name_or_path` of the choices.
    name: String,
}

pub struct Selected {
    pub folder: PathBuf,
    pub choices: Vec<Choice>,
    pub account: String,
    pub is_complete: bool,
}

impl BestOf {
    pub async fn run(&self, driver: &Driver) -> Result<Selected> {
        let inputs = self.read_inputs(driver).await?;
        let run_id = self.run_id.clone().unwrap_or_else(|| self.filter.run_id(Some(&inputs.name)));
        let folder = RunFolder::open(&self.out, &run_id)?;
        let asked = self.origins_of_models();
        let choices = self.choose(driver, &inputs, &asked, &folder).await?;

        let prediction =
            |choice: &Choice| Answer::new(&choice.instance_id, &inputs.name, choice.attempt().patch.clone()).line();
        folder.replace(PREDICTIONS, &choices.iter().map(prediction).collect::<String>())?;
        folder.replace(CHOICES, &choices.iter().map(json_line).collect::<Result<String>>()?)?;
        let path = folder.path().to_owned();
        drop(folder);

        let graded = if self.grade { self.grade(driver, &run_id, &path).await? } else { Vec::new() };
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
        let account = table::account(&entries, inputs.tasks.len());
        RunFolder::open(&self.out, &run_id)?.replace(TABLE, &account.markdown())?;
        let is_complete = choices.iter().all(|it| it.error().is_none()) && graded.iter().all(Outcome::is_graded);
        Ok(Selected { folder: path, account: account.terminal(), choices, is_complete })
    }

    async fn read_inputs(&self, driver: &Driver) -> Result<Inputs> {
        if let Some(twice) = self.models.iter().find(|spec| self.models.iter().filter(|it| it == spec).count() > 1) {
            return Err(Error::input(format!("--model {twice} is given twice; use --tries to ask it again")));
        }
        let (filter, files, recorded) = (self.filter.clone(), self.predictions.clone(), self.recorded);
        let (Driver { pipeline, events }, models) = (driver.clone(), self.models.clone());
        blocking(move || {
            let dataset = filter.load(&pipeline.store)?;
            if !recorded && dataset.rules.iter().any(|rules| rules.blind(None).is_none()) {
                return Err(Error::input(
                    "the checks are for SWE-bench, not SWE-bench Pro or SWE-Lancer; use --recorded",
                ));
            }
            let (given, mut names) = read_attempts(&files, &dataset, &filter.instances, recorded, &events)?;
            let answered: Option<HashSet<_>> = models.is_empty().then(|| given.keys().map(String::as_str).collect());
            let tasks = filter.choose(&dataset, answered.as_ref(), |rules| pipeline.load(rules))?;
            if answered.is_some_and(|ids| !tasks.iter().any(|loaded| ids.contains(loaded.task.instance_id.as_str()))) {
                return Err(Error::input(
                    "none of the selected tasks has an attempt; see `swegrade list DATASET -p FILE`",
                ));
            }
            names.extend(models);
            Ok(Inputs { tasks, given, name: format!("best-of-{}", names.join("+")) })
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
        driver: &Driver,
        inputs: &Inputs,
        asked: &[Origin],
        folder: &RunFolder,
    ) -> Result<Vec<Choice>> {
        let asking =
            Asking { samples: self.tries.into(), concurrency: self.concurrency.into(), max_tokens: self.max_tokens };
        let generator = |spec: &String| Generator::new(spec, asking, folder.path());
        let generators = self.models.iter().map(generator).collect::<Result<Vec<_>>>()?;
        let support = if self.recorded { HashMap::new() } else { support(&inputs.given, &driver.events) };
        let (mut items, mut tasks) = (Vec::new(), Vec::new());
        for loaded in &inputs.tasks {
            let mut candidates = Vec::new();
            let id = loaded.task.instance_id.as_str();
            for (origin, Attempt { answer, recorded, .. }) in inputs.given.get(id).into_iter().flatten() {
                let patch = match recorded.filter(|_| self.recorded) {
                    Some(recorded) => Supply::Checked(&answer.patch, recorded.checks),
                    None => Supply::Given(&answer.patch),
                };
                let support = support.get(id).map(|support| support[candidates.len()]);
                candidates.push(Candidate { origin: origin.clone(), patch, support });
            }
            let turns = asked.iter().zip(generators.iter().cycle());
            candidates.extend(turns.map(|(origin, model)| Candidate {
                origin: origin.clone(),
                patch: Supply::Asked(model),
                support: None,
            }));
            if !candidates.is_empty() {
                items.push((id, (Problem::of(loaded), candidates)));
                tasks.push(loaded.clone());
            }
        }

        let choose = async |(problem, candidates): &(Problem, Vec<Candidate>)| {
            super::choose(Runner::on(&driver.pipeline, self.effort), problem, candidates, self.effort).await
        };
        if self.recorded {
            let choices = futures_util::future::join_all(items.iter().map(|(_, item)| choose(item))).await;
            return Ok(choices.into_iter().flatten().collect());
        }
        driver.events.notice(&format!("Choosing an attempt for {}.", counted(items.len(), "task")));
        driver.fetch_or_warn(&tasks).await;
        let waiting = generators.len() * usize::from(self.concurrency);
        let show = |choice: &Option<Choice>| choice.as_ref().map_or(("no attempt", String::new()), Choice::progress);
        Ok(sweep(driver, &items, waiting, choose, show).await?.into_iter().flatten().collect())
    }

    async fn grade(&self, driver: &Driver, run_id: &str, folder: &Path) -> Result<Vec<Outcome>> {
        let batch = Batch {
            shard: None,
            filter: self.filter.clone(),
            answers: Answers::File(folder.join(PREDICTIONS)),
            options: Options {
                backend: self.effort.backend,
                only: self.filter.only,
                timeout: self.timeout,
                ..Options::default()
            },
            run_id: Some(run_id.to_owned()),
            out: self.out.clone(),
            summary_dir: self.out.clone(),
            allow_no_answers: false,
            rewrite_reports: false,
            fast_table: None,
        };
        Ok(batch.run(driver).await?.outcomes)
    }
}

/// For each attempt at each task. Sources are weighed on all the tasks given, so `-i` and `--limit` change no choice.
fn support<'a>(given: &'a Given, events: &Events) -> HashMap<&'a str, Vec<f64>> {
    let ballot = |attempts: &'a Vec<(Origin, Attempt)>| -> Ballot {
        attempts.iter().map(|(origin, attempt)| (origin, Edit::of(&attempt.answer.patch))).collect()
    };
    let ballots: HashMap<_, _> = given.iter().map(|(id, attempts)| (id.as_str(), ballot(attempts))).collect();
    let voters = Voters::of(&ballots.values().collect::<Vec<_>>());
    for (copy, voter) in voters.copies() {
        let [copy, voter] = [copy, voter].map(|it| format!("{:?} (file {}, try {})", it.model, it.source, it.round));
        events.notice(&format!("{copy} makes the same edits as {voter} on most tasks, so they have one vote."));
    }
    ballots.iter().map(|(id, ballot)| (*id, voters.support(ballot))).collect()
}

/// The attempts, and the model names among them in order.
fn read_attempts(
    files: &[PathBuf],
    dataset: &Dataset,
    chosen: &[String],
    recorded: bool,
    events: &Events,
) -> Result<(Given, Vec<String>)> {
    let (mut given, mut names) = (Given::new(), Vec::new());
    for (file, source) in files.iter().zip(1..) {
        let (attempts, Predictions { notices, .. }) = predictions::load_attempts(file, &dataset.ids(), chosen)?;
        predictions::refuse_gold(file, attempts.iter().map(|attempt| &attempt.answer), dataset)?;
        notices.iter().for_each(|notice| events.notice(notice));
        for attempt in attempts.into_iter().filter(|attempt| attempt.answer.flaw.is_none()) {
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
