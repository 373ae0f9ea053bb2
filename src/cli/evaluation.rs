//! One run from its inputs to its files, as both `run` and `run_evaluation` do it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::official_summaries::Summaries;
use super::selection::Selection;
use super::session::Session;
use super::sharding::{Choice, Share};
use crate::answer::{self, Answer};
use crate::dataset::{Dataset, Task};
use crate::error::{Error, Result};
use crate::family::{self, Breakdown, Catalogue};
use crate::model::Generator;
use crate::report::official::{self, Submission};
use crate::report::terminal::counted;
use crate::run::{self, BackendKind, Case, Events, Failure, Job, Options, Outcome, Patch, RunFolder, blocking};
use crate::shard::Shard;

#[derive(Clone)]
pub enum Answers {
    File(PathBuf),
    /// A file in which a task may have many.
    Attempts(PathBuf),
    Gold,
    /// Those that come with the sample.
    Bundled,
    Model {
        spec: String,
        samples: usize,
        concurrency: usize,
    },
}

impl Answers {
    /// As officially, the word `gold` stands for the reference patches.
    pub fn at(path: PathBuf) -> Self {
        if path == Path::new("gold") { Self::Gold } else { Self::File(path) }
    }

    /// `None` if they are yet to be asked for.
    pub fn read(&self, tasks: &[Task], events: &Events) -> Result<Option<Vec<Answer>>> {
        let gold = |task: &Task| Answer {
            instance_id: task.instance_id.clone(),
            model: "gold".to_owned(),
            patch: task.patch.clone(),
        };
        Ok(Some(match self {
            Self::File(path) | Self::Attempts(path) => {
                let load = if matches!(self, Self::File(_)) { answer::load } else { answer::load_samples };
                let predictions = load(path, tasks)?;
                predictions.notices.iter().for_each(|notice| events.notice(notice));
                predictions.answers
            }
            Self::Gold => tasks.iter().map(gold).collect(),
            Self::Bundled => crate::sample::answers()?,
            Self::Model { .. } => return Ok(None),
        }))
    }
}

pub struct Evaluation {
    pub selection: Selection,
    pub shard: Option<Shard>,
    pub answers: Answers,
    pub options: Options,
    pub workers: Option<u16>,
    pub run_id: Option<String>,
    pub out: PathBuf,
    pub summary_dir: PathBuf,
    /// The official command goes on to a summary even when no selected task has an answer.
    pub allow_no_answers: bool,
    /// Judge the saved logs again, and run nothing.
    pub rewrite_reports: bool,
    pub fast_table: Option<PathBuf>,
}

pub struct Finished {
    pub folder: PathBuf,
    pub outcomes: Vec<Outcome>,
    /// How many selected tasks have no answer at all.
    pub unanswered: usize,
    /// Each official summary's path and closing lines.
    pub summaries: Vec<(PathBuf, String)>,
    pub breakdown: Option<Breakdown>,
}

struct Inputs {
    dataset: Dataset,
    cases: Vec<Arc<Case>>,
    given: Option<Vec<Answer>>,
    share: Share,
}

impl Evaluation {
    pub async fn run(&self, session: &Session) -> Result<Finished> {
        let mut inputs = self.read_inputs(session).await?;
        if !self.allow_no_answers && !inputs.share.has_answers {
            return Err(Error::input("none of the selected tasks has an answer; see `swegrade list DATASET -p FILE`"));
        }
        family::check(inputs.cases.iter().map(|case| &case.task), &self.options)?;
        let run_id = self.run_id.clone().unwrap_or_else(|| self.default_run_id(&inputs));
        let run_id = inputs.share.name(run_id, self.options.only);
        let folder = RunFolder::open(&self.out, &run_id)?;
        fs_err::create_dir_all(&self.summary_dir).map_err(Error::input)?;
        let jobs = self.jobs(&inputs, &folder)?;
        let Selection { dataset, split, .. } = &self.selection;
        folder.write("run.json", &official::run_metadata(dataset, split, jiff::Timestamp::now()))?;

        // Before the run too, so that a file which is no such table is refused at once.
        let merge_table =
            || self.fast_table.iter().try_for_each(|path| crate::fast::merge_into(&session.store, path, &inputs.cases));
        merge_table()?;
        let outcomes = if self.rewrite_reports {
            let count = run::rewrite::rewrite_reports(&folder, &jobs)?;
            session.events.notice(&format!("Judged {} again.", counted(count, "saved log")));
            Vec::new()
        } else {
            self.write_inputs(&folder, &inputs, &jobs)?;
            let bench = session.bench(self.workers, self.options.no_cache)?;
            let asking = if let Answers::Model { concurrency, .. } = self.answers { concurrency } else { 0 };
            run::batch::grade_all(&bench, &folder, &jobs, &self.options, asking).await?
        };
        merge_table()?;
        if self.options.only.is_some() {
            // Calibration may have taken tasks out.
            self.write_inputs(&folder, &inputs, &jobs)?;
        }
        let catalogue = Catalogue::of(&inputs.dataset.tasks).unwrap_or_default();
        Ok(Finished {
            breakdown: Breakdown::of(&outcomes, &self.unanswered(&inputs, &jobs), &catalogue),
            unanswered: self.unanswered(&inputs, &jobs).len(),
            summaries: self.write_summaries(&folder, &run_id, &inputs, &outcomes)?,
            folder: folder.path().to_owned(),
            outcomes,
        })
    }

