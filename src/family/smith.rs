//! SWE-smith. A record's `patch` puts a bug into a sound tree, and its reverse is gold. The rest is as in SWE-bench.

use std::sync::{Arc, LazyLock, Mutex};

use super::swe_bench::{self, record};
use super::{Family, LoadOptions, Rules};
use crate::base::locked;
use crate::env::smith;
use crate::patch::write::reversed;
use crate::records::json::Fields;
use crate::records::{check_name, label};
use crate::task::{NamePool, Task};

pub struct Smith;

impl Family for Smith {
    fn columns(&self) -> &'static [&'static str] {
        &["image_name"]
    }

    fn owns(&self, record: &Fields) -> bool {
        record.has("image_name") && !record.has("test_patch")
    }

    fn read_task(&self, key: Option<String>, fields: &mut Fields, _: &LoadOptions) -> Result<Arc<dyn Rules>, String> {
        // The whole set lists some 50 million names, of which few are distinct.
        static NAMES: LazyLock<Mutex<NamePool>> = LazyLock::new(Mutex::default);
        let (instance_id, repo) = record::names(key, fields)?;
        let environment = record::environment(fields)?;
        // Where early records of the set have a commit, it is the upstream project's and not the mirror's.
        let base_commit = match label(fields, "base_commit")?.filter(|_| smith::find(&repo).is_none()) {
            Some(commit) => check_name("base_commit", &commit, true).and(Ok(commit))?,
            None => String::new(),
        };
        let bug = fields.text("patch")?.filter(|bug| !bug.trim().is_empty()).ok_or_else(|| fields.lacks("patch"))?;
        let mut list = |name| record::test_names(fields, name).map(|names| locked(&NAMES).share(names));
        let (pass_to_pass, fail_to_pass) = (list("PASS_TO_PASS")?, list("FAIL_TO_PASS")?);
        Ok(swe_bench::rules(Task {
            instance_id,
            repo,
            base_commit,
            version: record::version(fields)?,
            patch: reversed(&bug),
            bug,
            problem_statement: fields.text("problem_statement")?.unwrap_or_default(),
            fail_to_pass,
            pass_to_pass,
            created_at: record::created_at(fields.take("created_at")?),
            image: label(fields, "image_name")?,
            log_parser: label(fields, "log_parser")?,
            environment,
            ..Task::default()
        }))
    }
}
