//! Clean guests: each stops once it has started, and a fresh copy of it then answers one question or begins a process.
//!
//! It sees nothing of any task, so an answer is the same whoever asks first, and the work is outside their ticks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;

use super::engine::Interpreter;
use super::kernel::{BytecodeSource, FileSystem, Frozen, ImageKind, Kernel, Output, Terms};
use super::machine::Machine;
use super::messages::Budget;
use super::world;
use crate::backend::{Ending, PREFIX};
use crate::base::limits::Limits;
use crate::base::{Error, Result, locked};
use crate::judge::witness::Watch;
use crate::task::TimeLimit;

const PRINT_IMAGE: &str = "--print-image";

pub struct CleanGuest {
    interpreter: Arc<Interpreter>,
    /// Its copies share one memory, and so take turns.
    frozen: Mutex<Frozen>,
}

impl CleanGuest {
    /// Runs a script, with these arguments, until it forks.
    pub fn start(
        interpreter: Arc<Interpreter>,
        files: FileSystem,
        bytecode: Option<Box<dyn BytecodeSource>>,
        script: &[&str],
    ) -> Result<Self> {
        let output = Output::default();
        let mut machine = machine(&interpreter, files, output.clone(), bytecode, 0);
        start(&machine, &[&["-I", "-S"], script].concat())?;
        machine.run(Kernel::has_forked)?;
        let kernel = machine.kernel();
        let frozen = kernel.freeze_fork().ok_or_else(|| {
            let (script, output, gaps) = (script.join(" "), output.take(), kernel.gaps());
            Error::harness(format!("the runtime's {script} did not start: {output} {gaps:?}"))
        })?;
        Ok(Self { interpreter, frozen: frozen.into() })
    }

    /// What a copy prints when it is given `input`, or nothing if it fails.
    pub fn ask(&self, files: FileSystem, input: Bytes) -> Result<Bytes> {
        let (frozen, output) = (locked(&self.frozen), Output::default());
        let mut machine = machine(&self.interpreter, files, output.clone(), None, 0);
        machine.kernel().thaw(&frozen, input)?;
        let succeeded = machine.run(|_| false)? == Some(Ending::Exited(0));
        Ok(if succeeded { Vec::from(output.take()).into() } else { Bytes::new() })
    }
}

/// An image of a guest in which Python has started.
pub fn boot(
    interpreter: &Interpreter,
    files: FileSystem,
    bytecode: Box<dyn BytecodeSource>,
    kind: ImageKind,
) -> Result<Bytes> {
    let output = Output::default();
    let mut machine = machine(interpreter, files, output.clone(), Some(bytecode), kind.seed);
    // The witness must know the image's code for the library's.
    machine.kernel().watch(Some(Watch::default()));
    start(&machine, if kind.has_site { &[PRINT_IMAGE] } else { &["-S", PRINT_IMAGE] })?;
    match machine.run(|_| false)? {
        Some(Ending::Exited(0)) => interpreter.program.image_of(&output.take()),
        _ => Err(Error::harness(format!("the runtime did not start: {}", output.take()))),
    }
}

fn start(machine: &Machine, arguments: &[&str]) -> Result<()> {
    let command = [format!("{PREFIX}/bin/python")].into_iter().chain(arguments.iter().map(ToString::to_string));
    machine.kernel().start_command(&Vec::from_iter(command), &world::variables(&BTreeMap::new()))
}

fn machine(
    interpreter: &Interpreter,
    files: FileSystem,
    output: Output,
    bytecode: Option<Box<dyn BytecodeSource>>,
    seed: u64,
) -> Machine {
    // The results are shared, so they must not depend on the terms of the run that asks.
    let budget = Budget::from(TimeLimit::Official(Duration::from_secs(600)));
    let terms = Terms { budget, limits: Limits::default(), seed };
    let kernel = Kernel::new(interpreter.program.clone(), files, output, terms, bytecode);
    Machine::new(kernel, interpreter.instances.clone())
}
