//! A testbed that passes everything on to another, with changes on the way.

use super::{About, CommandRun, Execution, Ground, Request, Testbed};
use crate::task::Fault;
use crate::tree::Tree;

pub trait Adjustment: Send + Sync {
    fn after_install(&self, _run: &mut CommandRun, _about: &About) -> Result<(), Fault> {
        Ok(())
    }

    /// After a fault, nothing is run.
    fn before_run(&self, request: Request) -> Result<Request, Fault>;
}

pub struct Adjusted<'a> {
    pub inner: &'a dyn Testbed,
    pub by: &'a dyn Adjustment,
}

#[async_trait::async_trait]
impl Testbed for Adjusted<'_> {
    fn about(&self) -> &About {
        self.inner.about()
    }

    async fn ready(&self) -> Result<Ground, Fault> {
        self.inner.ready().await
    }

    async fn install(&self, tree: Tree) -> Result<CommandRun, Fault> {
        let mut run = self.inner.install(tree).await?;
        self.by.after_install(&mut run, self.about())?;
        Ok(run)
    }

    async fn run(&self, request: Request) -> Result<Execution, Fault> {
        self.inner.run(self.by.before_run(request)?).await
    }
}
