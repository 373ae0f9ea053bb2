//! What the gold patch does in an image. An answer is blamed only for what gold does better.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, PoisonError};
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::{Rig, upload};
use crate::backend::{Conditions, Script, TimeLimit};
use crate::env::script::Installation;
use crate::patch;
use crate::report::terminal::{shortened, some_of};
use crate::run::{Fault, Reason, Timeout, Trial, blame, blocking};
use crate::store::Bucket;

/// Part of every key, so that a new format or rule finds no old entry.
const FORMAT: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Gold {
    pub seconds: f64,
    /// What went wrong, as a clause. `None` if gold resolves.
    failure: Option<String>,
    /// The expected tests that gold was seen to pass.
    passing: BTreeSet<String>,
    installation: Installation,
    ran_out_of_disk: bool,
    /// What shows that the failure is for want of the network.
    network_sign: Option<String>,
    log: Option<String>,
}

impl Rig<'_> {
    /// Runs the gold patch, unless that has been done with this image and script.
    pub(super) async fn gold(&self) -> Result<Gold, Fault> {
        let script = self.gold_script().await?;
        let key = self.key(&script);
        let check = async || match self.saved(&key) {
            Some(known) => Ok(known),
            None => self.check(&key, &script).await,
        };
        self.cell(&key).get_or_try_init(check).await.cloned()
    }

    /// For when the machine may have changed since gold was run.
    pub(super) async fn gold_afresh(&self) -> Result<Gold, Fault> {
        let script = self.gold_script().await?;
        self.check(&self.key(&script), &script).await
    }

    async fn check(&self, key: &str, script: &Script) -> Result<Gold, Fault> {
        let stated = if let Timeout::Seconds(seconds) = self.options.timeout { seconds } else { 0 };
        let limit = Duration::from_secs(stated.max(Timeout::OFFICIAL_SECONDS).into());
        Ok(self.save(key, script, &self.run(script, TimeLimit::Official(limit)).await?))
    }

    /// An answer that is the gold patch is its own check, and the latest word, unless it was cut short.
    pub(super) async fn learn_if_gold(&self, script: &Script, trial: &Trial) -> Option<Gold> {
        let gold_script =
            self.gold_script().await.ok().filter(|gold| trial.finished() && gold.files == script.files)?;
        let key = self.key(&gold_script);
        let gold = self.save(&key, &gold_script, trial);
        let _ = self.cell(&key).set(gold.clone());
        Some(gold)
    }

    /// `fault` is what is wrong with the answer's run, taken by itself.
    pub(super) fn blame(&self, fault: Fault, script: &Script, trial: &Trial, gold: &Gold) -> Fault {
        let mut verdict = trial.verdict.clone();
        let mut blamable = gold.failure.is_none() || (!trial.finished() && !gold.passing.is_empty());
        for tests in [&mut verdict.fail_to_pass, &mut verdict.pass_to_pass] {
            tests.failure.retain(|test| gold.failure.is_none() || gold.passing.contains(test));
            blamable |= !tests.failure.is_empty();
        }
        if !blamable {
            return self.excuse(gold);
        }
        let fault = blame::of_verdict(&verdict).filter(|_| trial.finished()).unwrap_or(fault);
        let installation = Installation::in_log(&trial.log);
        if !installation.failed || self.options.conditions.allow_network {
            return fault;
        }
        let own: Vec<_> = installation.unmet.difference(&gold.installation.unmet).collect();
        let lack = if !own.is_empty() {
            format!("it requires {}, which the image lacks", some_of(own, 3))
        } else if gold.installation.failed && upload::needs_building(script) {
            "it changes what is built, and the image cannot build offline".to_owned()
        } else {
            return fault;
        };
        let message = format!("the patch needs a container with --allow-network: {lack} ({})", fault.message);
        Fault::new(Reason::PatchNeedsContainer, message)
    }

    fn excuse(&self, gold: &Gold) -> Fault {
        let (image, failure) = (&self.image.name, gold.failure.as_deref().unwrap_or_default());
        let install = if gold.installation.failed { ", after the install step failed" } else { "" };
        let log = gold.log.as_ref().map(|log| format!("; gold's log is {log}")).unwrap_or_default();
        let (reason, remedy) = match &gold.network_sign {
            _ if gold.ran_out_of_disk => (Reason::BackendFailed, "the engine's disk is full, so free some".to_owned()),
            Some(sign) => (Reason::NeedsNetwork, format!("it needs the network ({sign}), so pass --allow-network")),
            None => (Reason::EnvironmentBroken, "mend or rebuild the image, or check again with --no-cache".to_owned()),
        };
        Fault::new(reason, format!("the gold patch fails in {image} too{install}: {failure}; {remedy}{log}"))
    }

    async fn gold_script(&self) -> Result<Script, Fault> {
        let invalid = |why: String| Fault::new(Reason::InvalidTask, why);
        let (checkout, diff) = (self.checkout.clone(), self.case.task.patch.clone());
        if diff.trim().is_empty() {
            return Err(invalid("the record has no gold `patch` to check the container with".to_owned()));
        }
        let fixed = blocking(move || patch::apply(&checkout, &diff)).await?;
        let fixed = fixed.map_err(|why| invalid(format!("the gold patch does not apply: {why}")))?;
        self.script(fixed.tree).await.map_err(|fault| match fault.reason {
            Reason::BlocksTestPatch => invalid(fault.message),
            _ => fault,
        })
    }

    fn key(&self, script: &Script) -> String {
        let Conditions { limits, allow_network, .. } = self.options.conditions;
        let task = self.case.task.content_key();
        let inputs = serde_json::json!([FORMAT, self.image.id, task, script.text, limits, allow_network]);
        format!("container-{}", &blake3::hash(inputs.to_string().as_bytes()).to_hex()[..32])
    }

    fn cell(&self, key: &str) -> Arc<OnceCell<Gold>> {
        let mut cells = self.bench.container_state.gold_checks.lock().unwrap_or_else(PoisonError::into_inner);
        cells.entry(key.to_owned()).or_default().clone()
    }

    /// A damaged entry reads as none.
    fn saved(&self, key: &str) -> Option<Gold> {
        let entry = self.bench.store.read(Bucket::Calibrations, key).filter(|_| !self.options.no_cache)?;
        serde_json::from_slice(&entry).ok()
    }

    /// A failure to write costs only another check.
    fn save(&self, key: &str, script: &Script, trial: &Trial) -> Gold {
        let (store, online) = (&self.bench.store, self.options.conditions.allow_network);
        let failure = blame::failure(trial).map(|fault| fault.message);
        let passing = trial.verdict.fail_to_pass.success.iter().chain(&trial.verdict.pass_to_pass.success);
        let keep_log = |_| store.write(Bucket::Calibrations, &format!("{key}.log"), trial.log.as_bytes()).ok();
        let gold = Gold {
            seconds: trial.elapsed.as_secs_f64(),
            passing: passing.filter(|_| trial.finished()).cloned().collect(),
            installation: Installation::in_log(&trial.log),
            ran_out_of_disk: ran_out_of_disk(trial),
            network_sign: network_sign(script, &trial.log).filter(|_| !online),
            log: failure.as_ref().and_then(keep_log).map(|path| path.display().to_string()),
            failure,
        };
        // Load or a server's bad day may not come again, and only our own backend can tell one image from another.
        let lasts = trial.resolved() || (trial.finished() && !online && !gold.ran_out_of_disk);
        if lasts && self.bench.oci().is_some() {
            let _ = store.write(Bucket::Calibrations, key, serde_json::json!(gold).to_string().as_bytes());
        }
        gold
    }
}

pub fn ran_out_of_disk(trial: &Trial) -> bool {
    trial.log.contains("No space left on device")
}

/// An install step that failed counts only if the patch depends on it, as most tests pass without.
fn network_sign(script: &Script, log: &str) -> Option<String> {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        let signs = "Temporary failure in name resolution|Name or service not known|Network is unreachable|\
                     Could not resolve host|No address associated with hostname";
        Regex::new(signs).expect("the pattern is a constant")
    });
    let tests = log.split_once(">>>>> Start Test Output").map_or(log, |(_, tests)| tests);
    let Installation { failed, unmet } = Installation::in_log(log);
    let unmet = Some(unmet).filter(|unmet| failed && !unmet.is_empty() && upload::needs_building(script));
    let in_tests = SIGN.find(tests).map(|sign| sign.as_str().to_owned());
    in_tests.or(unmet.map(|unmet| shortened(&format!("pip cannot get {}", some_of(unmet, 3)), 200)))
}
