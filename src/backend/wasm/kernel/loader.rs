//! Shared libraries. The guest's `dlopen` finds the files and gives them memory; this links them.
//!
//! All is worked out here once, as numbers. Each thread then makes its own instances from the same [`Link`]s.

use std::sync::Arc;

use bytes::Bytes;

use super::Kernel;
use super::abi::GuestAddress;
use super::errno::{EBADF, EINVAL, ENOENT, ENOEXEC, ENOMEM, Sys};
use crate::backend::wasm::adapt::MOST_SLOTS;
use crate::backend::wasm::interface::{Import, Interface, Signature, Symbol};
use crate::backend::wasm::trampoline;
use crate::base::Result;

const MOST_LINKS: usize = 4096;
/// The size of the buffer in which `dlopen` takes a library's needs, or the reason why it cannot be loaded.
const REPLY_BYTES: usize = 4096;

pub struct Library {
    pub interface: Interface,
    pub image: Bytes,
    pub code: wasmtime::Module,
}

pub trait LibrarySource: Send + Sync {
    /// The compiled library, or why these bytes are none. Only an installed one is worth keeping on disk.
    fn library(&self, wasm: &[u8], is_installed: bool) -> Result<Result<Arc<Library>, String>>;
}

/// A library as one process has loaded it.
pub struct Link {
    pub library: Arc<Library>,
    pub memory_base: u32,
    pub table_base: u32,
    /// For each import, the address or the slot that it stands for, or 0.
    pub values: Vec<u32>,
}

/// The interpreter or a library, and where it is.
#[derive(Clone, Copy)]
struct Placed<'a> {
    interface: &'a Interface,
    memory_base: u32,
    table_base: u32,
}

impl<'a> Placed<'a> {
    fn address_of(self, name: &str) -> Option<u32> {
        Some(match self.interface.symbols.get(name)? {
            Symbol::Function { slot } => self.table_base + slot,
            Symbol::Data { address } => self.memory_base.wrapping_add(*address),
        })
    }

    fn signature_at(self, slot: u32) -> Option<&'a Signature> {
        self.interface.slots.get(slot.checked_sub(self.table_base)? as usize)?.as_ref()
    }

    fn table_end(self) -> u32 {
        self.table_base + self.interface.slots.len() as u32
    }
}

impl Kernel {
    /// What the running thread's process has loaded, in order.
    pub fn links(&self) -> &[Arc<Link>] {
        &self.spaces[self.process().space].links
    }

