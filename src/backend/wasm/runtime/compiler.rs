//! The pinned clang and linker, which are one program, and running them.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::sources::Pin;
use crate::base::{Context, Error, Result};
use crate::store::Store;

const NAME_LENGTH: usize = 16;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Compiler(PathBuf);

impl Compiler {
    pub fn ensure(store: &Store) -> Result<Self> {
        let zig = Pin::named("zig")?;
        let name = format!("{}-{OS}-{ARCH}{EXE_SUFFIX}", &zig.identity()[..NAME_LENGTH]);
        let path = store.get_or_make_program(&format!("compilers/{name}"), || {
            let program = zig.files(store, "", |path| matches!(path, "zig" | "zig.exe"))?.into_values().next();
            program.map(|file| file.content.into()).ok_or_else(|| Error::harness("the ziglang wheel holds no compiler"))
        })?;
        Ok(Self(path))
    }

    /// Changes with its version, and is alike on every host.
    pub fn name(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().chars().take(NAME_LENGTH).collect()
    }

    /// Runs `tool` in `folder`, with the file `input` to read. The inner error is what it said if it failed.
    pub fn run<'a>(
        &self,
        folder: &Path,
        (tool, input): (&str, Option<&str>),
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> Result<Result<(), String>> {
        let mut command = Command::new(&self.0);
        // Variables such as CPATH would change what is built, and so would the date.
        command.arg(tool).args(arguments).current_dir(folder).env_clear().env("SOURCE_DATE_EPOCH", "0");
        let input = input.map(|name| std::fs::File::open(folder.join(name))).transpose()?;
        command.stdin(input.map_or_else(Stdio::null, Stdio::from));
        #[cfg(unix)]
        bound(&mut command);
        let output = loop {
            match command.output() {
                // A process forked while the compiler was being written holds it open until it starts its own program.
                Err(error) if error.kind() == std::io::ErrorKind::ExecutableFileBusy => std::thread::yield_now(),
                output => break output,
            }
        };
        let output = output.context("starting the compiler; the cache folder must allow programs to run")?;
        let complaint = || format!("{}\n{}", output.stderr.to_str_lossy().trim_end(), output.status);
        Ok(if output.status.success() { Ok(()) } else { Err(complaint()) })
    }
}

/// A patch can write C that takes for ever to compile. No real file comes near these.
#[cfg(unix)]
fn bound(command: &mut Command) {
    const SECONDS: libc::rlim_t = 1800;
    const BYTES: libc::rlim_t = 8 << 30;
    let limit = || {
        for (resource, most) in [(libc::RLIMIT_CPU, SECONDS), (libc::RLIMIT_DATA, BYTES), (libc::RLIMIT_CORE, 0)] {
            // SAFETY: the argument is a live value. The call fails only where a lower limit is already in force.
            unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) };
        }
        Ok(())
    };
    // SAFETY: `limit` makes only system calls, which is allowed between fork and exec.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, limit) };
}
