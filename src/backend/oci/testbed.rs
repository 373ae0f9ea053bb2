//! Which image a task runs in, getting it, and running a script in it.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::build::{Builder, Options};
use super::{Image, Oci, container};
use crate::backend::image::DEFAULT_BASE;
use crate::backend::{About, Execution, Ground, Needs, Request, Testbed};
use crate::base::{Error, Result};
use crate::task::{Fault, Task};

pub struct OciTestbed {
    pub oci: Arc<Oci>,
    pub needs: Needs,
    pub about: About,
    /// Held, so that the disk budget spares it.
    pub image: OnceCell<Result<Image>>,
}

impl OciTestbed {
    async fn image(&self) -> Result<&Image, Fault> {
        let image = self.image.get_or_init(|| self.oci.obtain(&self.needs)).await;
        image.as_ref().map_err(|error| Fault::of_backend(error.clone()))
    }
}

#[async_trait::async_trait]
impl Testbed for OciTestbed {
    fn about(&self) -> &About {
        &self.about
    }

    async fn ready(&self) -> Result<Ground, Fault> {
        let Image { name, id, architecture, .. } = self.image().await?;
        let is_built_here = self.needs.local_image().as_ref() == Some(name);
        Ok(Ground { name: name.clone(), id: Some(id.clone()), architecture: architecture.clone(), is_built_here })
    }

    async fn run(&self, request: Request) -> Result<Execution, Fault> {
        let image = self.image().await?;
        let plan = request.into_plan(&image.name)?;
        let run = async { container::run(self.oci.engine().await?, &self.oci.store, image, &plan).await };
        run.await.map_err(Fault::of_backend)
    }
}

impl Oci {
    /// The task's image, if the engine has one. A local build takes the place of the official image, but of no other.
    pub(super) async fn at_hand(&self, needs: &Needs) -> Result<Option<Image>> {
        let mut names = [needs.local_image(), needs.published_image()];
        if needs.published_image() != needs.official_image() {
            names.reverse();
        }
        for name in names.iter().flatten() {
            if let Some(image) = self.find_image(name).await? {
                return Ok(Some(image));
            }
        }
        Ok(None)
    }

    async fn obtain(&self, needs: &Needs) -> Result<Image> {
        match (self.at_hand(needs).await?, needs.published_image()) {
            (Some(image), _) => Ok(image),
            (None, Some(name)) => self.image(&name).await,
            (None, None) => self.build(&needs.task).await.map_err(|why| {
                Error::harness(format!("building the task's image: {why}; see `swegrade images build --help`"))
            }),
        }
    }

    /// For a record that states its environment and names no image.
    async fn build(&self, task: &Task) -> Result<Image> {
        let _base = self.image(DEFAULT_BASE).await?;
        let start = async || {
            let options = Options { base: DEFAULT_BASE.to_owned(), cflags: None, official_names: false };
            Builder::new(self.engine().await?.clone(), self.store.clone(), options).await
        };
        let name = self.builder.get_or_init(start).await.as_ref().map_err(Clone::clone)?.build(task).await?;
        self.find_image(&name).await?.ok_or_else(|| Error::harness(format!("{name} was removed meanwhile")))
    }
}
