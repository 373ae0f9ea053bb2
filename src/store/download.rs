//! Downloads, which are checked against their SHA-256 and kept under it.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use reqwest::Url;
use reqwest::blocking::Client;
use sha2::{Digest, Sha256};

use super::http::{self, Failure};
use super::{Bucket, Store};
use crate::base::{Context, Error, Result};

/// The file with this checksum, from the cache or from the first of `urls` that has it.
pub fn download(store: &Store, urls: &[String], sha256: &str, label: &str) -> Result<PathBuf> {
    if let Some(path) = cached(store, sha256) {
        return Ok(path);
    }
    store.require_online(label)?;
    let urls: Vec<Url> = urls.iter().filter_map(|url| Url::parse(url).ok()).collect();
    let sha256 = download_with(store, &http::http_client()?, &urls, Some(sha256), label)?;
    Ok(store.path(Bucket::Downloads, &sha256))
}

/// A damaged file counts as absent. Only first builds read downloads, so hashing them each time costs warm runs nothing.
pub(super) fn cached(store: &Store, sha256: &str) -> Option<PathBuf> {
    let path = is_sha256(sha256).then(|| store.path(Bucket::Downloads, sha256))?;
    (sha256_of(&path).ok()? == sha256).then_some(path)
}

pub fn sha256_of(path: &Path) -> std::io::Result<String> {
    let mut hasher = Sha256::new();
    std::io::copy(&mut fs_err::File::open(path)?, &mut hasher)?;
    Ok(hex::encode(hasher.finalize()))
}

fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Downloads into the cache and returns the file's checksum.
pub(super) fn download_with(
    store: &Store,
    client: &Client,
    urls: &[Url],
    sha256: Option<&str>,
    label: &str,
) -> Result<String> {
    if let Some(sha256) = sha256.filter(|sha256| !is_sha256(sha256)) {
        return Err(Error::input(format!("the checksum of {label}, {sha256:?}, is not 64 lower-case hex digits")));
    }
    let _lock = store.lock(Bucket::Downloads, sha256.unwrap_or("unchecked"))?;
    if let Some(sha256) = sha256.filter(|sha256| cached(store, sha256).is_some()) {
        return Ok(sha256.to_owned());
    }
    let mut failures = String::new();
    for url in urls {
        match http::retrying(|| attempt(store, client, url, sha256, label)) {
            Ok((file, sha256)) => {
                file.persist(store.path(Bucket::Downloads, &sha256)).context(format_args!("storing {label}"))?;
                return Ok(sha256);
            }
            Err(failure) => failures += &format!("\n  {}: {failure}", http::shown(url)),
        }
    }
    Err(Error::harness(format!(
        "could not download {label}; check the network and HTTPS_PROXY, and run again{failures}"
    )))
}

fn attempt(
    store: &Store,
    client: &Client,
    url: &Url,
    expected: Option<&str>,
    label: &str,
) -> Result<(tempfile::NamedTempFile, String), Failure> {
    let disk_failure = |error: std::io::Error| Failure::Lasting(format!("writing to the cache: {error}"));
    let mut reply = http::open(client, url, "*/*")?;
    let mut file = store.draft(Bucket::Downloads).map_err(disk_failure)?;
    let (mut hasher, mut done, mut buffer) = (Sha256::new(), 0, vec![0; 1 << 16]);
    let copied = loop {
        store.progress.report(label, done, reply.length.unwrap_or(0).max(done + 1));
        let chunk = match reply.body.read(&mut buffer) {
            Ok(0) => break Ok(()),
            Ok(length) => &buffer[..length],
            Err(error) => break Err(Failure::Passing(http::with_causes(&error))),
        };
        hasher.update(chunk);
        done += chunk.len() as u64;
        if let Err(error) = file.write_all(chunk) {
            break Err(disk_failure(error));
        }
    };
    store.progress.report(label, done, done);
    copied?;
    let actual = hex::encode(hasher.finalize());
    match expected {
        Some(expected) if expected != actual => {
            Err(Failure::Lasting(format!("its SHA-256 is {actual}, not {expected}")))
        }
        _ => Ok((file, actual)),
    }
}
