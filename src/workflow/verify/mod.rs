//! Checking that the same inputs give the same results.

mod compare;
mod given;
mod stored;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

pub use self::compare::Basis;
use self::compare::Side;
pub use self::given::given_in;
pub use self::stored::StoredRun;
use super::{Driver, batch};
use crate::base::Result;
use crate::base::text::some_of;
use crate::family::Dataset;
use crate::grade::{AnswerSource, Job};
use crate::results::RunFolder;
use crate::results::inputs::Setup;
use crate::results::official::TEST_OUTPUT;
use crate::task::Reason;
use crate::task::{BackendKind, Options, Outcome};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Same,
    Differs,
    /// The patch or the task's record is not what was graded, so nothing was run.
    InputChanged,
    /// The second run gave no verdict.
    NotRun,
    /// The stored result has no verdict to check.
    NoVerdict,
}

#[derive(Debug, Serialize)]
pub struct Verified {
    pub instance_id: String,
    pub model: String,
    pub answer_id: String,
    pub finding: Finding,
    pub compared_by: Option<Basis>,
    pub details: Vec<String>,
}

#[derive(Default)]
pub struct Verification {
    /// Inputs that several answers share and that are not as recorded, each with the tasks it concerns.
    pub changed: BTreeMap<String, BTreeSet<String>>,
    /// How the runtime has changed, each with the tasks it concerns. Their digests cannot be compared.
    pub upgraded: BTreeMap<String, BTreeSet<String>>,
    /// Whether some result is of an older swegrade that had another sandbox, environment or record, and noted none.
    pub has_unknown_setup: bool,
    pub answers: Vec<Verified>,
}

impl Verification {
    pub fn is_reproduced(&self) -> bool {
        let findings = || self.answers.iter().map(|answer| answer.finding);
        self.changed.is_empty()
            && findings().any(|finding| finding == Finding::Same)
            && findings().all(|finding| matches!(finding, Finding::Same | Finding::NoVerdict))
    }

    fn basis(&self, stored: &Outcome) -> Basis {
        let is_upgraded = self.upgraded.values().any(|ids| ids.contains(&stored.instance_id));
        if is_upgraded && stored.backend.is_some() && !ran_in_container(stored) {
            Basis::Resolved
        } else {
            Basis::of(stored)
        }
    }

    fn note(&mut self, outcome: &Outcome, finding: Finding, details: Vec<String>) {
        let (instance_id, model, answer_id) = outcome.key();
        let compared_by = matches!(finding, Finding::Same | Finding::Differs).then(|| self.basis(outcome));
        self.answers.push(Verified { instance_id, model, answer_id, finding, compared_by, details });
    }
}

/// Answers that are run again under the same options.
#[derive(Default)]
struct Group<'a> {
    options: Options,
    jobs: Vec<Job>,
    stored: Vec<&'a Outcome>,
}

/// Grades the answers of `run` again into `folder`.
///
/// A run may be a stranger's, so its containers get the network only with `allow_network`.
pub async fn verify(
    driver: &Driver,
    run: &StoredRun,
    dataset: &Dataset,
    folder: &RunFolder,
    allow_network: bool,
) -> Result<Verification> {
    dataset.rules.iter().try_for_each(|rules| rules.check_supplied())?;
    let mut verification = Verification::default();
    let recorded = &run.inputs.dataset;
    // The sample's hash follows how this version spells a record, so only its records are compared.
    if dataset.sha256 != recorded.sha256 && !(dataset.name == "sample" && recorded.name == "sample") {
        let (name, was, is) = (&dataset.name, &recorded.sha256, &dataset.sha256);
        verification.changed.insert(format!("the dataset {name}: its SHA-256 was {was} and is {is}"), BTreeSet::new());
    }
    for mut group in plan(driver, run, dataset, &mut verification) {
        group.options.conditions.allow_network &= allow_network;
        let again = batch::grade_all(driver, folder, &group.jobs, &group.options, 0).await?;
        let again: HashMap<_, _> = again.into_iter().map(|outcome| (outcome.key(), outcome)).collect();
        for stored in group.stored {
            let (finding, details) = match again.get(&stored.key()) {
                Some(again) if again.is_graded() => compare(run, stored, folder, again, verification.basis(stored))?,
                other => (Finding::NotRun, other.and_then(|outcome| outcome.message.clone()).into_iter().collect()),
            };
            verification.note(stored, finding, details);
        }
    }
    verification.answers.sort_by_cached_key(|it| (it.instance_id.clone(), it.model.clone(), it.answer_id.clone()));
    Ok(verification)
}

