//! The sample's toy project, whose tree is in the binary and in no repository.

use crate::base::Result;
use crate::store::{Bucket, Store};
use crate::task::Task;
use crate::tree::{File, Source, archive};

const TOY_PROJECT: [(&str, &str); 2] = [
    ("durations.py", include_str!("durations.py")),
    ("tests/test_durations.py", include_str!("tests/test_durations.py")),
];

/// The toy project's tree, if that is what `task` is about.
pub fn source(store: &Store, task: &Task) -> Result<Option<Source>> {
    if task.base_commit != commit() {
        return Ok(None);
    }
    let files = TOY_PROJECT.into_iter().map(|(path, text)| (path.into(), File::regular(text))).collect();
    let entry = format!("releases/sample-{}", task.base_commit);
    Ok(Some(Source::Archive(store.get_or_make(Bucket::Repositories, &entry, || archive::encode(&files))?)))
}

/// Stands for a commit id, so that a task's content key follows the project's files.
pub fn commit() -> String {
    let content: Vec<_> = TOY_PROJECT.into_iter().flat_map(|(path, text)| [path, text]).collect();
    hex::encode(&blake3::hash(content.join("\0").as_bytes()).as_bytes()[..20])
}
