//! A run's folder. Every write goes through a handle that cannot leave it, whatever a name holds.

use std::fs::TryLockError;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};

use crate::base::{Context, Error, Result};

/// Where runs are, below `--out`.
pub const LOGS: &str = "logs/run_evaluation";
const LOCK_FILE: &str = ".lock";
/// Leaves room for a model's name and a run id together within a file system's 255 bytes.
const LONGEST_NAME: usize = 120;
/// What a run's folder holds beside the models' folders.
const RESERVED: [&str; 9] = [
    super::RESULTS_FILE,
    "run.json",
    "inputs.json",
    "tasks.jsonl",
    "generated",
    "selected.jsonl",
    "choices.jsonl",
    "selection.md",
    LOCK_FILE,
];

/// `name` as one part of a path. Slashes become `__`, as officially; a name that is still unfit is marked by a hash.
pub fn file_name(name: &str) -> String {
    let unfit = |character: char| {
        character.is_control() || character == '\\' || (cfg!(windows) && r#"<>:"|?*"#.contains(character))
    };
    let official = name.replace('/', "__");
    let replaced = official.strip_prefix('.').and_then(|name| name.strip_suffix(".new")).unwrap_or(&official);
    let special = matches!(official.as_str(), "" | "." | "..") || RESERVED.contains(&replaced);
    if !special && official.len() <= LONGEST_NAME && !official.contains(unfit) {
        return official;
    }
    let stem = official.replace(unfit, "_");
    let stem = stem[..stem.floor_char_boundary(LONGEST_NAME - 20)].trim_start_matches('.');
    format!("{stem}_{}", &blake3::hash(name.as_bytes()).to_hex()[..12])
}

pub struct RunFolder {
    path: PathBuf,
    dir: Dir,
    lock: std::fs::File,
}

impl RunFolder {
    /// Makes or opens the folder, and keeps other runs out of it until dropped.
    pub fn open(out: &Path, run_id: &str) -> Result<Self> {
        if file_name(run_id) != run_id {
            let rule = format!("use up to {LONGEST_NAME} characters, with no slash");
            return Err(Error::input(format!("the run id {run_id:?} cannot be a folder's name; {rule}")));
        }
        let relative = Path::new(LOGS).join(run_id);
        let path = if out == Path::new(".") { relative } else { out.join(relative) };
        let unusable = |error| Error::input(format!("cannot write to {}: {error}; pass another --out", path.display()));
        fs_err::create_dir_all(&path).map_err(unusable)?;
        let dir = Dir::open_ambient_dir(&path, cap_std::ambient_authority()).map_err(unusable)?;
        let lock = dir.create(LOCK_FILE).map_err(unusable)?.into_std();
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => Err(Error::input(format!(
                "another swegrade is writing {}; wait for it, or pass another --run-id",
                path.display()
            ))),
            // Some cluster file systems have no locks, which must not make them unusable.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(Self { path, dir, lock }),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where an answer's files go. A task's first answer has the official place.
    pub fn log_dir(model: &str, instance_id: &str, answer_id: &str) -> String {
        let official = format!("{}/{}", file_name(model), file_name(instance_id));
        if answer_id == "1" { official } else { format!("{official}/answer-{}", file_name(answer_id)) }
    }

    pub fn exists(&self, path: &str) -> bool {
        self.dir.exists(path)
    }

    pub fn size(&self, path: &str) -> Option<u64> {
        self.dir.metadata(path).ok().map(|metadata| metadata.len())
    }

    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.dir.read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            content => content.map(Some).context(self.doing("reading", path)),
        }
    }

    pub fn read_text(&self, path: &str) -> Result<Option<String>> {
        Ok(self.read(path)?.map(|content| String::from_utf8_lossy(&content).into_owned()))
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<()> {
        if let Some((parent, _)) = path.rsplit_once('/') {
            self.dir.create_dir_all(parent).context(self.doing("making", parent))?;
        }
        self.dir.write(path, content).context(self.doing("writing", path))
    }

    /// Writes a file that holds its old content or its new, whenever the machine stops.
    pub fn replace(&self, path: &str, content: &str) -> Result<()> {
        let temporary = format!(".{path}.new");
        self.write(&temporary, content)?;
        let file = self.dir.open_with(&temporary, OpenOptions::new().write(true));
        file.and_then(|file| file.sync_data())
            .and_then(|()| self.dir.rename(&temporary, &self.dir, path))
            .context(self.doing("writing", path))
    }

    pub fn append(&self, path: &str, content: &str) -> Result<()> {
        let file = self.dir.open_with(path, OpenOptions::new().append(true).create(true));
        file.and_then(|mut file| std::io::Write::write_all(&mut file, content.as_bytes()))
            .context(self.doing("writing", path))
    }

    /// Removes these files of `dir`, and `dir` too if that empties it.
    pub fn clear(&self, dir: &str, files: &[&str]) -> Result<()> {
        for path in files.iter().map(|file| format!("{dir}/{file}")) {
            match self.dir.remove_file(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.context(self.doing("removing", &path))?,
            }
        }
        let _ = self.dir.remove_dir(dir);
        Ok(())
    }

    fn doing(&self, verb: &str, path: &str) -> String {
        format!("{verb} {}", self.path.join(path).display())
    }
}

impl Drop for RunFolder {
    /// Closing is not enough: a child that another thread is just starting holds a copy of the descriptor.
    fn drop(&mut self) {
        _ = self.lock.unlock();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn ordinary_names_are_official_and_unfit_ones_stay_apart() {
        assert_eq!(file_name("org/model-1.5"), "org__model-1.5");
        assert_eq!(file_name("../../x"), "..__..__x");
        let (long, longer) = ("é".repeat(300), "é".repeat(301));
        let unfit = ["", ".", "..", "a\0", "a\n", "..\\a", "results.jsonl", ".results.jsonl.new", &long, &longer];
        let names: BTreeSet<_> = unfit.iter().map(|name| file_name(name)).collect();
        assert_eq!(names.len(), unfit.len());
        for name in names {
            assert!(!unfit.contains(&name.as_str()), "{name}");
            assert_eq!(file_name(&name), name);
        }
    }

    #[test]
    fn one_run_at_a_time_holds_a_folder() {
        let out = tempfile::tempdir().unwrap();
        let _first = RunFolder::open(out.path(), "r").unwrap();
        assert!(RunFolder::open(out.path(), "r").err().unwrap().to_string().contains("another swegrade is writing"));
        assert!(RunFolder::open(out.path(), "other").is_ok());
        assert!(matches!(RunFolder::open(out.path(), "../r"), Err(Error::Input(_))));
    }

    #[cfg(unix)]
    #[test]
    fn a_link_does_not_lead_out() {
        let (out, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let folder = RunFolder::open(out.path(), "r").unwrap();
        std::os::unix::fs::symlink(elsewhere.path(), folder.path().join("model")).unwrap();
        assert!(folder.write("model/task/patch.diff", "").is_err());
        assert_eq!(fs_err::read_dir(elsewhere.path()).unwrap().count(), 0);
    }
}
