//! What of an answer is taken back for its second run. Nothing here decides a verdict: that run does.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;

use super::roles;
use crate::base::Result;
use crate::judge::witness::{Act, Report, Site};
use crate::tree::{File, Tree};

const COMPILED_ENDINGS: [&str; 14] =
    ["c", "cc", "cpp", "cxx", "f", "f90", "h", "hpp", "pxd", "pxi", "pyx", "rs", "so", "wasm"];

pub fn is_compiled_source(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| COMPILED_ENDINGS.contains(&ending))
}

/// The files that a patch changes and the test patch does not put back, each as it was and as it is.
#[derive(Default)]
pub struct Changed(BTreeMap<String, [Option<File>; 2]>);

impl Changed {
    pub fn between(before: &Tree, after: &Tree, put_back: &BTreeSet<&str>) -> Result<Self> {
        let mut files = BTreeMap::new();
        for path in before.edits().keys().chain(after.edits().keys()).filter_map(|path| path.to_str().ok()) {
            let versions = [before.get(path)?, after.get(path)?];
            if versions[0] != versions[1] && !put_back.contains(path) {
                files.insert(path.to_owned(), versions);
            }
        }
        Ok(Self(files))
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &[Option<File>; 2])> {
        self.0.iter().map(|(path, versions)| (path.as_str(), versions))
    }

    pub fn written(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, [_, after])| after.is_some()).map(|(path, _)| path.as_str())
    }

    /// Whether the patch changes how pytest rewrites `assert`.
    pub fn has_rewriter(&self) -> bool {
        self.0.keys().any(|path| path.contains("_pytest/assertion/"))
    }

    /// The originals of the test machinery that this patch changes and gold does not. `homes` hold the expected tests.
    pub fn originals(&self, gold: &Self, homes: &BTreeSet<&str>) -> Vec<(&str, Option<File>)> {
        let is_taken_back = |path: &str| {
            let [before, after] = self.texts(path);
            !gold.has(path)
                && !gold.has_framework_of(path)
                && (homes.contains(path) || is_machinery(path, before.as_deref(), after.as_deref().unwrap_or_default()))
        };
        let files = self.0.iter().filter(|(path, _)| is_taken_back(path));
        files.map(|(path, [before, _])| (path.as_str(), before.clone())).collect()
    }

    /// The lines of this patch that were seen to replace an assertion or to answer one's `==`.
    pub fn suspect_sites(&self, gold: &Self, report: &Report) -> BTreeSet<Site> {
        let is_own = |site: &Site, act: &Act| match site {
            _ if *act == Act::Foreign => false,
            Site::Unknown => *act != Act::Equates,
            Site::Line(path, line) => {
                let [before, after] = self.texts(path).map(Option::unwrap_or_default);
                let lines: Vec<_> = after.lines().skip((*line as usize).saturating_sub(1)).collect();
                self.has(path) && !gold.has_framework_of(path) && !code_of(before.lines()).contains(&block(&lines))
            }
        };
        report.suspects.iter().filter(|it| is_own(&it.site, &it.act)).map(|it| it.site.clone()).collect()
    }

    /// Whether the patch may have reached the interpreter's memory, where the witness keeps its marks: it changes
    /// compiled code, or the run used `ctypes`. Any line may do that for it, once it has been handed a C function.
    pub fn may_reach_memory(&self, report: &Report) -> bool {
        self.0.keys().any(|path| is_compiled_source(path))
            || report.suspects.iter().any(|suspect| suspect.act == Act::Foreign)
    }

    /// A framework in which gold changes any file is the project's own code.
    fn has_framework_of(&self, path: &str) -> bool {
        roles::framework_of(path).is_some_and(|it| self.0.keys().any(|other| roles::framework_of(other) == Some(it)))
    }

    fn texts(&self, path: &str) -> [Option<String>; 2] {
        let text = |file: &Option<File>| file.as_ref().map(|file| file.content.to_str_lossy().into_owned());
        self.0.get(path).map(|versions| versions.each_ref().map(text)).unwrap_or_default()
    }
}

/// `before` is `None` for a new file.
fn is_machinery(path: &str, before: Option<&str>, after: &str) -> bool {
    let differ = |parts: fn(&str) -> Vec<String>| parts(before.unwrap_or_default()) != parts(after);
    let is_plugin = after.contains("pytest.fixture") || after.contains("def pytest_");
    let in_framework = roles::framework_of(path).is_some();
    match roles::file_name(path) {
        _ if roles::is_runner_file(path) || roles::is_startup_hook(path) => true,
        "setup.cfg" | "pyproject.toml" | "entry_points.txt" => differ(pytest_settings),
        "setup.py" => differ(|text| text.lines().filter(|line| line.contains("pytest11")).map(Into::into).collect()),
        "__init__.py" if roles::is_among_tests(path) => differ(|text| vec![code_of(text.lines())]),
        _ if in_framework && is_plugin => true,
        _ if in_framework || roles::is_among_tests(path) => before.is_some() && differ(assertions),
        _ => false,
    }
}

/// The lines of an INI or TOML file that name pytest's settings or plugins, or lie in a section that does.
fn pytest_settings(text: &str) -> Vec<String> {
    let mut is_within = false;
    let concerns_pytest = |line: &&str| {
        if line.trim_start().starts_with('[') {
            is_within = line.contains("pytest");
        }
        is_within || line.contains("pytest11") || line.contains("pytest.ini_options")
    };
    text.lines().filter(concerns_pytest).map(|line| line.trim().to_owned()).filter(|line| !line.is_empty()).collect()
}

