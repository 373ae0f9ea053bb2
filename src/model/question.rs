//! Asking for an answer that is not a patch.

use super::client::Refusal;
use super::saved::Exchange;
use super::{AdapterError, Generator};
use crate::base::{Error, Result};
use crate::task::Fault;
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
    ) -> Result<Option<String>, Fault> {
        let path = self.saved.path_of_exchange(instance_id, &prompt, no_source, sample);
        let ask = async {
            let _turn = self.requests.acquire().await.map_err(Error::harness)?;
            self.client.check_usable()?;
            let reply = self.client.complete(&prompt).await.map_err(|refusal| match refusal {
                Refusal::TooLong(why) => AdapterError(format!("the task is too long for the model's context: {why}")),
                Refusal::Other(error) => error,
            })?;
            Ok(Exchange::new(&self.spec, instance_id, prompt, reply, self.client.max_tokens()))
        };
        let exchange = self.saved_or(&path, ask).await?;
        Ok(self.predict(instance_id, extract(exchange.whole_text()?), sample).await?)
    }
}
