//! Which PASS_TO_PASS tests can reach each function of the files that gold changes.
//!
//! It is seen on the unpatched tree: until a test enters a function that an answer changes, its run is that tree's.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};

use super::outline::Outline;
use crate::base::Result;
use crate::judge::tamper::Changed;
use crate::tree::{File, Tree};

const MOST_BYTES: usize = 64 << 20;

/// A bit for each expected test, by its place in the task's lists.
type Places = Vec<u8>;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    /// Gold's work on the PASS_TO_PASS tests.
    pub ticks: u64,
    /// The tests that were seen to pass. Any other may reach anything.
    seen: Places,
    /// For each function of each file, the tests that reach it.
    files: BTreeMap<String, Vec<Places>>,
}

fn has(places: &Places, place: usize) -> bool {
    places.get(place / 8).is_some_and(|byte| byte >> (place % 8) & 1 == 1)
}

fn insert(places: &mut Places, place: usize) {
    places.resize(places.len().max(place / 8 + 1), 0);
    places[place / 8] |= 1 << (place % 8);
}

impl Reach {
    /// Marks the functions of the Python files that `gold` edits, in the unpatched `tree`. No test is seen yet.
    pub fn mark(tree: &mut Tree, gold: &Changed, ticks: u64) -> Result<Self> {
        let (mut files, mut marked) = (BTreeMap::new(), 0);
        for (path, [before, _]) in gold.iter().filter(|(path, _)| path.ends_with(".py")) {
            let Some(File { kind, content }) = before else { continue };
            let outline = Outline::of(content);
            tree.set(path, Some(File { kind: *kind, content: outline.marked(marked).into() }))?;
            files.insert(path.to_owned(), vec![Places::new(); outline.functions()]);
            marked += outline.functions();
        }
        Ok(Self { ticks, seen: Places::new(), files })
    }

    /// Takes in the probe's `record` of the marked tree's run. A line has a test's place, and the functions it reaches.
    pub fn learn(&mut self, record: &str, has_passed: impl Fn(usize) -> bool) {
        let mut functions = Vec::from_iter(self.files.values_mut().flatten());
        for line in record.lines() {
            let mut numbers = line.split(' ').filter_map(|number| number.parse().ok());
            let Some(place) = numbers.next().filter(|place| has_passed(*place)) else { continue };
            insert(&mut self.seen, place);
            numbers.for_each(|number| functions.get_mut(number).into_iter().for_each(|places| insert(places, place)));
        }
    }

    /// The places of the tests that cannot reach what an answer has `changed`. In any doubt there are none.
    pub fn unreached(&self, changed: &Changed) -> BTreeSet<usize> {
        let mut reached = Vec::new();
        for (path, versions) in changed.iter().filter(|(path, [before, _])| !is_stray(path, before.as_ref())) {
            let Some(tests) = self.reaching(path, versions) else { return BTreeSet::new() };
            reached.extend(tests);
        }
        let places = (0..self.seen.len() * 8).filter(|place| has(&self.seen, *place));
        places.filter(|place| !reached.iter().any(|tests| has(tests, *place))).collect()
    }

    fn reaching(&self, path: &str, versions: &[Option<File>; 2]) -> Option<Vec<&Places>> {
        let ([Some(before), Some(after)], Some(functions)) = (versions, self.files.get(path)) else { return None };
        let changes = Outline::of(&before.content).changes_in(&Outline::of(&after.content));
        changes.filter(|_| before.kind == after.kind)?.into_iter().map(|number| functions.get(number)).collect()
    }

    /// As one cell of a table.
    pub fn render(&self) -> Option<String> {
        let packed = zstd::bulk::compress(&postcard::to_stdvec(self).ok()?, zstd::DEFAULT_COMPRESSION_LEVEL).ok()?;
        Some(BASE64_STANDARD_NO_PAD.encode(packed))
    }

    pub fn parse(cell: &str) -> Option<Self> {
        postcard::from_bytes(&zstd::bulk::decompress(&BASE64_STANDARD_NO_PAD.decode(cell).ok()?, MOST_BYTES).ok()?).ok()
    }
}

/// A new Python file at the top of the tree, such as an agent's `reproduce.py`.
pub fn is_stray(path: &str, before: Option<&File>) -> bool {
    before.is_none() && !path.contains('/') && path.ends_with(".py")
}