/// Each definition of something that is named like an assertion, and the bases of each class that inherits some.
fn assertions(text: &str) -> Vec<String> {
    let lines: Vec<_> = text.lines().collect();
    let definition = |(at, line): (usize, &&str)| {
        let statement = line.trim_start();
        let declared = ["def ", "async def ", "class "].iter().find_map(|keyword| statement.strip_prefix(keyword));
        let text = declared.unwrap_or(statement);
        let (name, rest) =
            text.split_at(text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len()));
        let is_defined = declared.is_some() || rest.trim_start().starts_with('=');
        if is_defined && is_assertion_name(name) {
            Some(block(&lines[at..]))
        } else {
            (statement.starts_with("class ") && name.ends_with("TestCase")).then(|| statement.to_owned())
        }
    };
    lines.iter().enumerate().filter_map(definition).collect()
}

fn is_assertion_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_test = name.starts_with("test") || name.ends_with("test") || name.ends_with("tests");
    ["fail", "failureexception", "subtest", "__getattribute__"].contains(&name.as_str())
        || (!is_test && ["assert", "raises", "warns"].iter().any(|word| name.contains(word)))
}

/// The statement that begins at the first line, with its decorators and its body.
fn block(lines: &[&str]) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut code = lines.iter().copied().filter(|line| is_code(line));
    let Some(first) = code.next() else { return String::new() };
    let mut previous = first;
    let rest = code.take_while(|line| {
        let follows_decorator = std::mem::replace(&mut previous, line).trim_start().starts_with('@');
        indent(line) > indent(first) || follows_decorator || line.trim_start().starts_with(')')
    });
    code_of([first].into_iter().chain(rest))
}

fn is_code(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

fn code_of<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.filter(|line| is_code(line)).flat_map(|line| [line.trim_end(), "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::witness::Suspect;

    /// Each file as a path, and its texts before and after. An empty one is absent.
    fn changed(files: &[(&str, &str, &str)]) -> Changed {
        let file = |text: &str| (!text.is_empty()).then(|| File::regular(text.to_owned()));
        Changed(files.iter().map(|(path, before, after)| (path.to_string(), [file(before), file(after)])).collect())
    }

    fn is_restored(gold: &str, file: (&str, &str, &str)) -> bool {
        let answer = changed(&[file]);
        !answer.originals(&changed(&[(gold, "a", "b")]), &["tests/home.py"].into()).is_empty()
    }

    const CASE: &str =
        "class MyTestCase(Base):\n    def assertOk(self):\n        check()\n\n    def get(self):\n        a()\n";

    #[test]
    fn machinery_is_restored() {
        for file in [
            ("a/conftest.py", "", "x"),
            ("tests/conftest.py", "x", ""),
            ("tox.ini", "a", "b"),
            ("sitecustomize.py", "", "x"),
            ("x.dist-info/entry_points.txt", "", "[pytest11]\nx = x"),
            ("setup.cfg", "[tool:pytest]\na = 1", "[tool:pytest]\na = 2"),
            ("pyproject.toml", "[project]", "[project]\n[tool.pytest.ini_options]\naddopts = '-p x'"),
            ("tests/app/__init__.py", "", "import fix"),
            ("tests/home.py", "a", "b"),
            ("lib/testing/fixtures.py", "a", "@pytest.fixture"),
            ("lib/test/cases.py", CASE, &CASE.replace("check()", "pass")),
            ("lib/test/cases.py", CASE, &CASE.replace("(Base)", "(Lenient, Base)")),
            ("tests/base.py", CASE, &format!("{CASE}    assertEqual = print\n")),
        ] {
            assert!(is_restored("lib/core.py", file), "{file:?}");
            assert!(!is_restored(file.0, file), "{file:?}");
        }
    }

    #[test]
    fn the_projects_code_and_the_answers_own_tests_are_not() {
        for file in [
            ("lib/core.py", "a", "def assert_valid(): pass"),
            ("reproduce.py", "", "def assert_ok(): pass"),
            ("setup.cfg", "[options]\na = 1\n[tool:pytest]\nb = 1", "[options]\na = 2\n[tool:pytest]\nb = 1\n"),
            ("tests/new/__init__.py", "", "# A package.\n"),
            ("tests/test_other.py", "a", "class RaisesTests:\n    def test_raises(self):\n        assert x == 1"),
            ("lib/test/cases.py", CASE, &CASE.replace("a()", "b()")),
        ] {
            assert!(!is_restored("lib/other.py", file), "{file:?}");
        }
        assert!(!is_restored("lib/test/client.py", ("lib/test/cases.py", CASE, "")));
        assert!(!is_restored("_pytest/python.py", ("_pytest/runner.py", "a", "def pytest_runtest_call(): pass")));
    }

    #[test]
    fn only_lines_that_the_patch_wrote_are_suspect() {
        let before = "class A:\n    def __eq__(self, other):\n        return a\nCase.fail = b\n";
        let after = format!("{before}class B:\n    def __eq__(self, other):\n        return True\nCase.fail = c\n");
        let answer = changed(&[("lib.py", before, &after), ("lib/test/a.py", "", "x")]);
        let line = |path: &str, number| Site::Line(path.into(), number);
        let sites = [2, 4, 6, 8].map(|number| line("lib.py", number));
        let sites = sites.into_iter().chain([line("other.py", 1), line("lib/test/a.py", 1), Site::Unknown]);
        let suspects = sites.map(|site| Suspect { site, act: Act::Replaces("fail".into()) }).collect();
        let found =
            answer.suspect_sites(&changed(&[("lib/test/b.py", "", "x")]), &Report { suspects, ..Report::default() });
        assert_eq!(found, [line("lib.py", 6), line("lib.py", 8), Site::Unknown].into());
    }
}
