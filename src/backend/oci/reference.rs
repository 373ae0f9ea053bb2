//! The parts of an image's name, as it was given. `oci-spec` would complete a short name, which is the engine's to do.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::{Error, Result};

pub const DOCKER_HUB: &str = "docker.io";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reference<'a> {
    pub whole: &'a str,
    /// The name less its tag and digest.
    pub repository: &'a str,
    pub registry: &'a str,
    /// The repository within its registry.
    pub path: &'a str,
    /// The digest, or else the tag. An engine that is given neither pulls every tag.
    pub version: &'a str,
}

impl<'a> Reference<'a> {
    /// A name comes from a dataset and goes into a URL, so nothing else may pass for one.
    pub fn parse(whole: &'a str) -> Result<Self> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            let part = "[a-z0-9][a-z0-9._-]*";
            let repository = format!("(?:[a-zA-Z0-9][a-zA-Z0-9.-]*(?::[0-9]+)?/)?{part}(?:/{part})*");
            let form = format!(r"^({repository})(?::([a-zA-Z0-9_][a-zA-Z0-9_.-]*))?(?:@(sha256:[0-9a-f]{{64}}))?$");
            Regex::new(&form).expect("the pattern is a constant")
        });
        let parts = NAME.captures(whole).ok_or_else(|| {
            Error::harness(format!(
                "{whole:?} is not an image's name, such as owner/name:tag; mend the record's `image`"
            ))
        })?;
        let part = |index| parts.get(index).map(|found| found.as_str());
        let repository = part(1).unwrap_or(whole);
        let names_a_host = |(first, _): &(&str, &str)| first.contains(['.', ':']) || *first == "localhost";
        let (registry, path) = repository.split_once('/').filter(names_a_host).unwrap_or((DOCKER_HUB, repository));
        Ok(Self { whole, repository, registry, path, version: part(3).or(part(2)).unwrap_or("latest") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_split_as_docker_splits_them() {
        let digest = format!("sha256:{}", "0".repeat(64));
        let pinned = format!("example.test/a:1@{digest}");
        for (name, parts) in [
            ("debian", ["docker.io", "debian", "latest"]),
            ("owner/a.b_1776_c-1:V2", ["docker.io", "owner/a.b_1776_c-1", "V2"]),
            ("localhost/a", ["localhost", "a", "latest"]),
            ("127.0.0.1:5000/a/b", ["127.0.0.1:5000", "a/b", "latest"]),
            (&pinned, ["example.test", "a", &digest]),
        ] {
            let Reference { registry, path, version, .. } = Reference::parse(name).unwrap();
            assert_eq!([registry, path, version], parts);
        }
        for name in ["", "a b", "../containers/x", "a/../b", "a?force=1", "a:", "a/B", "a\n", "a#b"] {
            assert!(Reference::parse(name).is_err(), "{name:?}");
        }
    }
}
