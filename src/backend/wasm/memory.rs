//! A guest process's address space. All `unsafe` access to guest memory is here and in `memory/`.
//!
//! Wasm's own shared memories slow every load, so each thread's instance instead defines an ordinary memory, and
//! we back them all with one mapping. That is sound because a run's threads take turns on one host thread and
//! switch only inside host calls, across which compiled code assumes nothing about memory.

#[cfg_attr(unix, path = "memory/unix.rs")]
#[cfg_attr(windows, path = "memory/windows.rs")]
mod pages;

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use wasmtime::{LinearMemory, MemoryCreator, MemoryType};

/// A process's whole address space. It never grows; the host commits pages as they are touched.
pub const SIZE: u32 = 1 << 31;
/// A multiple of every host's page size.
pub const PAGE: u32 = 1 << 16;
/// Covers every 32-bit address, so compiled code needs no bounds checks.
pub const RESERVATION: usize = 1 << 32;
pub const GUARD: usize = 32 << 20;

const MOST_EXCEPTION_BYTES: usize = 16 << 20;
const HUGE_PAGE: usize = 2 << 20;
const MAPPED: usize = HUGE_PAGE + RESERVATION + GUARD;

pub struct Memory {
    mapping: *mut u8,
    base: *mut u8,
}

// SAFETY: a memory belongs to one run, which stays on one host thread; wasmtime merely asks for these bounds.
unsafe impl Send for Memory {}
unsafe impl Sync for Memory {}

impl Memory {
    /// A zeroed memory whose heap will begin at `heap`.
    pub fn new(heap: u32) -> io::Result<Self> {
        let mapping = pages::reserve(MAPPED)?;
        let memory = Self { mapping, base: mapping.wrapping_add(mapping.align_offset(HUGE_PAGE)) };
        memory.remap(0, SIZE, None)?;
        memory.prefer_huge_pages(heap);
        Ok(memory)
    }

    /// Maps all of `file` at `address`, copy-on-write.
    pub fn map_image(&self, address: u32, file: &File) -> io::Result<()> {
        let length = u32::try_from(file.metadata()?.len()).map_err(io::Error::other)?;
        self.remap(address, length, Some(file))
    }

    /// Zeroes whole pages and gives them back to the host.
    pub fn release(&self, address: u32, length: u32) -> io::Result<()> {
        self.remap(address, length, None)
    }

    /// Makes this a copy of `model` around `live`, and zero elsewhere. Those pages are kept, as new ones cost far more.
    pub fn restore(&self, model: &Self, live: Range<u32>, heap: u32) -> io::Result<()> {
        let (start, end) = (live.start / PAGE * PAGE, live.end.next_multiple_of(HUGE_PAGE as u32));
        self.release(end, SIZE - end)?;
        self.prefer_huge_pages(heap);
        if start > 0 {
            self.release(0, start)?;
        }
        model.copy_to(self, start, end - start).ok_or(io::ErrorKind::InvalidInput.into())
    }

    pub fn read(&self, address: u32, length: u32) -> Option<Vec<u8>> {
        let start = self.pointer(address, length as usize)?;
        // SAFETY: in bounds, and no guest code runs while the slice lives.
        Some(unsafe { std::slice::from_raw_parts(start, length as usize) }.to_vec())
    }

    pub fn read_array<const N: usize>(&self, address: u32) -> Option<[u8; N]> {
        // SAFETY: in bounds, and a byte array has no alignment.
        Some(unsafe { self.pointer(address, N)?.cast::<[u8; N]>().read() })
    }

    /// The bytes before the first NUL, or the first `limit` bytes if there is none among them.
    pub fn read_string(&self, address: u32, limit: u32) -> Option<Vec<u8>> {
        let length = limit.min(SIZE.checked_sub(address)?) as usize;
        // SAFETY: as in `read`.
        let bytes = unsafe { std::slice::from_raw_parts(self.pointer(address, length)?, length) };
        Some(bytes[..bytes.iter().position(|&byte| byte == 0).unwrap_or(length)].to_vec())
    }

