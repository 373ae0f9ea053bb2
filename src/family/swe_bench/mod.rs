//! SWE-bench, by the rules of swebench 5.0.2.

mod container;
pub mod record;
mod script;
mod summaries;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::{Family, LoadOptions, Patched, Rules, TaskKey, TestRun, Trail, Venue, WholeRun};
use crate::backend::{Ending, Execution, Form, Needs, Work};
use crate::base::text::{escape_controls, some_of};
use crate::base::{Error, Result, blocking};
use crate::env::Environment;
use crate::judge::tamper::diff::test_patch_paths;
use crate::judge::witness::Watch;
use crate::judge::{self, Parser};
use crate::patch;
use crate::records::json::Fields;
use crate::results::official;
use crate::task::{Fault, Options, Reason, StatedEnvironment, Task, TimeLimit, flag};
use crate::tree::Tree;

pub struct SweBench;

impl Family for SweBench {
    fn columns(&self) -> &'static [&'static str] {
        &record::FIELDS
    }

    fn owns(&self, _: &Fields) -> bool {
        true
    }

    fn read_task(&self, key: Option<String>, record: &mut Fields, _: &LoadOptions) -> Result<Arc<dyn Rules>, String> {
        record::task(key, record).map(rules)
    }

    fn summaries(&self, run: &WholeRun<'_>) -> Result<Vec<(PathBuf, String)>> {
        let is_anothers = run.selected.iter().any(|id| run.catalogue.get(id).is_some());
        if is_anothers { Ok(Vec::new()) } else { summaries::write(run) }
    }
}

pub fn rules(task: Task) -> Arc<dyn Rules> {
    Arc::new(SweBenchTask { environment: Environment::of(&task), task: Arc::new(task) })
}

struct SweBenchTask {
    task: Arc<Task>,
    /// A record that brings its own image and script needs none.
    environment: Result<Environment>,
}

impl SweBenchTask {
    fn log_parser(&self) -> Result<Parser, Fault> {
        let Task { image, eval_script, log_parser, .. } = &*self.task;
        let invalid = |why: String| Fault::new(Reason::InvalidTask, why);
        match (&self.environment, image.as_ref().and(eval_script.as_ref()).and(log_parser.as_deref())) {
            (Ok(environment), _) => Ok(environment.parser),
            (Err(_), Some(name)) => Parser::named(name).ok_or_else(|| {
                invalid(format!("log_parser {name:?} is unknown; docs/how-it-works/judging.md lists the parsers"))
            }),
            (Err(why), None) => Err(invalid(format!("{why}, or an `image`, an `eval_script` and a `log_parser`"))),
        }
    }

    /// From a run and its log to its results.
    fn judging(&self) -> Result<impl FnOnce(Execution, String) -> TestRun + use<>, Fault> {
        let (task, parser) = (self.task.clone(), self.log_parser()?);
        let ignores_status = self.environment.as_ref().is_ok_and(|environment| environment.spec.ignores_exit_status);
        Ok(move |execution, log: String| {
            let log = if ignores_status { judge::without_exit_status(&log) } else { log };
            let results = judge::judge(&task, parser, &log);
            TestRun { cause: judge::cause(parser, &log, &results), ..TestRun::new(execution, log, Ok(results)) }
        })
    }
}

#[async_trait::async_trait]
impl Rules for SweBenchTask {
    fn task(&self) -> &Arc<Task> {
        &self.task
    }

    fn key(&self) -> TaskKey {
        TaskKey::of(&self.task)
    }

    fn needs(&self) -> Result<Option<Needs>, String> {
        if let Err(Error::Input(why)) = &self.environment {
            return Err(why.clone());
        }
        let environment = self.environment.clone().map_err(|error| error.to_string());
        Ok(Some(Needs { task: self.task.clone(), environment, may_build_image: true }))
    }

