//! A backend outside this crate: what it can read of a plan, and how it becomes an executor.

use std::sync::Arc;
use std::time::Duration;

use crate::backend::{About, Execution, Executor, Ground, Needs, Plan, Request, Role, Testbed};
use crate::base::Result;
use crate::task::Fault;
use crate::tree::Kind;

/// Somewhere of your own to run tests, in place of a container engine.
#[async_trait::async_trait]
pub trait Backend: Send + Sync {
    /// The `backend` field of a result.
    fn name(&self) -> &'static str;

    /// Says why the backend cannot be used at all, if so. It is called for every answer, so it should remember.
    async fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Runs the plan. An error is the backend's own trouble, never the tests'.
    async fn execute(&self, plan: &Plan) -> Result<Execution>;
}

/// A change to make at one path before the script starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change<'a> {
    /// Write a regular file with this content.
    File(&'a [u8]),
    /// Write an executable file with this content.
    Executable(&'a [u8]),
    /// Make a symbolic link to this target.
    Symlink(&'a [u8]),
    /// Remove what is there.
    Delete,
}

impl Plan {
    /// The container image that the script expects to run in.
    pub fn image(&self) -> &str {
        &self.image
    }

    /// What to change in the image first, by absolute path.
    pub fn changes(&self) -> impl Iterator<Item = (&[u8], Change<'_>)> {
        self.script.files.iter().map(|(path, file)| {
            let change = file.as_ref().map_or(Change::Delete, |file| match file.kind {
                Kind::Executable => Change::Executable(&file.content),
                Kind::Symlink => Change::Symlink(&file.content),
                Kind::File | Kind::Dir => Change::File(&file.content),
            });
            (path.as_slice(), change)
        })
    }

    /// Environment variables to set for the script.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.script.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The script, for bash.
    pub fn script(&self) -> &str {
        &self.script.text
    }

    /// The absolute paths of the files to bring back, with [`Execution::with_file`].
    pub fn wanted_files(&self) -> &[String] {
        &self.collect
    }

    /// After this long, stop the script and report [`Ending::WallClock`].
    pub fn timeout(&self) -> Duration {
        self.limit.duration()
    }

    /// Whether the script may reach the network.
    pub fn allows_network(&self) -> bool {
        self.conditions.allow_network
    }
}

pub(super) struct Foreign(pub Arc<dyn Backend>);

#[async_trait::async_trait]
impl Executor for Foreign {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn role(&self) -> Role {
        Role::Official
    }

    fn serves(&self, needs: &Needs) -> Result<About, String> {
        Ok(needs.about_image())
    }

    async fn check(&self) -> Result<()> {
        self.0.check().await
    }

    fn testbed(self: Arc<Self>, needs: Needs, about: About) -> Box<dyn Testbed> {
        let image = needs.published_image().or_else(|| needs.local_image()).unwrap_or_default();
        let is_built_here = needs.local_image().as_ref() == Some(&image);
        Box::new(ForeignTestbed(self.0.clone(), about, Ground { name: image, is_built_here, ..Ground::default() }))
    }
}

struct ForeignTestbed(Arc<dyn Backend>, About, Ground);

#[async_trait::async_trait]
impl Testbed for ForeignTestbed {
    fn about(&self) -> &About {
        &self.1
    }

    async fn ready(&self) -> Result<Ground, Fault> {
        Ok(self.2.clone())
    }

    async fn run(&self, request: Request) -> Result<Execution, Fault> {
        self.0.execute(&request.into_plan(&self.2.name)?).await.map_err(Fault::of_backend)
    }
}
