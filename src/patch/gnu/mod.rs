//! `patch --batch --forward --fuzz=5 -p1`, as GNU patch 2.7.6 runs it: file by file, keeping whatever worked.

mod header;
mod output;
mod place;
mod reader;
mod target;

use super::Rejection;
use super::budget::{Work, attempt};
use super::hunk::{self, Cursor, Hunk};
use super::rejection::{SEARCH_LIMIT, shown};
use super::workdir::Workdir;
use crate::tree::{File, Kind};
use header::{Claim, Format, Header};
use output::{Output, Write};
use place::{Editor, Placement};
use reader::{Reader, Titled};
use target::Target;

#[derive(Default)]
pub struct Report {
    /// The first thing that made the exit status other than 0.
    pub failure: Option<Rejection>,
    /// There was binary data, which only git can apply.
    pub met_binary: bool,
    pub warnings: Vec<String>,
}

/// What a section's hunks made of a file.
#[derive(Default)]
struct Edited {
    /// None if the section was skipped.
    content: Option<Vec<u8>>,
    applied_any: bool,
    /// Some hunk was not exactly where it said, which earns a backup.
    inexact: bool,
    rejects: Vec<u8>,
}

struct Run<'w, 'a> {
    output: Output<'w, 'a>,
    report: Report,
}

pub fn apply(workdir: &mut Workdir, diff: &[u8]) -> Work<Report> {
    let mut run = Run { output: Output::new(workdir), report: Report::default() };
    if let Err(fatal) = attempt(run.all_sections(diff))? {
        run.fail(fatal);
        // It still writes the files that were waiting, but deletes none.
        attempt(run.output.flush())?.ok();
    }
    Ok(run.report)
}

impl Run<'_, '_> {
    fn fail(&mut self, rejection: Rejection) {
        self.report.failure.get_or_insert(rejection);
    }

    fn warn(&mut self, path: &[u8], warning: &str) {
        self.report.warnings.push(format!("{}: {warning}", shown(path)));
    }

    fn all_sections(&mut self, diff: &[u8]) -> Work<()> {
        let (mut cursor, mut is_first) = (Cursor::new(diff), true);
        loop {
            let search = Header::find(&mut cursor);
            if let Some(at) = search.skipped_hunk {
                if is_first && search.header.is_none() {
                    let rejection = search.name.map(|name| Rejection::bad_header(at).in_file(&name).in_hunk(1));
                    return Err(rejection.unwrap_or_else(Rejection::no_diff).into());
                }
                self.report.warnings.push(format!("the hunk at line {} of the patch was ignored", at.number));
            }
            match search.header {
                Some(header) if header.format == Format::Commands => {
                    let problem = "these lines have no `@@` header, and read as ed commands; send a unified diff";
                    return Err(Rejection::of(&search.name.unwrap_or(header.written), problem).into());
                }
                Some(header) => self.section(header, &mut cursor)?,
                None if is_first && !diff.is_empty() => return Err(Rejection::no_diff().into()),
                None => return self.output.finish(),
            }
            is_first = false;
        }
    }

    fn section(&mut self, mut header: Header, cursor: &mut Cursor) -> Work<()> {
        let mut hunks = Vec::new();
        let mut reader = Reader::new(cursor, &header);
        let malformed = loop {
            match reader.next_hunk() {
                Ok(Some(hunk)) => hunks.push(hunk),
                end => break end.err(),
            }
        };
        if header.format == Format::Context
            && hunks.first().is_some_and(|(hunk, _)| hunk.new_start == 1 && hunk.new_lines().is_empty())
        {
            header.new.claim_no_lines();
        }
        let target = attempt(target::choose(&header, &mut self.output))?;
        if let Some(rejection) = malformed {
            let path = header.new.name.path.as_ref().or(header.old.name.path.as_ref()).unwrap_or(&header.written);
            return Err(rejection.in_file(path).in_hunk(hunks.len() + 1).into());
        }
        let mut target = match target {
            Ok(target) => target,
            Err(rejection) => {
                self.fail(rejection);
                return Ok(());
            }
        };
        if !header.is_git {
            self.output.flush()?;
        }
        if header.format == Format::Binary {
            self.report.met_binary = true;
            target.refusal = Some(Rejection::of(&target.to, "GNU patch cannot apply binary data"));
        }
        if header.is_binary_stub && hunks.is_empty() {
            self.warn(
                &target.to,
                "the patch has no data for this binary file, so a new one is empty and an old one stays",
            );
        }
        let edited = self.edit(&header, &target, &hunks)?;
        self.save(&header, target, edited)
    }

