//! From loose requirements to pins, by uv, on the user's index and as of a date. Nothing is built or installed.

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use bstr::ByteSlice;

use super::{Settings, wheel_for_host};
use crate::base::text::shortened;
use crate::base::{Context, Error, Result};
use crate::store::{Bucket, Store};

/// For a machine that has no uv. pip will not do: it takes markers from its own Python, and most releases know no dates.
const UV_VERSION: &str = "0.14.0";
/// Linux, macOS and Windows, each on x86-64 and arm64.
const UV_WHEELS: [&str; 6] = [
    "db600d1278ae358b79cad74f956e1e147a9d234303dbf67c2749bb9f0446bb66",
    "8e0f49f43a6b8dffa1101e53543e751f8ef2b89e2554b820dfd556bc4a4ae3c3",
    "278b26679b8213678e50c675d44fe374086ae4451c10503021fba1745af1317f",
    "facb765f1064d5831935155ff350e181a691aeb57671edac3df03e4fc19c43ee",
    "bf2aa77b0798ddc74520593c4a89f37deca603761eec08a792587a934f42ecb3",
    "f16a8c333b11056609b5827f2ea7fe863fd73b6110cc8626bcb4ff1e848f34c5",
];
const NO_SOLUTION: &str = "No solution found";

#[derive(Debug)]
pub struct Question<'a> {
    pub requirements: &'a [String],
    pub python: &'a str,
    /// No later upload counts.
    pub as_of: jiff::Timestamp,
}

/// Each pin as `name==version`. The inner error says why the requirements cannot all be met.
pub fn resolve(store: &Store, question: &Question<'_>) -> Result<Result<Vec<String>, String>> {
    // A path, a URL or an option could make uv run a project's code, or read this machine's files.
    let is_named = |line: &&String| {
        let wanted = line.split(';').next().unwrap_or_default().trim();
        let is_file = [".whl", ".zip", ".gz", ".tar", ".bz2", ".xz", ".tgz"].iter().any(|it| wanted.ends_with(it));
        line.starts_with(|it: char| it.is_ascii_alphanumeric())
            && !line.contains(['@', '/', '\\', ':', '\n', '\r'])
            && !is_file
    };
    if let Some(odd) = question.requirements.iter().find(|line| !is_named(line)) {
        return Ok(Err(format!("{odd:?} does not name a package of the index")));
    }
    let entry = format!("index/resolved-{}", &blake3::hash(format!("{question:?}").as_bytes()).to_hex()[..32]);
    let listing = match store.read(Bucket::Downloads, &entry).map_or_else(|| ask(store, question), |it| Ok(Ok(it)))? {
        Ok(listing) => listing,
        Err(conflict) => return Ok(Err(conflict)),
    };
    store.warn_if_unsaved(store.write(Bucket::Downloads, &entry, &listing));
    Ok(Ok(listing.to_str_lossy().lines().filter(|line| line.contains("==")).map(|line| line.trim().into()).collect()))
}

fn ask(store: &Store, Question { requirements, python, as_of }: &Question<'_>) -> Result<Result<Vec<u8>, String>> {
    store.require_online("the set of pins for these requirements")?;
    let (folder, settings) = (tempfile::tempdir()?, Settings::discover(store.root())?);
    fs_err::write(folder.path().join("wanted.in"), requirements.join("\n"))?;
    let mut command = Command::new(uv(store)?);
    command.args(["pip", "compile", "wanted.in", "--no-build", "--no-header", "--no-annotate", "--color=never"]);
    command.args(["--python-platform=x86_64-manylinux_2_28", "--no-python-downloads", "--system-certs"]);
    command.args([format!("--python-version={python}"), format!("--exclude-newer={as_of}")]);
    command.args(settings.no_index.then_some("--no-index"));
    // Addresses may hold passwords, which other users could read on a command line.
    let variables = [
        ("UV_DEFAULT_INDEX", settings.index.unwrap_or_default()),
        ("UV_EXTRA_INDEX_URL", settings.extra_indexes.join(" ")),
        ("UV_FIND_LINKS", settings.find_links.join(",")),
        ("SSL_CERT_FILE", settings.certificates.unwrap_or_default().to_string_lossy().into_owned()),
        ("ALL_PROXY", settings.proxy.unwrap_or_default()),
    ];
    command.envs(variables.into_iter().filter(|(_, value)| !value.is_empty()));
    let ran = command.current_dir(folder.path()).stdin(Stdio::null()).output().context("running uv")?;
    let said = ran.stderr.to_str_lossy();
    let words = |text: &str| shortened(&Vec::from_iter(text.split_whitespace()).join(" "), 1000);
    match said.find(NO_SOLUTION) {
        _ if ran.status.success() => Ok(Ok(ran.stdout)),
        Some(start) => Ok(Err(words(&said[start..]))),
        None => Err(Error::harness(format!("uv could not resolve the requirements: {}", words(&said)))),
    }
}

/// The user's own, if it is new enough to take the options above.
fn uv(store: &Store) -> Result<PathBuf> {
    let help =
        Command::new("uv").args(["help", "pip", "compile"]).current_dir(store.root()).stdin(Stdio::null()).output();
    if help.is_ok_and(|help| help.stdout.contains_str("--system-certs")) {
        return Ok("uv".into());
    }
    let name = format!("compilers/uv-{UV_VERSION}-{}-{}{EXE_SUFFIX}", std::env::consts::OS, std::env::consts::ARCH);
    store.get_or_make_program(&name, || {
        let wheel = wheel_for_host(store, "uv", UV_VERSION, &UV_WHEELS)?;
        let program = store.unpack(&wheel, |path| path.ends_with(&format!("/scripts/uv{EXE_SUFFIX}")))?;
        program
            .into_values()
            .next()
            .map(|file| file.content.into())
            .ok_or_else(|| Error::harness("uv's wheel holds no uv"))
    })
}
