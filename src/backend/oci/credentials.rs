//! The login that `docker login` or `podman login` saved for a registry.
//!
//! The `docker_credential` crate cannot stop a helper that hangs, and puts a stale saved login before a helper's.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bollard::auth::DockerCredentials;
use serde::Deserialize;
use tokio::io::AsyncWriteExt;

use super::address::{Variables, read_json};
use super::reference::{DOCKER_HUB, Reference};
use crate::base::{Context, Error, Result};

/// What Docker files its own registry's login under.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";
/// A helper may be waiting for the user to unlock a keychain.
const HELPER_LIMIT: Duration = Duration::from_secs(60);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Logins {
    auths: Option<BTreeMap<String, DockerCredentials>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

/// The first login for the image's registry, from the files of the engine's own client before the other's.
pub async fn find(variables: &Variables, image: Reference<'_>, for_podman: bool) -> Result<Option<DockerCredentials>> {
    let mut trouble = None;
    for file in files(variables, for_podman) {
        match in_file(variables, file, image).await {
            Ok(None) => {}
            Ok(login) => return Ok(login),
            Err(error) => drop(trouble.get_or_insert(error)),
        }
    }
    trouble.map_or(Ok(None), Err)
}

fn files(variables: &Variables, for_podman: bool) -> Vec<PathBuf> {
    const AUTH: &str = "containers/auth.json";
    let mut files = vec![
        variables.get("REGISTRY_AUTH_FILE").map(PathBuf::from),
        variables.below("XDG_RUNTIME_DIR", AUTH),
        variables.below("XDG_CONFIG_HOME", AUTH).or_else(|| variables.in_home(&format!(".config/{AUTH}"))),
    ];
    files.insert(if for_podman { files.len() } else { 0 }, variables.in_docker_folder("config.json"));
    files.into_iter().flatten().collect()
}

async fn in_file(variables: &Variables, file: PathBuf, image: Reference<'_>) -> Result<Option<DockerCredentials>> {
    let logins: Logins = read_json(Some(file.clone()))?.unwrap_or_default();
    let registry = scope(image.registry);
    let server = if registry == DOCKER_HUB { DOCKER_HUB_KEY } else { &registry };
    let own_helper = logins.cred_helpers.into_iter().flatten().find(|(key, _)| scope(key) == registry);
    let mut login = match own_helper.map(|(_, helper)| helper).or(logins.creds_store).filter(|it| !it.is_empty()) {
        Some(helper) => ask_helper(variables, &helper, server).await?,
        None => None,
    };
    if login.is_none() {
        // Podman allows a login for one namespace, and the narrowest wins.
        let full = format!("{registry}/{}/", image.path);
        let fitting = logins.auths.into_iter().flatten().filter(|(key, _)| full.starts_with(&(scope(key) + "/")));
        let saved = fitting.max_by_key(|(key, _)| scope(key).len()).map(|(_, saved)| saved);
        let damaged = || Error::harness(format!("{}: the login for {registry} is damaged", file.display()));
        login = saved.map(|saved| decode(saved).ok_or_else(damaged)).transpose()?;
    }
    let usable = login.filter(|it| it.password.is_some() || it.identitytoken.is_some() || it.registrytoken.is_some());
    Ok(usable.map(|login| DockerCredentials { serveraddress: Some(server.to_owned()), ..login }))
}

/// The registry, with any namespace, that a key of these files stands for.
fn scope(key: &str) -> String {
    let key = match key.split_once("://") {
        Some((_, rest)) => rest.split('/').next().unwrap_or(rest),
        None => key.trim_end_matches('/'),
    };
    if ["index.docker.io", "registry-1.docker.io"].contains(&key) { DOCKER_HUB } else { key }.to_owned()
}

fn decode(mut saved: DockerCredentials) -> Option<DockerCredentials> {
    if let Some(encoded) = saved.auth.take().filter(|encoded| !encoded.is_empty()) {
        let text = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
        let (username, password) = text.split_once(':')?;
        (saved.username, saved.password) = (Some(username.to_owned()), Some(password.to_owned()));
    }
    Some(saved)
}

async fn ask_helper(variables: &Variables, helper: &str, server: &str) -> Result<Option<DockerCredentials>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Reply {
        username: String,
        secret: String,
    }

    let program = format!("docker-credential-{helper}");
    let mut command = tokio::process::Command::new(&program);
    command.arg("get").envs(variables.get("PATH").map(|path| ("PATH", path))).kill_on_drop(true);
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = piped.spawn().context(format_args!("starting {program}"))?;
    if let Some(mut input) = child.stdin.take() {
        // A helper that has gone already is judged by its status.
        let _ = input.write_all(server.as_bytes()).await;
    }
    let output = tokio::time::timeout(HELPER_LIMIT, child.wait_with_output()).await.context(&program)??;
    if !output.status.success() && String::from_utf8_lossy(&output.stdout).contains("credentials not found") {
        return Ok(None);
    }
    // What a helper prints is never shown, as it may be the secret.
    let Reply { username, secret } = serde_json::from_slice(&output.stdout)
        .map_err(|_| Error::harness(format!("{program} gave no login ({})", output.status)))?;
    Ok(Some(match username.as_str() {
        "<token>" => DockerCredentials { identitytoken: Some(secret), ..Default::default() },
        _ => DockerCredentials { username: Some(username), password: Some(secret), ..Default::default() },
    }))
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use serde_json::{Value, json};

    use super::*;

    fn saved(password: &str) -> Value {
        json!({ "auth": BASE64_STANDARD.encode(format!("me:{password}")) })
    }

    /// The password that is found for `image`, given these files in the user's home.
    async fn password(docker: Value, podman: Value, image: &str, for_podman: bool) -> Result<Option<String>> {
        let home = tempfile::tempdir().unwrap();
        let helper = "#!/bin/sh\nread -r server\n[ \"$server\" = helped.test ] || { echo credentials not found; exit 1; }\n\
                      echo '{\"Username\": \"me\", \"Secret\": \"from helper\"}'\n";
        for (name, content) in [
            (".docker/config.json", docker.to_string()),
            (".config/containers/auth.json", podman.to_string()),
            ("docker-credential-mine", helper.to_owned()),
        ] {
            let path = home.path().join(name);
            fs_err::create_dir_all(path.parent().unwrap()).unwrap();
            fs_err::write(&path, content).unwrap();
            fs_err::set_permissions(&path, PermissionsExt::from_mode(0o700)).unwrap();
        }
        let variables = ["HOME", "PATH"].into_iter().map(|name| (name, home.path().to_str().unwrap())).collect();
        Ok(find(&variables, Reference::parse(image)?, for_podman).await?.and_then(|login| login.password))
    }

    #[tokio::test]
    async fn a_login_goes_only_to_its_own_registry() {
        let docker = json!({ "auths": { DOCKER_HUB_KEY: saved("hub"), "both.test": saved("a:b"), "helped.test": {} },
                             "credsStore": "mine" });
        let podman = json!({ "auths": { "both.test": saved("wide"), "both.test/team": saved("narrow") } });
        for (image, for_podman, expected) in [
            ("owner/name", false, Some("hub")),
            ("owner/name", true, Some("hub")),
            ("both.test/name", false, Some("a:b")),
            ("both.test/teams/name", true, Some("wide")),
            ("both.test/team/name", true, Some("narrow")),
            ("helped.test/name", false, Some("from helper")),
            ("both.test.other.test/name", false, None),
            ("both.test:5000/name", true, None),
        ] {
            let found = password(docker.clone(), podman.clone(), image, for_podman).await.unwrap();
            assert_eq!(found.as_deref(), expected, "{image}");
        }
    }

    #[tokio::test]
    async fn trouble_with_a_login_is_named() {
        for (docker, expected) in [
            (json!({ "credHelpers": { "a.test": "gone" }, "credsStore": "mine" }), "starting docker-credential-gone"),
            (json!({ "auths": { "a.test": { "auth": "%" } } }), "config.json: the login for a.test is damaged"),
        ] {
            let error = password(docker, json!({}), "a.test/name", false).await.unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}