/// Notes the answers that cannot be run again and the inputs that have changed, and groups the rest.
fn plan<'a>(driver: &Driver, run: &'a StoredRun, dataset: &Dataset, verification: &mut Verification) -> Vec<Group<'a>> {
    let tasks: HashMap<_, _> = dataset.rules.iter().map(|rules| (&rules.task().instance_id, rules)).collect();
    let (mut loaded_by_id, mut groups) = (HashMap::new(), BTreeMap::<_, Group>::new());
    let made_from = &run.inputs.made_from;
    for outcome in &run.outcomes {
        let id = &outcome.instance_id;
        if !outcome.is_graded() {
            verification.note(outcome, Finding::NoVerdict, Vec::new());
            continue;
        }
        let Some(&task) = tasks.get(id) else {
            verification.note(outcome, Finding::InputChanged, vec!["its task is not in the dataset".into()]);
            continue;
        };
        let loaded = loaded_by_id.entry(id).or_insert_with(|| driver.pipeline.load(task.clone())).clone();
        let recorded = made_from.tasks.get(id);
        let patch = match recorded {
            Some(task) if task.record != given::record_key(&loaded) => Err("its task's record has changed".into()),
            _ => run.patch(outcome),
        };
        let patch = match patch {
            Ok(patch) => AnswerSource::Given(patch),
            Err(why) => {
                verification.note(outcome, Finding::InputChanged, vec![why]);
                continue;
            }
        };
        let was = recorded.and_then(|task| made_from.environments.get(task.environment.as_ref()?));
        // A container has its image's Python and packages, so the sandbox's are no input to it.
        let in_sandbox = outcome.backend.is_some() && !ran_in_container(outcome);
        if let Some((was, is)) = was.zip(given::setup(&loaded)).filter(|_| in_sandbox) {
            let Verification { changed, upgraded, .. } = verification;
            for (changes, change) in [(changed, environment_change(was, &is)), (upgraded, runtime_change(was, &is))] {
                change.into_iter().for_each(|change| _ = changes.entry(change).or_default().insert(id.clone()));
            }
        }
        let job = Job { loaded, model: outcome.model.clone(), answer_id: outcome.answer_id.clone(), patch };
        let (options, is_known) = run.options_of(&job, outcome);
        verification.has_unknown_setup |= !is_known && recorded.is_none();
        let backend = match outcome {
            _ if ran_in_container(outcome) => Some(BackendKind::Oci),
            // With a container at hand it would go on, and be another run.
            _ if outcome.has_reason(Reason::PatchNeedsContainer) => Some(BackendKind::Wasm),
            _ => options.backend,
        };
        let options = Options { backend, only: None, no_cache: true, ..options };
        let group = groups.entry(serde_json::json!(options).to_string()).or_default();
        group.options = options;
        group.jobs.push(job);
        group.stored.push(outcome);
    }
    groups.into_values().collect()
}

fn ran_in_container(outcome: &Outcome) -> bool {
    outcome.backend.as_deref() == Some(BackendKind::Oci.name())
}

fn runtime_change(was: &Setup, is: &Setup) -> Option<String> {
    let [was, is] = [was, is].map(|setup| setup.runtime.as_deref().unwrap_or("none"));
    (was != is).then(|| format!("it was {was} and is {is}"))
}

fn environment_change(was: &Setup, is: &Setup) -> Option<String> {
    let only_in = |a: &Setup, b: &Setup| some_of(a.packages.iter().filter(|pin| !b.packages.contains(pin)), 5);
    if was.packages != is.packages {
        return Some(format!("the packages: [{}] became [{}]", only_in(was, is), only_in(is, was)));
    }
    (was.fingerprint != is.fingerprint).then(|| "the environment: its Python, test command or variables differ".into())
}

fn compare(
    run: &StoredRun,
    stored: &Outcome,
    folder: &RunFolder,
    again: &Outcome,
    basis: Basis,
) -> Result<(Finding, Vec<String>)> {
    let log = again.log_dir.as_ref().map(|dir| folder.read_text(&format!("{dir}/{TEST_OUTPUT}"))).transpose()?;
    let stored = Side { outcome: stored, log: run.file(stored, TEST_OUTPUT).ok().flatten() };
    let details = compare::difference(&stored, &Side { outcome: again, log: log.flatten() }, basis);
    Ok((if details.is_empty() { Finding::Same } else { Finding::Differs }, details))
}
