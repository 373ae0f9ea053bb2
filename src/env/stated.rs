//! The environment that a record states for itself.

use std::collections::BTreeSet;

use super::table::{Build, Spec};
use super::{Pin, without_top_folder};
use crate::base::Result;
use crate::store::{Bucket, Store, index};
use crate::task::StatedEnvironment;
use crate::tree::{Source, archive};

/// A source release that stands in for a commit.
#[derive(Debug, Clone)]
pub struct Release {
    pin: Pin,
    sha256: Option<String>,
}

/// An error says what is wrong with which field.
pub fn spec(stated: &StatedEnvironment) -> Result<Spec, String> {
    if shlex::split(&stated.test_command).is_none_or(|words| words.is_empty()) {
        return Err("test_command is empty or has an unclosed quote; an example is \"pytest -rA\"".into());
    }
    let pins = stated.packages.iter().cloned().map(Pin::try_from).collect::<Result<BTreeSet<_>, _>>();
    let mut packages = Vec::from_iter(pins.map_err(|problem| format!("packages: {problem}"))?);
    if let Some([one, other]) = packages.array_windows().find(|[one, other]| one.name == other.name) {
        return Err(format!("packages has both {one} and {other}; keep one"));
    }
    // The sandbox builds its own Pillow for an environment that lacks this module.
    let pillow = packages.extract_if(.., |pin| pin.name == "pillow").map(|_| "PIL".to_owned());
    let missing_modules = pillow.chain(stated.missing_modules.iter().cloned()).collect();
    let is_name = |name: &&String| {
        name.starts_with(|it: char| !it.is_ascii_digit())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    if let Some(name) = stated.variables.keys().find(|name| !is_name(name)) {
        return Err(format!("variables: {name:?} is not the name of a variable"));
    }
    let to_build = stated.build_packages.iter().cloned().map(Pin::try_from).collect::<Result<Vec<_>, _>>();
    let to_build = to_build.map_err(|problem| format!("build_packages: {problem}"))?;
    Ok(Spec {
        build: (!to_build.is_empty()).then(|| Build { packages: to_build, seconds: 60, ..Build::default() }),
        python: stated.python.clone(),
        parser: "pytest".into(),
        packages,
        missing_modules,
        variables: stated.variables.clone(),
        install: stated.install.clone(),
        test_files: stated.test_files.clone(),
        is_exported: stated.exported,
        ignores_exit_status: stated.ignores_exit_status,
        command: stated.test_command.clone(),
        digest: blake3::hash(&serde_json::to_vec(stated).map_err(|error| error.to_string())?).to_string(),
        ..Spec::default()
    })
}

impl Release {
    /// Reads `name==version`, which `--hash=sha256:HEX` may follow as in a requirements file.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (pin, sha256) = text.split_once("--hash=sha256:").map_or((text, None), |(pin, hash)| (pin, Some(hash)));
        if sha256.is_some_and(|hash| hash.len() != 64 || !hash.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            return Err("source_release: the hash is not 64 hex digits".into());
        }
        let pin = Pin::try_from(pin.to_owned()).map_err(|problem| format!("source_release: {problem}"))?;
        Ok(Self { pin, sha256: sha256.map(str::to_lowercase) })
    }

    pub fn source(&self, store: &Store) -> Result<Source> {
        let Pin { name, version } = &self.pin;
        let entry = format!("releases/{name}-{version}-{}", self.sha256.as_deref().unwrap_or("any"));
        let path = store.get_or_make(Bucket::Repositories, &entry, || {
            let release = index::source_release(store, name, version, self.sha256.as_deref())?;
            archive::encode(&without_top_folder(store.unpack(&release, |_| true)?))
        })?;
        Ok(Source::Archive(path))
    }
}
