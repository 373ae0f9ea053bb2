//! What clean guests make for every task and commit: bytecode for unmodified files, cached by content, and images.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::clean::{self, CleanGuest};
use super::engine::Interpreter;
use super::kernel::{Access, BytecodeSource, FileSystem, ImageKind};
use super::messages::Runtime;
use super::world;
use crate::base::limits::Limits;
use crate::base::recent::Recent;
use crate::base::{Context, Result, locked};
use crate::env::PythonVersion;
use crate::store::{Bucket, Store};
use crate::tree::{File, Files, NodeId};

const COMPILER: &str = "/opt/swegrade/compile.py";
const REWRITER: &str = "/opt/swegrade/rewrite.py";
/// Room for the images of one run, which has four of about 4 MB unless it also starts Python without `site`.
const KEPT_IMAGE_BYTES: usize = 20 << 20;

pub struct Compiler {
    store: Store,
    interpreter: Arc<Interpreter>,
    root: Arc<dyn Files>,
    own_version: PythonVersion,
    /// Names the runtime, on which every result depends.
    identity: String,
    compilers: Mutex<BTreeMap<PythonVersion, Arc<CleanGuest>>>,
    /// Each set of packages has its own, so only the last is kept.
    rewriter: Mutex<Option<(blake3::Hash, Arc<CleanGuest>)>>,
    images: Mutex<Recent<(PythonVersion, ImageKind), Bytes>>,
}

impl Compiler {
    pub fn new(store: Store, interpreter: Arc<Interpreter>, runtime: &Runtime, root: Arc<dyn Files>) -> Self {
        let identity = format!("{}-{}", &runtime.compiled.wasm_hash[..16], hex::encode(&root.root().0[..8]));
        let (compilers, rewriter) = Default::default();
        let images = Recent::new(KEPT_IMAGE_BYTES).into();
        Self { store, interpreter, root, own_version: runtime.python, identity, compilers, rewriter, images }
    }

    /// The compiler as a run sees it: the project's files must also be valid on the `official` version, and the
    /// pytest that rewrites them is among `packages`.
    pub fn serving(
        self: &Arc<Self>,
        official: PythonVersion,
        packages: Vec<Arc<dyn Files>>,
    ) -> Box<dyn BytecodeSource> {
        Box::new(Serving { compiler: self.clone(), official, packages })
    }

    /// Does now what each copy of this process would otherwise do for its own answer's files.
    pub fn warm_up(&self, official: PythonVersion) -> Result<()> {
        self.compiler(official).map(drop)
    }

    fn files(&self, version: PythonVersion) -> Result<FileSystem> {
        world::clean(self.root.clone(), version, Limits::default().disk)
    }

    fn compiler(&self, version: PythonVersion) -> Result<Arc<CleanGuest>> {
        let mut known = locked(&self.compilers);
        if let Some(guest) = known.get(&version) {
            return Ok(guest.clone());
        }
        let guest = CleanGuest::start(self.interpreter.clone(), self.files(version)?, None, &[COMPILER])?;
        Ok(known.entry(version).or_insert(Arc::new(guest)).clone())
    }

    fn cached(&self, name: &str, make: impl FnOnce() -> Result<Bytes>) -> Result<Bytes> {
        let name = format!("{}/{name}", self.identity);
        let stored = self.store.read(Bucket::Bytecode, &name);
        if let Some(payload) = stored.and_then(|packed| zstd::decode_all(&packed[..]).ok()) {
            return Ok(payload.into());
        }
        let payload = make()?;
        let packed = zstd::bulk::compress(&payload, zstd::DEFAULT_COMPRESSION_LEVEL).context("packing bytecode")?;
        // The grader warns of a cache that cannot be written, when it comes to keep the run.
        _ = self.store.write(Bucket::Bytecode, &name, &packed);
        Ok(payload)
    }
}

struct Serving {
    compiler: Arc<Compiler>,
    official: PythonVersion,
    packages: Vec<Arc<dyn Files>>,
}

impl Serving {
    fn files_with_packages(&self) -> Result<FileSystem> {
        let mut files = self.compiler.files(self.official)?;
        world::add_packages(&mut files, self.compiler.own_version, self.packages.iter().cloned())?;
        Ok(files)
    }

    fn rewriter(&self, key: blake3::Hash) -> Result<Arc<CleanGuest>> {
        let Compiler { interpreter, own_version, rewriter, .. } = &*self.compiler;
        let mut last = locked(rewriter);
        if let Some((_, guest)) = last.as_ref().filter(|(its, _)| *its == key) {
            return Ok(guest.clone());
        }
        let bytecode = Some(self.compiler.serving(self.official, Vec::new()));
        let script = [REWRITER, &world::site_packages(*own_version)];
        let guest = CleanGuest::start(interpreter.clone(), self.files_with_packages()?, bytecode, &script)?;
        Ok(last.insert((key, Arc::new(guest))).1.clone())
    }
}

impl BytecodeSource for Serving {
    fn bytecode(&self, id: NodeId, in_project: bool, source: &mut dyn FnMut() -> Result<Bytes>) -> Result<Bytes> {
        let compiler = &*self.compiler;
        let version = if in_project { self.official } else { compiler.own_version };
        let make = || compiler.compiler(version)?.ask(compiler.files(version)?, source()?);
        compiler.cached(&format!("{version}/{:02x}/{}", id.0[0], hex::encode(id.0)), make)
    }

    fn rewritten(&self, id: NodeId, path: &[u8], source: &mut dyn FnMut() -> Result<Bytes>) -> Result<Bytes> {
        // The rewriter's own guest has no packages to offer.
        if self.packages.is_empty() {
            return Ok(Bytes::new());
        }
        let packages = Vec::from_iter(self.packages.iter().flat_map(|package| package.root().0));
        let key = blake3::Hasher::new().update(&[self.official.0]).update(&packages).finalize();
        let with_path = blake3::Hasher::new().update(key.as_bytes()).update(path).finalize();
        self.compiler.cached(&format!("pytest/{}/{}", &with_path.to_hex()[..32], hex::encode(id.0)), || {
            let mut files = self.files_with_packages()?;
            files.put(path, &File::regular(source()?), Access::ReadOnly)?;
            self.rewriter(key)?.ask(files, Bytes::copy_from_slice(path))
        })
    }

    fn image(&self, kind: ImageKind) -> Result<Bytes> {
        let (compiler, official) = (&self.compiler, self.official);
        if let Some(image) = locked(&compiler.images).get((official, kind)) {
            return Ok(image);
        }
        let image = compiler.cached(&format!("images/{official}-{}-{:x}", kind.has_site, kind.seed), || {
            clean::boot(&compiler.interpreter, compiler.files(official)?, compiler.serving(official, Vec::new()), kind)
        })?;
        let bytes = image.len();
        Ok(locked(&compiler.images).insert((official, kind), image, bytes))
    }
}
