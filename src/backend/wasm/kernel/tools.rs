//! The call with which a guest that builds asks the host's compiler for help. No other guest has it.

use bytes::Bytes;

use super::Kernel;
use super::abi::GuestAddress;
use super::descriptor::{O_CLOEXEC, O_RDONLY, Object};
use super::errno::{E2BIG, ENOSYS, Sys};
use crate::base::Result;

const LONGEST_QUESTION: u32 = 4 << 20;

/// Reads the guest's file at an absolute path.
pub type GuestFiles<'a> = &'a mut dyn FnMut(&str) -> Result<Option<Bytes>>;

pub trait Tools: Send {
    fn answer(&mut self, question: &[u8], files: GuestFiles<'_>) -> Result<Vec<u8>>;
}

impl Kernel {
    pub fn lend(&mut self, tools: Box<dyn Tools>) {
        self.tools = Some(tools);
    }

    /// Gives a descriptor from which to read the answer.
    pub(super) fn sys_ask_tools(&mut self, question: GuestAddress, length: u32) -> Sys {
        let question = if length > LONGEST_QUESTION { Err(E2BIG) } else { self.load(question, length) }?;
        let tools = self.tools.as_mut().ok_or(ENOSYS)?;
        let answer = tools.answer(&question, &mut |path| self.fs.collect(path.as_bytes()))?;
        let file = self.fs.nameless_file(answer.into(), 0o400)?;
        self.open_descriptor(Object::Node(file), O_RDONLY | O_CLOEXEC)
    }
}
