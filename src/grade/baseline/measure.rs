//! Running gold to find a baseline, once for all the answers that wait for it.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::{Key, unpatched};
use crate::backend::{Ending, Ground};
use crate::base::hash::short_hash;
use crate::base::text::{shortened, some_of};
use crate::base::{Result, locked};
use crate::family::{Patched, TestRun, Venue};
use crate::grade::loaded::Place;
use crate::grade::{Baseline, LoadedTask, Pipeline, blame};
use crate::judge::witness::Habits;
use crate::store::Bucket;
use crate::task::Terms;
use crate::task::{Conditions, Fault, Reason, TICKS_PER_SECOND, TimeLimit, Timeout};

/// The caller that has gold run is given that run too, as it may serve an answer.
pub type Measured = (Arc<Baseline>, Option<(Patched, TestRun)>);

impl Pipeline {
    /// Measures the baseline unless it is known.
    pub(in crate::grade) async fn baseline(
        &self,
        loaded: &LoadedTask,
        place: &Place,
        at: Venue<'_>,
    ) -> Result<Measured, Fault> {
        let entry = entry(loaded, place, at).await?;
        let _turn = place.turn.lock().await;
        if let Some((_, known)) = locked(&place.known).as_ref().filter(|(name, _)| *name == entry) {
            return known.clone().map(|baseline| (baseline, None));
        }
        // A stand-in's saved baseline was looked for when the task was loaded.
        let saved =
            (!place.is_stand_in() && at.terms.may_reuse).then(|| self.baselines.measured_here(&entry)).flatten();
        let measured = match saved {
            Some(saved) => Ok((Arc::new(saved), None)),
            None => self.measure(loaded, place, at).await,
        };
        if measured.is_ok() || place.is_stand_in() {
            *locked(&place.known) = Some((entry, measured.as_ref().map(|it| it.0.clone()).map_err(Clone::clone)));
        }
        measured
    }

    pub(in crate::grade) async fn measure(
        &self,
        loaded: &LoadedTask,
        place: &Place,
        mut at: Venue<'_>,
    ) -> Result<Measured, Fault> {
        at.terms = terms_of_gold(place, at.terms);
        // The unpatched tree follows.
        let first = Venue { terms: Terms { expects_more: true, ..at.terms }, ..at };
        let Some((fixed, gold)) = run_gold(loaded, place, first).await? else {
            let gold_ticks = u64::from(Timeout::OFFICIAL_SECONDS) * TICKS_PER_SECOND;
            return Ok((Arc::new(Baseline { gold_resolves: true, gold_ticks, ..Baseline::default() }), None));
        };
        Ok((self.learn(loaded, place, at, &gold).await?, Some((fixed, gold))))
    }

    /// The baseline that a run of gold shows, which is the latest word.
    pub(in crate::grade) async fn learn(
        &self,
        loaded: &LoadedTask,
        place: &Place,
        at: Venue<'_>,
        gold: &TestRun,
    ) -> Result<Arc<Baseline>, Fault> {
        let (entry, ground) = (entry(loaded, place, at).await?, at.on.ready().await?);
        let mut baseline = Baseline {
            gold_resolves: gold.resolved(),
            gold_ticks: gold.execution.ticks,
            gold_gaps: gold.execution.gaps.clone(),
            install: gold.install.clone(),
            habits: habits(loaded, gold),
            ..Baseline::default()
        };
        let keep_log = || self.store.write(Bucket::Calibrations, &format!("{entry}.log"), gold.log.as_bytes()).ok();
        let log = (!gold.resolved()).then(keep_log).flatten();
        let lasts = if place.is_stand_in() {
            baseline.passes_without_fix = gold.execution.finished() && unpatched::resolves(loaded, gold, at).await?;
            baseline.lacks = blame::lacks(gold, loaded.log_parser()).unwrap_or_default();
            true
        } else {
            let online = at.terms.conditions.allow_network;
            baseline.gold_ticks = (gold.execution.elapsed.as_secs_f64() * TICKS_PER_SECOND as f64) as u64;
            if let Some(Fault { reason, message }) = excuse(gold, &ground.name, log, online) {
                (baseline.excuse, baseline.lacks) = (Some(reason), message);
                baseline.passing = gold.results.successes().filter(|_| gold.execution.finished()).cloned().collect();
            }
            // Load or a server's bad day may not come again.
            let would_repeat =
                gold.execution.finished() && gold.stopped.is_none() && !online && !gold.ran_out_of_disk();
            ground.id.is_some() && (gold.resolved() || would_repeat)
        };
        Ok(self.keep(place, entry, baseline, lasts))
    }

    /// The baseline with gold's habits, for which gold is run if a table is all that knows of it.
    pub(in crate::grade) async fn watched_baseline(
        &self,
        loaded: &LoadedTask,
        place: &Place,
        at: Venue<'_>,
    ) -> Result<Measured, Fault> {
        let (known, gold) = self.baseline(loaded, place, at).await?;
        let _turn = place.turn.lock().await;
        let known = if known.habits.is_some() { known } else { place.baseline().unwrap_or(known) };
        if known.habits.is_some() {
            return Ok((known, gold));
        }
        let (entry, gold) = (entry(loaded, place, at).await?, run_gold(loaded, place, at).await?);
        let habits = gold.as_ref().and_then(|(_, gold)| habits(loaded, gold)).unwrap_or_default();
        let baseline = Baseline { habits: Some(habits), ..Baseline::clone(&known) };
        Ok((self.keep(place, entry, baseline, place.is_stand_in()), gold))
    }

