//! SWE-bench Pro.

pub(super) mod container;
pub(super) mod record;
mod sandbox;
mod scripts;

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use self::scripts::Scripts;
use super::{Breakdown, Count, Family, LoadOptions, Patched, Rules, TaskKey, TestRun, Trail, Venue, WholeRun};
use crate::backend::{Form, Needs};
use crate::base::{Error, Result, blocking};
use crate::env::Environment;
use crate::records::json::{Fields, Node};
use crate::results::official;
use crate::store;
use crate::task::{Facts, Fault, Task};
use crate::tree::Tree;

const NO_SCRIPTS: &str = "SWE-bench Pro's tasks are graded by scripts that are not in its records; clone \
    scaleapi/SWE-bench_Pro-os, and pass its run_scripts folder as --scripts-dir";

pub struct Pro;

impl Family for Pro {
    fn columns(&self) -> &'static [&'static str] {
        &record::COLUMNS
    }

    fn owns(&self, record: &Fields) -> bool {
        record.has("before_repo_set_cmd")
            || record.has("selected_test_files_to_run")
            || (record.has("docker_image") && record.has("repo_language"))
    }

    fn read_task(
        &self,
        key: Option<String>,
        record: &mut Fields,
        with: &LoadOptions,
    ) -> Result<Arc<dyn Rules>, String> {
        Ok(Arc::new(record::read(key, record, with)?))
    }

    fn check_dataset(&self, name: &str, own: &[&Task], with: &LoadOptions) -> Result<()> {
        let Some(named) = &with.scripts_dir else { return Ok(()) };
        let Some(first) = own.first() else {
            return Err(Error::input(format!("--scripts-dir is for SWE-bench Pro, which {name} is not; drop it")));
        };
        if own.iter().any(|task| scripts::folder(named).join(&task.instance_id).is_dir()) {
            return Ok(());
        }
        Err(Error::input(format!(
            "{} has a folder for none of the tasks, such as {}; pass the run_scripts folder of \
             scaleapi/SWE-bench_Pro-os as --scripts-dir",
            named.display(),
            first.instance_id
        )))
    }

    fn adapt_answer(&self, members: &mut [(String, Node)]) {
        super::predictions::rename(members, "prefix", "model_name_or_path");
    }

    /// The format has room for one answer to a task, which is the first.
    fn summaries(&self, run: &WholeRun<'_>) -> Result<Vec<(PathBuf, String)>> {
        run.write_for_each_model("eval_results.json", |outcomes| {
            let firsts = outcomes.iter().filter(|outcome| outcome.facts.language.is_some() && outcome.answer_id == "1");
            let verdicts: Vec<_> = firsts.map(|outcome| (outcome.instance_id.clone(), outcome.resolved)).collect();
            Ok((!verdicts.is_empty()).then(|| format!("{:#}\n", Value::from_iter(verdicts))))
        })
    }

    fn headlines(&self, breakdown: &Breakdown) -> Vec<String> {
        let total = |part: fn(&Count) -> usize| breakdown.by_language.values().map(part).sum();
        let (resolved, submitted, all) = (total(|it| it.resolved), total(|it| it.submitted), total(|it| it.all));
        let [of_submitted, of_all] = [submitted, all].map(|of| Count { resolved, ..Count::default() }.share(of));
        Vec::from_iter((all > 0).then(|| {
            format!(
                "SWE-bench Pro: {resolved} of {submitted} submitted ({of_submitted}), as its own script divides; \
                 {resolved} of all {all} ({of_all}). These are tasks of V1."
            )
        }))
    }
}

pub struct ProTask {
    task: Arc<Task>,
    language: String,
    /// What the run script is given: files, or for Go the names of tests.
    selection: Vec<String>,
    /// The shell line that puts the hidden tests in place.
    checkout_tests: String,
    /// `None` if no folder is named; an error if the task's are not in it.
    scripts: Option<Result<Scripts, String>>,
}

impl ProTask {
    fn scripts(&self) -> Result<&Scripts> {
        self.scripts.as_ref().ok_or_else(|| Error::input(NO_SCRIPTS))?.as_ref().map_err(Error::input)
    }
}

#[async_trait::async_trait]
impl Rules for ProTask {
    fn task(&self) -> &Arc<Task> {
        &self.task
    }

    fn key(&self) -> TaskKey {
        TaskKey::with(&self.task, json!([self.selection, self.checkout_tests, self.scripts]), &self.facts())
    }

    fn needs(&self) -> Result<Option<Needs>, String> {
        let recipe = self.scripts().map_err(|error| error.to_string())?.recipe.as_ref().map_err(Clone::clone);
        let environment = recipe.and_then(|_| Environment::of(&self.task).map_err(|error| error.to_string()));
        Ok(Some(Needs { task: self.task.clone(), environment, may_build_image: false }))
    }

    fn record(&self) -> Value {
        let task = &self.task;
        json!({
            "instance_id": task.instance_id,
            "repo": task.repo,
            "repo_language": self.language,
            "base_commit": task.base_commit,
            "patch": task.patch,
            "test_patch": task.test_patch,
            "problem_statement": task.problem_statement,
            "fail_to_pass": task.fail_to_pass,
            "pass_to_pass": task.pass_to_pass,
            "selected_test_files_to_run": self.selection,
            "before_repo_set_cmd": self.checkout_tests,
            "image": task.image,
        })
    }

    fn facts(&self) -> Facts {
        Facts { language: Some(self.language.clone()), ..Facts::default() }
    }

    fn check_supplied(&self) -> Result<()> {
        self.scripts.as_ref().map(drop).ok_or_else(|| Error::input(NO_SCRIPTS))
    }

    async fn source(&self, at: Venue<'_>) -> Result<Tree, Fault> {
        let (store, task) = (at.store.clone(), self.task.clone());
        Ok(blocking(move || Tree::open(store::commit_source(&store, &task.repo, &task.base_commit)?)).await?)
    }

    async fn apply(&self, answer: &[u8], _: bool, at: Venue<'_>, trail: &mut Trail) -> Result<Patched, Fault> {
        let diff = container::without_binary_files(answer);
        if at.on.about().form == Form::Script {
            return Ok(Patched::Text(diff));
        }
        let tree = sandbox::apply(self.source(at).await?, diff, at.terms.conditions.limits.patch).await?;
        trail.notes.push(official::PATCH_APPLIED.to_owned());
        Ok(Patched::Tree(tree))
    }

    /// Some copies of the dataset leave the patches out.
    fn without_gold(&self) -> Result<Option<Patched>, Fault> {
        Ok(None)
    }

    async fn test(&self, patched: &Patched, at: Venue<'_>) -> Result<TestRun, Fault> {
        match patched {
            Patched::Text(diff) => self.test_in_image(diff, at).await,
            _ => self.test_by_recipe(patched.tree()?, at).await,
        }
    }
}
