//! Testing an answer to one of Pro's tasks in the sandbox.

use std::sync::Arc;
use std::time::Duration;

use super::Marking;
use crate::backend::{Conditions, Plan, TimeLimit};
use crate::error::Error;
use crate::family::Family;
use crate::family::pro::{Pro, without_binary_files};
use crate::patch::{self, Method};
use crate::report::official;
use crate::run::{Bench, Calibration, Case, Fault, Reason, Setting, Trial, blame, blocking};
use crate::tree::Tree;

const PARSER_LIMIT: TimeLimit = TimeLimit::Official(Duration::from_secs(600));

impl Marking<'_> {
    pub(super) async fn test_in_sandbox(
        &mut self,
        calibration: &Calibration,
        answer: &str,
        gold: Option<Trial>,
    ) -> Result<(Trial, Option<Fault>), Fault> {
        let (bench, case, conditions) = (self.bench, &self.job.case, self.options.conditions);
        let setting = case.setting.as_ref().map_err(Clone::clone)?;
        let (tree, diff) = (bench.checkout(case, setting).await?, without_binary_files(answer));
        let refused = |why| Fault::new(Reason::PatchDidNotApply, format!("the patch does not apply: {why}"));
        let tree = match blocking(move || patch::apply(&tree, &diff)).await? {
            Ok(applied) if applied.method == Method::GitApply => applied.tree,
            Ok(applied) => {
                return Err(refused(format!("Pro tries only `git apply`, and it needs `{}`", applied.method)));
            }
            Err(why) => return Err(refused(why.to_string())),
        };
        self.notes.push(official::PATCH_APPLIED.to_owned());
        let limit = self.options.timeout.limit(calibration.gold_ticks);
        let trial = match gold.filter(|gold| conditions == Conditions::default() && gold.stands_for(&tree, limit)) {
            Some(gold) => gold,
            None => trial(bench, case, setting, tree, limit, conditions).await?,
        };
        let fault = blame::fault(&trial, &calibration.gold_gaps);
        Ok((trial, fault))
    }
}

fn pro_of(case: &Case) -> Result<&Pro, Error> {
    match &case.task.family {
        Some(Family::Pro(pro)) => Ok(pro),
        _ => Err(Error::harness("the task has no tests that the sandbox can run")),
    }
}

/// Puts the hidden tests into `tree`, runs the selected ones, and has the task's own parser read their output.
pub(crate) async fn trial(
    bench: &Bench,
    case: &Arc<Case>,
    setting: &Arc<Setting>,
    tree: Tree,
    limit: TimeLimit,
    conditions: Conditions,
) -> Result<Trial, Fault> {
    let (fingerprint, shared) = (tree.fingerprint(), (bench.store.clone(), case.clone(), setting.clone()));
    let guest = blocking(move || {
        let (store, case, setting) = shared;
        Ok(match patch::apply_tests(&tree, &case.task.test_patch)? {
            Ok(tree) => Ok(pro_of(&case)?.tests_guest(&store, &case.task, &setting.environment, &tree)?),
            Err(why) => Err(Fault::new(Reason::BlocksTestPatch, format!("the test patch does not apply: {why}"))),
        })
    });
    let (pro, guest) = (pro_of(case)?, guest.await??);
    let (mut execution, testing) = bench.execute(&Plan::for_guest(guest.clone(), limit, conditions)).await?;
    let output = std::mem::take(&mut execution.output);
    let parser = Plan::for_guest(pro.parser_guest(&guest, &output)?, PARSER_LIMIT, Conditions::default());
    let (parsed, parsing) = bench.execute(&parser).await?;
    Ok(Trial {
        tree: Some(fingerprint),
        backend: bench.sandbox.name(),
        execution,
        log: output.to_string(),
        verdict: pro.judge_parsed(&case.task, &parsed.output),
        elapsed: testing + parsing,
    })
}
