//! The container backend, over the Docker Engine API.

mod address;
pub mod build;
mod claim;
mod container;
mod credentials;
pub mod engine;
mod ledger;
mod pull;
mod reference;
mod relay;
mod survey;
mod testbed;
#[cfg(test)]
mod tests;
mod transfer;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use self::address::Variables;
pub use self::engine::Engine;
use self::engine::{explain, is_not_found};
use self::ledger::{Lease, Ledger};
use self::pull::Puller;
use self::reference::Reference;
use super::{About, Executor, Needs, Role, Testbed};
use crate::base::{Error, Result, locked};
use crate::store::Store;

/// How many gigabytes of pulled images are kept, unless the user says otherwise.
pub const DEFAULT_IMAGE_BUDGET: u32 = 50;

/// An image that the engine has. The disk budget spares it while this is held.
#[derive(Debug)]
pub struct Image {
    pub name: String,
    pub id: String,
    pub architecture: String,
    _lease: Option<Lease>,
}

/// Nothing is asked of an engine until a container is needed.
pub struct Oci {
    store: Store,
    variables: Variables,
    /// In bytes.
    budget: u64,
    engine: OnceCell<Result<Engine>>,
    swept: OnceCell<()>,
    puller: Puller,
    builder: OnceCell<Result<build::Builder>>,
    /// Each image's turn to be pulled, and why that failed, so that it is not tried again for every answer.
    pulls: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<Option<Error>>>>>,
}

impl Oci {
    pub fn new(store: Store, budget_in_gigabytes: u32) -> Self {
        Self {
            store,
            variables: Variables::of_process(),
            budget: u64::from(budget_in_gigabytes) * 1_000_000_000,
            engine: OnceCell::new(),
            swept: OnceCell::new(),
            puller: Puller::default(),
            builder: OnceCell::new(),
            pulls: Mutex::default(),
        }
    }

    pub async fn engine(&self) -> Result<&Engine> {
        self.engine.get_or_init(|| Engine::find_with(&self.variables)).await.as_ref().map_err(Clone::clone)
    }

    /// The image, if the engine has it already.
    pub async fn find_image(&self, name: &str) -> Result<Option<Image>> {
        Reference::parse(name)?;
        let engine = self.engine().await?;
        let lease = self.ledger(engine).lease(name).await?;
        match engine.docker().inspect_image(name).await {
            Ok(found) => Ok(Some(Image {
                name: name.to_owned(),
                id: found.id.unwrap_or_else(|| name.to_owned()),
                architecture: found.architecture.unwrap_or_default(),
                _lease: lease,
            })),
            Err(error) if is_not_found(&error) => Ok(None),
            Err(error) => Err(Error::harness(format!("asking {engine} for {name}: {}", explain(&error)))),
        }
    }

    /// The image, pulled if the engine lacks it.
    pub async fn image(&self, name: &str) -> Result<Image> {
        let turn = locked(&self.pulls).entry(name.into()).or_default().clone();
        let mut failure = turn.lock().await;
        match (self.find_image(name).await?, &*failure) {
            (Some(image), _) => Ok(image),
            (None, Some(error)) => Err(error.clone()),
            (None, None) => self.pull(name).await.inspect_err(|error| *failure = Some(error.clone())),
        }
    }

    /// The bytes that the images pulled by swegrade take, and the budget for them.
    pub async fn disk_use(&self) -> Result<(u64, u64)> {
        let engine = self.engine().await?;
        Ok((self.ledger(engine).bytes_used().await, self.budget))
    }

    async fn pull(&self, name: &str) -> Result<Image> {
        self.store.require_online(format_args!("the image {name}"))?;
        let (engine, reference) = (self.engine().await?, Reference::parse(name)?);
        let login = credentials::find(&self.variables, reference, engine.is_podman()).await;
        self.puller.pull(engine, reference, login, &self.store.progress).await?;
        let ledger = self.ledger(engine);
        ledger.record(name).await?;
        let image = self.find_image(name).await?;
        ledger.trim(self.budget).await;
        image.ok_or_else(|| Error::harness(format!("{name} was removed just after it was pulled; run again")))
    }

    fn ledger<'a>(&'a self, engine: &'a Engine) -> Ledger<'a> {
        Ledger { store: &self.store, engine }
    }
}

#[async_trait::async_trait]
impl Executor for Oci {
    fn name(&self) -> &'static str {
        "oci"
    }

    fn role(&self) -> Role {
        Role::Official
    }

    fn serves(&self, needs: &Needs) -> Result<About, String> {
        Ok(needs.about_image())
    }

    async fn check(&self) -> Result<()> {
        let engine = self.engine().await?;
        self.swept.get_or_init(|| claim::sweep(engine)).await;
        Ok(())
    }

    fn testbed(self: Arc<Self>, needs: Needs, about: About) -> Box<dyn Testbed> {
        Box::new(testbed::OciTestbed { oci: self, needs, about, image: OnceCell::new() })
    }

    async fn outlook(&self, needs: &[&Needs]) -> Vec<String> {
        survey::sentences(self, needs).await
    }

    async fn is_full(&self) -> bool {
        self.disk_use().await.is_ok_and(|(used, budget)| used > budget)
    }
}
