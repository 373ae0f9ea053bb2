//! Clean guests: each stops once it has started, and a fresh copy of it then answers one question.
//!
//! It sees nothing of any task, so an answer is the same whoever asks first, and the work is outside their ticks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;

use super::engine::Interpreter;
use super::kernel::{BytecodeSource, FileSystem, Frozen, Kernel, Output, Terms};
use super::machine::Machine;
use super::messages::Budget;
use super::world;
use crate::backend::{Ending, PREFIX};
use crate::base::limits::Limits;
use crate::base::{Error, Result, locked};
use crate::task::TimeLimit;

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
        let (output, python) = (Output::default(), format!("{PREFIX}/bin/python"));
        let mut machine = machine(&interpreter, files, output.clone(), bytecode);
        let command = Vec::from_iter([python.as_str(), "-I", "-S"].iter().chain(script).map(ToString::to_string));
        machine.kernel().start_command(&command, &world::variables(&BTreeMap::new()))?;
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
        let mut machine = machine(&self.interpreter, files, output.clone(), None);
        machine.kernel().thaw(&frozen, input)?;
        let succeeded = machine.run(|_| false)? == Some(Ending::Exited(0));
        Ok(if succeeded { Vec::from(output.take()).into() } else { Bytes::new() })
    }
}

fn machine(
    interpreter: &Interpreter,
    files: FileSystem,
    output: Output,
    bytecode: Option<Box<dyn BytecodeSource>>,
) -> Machine {
    // The results are shared, so they must not depend on the terms of the run that asks.
    let budget = Budget::from(TimeLimit::Official(Duration::from_secs(600)));
    let terms = Terms { budget, limits: Limits::default(), seed: 0 };
    let kernel = Kernel::new(interpreter.program.clone(), files, output, terms, bytecode);
    Machine::new(kernel, interpreter.instances.clone())
}
