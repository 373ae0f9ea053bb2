//! Where a commit is: in the user's mirrors, or in the cache, to which it is fetched without its history.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use gix::remote::{Direction, fetch};

use super::http::{self, Failure};
use super::{Bucket, Store, seal};
use crate::base::{Context, Error, Result};
use crate::tree::Source;
use crate::tree::git::Commit;

pub(super) const GITHUB: &str = "https://github.com";
/// Few enough that progress shows and an interruption loses little; later packs hold only what changed.
const COMMITS_PER_FETCH: usize = 25;

/// The tree of `commit` in the repository `owner/name`, fetched if need be.
pub fn commit_source(store: &Store, repo: &str, commit: &str) -> Result<Source> {
    let mut sources = commits_from(store, GITHUB, repo, &BTreeSet::from([commit]))?;
    sources.pop().ok_or_else(|| Error::harness(format!("found no source for {repo}")))
}

/// Makes sure that all of `commits` are on this machine, in few requests.
pub fn fetch_commits(store: &Store, repo: &str, commits: &BTreeSet<&str>) -> Result<()> {
    commits_from(store, GITHUB, repo, commits).map(drop)
}

pub(super) fn commits_from(store: &Store, host: &str, repo: &str, commits: &BTreeSet<&str>) -> Result<Vec<Source>> {
    let name = folder_name(repo)?;
    let cache = store.path(Bucket::Repositories, &name);
    let mirror = store.mirrors.as_ref().and_then(|mirrors| mirror_objects(mirrors, &name));
    let (mut sources, mut missing, mut is_checked) = (Vec::new(), Vec::new(), false);
    for &commit in commits {
        if commit.len() != 40 || !commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::input(format!("the base_commit {commit:?} of {repo} is not 40 hex digits")));
        }
        let objects = match &mirror {
            Some(mirror) if has(mirror, commit)? => mirror.clone(),
            _ => cache.join("objects"),
        };
        if objects.starts_with(&cache) && !std::mem::replace(&mut is_checked, true) && !is_whole(store, &name) {
            let _lock = store.lock(Bucket::Repositories, &name)?;
            discard_if_damaged(store, &name)?;
        }
        if !has(&objects, commit)? {
            missing.push(commit);
        }
        sources.push(Source::Git { objects, commit: commit.to_owned() });
    }
    let Some(first) = missing.first() else { return Ok(sources) };
    if let Some(mirrors) = &store.mirrors {
        let problem = if mirror.is_some() { format!("lacks the commit {first}") } else { "is not a repository".into() };
        return Err(Error::harness(format!(
            "{} {problem}; put a full clone of {repo} there, or leave out --mirrors to fetch from GitHub",
            mirrors.join(&name).display()
        )));
    }
    store.require_online(format_args!("the commit {first} of {repo}"))?;
    let _lock = store.lock(Bucket::Repositories, &name)?;
    // Another process may have fetched them while this one waited.
    missing.retain(|commit| !has(&cache.join("objects"), commit).unwrap_or(false));
    fetch_into(store, &cache, &format!("{host}/{repo}.git"), repo, &missing)?;
    // This seals the new packs.
    is_whole(store, &name);
    Ok(sources)
}

/// Whether the cache's repository, if there is one, opens and has all of its packs as they were fetched.
fn is_whole(store: &Store, name: &str) -> bool {
    let folder = store.path(Bucket::Repositories, name);
    let files = std::fs::read_dir(folder.join("objects/pack")).into_iter().flatten().flatten();
    let mut files = files.filter_map(|file| file.file_name().into_string().ok());
    let is_sound = |file: String| {
        let file = file.trim_end_matches(seal::SUFFIX);
        !(file.ends_with(".pack") || file.ends_with(".idx"))
            || store.has(Bucket::Repositories, &format!("{name}/objects/pack/{file}"))
    };
    !folder.exists() || files.all(is_sound) && gix::open_opts(&folder, gix::open::Options::isolated()).is_ok()
}

