//! The files that sum up a whole run, as each benchmark's own harness writes them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::family;
use crate::report::official::{Submission, Summary};
use crate::run::{self, Outcome, RunFolder};

pub struct Summaries<'a> {
    pub folder: &'a RunFolder,
    pub run_id: &'a str,
    /// Where SWE-bench's go. Those of another family go in the run's folder.
    pub dir: &'a Path,
    pub of_family: bool,
}

impl Summaries<'_> {
    /// Gives each file's path and closing lines.
    pub fn write(
        &self,
        selected: &[&str],
        submissions: &[Submission],
        outcomes: &[Outcome],
    ) -> Result<Vec<(PathBuf, String)>> {
        if self.of_family {
            let paths = family::write_official(self.folder, outcomes)?;
            return Ok(paths.into_iter().map(|path| (path, String::new())).collect());
        }
        // A summary has room for one answer to a task. Only where models meet on a task does each need its own.
        let tasks: HashSet<_> = submissions.iter().map(|submission| submission.instance_id).collect();
        let only_model = submissions.first().filter(|_| tasks.len() == submissions.len()).map(|first| first.model);
        let mut by_model = BTreeMap::<_, Vec<_>>::new();
        for submission in submissions {
            by_model.entry(only_model.unwrap_or(submission.model)).or_default().push(submission);
        }
        let dir =
            cap_std::fs::Dir::open_ambient_dir(self.dir, cap_std::ambient_authority()).context(self.dir.display())?;
        let write = |(model, submissions): (&str, Vec<_>)| {
            let summary = Summary::of(self.folder, selected, &submissions);
            let name = format!("{}.{}.json", run::file_name(model), self.run_id);
            let path = if self.dir == Path::new(".") { name.clone().into() } else { self.dir.join(&name) };
            dir.write(name, summary.json()).context(format_args!("writing {}", path.display()))?;
            Ok((path, summary.closing_lines()))
        };
        by_model.into_iter().map(write).collect()
    }
}
