//! A hunk, whichever reader made it.

use std::borrow::Cow;

use bstr::ByteSlice;

use super::budget::{Budget, Work};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Context,
    Removed,
    Added,
}

impl Role {
    pub fn of(marker: u8) -> Option<Self> {
        [Self::Context, Self::Removed, Self::Added].into_iter().find(|role| role.marker() == marker)
    }

    pub fn marker(self) -> u8 {
        match self {
            Self::Context => b' ',
            Self::Removed => b'-',
            Self::Added => b'+',
        }
    }
}

#[derive(Debug, Clone)]
pub struct Line<'a> {
    pub role: Role,
    /// With its line ending, if it has one.
    pub text: Cow<'a, [u8]>,
}

impl Line<'_> {
    pub fn drop_newline(&mut self) {
        if self.text.ends_with(b"\n") {
            self.text.to_mut().pop();
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Hunk<'a> {
    pub old_start: usize,
    pub new_start: usize,
    pub lines: Vec<Line<'a>>,
}

impl Hunk<'_> {
    pub fn old_lines(&self) -> Vec<&[u8]> {
        self.lines_except(Role::Added)
    }

    pub fn new_lines(&self) -> Vec<&[u8]> {
        self.lines_except(Role::Removed)
    }

    fn lines_except(&self, role: Role) -> Vec<&[u8]> {
        self.lines.iter().filter(|line| line.role != role).map(|line| &*line.text).collect()
    }

    pub fn leading_context(&self) -> usize {
        self.lines.iter().take_while(|line| line.role == Role::Context).count()
    }

    pub fn trailing_context(&self) -> usize {
        self.lines.iter().rev().take_while(|line| line.role == Role::Context).count()
    }

    pub fn changes_something(&self) -> bool {
        self.leading_context() < self.lines.len()
    }

    pub fn reversed(&self) -> Self {
        let mut lines = self.lines.clone();
        for line in &mut lines {
            line.role = match line.role {
                Role::Context => Role::Context,
                Role::Removed => Role::Added,
                Role::Added => Role::Removed,
            };
        }
        Self { old_start: self.new_start, new_start: self.old_start, lines }
    }
}

/// One side of a hunk's header, such as `12,7`.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub start: usize,
    pub count: usize,
}

impl Span {
    /// The span that `text` begins with, and what follows it.
    pub fn read(text: &[u8]) -> Option<(Self, &[u8])> {
        let (start, rest) = read_number(text)?;
        let (count, rest) = match rest.strip_prefix(b",") {
            Some(rest) => read_number(rest)?,
            None => (1, rest),
        };
        Some((Self { start, count }, rest))
    }

    /// Both spans of a well-formed `@@ -1,2 +3,4 @@` line.
    pub fn read_header(line: &[u8]) -> Option<(Self, Self)> {
        let (old, rest) = Self::read(line.strip_prefix(b"@@ -")?)?;
        let (new, rest) = Self::read(rest.strip_prefix(b" +")?)?;
        rest.starts_with(b" @@").then_some((old, new))
    }
}

/// Capped far beyond any file's length, so that sums of line numbers cannot overflow.
fn read_number(text: &[u8]) -> Option<(usize, &[u8])> {
    let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let number = digits.iter().fold(0u64, |sum, digit| (sum * 10 + u64::from(digit - b'0')).min(i32::MAX as u64));
    (!digits.is_empty()).then_some((number as usize, rest))
}

/// The lines of `content`, with their endings.
pub fn split<'a>(content: &'a [u8], budget: &Budget) -> Work<Vec<&'a [u8]>> {
    budget.bytes(content.len() + size_of::<&[u8]>() * content.find_iter("\n").count())?;
    Ok(content.lines_with_terminator().collect())
}

pub fn without_ending(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// Reads a diff a line at a time, and knows where it is.
#[derive(Debug, Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
    /// Of the next line, counted from 1.
    pub number: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text, number: 1 }
    }

    /// The next line, which is empty at the end.
    pub fn peek(&self) -> &'a [u8] {
        self.rest.lines_with_terminator().next().unwrap_or_default()
    }

    pub fn take(&mut self) -> &'a [u8] {
        let (line, rest) = self.rest.split_at(self.peek().len());
        self.rest = rest;
        self.number += usize::from(!line.is_empty());
        line
    }

    /// What was read since `earlier`.
    pub fn since(&self, earlier: Self) -> &'a [u8] {
        earlier.rest.split_at(earlier.rest.len() - self.rest.len()).0
    }
}
