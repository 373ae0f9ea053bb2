//! What `list` and `fetch` say and do about the tasks that go to a container.

use std::sync::Arc;

use crate::error::Error;
use crate::report::terminal::counted;
use crate::run::container::{self, Survey};
use crate::run::{Bench, Case};

/// What the engine has and lacks for these tasks, or else how to get one.
pub async fn outlook(bench: &Bench, cases: &[Arc<Case>]) -> Result<String, String> {
    let survey = Survey::of(bench, &cases.iter().map(AsRef::as_ref).collect::<Vec<_>>()).await?;
    Ok(survey.sentences().join(" "))
}

/// Gets each task's image and tree. Gives how many are ready, and why the others are not; with no engine, none are.
pub async fn fetch(bench: &Bench, cases: &[Arc<Case>]) -> (usize, Vec<Error>) {
    if cases.is_empty() {
        return (0, Vec::new());
    }
    match outlook(bench, cases).await {
        Ok(outlook) => bench.events.notice(&outlook),
        Err(remedy) => {
            bench.events.notice(&format!("Leaving out {}: {remedy}.", counted(cases.len(), "task")));
            return (0, Vec::new());
        }
    }
    // Held to the end, so that the disk budget does not drop one of these images for another.
    let (mut held, mut errors) = (Vec::new(), Vec::new());
    for (index, case) in cases.iter().enumerate() {
        match container::prepare(bench, case).await {
            Ok(image) => held.push(image),
            Err(fault) => errors.push(Error::harness(format!("{}: {}", case.task.instance_id, fault.message))),
        }
        if let Some(oci) = bench.oci().filter(|_| index + 1 < cases.len())
            && oci.disk_use().await.is_ok_and(|(used, budget)| used > budget)
        {
            let left = counted(cases.len() - index - 1, "task");
            errors.push(Error::harness(format!(
                "the images' disk budget is spent with {left} to go; raise --image-budget"
            )));
            break;
        }
    }
    (held.len(), errors)
}
