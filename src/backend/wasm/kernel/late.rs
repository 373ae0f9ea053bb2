//! Bytecode for the guest, and the kernel's side of late switching. `runtimes/wasm/include/late.h` is the interpreter's.
//!
//! Until a guest asks about a part that a patch changes, its run is the unpatched tree's, to the byte.

use std::collections::{BTreeMap, BTreeSet};

use bstr::BString;
use bytes::Bytes;

use super::abi::GuestAddress;
use super::errno::{ENOENT, Sys};
use super::fs::{Follow, Ino};
use super::{BytecodeSource, Kernel};
use crate::backend::wasm::switch::{self, Changes, Part, Place};
use crate::base::Result;
use crate::tree::{File, NodeId};

pub const BYTECODE: u32 = 1003;
/// A form of code that [`BYTECODE`] can ask for.
pub const REWRITTEN_BY_PYTEST: u32 = 1;
pub const SETTLE: u32 = 1011;

/// The guest never frees a module that may switch, so one that is loaded again and again is then loaded plainly.
const MOST_LOADS: u32 = 16;

/// What each Python file that the run's edits change held before them, by absolute path.
pub type Originals = BTreeMap<BString, File>;

#[derive(Default)]
pub struct Modules {
    originals: Originals,
    /// The guest knows each by its place, counted from 1.
    loaded: Vec<Module>,
    places: BTreeMap<BString, usize>,
}

struct Module {
    ino: Ino,
    path: BString,
    plan: Plan,
    loads: u32,
    asked: BTreeSet<Place>,
}

struct Plan {
    /// The file's content, and the content whose bytecode the guest gets.
    given: NodeId,
    served: NodeId,
    payload: Bytes,
    changes: Changes,
}

impl Module {
    fn has_switched_under(&self, plan: &Plan) -> bool {
        plan.changes.keys().any(|place| self.asked.contains(place))
    }
}

impl Modules {
    /// Whether the run has been told something of this edited file that the original would not have told it.
    pub fn has_shown_edit(&self, path: &BString) -> bool {
        let Some(module) = self.places.get(path).map(|place| &self.loaded[*place]) else { return false };
        module.plan.served == module.plan.given || module.has_switched_under(&module.plan)
    }

    /// The file whose code this call of [`SETTLE`] would change.
    pub fn switched_by(&self, arguments: [u64; 6]) -> Option<&BString> {
        let (index, place) = named(arguments)?;
        self.loaded.get(index).filter(|module| module.plan.changes.contains_key(&place)).map(|module| &module.path)
    }
}

fn named([file, number, part, ..]: [u64; 6]) -> Option<(usize, Place)> {
    Some(((file as u32 as usize).checked_sub(1)?, (number as u32, if part == 1 { Part::Body } else { Part::Lines })))
}

impl Kernel {
    pub fn set_originals(&mut self, originals: Originals) {
        self.modules.originals = originals;
    }

    /// Only a file that the guest has not written qualifies, so nothing that a guest makes is ever shared.
    /// A guest that can switch late gives a place for the file's `number`.
    pub(super) fn sys_bytecode(
        &mut self,
        path: GuestAddress,
        buffer: GuestAddress,
        room: u32,
        number: GuestAddress,
    ) -> Sys {
        let path = self.load_path(path)?;
        let ino = self.fs.resolve(self.process().cwd, &path, Follow::Yes)?;
        let in_project = !self.fs[ino].read_only;
        let index = if in_project && !number.is_null() { self.module_at(&path)? } else { None };
        let payload = match index {
            Some(index) => self.modules.loaded[index].plan.payload.clone(),
            None => {
                let id = self.fs.pristine_id(ino).ok_or(ENOENT)?;
                self.bytecode.as_ref().ok_or(ENOENT)?.bytecode(id, in_project, &mut || self.fs.whole(ino))?
            }
        };
        let length = self.hand_over(&payload, buffer, room)?;
        if let Some(index) = index.filter(|_| length <= room) {
            self.modules.loaded[index].loads += 1;
            self.store_ints(number, &[index as u32 + 1])?;
        }
        Ok(length)
    }

