//! The compiler, as a guest that builds may use it. `runtimes/developer` has the guest's side.
//!
//! The guest's files may be a patch's. So it chooses among a few flags, and the compiler sees none of the host's files.

mod compilation;
mod includes;
mod jobs;
mod mending;

use std::collections::BTreeSet;

use bstr::ByteSlice;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use self::compilation::Compilation;
use self::includes::Scanner;
use self::jobs::{Jobs, Made};
use super::kernel::{GuestFiles, Tools};
use super::runtime::{Compiler, GuestFlags};
use crate::base::Result;
use crate::store::{Bucket, Store};

/// What `longjmp` and `throw` throw. The loader makes them.
const TAGS: [&str; 2] = ["__c_longjmp", "__cpp_exception"];

/// The objects between these are used only if they are needed.
const LAZY: [&str; 2] = ["--start-lib", "--end-lib"];
const EXTRACTED: &str = "extracted.txt";

/// What a worker needs in order to serve a build.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Loan {
    pub compiler: Compiler,
    pub flags: GuestFlags,
    /// Builds of one project share notes, such as what Cython made of a file.
    pub notebook: String,
    /// False if a patch has a say in the build, and so could write notes that mislead others.
    pub may_write_notes: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    /// Starts it, and gives the job's name.
    Compile(Compilation),
    /// Waits for its objects, and gives the library.
    Link(Linking),
    /// The object of this job.
    Wait(String),
    Recall(String),
    /// Keeps the content of a file under a key.
    Note(String, String),
}

#[derive(Deserialize)]
struct Linking {
    inputs: Vec<Input>,
    /// A program, unlike a library, may lack no symbol.
    is_program: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Input {
    Object(String),
    /// Jobs whose objects are used only if they are needed.
    Archive(Vec<String>),
    /// The path of a finished object, archive or shared library.
    File(String),
}

pub struct Toolchain {
    store: Store,
    loan: Loan,
    jobs: Jobs,
    scanner: Scanner,
    /// What the interpreter defines, one on each line.
    symbols: String,
}

impl Toolchain {
    pub fn new<'a>(store: &Store, loan: &Loan, symbols: impl Iterator<Item = &'a String>) -> Result<Self> {
        let symbols = symbols.map(String::as_str).chain(TAGS).map(|name| format!("{name}\n")).collect();
        let jobs = Jobs::new(store, &loan.compiler)?;
        Ok(Self { store: store.clone(), loan: loan.clone(), jobs, scanner: Scanner::default(), symbols })
    }

    fn link(&self, Linking { inputs, is_program }: Linking, files: GuestFiles<'_>) -> Result<Made> {
        let (mut arguments, mut needed) = (self.loan.flags.link.clone(), Vec::new());
        if is_program {
            let allowed =
                format!("--allow-undefined-file={}", self.jobs.place("symbols.txt", self.symbols.as_bytes())?);
            // clang hides a `main` that has no parameters.
            let main = "--export-if-defined=__main_void".into();
            arguments.extend([allowed, main, "--unresolved-symbols=report-all".into()]);
        }
        for input in inputs {
            let (names, is_lazy) = match input {
                Input::Object(name) => (vec![name], false),
                Input::Archive(names) => (names, true),
                Input::File(path) => {
                    // The linker takes any other file for a list of paths on the host.
                    let is_binary = |file: &Bytes| file.starts_with(b"\0asm") || file.starts_with(b"!<arch>\n");
                    let name = path.rsplit('/').next().filter(|name| crate::env::project::is_name(name));
                    let Some((name, content)) = name.zip(files(&path)?.filter(is_binary)) else {
                        return Ok(Err(format!("{path}: file format not recognized")));
                    };
                    arguments.push(self.jobs.place(name, &content)?);
                    continue;
                }
            };
            let Some(paths) = names.iter().map(|name| self.jobs.path_of(name)).collect::<Option<Vec<_>>>() else {
                return Ok(Err("an object is not of this build".into()));
            };
            let [before, after] = LAZY.map(|bracket| is_lazy.then(|| bracket.to_owned()));
            arguments.extend(before.into_iter().chain(paths).chain(after));
            needed.extend(names);
        }
        let linked = self.jobs.link(&[&arguments[..], &[format!("--why-extract={EXTRACTED}")]].concat(), &needed)?;
        if !arguments.iter().any(|it| it == LAZY[0]) || !linked.as_ref().is_ok_and(|library| is_invalid(library)) {
            return Ok(linked);
        }
        // The linker compares a call's type with a function's only if no archive has offered that name.
        let reasons = self.jobs.read(EXTRACTED).unwrap_or_default();
        let extracted: BTreeSet<_> = reasons.lines().filter_map(|line| line.split('\t').nth(1)).collect();
        let (mut is_lazy, mut rest) = (false, Vec::new());
        arguments.retain(|argument| {
            let is_bracket = LAZY.contains(&argument.as_str());
            is_lazy ^= is_bracket;
            let is_kept = !is_bracket && (!is_lazy || extracted.contains(argument.as_str()));
            rest.extend((!is_kept && !is_bracket).then(|| argument.clone()));
            is_kept
        });
        let mut seen = BTreeSet::new();
        arguments.retain(|argument| !extracted.contains(argument.as_str()) || seen.insert(argument.clone()));
        // Its list names the caller, and not the member, where their types differ. So the rest are offered last.
        arguments.extend([LAZY[0].to_owned()].into_iter().chain(rest).chain([LAZY[1].to_owned()]));
        self.jobs.link(&arguments, &needed)
    }

    fn note_name(&self, key: &str) -> String {
        format!("notes/{}", &blake3::hash(format!("{}\0{key}", self.loan.notebook).as_bytes()).to_hex()[..32])
    }

    fn consider(&mut self, question: Question, files: GuestFiles<'_>) -> Result<Made> {
        match question {
            Question::Compile(compilation) => match compilation.arguments(&self.loan.flags) {
                Ok(arguments) => {
                    let visible = self.scanner.reachable(&compilation, files)?;
                    self.jobs.start(arguments, compilation.text(), &visible).map(|name| Ok(name.into()))
                }
                Err(refusal) => Ok(Err(refusal)),
            },
            Question::Link(linking) => self.link(linking, files),
            Question::Wait(name) => self.jobs.wait(&name),
            Question::Recall(key) => {
                Ok(self.store.read(Bucket::Runtimes, &self.note_name(&key)).map(Into::into).ok_or_else(String::new))
            }
            Question::Note(key, path) => {
                if let Some(content) = files(&path)?.filter(|_| self.loan.may_write_notes) {
                    self.store.write(Bucket::Runtimes, &self.note_name(&key), &content)?;
                }
                Ok(Ok(Bytes::new()))
            }
        }
    }
}

fn is_invalid(library: &[u8]) -> bool {
    wasmparser::Validator::new_with_features(wasmparser::WasmFeatures::all()).validate_all(library).is_err()
}

impl Tools for Toolchain {
    /// The question is JSON. The answer is `+` and a result, or `-` and a complaint.
    fn answer(&mut self, question: &[u8], files: GuestFiles<'_>) -> Result<Vec<u8>> {
        let made = match serde_json::from_slice(question) {
            Ok(question) => self.consider(question, files)?,
            Err(error) => Err(format!("{error} in {}", question.to_str_lossy())),
        };
        Ok(made.map_or_else(|complaint| format!("-{complaint}").into(), |made| [b"+", &made[..]].concat()))
    }
}
