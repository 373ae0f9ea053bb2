//! A user's own clone, from which tasks are made.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix::commit::describe::SelectRef;

use super::{Store, mirror_of, pack, repository};
use crate::base::{Context, Error, Result};
use crate::tree::{Source, Tree};

pub struct History {
    /// `owner/name`.
    pub repo: String,
    folder: PathBuf,
    objects: PathBuf,
}

#[derive(Clone)]
pub struct Revision {
    pub id: String,
    /// The first, if it has several.
    pub parent: Option<String>,
    pub time: jiff::Timestamp,
    pub message: String,
}

impl History {
    /// `name` is a clone's folder, or the `owner/name` of one of the mirrors.
    pub fn open(store: &Store, name: &str) -> Result<Self> {
        let mirror = mirror_of(store, name).filter(|_| !Path::new(name).exists());
        let folder = std::path::absolute(mirror.clone().unwrap_or_else(|| name.into()))?;
        let git = open(&folder).map_err(|_| {
            Error::input(format!("{name} is no git repository; name a clone's folder, or OWNER/NAME with --mirrors"))
        })?;
        let origin = git.config_snapshot().string("remote.origin.url").map(|url| url.to_string());
        let repo = if mirror.is_some() { name.to_owned() } else { name_of(origin.as_deref(), &folder) };
        Ok(Self { repo, objects: git.common_dir().join("objects"), folder })
    }

    /// One commit, or those of `OLD..NEW` along first parents, with the oldest first.
    pub fn revisions(&self, spec: &str) -> Result<Vec<Revision>> {
        let git = open(&self.folder)?;
        let find = |name: &str| {
            let commit = git.rev_parse_single(if name.is_empty() { "HEAD" } else { name }).ok();
            let commit = commit.and_then(|id| id.object().ok()?.peel_to_commit().ok());
            commit
                .ok_or_else(|| Error::input(format!("{} has no commit {name:?}; fetch it, or name another", self.repo)))
        };
        let Some((old, new)) = spec.split_once("..") else { return Ok(vec![revision(&find(spec)?)?]) };
        let walk =
            git.rev_walk([find(new)?.id]).first_parent_only().with_hidden([find(old)?.id]).all().context(spec)?;
        let newest_first = walk.map(|step| revision(&step.context(spec)?.object().context(spec)?));
        Ok(newest_first.collect::<Result<Vec<_>>>()?.into_iter().rev().collect())
    }

    /// The first two numbers of the last tag before a commit, if there is one.
    pub fn version_at(&self, commit: &str) -> Option<String> {
        let git = open(&self.folder).ok()?;
        let commit = git.rev_parse_single(commit).ok()?.object().ok()?.peel_to_commit().ok()?;
        let tag = commit.describe().names(SelectRef::AllTags).max_candidates(1).try_resolve().ok()??.outcome.name?;
        let numbers = tag.fields_with(|it| !it.is_ascii_digit()).take(2).map(|number| number.to_str_lossy());
        Some(Vec::from_iter(numbers).join("."))
    }

    pub fn tree(&self, commit: &str) -> Result<Tree> {
        Tree::open(Source::Git { objects: self.objects.clone(), commit: commit.to_owned() })
    }

    /// Puts these commits where grading will find them, without their history.
    pub fn keep(&self, store: &Store, commits: &[String]) -> Result<()> {
        let mut at_hand = store.clone();
        at_hand.offline = true;
        let is_missing = |commit: &&String| repository::commit_source(&at_hand, &self.repo, commit).is_err();
        let missing = Vec::from_iter(commits.iter().filter(is_missing).cloned());
        if missing.is_empty() {
            return Ok(());
        }
        let file = tempfile::NamedTempFile::new_in(store.root())?;
        pack::Objects::of(&[(self.objects.clone(), missing)].into())?.write(file.as_file(), |_, _| {})?;
        pack::add(store, &repository::folder_name(&self.repo)?, file.path())
    }
}

fn open(folder: &Path) -> Result<gix::Repository> {
    gix::open_opts(folder, gix::open::Options::isolated()).context(folder.display())
}

fn revision(commit: &gix::Commit<'_>) -> Result<Revision> {
    let seconds = commit.time().context(commit.id)?.seconds;
    Ok(Revision {
        id: commit.id.to_string(),
        parent: commit.parent_ids().next().map(|id| id.to_string()),
        time: jiff::Timestamp::from_second(seconds).context(commit.id)?,
        message: commit.message_raw_sloppy().trim().to_str_lossy().into_owned(),
    })
}

/// By its place on GitHub, or else by its folder.
fn name_of(origin: Option<&str>, folder: &Path) -> String {
    let on_github = origin.and_then(|url| Some(url.split_once("github.com")?.1.trim_matches([':', '/']).to_owned()));
    let folder = std::fs::canonicalize(folder).ok().filter(|_| folder.file_name().is_none()).unwrap_or(folder.into());
    let own = folder.file_name().unwrap_or_default().to_string_lossy();
    let own = own.replace(|it: char| !it.is_ascii_alphanumeric() && !"-_.".contains(it), "-");
    let names = on_github.into_iter().chain([own.replacen("__", "/", 1), format!("local/{own}")]);
    let mut names = names.map(|name| name.strip_suffix(".git").map(str::to_owned).unwrap_or(name));
    names.find(|name| repository::folder_name(name).is_ok()).unwrap_or_else(|| "local/project".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_is_named_after_its_origin_or_its_folder_and_never_keeps_a_login() {
        let named = |origin, folder: &str| name_of(origin, Path::new(folder));
        assert_eq!(named(Some("git@github.com:acme/shop.git"), "/x"), "acme/shop");
        assert_eq!(named(Some("https://me:secret@github.com/acme/shop/"), "/x"), "acme/shop");
        assert_eq!(named(Some("https://example.com/acme/shop"), "/my shop"), "local/my-shop");
        assert_eq!(named(None, "/mirrors/acme__shop.git"), "acme/shop");
    }
}
