//! Starting programs. Every process is the interpreter, which runs a script, or loads a library and calls its `main`.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use bytes::Bytes;

use super::abi::{GuestAddress, WORD};
use super::descriptor::{Descriptor, O_RDWR, Object};
use super::errno::{E2BIG, EACCES, EFAULT, ELOOP, ENOENT, ENOEXEC, Sys, SyscallError};
use super::fs::{Follow, Ino, ROOT};
use super::process::{INIT, Process};
use super::schedule::{EntryPoint, Launch, State, Thread};
use super::space::Space;
use super::{Kernel, Pid};
use crate::backend::PREFIX;
use crate::backend::wasm::world::TESTBED;
use crate::base::Result;

/// A file that holds only wasm's magic number stands for the interpreter. A longer one is a compiled program.
const INTERPRETER: &[u8] = b"\0asm";
const RUN_PROGRAM: [&str; 4] = ["python", "-IS", "-c", "import _swegrade, sys; _swegrade.run_program(*sys.argv[1:])"];
const MOST_NESTED_SCRIPTS: usize = 5;
const LONGEST_ARGUMENT: u32 = 128 << 10;
const LONGEST_COMMAND: usize = 2 << 20;

/// A forked child that has not run yet. Identical processes can be started from it, one after another.
pub struct Frozen {
    space: Space,
    /// Where each of them runs.
    copy: Space,
    entry: EntryPoint,
}

impl Kernel {
    /// Starts the process whose output is the run's and whose exit ends it.
    pub fn start_command(&mut self, command: &[String], variables: &BTreeMap<String, String>) -> Result<()> {
        let starting = |error: SyscallError| error.into_error(format_args!("starting `{}`", command.join(" ")));
        let cwd = self.fs.resolve(ROOT, TESTBED.as_bytes(), Follow::Yes).map_err(starting)?;
        let mut arguments: Vec<_> = command.iter().map(|argument| argument.clone().into_bytes()).collect();
        let name = command.first().map_or("", String::as_str);
        let folders = variables.get("PATH").filter(|_| !name.contains('/'));
        let in_folders = folders.into_iter().flat_map(|path| path.split(':')).map(|dir| format!("{dir}/{name}"));
        let mut candidates = in_folders.map(String::into_bytes);
        let found = candidates.find(|path| self.fs.resolve(cwd, path, Follow::Yes).is_ok());
        match self.interpret(cwd, found.unwrap_or_else(|| name.into()), &mut arguments) {
            // A patch can delete or break the test script. A shell would say so and carry on.
            Err(error @ SyscallError::Errno(_)) => {
                let (why, status) =
                    if error == ENOENT { ("No such file or directory", 127) } else { ("cannot execute", 126) };
                self.note_missing(format!("/usr/bin/{name}").as_bytes());
                _ = self.output.append(format!("{name}: {why}\n").as_bytes(), self.limits.output);
                self.end(Ok(crate::backend::Ending::Exited(status)));
                return Ok(());
            }
            other => other.map_err(starting)?,
        }
        let space = Space::new(&self.program).map_err(starting)?;
        let process = self.add_command(space, None, self.standard_streams());
        (process.cwd, process.arguments) = (cwd, arguments);
        process.environment = variables.iter().map(|(name, value)| format!("{name}={value}").into_bytes()).collect();
        Ok(())
    }

    /// Lets the command run on unheard, so that another can be started.
    pub fn send_to_background(&mut self) {
        while let Some(file) = self.files.find(|file| matches!(file.object, Object::Console)) {
            self.files[file].object = Object::Null;
        }
        self.command = 0;
    }

    fn add_command(&mut self, space: Space, entry: Option<EntryPoint>, streams: [Object; 3]) -> &mut Process {
        let pid = self.new_pid();
        self.command = pid;
        self.threads.insert(pid, Thread::new(pid, space.launch(entry), 0));
        let open = |object| Descriptor { file: self.open_file(object, O_RDWR), close_on_exec: false };
        let process = Process {
            parent: INIT,
            group: pid,
            session: pid,
            descriptors: (0..).zip(streams.map(open)).collect(),
            space: self.spaces.insert(space),
            cwd: ROOT,
            umask: 0o022,
            limits: Default::default(),
            arguments: Vec::new(),
            environment: Vec::new(),
            actions: Default::default(),
            pending_signals: 0,
            alarms: [None; 3],
            cpu: 0,
            children_cpu: 0,
            holds_parent: false,
            status: None,
        };
        self.processes.entry(pid).or_insert(process)
    }

    fn unstarted_fork(&self) -> Option<(Pid, &Launch)> {
        self.threads.values().find_map(|thread| match &thread.state {
            State::Starting(launch) if thread.pid != self.command => Some((thread.pid, launch)),
            _ => None,
        })
    }

