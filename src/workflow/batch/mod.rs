//! One run from its inputs to its files, as both `run` and `run_evaluation` do it.

mod answers;
mod queue;
mod share;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

pub use self::answers::Answers;
pub use self::queue::{grade_all, save};
use self::share::{Choice, Share};
use super::shard::Shard;
use super::{Driver, TaskFilter, rejudge, verify};
use crate::base::text::counted;
use crate::base::{Error, Result, blocking};
use crate::family::{Breakdown, Dataset, WholeRun};
use crate::grade::modes::fast;
use crate::grade::{AnswerSource, Job, LoadedTask};
use crate::model::Generator;
use crate::results::briefs::{self, Brief};
use crate::results::official::{self, Submission};
use crate::results::{Catalogue, RunFolder};
use crate::task::{Answer, BackendKind, Failure, Options, Outcome};

pub struct Batch {
    pub filter: TaskFilter,
    pub shard: Option<Shard>,
    pub answers: Answers,
    pub options: Options,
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
    /// How many records of the predictions were so damaged that they name no task.
    pub unread: usize,
    /// Whether the selected tasks are all of the dataset's.
    pub is_whole: bool,
    /// Each official summary's path and closing lines.
    pub summaries: Vec<(PathBuf, String)>,
    pub breakdown: Option<Breakdown>,
}

struct Inputs {
    dataset: Dataset,
    catalogue: Catalogue,
    tasks: Vec<Arc<LoadedTask>>,
    given: Option<Vec<Answer>>,
    unread: usize,
    share: Share,
}

impl Batch {
    pub async fn run(&self, driver: &Driver) -> Result<Finished> {
        let mut inputs = self.read_inputs(driver).await?;
        if !self.allow_no_answers && !inputs.share.has_answers {
            return Err(Error::input("none of the selected tasks has an answer; see `swegrade list DATASET -p FILE`"));
        }
        check(&inputs.tasks, &self.options)?;
        let run_id = self.run_id.clone().unwrap_or_else(|| self.default_run_id(&inputs));
        let run_id = inputs.share.name(run_id, self.options.only);
        let folder = RunFolder::open(&self.out, &run_id)?;
        fs_err::create_dir_all(&self.summary_dir).map_err(Error::input)?;
        let jobs = self.jobs(&inputs, &folder)?;
        let (dataset, split) = (&self.filter.dataset, &self.filter.with.split);
        folder.write("run.json", official::run_metadata(dataset, split, jiff::Timestamp::now()))?;

        // Before the run too, so that a file which is no such table is refused at once.
        let merge_table = || {
            self.fast_table.iter().try_for_each(|path| fast::merge_into(&driver.pipeline.store, path, &inputs.tasks))
        };
        merge_table()?;
        let outcomes = if self.rewrite_reports {
            let count = rejudge::rejudge(&folder, &jobs)?;
            driver.events.notice(&format!("Judged {} again.", counted(count, "saved log")));
            Vec::new()
        } else {
            queue::refuse_shared_folders(&folder, &jobs)?;
            self.write_inputs(&folder, &inputs, &jobs)?;
            let answered: HashMap<_, _> = jobs.iter().map(|job| (job.instance_id(), &*job.loaded.task)).collect();
            briefs::add(&folder, answered.into_values().map(Brief::from))?;
            // Should this run stop half-way, an earlier one's summary would speak for patches that are gone.
            for model in jobs.iter().map(|job| &job.model).collect::<HashSet<_>>() {
                _ = fs_err::remove_file(self.summary_dir.join(official::summary_name(model, &run_id)));
            }
            let asking = if let Answers::Model { asking, .. } = self.answers { asking.concurrency } else { 0 };
            grade_all(driver, &folder, &jobs, &self.options, asking).await?
        };
        merge_table()?;
        if self.options.only.is_some() {
            // Calibration may have taken tasks out.
            self.write_inputs(&folder, &inputs, &jobs)?;
        }
        Ok(Finished {
            breakdown: Breakdown::of(&outcomes, &self.unanswered(&inputs, &jobs), &inputs.catalogue),
            unanswered: self.unanswered(&inputs, &jobs).len(),
            unread: inputs.unread,
            is_whole: self.selected(&inputs).len() == inputs.dataset.rules.len(),
            summaries: self.write_summaries(&folder, &run_id, &inputs, &outcomes)?,
            folder: folder.path().to_owned(),
            outcomes,
        })
    }

