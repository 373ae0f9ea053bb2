//! The files that a run saved for each answer.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use cap_std::fs::{Dir, File};
use serde_json::json;

use super::briefs::{self, Briefs};
use super::excerpt;
use super::official::{PATCH, TEST_OUTPUT};
use crate::base::{Context, Result};
use crate::judge::{Parser, traceback};
use crate::task::Outcome;

/// Of a larger file, only this much from its two ends is read for an excerpt.
const MOST_READ: u64 = 8 << 20;
const MOST_TESTS_TRIED: usize = 5;

/// A run's folder. It may be a stranger's, so no `log_dir` or link in it can bring an outside file into a report.
pub struct Evidence(Dir);

impl Evidence {
    pub fn open(folder: &Path) -> Result<Self> {
        Dir::open_ambient_dir(folder, cap_std::ambient_authority()).map(Self).context(folder.display())
    }

    /// `None` if the run saved no such file for this answer.
    pub fn file(&self, outcome: &Outcome, name: &str) -> io::Result<Option<File>> {
        let Some(folder) = &outcome.log_dir else { return Ok(None) };
        let path = Path::new(folder).join(name);
        match self.0.metadata(&path) {
            Ok(metadata) if metadata.is_file() => self.0.open(&path).map(Some),
            Ok(_) => Err(io::Error::other("it is not a regular file")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn patch(&self, outcome: &Outcome, limit: usize) -> Option<String> {
        self.excerpt(outcome, PATCH, |patch| excerpt::of_patch(patch, limit))
    }

    pub fn log(&self, outcome: &Outcome, limit: usize) -> Option<String> {
        let failing: Vec<&str> = failing_tests(outcome).collect();
        self.excerpt(outcome, TEST_OUTPUT, |log| excerpt::of_log(log, &failing, limit))
    }

    /// The name of the first failing test that has a traceback, and about `limit` bytes of that.
    pub fn first_traceback<'a>(&self, outcome: &'a Outcome, limit: usize) -> Option<(&'a str, String)> {
        let parser = parser_of(outcome)?;
        failing_tests(outcome).next()?;
        let (log, _) = read_ends(self.file(outcome, TEST_OUTPUT).ok()??).ok()?;
        let log = String::from_utf8_lossy(&log);
        let mut tests = failing_tests(outcome).take(MOST_TESTS_TRIED);
        tests.find_map(|test| Some((test, excerpt::of_log(traceback(parser, &log, test)?.as_bytes(), &[], limit))))
    }

    pub fn briefs(&self) -> Briefs {
        briefs::read(&self.0)
    }

    /// One unreadable file should not cost the whole report, so the error takes its place.
    fn excerpt(&self, outcome: &Outcome, name: &str, cut: impl Fn(&[u8]) -> String) -> Option<String> {
        let content = self.file(outcome, name).transpose()?.and_then(read_ends);
        Some(match content {
            Ok((content, 0)) => cut(&content),
            Ok((content, unread)) => format!("{}\n{}", cut(&content).trim_end(), unread_note(unread)),
            Err(error) => format!("[{name} could not be read: {error}]"),
        })
    }
}

fn unread_note(unread: u64) -> String {
    format!("[... and {unread} more bytes left out of the middle ...]\n")
}

/// The content, and how many bytes of its middle are missing.
fn read_ends(mut file: File) -> io::Result<(Vec<u8>, u64)> {
    let size = file.metadata()?.len();
    let unread = size.saturating_sub(MOST_READ);
    let mut content = vec![0; (size - unread) as usize];
    let (head, tail) = content.split_at_mut(if unread > 0 { MOST_READ / 2 } else { size } as usize);
    file.read_exact(head)?;
    if unread > 0 {
        file.seek(SeekFrom::Start(MOST_READ / 2 + unread))?;
        file.read_exact(tail)?;
    }
    Ok((content, unread))
}

pub fn parser_of(outcome: &Outcome) -> Option<Parser> {
    serde_json::from_value(json!(outcome.log_parser)).ok()
}

pub fn failing_tests(outcome: &Outcome) -> impl Iterator<Item = &str> {
    outcome.fail_to_pass.failed.iter().chain(&outcome.pass_to_pass.failed).map(String::as_str)
}
