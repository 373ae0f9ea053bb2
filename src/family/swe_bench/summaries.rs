//! The official harness's summary of a run, `<model>.<run-id>.json`.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::base::{Context, Result};
use crate::family::WholeRun;
use crate::results::official;
use crate::results::official::Summary;

pub fn write(run: &WholeRun<'_>) -> Result<Vec<(PathBuf, String)>> {
    let WholeRun { selected, submissions, .. } = *run;
    // A summary has room for one answer to a task. Only where models meet on a task does each need its own.
    let tasks: HashSet<_> = submissions.iter().map(|submission| submission.instance_id).collect();
    let only_model = submissions.first().filter(|_| tasks.len() == submissions.len()).map(|first| first.model);
    let mut by_model = BTreeMap::<_, Vec<_>>::new();
    for submission in submissions {
        by_model.entry(only_model.unwrap_or(submission.model)).or_default().push(submission);
    }
    let dir = cap_std::fs::Dir::open_ambient_dir(run.dir, cap_std::ambient_authority()).context(run.dir.display())?;
    let write = |(model, submissions): (&str, Vec<_>)| {
        let summary = Summary::of(run.folder, selected, &submissions);
        let name = official::summary_name(model, run.run_id);
        let path = if run.dir == Path::new(".") { name.clone().into() } else { run.dir.join(&name) };
        dir.write(name, summary.json()).context(format_args!("writing {}", path.display()))?;
        Ok((path, summary.closing_lines()))
    };
    by_model.into_iter().map(write).collect()
}
