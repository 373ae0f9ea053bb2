//! Where GNU patch puts a hunk: it reads the file once from the top, and gives up context lines until some place fits.

use crate::patch::budget::{Budget, Work};
use crate::patch::hunk::{Hunk, Line, Role};

/// `--fuzz=5`
const MOST_FUZZ: usize = 5;

pub enum Placement {
    At {
        line: i64,
        fuzz: usize,
    },
    /// The hunk's result is there, so `--forward` skips the file.
    AlreadyApplied {
        fuzz: usize,
    },
    Nowhere,
}

/// Lines are counted from 1. Numbers are signed, as a guess may lie before the file.
pub struct Editor<'a> {
    pub input: Vec<&'a [u8]>,
    output: Vec<u8>,
    /// How many lines of the input have been copied or dropped.
    consumed: i64,
    /// How far from its stated line the last hunk was found.
    pub drift: i64,
    /// Lines added so far, less lines removed.
    pub growth: i64,
    budget: &'a Budget,
}

impl<'a> Editor<'a> {
    pub fn new(input: Vec<&'a [u8]>, budget: &'a Budget) -> Self {
        Self { input, output: Vec::new(), consumed: 0, drift: 0, growth: 0, budget }
    }

    pub fn locate(&mut self, hunk: &Hunk, is_first: bool) -> Work<Placement> {
        let reversed = is_first.then(|| hunk.reversed());
        for fuzz in 0..=MOST_FUZZ.min(hunk.leading_context().max(hunk.trailing_context())) {
            if let Some(line) = self.search(hunk, fuzz as i64)? {
                self.drift = line - hunk.old_start as i64;
                return Ok(Placement::At { line, fuzz });
            }
            if let Some(reversed) = &reversed
                && self.search(reversed, fuzz as i64)?.is_some()
            {
                return Ok(Placement::AlreadyApplied { fuzz });
            }
        }
        Ok(Placement::Nowhere)
    }

    fn search(&self, hunk: &Hunk, fuzz: i64) -> Work<Option<i64>> {
        let old = hunk.old_lines();
        let guess = hunk.old_start as i64 + self.drift;
        if old.is_empty() {
            return Ok((guess != 0).then_some(guess));
        }
        // Fuzz comes off the longer context first. Until it reaches the shorter, that one means the file's edge.
        let (leading, trailing) = (hunk.leading_context() as i64, hunk.trailing_context() as i64);
        let kept = leading.max(trailing) - fuzz;
        let (skip_top, skip_bottom) = (leading - kept, trailing - kept);
        let flush_with_end = self.input.len() as i64 - old.len() as i64 + 1;
        let (lowest, highest) = (self.consumed + 1, flush_with_end + skip_bottom);
        let fits = |line: i64| self.fits(&old, line, skip_top.max(0) as usize, skip_bottom.max(0) as usize);

        if skip_top < 0 && hunk.old_start <= 1 {
            return Ok((self.consumed <= leading && highest >= 1 && fits(1)?).then_some(1));
        }
        if skip_bottom < 0 {
            return Ok((flush_with_end >= lowest && fits(flush_with_end)?).then_some(flush_with_end));
        }
        let (ahead, behind) = (highest - guess, guess - lowest);
        let nearest = if ahead < 0 { -ahead } else { behind.min(0) };

        for distance in nearest..=ahead.max(behind) {
            for (line, is_within) in [(guess + distance, distance <= ahead), (guess - distance, distance <= behind)] {
                if is_within && fits(line)? {
                    return Ok((line != 0).then_some(line));
                }
            }
        }
        Ok(None)
    }

    fn fits(&self, old: &[&[u8]], line: i64, skip_top: usize, skip_bottom: usize) -> Work<bool> {
        self.budget.steps(1)?;
        for (index, wanted) in old.iter().enumerate().take(old.len() - skip_bottom).skip(skip_top) {
            let found = usize::try_from(line - 1 + index as i64).ok().and_then(|index| self.input.get(index));
            if !self.budget.equal(wanted, found.copied().unwrap_or_default())? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Makes the hunk's changes; its context stays as the file has it. Fails if they lie before an earlier hunk's.
    pub fn apply(&mut self, hunk: &Hunk, line: i64) -> bool {
        let mut before = line - 1;
        let end = before + hunk.old_lines().len() as i64;
        for line in removals_first(hunk) {
            if line.role != Role::Context && !self.copy_through(before) {
                return false;
            }
            match line.role {
                Role::Context => before += 1,
                Role::Removed => (before, self.consumed) = (before + 1, self.consumed + 1),
                Role::Added if before < end => self.output.extend_from_slice(&line.text),
                Role::Added => self.push_line(&line.text),
            }
        }
        self.growth += hunk.new_lines().len() as i64 - hunk.old_lines().len() as i64;
        true
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.copy_through(self.input.len() as i64);
        self.output
    }

    fn copy_through(&mut self, last: i64) -> bool {
        if last < self.consumed {
            return false;
        }
        for index in self.consumed..last.min(self.input.len() as i64) {
            self.push_line(self.input.get(index as usize).copied().unwrap_or_default());
        }
        self.consumed = last;
        true
    }

    fn push_line(&mut self, text: &[u8]) {
        if self.output.last().is_some_and(|last| *last != b'\n') {
            self.output.push(b'\n');
        }
        self.output.extend_from_slice(text);
    }
}

/// The hunk's lines, with the removals of each run of changes before its additions.
pub fn removals_first<'h>(hunk: &'h Hunk) -> Vec<&'h Line<'h>> {
    let mut lines: Vec<_> = hunk.lines.iter().collect();
    for run in lines.split_mut(|line| line.role == Role::Context) {
        run.sort_by_key(|line| line.role == Role::Added);
    }
    lines
}