    fn keep(&self, place: &Place, entry: String, baseline: Baseline, lasts: bool) -> Arc<Baseline> {
        if lasts {
            // A failure to write costs only another run of gold.
            _ = self.store.write(Bucket::Calibrations, &entry, serde_json::json!(baseline).to_string().as_bytes());
        }
        let baseline = Arc::new(baseline);
        *locked(&place.known) = Some((entry, Ok(baseline.clone())));
        baseline
    }

    /// Where this machine keeps the log of the gold patch's failure in the sandbox.
    pub fn gold_log(&self, loaded: &LoadedTask) -> Option<PathBuf> {
        loaded.calibration().filter(|baseline| !baseline.gold_resolves)?;
        let name = format!("{}.log", loaded.calibration_key()?.entry());
        Some(self.store.path(Bucket::Calibrations, &name)).filter(|path| path.exists())
    }
}

/// Gold's run on the terms of a baseline. `None` if the benchmark has no gold answer.
pub(in crate::grade) async fn run_gold(
    loaded: &LoadedTask,
    place: &Place,
    mut at: Venue<'_>,
) -> Result<Option<(Patched, TestRun)>, Fault> {
    at.terms = terms_of_gold(place, at.terms);
    let Some(fixed) = loaded.rules.gold(at).await? else { return Ok(None) };
    let gold = loaded.rules.test(&fixed, at).await.map_err(|fault| match fault.reason {
        Reason::BlocksTestPatch => Fault::new(Reason::InvalidTask, fault.message),
        _ => fault,
    })?;
    if place.is_stand_in() && gold.execution.ending == Ending::WallClock {
        let message = "the gold patch ran into the wall-clock limit; run again on a machine with less load";
        return Err(Fault::new(Reason::BackendFailed, message));
    }
    place.note_time_of(&gold);
    Ok(Some((fixed, gold)))
}

fn terms_of_gold(place: &Place, terms: Terms) -> Terms {
    let official = Terms { limit: TimeLimit::OFFICIAL, backstop: None, ..terms };
    if place.is_stand_in() {
        // A calibration never depends on the user's options.
        Terms { conditions: Conditions::default(), ..official }
    } else if terms.limit.duration() < TimeLimit::OFFICIAL.duration() {
        official
    } else {
        terms
    }
}

fn habits(loaded: &LoadedTask, gold: &TestRun) -> Option<Habits> {
    Some(Habits::of(&gold.evidence(loaded.rules.parser())?, loaded.task.expected()))
}

/// The baseline's name in the cache.
async fn entry(loaded: &LoadedTask, place: &Place, at: Venue<'_>) -> Result<String, Fault> {
    let key = Key::new(loaded, at.on.about());
    if place.is_stand_in() {
        return Ok(key.entry());
    }
    let (Ground { name, id, .. }, Conditions { limits, allow_network, .. }) =
        (at.on.ready().await?, at.terms.conditions);
    let inputs = serde_json::json!([id.unwrap_or(name), loaded.task.eval_script, limits, allow_network]);
    Ok(format!("{}-{}.json", key.name(), short_hash(inputs.to_string())))
}

/// What an answer is told that fails in `image` as gold does. `None` if gold resolves.
fn excuse(gold: &TestRun, image: &str, log: Option<PathBuf>, online: bool) -> Option<Fault> {
    let failure = blame::failure(gold)?.message;
    let install = if gold.install.failed { ", after the install step failed" } else { "" };
    let log = log.map(|log| format!("; gold's log is {}", log.display())).unwrap_or_default();
    let (reason, remedy) = match network_sign(gold).filter(|_| !online) {
        _ if gold.ran_out_of_disk() => (Reason::BackendFailed, "the engine's disk is full, so free some".to_owned()),
        Some(sign) => (Reason::NeedsNetwork, format!("it needs the network ({sign}), so pass --allow-network")),
        None => (Reason::EnvironmentBroken, "mend the image or its scripts, or check again with --no-cache".to_owned()),
    };
    Some(Fault::new(reason, format!("the gold patch fails in {image} too{install}: {failure}; {remedy}{log}")))
}

/// An install step that failed counts only if the patch depends on it, as most tests pass without.
fn network_sign(TestRun { log, install, .. }: &TestRun) -> Option<String> {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        let signs = "Temporary failure in name resolution|Name or service not known|Network is unreachable|\
                     Could not resolve host|No address associated with hostname";
        Regex::new(signs).expect("the pattern is a constant")
    });
    let tests = log.split_once(">>>>> Start Test Output").map_or(log.as_str(), |(_, tests)| tests);
    let unmet = Some(&install.unmet).filter(|unmet| install.failed && install.is_needed && !unmet.is_empty());
    let in_tests = SIGN.find(tests).map(|sign| sign.as_str().to_owned());
    in_tests.or(unmet.map(|unmet| shortened(&format!("pip cannot get {}", some_of(unmet, 3)), 200)))
}
