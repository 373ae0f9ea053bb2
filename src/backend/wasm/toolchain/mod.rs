//! The compiler, as a guest that builds may use it. `runtimes/developer` has the guest's side.
//!
//! The guest's files may be a patch's. So it chooses among a few flags, and the compiler sees none of the host's files.

mod compilation;
mod includes;
mod jobs;
mod link_order;
mod mending;

use bstr::ByteSlice;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use self::compilation::Compilation;
use self::includes::Scanner;
use self::jobs::{Jobs, Made};
use self::link_order::Part;
use super::kernel::{GuestFiles, Tools};
use super::runtime::{Compiler, GuestFlags};
use crate::base::Result;
use crate::store::{Bucket, Store};

/// What `longjmp` and `throw` throw. The loader makes them.
const TAGS: [&str; 2] = ["__c_longjmp", "__cpp_exception"];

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
        let (mut flags, mut parts, mut needed) = (self.loan.flags.link.clone(), Vec::new(), Vec::new());
        if is_program {
            let allowed =
                format!("--allow-undefined-file={}", self.jobs.place("symbols.txt", self.symbols.as_bytes())?);
            // clang hides a `main` that has no parameters.
            let main = "--export-if-defined=__main_void".into();
            flags.extend([allowed, main, "--unresolved-symbols=report-all".into()]);
        }
        for input in inputs {
            let (names, is_archive) = match input {
                Input::Object(name) => (vec![name], false),
                Input::Archive(names) => (names, true),
                Input::File(path) => {
                    // The linker takes any other file for a list of paths on the host.
                    let is_binary = |file: &Bytes| file.starts_with(b"\0asm") || file.starts_with(b"!<arch>\n");
                    let name = path.rsplit('/').next().filter(|name| crate::env::project::is_name(name));
                    let Some((name, content)) = name.zip(files(&path)?.filter(is_binary)) else {
                        return Ok(Err(format!("{path}: file format not recognized")));
                    };
                    parts.push(Part::Whole(self.jobs.place(name, &content)?));
                    continue;
                }
            };
            let Some(paths) = names.iter().map(|name| self.jobs.path_of(name)).collect::<Option<Vec<_>>>() else {
                return Ok(Err("an object is not of this build".into()));
            };
            if is_archive {
                parts.push(Part::Members(paths));
            } else {
                parts.extend(paths.into_iter().map(Part::Whole));
            }
            needed.extend(names);
        }
        let arguments = [flags.clone(), link_order::as_given(&parts), vec![format!("--why-extract={EXTRACTED}")]];
        let linked = self.jobs.link(&arguments.concat(), &needed)?;
        let has_archive = parts.iter().any(|part| matches!(part, Part::Members(_)));
        if !has_archive || !linked.as_ref().is_ok_and(|library| is_invalid(library)) {
            return Ok(linked);
        }
        let reasons = self.jobs.read(EXTRACTED).unwrap_or_default();
        self.jobs.link(&[flags, link_order::with_members_taken(&parts, &reasons)].concat(), &needed)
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
