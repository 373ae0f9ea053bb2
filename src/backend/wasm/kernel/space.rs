//! Address spaces: the heap grows up from the program's data, and mappings are placed down from the top.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::abi::GuestAddress;
use super::errno::{EACCES, EFAULT, EFBIG, EINVAL, ENODEV, ENOMEM, Sys, SyscallError};
use super::fs::Ino;
use super::schedule::{EntryPoint, Launch};
use super::table::Id;
use super::{Kernel, Link, Program};
use crate::backend::wasm::memory::{Memory, PAGE, SIZE};
use crate::base::limits::refusal;

const PROT_WRITE: u32 = 2;
const MAP_SHARED: u32 = 1;
const MAP_FIXED: u32 = 0x10;
const MAP_ANONYMOUS: u32 = 0x20;
/// Leaf functions use stack without moving its pointer, so the limit sits this far above a stack's end.
const STACK_MARGIN: u32 = 8192;

#[derive(Clone)]
pub struct Space {
    pub memory: Arc<Memory>,
    /// Where the data starts; the main stack lies below.
    data: u32,
    heap: u32,
    heap_end: u32,
    /// Length by address.
    mappings: BTreeMap<u32, u32>,
    shared: Vec<SharedMapping>,
    pub links: Vec<Arc<Link>>,
}

/// Processes never run at once, so sharing is copying: out at each system call, and in when it returns.
#[derive(Clone)]
struct SharedMapping {
    address: u32,
    length: u32,
    ino: Ino,
    offset: u64,
    /// The content when memory and file last agreed, to tell which of them has changed since.
    agreed: Vec<u8>,
}

/// What an address refers to, which is the same for all processes that share it.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Private(Id<Space>, u32),
    Shared(Ino, u64),
}

impl Space {
    pub fn new(program: &Program) -> Sys<Self> {
        let (data, heap) = (program.interface.image_address, program.interface.data_end.next_multiple_of(PAGE));
        let memory = Memory::new(heap)?;
        memory.map_image(data, &program.image)?;
        Ok(Self {
            memory: Arc::new(memory),
            data,
            heap,
            heap_end: heap,
            mappings: BTreeMap::new(),
            shared: Vec::new(),
            links: Vec::new(),
        })
    }

    /// A copy for a child whose stack begins at `stack_top`; nothing below that on the main stack is live.
    pub fn duplicate(&self, GuestAddress(stack_top): GuestAddress) -> Sys<Self> {
        let memory = Memory::new(self.heap)?;
        let start = self.live_from(stack_top);
        for (address, length) in self.mappings.clone().into_iter().chain([(start, self.heap_end - start)]) {
            self.memory.copy_to(&memory, address, length).ok_or(EFAULT)?;
        }
        Ok(Self { memory: Arc::new(memory), ..self.clone() })
    }

    /// Makes `copy`, which has been run, what [`Self::duplicate`] gave.
    pub fn restore(&self, copy: &Self, GuestAddress(stack_top): GuestAddress) -> Sys<()> {
        copy.memory.restore(&self.memory, self.live_from(stack_top)..self.heap_end, self.heap)?;
        let mut mappings = self.mappings.iter();
        mappings.try_for_each(|(address, length)| self.memory.copy_to(&copy.memory, *address, *length)).ok_or(EFAULT)
    }

    fn live_from(&self, stack_top: u32) -> u32 {
        if stack_top < self.data { stack_top.saturating_sub(STACK_MARGIN) } else { 0 }
    }

    /// The same memory with no tie to this kernel's files, for use in another kernel.
    pub fn detached(&self) -> Self {
        Self { shared: Vec::new(), ..self.clone() }
    }

    /// All that the process has asked for, touched or not: its main stack, data, heap and mappings.
    pub fn bytes(&self) -> u64 {
        let copies = self.shared.iter().map(|mapping| &mapping.length);
        self.mappings.values().chain(copies).chain([&self.heap_end]).copied().map(u64::from).sum()
    }

    /// Whether it has nothing but a heap that ends before `end`.
    pub fn is_smaller_than(&self, end: u32) -> bool {
        self.heap_end < end && self.mappings.is_empty()
    }

    /// All that a new thread of this space is made from.
    pub fn launch(&self, entry: Option<EntryPoint>) -> Launch {
        let stack = self.mappings.range(..entry.map_or(0, |entry| entry.stack_top.0)).next_back();
        let stack_limit = GuestAddress(stack.map_or(PAGE, |(start, _)| start + STACK_MARGIN));
        Launch { memory: self.memory.clone(), stack_limit, entry }
    }

    fn allocate(&mut self, length: u32) -> Option<u32> {
        let length = length.checked_next_multiple_of(PAGE)?;
        // The last page stays free, so that no pointer just past a mapping is negative.
        let mut ceiling = SIZE - PAGE;
        for (start, size) in self.mappings.iter().rev() {
            if ceiling - (start + size) >= length {
                break;
            }
            ceiling = *start;
        }
        let address = ceiling.checked_sub(length).filter(|address| *address >= self.heap_end)?;
        self.mappings.insert(address, length);
        Some(address)
    }
}

