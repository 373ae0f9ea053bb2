//! Asking for an answer that is not a patch.

use super::client::Refusal;
use super::saved::Exchange;
use super::{AdapterError, Generator};
use crate::base::{Error, Result, blocking};
use crate::task::Answer;
use crate::tree::Tree;

impl Generator {
    /// What `extract` finds in the reply to `prompt`. Replies and predictions are kept as those for patches are.
    pub async fn answer_question(
        &self,
        instance_id: &str,
        prompt: String,
        no_source: &Tree,
        sample: usize,
        extract: fn(&str) -> Option<String>,
    ) -> Result<Option<String>, AdapterError> {
        let path = self.saved.path_of_exchange(instance_id, &prompt, no_source, sample);
        let exchange = match Exchange::read(&path)? {
            Some(exchange) => exchange,
            None => {
                let _turn = self.requests.acquire().await.map_err(Error::harness)?;
                self.client.check_usable()?;
                let reply = self.client.complete(&prompt).await.map_err(|refusal| match refusal {
                    Refusal::TooLong(why) => {
                        AdapterError(format!("the task is too long for the model's context: {why}"))
                    }
                    Refusal::Other(error) => error,
                })?;
                let exchange = Exchange::new(&self.spec, instance_id, prompt, reply);
                exchange.write(&path)?;
                exchange
            }
        };
        let (found, saved) = (extract(&exchange.text), self.saved.clone());
        let patch = found.clone().unwrap_or_default();
        let answer = Answer { instance_id: instance_id.to_owned(), model: self.spec.clone(), patch };
        blocking(move || saved.add_prediction(&answer, sample)).await?;
        Ok(found)
    }
}