    /// A handle is a place in this order, which starts with the interpreter.
    fn placed(&self) -> impl Iterator<Item = Placed<'_>> {
        let interpreter = Placed { interface: &self.program.interface, memory_base: 0, table_base: 0 };
        let libraries = self.links().iter().map(|link| Placed {
            interface: &link.library.interface,
            memory_base: link.memory_base,
            table_base: link.table_base,
        });
        std::iter::once(interpreter).chain(libraries)
    }

    fn refuse<T>(&self, reply: GuestAddress, reason: &str) -> Sys<T> {
        let reason = &reason.as_bytes()[..reason.len().min(REPLY_BYTES - 1)];
        self.store(reply, &[reason, b"\0"].concat()).and(Err(ENOEXEC))
    }

    fn library_in(&mut self, fd: u32, reply: GuestAddress) -> Sys<(Arc<Library>, bool)> {
        let ino = self.files[self.file_of(fd)?].regular_file(&self.fs).ok_or(EBADF)?;
        let (content, is_installed) = (self.fs.whole(ino)?, self.fs[ino].read_only);
        if content.starts_with(b"\x7fELF") {
            self.record_gap("library of machine code");
            return self.refuse(reply, "the sandbox cannot run machine code");
        } else if !content.starts_with(b"\0asm") {
            return self.refuse(reply, if content.len() < 64 { "file too short" } else { "invalid ELF header" });
        }
        let library = self.program.libraries.library(&content, is_installed)?;
        library.map(|library| (library, is_installed)).or_else(|reason| self.refuse(reply, &reason))
    }

    /// Replies with the size and alignment of the library's data, and the names that it needs, ended by an empty one.
    pub(super) fn sys_describe_library(&mut self, fd: u32, reply: GuestAddress) -> Sys {
        let (library, _) = self.library_in(fd, reply)?;
        let Interface { data_end, data_alignment, needed, .. } = &library.interface;
        let mut bytes = [data_end.to_le_bytes(), data_alignment.to_le_bytes()].concat();
        bytes.extend(needed.iter().map(String::as_str).chain([""]).flat_map(|name| name.bytes().chain([0])));
        if bytes.len() > REPLY_BYTES {
            self.refuse(reply, "it needs too many libraries")
        } else {
            self.store(reply, &bytes)
        }
    }

    /// Gives the library's handle. Its imports are sought among the `count` handles at `scope`.
    pub(super) fn sys_load_library(
        &mut self,
        fd: u32,
        base: GuestAddress,
        (scope, count): (GuestAddress, u32),
        reply: GuestAddress,
    ) -> Sys {
        let (library, is_installed) = self.library_in(fd, reply)?;
        let scope = (0..count.min(MOST_LINKS as u32)).map(|index| self.load_u32(scope.at(4 * index)));
        let link = self.link(library, base, &scope.collect::<Sys<Vec<_>>>()?);
        let link = link.or_else(|reason| self.refuse(reply, &reason))?;
        self.store(base.at(link.library.interface.image_address), &link.library.image)?;
        if !is_installed {
            self.witness_foreign_code();
        }
        self.add_link(link)
    }

    fn link(&self, library: Arc<Library>, base: GuestAddress, scope: &[u32]) -> Result<Link, String> {
        let all = Vec::from_iter(self.placed());
        let scope = Vec::from_iter(scope.iter().filter_map(|handle| all.get(*handle as usize).copied()));
        let (memory_base, table_base) = (base.0, all.last().map_or(0, |last| last.table_end()));
        let own = Placed { interface: &library.interface, memory_base, table_base };
        let missing =
            |name: &str, is_weak: bool| if is_weak { Ok(0) } else { Err(format!("undefined symbol: {name}")) };
        let value_of = |import: &Import| match import {
            Import::Address { name, is_weak } => {
                let found = [own].iter().chain(&scope).find_map(|placed| placed.address_of(name));
                found.map_or_else(|| missing(name, *is_weak), Ok)
            }
            Import::Function { name, signature, is_weak } => {
                match scope.iter().find_map(|placed| Some((placed, placed.address_of(name)?))) {
                    Some((placed, slot)) if placed.signature_at(slot).is_some_and(|own| own.suits(signature)) => {
                        Ok(slot)
                    }
                    Some(_) => Err(format!("symbol {name} is declared with another type than it has")),
                    None => missing(name, *is_weak),
                }
            }
            _ => Ok(0),
        };
        let values = library.interface.imports.iter().map(value_of).collect::<Result<_, _>>()?;
        Ok(Link { library, memory_base, table_base, values })
    }

    fn add_link(&mut self, link: Link) -> Sys {
        let table_end = link.table_base as usize + link.library.interface.slots.len();
        if self.links().len() >= MOST_LINKS || table_end > MOST_SLOTS as usize {
            return self.unsupported("dlopen of so many libraries", ENOMEM);
        }
        self.space().links.push(Arc::new(link));
        Ok(self.links().len() as u32)
    }

    pub(super) fn sys_find_symbol(&mut self, handle: u32, name: GuestAddress) -> Sys {
        let (placed, name) = (self.placed().nth(handle as usize).ok_or(EINVAL)?, self.load_path(name)?);
        placed.address_of(&String::from_utf8_lossy(&name)).ok_or(ENOENT)
    }

    /// Writes the [`Signature`] of the function in `slot`.
    pub(super) fn sys_signature(&mut self, slot: u32, buffer: GuestAddress, size: u32) -> Sys {
        let signature = self.placed().find_map(|placed| placed.signature_at(slot));
        let signature = signature.filter(|signature| signature.0.len() < size as usize).ok_or(ENOENT)?;
        self.store(buffer, &[signature.0.as_bytes(), b"\0"].concat())
    }

    /// Gives the slot of a new [`trampoline::callback`] with this record, or if that is null of a caller.
    pub(super) fn sys_trampoline(&mut self, signature: GuestAddress, record: GuestAddress) -> Sys {
        let signature = Signature(String::from_utf8_lossy(&self.load_path(signature)?).into_owned());
        let wasm = if record.is_null() { trampoline::caller(&signature) } else { trampoline::callback(&signature) };
        let library = self.program.libraries.library(&wasm.ok_or(EINVAL)?, false)?;
        let link = library.and_then(|library| self.link(library, record, &[])).map_err(|_| EINVAL)?;
        let handle = self.add_link(link)?;
        self.placed().nth(handle as usize).and_then(|placed| placed.address_of(trampoline::ENTRY)).ok_or(EINVAL)
    }
}
