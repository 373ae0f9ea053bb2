//! Bytecode for unmodified files, cached by content and shared by every task and commit.
//!
//! Each file is compiled by a fresh copy of one frozen guest that sees nothing but the runtime and that file. The
//! result is therefore the same whoever asks first, and the work is outside the asking run's ticks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;

use super::engine::Interpreter;
use super::kernel::{BytecodeSource, Frozen, Kernel, Output, Terms};
use super::machine::Machine;
use super::messages::{Budget, Runtime};
use super::world;
use crate::backend::{Ending, PREFIX};
use crate::base::limits::Limits;
use crate::base::{Error, Result};
use crate::env::PythonVersion;
use crate::store::{Bucket, Store};
use crate::task::TimeLimit;
use crate::tree::{Files, NodeId, Tree};

const COMPILER: &str = "/opt/swegrade/compile.py";

pub struct Compiler {
    store: Store,
    interpreter: Arc<Interpreter>,
    root: Arc<dyn Files>,
    own_version: PythonVersion,
    /// Names the runtime and the compiling program, on which every result depends.
    identity: String,
    frozen: Mutex<BTreeMap<PythonVersion, Arc<Frozen>>>,
}

impl Compiler {
    pub fn new(store: Store, interpreter: Arc<Interpreter>, runtime: &Runtime, root: Arc<dyn Files>) -> Result<Self> {
        let program = Tree::open(runtime.root.clone())?.get(&COMPILER[1..])?;
        let program = program.ok_or_else(|| Error::harness(format!("the runtime lacks {COMPILER}")))?;
        let identity = format!("{}-{}", &runtime.compiled.wasm_hash[..16], hex::encode(&program.id().0[..8]));
        Ok(Self { store, interpreter, root, own_version: runtime.python, identity, frozen: Mutex::default() })
    }

    /// The compiler as a run sees it: the project's files must also be valid on the `official` version.
    pub fn serving(self: &Arc<Self>, official: PythonVersion) -> Box<dyn BytecodeSource> {
        Box::new(Serving { compiler: self.clone(), official })
    }

    /// Does now what each copy of this process would otherwise do for its own answer's files.
    pub fn warm_up(&self, official: PythonVersion) -> Result<()> {
        self.frozen(official).map(drop)
    }

    fn machine(&self, version: PythonVersion, output: Output) -> Result<Machine> {
        // The results are shared, so they must not depend on the terms of the run that asks.
        let budget = Budget::from(TimeLimit::Official(Duration::from_secs(600)));
        let terms = Terms { budget, limits: Limits::default(), seed: 0 };
        let files = world::clean(self.root.clone(), version, terms.limits.disk)?;
        let kernel = Kernel::new(self.interpreter.program.clone(), files, output, terms, None);
        Ok(Machine::new(kernel, self.interpreter.instances.clone()))
    }

    fn frozen(&self, version: PythonVersion) -> Result<Arc<Frozen>> {
        let mut known = self.frozen.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(frozen) = known.get(&version) {
            return Ok(frozen.clone());
        }
        let output = Output::default();
        let mut machine = self.machine(version, output.clone())?;
        let command = [&format!("{PREFIX}/bin/python"), "-I", "-S", COMPILER].map(String::from);
        machine.kernel().start_command(&command, &world::variables(&BTreeMap::new()))?;
        machine.run(Kernel::has_forked)?;
        let kernel = machine.kernel();
        let frozen = kernel.freeze_fork().map(Arc::new).ok_or_else(|| {
            let (output, gaps) = (output.take(), kernel.gaps());
            Error::harness(format!("the runtime's bytecode compiler did not start: {output} {gaps:?}"))
        })?;
        known.insert(version, frozen.clone());
        Ok(frozen)
    }

    /// The payload, which is empty if the guest must compile this file itself.
    fn compile(&self, version: PythonVersion, source: Bytes) -> Result<Bytes> {
        let frozen = self.frozen(version)?;
        let output = Output::default();
        let mut machine = self.machine(version, output.clone())?;
        machine.kernel().thaw(&frozen, source)?;
        let succeeded = machine.run(|_| false)? == Some(Ending::Exited(0));
        Ok(if succeeded { Vec::from(output.take()).into() } else { Bytes::new() })
    }
}

struct Serving {
    compiler: Arc<Compiler>,
    official: PythonVersion,
}

impl BytecodeSource for Serving {
    fn bytecode(&self, id: NodeId, in_project: bool, source: &mut dyn FnMut() -> Result<Bytes>) -> Result<Bytes> {
        let Compiler { store, identity, own_version, .. } = &*self.compiler;
        let version = if in_project { self.official } else { *own_version };
        let name = format!("{identity}/{version}/{:02x}/{}", id.0[0], hex::encode(id.0));
        let stored = store.read(Bucket::Bytecode, &name);
        if let Some(payload) = stored.and_then(|packed| lz4_flex::decompress_size_prepended(&packed).ok()) {
            return Ok(payload.into());
        }
        let payload = self.compiler.compile(version, source()?)?;
        // The grader warns of a cache that cannot be written, when it comes to keep the run.
        _ = store.write(Bucket::Bytecode, &name, &lz4_flex::compress_prepend_size(&payload));
        Ok(payload)
    }
}
