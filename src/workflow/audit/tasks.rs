//! Finding tasks where gold fails, where no fix is needed, and whose verdict varies with the seed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;

use super::calibrate::{Audited, calibrate_all};
use crate::base::Result;
use crate::base::text::counted;
use crate::grade::{AnswerSource, Job, LoadedTask, Route};
use crate::results::RunFolder;
use crate::results::evidence::failing_tests;
use crate::task::{BackendKind, Conditions, Options, Outcome, Reason, Timeout};
use crate::workflow::{Driver, batch};

const GOLD: &str = "gold";
const NO_FIX: &str = "no-fix";
/// An empty patch is never run, so this one adds a file that nothing reads.
const NO_FIX_PATCH: &str = "diff --git a/.no-fix b/.no-fix\nnew file mode 100644\n--- /dev/null\n+++ b/.no-fix\n\
                            @@ -0,0 +1 @@\n+nothing\n";
/// Some bugs are endless loops.
const TIMEOUT: Timeout = Timeout::TimesGold(10.0);

/// How a task's tests went under one seed.
#[derive(Debug, Serialize)]
pub struct Sample {
    pub seed: u64,
    pub gold_resolves: bool,
    pub passes_without_fix: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Findings {
    pub instance_id: String,
    /// Where the samples were taken.
    pub backend: Option<String>,
    /// Under seed 0, as a default run has it. Each of the three is null if it could not be found out.
    pub gold_fails: Option<bool>,
    pub passes_without_fix: Option<bool>,
    pub varies_with_seed: Option<bool>,
    pub samples: Vec<Sample>,
    /// The expected tests that did not pass with gold, under any seed.
    pub failing_with_gold: BTreeSet<String>,
    /// What one run of the tests is expected to take in the sandbox, if it runs there.
    pub seconds: Option<f64>,
    /// Why the task could not be examined in full.
    pub error: Option<String>,
}

/// Runs gold and the unpatched tree under seed 0, unless calibration has done so, and then under `1..=seeds`.
pub async fn examine(
    driver: &Driver,
    tasks: &[Arc<LoadedTask>],
    seeds: u64,
    remeasure: bool,
    options: &Options,
) -> Result<Vec<Findings>> {
    batch::check(tasks, options)?;
    let mut audited = calibrate_all(driver, tasks, None, remeasure, options).await?;
    audited.retain(|audited| !matches!(audited.loaded.route(), Route::Nowhere));
    if audited.len() < tasks.len() {
        driver.events.notice(&format!("Leaving out {} with no tests.", counted(tasks.len() - audited.len(), "task")));
    }
    let mut tasks: Vec<_> = audited.iter().map(|audited| (&audited.loaded, Findings::of(audited))).collect();
    for seed in 0..=seeds {
        let is_due = |findings: &Findings| findings.error.is_none() && findings.samples.len() as u64 == seed;
        let due: Vec<_> = tasks.iter_mut().filter(|(_, findings)| is_due(findings)).collect();
        if due.is_empty() {
            continue;
        }
        driver.events.notice(&format!("Seed {seed}: running gold and the unpatched tree."));
        let outcomes = grade(driver, due.iter().map(|(loaded, _)| *loaded), seed, options).await?;
        for (_, findings) in due {
            let of = |model: &str| outcomes.get(&(findings.instance_id.clone(), model.to_owned()));
            if let Some((gold, no_fix)) = of(GOLD).zip(of(NO_FIX)) {
                findings.add(seed, gold, no_fix);
            }
        }
    }
    Ok(tasks.into_iter().map(|(loaded, findings)| findings.concluded(loaded)).collect())
}

/// The outcomes by task and model. Their logs are not kept; the sandbox's cache is what lets an audit resume.
async fn grade(
    driver: &Driver,
    tasks: impl Iterator<Item = &Arc<LoadedTask>>,
    seed: u64,
    options: &Options,
) -> Result<HashMap<(String, String), Outcome>> {
    let job = |loaded: &Arc<LoadedTask>, model: &str, patch: &str| Job {
        loaded: loaded.clone(),
        model: model.to_owned(),
        answer_id: "1".to_owned(),
        patch: AnswerSource::Given(patch.into()),
    };
    let jobs: Vec<_> = tasks.flat_map(|it| [job(it, GOLD, &it.task.patch), job(it, NO_FIX, NO_FIX_PATCH)]).collect();
    let conditions = Conditions { seed, ..Conditions::default() };
    let (options, scratch) = (Options { timeout: TIMEOUT, conditions, ..options.clone() }, tempfile::tempdir()?);
    let outcomes = batch::grade_all(driver, &RunFolder::open(scratch.path(), "audit")?, &jobs, &options, 0).await?;
    Ok(outcomes.into_iter().map(|outcome| ((outcome.instance_id.clone(), outcome.model.clone()), outcome)).collect())
}

/// The sound tasks that run in the sandbox, in the form that `-i @FILE` reads.
pub fn trusted_list(tasks: &[Findings], seeds: u16) -> String {
    let line =
        |task: &Findings| Some(format!("{}  # {:.1}\n", task.instance_id, task.seconds.filter(|_| task.is_sound())?));
    let head = format!(
        "# Under seeds 0 to {seeds}, gold resolves each task and the unpatched tree does not. Its cost is in seconds.\n"
    );
    head + &String::from_iter(tasks.iter().filter_map(line))
}

impl Findings {
    pub fn is_sound(&self) -> bool {
        self.error.is_none() && self.samples.iter().all(|sample| sample.gold_resolves && !sample.passes_without_fix)
    }

