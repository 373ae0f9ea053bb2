//! Runs requests in this process, keeping runtimes and packages open from one to the next.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::bytecode::Compiler;
use super::engine::{self, Compiled, Interpreter};
use super::kernel::{Kernel, Output, Terms};
use super::machine::Machine;
use super::messages::{Runtime, Setup, WorkerReply, WorkerRequest};
use super::toolchain::Toolchain;
use super::world;
use crate::backend::{Ending, Streams};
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
    pub fn boot<'a>(&mut self, request: &'a WorkerRequest, output: Output) -> Result<Booted<'a>> {
        let (setup, (interpreter, compiler)) = (&request.setup, self.load(&request.runtime)?);
        let files = world::of_request(request, |source| self.open(source))?;
        let terms = Terms { budget: request.budget, limits: setup.limits, seed: setup.seed };
        let bytecode = Some(compiler.serving(setup.python));
        let mut kernel = Kernel::new(interpreter.program.clone(), files, output.clone(), terms, bytecode);
        if let Some(loan) = &request.toolchain {
            kernel.lend(Box::new(Toolchain::new(&self.store, loan, interpreter.program.interface.symbols.keys())?));
        }
        let mut machine = Machine::new(kernel, interpreter.instances.clone());
        let ended = start_services(&mut machine, setup, &output)?;
        Ok(Booted { machine, setup, output, ended })
    }

    fn load(&mut self, runtime: &Runtime) -> Result<(Arc<Interpreter>, Arc<Compiler>)> {
        let key = (runtime.compiled.clone(), runtime.root.clone());
        if let Some(loaded) = self.runtimes.get(&key) {
            return Ok(loaded.clone());
        }
        let interpreter = Arc::new(engine::load(&self.store, &runtime.compiled)?);
        let root = self.open(&runtime.root)?;
        let compiler = Arc::new(Compiler::new(self.store.clone(), interpreter.clone(), runtime, root)?);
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

/// A guest that is ready for its command.
pub struct Booted<'a> {
    machine: Machine,
    setup: &'a Setup,
    output: Output,
    /// Set if a service spent the run's budget or passed a limit.
    ended: Option<Ending>,
}

impl Booted<'_> {
    pub fn attached(self, streams: Box<dyn Streams>) -> Self {
        self.machine.kernel().attach(streams);
        self
    }

    /// Runs the command to its end.
    pub fn run(self) -> Result<WorkerReply> {
        let Self { mut machine, setup, output, mut ended } = self;
        if ended.is_none() {
            machine.kernel().watch(setup.watch.clone());
            machine.kernel().start_command(&setup.command, &world::variables(&setup.variables))?;
            ended = machine.run(|_| false)?;
        }
        let ending = ended.ok_or_else(|| Error::harness("the run paused for no reason"))?;
        let (mut kernel, mut files) = (machine.kernel(), BTreeMap::new());
        for path in &setup.collect {
            files.extend(kernel.file_system().collect(path.as_bytes())?.map(|it| (path.clone(), Vec::from(it).into())));
        }
        let (questions, gaps, witness) = (kernel.file_system().questions(), kernel.gaps(), kernel.take_report());
        let (output, ticks, idle) = (output.take(), kernel.ticks(), kernel.idle());
        Ok(WorkerReply { output, ending, ticks, idle, processor_time: Duration::ZERO, gaps, witness, files, questions })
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
