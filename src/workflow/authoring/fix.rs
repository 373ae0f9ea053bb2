//! Splitting a commit into its fix and its tests.

use serde_json::json;

use super::Draft;
use super::lists::Rule;
use crate::base::Result;
use crate::judge::tamper::roles;
use crate::patch::write;
use crate::store::history::{History, Revision};

/// The inner error says why the commit makes no task.
pub fn draft(history: &History, stem: &str, sound: Revision) -> Result<Result<Draft, String>> {
    let Some(parent) = &sound.parent else { return Ok(Err("it has no parent".into())) };
    let (before, after) = (history.tree(parent)?, history.tree(&sound.id)?);
    let (mut patch, mut test_patch, mut test_files) = (String::new(), String::new(), Vec::new());
    for path in before.source_differences(&after)? {
        let (name, old, new) = (path.to_string(), before.get(&path)?, after.get(&path)?);
        let section = write::section(path.as_ref(), old.as_ref(), new.as_ref())?;
        *(if is_for_tests(&name) { &mut test_patch } else { &mut patch }) += &section;
        if new.is_some() && roles::is_test_module(&name) && !name.starts_with('-') {
            test_files.push(name);
        }
    }
    if test_files.is_empty() || patch.is_empty() {
        return Ok(Err(if patch.is_empty() { "it changes only tests" } else { "it changes no test module" }.into()));
    }
    let record = json!({
        "instance_id": format!("{stem}-{}", &sound.id[..8]),
        "repo": history.repo,
        "version": history.version_at(parent),
        "base_commit": parent,
        "patch": patch,
        "test_patch": test_patch,
        "problem_statement": sound.message,
        "created_at": sound.time.to_string(),
    });
    Ok(Ok(Draft { record, sound, test_files, rule: Rule::Fix }))
}

/// A `test` folder inside a package is as often its own code, as `django/test` is.
fn is_for_tests(path: &str) -> bool {
    let is_in_folder = path.split('/').rev().skip(1).any(|folder| folder == "tests")
        || ["test/", "testing/"].iter().any(|folder| path.starts_with(folder));
    is_in_folder || roles::is_test_module(path) || roles::file_name(path) == "conftest.py"
}
