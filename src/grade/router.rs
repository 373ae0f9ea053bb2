//! Which executor runs a task's tests, and opening a testbed on it.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::Semaphore;

use super::baseline::Measured;
use super::loaded::Place;
use super::{LoadedTask, Pipeline};
use crate::backend::{About, CommandRun, Execution, Executor, Ground, Request, Role, Streams, Testbed};
use crate::base::{Error, Result};
use crate::family::Venue;
use crate::task::{BackendKind, Fault, Options, Reason, TimeLimit};
use crate::tree::Tree;

const NO_CONTAINERS: &str = "this run uses none; grade it with --backend auto";

/// Why no executor takes a task.
pub(super) struct Unplaced {
    /// Why no stand-in does, as a clause.
    why: String,
    /// Why no container does and what to do about it, as a clause.
    pub remedy: String,
    /// What kept gold from being run on a stand-in.
    trouble: Option<Fault>,
}

impl From<Unplaced> for Fault {
    fn from(Unplaced { why, remedy, trouble }: Unplaced) -> Self {
        let needs_one = || Self::new(Reason::NeedsContainer, format!("the task needs a container: {why}; {remedy}"));
        trouble.unwrap_or_else(needs_one)
    }
}

impl Pipeline {
    /// The first of `places` that can judge an answer: a stand-in on which gold resolves, or the task's own image.
    pub(super) async fn route<'a>(
        &self,
        loaded: &LoadedTask,
        places: &'a [Place],
        options: &Options,
    ) -> Result<&'a Place, Unplaced> {
        let mut unplaced = Unplaced { why: String::new(), remedy: NO_CONTAINERS.to_owned(), trouble: None };
        // Where the tests pass with no fix, the image may know better.
        let mut doubtful = None;
        for place in places {
            let said = if place.is_stand_in() { &mut unplaced.why } else { &mut unplaced.remedy };
            let Ok(testbed) = self.open(loaded, place).map_err(|lack| *said = lack) else { continue };
            if !place.is_stand_in() {
                // With a stand-in's verdict or its trouble to fall back on, an image that cannot be had is not chosen.
                let has_fallback = doubtful.is_some() || unplaced.trouble.is_some();
                match usable(&*place.executor, options).await {
                    Ok(()) if has_fallback && testbed.ready().await.is_err() => {}
                    Ok(()) => return Ok(place),
                    Err(remedy) => unplaced.remedy = remedy,
                }
            } else if options.backend == Some(BackendKind::Oci) {
                "--backend oci asks for one".clone_into(&mut unplaced.why);
            } else {
                match self.baseline(loaded, place, self.venue(&*testbed, options)).await {
                    Ok((baseline, _)) if !baseline.gold_resolves => unplaced.why.clone_from(&baseline.lacks),
                    Ok((baseline, _)) if baseline.passes_without_fix => doubtful = doubtful.or(Some(place)),
                    Ok(_) => return Ok(place),
                    Err(trouble) if options.only == Some(BackendKind::Wasm) => {
                        return Err(Unplaced { trouble: Some(trouble), ..unplaced });
                    }
                    Err(trouble) => unplaced.trouble = Some(trouble),
                }
            }
        }
        doubtful.ok_or(unplaced)
    }

    /// Runs gold and the unpatched tree on the first stand-in that serves the task, unless that is done.
    pub async fn calibrate(&self, loaded: &LoadedTask, options: &Options) -> Option<Result<Measured, Fault>> {
        let (place, _) = loaded.stand_ins().next()?;
        let testbed = self.open(loaded, place).ok()?;
        Some(self.baseline(loaded, place, self.venue(&*testbed, options)).await)
    }

    /// The first testbed that can be had, whatever gold does there, for work that must not know of gold.
    pub async fn any_testbed(&self, loaded: &LoadedTask, role: Option<Role>) -> Result<Box<dyn Testbed>, Fault> {
        let mut unplaced = Unplaced { why: String::new(), remedy: NO_CONTAINERS.to_owned(), trouble: None };
        for place in loaded.places.iter().filter(|place| role.is_none_or(|role| role == place.executor.role())) {
            match self.open(loaded, place) {
                Ok(testbed) => match place.executor.check().await {
                    Ok(()) => return Ok(testbed),
                    Err(remedy) => unplaced.remedy = remedy.to_string(),
                },
                Err(lack) => unplaced.why = lack,
            }
        }
        Err(unplaced.into())
    }

    /// The executor of the tasks' own images, or else why there is none and what to do about it, as a clause.
    pub async fn containers(&self, options: &Options) -> Result<&dyn Executor, String> {
        let executor = self.executors.iter().find(|executor| executor.role() == Role::Official).ok_or(NO_CONTAINERS)?;
        usable(&**executor, options).await.map(|()| &**executor)
    }

    /// Downloads and builds all that the stand-ins need for these tasks. Carries on past a failure, and returns them all.
    pub async fn fetch(&self, tasks: &[Arc<LoadedTask>]) -> Vec<Error> {
        let mut errors = Vec::new();
        for executor in self.executors.iter().filter(|executor| executor.role() == Role::StandIn) {
            let served =
                tasks.iter().filter_map(|loaded| loaded.needs()).filter(|needs| executor.serves(needs).is_ok());
            errors.extend(executor.fetch(served.cloned().collect()).await);
        }
        errors
    }

    /// Also builds the task's compiled packages and its own compiled code, which otherwise wait for its first answer.
    pub async fn build(&self, loaded: &LoadedTask) -> Result<()> {
        let Some(needs) = loaded.needs() else { return Ok(()) };
        for executor in self.executors.iter().filter(|it| it.role() == Role::StandIn && it.serves(needs).is_ok()) {
            executor.build(needs.clone()).await?;
        }
        Ok(())
    }

    /// With the official time limit.
    pub fn venue<'a>(&'a self, on: &'a dyn Testbed, options: &Options) -> Venue<'a> {
        Venue { store: &self.store, on, terms: options.terms(TimeLimit::OFFICIAL) }
    }

    pub(super) fn open(&self, loaded: &LoadedTask, place: &Place) -> Result<Box<dyn Testbed>, String> {
        let (about, needs) = (place.about.clone()?, loaded.needs().ok_or("the task has no tests")?.clone());
        Ok(Box::new(Queued(place.executor.clone().testbed(needs, about), self.idle_workers.clone())))
    }
}

async fn usable(executor: &dyn Executor, options: &Options) -> Result<(), String> {
    if options.backend == Some(BackendKind::Wasm) {
        return Err("--backend wasm uses none, so grade it with --backend auto".to_owned());
    }
    executor.check().await.map_err(|error| error.to_string())
}

/// A testbed whose runs wait for a free worker, and are timed.
struct Queued(Box<dyn Testbed>, Arc<Semaphore>);

#[async_trait::async_trait]
impl Testbed for Queued {
    fn about(&self) -> &About {
        self.0.about()
    }

    async fn ready(&self) -> Result<Ground, Fault> {
        self.0.ready().await
    }

    async fn install(&self, tree: Tree) -> Result<CommandRun, Fault> {
        self.0.install(tree).await
    }

    async fn run(&self, request: Request) -> Result<Execution, Fault> {
        self.ready().await?;
        let _worker = self.1.acquire().await.map_err(Error::harness)?;
        let start = Instant::now();
        let execution = self.0.run(request).await?;
        Ok(Execution { elapsed: start.elapsed(), ..execution })
    }

    async fn attach(&self, request: Request, streams: Box<dyn Streams>) -> Result<Execution, Fault> {
        self.0.attach(request, streams).await
    }
}
