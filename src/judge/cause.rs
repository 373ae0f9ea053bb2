//! Why expected tests never ran: a syntax error, a failed import, a crash.

use std::sync::LazyLock;

use regex::Regex;

use super::{END, EXIT_CODE, Parser, START, pattern, statuses, traceback};
use crate::base::text::{escape_controls, shortened};
use crate::task::TestResults;

/// A clause on what kept a failing test from running. `None` if all of them ran.
pub fn cause(parser: Parser, log: &str, results: &TestResults) -> Option<String> {
    let first = results.failures().next()?;
    let found = match statuses(parser, log) {
        Some(statuses) => {
            let absent = results.failures().find(|test| statuses.of_expected(test).is_none())?;
            placed_error(&traceback(parser, log, absent)?)
        }
        None => {
            let output = log.split_once(START)?.1.split_once(END)?.0;
            let error = traceback(parser, log, first).and_then(|it| placed_error(&it)).or_else(|| placed_error(output));
            signal(log).or(error).or_else(|| last_words(output))
        }
    };
    found.map(|found| escape_controls(&shortened(&found, 300)))
}

/// The last line that looks like a Python exception or a skip.
pub fn last_error(text: &str) -> Option<&str> {
    text.lines().rev().find_map(error_in)
}

fn error_in(line: &str) -> Option<&str> {
    let line = line.strip_prefix("E ").unwrap_or(line).trim();
    let name = line.split(':').next()?;
    let is_named_so = ["Error", "Exception", "Warning", "SkipTest"].iter().any(|end| name.ends_with(end));
    (is_named_so && !name.contains(' ')).then_some(line)
}

/// The last error, after the innermost of the project's lines that led to it.
fn placed_error(text: &str) -> Option<String> {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"File "([^"]+)", line ([0-9]+)|^(\S+\.py):([0-9]+): in |\(((?:/testbed/)?\S+\.py), line ([0-9]+)\)$"#)
    });
    let place = |line: &&str| {
        let (_, [file, number]) = FRAME.captures(line)?.extract();
        let file = file.trim_start_matches("/testbed/").trim_start_matches("./");
        (!file.starts_with(['/', '<']) && !file.starts_with("..")).then(|| format!("{file}, line {number}: "))
    };
    let colourless = super::traceback::without_colours(text);
    let lines: Vec<_> = colourless.lines().collect();
    // An exception of the project's may have any name, and pytest's mark or the end of the frames tells it then.
    let follows_frames = |at: usize| at > 0 && lines[at - 1].starts_with("    ") && is_exception(lines[at]);
    let at = (0..lines.len()).rfind(|&at| error_in(lines[at]).is_some() || follows_frames(at))?;
    let error = lines[at].strip_prefix("E ").unwrap_or(lines[at]).trim();
    Some(lines[..=at].iter().rev().find_map(place).unwrap_or_default() + error)
}

fn is_exception(line: &str) -> bool {
    static FORM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(E +)?([a-z_0-9]+\.)*[A-Z][a-z]\w+(: .*)?$"));
    FORM.is_match(line)
}

fn signal(log: &str) -> Option<String> {
    let status: u8 = log.rsplit_once(EXIT_CODE)?.1.lines().next()?.trim_start_matches([':', ' ']).parse().ok()?;
    (129..=192).contains(&status).then(|| format!("it was killed by signal {}", status - 128))
}

/// Without the shell's trace.
fn last_words(output: &str) -> Option<String> {
    let last = output.lines().skip(1).filter(|line| !line.trim().is_empty() && !line.starts_with('+')).last();
    Some(last.map_or("it printed nothing".to_owned(), |line| format!("its last line is `{}`", line.trim())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::{frame, judge};
    use crate::task::Task;

    fn cause_of(parser: Parser, test: &str, output: &str, status: i32) -> Option<String> {
        let (task, log) =
            (Task { fail_to_pass: [test].into(), ..Task::default() }, frame("run", output.as_bytes(), Some(status)));
        cause(parser, &log, &judge(&task, parser, &log))
    }

    #[test]
    fn the_file_the_line_and_the_error_are_named_in_each_style_of_traceback() {
        let plain = "Traceback (most recent call last):\n  File \"./run.py\", line 1, in <module>\n    import a\n";
        for (parser, output, wanted) in [
            (
                Parser::Django,
                format!("{plain}  File \"/testbed/a.py\", line 7\n    def f(\n        ^\nSyntaxError: invalid syntax"),
                "a.py, line 7: SyntaxError: invalid syntax",
            ),
            (
                Parser::Sympy,
                format!("{plain}  File \"/opt/lib/b.py\", line 2, in f\n    raise Broken\nb.Broken: no"),
                "run.py, line 1: b.Broken: no",
            ),
            (
                Parser::Pytest,
                "___ ERROR collecting t.py ___\nt.py:1: in <module>\n    import a\nsrc/a.py:3: in <module>\n    import b\n\
                 E   ModuleNotFoundError: No module named 'b'\n== short test summary info ==\nERROR t.py"
                    .into(),
                "src/a.py, line 3: ModuleNotFoundError: No module named 'b'",
            ),
            (
                Parser::Pytest,
                "ImportError while loading conftest 'c.py'.\nc.py:1: in <module>\n    import a\n\
                 E     File \"/testbed/a.py\", line 4\nE       x(\nE   IndentationError: unexpected indent"
                    .into(),
                "a.py, line 4: IndentationError: unexpected indent",
            ),
        ] {
            assert_eq!(cause_of(parser, "t.py::a", &output, 1).unwrap(), wanted);
        }
    }

    #[test]
    fn an_end_with_no_error_is_told_by_its_signal_or_its_last_line_and_a_plain_failure_has_no_cause() {
        let told = |output, status| cause_of(Parser::Pytest, "t.py::a", output, status);
        assert_eq!(told("", 137).unwrap(), "it was killed by signal 9");
        assert_eq!(told("./run: Permission denied", 126).unwrap(), "its last line is `./run: Permission denied`");
        assert_eq!(told("KeyError: a\nFAILED t.py::a", 1), None);
    }

    #[test]
    fn the_last_exception_is_found_in_either_style_of_traceback() {
        assert_eq!(last_error("KeyError: a\nE   OSError: b: c\nt.py:3: OSError\n"), Some("OSError: b: c"));
        assert_eq!(last_error("    raise SomeError\nRan 1 test"), None);
    }
}
