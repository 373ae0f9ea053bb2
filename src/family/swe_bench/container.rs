//! Testing a patched tree in its task's image.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use bstr::{BString, ByteSlice};

use super::script::{self, Install, WHEELS, for_container, is_build_input};
use super::{SweBenchTask, closing, with_test_patch};
use crate::backend::{Ending, Execution, Ground, ScriptRun, Work};
use crate::base::text::shortened;
use crate::base::{Context, Result, blocking};
use crate::env::Pin;
use crate::family::{Rules as _, TestRun, Venue};
use crate::judge::witness::{PLAIN_REPORT, PLAIN_WITNESS, Report};
use crate::store::index::linux::{self, Target};
use crate::store::{Bucket, files_of_tar};
use crate::task::{Fault, Options, Reason, TimeLimit};
use crate::tree::{Edits, File, Source, Tree, archive};

const TESTBED: &str = "/testbed/";
const WITNESS: &str = "/.swegrade/witness.py";
const EXPORT: &str = "/.swegrade/tree.tar";
const EXPORT_TIME: Duration = Duration::from_secs(600);
const EXPORT_BYTES: u64 = 2 << 30;

impl SweBenchTask {
    /// The script applies the test patch, after the install step. Its own reset fails whenever that patch adds a file,
    /// so the files are put back here, as they are for the sandbox.
    pub(super) async fn test_in_image(&self, patched: Tree, at: Venue<'_>) -> Result<TestRun, Fault> {
        let (checkout, task) = (self.source(at).await?, self.task.clone());
        let with_tests = with_test_patch(&task, checkout.clone(), Reason::InvalidTask).await?;
        let (mut tree, pristine) =
            (with_test_patch(&task, patched, Reason::BlocksTestPatch).await?, checkout.pristine());
        for path in differences(&checkout, &with_tests)? {
            tree.set(&path, pristine.get(&path)?)?;
        }
        let (mut execution, needs_building) = self.run_in_image(&checkout, &tree, true, at).await?;
        execution.witness = Some(Report::of_plain(&execution.files.remove(PLAIN_REPORT).unwrap_or_default()));
        let Ground { name, id, .. } = at.on.ready().await?;
        let (judged, closing) = (self.judging()?, closing(&execution.ending, at.terms.limit));
        let judging = blocking(move || {
            let log = format!("Image: {name} ({})\n{}{closing}", id.as_ref().unwrap_or(&name), execution.output);
            Ok(TestRun { install: script::install_step(&log, needs_building), ..judged(execution, log) })
        });
        Ok(judging.await?)
    }

    /// Only the differences from `checkout` are uploaded, so the image's set-up edits and build products stay as they
    /// are. Also says whether the tests see all of them only if the install step works.
    pub(super) async fn run_in_image(
        &self,
        checkout: &Tree,
        tree: &Tree,
        is_witnessed: bool,
        at: Venue<'_>,
    ) -> Result<(Execution, bool), Fault> {
        let (changed, online) = (differences(checkout, tree)?, at.terms.conditions.allow_network);
        let needs_building = changed.iter().any(|path| is_build_input(path));
        let install = match (online, needs_building) {
            (true, _) => Install::Online,
            (false, true) => Install::OfflineAtAnyCost,
            (false, false) => Install::Offline,
        };
        let text = match &self.task.eval_script {
            Some(own) => own.clone(),
            None => script::after_reset(self.environment.as_ref().map_err(Clone::clone)?, &self.task, tree)?,
        };
        let mut files = if online { Edits::new() } else { self.wheels(at).await? };
        let before_tests = is_witnessed
            .then(|| format!("python -I {WITNESS} >/dev/null 2>&1 || python3 -I {WITNESS} >/dev/null 2>&1 || :\n"));
        let text =
            for_container(&text, &self.task.base_commit, install, !files.is_empty(), &before_tests.unwrap_or_default());
        files.extend(is_witnessed.then(|| (WITNESS.into(), Some(File::regular(PLAIN_WITNESS)))));
        let collect = Vec::from_iter(is_witnessed.then(|| PLAIN_REPORT.to_owned()));
        // A published image has the tree without the bug.
        for path in changed.into_iter().chain(checkout.edits().keys().filter(|_| !self.task.bug.is_empty()).cloned()) {
            files.insert([TESTBED.as_bytes(), &path].concat().into(), tree.get(&path)?);
        }
        Ok((at.run(Work::Script(ScriptRun { files, text, ..ScriptRun::default() }), collect).await?, needs_building))
    }

