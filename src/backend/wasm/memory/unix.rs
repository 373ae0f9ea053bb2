//! Pages from `mmap`. The host commits each when it is first touched.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

const PRIVATE: i32 = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

fn checked(mapping: *mut libc::c_void) -> io::Result<*mut u8> {
    if mapping == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(mapping.cast()) }
}

/// A range of addresses that cannot be accessed yet.
pub fn reserve(length: usize) -> io::Result<*mut u8> {
    // SAFETY: asks for a fresh mapping, anywhere.
    checked(unsafe { libc::mmap(std::ptr::null_mut(), length, libc::PROT_NONE, PRIVATE, -1, 0) })
}

/// Makes pages writable, with zeroes or a private copy of `file` in them.
///
/// # Safety
/// They must be whole pages of a reservation, and nothing may refer to their content.
pub unsafe fn fill(start: *mut u8, length: usize, file: Option<&File>) -> io::Result<()> {
    let (flags, descriptor) = file.map_or((PRIVATE, -1), |file| (libc::MAP_PRIVATE, file.as_raw_fd()));
    // SAFETY: the caller's.
    checked(unsafe { libc::mmap(start.cast(), length, READ_WRITE, flags | libc::MAP_FIXED, descriptor, 0) }).map(drop)
}

/// # Safety
/// This must be a whole reservation that nothing uses any more.
pub unsafe fn free(start: *mut u8, length: usize) {
    // SAFETY: the caller's.
    unsafe { libc::munmap(start.cast(), length) };
}
