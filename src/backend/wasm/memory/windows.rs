//! Pages from `VirtualAlloc`, as `unix.rs` describes them.
//!
//! Windows too gives a page memory only when it is touched, but it counts all writable pages against the page file.

use std::fs::File;
use std::io;
use std::os::windows::fs::FileExt;

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_NOACCESS, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};

fn checked(pages: *mut std::ffi::c_void) -> io::Result<*mut u8> {
    if pages.is_null() { Err(io::Error::last_os_error()) } else { Ok(pages.cast()) }
}

pub fn reserve(length: usize) -> io::Result<*mut u8> {
    // SAFETY: asks for a fresh range, anywhere.
    checked(unsafe { VirtualAlloc(std::ptr::null(), length, MEM_RESERVE, PAGE_NOACCESS) })
}

/// # Safety
/// These must be whole pages of a reservation, and nothing may refer to their content.
pub unsafe fn fill(start: *mut u8, length: usize, file: Option<&File>) -> io::Result<()> {
    // SAFETY: the caller's. Pages that are committed anew hold zeroes.
    unsafe {
        if VirtualFree(start.cast(), length, MEM_DECOMMIT) == 0 {
            return Err(io::Error::last_os_error());
        }
        checked(VirtualAlloc(start.cast_const().cast(), length, MEM_COMMIT, PAGE_READWRITE))?;
    }
    let Some(file) = file else { return Ok(()) };
    // SAFETY: the pages are now writable, and the caller vouches that nothing else refers to them.
    let (pages, mut done) = (unsafe { std::slice::from_raw_parts_mut(start, length) }, 0);
    while done < length {
        match file.seek_read(&mut pages[done..], done as u64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => done += count,
        }
    }
    Ok(())
}

/// # Safety
/// This must be a whole reservation that nothing uses any more.
pub unsafe fn free(start: *mut u8, _length: usize) {
    // SAFETY: the caller's.
    unsafe { VirtualFree(start.cast(), 0, MEM_RELEASE) };
}
