//! Cuts a long log or patch down to the parts that a reader looks for.

use std::ops::Range;

use bstr::ByteSlice;

use crate::judge::START;

/// How many failing tests get a part of the excerpt.
const TRACEBACKS: usize = 3;
/// A cut moves at most this far to fall between lines.
const LONGEST_LINE: usize = 400;

/// About `limit` bytes of a log: the start of the test command, the first failing tests' tracebacks, and the end.
pub fn of_log(log: &[u8], failing_tests: &[&str], limit: usize) -> String {
    if log.len() <= limit {
        return log.to_str_lossy().into_owned();
    }
    let start = log.find(START).unwrap_or(0);
    let mut failures: Vec<usize> =
        failing_tests.iter().take(TRACEBACKS).filter_map(|test| traceback_of(log, test)).collect();
    if failures.is_empty() && !failing_tests.is_empty() {
        failures.extend(log[start..].find("Traceback (most recent call last)").map(|offset| start + offset));
    }
    let head = limit / 8;
    let each_failure = if failures.is_empty() { 0 } else { limit * 5 / 8 / failures.len() };
    let tail = limit - head - each_failure * failures.len();
    let mut parts = vec![start..start + head, log.len() - tail..log.len()];
    parts.extend(failures.iter().map(|&failure| failure..failure + each_failure));
    join(log, parts)
}

/// About the first `limit` bytes.
pub fn of_patch(patch: &[u8], limit: usize) -> String {
    join(patch, std::iter::once(0..limit).collect())
}

/// Where the heading of a test's traceback begins: `FAIL: name` for unittest, `___ name ___` for pytest and SymPy.
fn traceback_of(log: &[u8], test: &str) -> Option<usize> {
    let name = test.split_once("::").map_or_else(|| test.to_owned(), |(_file, name)| name.replace("::", "."));
    let headings = [format!("FAIL: {name}"), format!("ERROR: {name}"), format!("{name} _")];
    headings.iter().find_map(|heading| log.find(heading)).map(|found| line_start(log, found))
}

fn line_start(text: &[u8], position: usize) -> usize {
    if position >= text.len() {
        return text.len();
    }
    let earliest = position.saturating_sub(LONGEST_LINE);
    match text[earliest..position].rfind_byte(b'\n') {
        Some(newline) => earliest + newline + 1,
        None if earliest == 0 => 0,
        None => position,
    }
}

/// The parts in order, overlaps once, and each gap named.
fn join(text: &[u8], mut parts: Vec<Range<usize>>) -> String {
    parts.push(text.len()..text.len());
    parts.sort_by_key(|part| part.start);
    let mut excerpt = String::new();
    let mut done = 0;
    for part in parts {
        let (start, end) = (line_start(text, part.start).max(done), line_start(text, part.end));
        if start > done {
            if !excerpt.is_empty() && !excerpt.ends_with('\n') {
                excerpt.push('\n');
            }
            excerpt += &format!("[... {} bytes left out ...]\n", start - done);
        }
        done = end.max(start);
        excerpt += &text[start..done].to_str_lossy();
    }
    excerpt
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filler(word: &str) -> String {
        (0..5000).map(|line| format!("{word} {line}\n")).collect()
    }

    #[test]
    fn a_short_text_stays_whole() {
        assert_eq!(of_log(b"one\ntwo \xff", &["test"], 100), "one\ntwo \u{fffd}");
        assert_eq!(of_patch(b"-a\n+b", 100), "-a\n+b");
    }

    #[test]
    fn a_long_log_keeps_the_command_the_traceback_and_the_end() {
        for (test, heading) in [
            ("test_sum (maths.Tests)", "FAIL: test_sum (maths.Tests)"),
            ("tests/test_maths.py::Tests::test_sum[1]", "_____ Tests.test_sum[1] _____"),
            ("test_sum", "_____ maths/tests/test_all.py:test_sum _____"),
            ("a docstring that no heading has", "Traceback (most recent call last):"),
        ] {
            let (install, before, after) = (filler("install"), filler("before"), filler("after"));
            let log = format!("{install}{START}\n+ run\n{test} ... FAIL\n{before}{heading}\n1 != 2\n{after}1 failed\n");
            let excerpt = of_log(log.as_bytes(), &[test], 4000);
            assert!(excerpt.starts_with(&format!("[... {} bytes left out ...]\n{START}\n+ run\n", install.len())));
            assert!(excerpt.contains(&format!("left out ...]\n{heading}\n1 != 2\n")), "{excerpt}");
            assert!(excerpt.ends_with("after 4999\n1 failed\n"));
            assert!(excerpt.len() < 4200);
        }
    }

    #[test]
    fn every_byte_is_shown_once_or_counted_as_left_out() {
        let logs = [format!("{}FAIL: t\n{START}\nERROR: u\n", filler("x")), "y".repeat(9000) + "\n"];
        for log in logs {
            for limit in [0, 1, 500, 8000, log.len() - 1] {
                let excerpt = of_log(log.as_bytes(), &["t", "u"], limit);
                let size = |line: &str| match line.strip_prefix("[... ") {
                    Some(gap) => gap.split(' ').next().unwrap().parse().unwrap(),
                    None => line.len(),
                };
                let total: usize = excerpt.split_inclusive('\n').map(size).sum();
                // A cut inside a line adds a newline of its own.
                assert!((log.len()..=log.len() + 1).contains(&total), "{total} of {} at {limit}", log.len());
                assert!(excerpt.len() < limit + 3 * LONGEST_LINE);
            }
        }
    }
}
