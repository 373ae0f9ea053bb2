//! Runs jobs in this process, keeping runtimes and packages open from one to the next.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::bytecode::Compiler;
use super::engine::{self, Compiled, Interpreter};
use super::job::{Finished, Job};
use super::kernel::{Kernel, Output, Terms};
use super::machine::Machine;
use super::world;
use crate::backend::Ending;
use crate::error::{Error, Result};
use crate::store::{Source, Store};
use crate::tree::Files;

pub struct Sandbox {
    store: Store,
    runtimes: BTreeMap<(Compiled, Source), (Arc<Interpreter>, Arc<Compiler>)>,
    archives: BTreeMap<Source, Arc<dyn Files>>,
}

impl Sandbox {
    pub fn new(store: Store) -> Self {
        Self { store, runtimes: BTreeMap::new(), archives: BTreeMap::new() }
    }

    /// Runs the job to its end. `output` is shared so that a watchdog can rescue the log of a run that never ends.
    pub fn run(&mut self, job: &Job, output: Output) -> Result<Finished> {
        let (interpreter, compiler) = self.runtime(job)?;
        let files = world::of_job(job, |source| self.open(source))?;
        let bytecode = Some(compiler.serving(job.setup.python));
        let terms = Terms { budget: job.budget, limits: job.setup.limits, seed: job.setup.seed };
        let kernel = Kernel::new(interpreter.program.clone(), files, output.clone(), terms, bytecode);
        let mut machine = Machine::new(kernel, interpreter.instances.clone());
        let ending = run_commands(&mut machine, job, &output)?;
        let (mut kernel, mut files) = (machine.kernel(), BTreeMap::new());
        for path in &job.setup.collect {
            files.extend(kernel.file_system().collect(path.as_bytes())?.map(|it| (path.clone(), Vec::from(it).into())));
        }
        let (questions, gaps) = (kernel.file_system().questions(), kernel.gaps());
        Ok(Finished {
            output: output.take(),
            ending,
            ticks: kernel.ticks(),
            idle: kernel.idle(),
            gaps,
            files,
            questions,
        })
    }

    fn runtime(&mut self, job: &Job) -> Result<(Arc<Interpreter>, Arc<Compiler>)> {
        let key = (job.runtime.compiled.clone(), job.runtime.root.clone());
        if let Some(loaded) = self.runtimes.get(&key) {
            return Ok(loaded.clone());
        }
        let interpreter = Arc::new(engine::load(&self.store, &job.runtime.compiled)?);
        let root = self.open(&job.runtime.root)?;
        let compiler = Arc::new(Compiler::new(self.store.clone(), interpreter.clone(), &job.runtime, root)?);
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

fn run_commands(machine: &mut Machine, job: &Job, output: &Output) -> Result<Ending> {
    let variables = world::variables(&job.setup.variables);
    for service in &job.setup.services {
        machine.kernel().start_command(&service.command, &variables)?;
        match machine.run(|kernel| kernel.is_listening(service.port))? {
            None => machine.kernel().send_to_background(),
            Some(Ending::Exited(_) | Ending::Deadlock) => {
                let (command, log) = (service.command.join(" "), output.take());
                return Err(Error::harness(format!("the service `{command}` stopped before it listened: {log}")));
            }
            Some(ending) => return Ok(ending),
        }
        output.take();
    }
    machine.kernel().start_command(&job.setup.command, &variables)?;
    machine.run(|_| false)?.ok_or_else(|| Error::harness("the run paused for no reason"))
}
