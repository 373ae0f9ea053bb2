//! How GNU patch finds and writes files: late, with `.orig` backups, and through symlinks that stay in the tree.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BString, ByteSlice};

use crate::patch::Rejection;
use crate::patch::budget::Work;
use crate::patch::workdir::Workdir;
use crate::tree::{File, Kind};

const MOST_SYMLINKS: usize = 40;

pub struct Write {
    pub path: BString,
    /// With none, the file stays as it is.
    pub file: Option<File>,
    pub backup: bool,
}

pub enum Found {
    Nothing,
    Folder,
    File(File),
}

pub struct Output<'w, 'a> {
    pub workdir: &'w mut Workdir<'a>,
    /// A git diff describes every file as it was before the patch, so its writes wait.
    queue: Vec<Write>,
    awaited: BTreeSet<BString>,
    /// Deletions wait until the very end. Each says whether to keep a backup.
    doomed: BTreeMap<BString, bool>,
    written: BTreeSet<BString>,
}

impl<'w, 'a> Output<'w, 'a> {
    pub fn new(workdir: &'w mut Workdir<'a>) -> Self {
        let (queue, awaited, doomed, written) = Default::default();
        Self { workdir, queue, awaited, doomed, written }
    }

    /// The path within the tree that `name` leads to, if it stays inside.
    pub fn resolve(&self, name: &[u8]) -> Work<Option<BString>> {
        if name.len() >= 4096 || name.ends_with(b"/") || name.split_str("/").any(|part| part == b"..") {
            return Ok(None);
        }
        let mut pending: Vec<_> = name.rsplit_str("/").map(BString::from).collect();
        let (mut parts, mut symlinks) = (Vec::<BString>::new(), 0);
        while let Some(part) = pending.pop() {
            match part.as_slice() {
                b"" | b"." => continue,
                b".." if parts.pop().is_some() => continue,
                b".." | b".git" => return Ok(None),
                _ => parts.push(part),
            }
            let folder = if pending.is_empty() { None } else { self.workdir.get(&bstr::join("/", &parts))? };
            if let Some(File { kind: Kind::Symlink, content: target }) = folder {
                symlinks += 1;
                if symlinks > MOST_SYMLINKS || target.starts_with(b"/") {
                    return Ok(None);
                }
                parts.pop();
                pending.extend(target.rsplit_str("/").map(BString::from));
            }
        }
        Ok((!parts.is_empty()).then(|| bstr::join("/", &parts).into()))
    }

    pub fn find(&self, path: &[u8]) -> Work<Found> {
        Ok(match self.workdir.get(path)? {
            _ if self.doomed.contains_key(path.as_bstr()) => Found::Nothing,
            Some(file) => Found::File(file),
            None if self.workdir.is_folder(path)? => Found::Folder,
            None => Found::Nothing,
        })
    }

    /// A second git section for one file means that diffs were joined, so the first must be written now.
    pub fn expect_write(&mut self, path: &BString) -> Work<()> {
        if self.awaited.contains(path) {
            self.flush()?;
        }
        if self.workdir.get(path)?.is_some() {
            self.awaited.insert(path.clone());
        }
        Ok(())
    }

    pub fn write_later(&mut self, write: Write) {
        self.queue.push(write);
    }

    pub fn write_now(&mut self, Write { path, file, backup }: Write) -> Work<()> {
        if backup && (file.is_none() || !self.written.contains(&path)) {
            self.back_up(&path)?;
        }
        if let Some(file) = file {
            self.workdir.write(&path, file)?;
            self.doomed.remove(&path);
            self.awaited.remove(&path);
            self.written.insert(path);
        }
        Ok(())
    }

    pub fn delete_later(&mut self, path: BString, backup: bool) {
        self.doomed.entry(path).or_insert(backup);
    }

    pub fn save_rejects(&mut self, path: &[u8], text: &[u8]) -> Work<()> {
        let path = BString::from([path, b".rej"].concat());
        let earlier = self.workdir.get(&path)?.filter(|_| self.written.contains(&path));
        let content = [&earlier.map(|file| file.content).unwrap_or_default(), text].concat();
        self.workdir.budget.bytes(content.len())?;
        self.write_now(Write { path, file: Some(File::regular(content)), backup: false })
    }

    pub fn flush(&mut self) -> Work<()> {
        std::mem::take(&mut self.queue).into_iter().try_for_each(|write| self.write_now(write))
    }

    pub fn finish(&mut self) -> Work<()> {
        self.flush()?;
        for (path, backup) in std::mem::take(&mut self.doomed) {
            if backup {
                self.back_up(&path)?;
            }
            self.workdir.remove(&path);
        }
        Ok(())
    }

    fn back_up(&mut self, path: &[u8]) -> Work<()> {
        if self.workdir.is_folder(path)? {
            return Err(Rejection::of(path, "the path is a folder").into());
        }
        let file = self.workdir.get(path)?.unwrap_or(File::regular(""));
        self.workdir.write(&[path, b".orig"].concat(), file)
    }
}
