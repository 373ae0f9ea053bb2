//! Compiles the shared libraries that guests load, and caches them by content.

use std::sync::{Arc, Mutex};

use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};
use serde::{Deserialize, Serialize};
use wasmtime::{Engine, Module};

use super::adapt::{Kind, adapt};
use super::interface::Interface;
use super::kernel::{Library, LibrarySource};
use crate::base::recent::Recent;
use crate::base::{Context, Error, Result, locked};
use crate::store::{Bucket, Store};

/// scikit-learn 1.3's tests load about 160 MiB. Every checkpoint holds these too, so more leaves room for fewer of them.
const KEPT_BYTES: usize = 192 << 20;
/// Each library takes mappings, of which the host allows only so many, so none counts as smaller than this.
const FEWEST_BYTES: usize = KEPT_BYTES / 2048;

pub struct Libraries {
    store: Store,
    engine: Engine,
    /// Names all that the machine code depends on, besides the library.
    settings: String,
    kept: Mutex<Recent<blake3::Hash, Arc<Library>>>,
}

#[derive(Serialize, Deserialize)]
struct Compiled {
    interface: Interface,
    image: bytes::Bytes,
    code: bytes::Bytes,
}

impl Libraries {
    pub fn new(store: Store, engine: Engine, settings: String) -> Self {
        Self { store, engine, settings, kept: Mutex::new(Recent::new(KEPT_BYTES)) }
    }

    fn compile(&self, wasm: &[u8]) -> Result<Compiled> {
        let adapted = adapt(wasm, Kind::Library)?;
        // The usual pool's threads would stay, and a process with threads cannot be copied for a checkpoint.
        let compile = |pool: &ThreadPool| pool.install(|| self.engine.precompile_module(&adapted.wasm));
        let code = ThreadPoolBuilder::new().build_scoped(ThreadBuilder::run, compile).context("starting threads")?;
        let code = code.map_err(|error| Error::harness(format!("{error:#}")))?;
        Ok(Compiled { interface: adapted.interface, image: adapted.image.into(), code: code.into() })
    }
}

impl LibrarySource for Libraries {
    fn library(&self, wasm: &[u8], is_installed: bool) -> Result<Result<Arc<Library>, String>> {
        let hash = blake3::hash(wasm);
        if let Some(library) = locked(&self.kept).get(hash) {
            return Ok(Ok(library));
        }
        let name = format!("{}-{}.library", &hash.to_hex()[..32], self.settings);
        // Workers that start together would each compile it. A cache that cannot be written has no locks.
        let is_missing = is_installed && !self.store.path(Bucket::Compiled, &name).exists();
        let _lock = is_missing.then(|| self.store.lock(Bucket::Compiled, &name));
        let stored = self.store.read(Bucket::Compiled, &name).and_then(|bytes| postcard::from_bytes(&bytes).ok());
        let is_new = stored.is_none();
        let compiled = match stored.map_or_else(|| self.compile(wasm), Ok) {
            Ok(compiled) => compiled,
            Err(refusal) => return Ok(Err(refusal.to_string())),
        };
        if is_new && is_installed {
            // The grader warns of a cache that cannot be written, when it comes to keep the run.
            _ = self.store.write(Bucket::Compiled, &name, &postcard::to_stdvec(&compiled).context(&name)?);
        }
        // SAFETY: this is wasmtime's own output, and the store has checked its seal.
        let code =
            unsafe { Module::deserialize(&self.engine, &compiled.code) }.context(format_args!("loading {name}"))?;
        let bytes = (compiled.code.len() + compiled.image.len()).max(FEWEST_BYTES);
        let library = Arc::new(Library { interface: compiled.interface, image: compiled.image, code });
        Ok(Ok(locked(&self.kept).insert(hash, library, bytes)))
    }
}