    /// The code holds its file's path, so the file must be asked for by the path at which it was given.
    pub(super) fn sys_rewritten(&mut self, path: GuestAddress, buffer: GuestAddress, room: u32) -> Sys {
        let asked = self.load_path(path)?;
        let (ino, path) = self.fs.given_file(self.process().cwd, &asked)?;
        let id = self.fs.pristine_id(ino).filter(|_| path == asked).ok_or(ENOENT)?;
        let payload = self.bytecode.as_ref().ok_or(ENOENT)?.rewritten(id, &path, &mut || self.fs.whole(ino))?;
        self.hand_over(&payload, buffer, room)
    }

    /// Gives the payload's length, and the payload too if there is room.
    fn hand_over(&mut self, payload: &[u8], buffer: GuestAddress, room: u32) -> Sys {
        if payload.is_empty() {
            return Err(ENOENT);
        }
        if payload.len() <= room as usize {
            self.store(buffer, payload)?;
        }
        Ok(payload.len() as u32)
    }

    /// `None` if the file is to be loaded plainly.
    fn module_at(&mut self, path: &[u8]) -> Sys<Option<usize>> {
        let Ok((ino, path)) = self.fs.given_file(self.process().cwd, path) else { return Ok(None) };
        let path = BString::from(path);
        if let Some(&index) = self.modules.places.get(&path) {
            let module = &self.modules.loaded[index];
            return Ok((module.ino == ino && module.loads < MOST_LOADS).then_some(index));
        }
        let Some(plan) = self.plan(ino, &path)? else { return Ok(None) };
        self.fs.note_loaded(ino);
        let index = self.modules.loaded.len();
        self.modules.places.insert(path.clone(), index);
        self.modules.loaded.push(Module { ino, path, plan, loads: 0, asked: BTreeSet::new() });
        Ok(Some(index))
    }

    fn plan(&self, ino: Ino, path: &BString) -> Result<Option<Plan>> {
        let (Some(source), Some(given)) = (self.bytecode.as_deref(), self.fs[ino].pristine_id()) else {
            return Ok(None);
        };
        let payload = source.bytecode(given, true, &mut || self.fs.unnoted(ino))?;
        let plain = Plan { given, served: given, payload, changes: Changes::new() };
        let Some(original) = self.modules.originals.get(path) else { return Ok(Some(plain)) };
        let (served, payload) = (original.id(), bytecode_of(source, original)?);
        Ok(Some(switch::changes(&payload, &plain.payload).map_or(plain, |changes| Plan {
            given,
            served,
            payload,
            changes,
        })))
    }

    /// Gives 0 if the part is as it was loaded. It takes no virtual time, and never gives way to another thread.
    pub(super) fn sys_settle(&mut self, arguments: [u64; 6]) -> u32 {
        let [.., reply, buffer, _] = arguments.map(GuestAddress::from_word);
        let Some((index, place)) = named(arguments) else { return 0 };
        // No module has more code objects than bytes, which bounds what is remembered.
        let module = self.modules.loaded.get_mut(index).filter(|module| (place.0 as usize) < module.plan.payload.len());
        let Some(module) = module else { return 0 };
        module.asked.insert(place);
        let Some((number, bytes)) = module.plan.changes.get(&place).cloned() else { return 0 };
        let stored = self.store_longs(reply, &[number.into(), bytes.len() as u64]);
        stored.and_then(|_| if buffer.is_null() { Ok(0) } else { self.store(buffer, &bytes) }).is_ok().into()
    }

    /// Follows the files to other edits. False if the guest would by now have been told something else.
    pub(super) fn replan_modules(&mut self, originals: Originals, edited: impl Fn(&[u8]) -> bool) -> Result<bool> {
        self.modules.originals = originals;
        for index in 0..self.modules.loaded.len() {
            let module = &self.modules.loaded[index];
            if edited(&module.path) {
                let is_alike = |plan: &Plan| {
                    let has_switched = module.has_switched_under(plan) || module.has_switched_under(&module.plan);
                    plan.served == module.plan.served && !has_switched
                };
                let Some(plan) = self.plan(module.ino, &module.path)?.filter(is_alike) else { return Ok(false) };
                self.modules.loaded[index].plan = plan;
            }
        }
        Ok(true)
    }
}

fn bytecode_of(source: &dyn BytecodeSource, file: &File) -> Result<Bytes> {
    source.bytecode(file.id(), true, &mut || Ok(file.content.clone()))
}
