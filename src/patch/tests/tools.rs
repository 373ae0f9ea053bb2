//! The official chain, run with the real git and GNU patch in a scratch repository.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use bstr::{BString, ByteSlice};

use crate::patch::{self, chain::Method};
use crate::tree::{File, Kind, Tree};

pub type Snapshot = BTreeMap<BString, File>;

pub fn are_installed() -> bool {
    let says =
        |program, name| Command::new(program).arg("--version").output().is_ok_and(|it| it.stdout.starts_with(name));
    let found = says("git", b"git version") && says("patch", b"GNU patch".as_slice());
    if !found {
        assert!(std::env::var_os("CI").is_none(), "CI needs git and GNU patch");
        crate::dev::skip("git or GNU patch is not installed");
    }
    found
}

pub struct Scratch {
    folder: tempfile::TempDir,
    root: PathBuf,
}

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("testbed");
        fs_err::create_dir_all(root.join(".git/objects/info")).unwrap();
        fs_err::create_dir_all(root.join(".git/refs")).unwrap();
        fs_err::write(root.join(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
        Self { folder, root }
    }

    /// Lets `--3way` find any blob of a repository's history.
    pub fn borrow_objects(&self, repository: &Path) {
        let objects = [repository.join(".git/objects"), repository.join("objects")].into_iter().find(|it| it.is_dir());
        let objects = std::path::absolute(objects.unwrap()).unwrap();
        fs_err::write(self.root.join(".git/objects/info/alternates"), objects.as_os_str().as_bytes()).unwrap();
    }

    /// Drops the index and every object.
    pub fn forget(&self) {
        fs_err::remove_file(self.root.join(".git/index")).ok();
        fs_err::remove_dir_all(self.root.join(".git/objects")).unwrap();
        fs_err::create_dir(self.root.join(".git/objects")).unwrap();
    }

    pub fn run(&self, command: &str) -> Output {
        let mut words = command.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.root).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.folder.path()).env("GIT_CONFIG_NOSYSTEM", "1").env("TZ", "UTC").output().unwrap()
    }

    /// Makes `files` the checkout and the index.
    pub fn stage(&self, files: &Snapshot) {
        for entry in fs_err::read_dir(&self.root).unwrap().map(Result::unwrap).filter(|it| it.file_name() != ".git") {
            let remove = if entry.file_type().unwrap().is_dir() { fs_err::remove_dir_all } else { fs_err::remove_file };
            remove(entry.path()).unwrap();
        }
        for (path, file) in files {
            let path = self.root.join(OsStr::from_bytes(path));
            fs_err::create_dir_all(path.parent().unwrap()).unwrap();
            if file.kind == Kind::Symlink {
                fs_err::os::unix::fs::symlink(OsStr::from_bytes(&file.content), &path).unwrap();
            } else {
                fs_err::write(&path, &file.content).unwrap();
                let mode = if file.kind == Kind::Executable { 0o755 } else { 0o644 };
                fs_err::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
            }
        }
        let added = self.run("git -c core.looseCompression=0 add --all --force");
        assert!(added.status.success(), "{}", added.stderr.as_bstr());
    }

    /// The step that accepted the diff, and all that the commands printed.
    pub fn official_chain(&self, diff: &str) -> (Option<Method>, String) {
        fs_err::write(self.folder.path().join("patch.diff"), diff).unwrap();
        let mut log = String::new();
        for (command, method, resets_first) in [
            ("git apply --verbose", Method::GitApply, false),
            ("git apply --verbose --3way", Method::ThreeWay, true),
            ("git apply --verbose --reject", Method::Reject, true),
            ("patch --batch --forward --fuzz=5 -p1 -i", Method::GnuPatch, true),
            ("git apply --check --reverse", Method::AlreadyApplied, false),
        ] {
            if resets_first {
                self.run("git checkout -- .");
                self.run("git clean -fd");
            }
            let output = self.run(&format!("{command} ../patch.diff"));
            log += &format!("$ {command}\n{}{}", output.stdout.as_bstr(), output.stderr.as_bstr());
            if output.status.success() {
                return (Some(method), log);
            }
        }
        (None, log)
    }

    pub fn snapshot(&self) -> Snapshot {
        let (mut files, mut pending) = (Snapshot::new(), vec![self.root.clone()]);
        while let Some(folder) = pending.pop() {
            for entry in fs_err::read_dir(folder).unwrap().map(Result::unwrap).filter(|it| it.file_name() != ".git") {
                let (path, metadata) = (entry.path(), entry.metadata().unwrap());
                let file = if metadata.is_dir() {
                    pending.push(path);
                    continue;
                } else if metadata.is_symlink() {
                    let target = fs_err::read_link(&path).unwrap().into_os_string().into_encoded_bytes();
                    File { kind: Kind::Symlink, content: target.into() }
                } else if metadata.permissions().mode() & 0o100 != 0 {
                    File::executable(fs_err::read(&path).unwrap())
                } else {
                    File::regular(fs_err::read(&path).unwrap())
                };
                files.insert(path.strip_prefix(&self.root).unwrap().as_os_str().as_bytes().into(), file);
            }
        }
        files
    }

    /// Applies `diff` both ways. `staged` is the part of `head` that this repository holds.
    pub fn compare(&self, head: &Tree, staged: &Snapshot, diff: &str) -> Result<Option<Method>, String> {
        let (method, log) = self.official_chain(diff);
        let applied = match patch::apply(head, diff).unwrap() {
            Ok(applied) if Some(applied.method) == method => applied,
            Err(_) if method.is_none() => return Ok(None),
            Ok(applied) => return Err(format!("we gave {:?}, the tools {method:?}\n{log}", applied.method)),
            Err(rejection) => return Err(format!("we gave \"{rejection}\", the tools {method:?}\n{log}")),
        };
        let theirs = self.snapshot();
        let edited = applied.tree.edits().keys().filter(|path| !head.edits().contains_key(*path));
        for path in staged.keys().chain(theirs.keys()).chain(edited) {
            let (ours, theirs) = (applied.tree.get(path).unwrap(), theirs.get(path));
            if ours.as_ref() != theirs {
                return Err(format!("{path} differs after {method:?}\n ours: {ours:?}\ntools: {theirs:?}\n{log}"));
            }
        }
        Ok(method)
    }
}
