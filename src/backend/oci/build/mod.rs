//! Building tasks' images, and each layer that they share just once.

mod catalog;
mod workshop;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use self::catalog::Description;
pub use self::catalog::{Image, list, remove, unused_layers};
use self::workshop::Job;
use super::Engine;
use crate::backend::image::context::Context;
use crate::backend::image::layer::{self, Layer};
use crate::backend::image::{self, NAMESPACE, local_name};
use crate::base::{Error, Result, blocking, locked};
use crate::env::Environment;
use crate::store::Store;
use crate::store::index::linux::Target;
use crate::task::Task;

pub struct Options {
    pub base: String,
    pub cflags: Option<String>,
    /// Also tag each image as the official harness names it.
    pub official_names: bool,
}

pub struct Builder {
    engine: Engine,
    store: Store,
    options: Options,
    base_id: String,
    processor: &'static str,
    /// Image ids by key. A failure is kept too, so that the next task does not wait for it again.
    layers: Mutex<HashMap<String, Arc<OnceCell<Result<String>>>>>,
}

impl Builder {
    /// The engine must have the base image.
    pub async fn new(engine: Engine, store: Store, options: Options) -> Result<Self> {
        let name = &options.base;
        let missing = || Error::harness(format!("the base image {name} was removed meanwhile; run again"));
        let base = catalog::inspect(engine.docker(), name).await?.ok_or_else(missing)?;
        let processor = match base.architecture.as_deref().unwrap_or_default() {
            "amd64" => "x86_64",
            "arm64" => "aarch64",
            other => return Err(Error::input(format!("{name} is for {other}; pass a --base for amd64 or arm64"))),
        };
        Ok(Self { engine, store, options, base_id: base.id.unwrap_or_default(), processor, layers: Mutex::default() })
    }

    /// The name of the task's image, which is built unless the engine has it already.
    pub async fn build(&self, task: &Task) -> Result<String> {
        let environment = Environment::of(task)?;
        let target = Target { python: environment.python.0, processor: self.processor };
        let (name, official_name) = (local_name(task, &environment), official_name(task, &environment));
        let (mut id, mut below) = (self.base_id.clone(), Vec::new());
        for layer in layer::layers(task, &environment, self.options.cflags.clone())? {
            let (kind, key) = (layer.kind().to_owned(), layer.key(&id));
            let shared_name = format!("{NAMESPACE}{kind}:{key}");
            let mut about =
                Description { name: shared_name.clone(), kind, key, layers: below.clone(), ..Default::default() };
            if matches!(layer, Layer::Task { .. }) {
                about.name.clone_from(&name);
                about.instance_id = Some(task.instance_id.clone());
                about.repo = Some(task.repo.clone());
                about.official_name.clone_from(&official_name);
            }
            let cell = locked(&self.layers).entry(about.key.clone()).or_default().clone();
            id = cell.get_or_init(|| self.find_or_make(task, layer, &id, about, target)).await.clone()?;
            below.push(shared_name);
        }
        if self.options.official_names {
            self.stand_in(&id, official_name).await?;
        }
        Ok(name)
    }

    async fn find_or_make(
        &self,
        task: &Task,
        layer: Layer,
        parent: &str,
        about: Description,
        target: Target,
    ) -> Result<String> {
        let docker = self.engine.docker();
        let former = catalog::inspect(docker, &about.name).await?;
        let former = former.and_then(|image| Some((Description::of(&image)?.key, image.id?)));
        if let Some((_, id)) = former.as_ref().filter(|(key, _)| *key == about.key) {
            return Ok(id.clone());
        }
        let label = format!("building the {} layer of {}", about.kind, task.instance_id);
        self.store.progress.report(&label, 0, 1);
        let made = self.make(layer, parent, &about, target).await;
        self.store.progress.report(&label, 1, 1);
        let id = made.map_err(|error| Error::harness(format!("the {} layer: {error}", about.kind)))?;
        if let Some((_, former)) = &former {
            self.retire(former, &id).await?;
        }
        catalog::tag(docker, &id, &about.name).await?;
        Ok(id)
    }

    async fn make(&self, layer: Layer, parent: &str, about: &Description, target: Target) -> Result<String> {
        let (store, arguments, image_variables) = (self.store.clone(), layer.arguments(), layer.image_variables());
        let context = blocking(move || {
            let mut context = Context::new(&store)?;
            context.add("script", layer.script().as_bytes())?;
            layer.gather(&store, target, &mut context)?;
            context.finish()
        });
        let (parent, labels, offline) = (parent.to_owned(), about.labels(), self.store.offline);
        let job = Job { parent, context: context.await?, arguments, image_variables, labels, offline };
        let (id, warnings) = workshop::run(self.engine.docker(), job).await?;
        warnings.iter().for_each(|warning| self.store.progress.notice(&format!("warning: {warning}")));
        Ok(id)
    }

    /// Removes an image that `successor` replaces, which takes over its official name. One that is in use stays.
    async fn retire(&self, former: &str, successor: &str) -> Result<()> {
        let docker = self.engine.docker();
        let about = catalog::inspect(docker, former).await?.as_ref().and_then(Description::of).unwrap_or_default();
        if let Some(name) = &about.official_name
            && catalog::inspect(docker, name).await?.is_some_and(|image| image.id.as_deref() == Some(former))
        {
            catalog::tag(docker, successor, name).await?;
        }
        let _ = catalog::remove_name(docker, &about.name).await;
        Ok(())
    }

    async fn stand_in(&self, id: &str, name: Option<String>) -> Result<()> {
        let name =
            name.ok_or_else(|| Error::harness("it has no official name; give its record an `image` with no digest"))?;
        let holder = catalog::inspect(self.engine.docker(), &name).await?;
        if holder.is_some_and(|image| Description::of(&image).is_none()) {
            return Err(Error::harness(format!("the engine has another image named {name}; remove or rename it")));
        }
        catalog::tag(self.engine.docker(), id, &name).await
    }
}

/// With its tag. `None` if there is none, or if it is a digest.
fn official_name(task: &Task, environment: &Environment) -> Option<String> {
    let name = task.image.clone().or_else(|| image::official_name(task, environment))?;
    let has_tag = name.rsplit('/').next().is_some_and(|last| last.contains(':'));
    (!name.contains('@')).then(|| if has_tag { name } else { format!("{name}:latest") })
}
