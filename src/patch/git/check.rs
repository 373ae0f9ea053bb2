//! Works out what each section would do, given the sections before it, and writes nothing.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BString, ByteSlice};
use bytes::Bytes;

use super::Strategy;
use super::header::{Action, Mode};
use super::merge::{blob_id, merge};
use super::parse::{Body, Section};
use super::place::{Placed, apply_hunks};
use crate::patch::budget::{Work, attempt};
use crate::patch::hunk::Role;
use crate::patch::rejection::NO_BINARY_DATA;
use crate::patch::workdir::Workdir;
use crate::patch::{Rejection, names};
use crate::tree::{File, Kind};

#[derive(Default)]
pub struct Change {
    pub removed: Option<BString>,
    pub written: Option<(BString, File)>,
    pub rejected_hunks: Vec<u8>,
    pub conflicted: bool,
}

/// What the patch does to a path, as far as it has been checked.
enum Fate {
    WillGo,
    Gone,
    Becomes(File),
}

struct Checker<'a> {
    workdir: &'a Workdir<'a>,
    strategy: Strategy,
    fates: BTreeMap<BString, Fate>,
    new_symlinks: BTreeSet<BString>,
    removed_symlinks: BTreeSet<BString>,
    /// The first thing that `--reject` went past.
    rejection: Option<Rejection>,
}

/// The changes to write and, with `--reject` only, the first fault among those left out.
pub fn check_all(
    workdir: &Workdir,
    sections: &[Section],
    strategy: Strategy,
) -> Work<(Vec<Change>, Option<Rejection>)> {
    let (fates, new_symlinks, removed_symlinks) = Default::default();
    let mut checker = Checker { workdir, strategy, fates, new_symlinks, removed_symlinks, rejection: None };
    for section in sections {
        checker.foresee(section)?;
    }
    let mut changes = Vec::new();
    for section in sections {
        match attempt(checker.check(section))? {
            Ok(change) => changes.push(change),
            Err(rejection) => checker.reject(rejection.in_file(section.path()))?,
        }
    }
    Ok((changes, checker.rejection))
}

fn refuse<T>(problem: &str) -> Work<T> {
    Err(Rejection::new(problem).into())
}

