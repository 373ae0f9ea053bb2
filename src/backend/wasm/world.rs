//! The files and variables that a guest starts with.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::kernel::{Access, FileQuery, FileReply, FileSystem, HOST_NAME, Originals};
use super::messages::WorkerRequest;
use crate::backend::PREFIX;
use crate::base::Result;
use crate::env::PythonVersion;
use crate::tree::{Edits, File, Files, Kind, Source, Tree};

pub const TESTBED: &str = "/testbed";

/// The runtime and scratch space, with nothing of any task.
pub fn clean(runtime: Arc<dyn Files>, official: PythonVersion, most_written: u64) -> Result<FileSystem> {
    let mut files = FileSystem::new(most_written);
    files.mount(b"/", runtime, Access::ReadOnly)?;
    files.add_devices()?;
    for (dir, mode) in
        [("/tmp", 0o1777), ("/var/tmp", 0o1777), ("/dev/shm", 0o1777), ("/root", 0o700), (TESTBED, 0o777)]
            .into_iter()
            .chain(["/home", "/media", "/mnt", "/run", "/srv", "/var/log"].map(|dir| (dir, 0o755)))
    {
        files.add_scratch(dir.as_bytes(), mode)?;
    }
    add_text(&mut files, "/etc/swegrade/official-python", format!("{official}\n"))?;
    add_text(&mut files, "/etc/swegrade/missing-modules", String::new())?;
    Ok(files)
}

pub fn site_packages(runtime: PythonVersion) -> String {
    format!("{PREFIX}/lib/python{runtime}/site-packages")
}

pub fn add_packages(
    files: &mut FileSystem,
    runtime: PythonVersion,
    packages: impl IntoIterator<Item = Arc<dyn Files>>,
) -> Result<()> {
    let folder = site_packages(runtime);
    packages.into_iter().try_for_each(|package| files.mount(folder.as_bytes(), package, Access::ReadOnly))
}

pub fn of_request(
    request: &WorkerRequest,
    mut open: impl FnMut(&Source) -> Result<Arc<dyn Files>>,
) -> Result<FileSystem> {
    let mut files = clean(open(&request.runtime.root)?, request.setup.python, request.setup.limits.disk)?;
    let packages = request.packages.iter().map(&mut open).collect::<Result<Vec<_>>>()?;
    add_packages(&mut files, request.runtime.python, packages)?;
    for (path, file) in &request.setup.installed {
        files.put(&[PREFIX.as_bytes(), b"/", path].concat(), file, Access::ReadOnly)?;
    }

    files.watch(TESTBED.as_bytes())?;
    let tree = open(&request.tree)?;
    let overlays = request.overlays.iter().map(&mut open).collect::<Result<Vec<_>>>()?;
    add_tree(&mut files, tree.clone(), overlays, &request.edits)?;
    // What the guest's `git` knows: one commit, which is named after its tree.
    add_text(&mut files, "/opt/swegrade/commit/id", hex::encode(tree.root().0))?;
    files.mount(b"/opt/swegrade/commit/tree", tree, Access::ReadOnly)?;

    let served = request.setup.services.iter().flat_map(|service| &service.hosts);
    let served: String = served.map(|host| format!("127.0.0.1\t{host}\n")).collect();
    let hosts = format!("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost\n127.0.1.1\t{HOST_NAME}\n{served}");
    add_text(&mut files, "/etc/hosts", hosts)?;
    // An address kept for documentation. The kernel drops what is sent there and records the gap.
    add_text(&mut files, "/etc/resolv.conf", "nameserver 192.0.2.53\noptions timeout:1 attempts:1\n".into())?;
    let missing = request.setup.missing_modules.iter().map(|name| format!("{name}\n")).collect();
    add_text(&mut files, "/etc/swegrade/missing-modules", missing)?;
    Ok(files)
}

/// What a guest could ask about `/testbed` to which the request's edits may change the answer.
pub fn differences(request: &WorkerRequest) -> Result<BTreeMap<FileQuery, Vec<FileReply>>> {
    let (source, mut base, mut edited) = (request.tree.open()?, FileSystem::new(0), FileSystem::new(0));
    add_tree(&mut base, source.clone(), Vec::new(), &Edits::new())?;
    add_tree(&mut edited, source, Vec::new(), &request.edits)?;
    let mut differences = BTreeMap::<_, Vec<_>>::new();
    for (question, answer) in edited.differences(&mut base, TESTBED.as_bytes())? {
        differences.entry(question).or_default().push(answer);
    }
    Ok(differences)
}

pub fn originals(request: &WorkerRequest) -> Result<Originals> {
    let (base, mut originals) = (Tree::open(request.tree.clone())?, Originals::new());
    for (path, file) in request.edits.iter().filter(|(path, _)| path.ends_with(b".py")) {
        let is_changed = |original: &File| file.as_ref().is_some_and(|file| file.content != original.content);
        let original = base.get(path)?.filter(|original| original.kind != Kind::Symlink && is_changed(original));
        originals.extend(original.map(|original| ([TESTBED.as_bytes(), b"/", path].concat().into(), original)));
    }
    Ok(originals)
}

fn add_tree(
    files: &mut FileSystem,
    source: Arc<dyn Files>,
    overlays: Vec<Arc<dyn Files>>,
    edits: &Edits,
) -> Result<()> {
    files.mount(TESTBED.as_bytes(), source, Access::Writable)?;
    overlays.into_iter().try_for_each(|overlay| files.mount(b"/", overlay, Access::ReadOnly))?;
    // Deletions come first, as a file may replace a folder that they empty.
    for path in edits.iter().filter(|(_, file)| file.is_none()).map(|(path, _)| path) {
        files.delete(TESTBED.as_bytes(), path)?;
    }
    for (path, file) in edits.iter().filter_map(|(path, file)| Some((path, file.as_ref()?))) {
        files.put(&[TESTBED.as_bytes(), b"/", path].concat(), file, Access::Writable)?;
    }
    Ok(())
}

fn add_text(files: &mut FileSystem, path: &str, text: String) -> Result<()> {
    files.put(path.as_bytes(), &File::regular(text), Access::ReadOnly)
}

/// The official image's variables, with the plan's on top.
pub fn variables(of_plan: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let path = format!("{PREFIX}/bin:/usr/local/bin:/usr/bin:/bin");
    let fixed = [
        ("PATH", path.as_str()),
        ("HOME", "/root"),
        ("HOSTNAME", HOST_NAME),
        ("PWD", TESTBED),
        ("TZ", "Etc/UTC"),
        ("CONDA_PREFIX", PREFIX),
        ("CONDA_DEFAULT_ENV", "testbed"),
    ];
    fixed.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).chain(of_plan.clone()).collect()
}