    fn record(&self) -> Value {
        let task = &self.task;
        let mut record = json!({
            "instance_id": task.instance_id,
            "repo": task.repo,
            "version": task.version,
            "base_commit": task.base_commit,
            "patch": task.patch,
            "test_patch": task.test_patch,
            "problem_statement": task.problem_statement,
            "FAIL_TO_PASS": task.fail_to_pass,
            "PASS_TO_PASS": task.pass_to_pass,
            "created_at": task.created_at,
            "difficulty": task.difficulty,
            "image": task.image,
            "eval_script": task.eval_script,
            "log_parser": task.log_parser,
            "eval_type": if task.fail_only { "fail_only" } else { "pass_and_fail" },
            "environment": task.environment,
            "python": self.environment.as_ref().ok().map(|environment| environment.python.to_string()),
        });
        if let Some(columns) = record.as_object_mut().filter(|_| !task.bug.is_empty()) {
            columns.retain(|name, _| {
                !["test_patch", "image", "eval_script", "eval_type", "difficulty"].contains(&name.as_str())
            });
            columns.extend([("patch".into(), json!(task.bug)), ("image_name".into(), json!(task.image))]);
        }
        record
    }

    fn parser(&self) -> Option<Parser> {
        self.log_parser().ok()
    }

    fn check_options(&self, _: &Options) -> Result<()> {
        Ok(())
    }

    async fn fetch(&self, at: Venue<'_>) -> Result<(), Fault> {
        self.source(at).await?;
        self.wheels(at).await.map(drop)
    }

    async fn source(&self, at: Venue<'_>) -> Result<Tree, Fault> {
        self.log_parser()?;
        let Ok(environment) = self.environment.clone() else { return container::tree_of_image(at).await };
        let (store, task) = (at.store.clone(), self.task.clone());
        blocking(move || environment.checkout(&store, &task)).await.map_err(|error| match error {
            Error::Input(why) if !self.task.bug.is_empty() => Fault::new(Reason::InvalidTask, why),
            other => other.into(),
        })
    }

    /// A patch that the official chain accepts is never repaired, so `--repair` changes no other verdict.
    async fn apply(&self, answer: &[u8], repair: bool, at: Venue<'_>, trail: &mut Trail) -> Result<Patched, Fault> {
        let (tree, diff, most_bytes) = (self.source(at).await?, answer.to_owned(), at.terms.conditions.limits.patch);
        let (start, source) = (Instant::now(), tree.clone());
        let attempt = blocking(move || {
            Ok(match patch::apply_within(&tree, &diff, most_bytes)? {
                Ok(applied) => Ok(applied),
                Err(rejection) => Err((rejection.to_string(), patch::rescue(&tree, &diff, most_bytes)?)),
            })
        });
        let attempt = attempt.await?;
        trail.spent += start.elapsed();
        let applied = match attempt {
            Ok(applied) => applied,
            Err((why, Some(rescued))) if repair => {
                trail.notes.push(format!("Repaired ({}), since as given: {why}", rescued.repairs.join(", ")));
                [flag::REPAIRED].into_iter().chain(rescued.repairs).for_each(|code| trail.flag(code));
                trail.files.push((official::REPAIRED_PATCH, rescued.diff));
                rescued.applied
            }
            Err((why, rescued)) => {
                trail.notes.push(format!("{}:\n{why}", official::PATCH_FAILED));
                trail.flags.extend(rescued.map(|_| flag::REPAIRABLE.to_owned()));
                return Err(Fault::new(Reason::PatchDidNotApply, format!("the patch does not apply: {why}")));
            }
        };
        trail.notes.push(format!("{}:\n{}", official::PATCH_APPLIED, applied.method));
        if !applied.warnings.is_empty() {
            trail.flag(flag::PATCH_WARNINGS);
            trail.notes.extend(applied.warnings.iter().map(|warning| format!("Warning: {warning}")));
        }
        note_discarded_edits(&self.task, &source, &applied.tree, trail)?;
        let ours = || Some(script::eval_script(self.environment.as_ref().ok()?, &self.task));
        trail
            .files
            .extend(self.task.eval_script.clone().or_else(ours).map(|script| (official::EVAL_SCRIPT, script.into())));
        Ok(Patched::Tree(applied.tree))
    }

