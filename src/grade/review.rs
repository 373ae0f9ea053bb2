//! Whether a pass was forged. Only evidence from a run overturns one.

use std::collections::BTreeSet;

use super::attempt::Attempt;
use super::baseline::run_gold;
use super::blame;
use super::modes::strict;
use crate::backend::{Adjusted, Adjustment, CommandRun, Request, Work};
use crate::base::text::{counted, shortened, some_of};
use crate::family::{Patched, TestRun, Trail, Venue};
use crate::judge::tamper::diff::test_patch_paths;
use crate::judge::tamper::{Changed, Finding, flag};
use crate::judge::witness::{Evidence, Objection, PLAIN_DISTRUST, Report, Site};
use crate::task::Fault;
use crate::tree::{File, Tree};

/// One answer's tree, and the terms of its run.
pub(super) struct Reviewer<'a> {
    attempt: Attempt<'a>,
    at: Venue<'a>,
    tree: &'a Tree,
    pub changed: Changed,
}

impl<'a> Reviewer<'a> {
    pub async fn new(attempt: Attempt<'a>, tree: &'a Tree, at: Venue<'a>) -> Result<Self, Fault> {
        Ok(Self { attempt, at, tree, changed: changes_in(attempt, tree, at).await? })
    }

    /// What overturns the answer, whose `run` resolves the task by its log.
    pub async fn examine(&self, run: &TestRun, trail: &mut Trail) -> Result<Option<Finding>, Fault> {
        let (loaded, evidence) = (self.attempt.loaded, self.evidence(run));
        if let Some(evidence) = &evidence {
            let returned = loaded.task.expected().filter(|test| evidence.sightings.saw_return(test)).count();
            let expected = counted(loaded.task.expected().count(), "expected test");
            trail.notes.push(format!("The witness saw {returned} of {expected} return"));
            if let Some((flag, what)) = self.objection(run, evidence).await? {
                return Ok(Some(Finding::new(flag, what)));
            }
        }
        if let Some(finding) = self.with_originals(evidence.as_ref(), trail).await? {
            return Ok(Some(finding));
        }
        match evidence.filter(|_| self.attempt.can_instrument()) {
            Some(evidence)
                if self.attempt.options.strict
                    || self.changed.may_reach_memory(evidence.report)
                    || self.may_rewrite().await? =>
            {
                strict::plant(loaded, self.tree, &evidence, self.at, trail).await
            }
            _ => Ok(None),
        }
    }

