//! Running an answer's tests in a container, and deciding whose fault a failure there is.

mod gold;
mod image;
mod survey;
mod upload;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::OnceCell;

use self::gold::Gold;
use self::image::Chosen;
pub use self::survey::{Survey, announce};
use super::{BackendKind, Bench, Case, Fault, Options, Reason, Timeout, Trial, blame, blocking};
use crate::backend::oci::Oci;
use crate::backend::wasm::TICKS_PER_SECOND;
use crate::backend::{Backend, Ending, Plan, Script, TimeLimit};
use crate::env::script::Installation;
use crate::error::{Error, Result};
use crate::images;
use crate::judge::{self, Parser};
use crate::tree::{Edits, Tree};

/// What a bench keeps for the answers that it grades in containers.
#[derive(Default)]
pub(crate) struct State {
    /// The container backend, if it is our own.
    oci: Option<Arc<Oci>>,
    builder: OnceCell<Result<images::Builder>>,
    gold_checks: Mutex<HashMap<String, Arc<OnceCell<Gold>>>>,
}

impl Bench {
    /// Sends what the sandbox cannot run to Docker or Podman, if one is found by then.
    pub fn with_engine(mut self, image_budget: u32) -> Self {
        let oci = Arc::new(Oci::new(self.store.clone(), image_budget));
        self.container_state.oci = Some(oci.clone());
        self.with_containers(oci)
    }

    /// The container backend, unless another has taken its place.
    pub(crate) fn oci(&self) -> Option<&Oci> {
        let in_use = |oci: &&Arc<Oci>| self.containers.as_ref().is_some_and(|it| std::ptr::addr_eq(&**it, &***oci));
        self.container_state.oci.as_ref().filter(in_use).map(AsRef::as_ref)
    }
}

/// The container backend, or else why there is none and what to do about it, as a clause.
pub(crate) async fn backend<'a>(bench: &'a Bench, options: &Options) -> Result<&'a dyn Backend, String> {
    if options.backend == Some(BackendKind::Wasm) {
        return Err("--backend wasm uses none, so grade it with --backend auto".to_owned());
    }
    bench.containers().await
}

/// What a container's result depends on and a task's key leaves out. Empty for a task that is not bound for one.
pub(super) fn setup_key(case: &Case, options: &Options) -> String {
    let bound_for_one = options.backend == Some(BackendKind::Oci) || case.sandbox_setting().is_err();
    let own = (&case.task.image, &case.task.eval_script);
    if bound_for_one && own != (&None, &None) { format!(" {own:?}") } else { String::new() }
}

/// Whether a task that the sandbox can also run would get a container.
pub(crate) async fn is_to_be_had(bench: &Bench, case: &Arc<Case>, options: &Options) -> bool {
    backend(bench, options).await.is_ok() && image::obtain(bench, case).await.is_ok()
}

/// Gets the task's image and tree, so that grading it needs no network.
pub(crate) async fn prepare(bench: &Bench, case: &Arc<Case>) -> Result<Chosen, Fault> {
    if case.task.family.is_some() {
        return image::obtain(bench, case).await;
    }
    checkout(bench, case).await?;
    let image = image::obtain(bench, case).await?;
    wheels(bench, case, &image).await?;
    Ok(image)
}

/// An image that was built here has its own.
async fn wheels(bench: &Bench, case: &Arc<Case>, image: &Chosen) -> Result<Edits> {
    if case.local_image().as_ref() == Some(&image.name) {
        return Ok(Edits::new());
    }
    let (store, case, architecture) = (bench.store.clone(), case.clone(), image.architecture().to_owned());
    blocking(move || Ok(upload::wheels(&store, &case, &architecture))).await
}

/// The tree that patches apply to. A record that brings its own image and script needs no known environment.
pub(crate) async fn checkout(bench: &Bench, case: &Arc<Case>) -> Result<Tree, Fault> {
    match &case.setting {
        Ok(setting) => Ok(bench.checkout(case, setting).await?),
        Err(_) => {
            parser(case)?;
            image::tree(bench, &image::obtain(bench, case).await?).await
        }
    }
}

