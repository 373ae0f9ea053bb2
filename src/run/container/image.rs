//! Which image a task runs in, and getting it.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use bstr::BString;

use super::upload::TESTBED;
use crate::backend::oci::{Image, Oci};
use crate::backend::{Conditions, Ending, Plan, Script, TimeLimit};
use crate::error::{Context, Error, Result};
use crate::images;
use crate::report::terminal::shortened;
use crate::run::{Bench, Case, Fault, Reason, blocking};
use crate::store::{Bucket, Source, archive};
use crate::tree::{File, Kind, Tree};

const EXPORT: &str = "/.swegrade/tree.tar";
const EXPORT_TIME: Duration = Duration::from_secs(600);
const EXPORT_BYTES: u64 = 2 << 30;

pub struct Chosen {
    pub name: String,
    /// Changes with the image's content, if the backend is our own.
    pub id: String,
    held: Option<Image>,
}

impl Chosen {
    /// Empty if the backend is not our own.
    pub fn architecture(&self) -> &str {
        self.held.as_ref().map_or("", |image| &image.architecture)
    }
}

impl Case {
    /// The image that would be pulled: the record's, or else the official one.
    pub fn published_image(&self) -> Option<String> {
        self.task.image.clone().or_else(|| self.environment()?.official_image(&self.task))
    }

    pub(super) fn local_image(&self) -> Option<String> {
        Some(images::local_name(&self.task, self.environment()?))
    }
}

/// The task's image, if the engine has one. A local build takes the place of the official image, but of no other.
pub async fn at_hand(oci: &Oci, case: &Case) -> Result<Option<Image>> {
    let mut names = [case.local_image(), case.published_image()];
    if case.published_image() != case.environment().and_then(|environment| environment.official_image(&case.task)) {
        names.reverse();
    }
    for name in names.iter().flatten() {
        if let Some(image) = oci.find_image(name).await? {
            return Ok(Some(image));
        }
    }
    Ok(None)
}

pub async fn obtain(bench: &Bench, case: &Arc<Case>) -> Result<Chosen, Fault> {
    let Some(oci) = bench.oci() else {
        let name = case.published_image().or_else(|| case.local_image()).unwrap_or_default();
        return Ok(Chosen { id: name.clone(), name, held: None });
    };
    let failed = |error| Fault::new(Reason::BackendFailed, error);
    let image = match (at_hand(oci, case).await.map_err(failed)?, case.published_image()) {
        (Some(image), _) => image,
        (None, Some(name)) => oci.image(&name).await.map_err(failed)?,
        (None, None) => build(bench, oci, case).await.map_err(|why| {
            failed(Error::harness(format!("building the task's image: {why}; see `swegrade images build --help`")))
        })?,
    };
    Ok(Chosen { name: image.name.clone(), id: image.id.clone(), held: Some(image) })
}

/// For a record that states its environment and names no image.
async fn build(bench: &Bench, oci: &Oci, case: &Case) -> Result<Image> {
    let _base = oci.image(images::DEFAULT_BASE).await?;
    let start = async || {
        let options = images::Options { base: images::DEFAULT_BASE.to_owned(), cflags: None, official_names: false };
        images::Builder::new(oci.engine().await?.clone(), bench.store.clone(), bench.events.clone(), options).await
    };
    let builder = bench.container_state.builder.get_or_init(start).await.as_ref().map_err(Clone::clone)?;
    let name = builder.build(&case.task).await?;
    oci.find_image(&name).await?.ok_or_else(|| Error::harness(format!("{name} was removed meanwhile")))
}

/// The files that git tracks in the image's `/testbed`.
pub async fn tree(bench: &Bench, image: &Chosen) -> Result<Tree, Fault> {
    let entry = format!("releases/image-{}", &blake3::hash(image.id.as_bytes()).to_hex()[..32]);
    let mut path = bench.store.path(Bucket::Repositories, &entry);
    if !bench.store.has(Bucket::Repositories, &entry) {
        let text = format!(
            "set -eo pipefail\ncd {TESTBED}\ngit config --global --add safe.directory \"$PWD\"\n\
             git ls-files -z | tar --null --no-recursion --hard-dereference --ignore-failed-read -T - -cf {EXPORT}\n"
        );
        let script = Script { image: image.name.clone(), text, collect: vec![EXPORT.into()], ..Script::default() };
        let mut conditions = Conditions::default();
        (conditions.limits.output, conditions.limits.disk) = (EXPORT_BYTES, 2 * EXPORT_BYTES);
        let plan = Plan { script, guest: None, limit: TimeLimit::Official(EXPORT_TIME), conditions };
        let (mut execution, _) = bench.execute(&plan).await?;
        let Some(tar) = execution.files.remove(EXPORT).filter(|_| execution.ending == Ending::Exited(0)) else {
            let said = shortened(execution.output.to_string().trim(), 300);
            let why = format!("{} has no git repository in {TESTBED} that tar can read ({said})", image.name);
            return Err(Fault::new(Reason::EnvironmentBroken, why));
        };
        let (store, reading) = (bench.store.clone(), format!("reading the tree of {}", image.name));
        let save =
            move || store.write(Bucket::Repositories, &entry, &archive::encode(&files_of(&tar).context(reading)?)?);
        path = blocking(save).await?;
    }
    Ok(Tree::open(Source::Archive(path))?)
}

fn files_of(tar: &[u8]) -> std::io::Result<BTreeMap<BString, File>> {
    let mut files = BTreeMap::new();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let mut content = entry.link_name_bytes().unwrap_or_default().into_owned();
        entry.read_to_end(&mut content)?;
        let kind = match entry.header().entry_type() {
            tar::EntryType::Symlink => Kind::Symlink,
            tar::EntryType::Regular if entry.header().mode()? & 0o100 != 0 => Kind::Executable,
            tar::EntryType::Regular => Kind::File,
            _ => continue,
        };
        files.insert(entry.path_bytes().into_owned().into(), File { kind, content: content.into() });
    }
    Ok(files)
}