    fn edit(&mut self, header: &Header, target: &Target, hunks: &[Titled]) -> Work<Edited> {
        let budget = self.output.workdir.budget.clone();
        let input = target.file.as_ref().map(|file| &*file.content).unwrap_or_default();
        let mut editor = Editor::new(hunk::split(input, &budget)?, &budget);
        let (mut edited, mut refusal) = (Edited::default(), target.refusal.clone());
        for ((hunk, title), number) in hunks.iter().zip(1..) {
            let placement = if refusal.is_some() { Placement::Nowhere } else { editor.locate(hunk, number == 1)? };
            match placement {
                Placement::At { line: 1, .. } if header.old.claim == Claim::Absent && !input.is_empty() => {}
                Placement::At { line, fuzz } if editor.apply(hunk, line) => {
                    edited.applied_any = true;
                    edited.inexact |= fuzz > 0 || editor.drift != 0;
                    if fuzz > 0 {
                        self.warn(&target.to, &format!("hunk {number} was placed at line {line} with fuzz {fuzz}"));
                    }
                    continue;
                }
                // With fuzz, that is too weak a sign to pass on.
                Placement::AlreadyApplied { fuzz: 1.. } => {
                    budget.steps(editor.input.len().saturating_mul(hunk.lines.len()).min(SEARCH_LIMIT))?;
                    refusal = Some(Rejection::mismatch(hunk, &editor.input).in_file(&target.from).in_hunk(number));
                }
                Placement::AlreadyApplied { .. } => {
                    let problem =
                        "the file has the hunk's new lines and not its old ones: it is reversed, or applied already";
                    refusal = Some(Rejection::of(&target.from, problem).in_hunk(number));
                }
                Placement::At { .. } | Placement::Nowhere => {}
            }
            if refusal.is_none() && self.report.failure.is_none() {
                self.fail(Rejection::mismatch(hunk, &editor.input).in_file(&target.from).in_hunk(number));
            }
            edited.inexact = true;
            write_reject(&mut edited.rejects, hunk, title, editor.growth);
        }
        match refusal {
            Some(rejection) => self.fail(rejection),
            None => edited.content = Some(editor.finish()),
        }
        Ok(edited)
    }

    fn save(&mut self, header: &Header, target: Target, edited: Edited) -> Work<()> {
        let (backup, deletes) = (edited.inexact, header.new.claim == Claim::Absent);
        match edited.content {
            None => {}
            Some(content) if content.is_empty() && (deletes || target.is_symlink) => {
                self.output.delete_later(target.to.clone(), backup);
            }
            Some(content) => {
                if deletes {
                    self.fail(Rejection::of(&target.to, "the patch deletes the file, but not all of its lines"));
                }
                let new_mode = header.new.mode.filter(|mode| Some(*mode) != header.old.mode);
                let kind = match (new_mode, &target.file) {
                    _ if target.is_symlink => Kind::Symlink,
                    (Some(mode), _) if mode & 0o100 != 0 => Kind::Executable,
                    (None, Some(file)) => file.kind,
                    _ => Kind::File,
                };
                let changes = edited.applied_any || new_mode.is_some() || header.is_copy() || header.is_rename();
                let file = changes.then(|| File { kind, content: content.into() });
                let write = Write { path: target.to.clone(), file, backup };
                if header.is_git && header.old.claim != Claim::Absent {
                    self.output.write_later(write);
                } else {
                    self.output.write_now(write)?;
                }
                if header.is_rename() {
                    self.output.delete_later(target.from, backup);
                }
            }
        }
        if edited.rejects.is_empty() {
            return Ok(());
        }
        let mut text = Vec::new();
        for (marker, name) in [(b"--- ", &header.old.name), (b"+++ ", &header.new.name)] {
            let path = name.path.as_ref().map_or(b"/dev/null".as_slice(), |path| path.as_slice());
            text.extend([marker, path, name.stamp.as_slice(), b"\n"].concat());
        }
        self.output.save_rejects(&target.to, &[text, edited.rejects].concat())
    }
}

fn write_reject(out: &mut Vec<u8>, hunk: &Hunk, title: &[u8], growth: i64) {
    let span = |start: usize, count: usize| match (start as i64 + growth, count) {
        (start, 0) => format!("{},0", start - 1),
        (start, 1) => start.to_string(),
        (start, count) => format!("{start},{count}"),
    };
    let (old, new) = (span(hunk.old_start, hunk.old_lines().len()), span(hunk.new_start, hunk.new_lines().len()));
    out.extend([format!("@@ -{old} +{new} @@").as_bytes(), title, b"\n"].concat());
    for line in place::removals_first(hunk) {
        out.push(line.role.marker());
        out.extend_from_slice(&line.text);
    }
}
