//! From a patched tree to the script and files that make a container's tree the same.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};

use crate::backend::Script;
use crate::env::script::{Install, WHEELS, for_container, is_build_input};
use crate::error::Result;
use crate::patch;
use crate::run::{Case, Fault, Reason};
use crate::store::Store;
use crate::store::index::linux::{self, Target};
use crate::tree::{Edits, File, Tree};

pub const TESTBED: &str = "/testbed/";

/// Only the answer's own changes are uploaded, so the image's set-up edits and build products stay as they are.
///
/// The script applies the test patch, after the install step. Its own reset fails whenever that patch adds a file, so
/// the files are put back here, as they are for the sandbox.
pub fn script(case: &Case, checkout: &Tree, patched: &Tree, online: bool, wheels: Edits) -> Result<Script, Fault> {
    let task = &case.task;
    let with_tests = |tree: &Tree, reason: Reason| {
        let tested = patch::apply_tests(tree, &task.test_patch)?;
        tested.map_err(|why| Fault::new(reason, format!("the test patch does not apply: {why}")))
    };
    let test_files = differences(checkout, &with_tests(checkout, Reason::InvalidTask)?)?;
    let (mut tree, pristine) = (with_tests(patched, Reason::BlocksTestPatch)?, checkout.pristine());
    for path in test_files {
        tree.set(&path, pristine.get(&path)?)?;
    }

    let has_wheels = !wheels.is_empty();
    let mut script = Script { files: wheels, ..Script::default() };
    for path in differences(checkout, &tree)? {
        script.files.insert([TESTBED.as_bytes(), &path].concat().into(), tree.get(&path)?);
    }
    let install = match (online, needs_building(&script)) {
        (true, _) => Install::Online,
        (false, true) => Install::OfflineAtAnyCost,
        (false, false) => Install::Offline,
    };
    let text = match case.environment() {
        Some(environment) => environment.script_after_reset(task, &tree)?,
        None => task.eval_script.clone().unwrap_or_default(),
    };
    Ok(Script { text: for_container(&text, &task.base_commit, install, has_wheels), ..script })
}

/// What the install step would download in an official image: build tools, and what the gold patch newly requires.
///
/// If one cannot be had the step may still do without, and it is noticed if it does not.
pub fn wheels(store: &Store, case: &Case, architecture: &str) -> Edits {
    let from_table = case.environment().filter(|environment| environment.official_image(&case.task).is_some());
    let Some(environment) = from_table else { return Edits::new() };
    let target =
        Target { python: environment.python.0, processor: if architecture == "arm64" { "aarch64" } else { "x86_64" } };
    let pins = environment.image_contents(&case.task).map(|contents| contents.build_packages).unwrap_or_default();
    let releases = pins.iter().map_while(|pin| linux::release(store, &pin.name, &pin.version, target).ok());
    let file = |(name, path): (String, _)| {
        let content = fs_err::read::<std::path::PathBuf>(path).ok().filter(|_| !name.contains('/'))?;
        Some((format!("{WHEELS}/{name}").into(), Some(File::regular(content))))
    };
    releases.filter_map(file).collect()
}

/// Whether the tests see all of the patch only if the install step works.
pub fn needs_building(script: &Script) -> bool {
    script.files.keys().filter_map(|path| path.strip_prefix(TESTBED.as_bytes())).any(is_build_input)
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
