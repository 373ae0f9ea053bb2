//! Finding resolved patches that break tests which the benchmark does not run.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde::Serialize;

use crate::base::text::counted;
use crate::base::{Error, Result, blocking};
use crate::grade::{LoadedTask, Pipeline};
use crate::patch;
use crate::task::{Outcome, Task};
use crate::tree::Tree;
use crate::workflow::best_of::{Effort, Problem, Runner, Suite, Tester, change, drop_test_edits};
use crate::workflow::sweep::sweep;
use crate::workflow::verify::StoredRun;
use crate::workflow::{Driver, TaskFilter};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Neighbours,
    All,
}

#[derive(Debug, Default, Serialize)]
pub struct Widened {
    pub instance_id: String,
    pub model: String,
    pub answer_id: String,
    /// Empty if the patch gives the same tree as gold.
    pub test_files: Vec<String>,
    /// By file, the tests that pass with no patch and with gold, and not with this one.
    pub broken: BTreeMap<String, Vec<String>>,
    /// The first reason why some file could not be run.
    pub error: Option<String>,
}

/// All have the test patch applied, so that a test which the fix rightly changes is run as it was changed.
struct Trees {
    patched: Tree,
    gold: Tree,
    unpatched: Tree,
    files: Vec<String>,
}

/// Tests each resolved answer of the run that `filter` names in place of a dataset. `moved` is where its dataset is now.
pub async fn widen(
    driver: &Driver,
    filter: TaskFilter,
    moved: Option<String>,
    reach: Reach,
    effort: Effort,
) -> Result<Vec<Widened>> {
    let pipeline = driver.pipeline.clone();
    let (run, tasks) = blocking(move || read(&pipeline, &filter, moved.as_deref())).await?;
    let by_id: BTreeMap<_, _> = tasks.iter().map(|loaded| (&loaded.task.instance_id, loaded)).collect();
    let resolved = run.outcomes.iter().filter(|outcome| outcome.resolved);
    let items: Vec<_> =
        resolved.filter_map(|it| Some((it.instance_id.as_str(), (*by_id.get(&it.instance_id)?, it)))).collect();
    driver.events.notice(&format!("Testing {} more widely.", counted(items.len(), "resolved answer")));
    driver.fetch_or_warn(&items.iter().map(|(_, (loaded, _))| Arc::clone(loaded)).collect::<Vec<_>>()).await;

    let work = async |&(loaded, outcome): &(&Arc<LoadedTask>, &Outcome)| {
        let (instance_id, model, answer_id) = outcome.key();
        let mut widened = Widened { instance_id, model, answer_id, ..Widened::default() };
        let tested = match run.applied_patch(outcome) {
            Ok(diff) => widened.test(driver, loaded, diff, reach, effort).await,
            Err(why) => Err(Error::input(why)),
        };
        widened.error = widened.error.or(tested.err().map(|error| error.to_string()));
        widened
    };
    let show = |widened: &Widened| match (widened.broken.values().flatten().count(), &widened.error) {
        (0, None) => ("sound", format!("breaks nothing in {}", counted(widened.test_files.len(), "file"))),
        (0, Some(error)) => ("not tested", error.clone()),
        (count, _) => ("breaking", format!("breaks {}", counted(count, "test"))),
    };
    sweep(driver, &items, 0, work, show).await
}

fn read(pipeline: &Pipeline, filter: &TaskFilter, moved: Option<&str>) -> Result<(StoredRun, Vec<Arc<LoadedTask>>)> {
    let run = StoredRun::read(Path::new(&filter.dataset))?;
    let resolved: HashSet<_> = run.outcomes.iter().filter(|it| it.resolved).map(|it| it.instance_id.as_str()).collect();
    let dataset = run.dataset(&pipeline.store, moved, None)?;
    if dataset.rules.iter().any(|rules| rules.blind(None).is_none()) {
        return Err(Error::input("--wider is for runs of SWE-bench, not SWE-bench Pro or SWE-Lancer"));
    }
    if let Some(id) = resolved.difference(&dataset.ids().into_iter().collect()).min() {
        return Err(Error::input(format!("the dataset has no task {id}; name the run's with --dataset")));
    }
    let tasks = filter.choose(&dataset, Some(&resolved), |rules| pipeline.load(rules))?;
    if !tasks.iter().any(|loaded| resolved.contains(loaded.task.instance_id.as_str())) {
        return Err(Error::input(format!("{} resolves none of the selected tasks", filter.dataset)));
    }
    Ok((run, tasks))
}

impl Widened {
    async fn test(
        &mut self,
        driver: &Driver,
        loaded: &Arc<LoadedTask>,
        diff: bstr::BString,
        reach: Reach,
        effort: Effort,
    ) -> Result<()> {
        let (runner, problem) = (Runner::on(&driver.pipeline, effort), Problem::of(loaded));
        let (base, loaded) = (runner.checkout(&problem).await?, loaded.clone());
        let Trees { patched, gold, unpatched, files } =
            blocking(move || Trees::of(&base, &loaded.task, &diff, reach, effort)).await?;
        let (tester, references) = (Tester { runner, problem: &problem, seconds: effort.seconds }, [&gold, &unpatched]);
        let runs = stream::iter(&files).map(|file| tester.broken(file, &patched, &references));
        for (file, result) in files.iter().zip(runs.buffered(driver.pipeline.workers).collect::<Vec<_>>().await) {
            match result {
                Ok(broken) if broken.is_empty() => {}
                Ok(broken) => _ = self.broken.insert(file.clone(), broken),
                Err(error) => _ = self.error.get_or_insert(error.to_string()),
            }
        }
        self.test_files = files;
        Ok(())
    }
}

impl Trees {
    fn of(base: &Tree, task: &Task, diff: &[u8], reach: Reach, effort: Effort) -> Result<Self> {
        let refused = |what: &str, why| Error::harness(format!("{what} does not apply: {why}"));
        let with_tests =
            |tree: &Tree| patch::apply_tests(tree, &task.test_patch)?.map_err(|why| refused("the test patch", why));
        let gold = patch::apply(base, &task.patch)?.map_err(|why| refused("the gold patch", why))?.tree;
        // A patch that rewrites an old test to suit itself has still broken it.
        let patched = match patch::apply(base, &drop_test_edits(diff).0)? {
            Ok(applied) => applied.tree,
            Err(_) => patch::apply(base, diff)?.map_err(|why| refused("the patch", why))?.tree,
        };
        let unpatched = with_tests(base)?;
        let files = match reach {
            _ if patched.fingerprint() == gold.fingerprint() => Vec::new(),
            Reach::All => Suite::read(&unpatched)?.all(),
            Reach::Neighbours => Suite::read(&unpatched)?.nearest(&change::between(base, &patched)?, effort.test_files),
        };
        Ok(Self { patched: with_tests(&patched)?, gold: with_tests(&gold)?, unpatched, files })
    }
}
