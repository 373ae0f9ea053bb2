//! The file of a release that pip would install in a Linux container, whatever this machine is.

use std::path::PathBuf;

use super::listing::{Format, Link, normalize};
use super::{Bucket, Index, Store, download, http};
use crate::base::{Error, Result};

/// The newest glibc that a wheel may need: Debian 11's.
const GLIBC_MINOR: u8 = 31;

#[derive(Debug, Clone, Copy)]
pub struct Target {
    /// The minor version of Python 3.
    pub python: u8,
    /// `x86_64` or `aarch64`.
    pub processor: &'static str,
}

impl Target {
    /// A compiled wheel comes before a pure one, and that before the source. `None` will not do.
    fn rank(self, link: &Link, name: &str, version: &str) -> Option<u8> {
        let Format::Wheel { python, platform } = link.format(name, version)? else { return Some(2) };
        let abi = link.filename.rsplit('-').nth(1)?;
        let minor_after = |tag: &str, prefix| tag.strip_prefix(prefix).and_then(|minor| minor.parse::<u8>().ok());
        let runs = |tag: &str| match (minor_after(tag, "py3"), minor_after(tag, "cp3")) {
            (Some(minor), _) => minor <= self.python,
            (_, Some(minor)) if abi == "abi3" => minor <= self.python,
            // The builds without a GIL end in `t`.
            (_, Some(minor)) => minor == self.python && !abi.ends_with('t'),
            _ => tag == "py3",
        };
        let loads = |tag: &str| {
            let glibc = tag.strip_prefix("manylinux").and_then(|rest| rest.strip_suffix(self.processor));
            glibc.is_some_and(|it| minor_after(it.trim_end_matches('_'), "_2_").is_none_or(|it| it <= GLIBC_MINOR))
        };
        let fits = python.split('.').any(runs) && (platform == "any" || platform.split('.').any(loads));
        fits.then_some(u8::from(platform == "any"))
    }
}

/// The file's name, and where it is in the cache.
pub fn release(store: &Store, name: &str, version: &str, target: Target) -> Result<(String, PathBuf)> {
    let label = format!("{name} {version}");
    let memo = format!("index/{}-{version}-for-3.{}-{}", normalize(name), target.python, target.processor);
    let known = store.read(Bucket::Downloads, &memo).and_then(|text| String::from_utf8(text).ok()).unwrap_or_default();
    if let Some((sha256, filename)) = known.split_once(' ')
        && let Some(path) = download::cached(store, sha256)
    {
        return Ok((filename.to_owned(), path));
    }
    store.require_online(format_args!("the package {label}"))?;
    let index = Index::of_user(store)?;
    let link = find(index, name, version, target)?;
    let sha256 = download::download_with(store, &index.client, &[link.url], link.sha256.as_deref(), &label)?;
    store.write(Bucket::Downloads, &memo, format!("{sha256} {}", link.filename).as_bytes())?;
    Ok((link.filename, store.path(Bucket::Downloads, &sha256)))
}

fn find(index: &Index, name: &str, version: &str, target: Target) -> Result<Link> {
    let mut pages = index.indexes.clone();
    for page in &mut pages {
        page.set_path(&format!("{}/{}/", page.path().trim_end_matches('/'), normalize(name)));
    }
    let mut tried = String::new();
    for page in index.find_links.iter().chain(&pages) {
        let links = http::retrying(|| index.links(page));
        let ranked = links.iter().flatten().filter_map(|link| Some((target.rank(link, name, version)?, link)));
        if let Some((_, link)) = ranked.min_by_key(|(rank, link)| (*rank, &link.filename)) {
            return Ok(Link { url: index.with_login(&link.url, page), ..link.clone() });
        }
        tried += &format!("\n  {}: {}", http::shown(page), links.err().map_or("has none".into(), |it| it.to_string()));
    }
    Err(Error::harness(format!(
        "found no release of {name} {version} for Python 3.{} on {} Linux; \
         check the network and the index that pip or uv is set to use{tried}",
        target.python, target.processor
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_must_suit_the_python_and_the_processor() {
        let rank = |ending: &str| {
            let link = Link::at(format!("file:///x-1{ending}").parse().unwrap()).unwrap();
            Target { python: 10, processor: "aarch64" }.rank(&link, "x", "1")
        };
        for (ending, expected) in [
            ("-cp310-cp310-manylinux_2_17_aarch64.manylinux2014_aarch64.whl", Some(0)),
            ("-cp36-abi3-manylinux2014_aarch64.whl", Some(0)),
            ("-py2.py3-none-any.whl", Some(1)),
            ("-py38-none-any.whl", Some(1)),
            (".tar.gz", Some(2)),
            ("-cp39-cp39-manylinux2014_aarch64.whl", None),
            ("-cp311-abi3-manylinux2014_aarch64.whl", None),
            ("-cp310-cp310t-manylinux2014_aarch64.whl", None),
            ("-cp310-cp310-manylinux2014_x86_64.whl", None),
            ("-cp310-cp310-manylinux_2_39_aarch64.whl", None),
            ("-cp310-cp310-musllinux_1_1_aarch64.whl", None),
            ("-pp310-pypy310_pp73-manylinux2014_aarch64.whl", None),
            ("-py2-none-any.whl", None),
        ] {
            assert_eq!(rank(ending), expected, "{ending}");
        }
    }
}
