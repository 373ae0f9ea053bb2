//! A small deterministic Linux: the guest's whole world.
//!
//! It speaks Linux's 64-bit generic system call ABI (the one riscv64 uses). Nothing here reads the host's clock,
//! randomness or files, or iterates in hash order. A call that must wait returns [`SyscallError::Park`], and the scheduler
//! makes it again later, so each call is written as "finish now if you can".

mod abi;
mod attached;
mod branch;
mod clock;
mod descriptor;
mod dispatch;
mod errno;
mod exec;
mod fs;
mod futex;
#[cfg(test)]
mod fuzz;
mod image;
mod io;
mod late;
mod loader;
mod net;
mod official;
mod pipe;
mod poll;
mod process;
mod schedule;
mod signal;
mod space;
mod system;
mod table;
mod tools;
mod usage;
mod wasi;
mod witness;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use abi::GuestAddress;
pub use branch::Branch;
use bstr::BString;
use bytes::Bytes;
pub use dispatch::Call;
pub use exec::Frozen;
pub use fs::{Access, FileQuery, FileReply, FileSystem};
pub use image::ImageKind;
pub use late::Originals;
pub use loader::{Library, LibrarySource, Link};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;
pub use schedule::{Launch, Next};
pub use system::HOST_NAME;
pub use tools::{GuestFiles, Tools};
pub use wasi::Strings;

use self::errno::{Sys, SyscallError};
use self::table::Table;
use super::interface::Interface;
use super::messages::Budget;
use crate::backend::{Ending, Streams};
use crate::base::Result;
use crate::base::limits::{Limit, Limits};
use crate::tree::NodeId;

pub type Tid = u32;
type Pid = u32;

const MOST_GAPS: usize = 100;

/// The one program that the kernel can start.
pub struct Program {
    pub image: std::fs::File,
    pub interface: Interface,
    pub libraries: Box<dyn LibrarySource>,
}

pub trait BytecodeSource: Send {
    /// The compiled form of the content that `id` names, or nothing (empty) if the guest must compile it.
    fn bytecode(&self, id: NodeId, in_project: bool, source: &mut dyn FnMut() -> Result<Bytes>) -> Result<Bytes>;

    /// The same, once the installed pytest has rewritten its assertions. That depends on the file's `path` too.
    fn rewritten(&self, id: NodeId, path: &[u8], source: &mut dyn FnMut() -> Result<Bytes>) -> Result<Bytes>;

    /// What [`Program::image_of`] made of a clean guest.
    fn image(&self, kind: ImageKind) -> Result<Bytes>;
}

/// What a run has printed.
#[derive(Clone, Default)]
pub struct Output(Arc<Mutex<Vec<u8>>>);

impl Output {
    pub fn take(&self) -> BString {
        std::mem::take(&mut *self.lock()).into()
    }

    fn append(&self, bytes: &[u8], limit: u64) -> Sys<()> {
        let mut output = self.lock();
        let room = usize::try_from(limit).unwrap_or(usize::MAX).saturating_sub(output.len());
        output.extend_from_slice(&bytes[..bytes.len().min(room)]);
        if bytes.len() > room { Err(SyscallError::Limit(Limit::Output)) } else { Ok(()) }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a run may use, and the seed of all that it leaves to chance.
#[derive(Clone, Copy)]
pub struct Terms {
    pub budget: Budget,
    pub limits: Limits,
    pub seed: u64,
}

pub struct Kernel {
    program: Arc<Program>,
    bytecode: Option<Box<dyn BytecodeSource>>,
    modules: late::Modules,
    partings: Option<branch::Partings>,
    output: Output,
    streams: Option<Box<dyn Streams>>,
    tools: Option<Box<dyn Tools>>,
    clock: clock::Clock,
    seed: u64,
    random: ChaCha8Rng,
    /// Varies the schedule. With seed 0 there is none, and threads take their turns in order.
    jitter: Option<ChaCha8Rng>,
    gaps: BTreeSet<String>,
    witness: Option<witness::Witness>,
    limits: Limits,
    usage: usage::Usage,

    fs: FileSystem,
    files: Table<descriptor::OpenFile>,
    locks: Vec<fs::Lock>,
    pipes: Table<pipe::Pipe>,
    sockets: Table<net::Socket>,
    spaces: Table<space::Space>,
    processes: BTreeMap<Pid, process::Process>,
    threads: BTreeMap<Tid, schedule::Thread>,
    futex_waiters: Vec<futex::Waiter>,

    /// The thread whose call is being served.
    current: Tid,
    last_pid: Pid,
    images_taken: u64,
    /// The process whose exit ends the run.
    command: Pid,
    ended_threads: Vec<Tid>,
    /// A parked call moved some data without finishing, which may let another finish.
    stirred: bool,
    ending: Option<Result<Ending>>,
}

impl Kernel {
    pub fn new(
        program: Arc<Program>,
        fs: FileSystem,
        output: Output,
        Terms { budget, limits, seed }: Terms,
        bytecode: Option<Box<dyn BytecodeSource>>,
    ) -> Self {
        Self {
            program,
            bytecode,
            modules: Default::default(),
            partings: None,
            output,
            streams: None,
            tools: None,
            clock: clock::Clock::new(budget),
            seed,
            random: ChaCha8Rng::seed_from_u64(seed),
            jitter: (seed != 0).then(|| ChaCha8Rng::seed_from_u64(!seed)),
            gaps: BTreeSet::new(),
            witness: None,
            limits,
            usage: Default::default(),
            fs,
            files: Table::default(),
            locks: Vec::new(),
            pipes: Table::default(),
            sockets: Table::default(),
            spaces: Table::default(),
            processes: BTreeMap::new(),
            threads: BTreeMap::new(),
            futex_waiters: Vec::new(),
            current: 0,
            last_pid: 99,
            images_taken: 0,
            command: 0,
            ended_threads: Vec::new(),
            stirred: false,
            ending: None,
        }
    }

    pub fn gaps(&self) -> BTreeSet<String> {
        self.gaps.clone()
    }

    pub fn file_system(&mut self) -> &mut FileSystem {
        &mut self.fs
    }

    fn record_gap(&mut self, gap: impl Into<String>) {
        let gap = gap.into();
        if self.gaps.len() < MOST_GAPS || self.gaps.contains(&gap) {
            if let Some(witness) = &mut self.witness {
                witness.meet_gap(gap.clone());
            }
            self.gaps.insert(gap);
        }
    }

    /// Records that Linux has something we lack, and fails the call.
    fn unsupported<T>(&mut self, what: impl std::fmt::Display, error: SyscallError) -> Sys<T> {
        self.record_gap(format!("call {what}"));
        Err(error)
    }

    fn end(&mut self, ending: Result<Ending>) {
        self.ending.get_or_insert(ending);
    }
}