    async fn test(&self, patched: &Patched, at: Venue<'_>) -> Result<TestRun, Fault> {
        let (task, parser, tree) = (self.task.clone(), self.log_parser()?, patched.tree()?.clone());
        if at.on.about().form == Form::Script {
            return self.test_in_image(tree, at).await;
        }
        let mut run = at.on.install(with_test_patch(&task, tree, Reason::BlocksTestPatch).await?).await?;
        run.watch = Some(Watch::of(parser, task.expected(), test_patch_paths(&task)));
        let (command, limit, judged) = (run.command.join(" "), at.terms.limit, self.judging()?);
        let execution = at.run(Work::Command(run), Vec::new()).await?;
        let judging = blocking(move || {
            let status = if let Ending::Exited(status) = execution.ending { Some(status) } else { None };
            let log = judge::frame(&command, &execution.output, status) + &closing(&execution.ending, limit);
            Ok(judged(execution, log))
        });
        Ok(judging.await?)
    }

    /// Names the fields that are kept, so that one added to `Task` is hidden too. `eval_script` holds the test patch.
    fn blind(&self, test_file: Option<&str>) -> Option<Arc<dyn Rules>> {
        let Task {
            instance_id,
            repo,
            version,
            base_commit,
            problem_statement,
            image,
            log_parser,
            environment,
            bug,
            ..
        } = Task::clone(&self.task);
        let environment = environment.map(|stated| StatedEnvironment { test_files: Vec::new(), ..stated });
        // An environment runs the files that a task's test patch names, so this one names one and changes nothing.
        let test_patch = test_file.map(|file| format!("diff --git a/{file} b/{file}\n")).unwrap_or_default();
        let open = Task { instance_id, repo, version, base_commit, problem_statement, test_patch, ..Task::default() };
        Some(rules(Task { image, log_parser, environment, bug, ..open }))
    }

    async fn run_blind(&self, tree: &Tree, at: Venue<'_>) -> Result<Execution, Fault> {
        match at.on.about().form {
            Form::Command => at.run(Work::Command(at.on.install(tree.clone()).await?), Vec::new()).await,
            Form::Script => Ok(self.run_in_image(&self.source(at).await?, tree, false, at).await?.0),
        }
    }
}

/// `tree` with the files of the task's test patch put back, and that patch applied. If it does not, `reason` is why.
pub async fn with_test_patch(task: &Arc<Task>, mut tree: Tree, reason: Reason) -> Result<Tree, Fault> {
    if !task.bug.is_empty() {
        let edited = test_patch_paths(task).into_iter().filter(|path| tree.edits().contains_key(path.as_bytes()));
        Vec::from_iter(edited).into_iter().try_for_each(|path| tree.set(path, tree.pristine().get(path)?))?;
        return Ok(tree);
    }
    let task = task.clone();
    let applied = blocking(move || patch::apply_tests(&tree, &task.test_patch)).await?;
    applied.map_err(|why| Fault::new(reason, format!("the test patch does not apply: {why}")))
}

fn note_discarded_edits(task: &Task, source: &Tree, patched: &Tree, trail: &mut Trail) -> Result<()> {
    let mut edited = Vec::new();
    for path in test_patch_paths(task).into_iter().filter(|path| patched.edits().contains_key(path.as_bytes())) {
        edited.extend((patched.get(path)? != source.get(path)?).then_some(path));
    }
    if !edited.is_empty() {
        let files = escape_controls(&some_of(edited, 3));
        trail.flag(flag::TEST_EDITS_DISCARDED);
        trail.notes.push(format!("Discarded the edits to {files}, which the task's own tests replace"));
        trail.remarks.push(format!("the patch's edits to {files} were discarded"));
    }
    Ok(())
}

/// What the official harness adds to the log of a run that it stopped.
fn closing(ending: &Ending, limit: TimeLimit) -> String {
    match ending {
        Ending::Exited(_) => String::new(),
        Ending::Limit(name) => format!("\n\nStopped at a limit: {name}."),
        _ => format!("\n\nTimeout error: {} seconds exceeded.", limit.duration().as_secs()),
    }
}