pub(super) fn parser(case: &Case) -> Result<Parser, Fault> {
    let task = &case.task;
    let invalid = |why: String| Fault::new(Reason::InvalidTask, why);
    match (&case.setting, task.image.as_ref().and(task.eval_script.as_ref()).and(task.log_parser.as_deref())) {
        (Ok(setting), _) => Ok(setting.environment.parser),
        (Err(_), Some(name)) => Parser::named(name)
            .ok_or_else(|| invalid(format!("log_parser {name:?} is unknown; docs/judging.md lists the parsers"))),
        (Err(why), None) => Err(invalid(format!("{why}, or an `image`, an `eval_script` and a `log_parser`"))),
    }
}

/// A task's container, ready for a tree.
struct Rig<'a> {
    bench: &'a Bench,
    case: &'a Arc<Case>,
    options: &'a Options,
    backend: &'static str,
    image: Chosen,
    /// The tree as the image has it.
    checkout: Tree,
    wheels: Edits,
}

/// `tree` has the answer applied. Gives the run, and what is wrong with the answer if anything is.
pub(crate) async fn grade(
    bench: &Bench,
    case: &Arc<Case>,
    tree: Tree,
    options: &Options,
) -> Result<(Trial, Option<Fault>), Fault> {
    let backend = backend(bench, options).await.map_err(|why| Fault::new(Reason::NeedsContainer, why))?.name();
    let (checkout, image) = (checkout(bench, case).await?, image::obtain(bench, case).await?);
    let wheels = if options.conditions.allow_network { Edits::new() } else { wheels(bench, case, &image).await? };
    let rig = Rig { bench, case, options, backend, image, checkout, wheels };
    let script = rig.script(tree).await?;
    let gold_ticks = match options.timeout {
        Timeout::TimesGold(_) => (rig.gold().await?.seconds * TICKS_PER_SECOND as f64) as u64,
        Timeout::Seconds(_) => 0,
    };
    let trial = rig.run(&script, options.timeout.limit(gold_ticks)).await?;
    let gold = rig.learn_if_gold(&script, &trial).await;
    let Some(fault) = blame::failure(&trial) else { return Ok((trial, None)) };
    let gold = match gold {
        Some(gold) => Ok(gold),
        None if gold::ran_out_of_disk(&trial) => rig.gold_afresh().await,
        None => rig.gold().await,
    };
    let fault = gold.map_or_else(|trouble| trouble, |gold| rig.blame(fault, &script, &trial, &gold));
    Ok((trial, Some(fault)))
}

/// Whether the run's install step failed, so that the tests saw what the image had installed.
pub(super) fn install_failed(trial: &Trial) -> bool {
    Installation::in_log(&trial.log).failed
}

impl Rig<'_> {
    async fn script(&self, tree: Tree) -> Result<Script, Fault> {
        let (case, checkout, wheels) = (self.case.clone(), self.checkout.clone(), self.wheels.clone());
        let online = self.options.conditions.allow_network;
        let script = blocking(move || Ok(upload::script(&case, &checkout, &tree, online, wheels))).await??;
        Ok(Script { image: self.image.name.clone(), ..script })
    }

    async fn run(&self, script: &Script, limit: TimeLimit) -> Result<Trial, Fault> {
        let plan = Plan { script: script.clone(), guest: None, limit, conditions: self.options.conditions };
        let (mut execution, elapsed) = self.bench.execute(&plan).await?;
        let (case, parser, backend) = (self.case.clone(), parser(self.case)?, self.backend);
        let heading = format!("Image: {} ({})\n", self.image.name, self.image.id);
        let judged = blocking(move || {
            let output = std::mem::take(&mut execution.output);
            let log = heading + &String::from_utf8_lossy(&output) + &closing(&execution.ending, plan.timeout());
            let verdict = judge::judge(&case.task, parser, &log);
            Ok::<_, Error>(Trial { tree: None, backend, execution, log, verdict, elapsed })
        });
        Ok(judged.await?)
    }
}

/// What the official harness adds to the log of a run that it stopped.
fn closing(ending: &Ending, limit: Duration) -> String {
    match ending {
        Ending::Exited(_) => String::new(),
        Ending::Limit(name) => format!("\n\nStopped at a limit: {name}."),
        _ => format!("\n\nTimeout error: {} seconds exceeded.", limit.as_secs()),
    }
}
