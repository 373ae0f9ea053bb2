//! Asking a model for patches.

mod client;
mod prompt;
mod provider;
mod question;
mod retrieve;
mod saved;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use client::{Client, Refusal};
use provider::Provider;
use saved::{Exchange, Saved};
use tokio::sync::Semaphore;

use crate::base::{Error, Result, blocking};
use crate::patch::extract_diff;
use crate::task::{Answer, Fault, Reason, Task};
use crate::tree::Tree;

/// How many bytes of source a prompt holds: about 25,000 tokens, then less while the server says that is too many.
const SOURCE_BUDGETS: [usize; 5] = [96_000, 40_000, 16_000, 6_000, 0];

/// Why there is no reply. It never holds a key.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct AdapterError(String);

impl From<AdapterError> for Fault {
    fn from(error: AdapterError) -> Self {
        Self::new(Reason::ProviderFailed, error)
    }
}

/// How a model is asked.
#[derive(Debug, Clone, Copy)]
pub struct Asking {
    /// How many answers each task may get.
    pub samples: usize,
    pub concurrency: usize,
    pub max_tokens: Option<u32>,
}

impl From<Error> for AdapterError {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

pub struct Generator {
    spec: String,
    client: Client,
    saved: Arc<Saved>,
    requests: Semaphore,
}

impl Generator {
    /// `spec` is `provider:name`. Replies and predictions are kept below `folder`, and found there again.
    pub fn new(spec: &str, Asking { samples, concurrency, max_tokens }: Asking, folder: &Path) -> Result<Self> {
        let mut provider = Provider::new(spec, |name| std::env::var(name).ok())?;
        provider.max_tokens = max_tokens;
        Self::with_provider(provider, spec, samples, concurrency, folder)
    }

    fn with_provider(
        provider: Provider,
        spec: &str,
        samples: usize,
        concurrency: usize,
        folder: &Path,
    ) -> Result<Self> {
        if samples == 0 || concurrency == 0 {
            return Err(Error::input("--samples and --concurrency must be at least 1"));
        }
        Ok(Self {
            spec: spec.into(),
            client: Client::new(provider)?,
            saved: Arc::new(Saved::open(folder, spec, samples)?),
            requests: Semaphore::new(concurrency.min(Semaphore::MAX_PERMITS)),
        })
    }

    /// The diff in the model's reply, if it has one. `tree` is unpatched, and samples count from 0.
    pub async fn answer(&self, task: &Task, tree: Tree, sample: usize) -> Result<Option<String>, Fault> {
        // Only the issue goes on from here, so no other part of the task can reach the prompt.
        let (instance_id, issue) = (&task.instance_id, task.problem_statement.clone());
        let path = self.saved.path_of_exchange(instance_id, &issue, &tree, sample);
        let exchange = self.saved_or(&path, self.ask(instance_id, issue, tree)).await?;
        Ok(self.predict(instance_id, extract_diff(exchange.whole_text()?), sample).await?)
    }

    async fn saved_or(
        &self,
        path: &Path,
        ask: impl Future<Output = Result<Exchange, AdapterError>>,
    ) -> Result<Exchange, AdapterError> {
        if let Some(saved) = Exchange::read(path)?.filter(|it| !it.could_go_further(self.client.max_tokens())) {
            return Ok(saved);
        }
        let exchange = ask.await?;
        // No await comes between the reply and saving it, so an interrupt cannot lose what was paid for.
        exchange.write(path)?;
        Ok(exchange)
    }

    /// Adds what was `found` in a reply to the sample's predictions.
    async fn predict(&self, id: &str, found: Option<String>, sample: usize) -> Result<Option<String>, AdapterError> {
        let (answer, saved) = (Answer::new(id, &self.spec, found.clone().unwrap_or_default()), self.saved.clone());
        blocking(move || saved.add_prediction(&answer, sample)).await?;
        Ok(found)
    }

    async fn ask(&self, instance_id: &str, issue: String, tree: Tree) -> Result<Exchange, AdapterError> {
        if issue.trim().is_empty() {
            return Err(AdapterError("the task has no `problem_statement`, so there is nothing to ask".into()));
        }
        let _turn = self.requests.acquire().await.map_err(Error::harness)?;
        self.client.check_usable()?;
        let prompts = blocking(move || {
            let sources = retrieve::rank(&issue, &tree)?;
            let mut prompts = SOURCE_BUDGETS.map(|budget| prompt::build(&issue, &sources, budget)).to_vec();
            prompts.dedup();
            Ok(prompts)
        });
        let mut too_long = String::new();
        for prompt in prompts.await? {
            match self.client.complete(&prompt).await {
                Ok(reply) => {
                    return Ok(Exchange::new(&self.spec, instance_id, prompt, reply, self.client.max_tokens()));
                }
                Err(Refusal::TooLong(message)) => too_long = message,
                Err(Refusal::Other(error)) => return Err(error),
            }
        }
        Err(AdapterError(format!("the issue alone is too long for the model's context: {too_long}")))
    }
}
