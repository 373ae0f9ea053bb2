//! Runs requests in this process, keeping runtimes and packages open from one to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::bytecode::Compiler;
use super::engine::{self, Compiled, Interpreter};
use super::kernel::{Branch, Kernel, Output, Terms};
use super::machine::Machine;
use super::messages::{Runtime, Setup, WorkerReply, WorkerRequest};
use super::toolchain::Toolchain;
use super::world;
use crate::backend::{Ending, NOTE, Streams};
use crate::base::{Error, Result};
use crate::store::Store;
use crate::tree::{Files, Source};

pub struct Sandbox {
    store: Store,
    runtimes: BTreeMap<(Compiled, Source), (Arc<Interpreter>, Arc<Compiler>)>,
    archives: BTreeMap<Source, Arc<dyn Files>>,
}

impl Sandbox {
    pub fn new(store: Store) -> Self {
        Self { store, runtimes: BTreeMap::new(), archives: BTreeMap::new() }
    }

    /// Makes the guest's world and starts its services. `output` is shared so that a watchdog can rescue the log of a
    /// run that never ends.
    pub fn boot(&mut self, request: &WorkerRequest, output: Output) -> Result<Booted> {
        let (setup, (interpreter, compiler)) = (&request.setup, self.load(&request.runtime)?);
        let files = world::of_request(request, |source| self.open(source))?;
        let terms = Terms { budget: request.budget, limits: setup.limits, seed: setup.seed };
        let packages = request.packages.iter().map(|package| self.open(package)).collect::<Result<_>>()?;
        let bytecode = Some(compiler.serving(setup.python, packages));
        let mut kernel = Kernel::new(interpreter.program.clone(), files, output.clone(), terms, bytecode);
        if let Some(loan) = &request.toolchain {
            kernel.lend(Box::new(Toolchain::new(&self.store, loan, interpreter.program.interface.symbols.keys())?));
        }
        kernel.set_originals(world::originals(request)?);
        let mut machine = Machine::new(kernel, interpreter.instances.clone());
        let ended = start_services(&mut machine, setup, &output)?;
        Ok(Booted { machine, request: request.clone(), output, ended, has_begun: false })
    }

    /// Makes a paused run that of `request`, which differs from its own only in edits and budget. `None` if the two
    /// runs would have parted by now.
    pub fn branch(&mut self, mut run: Booted, request: &WorkerRequest) -> Result<Option<Booted>> {
        let branch = Branch {
            files: world::of_request(request, |source| self.open(source))?,
            paths: disagreements(&run.request.edits, &request.edits),
            questions: disagreements(&world::differences(&run.request)?, &world::differences(request)?),
            originals: world::originals(request)?,
            budget: request.budget,
        };
        run.request = request.clone();
        let is_alike = run.machine.kernel().branch(branch)?;
        Ok(is_alike.then_some(run))
    }

    /// Has the run pause wherever a copy of it may serve other answers to its task.
    pub fn share(&mut self, run: &Booted) -> Result<()> {
        let WorkerRequest { runtime, setup, .. } = &run.request;
        self.load(runtime)?.1.warm_up(setup.python)?;
        let mut own: BTreeSet<_> = world::originals(&run.request)?.into_keys().collect();
        for file in setup.watch.iter().flat_map(|watch| &watch.test_files) {
            own.remove(format!("{}/{file}", world::TESTBED).as_bytes());
        }
        own.insert(format!("{}/{NOTE}", world::TESTBED).into());
        run.machine.kernel().pause_at_partings(Some(own));
        Ok(())
    }

    fn load(&mut self, runtime: &Runtime) -> Result<(Arc<Interpreter>, Arc<Compiler>)> {
        let key = (runtime.compiled.clone(), runtime.root.clone());
        if let Some(loaded) = self.runtimes.get(&key) {
            return Ok(loaded.clone());
        }
        let interpreter = Arc::new(engine::load(&self.store, &runtime.compiled)?);
        let root = self.open(&runtime.root)?;
        let compiler = Arc::new(Compiler::new(self.store.clone(), interpreter.clone(), runtime, root));
        Ok(self.runtimes.entry(key).or_insert((interpreter, compiler)).clone())
    }

    fn open(&mut self, source: &Source) -> Result<Arc<dyn Files>> {
        // A commit is seldom met twice, and its repository keeps its own caches.
        if !matches!(source, Source::Archive(_)) {
            return source.open();
        }
        if let Some(files) = self.archives.get(source) {
            return Ok(files.clone());
        }
        Ok(self.archives.entry(source.clone()).or_insert(source.open()?).clone())
    }
}

fn disagreements<K: Ord + Clone, V: PartialEq>(one: &BTreeMap<K, V>, other: &BTreeMap<K, V>) -> BTreeSet<K> {
    one.keys().chain(other.keys()).filter(|key| one.get(key) != other.get(key)).cloned().collect()
}

/// A guest that is ready for its command, or has paused in it.
pub struct Booted {
    machine: Machine,
    request: WorkerRequest,
    pub output: Output,
    /// Set if a service spent the run's budget or passed a limit.
    ended: Option<Ending>,
    has_begun: bool,
}

impl Booted {
    pub fn attached(self, streams: Box<dyn Streams>) -> Self {
        self.machine.kernel().attach(streams);
        self
    }

    pub fn ticks(&self) -> u64 {
        self.machine.kernel().ticks()
    }

    pub fn stop_pausing(&self) {
        self.machine.kernel().pause_at_partings(None);
    }

    /// Runs the command to its end.
    pub fn run(mut self) -> Result<WorkerReply> {
        self.stop_pausing();
        self.advance()?.ok_or_else(|| Error::harness("the run paused for no reason"))
    }

    /// Runs the command to its end or, giving `None`, to its next pause.
    pub fn advance(&mut self) -> Result<Option<WorkerReply>> {
        let Self { machine, request: WorkerRequest { setup, .. }, output, ended, has_begun } = self;
        if ended.is_none() {
            if !std::mem::replace(has_begun, true) {
                machine.kernel().watch(setup.watch.clone());
                machine.kernel().start_command(&setup.command, &world::variables(&setup.variables))?;
            }
            *ended = machine.run(|_| false)?;
        }
        let Some(ending) = ended.clone() else { return Ok(None) };
        let (mut kernel, mut files) = (machine.kernel(), BTreeMap::new());
        for path in &setup.collect {
            files.extend(kernel.file_system().collect(path.as_bytes())?.map(|it| (path.clone(), Vec::from(it).into())));
        }
        let (questions, gaps, witness) = (kernel.file_system().questions(), kernel.gaps(), kernel.take_report());
        let (output, ticks, idle) = (output.take(), kernel.ticks(), kernel.idle());
        let processor_time = Duration::ZERO;
        Ok(Some(WorkerReply { output, ending, ticks, idle, processor_time, gaps, witness, files, questions }))
    }
}

fn start_services(machine: &mut Machine, setup: &Setup, output: &Output) -> Result<Option<Ending>> {
    let variables = world::variables(&setup.variables);
    for service in &setup.services {
        machine.kernel().start_command(&service.command, &variables)?;
        match machine.run(|kernel| kernel.is_listening(service.port))? {
            None => machine.kernel().send_to_background(),
            Some(Ending::Exited(_) | Ending::Deadlock) => {
                let (command, log) = (service.command.join(" "), output.take());
                return Err(Error::harness(format!("the service `{command}` stopped before it listened: {log}")));
            }
            ended => return Ok(ended),
        }
        output.take();
    }
    Ok(None)
}
