//! `swegrade list`: a dataset's tasks, where each would run, and the answers read for them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::evaluation::Answers;
use super::selection::Selection;
use super::session::Session;
use super::{Globals, Status, print, say};
use crate::answer::Answer;
use crate::error::Result;
use crate::report::terminal::{columns, counted, duration, inert, some_of};
use crate::run::{BackendKind, Case, Route};

const EXAMPLES: &str = "\
Examples:
  swegrade list sample
  swegrade list verified --only oci --json        The tasks that need a container, and why
  swegrade list verified -p predictions.jsonl     Check how a predictions file is read";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Also show the answers in this file or folder
    #[arg(short, long, value_name = "FILE")]
    predictions: Option<PathBuf>,
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let session = Session::new(globals, false)?;
    let (store, events) = (session.store.clone(), session.events.clone());
    let dataset = args.selection.load(&store)?;
    let given = args.predictions.map(|path| Answers::at(path).read(&dataset.tasks, &events)).transpose()?.flatten();
    let mut by_task = HashMap::<_, Vec<_>>::new();
    for answer in given.iter().flatten() {
        by_task.entry(answer.instance_id.as_str()).or_default().push(answer);
    }
    let answered: Option<HashSet<_>> = given.as_ref().map(|_| by_task.keys().copied().collect());
    let cases = args.selection.choose(&store, &dataset.tasks, answered.as_ref())?;
    let answers_to = |case: &Case| {
        given.as_ref().map(|_| by_task.get(case.task.instance_id.as_str()).map_or(&[][..], Vec::as_slice))
    };

    if globals.json {
        print(&cases.iter().map(|case| format!("{}\n", whole(case, answers_to(case)))).collect::<String>())?;
    } else {
        let heads = ["TASK", "VERSION", "PYTHON", "TESTS", "BACKEND", "COST"].into_iter();
        let mut rows = vec![heads.chain(given.as_ref().map(|_| "ANSWERS")).map(str::to_owned).collect()];
        rows.extend(cases.iter().map(|case| row(case, answers_to(case))));
        print(&columns(&rows))?;
    }
    let routed = |backend| cases.iter().filter(|case| case.route().backend() == backend).count();
    say(&format!(
        "{}: {} on wasm, {} for a container, {} to be calibrated on first use.",
        counted(cases.len(), "task"),
        routed(Some(BackendKind::Wasm)),
        routed(Some(BackendKind::Oci)),
        routed(None)
    ));
    if given.is_some() {
        let answers = cases.iter().filter_map(|case| answers_to(case)).map(<[_]>::len).sum();
        say(&format!("{} for them.", counted(answers, "answer")));
    }
    let elsewhere: Vec<_> = cases.iter().filter(|it| it.route().backend() == Some(BackendKind::Oci)).cloned().collect();
    if elsewhere.is_empty() {
        return Ok(Status::Done);
    }
    session.run(async { Ok(super::containers::outlook(&session.bench(None, false)?, &elsewhere).await) }, |outlook| {
        say(&inert(&outlook.unwrap_or_else(|remedy| format!("Containers cannot be run: {remedy}."))));
        Ok(Status::Done)
    })
}

fn row(case: &Case, answers: Option<&[&Answer]>) -> Vec<String> {
    let (task, route) = (&case.task, case.route());
    let mut row = vec![
        task.instance_id.clone(),
        task.version.clone(),
        case.environment().map_or_else(|| "?".to_owned(), |environment| environment.python.to_string()),
        format!("{}+{}", task.fail_to_pass.len(), task.pass_to_pass.len()),
        route.backend().map_or("?", BackendKind::name).to_owned(),
        if matches!(route, Route::Wasm(_)) { duration(case.cost()) } else { "-".to_owned() },
    ];
    let describe = |answer: &&Answer| match answer.patch.lines().count() {
        0 => format!("{} (empty)", answer.model),
        lines => format!("{} ({})", answer.model, counted(lines, "line")),
    };
    row.extend(
        answers.map(|all| if all.is_empty() { "none".to_owned() } else { some_of(all.iter().map(describe), 6) }),
    );
    row
}

/// The record under its official keys, so that the output is a dataset too, and what is known about it.
fn whole(case: &Case, answers: Option<&[&Answer]>) -> Value {
    let (task, route) = (&case.task, case.route());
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
        "python": case.environment().map(|environment| environment.python.to_string()),
        "backend": route.backend().map(BackendKind::name),
        "lacks": route.lacks(),
    });
    if let Some(family) = &task.family {
        record = family.record(task);
        (record["backend"], record["lacks"]) = (json!(route.backend().map(BackendKind::name)), json!(route.lacks()));
    }
    if let Some(answers) = answers {
        let official = |it: &&Answer| json!({ "model_name_or_path": it.model, "model_patch": it.patch });
        record["answers"] = answers.iter().map(official).collect();
    }
    record
}
