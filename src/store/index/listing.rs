//! The pages of a package index (the simple API, in JSON or HTML), and the names of the files on them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use reqwest::Url;
use serde::Deserialize;

#[derive(Debug, Clone, PartialEq)]
pub struct Link {
    pub filename: String,
    pub url: Url,
    pub sha256: Option<String>,
}

/// What a file of a release is, as its name tells.
#[derive(Debug, PartialEq)]
pub enum Format<'a> {
    Source,
    /// Each tag may be several, joined by dots.
    Wheel {
        python: &'a str,
        platform: &'a str,
    },
}

impl Link {
    pub fn at(url: Url) -> Option<Self> {
        let filename = url.path_segments()?.next_back()?.replace("%2B", "+").replace("%2b", "+").replace("%21", "!");
        let sha256 = url.fragment().and_then(|fragment| fragment.strip_prefix("sha256=")).map(str::to_lowercase);
        Some(Self { filename, url, sha256 })
    }

    /// `None` unless this is a file of that release, in a format that can be unpacked.
    pub fn format(&self, name: &str, version: &str) -> Option<Format<'_>> {
        let (its_name, its_version, format) = match self.filename.strip_suffix(".whl") {
            Some(stem) => match stem.split('-').collect::<Vec<_>>()[..] {
                [name, version, .., python, _abi, platform] => (name, version, Format::Wheel { python, platform }),
                _ => return None,
            },
            None => {
                let stem = [".tar.gz", ".zip", ".tar.xz"].iter().find_map(|end| self.filename.strip_suffix(end))?;
                let (name, version) = stem.rsplit_once('-')?;
                (name, version, Format::Source)
            }
        };
        let same_version = without_zeros(its_version).eq_ignore_ascii_case(without_zeros(version));
        (same_version && normalize(its_name) == normalize(name)).then_some(format)
    }
}

/// A project's name as indexes spell it.
pub fn normalize(name: &str) -> String {
    name.to_lowercase().split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

/// `5.0` and `5.0.0` are one version.
fn without_zeros(version: &str) -> &str {
    version.trim_end_matches(".0")
}

pub fn parse(page: &str, base: &Url) -> Vec<Link> {
    #[derive(Deserialize)]
    struct Page {
        files: Vec<Listed>,
    }
    #[derive(Deserialize)]
    struct Listed {
        filename: String,
        url: String,
        #[serde(default)]
        hashes: BTreeMap<String, String>,
    }
    static ANCHOR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)<a\s(?:(?:[^>"']|"[^"]*"|'[^']*')*?\s)??href\s*=\s*(?:"([^"]*)"|'([^']*)')"#)
            .expect("the pattern is valid")
    });

    if let Ok(Page { files }) = serde_json::from_str(page) {
        let link = |file: Listed| {
            let sha256 = file.hashes.get("sha256").map(|sha256| sha256.to_lowercase());
            Some(Link { url: base.join(&file.url).ok()?, filename: file.filename, sha256 })
        };
        return files.into_iter().filter_map(link).collect();
    }
    let targets = ANCHOR.captures_iter(page).filter_map(|anchor| anchor.get(1).or(anchor.get(2)));
    targets.filter_map(|target| Link::at(base.join(&target.as_str().replace("&amp;", "&")).ok()?)).collect()
}
