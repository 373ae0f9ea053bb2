//! Runs a build's compilations on all cores while the guest carries on, and caches each object by what it is made from.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread::JoinHandle;

use bytes::Bytes;
use serde_json::json;

use super::includes::Visible;
use super::mending::mended;
use crate::backend::wasm::runtime::Compiler;
use crate::base::parallel::cores;
use crate::base::{Context, Result, locked};
use crate::store::{Bucket, Store};

/// A file, or the tool's complaint.
pub type Made = Result<Bytes, String>;
type Outcome = Arc<OnceLock<Result<Result<(), String>>>>;

struct Job {
    name: String,
    arguments: Vec<String>,
    outcome: Outcome,
}

/// Tools run in the folder and see only relative paths, so the result is the same wherever it is.
struct Workshop {
    store: Store,
    compiler: Compiler,
    folder: tempfile::TempDir,
    is_closed: AtomicBool,
}

pub struct Jobs {
    workshop: Arc<Workshop>,
    queue: Option<mpsc::Sender<Job>>,
    threads: Vec<JoinHandle<()>>,
    outcomes: BTreeMap<String, Outcome>,
}

impl Jobs {
    pub fn new(store: &Store, compiler: &Compiler) -> Result<Self> {
        let folder =
            tempfile::Builder::new().prefix("swegrade-build-").tempdir().context("making a folder to build in")?;
        let workshop = Workshop { store: store.clone(), compiler: compiler.clone(), folder, is_closed: false.into() };
        let (workshop, (queue, waiting)) = (Arc::new(workshop), mpsc::channel::<Job>());
        let waiting = Arc::new(Mutex::new(waiting));
        let start = |_| {
            let (workshop, waiting) = (workshop.clone(), waiting.clone());
            let next = move || locked(&waiting).recv().ok();
            std::thread::spawn(move || {
                while let Some(job) = next().filter(|_| !workshop.is_closed.load(Relaxed)) {
                    _ = job.outcome.set(workshop.compile(&job));
                }
            })
        };
        let threads = (0..cores()).map(start).collect();
        Ok(Self { workshop, queue: Some(queue), threads, outcomes: BTreeMap::new() })
    }

    /// Gives the job's name.
    pub fn start(&mut self, arguments: Vec<String>, text: String, visible: &Visible) -> Result<String> {
        let hashes = Vec::from_iter(visible.iter().map(|(path, (hash, _))| (path, hash.as_bytes())));
        let inputs = postcard::to_stdvec(&(self.workshop.compiler.name(), &arguments, &text, hashes));
        let name = blake3::hash(&inputs.context("naming an object")?).to_hex()[..32].to_owned();
        if self.outcomes.contains_key(&name) {
            return Ok(name);
        }
        let outcome = Outcome::default();
        match self.workshop.store.read(Bucket::Runtimes, &format!("objects/{name}.o")) {
            Some(object) => _ = outcome.set(self.workshop.write(&format!("{name}.o"), &mended(&object)).map(Ok)),
            None => {
                self.workshop.write(&format!("{name}.c"), text.as_bytes())?;
                self.workshop.write(&format!("{name}.json"), self.overlay(visible)?.as_bytes())?;
                let job = Job { name: name.clone(), arguments, outcome: outcome.clone() };
                self.queue
                    .iter()
                    .zip([job])
                    .try_for_each(|(queue, job)| queue.send(job))
                    .context("queueing a compilation")?;
            }
        }
        self.outcomes.insert(name.clone(), outcome);
        Ok(name)
    }

    /// A file system for clang that has these files and nothing else.
    fn overlay(&self, visible: &Visible) -> Result<String> {
        let mut roots = Vec::new();
        for (path, (hash, content)) in visible {
            // Two paths must not share a file, or `#pragma once` takes them for one.
            let name = blake3::keyed_hash(hash.as_bytes(), path.as_bytes()).to_hex()[..32].to_owned();
            if !self.workshop.folder.path().join(&name).exists() {
                self.workshop.write(&name, content)?;
            }
            roots.push(json!({"type": "file", "name": path, "external-contents": name}));
        }
        let overlay = json!({
            "version": 0, "case-sensitive": true, "use-external-names": false, "overlay-relative": true,
            "redirecting-with": "redirect-only", "roots": roots,
        });
        Ok(overlay.to_string())
    }

    /// Puts a file where the linker finds it, under this name, and gives its path.
    pub fn place(&self, name: &str, content: &[u8]) -> Result<String> {
        let folder = format!("given-{}", &blake3::hash(content).to_hex()[..32]);
        fs_err::create_dir_all(self.workshop.folder.path().join(&folder))?;
        let path = format!("{folder}/{name}");
        self.workshop.write(&path, content).and(Ok(path))
    }

    /// A text that a tool has left.
    pub fn read(&self, name: &str) -> Result<String> {
        Ok(fs_err::read_to_string(self.workshop.folder.path().join(name))?)
    }

    pub fn path_of(&self, name: &str) -> Option<String> {
        self.outcomes.contains_key(name).then(|| format!("{name}.o"))
    }

    fn outcome_of(&self, name: &str) -> Result<Result<(), String>> {
        self.outcomes.get(name).map_or(Ok(Err("there is no such job".into())), |outcome| outcome.wait().clone())
    }

    pub fn wait(&self, name: &str) -> Result<Made> {
        self.workshop.result(self.outcome_of(name)?, &format!("{name}.o"))
    }

    pub fn link(&self, arguments: &[String], needed: &[String]) -> Result<Made> {
        for name in needed {
            if let Err(complaint) = self.outcome_of(name)? {
                return Ok(Err(complaint));
            }
        }
        self.workshop.write("link.txt", arguments.join("\n").as_bytes())?;
        let Workshop { compiler, folder, .. } = &*self.workshop;
        let outcome = compiler.run(folder.path(), ("wasm-ld", None), ["@link.txt", "-o", "linked.so"])?;
        self.workshop.result(outcome, "linked.so")
    }
}

impl Drop for Jobs {
    /// The folder goes with the last thread.
    fn drop(&mut self) {
        self.workshop.is_closed.store(true, Relaxed);
        self.queue = None;
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl Workshop {
    fn write(&self, name: &str, content: &[u8]) -> Result<()> {
        Ok(fs_err::write(self.folder.path().join(name), content)?)
    }

    fn result(&self, outcome: Result<(), String>, name: &str) -> Result<Made> {
        Ok(match outcome {
            Ok(()) => Ok(fs_err::read(self.folder.path().join(name))?.into()),
            Err(complaint) => Err(complaint),
        })
    }

    fn compile(&self, Job { name, arguments, .. }: &Job) -> Result<Result<(), String>> {
        let [text, overlay, object] = ["c", "json", "o"].map(|ending| format!("{name}.{ending}"));
        let arguments =
            arguments.iter().map(String::as_str).chain(["-ivfsoverlay", &overlay, "-c", "-", "-o", &object]);
        let outcome = self.compiler.run(self.folder.path(), ("clang", Some(&text)), arguments)?;
        if let Ok(content) = self.result(outcome.clone(), &object)? {
            self.store.write(Bucket::Runtimes, &format!("objects/{object}"), &content)?;
            if let Cow::Owned(changed) = mended(&content) {
                self.write(&object, &changed)?;
            }
        }
        Ok(outcome)
    }
}