impl Checker<'_> {
    fn foresee(&mut self, section: &Section) -> Work<()> {
        let (header, symlink) = (&section.header, Some(Mode::Of(Kind::Symlink)));
        if let Some(path) = section.paths().find(|path| !names::git_accepts(path)) {
            return Err(Rejection::unsafe_path(path).into());
        }
        if let (Some(path), Action::Delete | Action::Rename) = (&header.old.path, header.action) {
            if header.new.path.is_none() || header.action == Action::Rename {
                self.fates.insert(path.clone(), Fate::WillGo);
            }
            self.removed_symlinks.extend((header.old.mode == symlink).then(|| path.clone()));
        }
        self.new_symlinks.extend(header.new.path.clone().filter(|_| header.new.mode == symlink));
        Ok(())
    }

    fn reject(&mut self, rejection: Rejection) -> Work<()> {
        if self.strategy != Strategy::Reject {
            return Err(rejection.into());
        }
        self.rejection.get_or_insert(rejection);
        Ok(())
    }

    fn check(&mut self, section: &Section) -> Work<Change> {
        let header = &section.header;
        let old = self.old_file(section)?;
        if old.is_none() && [header.old.mode, header.new.mode].contains(&Some(Mode::Submodule)) {
            // A submodule is an empty folder in the checkout, so there is nothing to keep.
            return match self.workdir.get(section.path())? {
                Some(_) => refuse("the file already exists"),
                None => Ok(Change::default()),
            };
        }
        let action = match old {
            Some(_) => header.action,
            None if header.action == Action::Create || section.has_only(Role::Added) => Action::Create,
            None => return refuse("there is no such file"),
        };
        let old_mode = old.as_ref().map(|file| Mode::Of(file.kind));
        let mode = header.new.mode.or(old_mode).unwrap_or(Mode::Of(Kind::File));
        let fits = |stated| old_mode.is_none_or(|actual| actual.same_type(stated));
        let kind = match mode {
            Mode::Of(kind) if fits(mode) && header.old.mode.is_none_or(fits) => kind,
            _ => return refuse("the patch's mode is for another type of file"),
        };

        let mut occupant = None;
        if let Some(path) = &header.new.path {
            if matches!(action, Action::Create | Action::Rename | Action::Copy)
                && !matches!(self.fates.get(path), Some(Fate::WillGo | Fate::Gone))
            {
                occupant = self.workdir.get(path)?;
            }
            if action != Action::Delete && self.is_beyond_symlink(path)? {
                return refuse("one of the path's folders is a symlink");
            }
        }

        let old_content = old.map(|file| file.content).unwrap_or_default();
        let mut change = Change::default();
        let content = match self.three_way(section, action, &old_content, occupant.as_ref())? {
            Some((content, conflicted)) => {
                change.conflicted = conflicted;
                content.into()
            }
            None if occupant.is_some() => return refuse("the file to be made already exists"),
            None if matches!(&section.body, Body::Hunks(hunks) if hunks.is_empty()) => old_content,
            None => {
                let placed = self.patched(section, &old_content)?;
                if let Some(rejection) = placed.rejection {
                    self.reject(rejection.in_file(section.path()))?;
                }
                change.rejected_hunks = placed.rejected_hunks;
                Bytes::from(placed.content)
            }
        };

        let file = File { kind: if kind == Kind::Dir { Kind::File } else { kind }, content };
        if let Some(path) = &header.new.path {
            self.fates.insert(path.clone(), Fate::Becomes(file.clone()));
        }
        if let Some(path) = header.old.path.clone().filter(|_| header.new.path.is_none() || action == Action::Rename) {
            self.fates.insert(path, Fate::Gone);
        }
        if action == Action::Delete && !file.content.is_empty() {
            return refuse("the patch deletes the file, but not all of its lines");
        }
        change.removed = header.old.path.clone().filter(|_| !matches!(action, Action::Create | Action::Copy));
        change.written = header.new.path.clone().filter(|_| action != Action::Delete).map(|path| (path, file));
        Ok(change)
    }

    /// Renames and copies start from the checkout; the rest, from what earlier sections made.
    fn old_file(&self, section: &Section) -> Work<Option<File>> {
        let Some(path) = &section.header.old.path else { return Ok(None) };
        match (section.header.action, self.fates.get(path)) {
            (Action::Create, _) => refuse("the header both creates the file and names an old one"),
            (Action::Rename | Action::Copy, _) | (_, None | Some(Fate::WillGo)) => self.workdir.get(path),
            (_, Some(Fate::Gone)) => refuse("an earlier part of the patch renamed or deleted the file"),
            (_, Some(Fate::Becomes(file))) => Ok(Some(file.clone())),
        }
    }

    fn is_beyond_symlink(&self, path: &[u8]) -> Work<bool> {
        for parent in names::parents(path) {
            let is_symlink = self.workdir.get(parent)?.is_some_and(|file| file.kind == Kind::Symlink);
            let parent = parent.as_bstr();
            if self.new_symlinks.contains(parent) || is_symlink && !self.removed_symlinks.contains(parent) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn patched(&self, section: &Section, old: &[u8]) -> Work<Placed> {
        let (header, budget) = (&section.header, &*self.workdir.budget);
        let block = match &section.body {
            Body::Hunks(hunks) => return apply_hunks(old, hunks, budget),
            Body::Binary { forward, .. } => forward,
        };
        if header.old.blob.len() != 40 || header.new.blob.len() != 40 {
            return refuse(NO_BINARY_DATA);
        }
        if header.old.path.is_some() && blob_id(old, budget)?.as_bytes() != header.old.blob {
            return refuse("the binary patch was made from another version of the file");
        }
        if header.new.blob.iter().all(|digit| *digit == b'0') {
            return Ok(Placed::default());
        }
        let content = match (self.stored_blob(section, header.new.blob)?, block) {
            (Some(stored), _) => Some(stored.to_vec()),
            (None, Some(block)) => block.apply(old, budget)?,
            (None, None) => return refuse(NO_BINARY_DATA),
        };
        match content {
            Some(content) if blob_id(&content, budget)?.as_bytes() == header.new.blob => {
                Ok(Placed { content, ..Placed::default() })
            }
            _ => refuse("the binary data is damaged"),
        }
    }

    /// The merged content and whether it has conflicts, or nothing where git falls back on plain placing.
    fn three_way(
        &self,
        section: &Section,
        action: Action,
        old: &Bytes,
        occupant: Option<&File>,
    ) -> Work<Option<(Vec<u8>, bool)>> {
        let (base, ours) = match (self.strategy, action, occupant) {
            (Strategy::Plain | Strategy::Reject, ..) | (_, Action::Delete, _) | (_, Action::Create, None) => {
                return Ok(None);
            }
            (_, Action::Rename, _) if section.hunks().is_empty() => return Ok(None),
            (_, Action::Create, Some(occupant)) => (Some(Bytes::new()), &occupant.content),
            _ => (self.stored_blob(section, section.header.old.blob)?, old),
        };
        let Some(base) = base else { return Ok(None) };
        let Ok(Placed { content: theirs, rejection: None, .. }) = attempt(self.patched(section, &base))? else {
            return Ok(None);
        };

        merge(&base, ours, &theirs, &self.workdir.budget).map(Some)
    }

    /// The content that `id` abbreviates. Having no history, we know the file at the image's commit and at its base.
    fn stored_blob(&self, section: &Section, id: &[u8]) -> Work<Option<Bytes>> {
        if id.len() < 4 {
            return Ok(None);
        }
        for tree in [self.workdir.head, &self.workdir.head.pristine()] {
            for path in section.paths() {
                if let Some(file) = tree.get(path)?
                    && blob_id(&file.content, &self.workdir.budget)?.as_bytes().starts_with(&id.to_ascii_lowercase())
                {
                    return Ok(Some(file.content));
                }
            }
        }
        Ok(None)
    }
}