    /// What the install step would download in an official image: build tools, and what the gold patch newly requires.
    /// An image that was built here has its own.
    ///
    /// If one cannot be had the step may still do without, and it is noticed if it does not.
    pub(super) async fn wheels(&self, at: Venue<'_>) -> Result<Edits, Fault> {
        let ground = at.on.ready().await?;
        let from_table = self.environment.as_ref().ok().filter(|it| !it.stated && !ground.is_built_here);
        let Some(environment) = from_table else { return Ok(Edits::new()) };
        let processor = if ground.architecture == "arm64" { "aarch64" } else { "x86_64" };
        let (store, target) = (at.store.clone(), Target { python: environment.python.0, processor });
        let pins = environment.image_contents(&self.task).map(|contents| contents.build_packages).unwrap_or_default();
        let file = |(name, path): (String, PathBuf)| {
            let content = fs_err::read(path).ok().filter(|_| !name.contains('/'))?;
            Some((format!("{WHEELS}/{name}").into(), Some(File::regular(content))))
        };
        let release = move |pin: Pin| linux::release(&store, &pin.name, &pin.version, target).ok();
        Ok(blocking(move || Ok(pins.into_iter().map_while(release).filter_map(file).collect())).await?)
    }
}

/// The files that git tracks in the image's `/testbed`.
pub async fn tree_of_image(at: Venue<'_>) -> Result<Tree, Fault> {
    let Ground { name, id, .. } = at.on.ready().await?;
    let entry = format!("releases/image-{}", &blake3::hash(id.as_ref().unwrap_or(&name).as_bytes()).to_hex()[..32]);
    let mut path = at.store.path(Bucket::Repositories, &entry);
    if !at.store.has(Bucket::Repositories, &entry) {
        let text = format!(
            "set -eo pipefail\ncd {TESTBED}\ngit config --global --add safe.directory \"$PWD\"\n\
             git ls-files -z | tar --null --no-recursion --hard-dereference --ignore-failed-read -T - -cf {EXPORT}\n"
        );
        let mut terms = Options::default().terms(TimeLimit::Official(EXPORT_TIME));
        (terms.conditions.limits.output, terms.conditions.limits.disk) = (EXPORT_BYTES, 2 * EXPORT_BYTES);
        let export = Work::Script(ScriptRun { text, ..ScriptRun::default() });
        let mut execution = Venue { terms, ..at }.run(export, vec![EXPORT.into()]).await?;
        let Some(tar) = execution.files.remove(EXPORT).filter(|_| execution.ending == Ending::Exited(0)) else {
            let said = shortened(execution.output.to_string().trim(), 300);
            let why = format!("{name} has no git repository in {TESTBED} that tar can read ({said})");
            return Err(Fault::new(Reason::EnvironmentBroken, why));
        };
        let (store, reading) = (at.store.clone(), format!("reading the tree of {name}"));
        let save =
            move || store.write(Bucket::Repositories, &entry, &archive::encode(&files_of_tar(&tar).context(reading)?)?);
        path = blocking(save).await?;
    }
    Ok(Tree::open(Source::Archive(path))?)
}

/// The paths at which two trees of one source differ.
fn differences(one: &Tree, other: &Tree) -> Result<BTreeSet<BString>> {
    let mut paths = BTreeSet::new();
    for path in one.edits().keys().chain(other.edits().keys()) {
        if one.get(path.as_bytes())? != other.get(path.as_bytes())? {
            paths.insert(path.clone());
        }
    }
    Ok(paths)
}
