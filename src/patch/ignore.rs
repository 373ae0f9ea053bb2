//! Which untracked files `git clean` leaves alone.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};
use gix::glob::pattern::Case;
use gix::glob::{Pattern, wildmatch};

use super::budget::Work;
use super::names;
use super::workdir::Workdir;
use crate::tree::Kind;

/// The patterns of each folder's `.gitignore`, read when first needed.
#[derive(Default)]
pub struct Ignores(BTreeMap<BString, Vec<Pattern>>);

impl Ignores {
    /// Whether the file at `path`, or one of its folders, is ignored.
    pub fn cover(&mut self, workdir: &Workdir, path: &[u8]) -> Work<bool> {
        for folder in names::parents(path) {
            if self.names(workdir, folder, true)? {
                return Ok(true);
            }
        }
        self.names(workdir, path, false)
    }

    /// The last matching pattern of the innermost `.gitignore` decides.
    fn names(&mut self, workdir: &Workdir, path: &[u8], is_folder: bool) -> Work<bool> {
        for start in path.rfind_iter("/").map(|slash| slash + 1).chain([0]) {
            let (folder, relative) = path.split_at(start);
            let patterns = self.patterns(workdir, folder)?;
            workdir.budget.steps(patterns.iter().fold(path.len(), |sum, it| sum.saturating_add(cost(it, relative))))?;
            let name_start = relative.rfind_byte(b'/').map(|slash| slash + 1);
            let matches = |pattern: &&Pattern| {
                let (case, mode) = (Case::Sensitive, wildmatch::Mode::NO_MATCH_SLASH_LITERAL);
                pattern.matches_repo_relative_path(relative.as_bstr(), name_start, Some(is_folder), case, mode)
            };
            if let Some(pattern) = patterns.iter().rev().find(matches) {
                return Ok(!pattern.is_negative());
            }
        }
        Ok(false)
    }

    fn patterns(&mut self, workdir: &Workdir, folder: &[u8]) -> Work<&[Pattern]> {
        if !self.0.contains_key(folder.as_bstr()) {
            let file = workdir.get(&[folder, b".gitignore"].concat())?.filter(|file| file.kind != Kind::Symlink);
            let content = file.map(|file| file.content).unwrap_or_default();
            self.0.insert(folder.into(), gix::ignore::parse(&content, false).map(|(pattern, ..)| pattern).collect());
        }
        Ok(self.0.get(folder.as_bstr()).map_or(&[], Vec::as_slice))
    }
}

/// Each run of stars after the first may be retried from every position of the path.
fn cost(pattern: &Pattern, path: &[u8]) -> usize {
    let runs = pattern.text.chunk_by(|left, right| left == right).filter(|run| run.starts_with(b"*")).count();
    1 + path.len().saturating_pow(runs.clamp(1, 64) as u32 - 1) / 16
}
