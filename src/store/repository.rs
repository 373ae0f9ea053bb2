//! Where a commit is: in the user's mirrors, or in the cache, to which it is fetched without its history.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::github::Host;
use super::{Bucket, Store, seal};
use crate::base::{Context, Error, Result};
use crate::tree::Source;
use crate::tree::git::Commit;

/// Few enough that progress shows and an interruption loses little; later packs hold only what changed.
const COMMITS_PER_FETCH: usize = 25;

/// The tree of `commit` in the repository `owner/name`, fetched if need be.
pub fn commit_source(store: &Store, repo: &str, commit: &str) -> Result<Source> {
    let mut sources = commits_from(store, &Host::github(), repo, &BTreeSet::from([commit]))?;
    sources.pop().ok_or_else(|| Error::harness(format!("found no source for {repo}")))
}

/// Makes sure that all of `commits` are on this machine, in few requests.
pub fn fetch_commits(store: &Store, repo: &str, commits: &BTreeSet<&str>) -> Result<()> {
    commits_from(store, &Host::github(), repo, commits).map(drop)
}

/// The tree of a branch that never moves. Where it stands is asked once.
pub fn fixed_branch_source(store: &Store, repo: &str, branch: &str) -> Result<Source> {
    commit_source(store, repo, &fixed_branch_from(store, &Host::github(), repo, branch)?)
}

pub(super) fn fixed_branch_from(store: &Store, host: &Host, repo: &str, branch: &str) -> Result<String> {
    let name = folder_name(repo)?;
    let find = || {
        let (folder, references) = match (&store.mirrors, mirror_of(store, repo)) {
            (_, Some(git)) => (git, [format!("refs/heads/{branch}"), format!("refs/remotes/origin/{branch}")].into()),
            (Some(mirrors), None) => return Err(unfit_mirror(&mirrors.join(&name), "is not a repository", repo)),
            (None, None) => {
                store.require_online(format_args!("the branch {branch} of {repo}"))?;
                let _lock = store.lock(Bucket::Repositories, &name)?;
                fetch_into(store, host, repo, &[&format!("refs/heads/{branch}")])?;
                (store.path(Bucket::Repositories, &name), vec![format!("refs/commits/refs/heads/{branch}")])
            }
        };
        let git = gix::open_opts(&folder, gix::open::Options::isolated()).context(folder.display())?;
        let id = references.iter().find_map(|reference| git.rev_parse_single(reference.as_str()).ok());
        id.map(|id| id.to_string().into())
            .ok_or_else(|| unfit_mirror(&folder, &format!("lacks the branch {branch}"), repo))
    };
    Ok(fs_err::read_to_string(store.get_or_make(
        Bucket::Repositories,
        &format!("releases/branch-{name}-{branch}"),
        find,
    )?)?)
}

/// The git folder of `repo` among the user's mirrors.
pub fn mirror_of(store: &Store, repo: &str) -> Option<PathBuf> {
    Some(mirror_objects(store.mirrors.as_ref()?, &folder_name(repo).ok()?)?.parent()?.into())
}

fn unfit_mirror(folder: &Path, problem: &str, repo: &str) -> Error {
    let remedy = format!("put a full clone of {repo} there, or leave out --mirrors to fetch from GitHub");
    Error::harness(format!("{} {problem}; {remedy}", folder.display()))
}

pub(super) fn commits_from(store: &Store, host: &Host, repo: &str, commits: &BTreeSet<&str>) -> Result<Vec<Source>> {
    let name = folder_name(repo)?;
    let cache = store.path(Bucket::Repositories, &name);
    let mirror = store.mirrors.as_ref().and_then(|mirrors| mirror_objects(mirrors, &name));
    let (mut sources, mut missing, mut is_checked, mut damaged) = (Vec::new(), Vec::new(), false, None);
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
            damaged = discard_if_damaged(store, &name)?;
        }
        if !has(&objects, commit)? {
            missing.push(commit);
        }
        sources.push(Source::Git { objects, commit: commit.to_owned() });
    }
    let Some(first) = missing.first() else { return Ok(sources) };
    if let Some(mirrors) = &store.mirrors {
        let problem = if mirror.is_some() { format!("lacks the commit {first}") } else { "is not a repository".into() };
        return Err(unfit_mirror(&mirrors.join(&name), &problem, repo));
    }
    let online = store.require_online(format_args!("the commit {first} of {repo}"));
    online.map_err(|error| seal::after_damage(damaged.as_deref(), error))?;
    let _lock = store.lock(Bucket::Repositories, &name)?;
    // Another process may have fetched them while this one waited.
    missing.retain(|commit| !has(&cache.join("objects"), commit).unwrap_or(false));
    fetch_into(store, host, repo, &missing)?;
    Ok(sources)
}

/// The entries that the packs of a repository in the cache are, or were when they were sealed.
fn packs(store: &Store, name: &str) -> BTreeSet<String> {
    let files = std::fs::read_dir(store.path(Bucket::Repositories, name).join("objects/pack")).into_iter().flatten();
    let files = files.flatten().filter_map(|file| file.file_name().into_string().ok());
    let entries = files.map(|file| format!("{name}/objects/pack/{}", file.trim_end_matches(seal::SUFFIX)));
    entries.filter(|entry| entry.ends_with(".pack") || entry.ends_with(".idx")).collect()
}

/// Seals those that have just been written. The caller holds the repository's lock.
pub(super) fn seal_packs(store: &Store, name: &str) -> Result<()> {
    let path = |entry: &str| store.path(Bucket::Repositories, entry);
    for entry in packs(store, name).iter().filter(|entry| !path(&format!("{entry}{}", seal::SUFFIX)).exists()) {
        let hash = blake3::Hasher::new().update_reader(fs_err::File::open(path(entry))?)?.finalize();
        store.write_seal(Bucket::Repositories, entry, hash)?;
    }
    Ok(())
}

/// Whether the cache's repository, if there is one, opens and has all of its packs as they were fetched.
fn is_whole(store: &Store, name: &str) -> bool {
    let folder = store.path(Bucket::Repositories, name);
    let are_sound = packs(store, name).iter().all(|entry| store.has(Bucket::Repositories, entry));
    !folder.exists() || are_sound && gix::open_opts(&folder, gix::open::Options::isolated()).is_ok()
}

/// A pack may rest on any earlier one, so the repository goes whole. The caller holds its lock.
pub(super) fn discard_if_damaged(store: &Store, name: &str) -> Result<Option<PathBuf>> {
    if is_whole(store, name) {
        return Ok(None);
    }
    let (folder, bin) = (store.path(Bucket::Repositories, name), store.path(Bucket::Repositories, ""));
    Commit::forget(&folder.join("objects"));
    let bin = tempfile::tempdir_in(bin)?;
    fs_err::rename(&folder, bin.path().join("damaged"))?;
    Ok(Some(folder))
}

pub(super) fn folder_name(repo: &str) -> Result<String> {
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

fn fetch_into(store: &Store, host: &Host, repo: &str, commits: &[&str]) -> Result<()> {
    let name = folder_name(repo)?;
    let folder = store.path(Bucket::Repositories, &name);
    create_if_absent(store, &folder)?;
    let (label, total) = (format!("commits of {repo}"), commits.len() as u64);
    let fetched = commits.chunks(COMMITS_PER_FETCH).enumerate().try_for_each(|(index, batch)| {
        store.progress.report(&label, (index * COMMITS_PER_FETCH) as u64, total);
        host.fetch(store, &folder, repo, batch).and(seal_packs(store, &name))
    });
    store.progress.report(&label, total, total);
    fetched
}
