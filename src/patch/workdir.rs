//! The checkout that the commands work in, with as much of git's index as the resets between them depend on.

use std::collections::BTreeMap;
use std::rc::Rc;

use bstr::{BString, ByteSlice};

use super::budget::{Budget, Work};
use super::ignore::Ignores;
use super::{Rejection, names};
use crate::tree::{Edits, File, Kind, Tree};

/// What finding one part of a path costs, in the budget's steps.
const LOOKUP_STEPS: usize = 20;

pub struct Workdir<'a> {
    pub head: &'a Tree,
    pub budget: Rc<Budget>,
    changes: Edits,
    /// After a merge with conflicts: the paths that it put into (`true`) or took out of the index.
    unmerged_index: Option<BTreeMap<BString, bool>>,
}

impl<'a> Workdir<'a> {
    pub fn new(head: &'a Tree) -> Self {
        Self { head, budget: Rc::default(), changes: Edits::new(), unmerged_index: None }
    }

    /// Symlinks are never followed.
    pub fn get(&self, path: &[u8]) -> Work<Option<File>> {
        self.budget.steps(LOOKUP_STEPS * path.split_str("/").count())?;
        if let Some(change) = self.changes.get(path.as_bstr()) {
            return Ok(change.clone());
        }
        let file = self.head.get(path)?;
        self.budget.steps(file.as_ref().map_or(0, |file| file.content.len() / 8))?;
        Ok(file)
    }

    pub fn is_changed(&self, path: &[u8]) -> bool {
        self.changes.contains_key(path.as_bstr())
    }

    pub fn is_folder(&self, path: &[u8]) -> Work<bool> {
        Ok(!self.files_under(path)?.is_empty())
    }

    fn files_under(&self, folder: &[u8]) -> Work<Vec<BString>> {
        let prefix = BString::from([folder, b"/"].concat());
        let mut paths = self.head.paths_under(folder)?;
        let changed: Vec<_> =
            self.changes.range(prefix.clone()..).take_while(|(path, _)| path.starts_with(&prefix)).collect();
        self.budget.steps(LOOKUP_STEPS * (paths.len() + changed.len()) + self.head.edits().len())?;
        paths.retain(|path| !self.is_changed(path));
        paths.extend(changed.into_iter().filter(|(_, file)| file.is_some()).map(|(path, _)| path.clone()));
        Ok(paths)
    }

    /// The file or symlink that stands where `path` needs a folder.
    pub fn obstacle<'p>(&self, path: &'p [u8]) -> Work<Option<(&'p [u8], File)>> {
        for parent in names::parents(path) {
            if let Some(file) = self.get(parent)? {
                return Ok(Some((parent, file)));
            }
        }
        Ok(None)
    }

    /// The one way in for a patch's files, so the place where paths are confined.
    pub fn write(&mut self, path: &[u8], file: File) -> Work<()> {
        if path.split_str("/").any(|part| matches!(part, b"" | b"." | b".." | b".git")) {
            return Err(Rejection::unsafe_path(path).into());
        }
        let problem = if !names::is_storable(path) {
            "the name is too long, or holds a zero byte"
        } else if self.obstacle(path)?.is_some() {
            "one of the path's folders is a file or a symlink"
        } else if self.is_folder(path)? {
            "the path is a folder"
        } else if file.kind == Kind::Symlink && !(1..4096).contains(&file.content.len()) {
            "the symlink's target is empty or too long"
        } else {
            self.changes.insert(path.into(), Some(file));
            return Ok(());
        };
        Err(Rejection::of(path, problem).into())
    }

    pub fn remove(&mut self, path: &[u8]) {
        self.changes.insert(path.into(), None);
    }

    /// Sets `path`, and removes whatever is in its way.
    pub fn force(&mut self, path: &[u8], file: Option<File>) -> Work<()> {
        if let Some((parent, _)) = self.obstacle(path)? {
            if file.is_none() && self.head.pristine().get(parent)?.is_some() {
                return Ok(());
            }
            self.remove(parent);
        }
        for below in self.files_under(path)? {
            if file.is_some() || self.head.pristine().get(&below)?.is_none() {
                self.remove(&below);
            }
        }
        self.changes.insert(path.into(), file);
        Ok(())
    }

    /// Records that all changes so far are in the index, some of them with conflicts.
    pub fn stage_unmerged(&mut self) {
        self.unmerged_index = Some(self.changes.iter().map(|(path, file)| (path.clone(), file.is_some())).collect());
    }

    /// `git checkout -- . ; git clean -fd`. Conflicts make the first refuse, and the second spares ignored files.
    pub fn reset(&mut self) -> Work<()> {
        let mut untracked = Vec::new();
        for path in self.changes.keys().cloned().collect::<Vec<_>>() {
            let staged = self.unmerged_index.as_ref().and_then(|index| index.get(&path).copied());
            let committed = self.head.get(&path)?;
            if !staged.unwrap_or(committed.is_some()) {
                untracked.push(path);
            } else if self.unmerged_index.is_none() {
                self.force(&path, committed)?;
                self.changes.remove(&path);
            }
        }
        let (mut ignores, mut cleaned) = (Ignores::default(), Vec::new());
        for path in untracked {
            if self.get(&path)?.is_none() || !ignores.cover(self, &path)? {
                cleaned.push(path);
            }
        }
        for path in cleaned {
            match self.head.get(&path)? {
                Some(_) => self.changes.insert(path, None),
                None => self.changes.remove(&path),
            };
        }
        Ok(())
    }

    pub fn changed_paths(&self) -> impl Iterator<Item = &BString> {
        self.changes.keys()
    }

    pub fn into_tree(self) -> Work<Tree> {
        let mut tree = self.head.clone();
        for (path, file) in self.changes {
            tree.set(path, file)?;
        }
        Ok(tree)
    }
}
