//! Making tasks of a repository's own commits, or of bugs that are given as patches.

mod fix;
mod lists;
mod packages;

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use self::lists::Rule;
use self::packages::Packages;
use super::Driver;
use crate::base::decode::read_text;
use crate::base::parallel::in_parallel;
use crate::base::{Error, Result, blocking};
use crate::env::smith;
use crate::store::history::{History, Revision};

/// How often a missing package may be added and the tests tried again.
const MOST_ADDITIONS: usize = 4;

#[derive(Clone)]
pub struct Authoring {
    pub repo: String,
    pub commits: String,
    /// With any, each is made a task on the one commit.
    pub bugs: Vec<PathBuf>,
    pub python: Option<String>,
    pub test_command: Option<String>,
    pub requirements: Vec<String>,
    pub seeds: u64,
}

pub enum Refusal {
    /// It makes no task, for this reason.
    Unfit(String),
    Trouble(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Trouble(error)
    }
}

/// A record that lacks its environment and its lists.
#[derive(Clone)]
struct Draft {
    record: Value,
    /// The commit that has the fix and its tests.
    sound: Revision,
    test_files: Vec<String>,
    rule: Rule,
}

impl Authoring {
    /// In the order of the commits, or of the bugs.
    pub async fn run(&self, driver: &Driver) -> Result<Vec<Result<Value, Refusal>>> {
        let (this, store) = (self.clone(), driver.pipeline.store.clone());
        let (history, drafts) = blocking(move || {
            let history = History::open(&store, &this.repo)?;
            let drafts = this.drafts(&history)?;
            let bases = drafts.iter().filter_map(|(_, draft)| draft.as_ref().ok()?.record["base_commit"].as_str());
            history.keep(&store, &Vec::from_iter(bases.map(Into::into)))?;
            Ok((Arc::new(history), drafts))
        })
        .await?;
        let complete =
            async |at: usize| self.complete(driver, &history, drafts[at].1.clone().map_err(Refusal::Unfit)?).await;
        let mut finished = pin!(in_parallel(stream::iter(0..drafts.len()), driver.pipeline.workers, complete));
        let mut made = Vec::new();
        while let Some((at, record)) = finished.next().await {
            let (subject, record) = (&drafts[at].0, record.unwrap_or_else(|error| Err(error.into())));
            let count = |list: &Value| list.as_array().map_or(0, Vec::len);
            let told = match &record {
                Ok(it) => {
                    format!("{} to fix and {} to keep passing", count(&it["FAIL_TO_PASS"]), count(&it["PASS_TO_PASS"]))
                }
                Err(Refusal::Unfit(why)) => format!("no task: {why}"),
                Err(Refusal::Trouble(error)) => format!("failed: {error}"),
            };
            driver.events.notice(&format!("[{}/{}] {subject}: {told}", made.len() + 1, drafts.len()));
            made.push((at, record));
        }
        made.sort_by_key(|(at, _)| *at);
        Ok(made.into_iter().map(|(_, made)| made).collect())
    }

    fn drafts(&self, history: &History) -> Result<Vec<(String, Result<Draft, String>)>> {
        let (revisions, stem) = (history.revisions(&self.commits)?, history.repo.replace('/', "__"));
        if self.bugs.is_empty() {
            return revisions
                .into_iter()
                .map(|it| Ok((it.id[..8].to_owned(), fix::draft(history, &stem, it)?)))
                .collect();
        }
        let [sound] = &revisions[..] else {
            return Err(Error::input("--bug goes on one commit; name one, not a range"));
        };
        let of_bug = |path: &PathBuf| {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let name = name.replace(|it: char| !it.is_ascii_alphanumeric() && !"-_.".contains(it), "_");
            let mut record =
                json!({ "repo": history.repo, "patch": read_text(path)?, "problem_statement": "", "image_name": null });
            if let Some(mirror) = history.repo.split_once('/').filter(|_| smith::find(&history.repo).is_some()) {
                record["instance_id"] =
                    json!(format!("{}.{}", mirror.1, name.trim_start_matches(&format!("{}.", mirror.1))));
            } else {
                record["instance_id"] = json!(format!("{stem}.{}.{name}", &sound.id[..8]));
                (record["base_commit"], record["version"]) = (json!(sound.id), json!(history.version_at(&sound.id)));
            }
            let draft = Draft { record, sound: sound.clone(), test_files: Vec::new(), rule: Rule::Bug };
            Ok((path.display().to_string(), Ok(draft)))
        };
        self.bugs.iter().map(of_bug).collect()
    }

    async fn complete(&self, driver: &Driver, history: &Arc<History>, draft: Draft) -> Result<Value, Refusal> {
        let Draft { mut record, sound, test_files, rule } = draft;
        if record["base_commit"].is_null() {
            return lists::derive(&driver.pipeline, record, rule, self.seeds).await;
        }
        let (this, history) = (self.clone(), history.clone());
        let mut packages = blocking(move || Packages::of(&this, &history, &sound)).await?;
        let test_command = self.test_command.as_deref().unwrap_or("pytest -rA");
        for _ in 0..=MOST_ADDITIONS {
            let pins = packages.resolve(&driver.pipeline.store).await?;
            record["environment"] = json!({
                "python": packages.python, "packages": pins, "test_command": test_command, "test_files": test_files,
                "ignores_exit_status": true,
            });
            if !packages.add_missing_from(&lists::log_of_gold(&driver.pipeline, &record).await?) {
                break;
            }
        }
        lists::derive(&driver.pipeline, record, rule, self.seeds).await
    }
}