/// A pack may rest on any earlier one, so the repository goes whole. The caller holds its lock.
fn discard_if_damaged(store: &Store, name: &str) -> Result<()> {
    if !is_whole(store, name) {
        let (folder, bin) = (store.path(Bucket::Repositories, name), store.path(Bucket::Repositories, ""));
        Commit::forget(&folder.join("objects"));
        let bin = tempfile::tempdir_in(bin)?;
        fs_err::rename(folder, bin.path().join("damaged"))?;
    }
    Ok(())
}

fn folder_name(repo: &str) -> Result<String> {
    let is_name = |part: &str| {
        !matches!(part, "" | "." | "..") && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    match repo.split_once('/') {
        Some((owner, name)) if is_name(owner) && is_name(name) => Ok(format!("{owner}__{name}")),
        _ => Err(Error::input(format!("the repo {repo:?} is not of the form owner/name"))),
    }
}

fn mirror_objects(mirrors: &Path, name: &str) -> Option<PathBuf> {
    let folders = [format!("{name}/.git"), name.to_owned(), format!("{name}.git")].map(|name| mirrors.join(name));
    let plain = folders.iter().filter(|git| git.join("HEAD").is_file()).map(|git| git.join("objects"));
    // In a linked work tree, `.git` is a file that leads elsewhere.
    let linked = || gix::open_opts(mirrors.join(name), gix::open::Options::isolated()).ok();
    let objects = plain.into_iter().find(|objects| objects.is_dir());
    std::path::absolute(objects.or_else(|| Some(linked()?.common_dir().join("objects")))?).ok()
}

fn has(objects: &Path, commit: &str) -> Result<bool> {
    Ok(objects.is_dir() && Commit::find(objects, commit)?.is_some())
}

/// The caller holds the repository's lock.
pub(super) fn create_if_absent(store: &Store, folder: &Path) -> Result<()> {
    if !folder.exists() {
        let new = tempfile::tempdir_in(store.path(Bucket::Repositories, ""))?;
        gix::init_bare(new.path().join("git")).context(format_args!("making {}", folder.display()))?;
        fs_err::rename(new.path().join("git"), folder)?;
    }
    Ok(())
}

fn fetch_into(store: &Store, folder: &Path, url: &str, repo: &str, commits: &[&str]) -> Result<()> {
    http::choose_cryptography();
    create_if_absent(store, folder)?;
    let (label, total) = (format!("commits of {repo}"), commits.len() as u64);
    let fetched = commits.chunks(COMMITS_PER_FETCH).enumerate().try_for_each(|(index, batch)| {
        store.progress.report(&label, (index * COMMITS_PER_FETCH) as u64, total);
        http::retrying(|| fetch_batch(folder, url, batch).map_err(|error| Failure::Passing(http::with_causes(&*error))))
    });
    store.progress.report(&label, total, total);
    fetched.map_err(|failure| {
        Error::harness(format!(
            "could not fetch {repo} from {url}: {failure}; check the network and the record's base_commit, \
             or pass --mirrors with a clone"
        ))
    })
}

fn fetch_batch(folder: &Path, url: &str, commits: &[&str]) -> Result<(), Box<dyn std::error::Error>> {
    // Under our lock, any lock file of git's was left by a fetch that was killed.
    let _ = fs_err::remove_file(folder.join("shallow.lock"));
    // The user's configuration supplies proxies and credentials, but nobody is there to answer a prompt.
    let overrides = ["gitoxide.credentials.terminalPrompt=false", "core.logAllRefUpdates=false", "protocol.version=2"];
    let repository = gix::open_opts(folder, gix::open::Options::default().config_overrides(overrides))?;
    let refspecs: Vec<_> = commits.iter().map(|commit| format!("+{commit}:refs/commits/{commit}")).collect();
    repository
        .remote_at(url)?
        .with_fetch_tags(fetch::Tags::None)
        .with_refspecs(refspecs.iter().map(String::as_str), Direction::Fetch)?
        .connect(Direction::Fetch)?
        .prepare_fetch(gix::progress::Discard, Default::default())?
        .with_shallow(fetch::Shallow::DepthAtRemote(NonZeroU32::MIN))
        .receive(gix::progress::Discard, &AtomicBool::new(false))?;
    Ok(())
}
