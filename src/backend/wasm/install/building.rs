//! Runs a project's own build in a guest that may use the compiler, and brings back what it made.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use bstr::ByteSlice;

use super::packages::FileMap;
use crate::backend::wasm::kernel::FileQuery;
use crate::backend::wasm::messages::{WorkerReply, WorkerRequest};
use crate::backend::wasm::runtime::{Compiler, GuestFlags, developer};
use crate::backend::wasm::toolchain::Loan;
use crate::backend::wasm::worker::{Order, Served, Worker};
use crate::backend::wasm::{prepare, runtime};
use crate::backend::{CommandRun, Ending};
use crate::base::limits::Limits;
use crate::base::{Context, Error, Result, locked};
use crate::env::PythonVersion;
use crate::store::{self, Bucket, Store};
use crate::task::{Conditions, Terms, TimeLimit};
use crate::tree::{Source, Tree};

const DRIVER: &str = "/opt/swegrade/building/driver.py";
const RESULT: &str = "/tmp/built.tar";
/// The driver's status if it went on without waiting for the compiler, and should not have.
const TOO_HASTY: Ending = Ending::Exited(75);
const LONGEST: Duration = Duration::from_secs(1800);
const MOST_RESIDENT: u64 = 8 << 30;
const SHOWN_LENGTH: usize = 200;

#[derive(Clone, Copy)]
pub enum Product {
    /// What the command leaves in `$SITE`.
    Package,
    /// The files that it adds to the tree.
    Extensions,
}

pub struct Building<'a> {
    pub python: PythonVersion,
    pub tree: Tree,
    pub product: Product,
    pub command: &'a str,
    pub packages: Vec<Source>,
    pub installed: FileMap,
    pub variables: BTreeMap<String, String>,
    /// Builds with the same project share their notes.
    pub project: &'a str,
    pub is_patched: bool,
    pub label: String,
    pub seconds: u64,
}

pub struct Built {
    pub files: FileMap,
    /// All that the build asked about its tree.
    pub questions: Vec<FileQuery>,
}

impl Building<'_> {
    /// The inner error is the build's own failure, with its last complaint and the path of its log.
    pub fn run(self, store: &Store) -> Result<Result<Built, String>> {
        let mut request = self.request(store)?;
        let scheduler = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut reply = scheduler.block_on(self.watch(store, &request))?;
        if reply.ending == TOO_HASTY {
            request.setup.variables.insert("SWEGRADE_WAIT".into(), "1".into());
            reply = scheduler.block_on(self.watch(store, &request))?;
        }
        let WorkerReply { ending, output, files, questions, .. } = reply;
        match files.get(RESULT).filter(|_| ending == Ending::Exited(0)) {
            Some(tar) => Ok(Ok(Built { files: store::files_of_tar(tar).context(&self.label)?, questions })),
            None => {
                let log =
                    store.write(Bucket::Runtimes, &format!("logs/{}.log", self.project.replace('/', "-")), &output)?;
                let last = output.lines().rfind(|line| line.to_ascii_lowercase().contains_str("error"));
                let last = last.or(output.trim().lines().next_back()).unwrap_or_default().to_str_lossy();
                let last = String::from_iter(last.chars().take(SHOWN_LENGTH));
                Ok(Err(format!("{} failed ({last}); its log is {}", self.label, log.display())))
            }
        }
    }

    fn request(&self, store: &Store) -> Result<WorkerRequest> {
        let product = match self.product {
            Product::Package => "package",
            Product::Extensions => "extensions",
        };
        let run = CommandRun {
            packages: self.packages.clone(),
            overlays: vec![developer::ensure(store, self.python)?],
            installed: self.installed.clone(),
            variables: self.variables.clone(),
            ..CommandRun::bare(self.python, self.tree.clone(), ["python", "-IS", DRIVER, product, self.command, RESULT])
        };
        let limits = Limits { memory: MOST_RESIDENT, disk: 4 << 30, output: 1 << 30, ..Limits::default() };
        let conditions = Conditions { limits, ..Conditions::default() };
        let terms = Terms {
            limit: TimeLimit::Official(LONGEST),
            conditions,
            may_reuse: false,
            expects_more: false,
            backstop: None,
        };
        let loan = Loan {
            compiler: Compiler::ensure(store)?,
            flags: GuestFlags::read()?,
            notebook: self.project.to_owned(),
            may_write_notes: !self.is_patched,
        };
        let request = WorkerRequest::new(prepare(store, self.python)?, run, vec![RESULT.into()], terms);
        Ok(WorkerRequest { toolchain: Some(loan), ..request })
    }

    /// A build cannot tell how far it has come, so the bar shows time against the estimate.
    async fn watch(&self, store: &Store, request: &WorkerRequest) -> Result<WorkerReply> {
        let (mut worker, total) = (Worker::spawn()?, self.seconds.max(1));
        let order = Order {
            cache: store.root().into(),
            request: request.clone(),
            room: MOST_RESIDENT,
            makes_checkpoints: false,
        };
        let mut running = std::pin::pin!(worker.run(&order, drop));
        let mut elapsed = 0;
        let served = loop {
            store.progress.report(&self.label, elapsed.min(total - 1), total);
            match tokio::time::timeout(Duration::from_secs(1), &mut running).await {
                Ok(served) => break served,
                Err(_) => elapsed += 1,
            }
        };
        store.progress.report(&self.label, total, total);
        Ok(match served? {
            Served::Finished(reply) => reply,
            Served::Overdue(log) | Served::Outgrown(log) => WorkerReply::stopped(log, Ending::WallClock),
        })
    }
}

/// What every build may link with.
pub fn base_libraries(store: &Store, python: PythonVersion) -> Result<Vec<Source>> {
    runtime::packages::ensure(store, python, "libcxx")
}

/// Names a cache entry after what a build is made from.
pub fn entry_name(python: PythonVersion, name: &str, inputs: &[String]) -> String {
    let hash = blake3::hash(format!("{}{inputs:?}", developer::identity(python)).as_bytes());
    format!("{}-python-{python}-{}", name.replace('/', "-"), &hash.to_hex()[..16])
}

/// Makes an entry of the cache. A build that has failed would fail again, so the other tasks that need it do not wait.
pub fn cached(
    store: &Store,
    (name, companions): (&str, &[&str]),
    make: impl FnOnce() -> Result<Result<Vec<u8>, String>>,
) -> Result<Result<Source, String>> {
    static FAILURES: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    let failure = || locked(&FAILURES).get(name).cloned();
    let path = store.get_or_make_with(Bucket::Packages, name, companions, || {
        let made = failure().map_or_else(make, |known| Ok(Err(known)))?;
        made.inspect_err(|error| _ = locked(&FAILURES).insert(name.to_owned(), error.clone())).map_err(Error::harness)
    });
    path.map(|path| Ok(Source::Archive(path))).or_else(|error| failure().map(Err).ok_or(error))
}
