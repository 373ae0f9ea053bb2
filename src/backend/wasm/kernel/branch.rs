//! Where a run is worth copying for other answers, and turning a copy into another answer's run.
//!
//! The choice of places only saves time. What makes a branch right is the test in [`Kernel::branch`].

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};

use super::abi::GuestAddress;
use super::fs::{FileQuery, FileSystem};
use super::late::{self, Originals};
use super::{Call, Kernel, witness};
use crate::backend::wasm::messages::Budget;
use crate::backend::wasm::world::TESTBED;
use crate::base::Result;

const OPENAT: u32 = 56;
const STATX: u32 = 291;
/// Less work than this is cheaper to repeat than to keep.
const FEWEST_TICKS_SAVED: u64 = 50_000;
const MOST_PAUSES: u32 = 4;

/// A run pauses just before it may part from other answers' runs.
pub struct Partings {
    /// The files in which this answer is likely to differ from others, by absolute path.
    own: BTreeSet<BString>,
    untouched: BTreeSet<BString>,
    has_met_project: bool,
    has_met_test: bool,
    last_ticks: u64,
    pauses: u32,
    is_paused: bool,
}

/// What another answer to the same request has in place of this one's.
pub struct Branch {
    /// Its files as they would be at the start.
    pub files: FileSystem,
    /// The paths in the tree, and the questions about it, on which the two differ.
    pub paths: BTreeSet<BString>,
    pub questions: BTreeSet<FileQuery>,
    pub originals: Originals,
    pub budget: Budget,
}

fn in_tree(path: &[u8]) -> Option<&[u8]> {
    path.strip_prefix(TESTBED.as_bytes())?.strip_prefix(b"/")
}

impl Kernel {
    /// With `None`, the run no longer pauses.
    pub fn pause_at_partings(&mut self, own: Option<BTreeSet<BString>>) {
        let before = self.partings.take();
        let (has_met_project, has_met_test) = before.map_or((false, false), |it| (it.has_met_project, it.has_met_test));
        self.partings = own.map(|own| Partings {
            untouched: own.clone(),
            own,
            has_met_project,
            has_met_test,
            last_ticks: self.ticks(),
            pauses: 0,
            is_paused: false,
        });
    }

    /// Whether the thread is to stand still before this call, which the guest cannot tell.
    pub fn pauses_before(&mut self, call: Call) -> bool {
        let may_part = [late::BYTECODE, late::SETTLE, witness::CALL, OPENAT, STATX].contains(&call.number);
        let Some(mut partings) = self.partings.take_if(|_| may_part) else { return false };
        let pauses = self.is_parting(&mut partings, call) && self.ticks() >= partings.last_ticks + FEWEST_TICKS_SAVED;
        if pauses && (partings.pauses == MOST_PAUSES || partings.own.iter().any(|path| self.has_parted_at(path))) {
            return false;
        }
        if pauses {
            (partings.last_ticks, partings.pauses, partings.is_paused) = (self.ticks(), partings.pauses + 1, true);
        }
        self.partings = Some(partings);
        pauses
    }

    /// Whether the thread that has just stopped did so for [`Self::pauses_before`].
    pub fn take_pause(&mut self) -> bool {
        self.partings.as_mut().is_some_and(|partings| std::mem::take(&mut partings.is_paused))
    }

    fn is_parting(&self, partings: &mut Partings, Call { number, args }: Call) -> bool {
        let first = |has_met: &mut bool| !std::mem::replace(has_met, true);
        let path = match number {
            late::SETTLE => return self.modules.switched_by(args).is_some_and(|path| partings.own.contains(path)),
            witness::CALL => return witness::is_test_entered(args) && first(&mut partings.has_met_test),
            late::BYTECODE => args[0],
            STATX if !super::fs::asks_size(args[3] as u32) => return false,
            _ => args[1],
        };
        let path = self.load_path(GuestAddress::from_word(path)).unwrap_or_default();
        let is_project = number != STATX && in_tree(&path).is_some_and(|path| path.ends_with(b".py"));
        (is_project && first(&mut partings.has_met_project)) | partings.untouched.remove(path.as_bstr())
    }

    fn has_parted_at(&self, path: &BString) -> bool {
        self.modules.has_shown_edit(path)
            || in_tree(path).is_some_and(|path| self.fs.has_seen(FileQuery::content_of(path)))
    }

    /// Makes this the run of other edits, if that would so far have been the same run. If not, the run is spoilt.
    pub fn branch(&mut self, Branch { mut files, paths, questions, originals, budget }: Branch) -> Result<bool> {
        if questions.iter().any(|question| self.fs.has_seen(*question)) || !self.change_budget(budget) {
            return Ok(false);
        }
        for path in &paths {
            if !self.fs.graft(&mut files, TESTBED.as_bytes(), path)? {
                return Ok(false);
            }
        }
        self.replan_modules(originals, |path| in_tree(path).is_some_and(|path| paths.contains(path.as_bstr())))
    }
}