    async fn read_inputs(&self, session: &Session) -> Result<Inputs> {
        let (selection, answers) = (self.selection.clone(), self.answers.clone());
        let (store, events) = (session.store.clone(), session.events.clone());
        let (shard, backend) = (self.shard, self.options.backend);
        blocking(move || {
            let mut dataset = selection.load(&store)?;
            if matches!(answers, Answers::Gold) {
                family::lancer::allow_gold(&mut dataset.tasks);
            }
            let given = answers.read(&dataset.tasks, &events)?;
            let choice = Choice { selection: &selection, answers: &answers, given: given.as_deref(), backend, shard };
            let (cases, share) = choice.make(&store, &dataset.tasks, &events)?;
            Ok(Inputs { dataset, cases, given, share })
        })
        .await
    }

    /// Runs of different datasets or models must not meet in one folder by accident.
    fn default_run_id(&self, inputs: &Inputs) -> String {
        let dataset = Path::new(&self.selection.dataset).file_prefix().unwrap_or_default().to_string_lossy();
        let model = match (&self.answers, inputs.given.as_deref()) {
            (Answers::Model { spec, .. }, _) => spec,
            (Answers::File(_) | Answers::Attempts(_) | Answers::Gold, Some([first, ..])) => &first.model,
            _ => return dataset.into_owned(),
        };
        run::file_name(&format!("{dataset}-{model}"))
    }

    fn jobs(&self, inputs: &Inputs, folder: &RunFolder) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        if let Answers::Model { spec, samples, concurrency } = &self.answers {
            let generator = Arc::new(Generator::new(spec, *samples, *concurrency, folder.path())?);
            for case in &inputs.cases {
                jobs.extend((1..=*samples).map(|number| Job {
                    case: case.clone(),
                    model: spec.clone(),
                    answer_id: number.to_string(),
                    patch: Patch::Asked { generator: generator.clone(), sample: number - 1 },
                }));
            }
        }
        let cases: HashMap<_, _> = inputs.cases.iter().map(|case| (&case.task.instance_id, case)).collect();
        let mut counts = HashMap::<_, usize>::new();
        for Answer { instance_id, model, patch } in inputs.given.iter().flatten() {
            let Some(&case) = cases.get(instance_id) else { continue };
            let answer_id = counts.entry((instance_id, model)).and_modify(|count| *count += 1).or_insert(1).to_string();
            jobs.push(Job { case: case.clone(), model: model.clone(), answer_id, patch: Patch::Given(patch.clone()) });
        }
        Ok(jobs)
    }

    /// The tasks that count. Calibration during the run may have taken some out of `--only`.
    fn selected<'a>(&self, inputs: &'a Inputs) -> Vec<&'a str> {
        let cases = inputs.cases.iter().filter(|case| case.may_be_routed_to(self.options.only));
        cases.map(|case| case.task.instance_id.as_str()).collect()
    }

    fn unanswered<'a>(&self, inputs: &'a Inputs, jobs: &[Job]) -> Vec<&'a str> {
        let answered: HashSet<_> = jobs.iter().map(|job| job.case.task.instance_id.as_str()).collect();
        self.selected(inputs).into_iter().filter(|id| !answered.contains(id)).collect()
    }

    /// What the run was made from, which the official `run.json` has no keys for.
    fn write_inputs(&self, folder: &RunFolder, inputs: &Inputs, jobs: &[Job]) -> Result<()> {
        let Dataset { name, revision, sha256, tasks } = &inputs.dataset;
        let mut record = json!({
            "schema": 1,
            "swegrade": env!("CARGO_PKG_VERSION"),
            "dataset": {
                "name": name, "split": self.selection.split, "revision": revision, "sha256": sha256,
                "tasks": tasks.len(),
            },
            "only": self.options.only.map(BackendKind::name),
            "timeout": self.options.timeout.to_string(),
            "repair": self.options.repair,
            "strict": self.options.strict,
            "fast": self.options.fast,
            "unanswered_ids": self.unanswered(inputs, jobs),
            "part": inputs.share.part(&self.selected(inputs), jobs),
        });
        if let Some(catalogue) = Catalogue::of(tasks) {
            record["catalogue"] = json!(catalogue);
        }
        crate::verify::inputs::write(folder, record, jobs, &self.options)
    }

    fn write_summaries(
        &self,
        folder: &RunFolder,
        run_id: &str,
        inputs: &Inputs,
        outcomes: &[Outcome],
    ) -> Result<Vec<(PathBuf, String)>> {
        let selected = self.selected(inputs);
        let mut submissions = submissions(inputs.given.as_deref(), outcomes);
        if matches!(self.answers, Answers::Gold) {
            submissions.retain(|submission| selected.contains(&submission.instance_id));
        }
        let of_family = inputs.cases.iter().any(|case| case.task.family.is_some());
        Summaries { folder, run_id, dir: &self.summary_dir, of_family }.write(&selected, &submissions, outcomes)
    }
}

/// Each model's first answer to each task.
fn submissions<'a>(given: Option<&'a [Answer]>, outcomes: &'a [Outcome]) -> Vec<Submission<'a>> {
    let Some(given) = given else {
        let submission = |outcome: &'a Outcome| Submission {
            instance_id: &outcome.instance_id,
            model: &outcome.model,
            empty: outcome.failure == Some(Failure::NoAnswer),
        };
        return outcomes.iter().filter(|outcome| outcome.answer_id == "1").map(submission).collect();
    };
    let mut seen = HashSet::new();
    let firsts = given.iter().filter(|answer| seen.insert((&answer.instance_id, &answer.model)));
    firsts.map(|it| Submission { instance_id: &it.instance_id, model: &it.model, empty: it.patch.is_empty() }).collect()
}
