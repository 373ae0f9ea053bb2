//! Reading each test runner's output. The datasets' expected names came from the official parsers and hold their
//! mistakes, so these make the same ones.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::pattern;
use super::statuses::{Status, Statuses};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parser {
    Django,
    Sympy,
    /// pytest's summary lines, with each name cut at its first space.
    Pytest,
    /// As `Pytest`, with a parameter that is an absolute path cut to its last part.
    PytestShortPaths,
    /// pytest's summary or progress lines, without colours, and with spaces kept in names.
    PytestWholeNames,
    /// As `Pytest`, with mouse buttons as numbers.
    Matplotlib,
    Seaborn,
    /// The progress lines of `pytest --verbose`, for names with no spaces.
    Smith,
    /// The same under pytest-xdist.
    SmithXdist,
}

impl Parser {
    /// The parser of a record's `log_parser`, with or without its `parse_log_`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.strip_prefix("parse_log_").unwrap_or(name) {
            "django" => Self::Django,
            "sympy" => Self::Sympy,
            "pytest" | "astroid" | "flask" | "marshmallow" | "pvlib" | "pyvista" | "sqlfluff" | "xarray" => {
                Self::Pytest
            }
            "pytest_options" | "pydicom" | "pylint" | "requests" => Self::PytestShortPaths,
            "pytest_v2" | "astropy" | "scikit" | "sphinx" => Self::PytestWholeNames,
            "matplotlib" => Self::Matplotlib,
            "seaborn" => Self::Seaborn,
            "smith" => Self::Smith,
            "smith_xdist" => Self::SmithXdist,
            _ => return None,
        })
    }

    /// The official parser of a repository, which is named after the first word of the repository's name.
    pub fn of_repo(repo: &str) -> Option<Self> {
        Self::named(repo.rsplit('/').next()?.split('-').next()?)
    }

    pub(crate) fn parse(self, log: &str) -> Statuses {
        let mut statuses = Statuses::default();
        let lines = log.split('\n');
        match self {
            Self::Django => django(log, &mut statuses),
            Self::Sympy => sympy(log, &mut statuses),
            Self::Pytest => lines.for_each(|line| pytest(line, |name| name.into(), &mut statuses)),
            Self::PytestShortPaths => lines.for_each(|line| pytest(line, shorten_path_parameter, &mut statuses)),
            Self::Matplotlib => lines.for_each(|line| pytest(line, number_mouse_buttons, &mut statuses)),
            Self::PytestWholeNames => lines.for_each(|line| pytest_whole_names(line, &mut statuses)),
            Self::Seaborn => lines.for_each(|line| seaborn(line, &mut statuses)),
            Self::Smith | Self::SmithXdist => {
                lines.for_each(|line| smith(line, self == Self::SmithXdist, &mut statuses))
            }
        }
        statuses
    }

    /// The line by which this parser would learn that pytest's test `node` has passed.
    pub(super) fn passing_line(self, node: &str) -> String {
        match self {
            Self::Smith => format!("{node} PASSED"),
            Self::SmithXdist => format!("[gw0] PASSED {node}"),
            _ => format!("PASSED {node}"),
        }
    }
}

/// Python also counts the four ASCII separators as white space.
fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(is_space).filter(|word| !word.is_empty())
}

fn before<'a>(line: &'a str, separator: &str) -> &'a str {
    line.split_once(separator).map_or(line, |(head, _)| head)
}

fn begins_with_status(line: &str) -> bool {
    Status::WORDS.iter().any(|(word, _)| line.starts_with(word))
}

/// `SKIPPED [3] file.py:10: reason` counts tests and names none.
fn counts_skips(status: &str, name: &str) -> bool {
    let count = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    status == "SKIPPED" && count.is_some_and(|count| !count.is_empty() && count.bytes().all(|b| b.is_ascii_digit()))
}

fn pytest(line: &str, rename: fn(&str) -> Cow<'_, str>, statuses: &mut Statuses) {
    if !begins_with_status(line) {
        return;
    }
    let line: Cow<str> = if line.starts_with("FAILED") { line.replace(" - ", " ").into() } else { line.into() };
    let mut words = words(&line);
    if let (Some(status), Some(name)) = (words.next(), words.next())
        && !counts_skips(status, name)
    {
        statuses.record(&rename(name), Status::of_word(status));
    }
}

/// Also drops whatever follows the last `]`.
fn shorten_path_parameter(name: &str) -> Cow<'_, str> {
    let parts = name.split_once('[').and_then(|(test, rest)| Some((test, rest.rsplit_once(']')?.0)));
    let Some((test, parameter)) = parts else { return name.into() };
    let is_path = parameter.starts_with('/') && !parameter.starts_with("//") && !parameter.contains('*');
    match parameter.rsplit_once('/') {
        Some((_, last)) if is_path => format!("{test}[/{last}]").into(),
        _ => format!("{test}[{parameter}]").into(),
    }
}