    fn of(Audited { loaded, fault }: &Audited) -> Self {
        let error = fault.as_ref().map(|fault| fault.message.clone());
        let mut findings = Self { instance_id: loaded.task.instance_id.clone(), error, ..Self::default() };
        if let Route::Sandbox(calibration) = loaded.route() {
            findings.backend = Some(BackendKind::Wasm.name().to_owned());
            findings.seconds = Some((loaded.cost() * 10.0).round() / 10.0);
            let passes_without_fix = calibration.passes_without_fix;
            findings.samples.push(Sample { seed: 0, gold_resolves: true, passes_without_fix });
        }
        findings
    }

    fn add(&mut self, seed: u64, gold: &Outcome, no_fix: &Outcome) {
        // Where gold fails, other answers get no verdict, and that is a finding and no trouble.
        let needed = if gold.resolved { no_fix } else { gold };
        if needed.backend.is_none() || needed.has_reason(Reason::NeedsNetwork) {
            self.error.clone_from(&needed.message);
            return;
        }
        self.backend = self.backend.take().or_else(|| gold.backend.clone());
        self.failing_with_gold.extend(failing_tests(gold).map(str::to_owned));
        self.samples.push(Sample { seed, gold_resolves: gold.resolved, passes_without_fix: no_fix.resolved });
    }

    fn concluded(mut self, loaded: &LoadedTask) -> Self {
        // With no container to ask, the sandbox's failure is all that is known. The error says what it may lack.
        if let (true, Some(calibration)) = (self.samples.is_empty(), loaded.calibration()) {
            let (gold_resolves, passes_without_fix) = (calibration.gold_resolves, calibration.passes_without_fix);
            self.backend = Some(BackendKind::Wasm.name().to_owned());
            self.samples.push(Sample { seed: 0, gold_resolves, passes_without_fix });
        }
        let Some((first, others)) = self.samples.split_first() else { return self };
        let verdicts = |sample: &Sample| (sample.gold_resolves, sample.passes_without_fix);
        (self.gold_fails, self.passes_without_fix) = (Some(!first.gold_resolves), Some(first.passes_without_fix));
        self.varies_with_seed = (!others.is_empty()).then(|| others.iter().any(|it| verdicts(it) != verdicts(first)));
        self
    }
}
