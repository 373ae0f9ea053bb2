//! The ways in which a system call does not succeed.

use crate::base::Error;
use crate::base::limits::Limit;

pub type Sys<T = u32> = Result<T, SyscallError>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SyscallError {
    /// An ordinary failure, which the guest sees.
    Errno(u16),
    /// The call cannot finish yet.
    Park,
    /// The call succeeded with this result, and other threads go first.
    Yield(u32),
    /// The calling thread is no more.
    Gone,
    /// The run passed this limit, and ends.
    Limit(Limit),
    /// Our own trouble. It stops the run, and must never look like an `OSError` in a test.
    Host(String),
}

impl From<Error> for SyscallError {
    fn from(error: Error) -> Self {
        Self::Host(error.to_string())
    }
}

impl From<std::io::Error> for SyscallError {
    fn from(error: std::io::Error) -> Self {
        Self::Host(format!("mapping a guest's memory: {error}"))
    }
}

impl SyscallError {
    /// For an error met while setting a run up, when there is no guest to tell.
    pub fn into_error(self, doing: impl std::fmt::Display) -> Error {
        match self {
            Self::Host(message) => Error::Harness(message),
            other => Error::harness(format!("{doing}: {other:?}")),
        }
    }
}

macro_rules! errnos {
    ($($name:ident = $number:literal,)*) => { $(pub const $name: SyscallError = SyscallError::Errno($number);)* };
}

errnos! {
    EPERM = 1, ENOENT = 2, ESRCH = 3, EINTR = 4, ENXIO = 6, E2BIG = 7, ENOEXEC = 8, EBADF = 9, ECHILD = 10,
    EAGAIN = 11, ENOMEM = 12, EACCES = 13, EFAULT = 14, EBUSY = 16, EEXIST = 17, ENODEV = 19, ENOTDIR = 20,
    EISDIR = 21, EINVAL = 22, EMFILE = 24, ENOTTY = 25, EFBIG = 27, ESPIPE = 29, EROFS = 30, EPIPE = 32,
    ERANGE = 34, ENAMETOOLONG = 36, ENOSYS = 38, ENOTEMPTY = 39, ELOOP = 40, ENOTSOCK = 88, EDESTADDRREQ = 89,
    EMSGSIZE = 90, EPROTOTYPE = 91, ENOPROTOOPT = 92, EPROTONOSUPPORT = 93, EOPNOTSUPP = 95, EAFNOSUPPORT = 97,
    EADDRINUSE = 98, EADDRNOTAVAIL = 99, ECONNRESET = 104, EISCONN = 106, ENOTCONN = 107, ETIMEDOUT = 110,
    ECONNREFUSED = 111, EALREADY = 114, EINPROGRESS = 115,
}
