//! What the interpreters of a run have told the kernel so far.

use std::collections::{BTreeMap, BTreeSet};

use crate::backend::wasm::kernel::Pid;
use crate::backend::wasm::world::TESTBED;
use crate::judge::witness::{Act, Alteration, Calls, Function, Label, Report, Site, Suspect, Watch};

const INSTALLED: u32 = 1;
const TESTING: u32 = 2;
const GUARDED: u32 = 4;
const AMONG_TESTS: u32 = 8;
const TEST: u32 = 16;
const FLAG_BITS: u32 = 5;

/// A guest that would have more than this recorded leaves its later tests unseen.
const MOST_BYTES: usize = 64 << 20;
const BYTES_PER_ENTRY: usize = 256;
const MOST_PARSES: usize = 4096;
const MOST_OPEN: usize = 4096;

/// What a code object carries: flags, and above them its place in `origins`, counted from 1.
#[derive(Clone, Copy)]
pub struct Stamp(pub u32);

pub enum Compiled {
    AsWritten,
    WithoutAsserts,
    /// From a syntax tree with this hash, under the name of a file with this fingerprint.
    FromTree {
        source: [u8; 32],
        hash: u64,
    },
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    file: String,
    alteration: Option<Alteration>,
    /// Its place in the report, if it may be a test.
    function: Option<usize>,
}

/// A call of a test function that has not ended.
struct Open {
    pid: Pid,
    frame: u32,
    calls: usize,
}

#[derive(Default)]
pub struct Witness {
    watch: Watch,
    report: Report,
    origins: Vec<Origin>,
    origin_places: BTreeMap<Origin, usize>,
    function_places: BTreeMap<Function, usize>,
    call_places: BTreeMap<(usize, Label), usize>,
    /// The hash of the tree that each text was parsed to, before any Python code could change it.
    parses: BTreeMap<[u8; 32], u64>,
    open: Vec<Open>,
    starts: u64,
    bytes: usize,
}

/// The place of `key`, which is the next one if it is new and there is room.
fn place_of<K: Ord>(places: &mut BTreeMap<K, usize>, key: K, size: usize, bytes: &mut usize) -> Option<usize> {
    if let Some(place) = places.get(&key) {
        return Some(*place);
    }
    *bytes += size + BYTES_PER_ENTRY;
    let next = places.len();
    (*bytes <= MOST_BYTES).then(|| *places.entry(key).or_insert(next))
}

impl Witness {
    pub fn new(watch: Watch, gaps: BTreeSet<String>) -> Self {
        Self { watch, report: Report { gaps_outside: gaps, ..Report::default() }, ..Self::default() }
    }

    pub fn into_report(self) -> Report {
        Report { loaded: self.origins.into_iter().map(|origin| origin.file).collect(), ..self.report }
    }

    pub fn parse(&mut self, source: [u8; 32], hash: u64) {
        if self.parses.len() >= MOST_PARSES {
            self.parses.clear();
        }
        self.parses.insert(source, hash);
    }

    pub fn load(&mut self, path: &str, compiled: Compiled) -> Stamp {
        let alteration = match compiled {
            Compiled::AsWritten => None,
            Compiled::WithoutAsserts => Some(Alteration::WithoutAsserts),
            Compiled::FromTree { source, hash } => {
                (self.parses.get(&source) != Some(&hash)).then_some(Alteration::Rewritten(hash))
            }
        };
        let has_any = |parts: &[String]| parts.iter().any(|part| path.contains(part));
        let flags = match (has_any(&self.watch.assertion_libraries), has_any(&self.watch.test_code)) {
            (true, _) => TESTING | GUARDED,
            (false, true) => TESTING,
            (false, false) => 0,
        };
        let Some(file) = path.strip_prefix(TESTBED).and_then(|rest| rest.strip_prefix('/')) else {
            return Stamp(if matches!(alteration, Some(Alteration::Rewritten(_))) { 0 } else { flags | INSTALLED });
        };
        let flags = if self.watch.test_files.contains(file) { flags | TESTING | AMONG_TESTS } else { flags };
        self.stamp(Origin { file: file.to_owned(), alteration, function: None }, flags).unwrap_or(Stamp(0))
    }