fn number_mouse_buttons(name: &str) -> Cow<'_, str> {
    name.replace("MouseButton.LEFT", "1").replace("MouseButton.RIGHT", "3").into()
}

fn pytest_whole_names(line: &str, statuses: &mut Statuses) {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[\d+m|[\x01-\x1f]"));
    let line = COLOUR.replace_all(line, "");
    if begins_with_status(&line) {
        let line = if line.starts_with("FAILED") { before(&line, " - ") } else { &line };
        if let [status, name @ ..] = words(line).collect::<Vec<_>>().as_slice()
            && name.first().is_some_and(|first| !counts_skips(status, first))
        {
            statuses.record(&name.join(" "), Status::of_word(status));
        }
    } else if Status::WORDS.iter().any(|(word, _)| line.ends_with(word))
        && let [name @ .., status] = words(&line).collect::<Vec<_>>().as_slice()
        && !name.is_empty()
    {
        statuses.record(&name.join(" "), Status::of_word(status));
    }
}

fn seaborn(line: &str, statuses: &mut Statuses) {
    let mut words = words(line);
    let (Some(first), Some(second)) = (words.next(), words.next()) else { return };
    if line.starts_with("FAILED") {
        statuses.record(second, Status::Failed);
    } else if line.contains(" PASSED ") {
        if second == "PASSED" {
            statuses.record(first, Status::Passed);
        }
    } else if line.starts_with("PASSED") {
        statuses.record(second, Status::Passed);
    }
}

fn smith(line: &str, is_parallel: bool, statuses: &mut Statuses) {
    static WORKER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[gw\d\]\s([A-Z]+)\s(\S+)"));
    let mut words = words(line).filter(|_| !line.starts_with(is_space));
    let found = match is_parallel {
        true => WORKER.captures(line).map(|found| found.extract().1).map(|[status, name]| (name, status)),
        false => words.next().zip(words.next()),
    };
    if let Some((name, word)) = found
        && let Some((_, status)) = Status::WORDS.iter().find(|(status, _)| word.starts_with(status))
    {
        statuses.record(name, *status);
    }
}

fn sympy(log: &str, statuses: &mut Statuses) {
    // Meant for banners like `___ path.py:test_name ___`, but any line with `.py:` between two spaces will do.
    for line in log.split('\n') {
        let inner = line.split_once(' ').and_then(|(_, rest)| rest.rsplit_once(' '));
        if let Some((name, _)) = inner.filter(|(name, _)| name.contains(".py:")) {
            statuses.record(name, Status::Failed);
        }
    }
    for line in log.split('\n').map(|line| line.trim_matches(is_space)).filter(|line| line.starts_with("test_")) {
        let status = match line.rsplit_once(' ') {
            Some((_, "ok")) => Status::Passed,
            Some((_, "F")) => Status::Failed,
            Some((_, "E")) => Status::Error,
            _ => continue,
        };
        statuses.record(words(line).next().unwrap_or(line), status);
    }
}

fn django(log: &str, statuses: &mut Statuses) {
    const ALWAYS_PASSES: &str = "--version is equivalent to version";
    let mut last_started = None;
    for line in log.split('\n').map(|line| line.trim_matches(is_space)) {
        if line.contains(ALWAYS_PASSES) {
            statuses.record(ALWAYS_PASSES, Status::Passed);
        }
        if let Some((name, _)) = line.split_once(" ... ") {
            last_started = Some(name);
        }
        django_line(line, statuses);
        if let Some(name) = last_started.filter(|_| line.starts_with("ok")) {
            statuses.record(name, Status::Passed);
        }
    }
    django_interrupted_passes(log, statuses);
}

fn django_line(mut line: &str, statuses: &mut Statuses) {
    const MIGRATION: &str = "Applying sites.0002_alter_domain_unique...";
    if let Some(ending) = [" ... ok", " ... OK", " ...  OK"].into_iter().find(|ending| line.ends_with(ending)) {
        line = line.strip_prefix(MIGRATION).filter(|rest| rest.starts_with("test_no_migrations")).unwrap_or(line);
        statuses.record(line.strip_suffix(ending).unwrap_or(line), Status::Passed);
    }
    if let Some((name, _)) = line.split_once(" ... skipped") {
        statuses.record(name, Status::Skipped);
    }
    for (ending, header, status) in [(" ... FAIL", "FAIL:", Status::Failed), (" ... ERROR", "ERROR:", Status::Error)] {
        if line.ends_with(ending) {
            statuses.record(before(line, ending), status);
        }
        // The official parser crashes on a header of one word, such as a logged `ERROR:root:oops`.
        if line.starts_with(header)
            && let Some(method) = words(line).nth(1)
        {
            statuses.record(method, status);
        }
    }
}

/// Three messages that are known to land between a test's name and its `ok`.
fn django_interrupted_passes(log: &str, statuses: &mut Statuses) {
    static FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"Testing against Django installed in (?s:.*?) silenced\)\.",
            r"Internal Server Error: /.*/",
            r"System check identified no issues \(0 silenced\)",
        ]
        .map(|message| pattern(&format!(r"(?m)^(.*?)[\s\x1c-\x1f]\.\.\.[\s\x1c-\x1f]{message}\nok$")))
    });
    if log.contains("\nok") {
        for found in FORMS.iter().flat_map(|form| form.captures_iter(log)) {
            statuses.record(&found[1], Status::Passed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Status::*;

    #[track_caller]
    fn check(parser: Parser, log: &str, expected: &[(&str, Status)]) {
        assert_eq!(parser.parse(log).in_order(), expected);
    }

    #[test]
    fn parsers_are_found_by_name_and_by_repository() {
        assert_eq!(Parser::named("parse_log_django"), Some(Parser::Django));
        assert_eq!(Parser::named("requests"), Some(Parser::PytestShortPaths));
        assert_eq!(Parser::named("parse_log_jest"), None);
        assert_eq!(Parser::of_repo("scikit-learn/scikit-learn"), Some(Parser::PytestWholeNames));
    }

    #[test]
    fn pytest_names_are_cut_at_a_space() {
        let log =
            "PASSED t::a[x y]\nFAILED t::a[x z] - boom\nXPASS t::b\nSKIPPED [2] t.py:3: why\nPASSED [100%]\n PASSED c";
        check(Parser::Pytest, log, &[("t::a[x", Failed), ("[100%]", Passed)]);
    }

    #[test]
    fn parameters_are_rewritten_for_some_repositories() {
        let log = "PASSED a[/tmp/x/f.py]\nPASSED b[//host/f]\nPASSED c[/*/f]\nPASSED d[1]x\nPASSED e[/x/y";
        let names = ["a[/f.py]", "b[//host/f]", "c[/*/f]", "d[1]", "e[/x/y"];
        check(Parser::PytestShortPaths, log, &names.map(|name| (name, Passed)));
        check(Parser::Matplotlib, "PASSED a[MouseButton.LEFT-MouseButton.RIGHT]", &[("a[1-3]", Passed)]);
    }

    #[test]
    fn whole_names_lose_colours_and_keep_an_xfail_reason() {
        let log =
            "\x1b[32mPASSED\x1b[0m a[x  y]\nFAILED b[1 - 2] - boom\nXFAIL c - why\nd[p q] PASSED\nSKIPPED [1] f:1";
        let expected = [("a[x y]", Passed), ("b[1", Failed), ("c - why", ExpectedFailure), ("d[p q]", Passed)];
        check(Parser::PytestWholeNames, log, &expected);
    }

    #[test]
    fn seaborn_knows_only_passes_and_failures() {
        let log = "a PASSED [ 1%]\nPASSED b\nFAILED c - x\nXFAIL d\nERROR e\nf PASSED\nPASSED";
        check(Parser::Seaborn, log, &[("a", Passed), ("b", Passed), ("c", Failed)]);
    }

    #[test]
    fn smith_reads_progress_lines_and_no_name_with_a_space() {
        let log = "a PASSED [ 1%]\nb[x y] PASSED\nc  XFAIL(why)\nd XPASS\n e PASSED\nFAILED a - x\n[gw1] FAILED f \n";
        check(Parser::Smith, log, &[("a", Passed), ("c", ExpectedFailure), ("[gw1]", Failed)]);
        check(Parser::SmithXdist, log, &[("f", Failed)]);
    }

    #[test]
    fn sympy_ignores_a_result_followed_by_the_files_total() {
        let log = "test_a ok\ntest_b F\ntest_c E\ntest_d f\ntest_e ok     [OK]\n___ x/t.py:test_b ___";
        let expected = [("x/t.py:test_b", Failed), ("test_a", Passed), ("test_b", Failed), ("test_c", Error)];
        check(Parser::Sympy, log, &expected);
    }

    #[test]
    fn django_names_are_whatever_precedes_the_dots() {
        let log = "test_a (m.C)\nDoc line. ... ok\nb ... skipped 'x'\nc ... expected failure\nd ... e ... ok\n\
                   f ... ERROR\nFAIL: test_g (m.C)\nERROR:root:oops";
        let expected = [("Doc line.", Passed), ("b", Skipped), ("d ... e", Passed), ("f", Error), ("test_g", Failed)];
        check(Parser::Django, log, &expected);
    }

    #[test]
    fn django_passes_a_test_whose_ok_comes_later() {
        check(Parser::Django, "a ... noise\nmore\nok", &[("a", Passed)]);
        check(Parser::Django, "a ... FAIL\nokay then", &[("a", Passed)]);
        let log = "a ... Testing against Django installed in 'x'\n  Applying m... OK\nb ... c\n(0 silenced).\nok";
        check(Parser::Django, log, &[("b", Passed), ("a", Passed)]);
        let log = "Applying sites.0002_alter_domain_unique...test_no_migrations (m.C) ... ok";
        check(Parser::Django, log, &[("test_no_migrations (m.C)", Passed)]);
    }
}
