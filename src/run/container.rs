//! Running an answer's tests in a container, and deciding whose fault a failure there is.

use std::sync::Arc;

use super::{Bench, Case, Fault, Options, Reason, Trial};
use crate::tree::Tree;

/// `tree` has the answer applied. Gives the run, and what is wrong with the answer if anything is.
pub(super) async fn grade(
    _bench: &Bench,
    _case: &Arc<Case>,
    _tree: Tree,
    _options: &Options,
) -> Result<(Trial, Option<Fault>), Fault> {
    Err(Fault::new(Reason::NeedsContainer, "tests cannot be planned for a container"))
}