    pub fn write(&self, address: u32, bytes: &[u8]) -> Option<()> {
        // SAFETY: in bounds, and no slice of guest memory ever leaves this module to overlap it.
        unsafe { self.pointer(address, bytes.len())?.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Some(())
    }

    /// Copies a range to the same place in `other`.
    pub fn copy_to(&self, other: &Self, address: u32, length: u32) -> Option<()> {
        let length = length as usize;
        // SAFETY: both ranges are in bounds, and `copy_from` allows overlap.
        unsafe { other.pointer(address, length)?.copy_from(self.pointer(address, length)?, length) };
        Some(())
    }

    /// Makes this the memory of the next instance made on this host thread.
    pub fn offer(self: &Arc<Self>) {
        OFFERED.set(Some(self.clone()));
    }

    fn pointer(&self, address: u32, length: usize) -> Option<*mut u8> {
        ((address as usize).checked_add(length)? <= SIZE as usize).then(|| self.base.wrapping_add(address as usize))
    }

    fn remap(&self, address: u32, length: u32, file: Option<&File>) -> io::Result<()> {
        let start = self.pointer(address, length as usize).filter(|_| (address | length).is_multiple_of(PAGE));
        let start = start.ok_or(io::ErrorKind::InvalidInput)?;
        // SAFETY: replaces whole pages inside our own mapping.
        unsafe { pages::fill(start, length as usize, file) }
    }

    /// Page faults are a large part of a short run. Only the heap qualifies: stacks are mostly untouched.
    fn prefer_huge_pages(&self, heap: u32) {
        let start = (heap as usize).next_multiple_of(HUGE_PAGE);
        #[cfg(target_os = "linux")]
        if let Some(length) = (SIZE as usize / 2).checked_sub(start) {
            // SAFETY: advice on our own mapping, which changes no content.
            unsafe { libc::madvise(self.base.wrapping_add(start).cast(), length, libc::MADV_HUGEPAGE) };
        }
        let _ = start;
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: every instance holds a reference, so none is left to use the mapping.
        unsafe { pages::free(self.mapping, MAPPED) };
    }
}

thread_local! {
    static OFFERED: RefCell<Option<Arc<Memory>>> = const { RefCell::new(None) };
}

/// Hands wasmtime the memory last given to [`Memory::offer`], or a small new one to keep thrown exceptions in.
pub struct OfferedMemory;

// SAFETY: the mapping is checked to be as large as wasmtime asks, with everything past `SIZE` inaccessible.
unsafe impl MemoryCreator for OfferedMemory {
    fn new_memory(
        &self,
        _: MemoryType,
        minimum: usize,
        _: Option<usize>,
        reserved: Option<usize>,
        guard: usize,
    ) -> Result<Box<dyn LinearMemory>, String> {
        let fits = reserved.unwrap_or(0) + guard <= RESERVATION + GUARD;
        if fits && minimum <= MOST_EXCEPTION_BYTES {
            let memory = Arc::new(Memory::new(SIZE).map_err(|error| error.to_string())?);
            return Ok(Box::new(Lent { memory, size: minimum, most: MOST_EXCEPTION_BYTES }));
        }
        match OFFERED.take() {
            Some(memory) if fits && minimum == SIZE as usize => {
                Ok(Box::new(Lent { memory, size: minimum, most: minimum }))
            }
            _ => Err("the module asks for a memory that the kernel did not prepare".into()),
        }
    }
}

struct Lent {
    memory: Arc<Memory>,
    size: usize,
    most: usize,
}

// SAFETY: the base never moves, and all of `most` is accessible from the start.
unsafe impl LinearMemory for Lent {
    fn byte_size(&self) -> usize {
        self.size
    }

    fn byte_capacity(&self) -> usize {
        self.most
    }

    fn grow_to(&mut self, size: usize) -> wasmtime::Result<()> {
        wasmtime::ensure!(size <= self.most, "a guest's memory has a fixed size");
        self.size = size;
        Ok(())
    }

    fn as_ptr(&self) -> *mut u8 {
        self.memory.base
    }
}
