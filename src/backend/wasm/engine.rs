//! Compiles `python.wasm` ahead of time, caches the result, and loads it.

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmtime::{Config, Engine, InstancePre, Module};

use super::adapt::{Kind, adapt};
use super::kernel::Program;
use super::libraries::Libraries;
use super::machine::{self, ThreadState};
use super::memory;
use crate::base::{Context, Error, Result};
use crate::store::{Bucket, Store};

/// Raise when `adapt` changes what it produces.
const ADAPTER_VERSION: u32 = 5;
/// Native frames vary by target, so this is far more than Python's recursion limit lets a guest use.
const WASM_STACK: usize = 64 << 20;
const HOST_STACK: usize = 4 << 20;
/// For checking that results do not depend on the machine code.
const TARGET_VARIABLE: &str = "SWEGRADE_WASM_TARGET";

/// Names a compiled runtime in the cache.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Compiled {
    /// The hash of `python.wasm`, which is equal on every machine.
    pub wasm_hash: String,
    name: String,
}

/// A runtime, ready to start processes and threads from.
pub struct Interpreter {
    pub instances: InstancePre<ThreadState>,
    pub program: Arc<Program>,
}

fn engine() -> Result<Engine> {
    let mut config = Config::new();
    config
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        .max_wasm_stack(WASM_STACK)
        .async_stack_size(WASM_STACK + HOST_STACK)
        .with_host_memory(Arc::new(memory::OfferedMemory))
        .memory_init_cow(false)
        .memory_may_move(false)
        .memory_reservation(memory::RESERVATION as u64)
        .memory_guard_size(memory::GUARD as u64)
        .wasm_exceptions(true)
        .wasm_gc(false)
        .table_lazy_init(false)
        .native_unwind_info(cfg!(windows))
        .generate_address_map(false);
    // Naming a target also keeps Cranelift from using what this processor has beyond that target's baseline.
    if let Some(target) = std::env::var(TARGET_VARIABLE).ok().filter(|target| !target.is_empty()) {
        config.target(&target).map_err(|error| {
            Error::input(format!("{TARGET_VARIABLE} is {target:?}: {error}; unset it, or name a target triple"))
        })?;
    }
    Engine::new(&config).context("starting wasmtime")
}

/// Names all that machine code depends on, besides its module.
fn settings(engine: &Engine) -> String {
    let mut hasher = std::hash::DefaultHasher::new();
    (ADAPTER_VERSION, engine.precompile_compatibility_hash()).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Compiles the module at `path` for this machine, unless that has been done.
pub fn compile(store: &Store, path: &Path) -> Result<Compiled> {
    let engine = engine()?;
    let wasm = fs_err::read(path)?;
    let wasm_hash = blake3::hash(&wasm).to_hex()[..32].to_owned();
    let name = format!("{wasm_hash}-{}", settings(&engine));
    let (image, interface) = (format!("{name}.image"), format!("{name}.interface"));
    store.get_or_make_with(Bucket::Compiled, &format!("{name}.cwasm"), &[&image, &interface], || {
        let label = "Compiling Python for this machine";
        store.progress.report(label, 0, 1);
        let mut adapted = adapt(&wasm, Kind::Interpreter).context(format_args!("adapting {}", path.display()))?;
        adapted.image.resize(adapted.image.len().next_multiple_of(memory::PAGE as usize), 0);
        store.write(Bucket::Compiled, &image, &adapted.image)?;
        store.write(Bucket::Compiled, &interface, &postcard::to_stdvec(&adapted.interface).context(label)?)?;
        let code = engine.precompile_module(&adapted.wasm).context(format_args!("compiling {}", path.display()));
        store.progress.report(label, 1, 1);
        code
    })?;
    Ok(Compiled { wasm_hash, name })
}

impl Compiled {
    fn path(&self, store: &Store, ending: &str) -> PathBuf {
        store.path(Bucket::Compiled, &format!("{}.{ending}", self.name))
    }

    pub fn is_in(&self, store: &Store) -> bool {
        ["cwasm", "interface", "image"].iter().all(|ending| self.path(store, ending).is_file())
    }
}

pub fn load(store: &Store, compiled: &Compiled) -> Result<Interpreter> {
    let path = |ending: &str| compiled.path(store, ending);
    let damaged = || format!("loading {}", path("cwasm").display());
    let engine = engine()?;
    // SAFETY: only `compile` writes here, from wasmtime's own output, and entries never change once they appear.
    let module = unsafe {
        // A disk that is mounted `noexec` lets no file be mapped as code.
        Module::deserialize_file(&engine, path("cwasm"))
            .or_else(|_| Module::deserialize(&engine, fs_err::read(path("cwasm"))?))
    };
    let module = module.context(damaged())?;
    let interface = postcard::from_bytes(&fs_err::read(path("interface")).context(damaged())?).context(damaged())?;
    let image = fs_err::File::open(path("image")).context(damaged())?.into_parts().0;
    let libraries = Box::new(Libraries::new(store.clone(), engine.clone(), settings(&engine)));
    Ok(Interpreter {
        instances: machine::link(&engine, &module).context("linking python.wasm to the kernel")?,
        program: Arc::new(Program { image, interface, libraries }),
    })
}
