//! `swegrade list`: a dataset's tasks, where each would run, and the answers read for them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use bstr::ByteSlice;
use serde_json::{Value, json};

use super::filter::FilterFlags;
use super::session::Session;
use super::{Globals, Status, print, say};
use crate::base::Result;
use crate::base::text::{columns, counted, duration, escape_controls, json_line, some_of};
use crate::grade::LoadedTask;
use crate::task::{Answer, BackendKind, Options};
use crate::workflow::batch::Answers;
use crate::workflow::fetch::outlook;
use crate::workflow::{Driver, TaskFilter};

const EXAMPLES: &str = "\
Examples:
  swegrade list sample
  swegrade list verified --only oci --json        The tasks that need a container, and why
  swegrade list verified -p predictions.jsonl     Check how a predictions file is read";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: FilterFlags,
    /// Also show the answers in this file or folder
    #[arg(short, long, value_name = "FILE")]
    predictions: Option<PathBuf>,
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let session = Session::new(globals, false)?;
    let (Driver { pipeline, events }, filter) = (session.driver(None)?, TaskFilter::from(args.selection));
    let dataset = filter.load(&pipeline.store)?;
    let given = args.predictions.map(|path| Answers::at(path).read(&dataset, &filter.instances, &events));
    let given = given.transpose()?.flatten().map(|read| read.answers);
    let mut by_task = HashMap::<_, Vec<_>>::new();
    for answer in given.iter().flatten() {
        by_task.entry(answer.instance_id.as_str()).or_default().push(answer);
    }
    let answered: Option<HashSet<_>> = given.as_ref().map(|_| by_task.keys().copied().collect());
    let tasks = filter.choose(&dataset, answered.as_ref(), |rules| pipeline.load(rules))?;
    let answers_to = |loaded: &LoadedTask| {
        given.as_ref().map(|_| by_task.get(loaded.task.instance_id.as_str()).map_or(&[][..], Vec::as_slice))
    };

    if globals.json {
        print(&tasks.iter().map(|loaded| json_line(&whole(loaded, answers_to(loaded)))).collect::<Result<String>>()?)?;
    } else {
        let heads = ["TASK", "VERSION", "PYTHON", "TESTS", "BACKEND", "COST"].into_iter();
        let mut rows = vec![heads.chain(given.as_ref().map(|_| "ANSWERS")).map(str::to_owned).collect()];
        rows.extend(tasks.iter().map(|loaded| row(loaded, answers_to(loaded))));
        print(&columns(&rows))?;
    }
    let routed = |backend| tasks.iter().filter(|loaded| loaded.route().backend() == backend).count();
    say(&format!(
        "{}: {} on wasm, {} for a container, {} to be calibrated on first use.",
        counted(tasks.len(), "task"),
        routed(Some(BackendKind::Wasm)),
        routed(Some(BackendKind::Oci)),
        routed(None)
    ));
    if given.is_some() {
        let answers = tasks.iter().filter_map(|loaded| answers_to(loaded)).map(<[_]>::len).sum();
        say(&format!("{} for them.", counted(answers, "answer")));
    }
    let elsewhere: Vec<_> =
        tasks.iter().filter(|it| it.route().backend() == Some(BackendKind::Oci)).map(AsRef::as_ref).collect();
    if elsewhere.is_empty() {
        return Ok(Status::Done);
    }
    session.run(async { Ok(outlook(&pipeline, elsewhere.into_iter(), &Options::default()).await) }, |outlook| {
        say(&escape_controls(&outlook.unwrap_or_else(|remedy| format!("Containers cannot be run: {remedy}."))));
        Ok(Status::Done)
    })
}

fn row(loaded: &LoadedTask, answers: Option<&[&Answer]>) -> Vec<String> {
    let (task, route) = (&loaded.task, loaded.route());
    let mut row = vec![
        task.instance_id.clone(),
        task.version.clone(),
        loaded.environment().map_or_else(|| "?".to_owned(), |environment| environment.python.to_string()),
        format!("{}+{}", task.fail_to_pass.len(), task.pass_to_pass.len()),
        route.backend().map_or("?", BackendKind::name).to_owned(),
        if loaded.uses_sandbox() && loaded.has_measured_cost() { duration(loaded.cost()) } else { "-".to_owned() },
    ];
    let describe = |answer: &&Answer| match answer.patch.lines().count() {
        0 if answer.flaw.is_some() => format!("{} (unreadable)", answer.model),
        0 => format!("{} (empty)", answer.model),
        lines => format!("{} ({})", answer.model, counted(lines, "line")),
    };
    row.extend(
        answers.map(|all| if all.is_empty() { "none".to_owned() } else { some_of(all.iter().map(describe), 6) }),
    );
    row
}

/// The record under its official keys, so that the output is a dataset too, and what is known about it.
fn whole(loaded: &LoadedTask, answers: Option<&[&Answer]>) -> Value {
    let (mut record, route) = (loaded.rules.record(), loaded.route());
    (record["backend"], record["lacks"]) = (json!(route.backend().map(BackendKind::name)), json!(route.lacks()));
    if let Some(answers) = answers {
        let official = |it: &&Answer| json!({ "model_name_or_path": it.model, "model_patch": it.patch.to_string() });
        record["answers"] = answers.iter().map(official).collect();
    }
    record
}