    pub fn has_forked(&self) -> bool {
        self.unstarted_fork().is_some()
    }

    pub fn freeze_fork(&self) -> Option<Frozen> {
        let (pid, launch) = self.unstarted_fork()?;
        let (space, entry) = (self.spaces[self.processes[&pid].space].detached(), launch.entry?);
        Some(Frozen { copy: space.duplicate(entry.stack_top).ok()?, space, entry })
    }

    /// Starts a copy of `frozen` as the command, with `input` to read. Only its standard output is kept.
    pub fn thaw(&mut self, frozen: &Frozen, input: Bytes) -> Result<()> {
        let copying = |error: SyscallError| error.into_error("copying a process");
        frozen.space.restore(&frozen.copy, frozen.entry.stack_top).map_err(copying)?;
        let input = Object::Node(self.fs.nameless_file(input, 0o600).map_err(copying)?);
        self.add_command(frozen.copy.clone(), Some(frozen.entry), [input, Object::Console, Object::Null]);
        Ok(())
    }

    pub(super) fn sys_execve(&mut self, path: GuestAddress, arguments: GuestAddress, environment: GuestAddress) -> Sys {
        let (path, mut arguments) = (self.load_path(path)?, self.load_strings(arguments)?);
        let environment = self.load_strings(environment)?;
        self.show_process(&path)?;
        self.interpret(self.process().cwd, path, &mut arguments)?;
        let space = Space::new(&self.program)?;
        let Thread { pid, blocked_signals, .. } = *self.thread();
        let thread = Thread::new(pid, space.launch(None), blocked_signals);
        let space = self.spaces.insert(space);

        let process = self.process_mut();
        let former_space = std::mem::replace(&mut process.space, space);
        (process.arguments, process.environment, process.holds_parent) = (arguments, environment, false);
        process.actions.forget_handlers();
        let closing: Vec<_> = process.descriptors.extract_if(.., |_, descriptor| descriptor.close_on_exec).collect();
        for (_, descriptor) in closing {
            self.close_descriptor(pid, descriptor);
        }
        self.drop_space_if_unused(former_space);
        self.remove_threads_of(pid);
        self.threads.insert(pid, thread);
        Err(SyscallError::Gone)
    }

    /// Follows `#!` lines from `path` to the interpreter, rewriting `arguments` as Linux does.
    fn interpret(&mut self, cwd: Ino, mut path: Vec<u8>, arguments: &mut Vec<Vec<u8>>) -> Sys<()> {
        for _ in 0..MOST_NESTED_SCRIPTS {
            let ino = self.fs.resolve(cwd, &path, Follow::Yes).inspect_err(|_| self.note_missing(&path))?;
            if !self.fs[ino].is_regular() || self.fs[ino].mode & 0o111 == 0 {
                return Err(EACCES);
            }
            let start = self.fs.read_at(ino, 0, 256)?;
            if start.starts_with(INTERPRETER) {
                if start != INTERPRETER {
                    // Without a slash, `dlopen` would search for it.
                    let path = if path.contains(&b'/') { path } else { [b"./", &path[..]].concat() };
                    let mut start = RUN_PROGRAM.map(Vec::from);
                    start[0] = format!("{PREFIX}/bin/{}", RUN_PROGRAM[0]).into();
                    arguments.splice(..0, start.into_iter().chain([path]));
                }
                return Ok(());
            }
            let line = start.strip_prefix(b"#!").ok_or(ENOEXEC)?.split_str("\n").next().unwrap_or_default();
            let is_blank = |character| matches!(character, ' ' | '\t');
            let line = line.trim_with(is_blank);
            let (program, option) = line.split_at(line.find_byteset(b" \t").unwrap_or(line.len()));
            let option = Some(option.trim_with(is_blank).to_vec()).filter(|option| !option.is_empty());
            let script = std::mem::replace(&mut path, program.to_vec());
            arguments
                .splice(..arguments.len().min(1), [Some(path.clone()), option, Some(script)].into_iter().flatten());
        }
        Err(ELOOP)
    }

    fn load_strings(&self, list: GuestAddress) -> Sys<Vec<Vec<u8>>> {
        let (mut strings, mut total) = (Vec::new(), 0);
        while !list.is_null()
            && let GuestAddress(address @ 1..) = self.load_pointer(list, strings.len() as u32)?
        {
            let string = self.memory().read_string(address, LONGEST_ARGUMENT).ok_or(EFAULT)?;
            total += string.len() + 1 + WORD as usize;
            if string.len() == LONGEST_ARGUMENT as usize || total > LONGEST_COMMAND {
                return Err(E2BIG);
            }
            strings.push(string);
        }
        Ok(strings)
    }
}