    async fn read_inputs(&self, driver: &Driver) -> Result<Inputs> {
        let (mut filter, answers, driver) = (self.filter.clone(), self.answers.clone(), driver.clone());
        let (shard, backend) = (self.shard, self.options.backend);
        filter.with.grades_gold = matches!(answers, Answers::Gold);
        blocking(move || {
            let dataset = filter.load(&driver.pipeline.store)?;
            let read = answers.read(&dataset, &filter.instances, &driver.events)?;
            let (unread, given) = (read.as_ref().map_or(0, |read| read.unread), read.map(|read| read.answers));
            let choice = Choice { filter: &filter, answers: &answers, given: given.as_deref(), backend, shard };
            let (tasks, share) = choice.make(&driver, &dataset)?;
            let catalogue = Catalogue::of(dataset.rules.iter().map(|rules| (&**rules.task(), rules.facts())));
            Ok(Inputs { dataset, catalogue, tasks, given, unread, share })
        })
        .await
    }

    /// Runs of different datasets or models must not meet in one folder by accident.
    fn default_run_id(&self, inputs: &Inputs) -> String {
        self.filter.run_id(match (&self.answers, inputs.given.as_deref()) {
            (Answers::Model { spec, .. }, _) => Some(spec),
            (Answers::File(_) | Answers::Attempts(_) | Answers::Gold, Some([first, ..])) => Some(&first.model),
            _ => None,
        })
    }

    fn jobs(&self, inputs: &Inputs, folder: &RunFolder) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        if let Answers::Model { spec, asking } = &self.answers {
            let generator = Arc::new(Generator::new(spec, *asking, folder.path())?);
            for loaded in &inputs.tasks {
                jobs.extend((1..=asking.samples).map(|number| Job {
                    loaded: loaded.clone(),
                    model: spec.clone(),
                    answer_id: number.to_string(),
                    patch: AnswerSource::Asked { generator: generator.clone(), sample: number - 1 },
                }));
            }
        }
        let tasks: HashMap<_, _> = inputs.tasks.iter().map(|loaded| (&loaded.task.instance_id, loaded)).collect();
        let mut counts = HashMap::<_, usize>::new();
        for answer @ Answer { instance_id, model, .. } in inputs.given.iter().flatten() {
            let Some(&loaded) = tasks.get(instance_id) else { continue };
            let answer_id = counts.entry((instance_id, model)).and_modify(|count| *count += 1).or_insert(1).to_string();
            jobs.push(Job { loaded: loaded.clone(), model: model.clone(), answer_id, patch: answer.clone().into() });
        }
        Ok(jobs)
    }

    /// The tasks that count. Calibration during the run may have taken some out of `--only`.
    fn selected<'a>(&self, inputs: &'a Inputs) -> Vec<&'a str> {
        let tasks = inputs.tasks.iter().filter(|loaded| loaded.may_be_routed_to(self.options.only));
        tasks.map(|loaded| loaded.task.instance_id.as_str()).collect()
    }

    fn unanswered<'a>(&self, inputs: &'a Inputs, jobs: &[Job]) -> Vec<&'a str> {
        let answered: HashSet<_> = jobs.iter().map(|job| job.instance_id()).collect();
        self.selected(inputs).into_iter().filter(|id| !answered.contains(id)).collect()
    }

    /// What the run was made from, which the official `run.json` has no keys for.
    fn write_inputs(&self, folder: &RunFolder, inputs: &Inputs, jobs: &[Job]) -> Result<()> {
        let Dataset { name, revision, sha256, rules } = &inputs.dataset;
        let mut record = json!({
            "schema": 1,
            "swegrade": env!("CARGO_PKG_VERSION"),
            "dataset": {
                "name": name, "split": self.filter.with.split, "revision": revision, "sha256": sha256,
                "tasks": rules.len(),
            },
            "only": self.options.only.map(BackendKind::name),
            "timeout": self.options.timeout.to_string(),
            "repair": self.options.repair,
            "strict": self.options.strict,
            "fast": self.options.fast,
            "unanswered_ids": self.unanswered(inputs, jobs),
            "part": inputs.share.part(&self.selected(inputs), jobs),
        });
        if !inputs.catalogue.is_empty() {
            record["catalogue"] = json!(inputs.catalogue);
        }
        crate::results::inputs::write(folder, record, verify::given_in(jobs), &self.options)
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
        let (dir, catalogue) = (&self.summary_dir, &inputs.catalogue);
        WholeRun { folder, run_id, dir, selected: &selected, submissions: &submissions, outcomes, catalogue }
            .write_summaries()
    }
}

/// Refuses, before any work, a run that could grade none of its tasks as asked.
pub fn check(tasks: &[Arc<LoadedTask>], options: &Options) -> Result<()> {
    tasks.iter().try_for_each(|loaded| loaded.rules.check_options(options).and(loaded.rules.check_supplied()))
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
    firsts.map(|it| Submission { instance_id: &it.instance_id, model: &it.model, empty: it.is_empty() }).collect()
}