    /// The stamp for a function within code that has the stamp `outer`.
    pub fn define(&mut self, outer: Stamp, owner: String, name: String, docstring: &str) -> Stamp {
        let is_test = name.starts_with("test") || self.watch.other_test_names.contains(&name);
        let Some(Origin { file, alteration, .. }) = self.origin(outer).filter(|_| is_test).cloned() else {
            return outer;
        };
        let summary = Function::summary_of(docstring);
        let size = file.len() + owner.len() + name.len() + summary.len();
        let function = Function { file: file.clone(), owner, name, summary, alteration };
        let Some(place) = place_of(&mut self.function_places, function.clone(), size, &mut self.bytes) else {
            return outer;
        };
        if place == self.report.functions.len() {
            self.report.functions.push(function);
        }
        let flags = outer.0 & ((1 << FLAG_BITS) - 1) | TEST;
        self.stamp(Origin { file, alteration, function: Some(place) }, flags).unwrap_or(outer)
    }

    pub fn enter(&mut self, pid: Pid, frame: u32, stamp: Stamp, label: Label) {
        let Some(function) = self.origin(stamp).and_then(|origin| origin.function) else { return };
        // SymPy's runner has functions named `test` and `test_file`, inside which every test would seem a mere call.
        if label == Label::default() && stamp.0 & AMONG_TESTS == 0 {
            return;
        }
        let case_size = label.case.as_ref().map_or(0, |case| case.module.len() + case.class.len() + case.method.len());
        let size = case_size + label.node.as_ref().map_or(0, String::len);
        let place = place_of(&mut self.call_places, (function, label.clone()), size, &mut self.bytes);
        let Some(place) = place else { return };
        if place == self.report.calls.len() {
            self.report.calls.push(Calls { function, label, ..Calls::default() });
        }
        self.starts += 1;
        let calls = &mut self.report.calls[place];
        (calls.started, calls.last_start) = (calls.started + 1, self.starts);
        calls.outermost |= self.open.is_empty();
        if self.open.len() < MOST_OPEN {
            self.open.push(Open { pid, frame, calls: place });
        }
    }

    pub fn leave(&mut self, pid: Pid, frame: u32, returned: bool) {
        if let Some(place) = self.open.iter().rposition(|open| (open.pid, open.frame) == (pid, frame)) {
            self.report.calls[self.open.remove(place).calls].returned += u64::from(returned);
        }
    }

    /// The process has ended, or runs another program.
    pub fn abandon(&mut self, pid: Pid) {
        self.open.retain(|open| open.pid != pid);
    }

    /// Counts something against the process's innermost test, and against those around it that have its label.
    pub fn lapse(&mut self, pid: Pid, count: fn(&mut Calls)) {
        let all = &mut self.report.calls;
        let mut places: Vec<_> = self.open.iter().filter(|open| open.pid == pid).map(|open| open.calls).collect();
        let innermost = places.last().copied();
        places.retain(|place| innermost.is_some_and(|innermost| all[*place].label == all[innermost].label));
        places.into_iter().for_each(|place| count(&mut all[place]));
    }

    /// Whatever thread or process meets a gap, the test that is running asked for it.
    pub fn meet_gap(&mut self, gap: String) {
        match self.open.first() {
            Some(outermost) => self.report.calls[outermost.calls].gaps.insert(gap),
            None => self.report.gaps_outside.insert(gap),
        };
    }

    /// Records what a line does, and says whether it is distrusted.
    pub fn suspect(&mut self, stamp: Stamp, line: u32, act: Act) -> bool {
        let origin = self.origin(stamp).filter(|origin| origin.alteration.is_none());
        let site = origin.map_or(Site::Unknown, |origin| Site::Line(origin.file.clone(), line));
        let (distrusted, suspect) = (self.watch.distrusted.contains(&site), Suspect { site, act });
        if self.bytes <= MOST_BYTES && !self.report.suspects.contains(&suspect) {
            self.bytes += BYTES_PER_ENTRY + if let Act::Replaces(name) = &suspect.act { name.len() } else { 0 };
            self.report.suspects.insert(suspect);
        }
        distrusted
    }

    fn origin(&self, stamp: Stamp) -> Option<&Origin> {
        self.origins.get(((stamp.0 >> FLAG_BITS) as usize).checked_sub(1)?)
    }

    fn stamp(&mut self, origin: Origin, flags: u32) -> Option<Stamp> {
        let place = place_of(&mut self.origin_places, origin.clone(), origin.file.len(), &mut self.bytes)?;
        if place == self.origins.len() {
            self.origins.push(origin);
        }
        Some(Stamp((place as u32 + 1) << FLAG_BITS | flags))
    }
}
