//! Asking a model for the answer, with the source that the task's benchmark lets it see.

use std::collections::BTreeMap;

use bstr::BString;

use super::Marking;
use crate::error::Result;
use crate::family::Family;
use crate::family::lancer::{Engineering, Management};
use crate::model::Generator;
use crate::run::{Fault, Reason, blocking};
use crate::store::{self, Bucket, Source, Store, archive};
use crate::tree::{File, Tree};

impl Marking<'_> {
    pub(super) async fn ask(&self, generator: &Generator, sample: usize) -> Result<String, Fault> {
        let (task, tree) = (&self.job.case.task, self.source().await?);
        let (answer, none) = match self.family {
            Family::Management(_) => {
                let (id, prompt) = (&task.instance_id, Management::prompt(task)?);
                let answer = generator.answer_question(id, prompt, &tree, sample, Management::answer_in).await;
                (answer, Fault::new(Reason::NoProposal, "the model's reply names no proposal"))
            }
            Family::Pro(_) | Family::Engineering(_) => {
                let answer = generator.answer(task, tree, sample).await;
                (answer, Fault::new(Reason::NoDiffInReply, "the model's reply holds no diff"))
            }
        };
        answer.map_err(|error| Fault::new(Reason::ProviderFailed, error))?.ok_or(none)
    }

    async fn source(&self) -> Result<Tree, Fault> {
        let (store, case) = (self.bench.store.clone(), self.job.case.clone());
        let tree = match self.family {
            Family::Management(_) => tree_of(&store, &BTreeMap::new()),
            Family::Pro(_) => {
                blocking(move || Tree::open(store::commit_source(&store, &case.task.repo, &case.task.base_commit)?))
                    .await
            }
            Family::Engineering(_) => {
                let (execution, _) = self.execute(Engineering::source_plan(&case.task)).await?;
                let packed = Engineering::packed_source(execution)?;
                let unpack = move || {
                    let file = tempfile::NamedTempFile::new()?;
                    fs_err::write(file.path(), packed)?;
                    tree_of(&store, &store.unpack(file.path(), |_| true)?)
                };
                blocking(unpack).await
            }
        };
        Ok(tree?)
    }
}

fn tree_of(store: &Store, files: &BTreeMap<BString, File>) -> Result<Tree> {
    let encoded = archive::encode(files)?;
    let entry = format!("prompted/{}", blake3::hash(&encoded).to_hex());
    Tree::open(Source::Archive(store.get_or_make(Bucket::Repositories, &entry, || Ok(encoded))?))
}
