//! Packages from conda-forge. The user's micromamba chooses them and says where they are; none is run on the host.

use std::process::{Command, Output, Stdio};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::short_hash;
use crate::base::{Context as _, Error, Result};
use crate::store::{self, Bucket, Store};

/// What unpacks the packages in the container.
const INSTALLER: &str = "micromamba=2.3.3";
/// What the solver is told of the container, since it would otherwise describe the host.
const VIRTUAL_PACKAGES: [(&str, &str); 3] =
    [("CONDA_OVERRIDE_GLIBC", "2.31"), ("CONDA_OVERRIDE_LINUX", "5.10"), ("CONDA_OVERRIDE_CUDA", "")];

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Package {
    pub name: String,
    #[serde(rename = "fn")]
    pub filename: String,
    pub url: String,
    pub sha256: String,
}

impl Package {
    fn download(&self, store: &Store) -> Result<std::path::PathBuf> {
        store::download(store, std::slice::from_ref(&self.url), &self.sha256, &self.filename)
    }
}

pub fn gather(store: &Store, specs: &[String], processor: &str, context: &mut Context) -> Result<()> {
    let platform = if processor == "x86_64" { "linux-64".to_owned() } else { format!("linux-{processor}") };
    let mut order = String::new();
    for package in solve(store, specs, &platform)? {
        context.add_download("conda", &package.filename, &package.download(store)?)?;
        order += &format!("{}\n", package.filename);
    }
    context.add("order.txt", order.as_bytes())?;
    let entry = format!("conda-v1/{}-{platform}", INSTALLER.replace('=', "-"));
    let installer = store.get_or_make(Bucket::Downloads, &entry, || installer(store, &platform))?;
    context.add_download("", "micromamba", &installer)
}

/// In the order of installing. The choice is kept, so that a later build gets the same without a network.
fn solve(store: &Store, specs: &[String], platform: &str) -> Result<Vec<Package>> {
    let wanted = format!("{} for {platform}", specs.join(" "));
    let path = store.get_or_make(Bucket::Downloads, &format!("conda-v1/{}.json", short_hash(&wanted)), || {
        store.require_online(&wanted)?;
        let scratch = tempfile::tempdir()?;
        let mut command = Command::new("micromamba");
        command.args(["create", "--dry-run", "--json", "--yes", "--override-channels", "--channel", "conda-forge"]);
        command.args(["--platform", platform, "--prefix"]).arg(scratch.path().join("env")).args(specs);
        let output = run(command.envs(VIRTUAL_PACKAGES))?;
        let packages = read_solution(&output.stdout).map_err(|problem| {
            Error::harness(format!("micromamba could not get {wanted}: {problem}\n{}", output.stderr.trim().as_bstr()))
        })?;
        serde_json::to_vec(&packages).context(&wanted)
    })?;
    serde_json::from_slice(&fs_err::read(&path)?).context(format_args!("{} is damaged; delete it", path.display()))
}

pub(super) fn read_solution(stdout: &[u8]) -> Result<Vec<Package>, String> {
    let mut reply: serde_json::Value = serde_json::from_slice(stdout).map_err(|_| "it printed no JSON")?;
    if let Some(packages) = reply.pointer_mut("/actions/LINK") {
        return serde_json::from_value(packages.take()).map_err(|error| error.to_string());
    }
    let problems = reply["solver_problems"].as_array().into_iter().flatten();
    let logged = reply["log_history"].as_array().into_iter().flatten().map(|entry| &entry["message"]);
    Err(problems.chain(logged).find_map(|it| it.as_str()).unwrap_or("it gave no reason").to_owned())
}

/// The program itself, which no base image is sure to be able to unpack.
fn installer(store: &Store, platform: &str) -> Result<Vec<u8>> {
    let packages = solve(store, &[INSTALLER.to_owned()], platform)?;
    let package = packages.iter().find(|package| package.name == "micromamba");
    let package = package.ok_or_else(|| Error::harness(format!("conda-forge has no {INSTALLER} for {platform}")))?;
    let scratch = tempfile::tempdir()?;
    let ending = if package.filename.ends_with(".conda") { "conda" } else { "tar.bz2" };
    let [archive, unpacked] = [format!("installer.{ending}"), "unpacked".into()].map(|name| scratch.path().join(name));
    fs_err::copy(package.download(store)?, &archive)?;
    let output = run(Command::new("micromamba").args(["package", "extract"]).args([&archive, &unpacked]))?;
    let unpacking = format!("unpacking {} {}", package.filename, output.stderr.trim().as_bstr());
    fs_err::read(unpacked.join("bin/micromamba")).context(unpacking)
}

fn run(command: &mut Command) -> Result<Output> {
    command.stdin(Stdio::null()).output().context("building an image needs micromamba on PATH; install it")
}
