//! Where an engine listens, by the rules of the `docker` and `podman` commands.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::base::{Error, Result};

/// The user's environment variables. One that is empty counts as unset.
#[derive(Clone)]
pub struct Variables(std::collections::BTreeMap<String, String>);

impl Variables {
    pub fn of_process() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        std::env::vars_os().filter_map(text).collect()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// `relative` below the folder that the variable names.
    pub fn below(&self, name: &str, relative: &str) -> Option<PathBuf> {
        self.get(name).map(|folder| Path::new(folder).join(relative))
    }

    pub fn in_home(&self, relative: &str) -> Option<PathBuf> {
        self.below("HOME", relative).or_else(|| self.below("USERPROFILE", relative))
    }

    pub fn in_docker_folder(&self, relative: &str) -> Option<PathBuf> {
        self.below("DOCKER_CONFIG", relative).or_else(|| self.in_home(&format!(".docker/{relative}")))
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Variables {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub url: String,
    /// What named it, for messages.
    pub origin: String,
    pub tls: bool,
}

impl Address {
    fn new(url: &str, origin: impl Into<String>) -> Self {
        Self { url: url.to_owned(), origin: origin.into(), tls: url.starts_with("https://") }
    }
}

/// The address that the user chose, or else each usual socket, in the order to try them.
pub fn candidates(variables: &Variables) -> Result<Vec<Address>> {
    if let Some(url) = variables.get("DOCKER_HOST") {
        let url = if url.contains("://") { url.to_owned() } else { format!("tcp://{url}") };
        let asks_for_tls = variables.get("DOCKER_TLS_VERIFY").or(variables.get("DOCKER_TLS")).is_some();
        let address = Address::new(&url, "DOCKER_HOST");
        return Ok(vec![Address { tls: address.tls || (asks_for_tls && url.starts_with("tcp://")), ..address }]);
    }
    if let Some(name) = variables.get("DOCKER_CONTEXT").filter(|&name| name != "default") {
        return Ok(vec![context(variables, name)?]);
    }
    if let Some(url) = variables.get("CONTAINER_HOST") {
        return Ok(vec![Address::new(url, "CONTAINER_HOST")]);
    }
    let config: Option<Value> = read_json(variables.in_docker_folder("config.json"))?;
    let current = config.as_ref().and_then(|config| config["currentContext"].as_str());
    match current.filter(|name| !["", "default"].contains(name) && variables.get("DOCKER_CONTEXT").is_none()) {
        Some(name) => Ok(vec![context(variables, name)?]),
        None => Ok(usual_sockets(variables)),
    }
}

fn usual_sockets(variables: &Variables) -> Vec<Address> {
    const ORIGIN: &str = "the usual socket";
    if cfg!(windows) {
        let pipes = ["docker_engine", "podman-machine-default"];
        return pipes.map(|pipe| Address::new(&format!("npipe:////./pipe/{pipe}"), ORIGIN)).into();
    }
    let sockets = [
        Some("/var/run/docker.sock".into()),
        variables.below("XDG_RUNTIME_DIR", "docker.sock"),
        variables.in_home(".docker/run/docker.sock"),
        variables.below("XDG_RUNTIME_DIR", "podman/podman.sock"),
        Some("/run/podman/podman.sock".into()),
        variables.below("TMPDIR", "podman/podman-machine-default-api.sock"),
    ];
    sockets.into_iter().flatten().map(|path| Address::new(&format!("unix://{}", path.display()), ORIGIN)).collect()
}

fn context(variables: &Variables, name: &str) -> Result<Address> {
    let id = hex::encode(Sha256::digest(name));
    let meta: Option<Value> = read_json(variables.in_docker_folder(&format!("contexts/meta/{id}/meta.json")))?;
    let Some(url) = meta.as_ref().and_then(|meta| meta["Endpoints"]["docker"]["Host"].as_str()) else {
        return Err(Error::harness(format!("Docker has no context {name:?}; see `docker context ls`")));
    };
    let address = Address::new(url, format!("the Docker context {name:?}"));
    let has_certificates = variables.in_docker_folder(&format!("contexts/tls/{id}")).is_some_and(|path| path.exists());
    Ok(Address { tls: address.tls || has_certificates, ..address })
}

/// A client's settings file, or `None` if it is absent or blank.
pub fn read_json<T: DeserializeOwned>(path: Option<PathBuf>) -> Result<Option<T>> {
    let Some(path) = path.filter(|path| path.is_file()) else { return Ok(None) };
    let content = crate::base::decode::read_text(&path)?;
    if content.trim().is_empty() {
        return Ok(None);
    }
    // serde's own message may quote a value, and these files hold passwords.
    serde_json::from_str(&content).map(Some).map_err(|error| {
        let place = format!("{}, line {}, column {}", path.display(), error.line(), error.column());
        Error::harness(format!("{place}: not the JSON that Docker and Podman write; mend or delete the file"))
    })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn variables_come_before_the_current_context_and_that_before_the_usual_sockets() {
        let home = tempfile::tempdir().unwrap();
        let write = |path: &str, content: &str| {
            let path = home.path().join(".docker").join(path);
            fs_err::create_dir_all(path.parent().unwrap()).unwrap();
            fs_err::write(path, content).unwrap();
        };
        let found = |set: &[(&str, &str)]| {
            let always = [("HOME", home.path().to_str().unwrap()), ("XDG_RUNTIME_DIR", "/run/user/7")];
            let addresses = candidates(&always.iter().chain(set).copied().collect());
            addresses.map(|all| all.into_iter().map(|address| address.url).collect::<Vec<_>>())
        };
        let usual = found(&[("DOCKER_HOST", "")]).unwrap();
        assert_eq!(usual[..2], ["unix:///var/run/docker.sock", "unix:///run/user/7/docker.sock"]);
        assert!(usual.contains(&"unix:///run/user/7/podman/podman.sock".to_owned()));

        for name in ["current", "named"] {
            let meta = serde_json::json!({ "Endpoints": { "docker": { "Host": format!("unix:///{name}") } } });
            write(&format!("contexts/meta/{}/meta.json", hex::encode(Sha256::digest(name))), &meta.to_string());
        }
        write("config.json", "\u{feff}{\"currentContext\": \"current\"}\r\n");
        assert_eq!(found(&[]).unwrap(), ["unix:///current"]);
        assert_eq!(found(&[("DOCKER_CONTEXT", "default")]).unwrap(), usual);
        assert_eq!(found(&[("CONTAINER_HOST", "unix:///podman")]).unwrap(), ["unix:///podman"]);
        assert_eq!(found(&[("DOCKER_CONTEXT", "named")]).unwrap(), ["unix:///named"]);
        assert_eq!(found(&[("DOCKER_CONTEXT", "named"), ("DOCKER_HOST", "h:1")]).unwrap(), ["tcp://h:1"]);
        assert!(found(&[("DOCKER_CONTEXT", "gone")]).unwrap_err().to_string().contains("docker context ls"));

        write("config.json", "{\n\"secret");
        let damaged = found(&[]).unwrap_err().to_string();
        assert!(damaged.contains("config.json, line 2") && !damaged.contains("secret"), "{damaged}");
    }
}
