//! Getting ahead of a run all that it needs, and saying what that will download.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::Driver;
use crate::backend::Role;
use crate::base::parallel::default_workers;
use crate::base::text::counted;
use crate::base::{Error, Result};
use crate::grade::{Job, LoadedTask, Pipeline, Route};
use crate::task::{BackendKind, Fault, Options, Reason};

pub struct Fetched {
    pub ready: usize,
    /// How many were left out for want of a container.
    pub skipped: usize,
    pub errors: Vec<Error>,
}

pub async fn fetch(driver: &Driver, mut tasks: Vec<Arc<LoadedTask>>, backend: Option<BackendKind>) -> Fetched {
    tasks.retain(|loaded| !matches!(loaded.route(), Route::Nowhere));
    let (in_sandbox, others): (Vec<_>, Vec<_>) =
        tasks.into_iter().partition(|loaded| loaded.uses_sandbox() && backend != Some(BackendKind::Oci));
    let mut errors = driver.pipeline.fetch(&in_sandbox).await;
    if errors.is_empty() {
        let pipeline = &driver.pipeline;
        let builds = stream::iter(by_turns(&in_sandbox)).map(|loaded| pipeline.build(loaded));
        let built: Vec<_> = builds.buffer_unordered(default_workers()).collect().await;
        // One package's failure is that of every task that needs it.
        let mut seen = BTreeSet::new();
        errors.extend(built.into_iter().filter_map(Result::err).filter(|error| seen.insert(error.to_string())));
    }
    let wants_images = backend != Some(BackendKind::Wasm) && !others.is_empty();
    let with_images = if wants_images { fetch_images(driver, &others, &mut errors).await } else { 0 };
    Fetched { ready: in_sandbox.len() + with_images, skipped: others.len() - with_images, errors }
}

/// One task of each repository in turn, since two of the same would wait for the same package.
fn by_turns(tasks: &[Arc<LoadedTask>]) -> Vec<&Arc<LoadedTask>> {
    let (mut turns, mut ordered) = (BTreeMap::new(), Vec::from_iter(tasks));
    ordered.sort_by_cached_key(|loaded| *turns.entry(&loaded.task.repo).and_modify(|turn| *turn += 1).or_insert(0));
    ordered
}

/// Gives how many are ready. With no engine, none are.
async fn fetch_images(
    Driver { pipeline, events }: &Driver,
    tasks: &[Arc<LoadedTask>],
    errors: &mut Vec<Error>,
) -> usize {
    let options = Options::default();
    match outlook(pipeline, tasks.iter().map(AsRef::as_ref), &options).await {
        Ok(outlook) => events.notice(&outlook),
        Err(remedy) => {
            events.notice(&format!("Leaving out {}: {remedy}.", counted(tasks.len(), "task")));
            return 0;
        }
    }
    // Held to the end, so that the disk budget does not drop one of these images for another.
    let mut held = Vec::new();
    for (loaded, left) in tasks.iter().zip((0..tasks.len()).rev()) {
        let fetched = async {
            if let Route::Invalid(why) = loaded.route() {
                return Err(Fault::new(Reason::InvalidTask, why));
            }
            let testbed = pipeline.any_testbed(loaded, Some(Role::Official)).await?;
            loaded.rules.fetch(pipeline.venue(&*testbed, &options)).await.map(|()| testbed)
        };
        match fetched.await {
            Ok(testbed) => held.push(testbed),
            Err(fault) => errors.push(Error::harness(format!("{}: {}", loaded.task.instance_id, fault.message))),
        }
        if let Ok(executor) = pipeline.containers(&options).await
            && left > 0
            && executor.is_full().await
        {
            let left = counted(left, "task");
            errors.push(Error::harness(format!(
                "the images' disk budget is spent with {left} to go; raise --image-budget"
            )));
            break;
        }
    }
    held.len()
}

/// What the engine has and lacks for these tasks, or else how to get one.
pub async fn outlook(
    pipeline: &Pipeline,
    tasks: impl Iterator<Item = &LoadedTask>,
    options: &Options,
) -> Result<String, String> {
    let needs: Vec<_> = tasks.filter_map(LoadedTask::needs).collect();
    Ok(pipeline.containers(options).await?.outlook(&needs).await.join(" "))
}

/// Says how many of the answers go where, and what that will download.
pub(super) async fn announce_containers(Driver { pipeline, events }: &Driver, jobs: &[&Job], options: &Options) {
    let tested: Vec<_> = jobs.iter().filter(|job| !job.has_no_patch()).map(|job| &*job.loaded).collect();
    let needs_one = |loaded: &LoadedTask| [options.backend, loaded.route().backend()].contains(&Some(BackendKind::Oci));
    let prefers_one = |loaded: &LoadedTask| loaded.calibration().is_some_and(|baseline| baseline.passes_without_fix);
    let tasks: Vec<_> = tested.iter().copied().filter(|loaded| needs_one(loaded) || prefers_one(loaded)).collect();
    if tasks.is_empty() {
        return;
    }
    let (all, sent, needing) = (tested.len(), tasks.len(), tasks.iter().filter(|loaded| needs_one(loaded)).count());
    match outlook(pipeline, tasks.into_iter(), options).await {
        Ok(outlook) => events.notice(format!("{} on wasm, {sent} in a container. {outlook}", all - sent).trim_end()),
        Err(remedy) if needing > 0 => events.notice(&format!(
            "{} on wasm; {needing} cannot be graded without a container: {remedy}. A rerun then grades just those.",
            all - needing
        )),
        Err(_) => {}
    }
}
