//! What running some tasks in containers would take, found out before any of it is done.

use std::collections::BTreeSet;

use super::image;
use crate::report::terminal::{counted, some_of};
use crate::run::{BackendKind, Bench, Case, Job, Options};

/// The processor that the official images are built for.
const OFFICIAL_ARCHITECTURE: &str = "amd64";

#[derive(Debug, Default)]
pub struct Survey {
    /// Such as `Docker 27.1.0 on amd64`.
    engine: Option<String>,
    offline: bool,
    present: BTreeSet<String>,
    to_pull: BTreeSet<String>,
    to_build: BTreeSet<String>,
    /// Images for another processor than the engine's.
    emulated: BTreeSet<String>,
}

impl Survey {
    /// An error says why there are no containers, and what to do about it.
    pub async fn of(bench: &Bench, cases: &[&Case]) -> Result<Self, String> {
        let Some(oci) = bench.oci() else { return bench.containers().await.map(|_| Self::default()) };
        let engine = oci.engine().await.map_err(|error| error.to_string())?;
        let mut survey = Self { engine: Some(engine.to_string()), offline: bench.store.offline, ..Self::default() };
        let mut seen = BTreeSet::new();
        for case in cases.iter().filter(|case| seen.insert(&case.task.instance_id)) {
            // Trouble with one task's image is that task's to report.
            let Ok(found) = image::at_hand(oci, case).await else { continue };
            match (found, case.published_image()) {
                (Some(image), _) => survey.add(image.name, true, image.architecture != engine.architecture()),
                (None, Some(name)) => {
                    let foreign = name.contains("x86_64") && engine.architecture() != OFFICIAL_ARCHITECTURE;
                    survey.add(name, false, foreign);
                }
                (None, None) => survey.to_build.extend(case.local_image()),
            }
        }
        Ok(survey)
    }

    fn add(&mut self, name: String, present: bool, emulated: bool) {
        self.emulated.extend(emulated.then(|| name.clone()));
        if present { &mut self.present } else { &mut self.to_pull }.insert(name);
    }

    /// One sentence to an item.
    pub fn sentences(&self) -> Vec<String> {
        let Some(engine) = &self.engine else { return Vec::new() };
        let images = |names: &BTreeSet<String>| counted(names.len(), "image");
        let all = self.present.len() + self.to_pull.len() + self.to_build.len();
        let mut sentences = vec![format!("{engine} has {} of {}.", self.present.len(), counted(all, "image"))];
        if !self.to_pull.is_empty() {
            let which = format!("{} ({})", images(&self.to_pull), some_of(&self.to_pull, 1));
            sentences.push(match self.offline {
                true => format!("--offline forbids pulling {which}."),
                false => format!("To pull: {which}; an official image is a gigabyte or more."),
            });
        }
        if !self.to_build.is_empty() {
            sentences.push(format!("To build here: {}, from a base image, conda and pip.", images(&self.to_build)));
        }
        if !self.emulated.is_empty() {
            sentences.push(format!(
                "{} would be emulated, which is slow and can change results; `swegrade images build` makes native ones.",
                images(&self.emulated)
            ));
        }
        sentences
    }
}

/// Says how many of the answers go where, and what that will download.
pub async fn announce(bench: &Bench, jobs: &[&Job], options: &Options) {
    let tested: Vec<_> = jobs.iter().filter(|job| job.given() != Some("")).map(|job| &*job.case).collect();
    let needs_one =
        |case: &Case| options.backend == Some(BackendKind::Oci) || case.route().backend() == Some(BackendKind::Oci);
    let prefers_one = |case: &Case| case.calibration().is_some_and(|calibration| calibration.passes_without_fix);
    let cases: Vec<_> = tested.iter().copied().filter(|case| needs_one(case) || prefers_one(case)).collect();
    if cases.is_empty() {
        return;
    }
    let survey = async { super::backend(bench, options).await.map(|_| Survey::of(bench, &cases))?.await };
    let needing = cases.iter().filter(|case| needs_one(case)).count();
    match survey.await {
        Ok(survey) => {
            let split = format!("{} on wasm, {} in a container.", tested.len() - cases.len(), cases.len());
            bench.events.notice(&[vec![split], survey.sentences()].concat().join(" "));
        }
        Err(remedy) if needing > 0 => bench.events.notice(&format!(
            "{} on wasm; {needing} cannot be graded without a container: {remedy}. A rerun then grades just those.",
            tested.len() - needing
        )),
        Err(_) => {}
    }
}