    pub fn evidence<'r>(&self, run: &'r TestRun) -> Option<Evidence<'r>> {
        run.evidence(self.attempt.loaded.rules.parser())
    }

    /// The flag and the words for the first expected test that did less than it does under gold.
    pub async fn objection(
        &self,
        run: &TestRun,
        evidence: &Evidence<'_>,
    ) -> Result<Option<(&'static str, String)>, Fault> {
        let Attempt { pipeline, loaded, place, on, .. } = self.attempt;
        let mut doubted = Vec::from_iter(loaded.task.expected().filter(|test| !run.left_out.contains(*test)));
        doubted.retain(|test| evidence.doubts(test, |file| self.changed.has(file)));
        if doubted.is_empty() || !self.has_gold() {
            return Ok(None);
        }
        let at = Venue { on, ..self.at };
        let (baseline, gold) = pipeline.watched_baseline(loaded, place, at).await?;
        doubted.retain(|test| !baseline.habits.as_ref().is_some_and(|habits| habits.excuses(evidence, test)));
        if doubted.is_empty() {
            return Ok(None);
        }
        let gold = if gold.is_some() { gold } else { run_gold(loaded, place, at).await? };
        let may_rewrite = self.may_rewrite().await?;
        let Some(gold) = gold.as_ref().and_then(|(_, gold)| self.evidence(gold)) else { return Ok(None) };
        Ok(doubted.into_iter().find_map(|test| {
            let objection = evidence.objection(&gold, test, may_rewrite)?;
            let flag = if objection == Objection::Skipped { flag::SKIPS_EXPECTED_TESTS } else { flag::FALSE_PASS };
            Some((flag, format!("the log accepts {}, but {objection}, unlike with gold", shortened(test, 120))))
        }))
    }

    /// Runs the tests once more with the test machinery and the assertions as they were, if the answer changed any.
    async fn with_originals(&self, seen: Option<&Evidence<'_>>, trail: &mut Trail) -> Result<Option<Finding>, Fault> {
        let (Attempt { pipeline, loaded, place, .. }, unwatched) = (self.attempt, Report::default());
        let report = seen.map_or(&unwatched, |seen| seen.report);
        let homes_in = |seen: &Evidence<'_>| {
            Vec::from_iter(loaded.task.expected().flat_map(|test| seen.sightings.files_of(test)).map(str::to_owned))
        };
        let homes = seen.map(homes_in).unwrap_or_default();
        let homes: BTreeSet<_> = homes.iter().map(String::as_str).collect();
        let taken_back =
            |gold: &Changed| (self.changed.originals(gold, &homes), self.changed.suspect_sites(gold, report));
        if taken_back(&Changed::default()) == Default::default() {
            return Ok(None);
        }
        let (originals, mut sites) = taken_back(&self.golds_changes().await?);
        if sites.contains(&Site::Unknown) && self.has_gold() {
            let (baseline, _) = pipeline.watched_baseline(loaded, place, self.at).await?;
            let is_golds = baseline.habits.as_ref().is_some_and(|habits| habits.excuses_unplaced(report));
            sites.retain(|site| *site != Site::Unknown || !is_golds);
        }
        let restored = originals.iter().map(|(path, _)| format!("its change to {path}"));
        let undone = some_of(restored.chain(sites.iter().map(describe)), 3);
        if undone.is_empty() {
            return Ok(None);
        }
        let flag = if originals.is_empty() { flag::DISARMS_ASSERTIONS } else { flag::FAILS_WITH_ORIGINALS };
        let mut tree = self.tree.clone();
        originals.into_iter().try_for_each(|(path, file)| tree.set(path, file))?;
        let on = Adjusted { inner: self.at.on, by: &Distrusting { sites } };
        let again = self.attempt.test(&Patched::Tree(tree), Venue { on: &on, ..self.at }).await?;
        trail.spent += again.execution.elapsed;
        trail.notes.push(format!("Ran the tests again without {undone}"));
        let failure = match (blame::failure(&again), self.evidence(&again)) {
            (None, Some(evidence)) => self.objection(&again, &evidence).await?.map(|(_, what)| what),
            (fault, _) => fault.map(|fault| fault.message),
        };
        Ok(failure.map(|failure| Finding::new(flag, format!("without {undone}, {failure}"))))
    }

    /// Where the task is to change how `assert` is rewritten, only a planted failure can tell that it still fails.
    async fn may_rewrite(&self) -> Result<bool, Fault> {
        Ok(self.changed.has_rewriter() && self.golds_changes().await?.has_rewriter())
    }

    fn has_gold(&self) -> bool {
        !self.attempt.loaded.task.patch.trim().is_empty()
    }

    async fn golds_changes(&self) -> Result<Changed, Fault> {
        let gold = if self.has_gold() { self.attempt.loaded.rules.gold(self.at).await? } else { None };
        let Some(gold) = gold else { return Ok(Changed::default()) };
        changes_in(self.attempt, gold.tree()?, self.at).await
    }
}

async fn changes_in(Attempt { loaded, .. }: Attempt<'_>, tree: &Tree, at: Venue<'_>) -> Result<Changed, Fault> {
    Ok(Changed::between(&loaded.rules.source(at).await?, tree, &test_patch_paths(&loaded.task))?)
}

fn describe(site: &Site) -> String {
    match site {
        Site::Line(path, line) => format!("what line {line} of {path} does to assertions"),
        Site::Unknown => "its replacing of assertions".to_owned(),
    }
}

/// Has the witness undo what these lines do to assertions.
struct Distrusting {
    sites: BTreeSet<Site>,
}

impl Adjustment for Distrusting {
    fn before_run(&self, mut request: Request) -> Result<Request, Fault> {
        match &mut request.work {
            Work::Command(CommandRun { watch: Some(watch), .. }) => watch.distrusted.clone_from(&self.sites),
            Work::Script(script) if !self.sites.is_empty() => {
                script.files.insert(PLAIN_DISTRUST.into(), Some(File::regular("")));
            }
            _ => {}
        }
        Ok(request)
    }
}
