//! The kernel's side of the witness. `runtimes/wasm/include/witness.h` is the interpreter's.
//!
//! Its call takes no virtual time and never gives way to another thread, so a run is the same watched or not.

mod record;

pub use self::record::Witness;
use self::record::{Compiled, Stamp};
use super::errno::{EINVAL, Sys};
use super::{GuestAddress, Kernel};
use crate::judge::witness::{Act, Label, Report, TestCase, Watch};

pub const CALL: u32 = 1004;

const LOADED: u32 = 0;
const PARSED: u32 = 1;
const DEFINED: u32 = 2;
const ENTERED: u32 = 3;
const LEFT: u32 = 4;
const SWALLOWED: u32 = 5;
const JUMPED: u32 = 6;
const REPLACING: u32 = 7;
const EQUATED: u32 = 8;
const FOREIGN: u32 = 9;

const LONGEST_NAME: u32 = 16 << 10;
const LONGEST_SOURCE: u32 = 64 << 20;

pub fn is_test_entered(arguments: [u64; 6]) -> bool {
    arguments[0] == u64::from(ENTERED)
}

impl Kernel {
    /// Begins to witness. Gaps that were met before belong to no test.
    pub fn watch(&mut self, watch: Option<Watch>) {
        self.witness = watch.map(|watch| Witness::new(watch, self.gaps.clone()));
    }

    pub fn take_report(&mut self) -> Option<Report> {
        self.witness.take().map(Witness::into_report)
    }

    /// A library that is not installed has been loaded, and can do to the interpreter whatever it likes.
    pub(super) fn witness_foreign_code(&mut self) {
        if let Some(witness) = &mut self.witness {
            witness.suspect(Stamp(0), 0, Act::Foreign);
        }
    }

    /// Gives 0, which the interpreter takes for no stamp and no objection, unless there is something to say.
    pub(super) fn sys_witness(&mut self, [event, texts, a, b, ..]: [u32; 6]) -> u32 {
        let Some(mut witness) = self.witness.take() else { return 0 };
        let reply = self.hear(&mut witness, event, GuestAddress(texts), [a, b]);
        self.witness = Some(witness);
        reply.unwrap_or(0)
    }

    fn hear(&mut self, witness: &mut Witness, event: u32, texts: GuestAddress, [a, b]: [u32; 2]) -> Sys {
        let pid = self.thread().pid;
        let name = |index| self.load_name(texts, index);
        match event {
            LOADED => return self.vouch(witness, texts, GuestAddress(a), b != 0),
            DEFINED => return Ok(witness.define(Stamp(a), name(0)?, name(1)?, &name(2)?).0),
            // Python itself replaces these with wrappers when it makes a class.
            REPLACING if ["__init_subclass__", "__class_getitem__", "__new__"].contains(&name(0)?.as_str()) => {}
            REPLACING => return Ok(witness.suspect(Stamp(a), b, Act::Replaces(name(0)?)).into()),
            EQUATED => return Ok(witness.suspect(Stamp(a), b, Act::Equates).into()),
            FOREIGN => _ = witness.suspect(Stamp(a), b, Act::Foreign),
            PARSED => witness.parse(self.load_source(texts, 0)?, self.load_u64(GuestAddress(a))?),
            ENTERED => {
                let case = TestCase { module: name(1)?, class: name(2)?, method: name(3)? };
                let node = name(0)?.strip_suffix(" (call)").map(str::to_owned);
                witness.enter(pid, b, Stamp(a), Label { node, case: Some(case).filter(|it| !it.method.is_empty()) });
            }
            LEFT => witness.leave(pid, a, b != 0),
            SWALLOWED => witness.lapse(pid, |calls| calls.swallowed += 1),
            JUMPED => witness.lapse(pid, |calls| calls.jumps += 1),
            _ => return Err(EINVAL),
        }
        Ok(0)
    }

    /// The stamp for code that claims to be a file's, and was compiled from the given text or tree, or from the file.
    fn vouch(&mut self, witness: &mut Witness, texts: GuestAddress, tree_hash: GuestAddress, optimized: bool) -> Sys {
        let (ino, path) = self.fs.given_file(self.process().cwd, self.load_name(texts, 0)?.as_bytes())?;
        let has_text = !self.load_text(texts, 1, 1)?.0.is_empty();
        if has_text && self.load_source(texts, 1)? != fingerprint(&self.fs.whole(ino)?) {
            return Ok(0);
        }
        let compiled = if optimized {
            Compiled::WithoutAsserts
        } else if tree_hash.is_null() {
            Compiled::AsWritten
        } else {
            Compiled::FromTree { source: fingerprint(&self.fs.whole(ino)?), hash: self.load_u64(tree_hash)? }
        };
        Ok(witness.load(&String::from_utf8_lossy(&path), compiled).0)
    }

    fn load_source(&self, texts: GuestAddress, index: u32) -> Sys<[u8; 32]> {
        Ok(fingerprint(&self.load_text(texts, index, LONGEST_SOURCE)?.0))
    }

    fn load_name(&self, texts: GuestAddress, index: u32) -> Sys<String> {
        let (bytes, width) = self.load_text(texts, index, LONGEST_NAME)?;
        if width == 0 {
            return Ok(String::from_utf8_lossy(&bytes).into_owned());
        }
        let codes = bytes.chunks(width).map(|unit| unit.iter().rfold(0, |code, byte| code << 8 | u32::from(*byte)));
        Ok(codes.map(|code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
    }
}

/// Alike for a file and for the text that reading it in Python's text mode gives.
fn fingerprint(source: &[u8]) -> [u8; 32] {
    blake3::hash(&bstr::ByteSlice::replace(source, "\r\n", "\n")).into()
}
