//! Testing an answer in its task's image. It is blamed only for what gold does better there.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Marking, is_the_answers};
use crate::backend::{Execution, Plan, Script, TimeLimit};
use crate::family::{Family, Judged, Tested};
use crate::report::official;
use crate::run::{Fault, Reason, Timeout, Trial, blame};

/// What the gold answer did in the task's image.
pub(crate) struct Gold {
    passing: BTreeSet<String>,
    fault: Option<Fault>,
}

impl Gold {
    fn of(trial: &Trial, fault: Option<Fault>) -> Self {
        let tests = trial.verdict.fail_to_pass.success.iter().chain(&trial.verdict.pass_to_pass.success);
        Self { passing: tests.cloned().collect(), fault }
    }
}

impl Marking<'_> {
    pub(super) async fn test_in_container(
        &mut self,
        benchmark: &dyn Tested,
        patch: &str,
    ) -> Result<(Trial, Option<Fault>), Fault> {
        let (case, task) = (&self.job.case, &self.job.case.task);
        let timeout = match self.options.timeout {
            Timeout::Seconds(seconds) if seconds != Timeout::OFFICIAL_SECONDS => {
                Some(Duration::from_secs(seconds.into()))
            }
            _ => None,
        };
        let is_gold = patch == task.patch;
        let plan = benchmark.plan(task, Some(patch).filter(|_| !is_gold), timeout)?;
        self.graded.files.push((official::EVAL_SCRIPT, plan.0.text.clone()));
        let (trial, fault) = self.judged(benchmark, plan).await?;
        let has_gold = !task.patch.is_empty() || matches!(self.family, Family::Engineering(_));
        let is_to_be_checked =
            |fault: &Fault| is_the_answers(fault) && (is_gold || fault.reason != Reason::PatchDidNotApply);
        if !has_gold || !fault.as_ref().is_some_and(is_to_be_checked) {
            return Ok((trial, fault));
        }

        let check = async || {
            if is_gold && timeout.is_none() {
                return Ok::<_, Fault>(Gold::of(&trial, fault.clone()));
            }
            let (trial, fault) = self.judged(benchmark, benchmark.plan(task, None, None)?).await?;
            match fault {
                Some(trouble) if !is_the_answers(&trouble) => Err(trouble),
                fault => Ok(Gold::of(&trial, fault)),
            }
        };
        let mut failing = trial.verdict.fail_to_pass.failure.iter().chain(&trial.verdict.pass_to_pass.failure);
        let excuse = match case.container_gold.get_or_try_init(check).await {
            Ok(gold) => gold.fault.clone().filter(|_| !failing.any(|test| gold.passing.contains(test))),
            Err(trouble) => Some(trouble),
        };
        let excused = excuse.map(|Fault { message, .. }| {
            let image = task.image.as_deref().unwrap_or_default();
            let message = format!(
                "the gold patch fails in {image} too: {message}; mend the image or its scripts, or if the tests need \
                 the network pass --allow-network"
            );
            Fault::new(Reason::EnvironmentBroken, message)
        });
        Ok((trial, excused.or(fault)))
    }

    async fn judged(&self, benchmark: &dyn Tested, plan: (Script, Duration)) -> Result<(Trial, Option<Fault>), Fault> {
        let backend = self.containers().await.map_err(|why| Fault::new(Reason::NeedsContainer, why))?;
        let (execution, elapsed) = self.execute(plan).await?;
        let Judged { log, verdict } = benchmark.judge(&self.job.case.task, &execution);
        let trial =
            Trial { tree: None, backend, execution, log, verdict: verdict.clone().unwrap_or_default(), elapsed };
        let fault = verdict.err().or_else(|| blame::fault(&trial, &BTreeSet::new()));
        Ok((trial, fault))
    }

    pub(super) async fn execute(&self, (script, limit): (Script, Duration)) -> Result<(Execution, Duration), Fault> {
        let (limit, conditions) = (TimeLimit::Official(limit), self.options.conditions);
        self.bench.execute(&Plan { script, guest: None, limit, conditions }).await
    }
}