impl Kernel {
    pub(super) fn space(&mut self) -> &mut Space {
        let id = self.process().space;
        &mut self.spaces[id]
    }

    pub(super) fn place(&self, GuestAddress(address): GuestAddress) -> Place {
        let id = self.process().space;
        let shared = self.spaces[id].shared.iter().find(|map| address.wrapping_sub(map.address) < map.length);
        shared.map_or(Place::Private(id, address), |map| {
            Place::Shared(map.ino, map.offset + u64::from(address - map.address))
        })
    }

    pub(super) fn sys_brk(&mut self, GuestAddress(end): GuestAddress) -> Sys {
        let space = self.space();
        let (former, ceiling) = (space.heap_end, space.mappings.keys().next().copied().unwrap_or(SIZE - PAGE));
        if end > ceiling {
            self.record_gap(refusal::ADDRESS_SPACE);
        }
        let space = self.space();
        if !(space.heap..=ceiling).contains(&end) {
            return Ok(former);
        }
        space.heap_end = end;
        self.check_memory(0)?;
        self.store(GuestAddress(end), &vec![0; former.saturating_sub(end) as usize]).and(Ok(end))
    }

    fn allocate(&mut self, length: u32) -> Sys {
        let Some(address) = self.space().allocate(length) else {
            self.record_gap(refusal::ADDRESS_SPACE);
            return Err(ENOMEM);
        };
        self.check_memory(0).and(Ok(address))
    }

    pub(super) fn sys_mmap(&mut self, length: u32, [protection, flags, fd]: [u32; 3], offset: u64) -> Sys {
        if length == 0 || offset > i64::MAX as u64 {
            return Err(EINVAL);
        }
        if flags & MAP_FIXED != 0 {
            return Err(ENOMEM);
        }
        let shared = flags & MAP_SHARED != 0;
        let (ino, offset) = if flags & MAP_ANONYMOUS == 0 {
            let file = &self.files[self.file_of(fd)?];
            if !file.readable() || shared && protection & PROT_WRITE != 0 && !file.writable() {
                return Err(EACCES);
            }
            (file.regular_file(&self.fs).ok_or(ENODEV)?, offset)
        } else if shared {
            let ino = self.fs.nameless_file(Default::default(), 0o600)?;
            self.fs.truncate(ino, length.into()).map_err(|error| if error == EFBIG { ENOMEM } else { error })?;
            (ino, 0)
        } else {
            return self.allocate(length);
        };
        let address = self.allocate(length)?;
        let agreed = self.fs.read_at(ino, offset, length as usize)?;
        self.store(GuestAddress(address), &agreed)?;
        if shared {
            // Mappings are copied with their process, so the file is simply kept for the rest of the run.
            self.fs.hold(ino);
            self.space().shared.push(SharedMapping { address, length, ino, offset, agreed });
        }
        Ok(address)
    }

    /// Only whole mappings are ever removed; the guest's allocator never trims one.
    pub(super) fn sys_munmap(&mut self, GuestAddress(address): GuestAddress) -> Sys {
        let space = self.space();
        space.shared.retain(|mapping| mapping.address != address);
        if let Some(length) = space.mappings.remove(&address) {
            space.memory.release(address, length)?;
        }
        Ok(0)
    }

    pub(super) fn publish_shared_mappings(&mut self) {
        self.for_shared_mappings(|memory, mapping, fs| {
            let content = memory.read(mapping.address, mapping.agreed.len() as u32).ok_or(EFAULT)?;
            if content != mapping.agreed {
                let room = fs.size(mapping.ino)?.saturating_sub(mapping.offset) as usize;
                fs.write_at(mapping.ino, mapping.offset, &content[..content.len().min(room)])?;
                mapping.agreed = content;
            }
            Ok(())
        });
    }

    pub(super) fn refresh_shared_mappings(&mut self) {
        self.for_shared_mappings(|memory, mapping, fs| {
            let content = fs.read_at(mapping.ino, mapping.offset, mapping.length as usize)?;
            if content != mapping.agreed {
                memory.write(mapping.address, &content).ok_or(EFAULT)?;
                mapping.agreed = content;
            }
            Ok(())
        });
    }

    fn for_shared_mappings(&mut self, act: fn(&Memory, &mut SharedMapping, &mut super::FileSystem) -> Sys<()>) {
        let id = self.process().space;
        let Space { memory, shared, .. } = &mut self.spaces[id];
        if let Err(error @ SyscallError::Host(_)) = shared.iter_mut().try_for_each(|map| act(memory, map, &mut self.fs))
        {
            self.end(Err(error.into_error("sharing memory")));
        }
    }
}
