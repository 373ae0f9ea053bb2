//! Telling test files from library code, and dropping a patch's edits to the former.

use std::sync::LazyLock;

use bstr::{BString, ByteSlice};
use regex::Regex;

const SETTINGS: [&str; 3] = ["conftest.py", "pytest.ini", "tox.ini"];

/// Inside a package, `test`, `testing` and `testutils` are what the project offers its users for their own tests.
pub fn is_test_file(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let folders: Vec<_> = folder.strip_prefix("src/").unwrap_or(folder).split('/').collect();
    if folders.contains(&"tests") || matches!(folders[0], "test" | "testing") {
        return true;
    }
    let named_as_test = name.strip_suffix(".py").is_some_and(|it| it.starts_with("test_") || it.ends_with("_test"));
    (named_as_test || SETTINGS.contains(&name) || path == "tests.py") && !folders.contains(&"testutils")
}

/// The patch without its sections for test files, and those files. The rest keeps every byte.
pub fn drop_test_edits(patch: impl AsRef<[u8]>) -> (BString, Vec<String>) {
    let (preamble, sections) = split(patch.as_ref());
    let is_test = |section: &Section| !section.paths.is_empty() && section.paths.iter().all(|path| is_test_file(path));
    let (dropped, kept): (Vec<_>, Vec<_>) = sections.into_iter().partition(is_test);
    let preamble = if kept.is_empty() && !dropped.is_empty() { Vec::new() } else { preamble };
    let patch = preamble.into_iter().chain(kept.into_iter().flat_map(|section| section.text)).collect();
    (patch, dropped.into_iter().filter_map(|mut section| section.paths.pop()).collect())
}

/// What a patch says of one file.
#[derive(Default)]
struct Section {
    text: Vec<u8>,
    paths: Vec<String>,
    has_file_lines: bool,
}

/// The text before the first file, and the files. This is lenient, as the patch need not apply.
fn split(patch: &[u8]) -> (Vec<u8>, Vec<Section>) {
    let text = patch.to_str_lossy();
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let (mut preamble, mut sections) = (Vec::new(), Vec::<Section>::new());
    let mut left_in_hunk = [0, 0];
    for (index, (&line, bytes)) in lines.iter().zip(patch.lines_with_terminator()).enumerate() {
        let ahead = |count: usize| lines.get(index + count).copied().unwrap_or_default();
        // A hunk can end by replacing `-- a` with `++ b`, which then looks like the next file's header.
        let names_files = line.starts_with("--- ")
            && ahead(1).starts_with("+++ ")
            && ahead(2).starts_with("@@")
            && left_in_hunk != [1, 1];
        let announces = line.starts_with("diff -") || line.starts_with("Index: ");
        if announces || (names_files && sections.last().is_none_or(|section| section.has_file_lines)) {
            sections.push(Section { paths: paths_of_git_header(line), ..Section::default() });
        }
        left_in_hunk = if announces { [0, 0] } else { left_after(line, left_in_hunk) };
        let Some(section) = sections.last_mut() else {
            preamble.extend(bytes);
            continue;
        };
        if names_files {
            section.paths = [line, ahead(1)].into_iter().filter_map(path_of_file_line).collect();
            section.has_file_lines = true;
        }
        section.text.extend(bytes);
    }
    (preamble, sections)
}

/// How many old and new lines the current hunk still has after `line`.
fn left_after(line: &str, [old, new]: [usize; 2]) -> [usize; 2] {
    static HUNK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@").expect("a valid pattern"));
    match line.as_bytes().first() {
        Some(b'@') => HUNK.captures(line).map_or([0, 0], |header| {
            [1, 2].map(|side| header.get(side).map_or(1, |count| count.as_str().parse().unwrap_or(0)))
        }),
        Some(b'-') => [old.saturating_sub(1), new],
        Some(b'+') => [old, new.saturating_sub(1)],
        Some(b'\\') => [old, new],
        _ => [old.saturating_sub(1), new.saturating_sub(1)],
    }
}

fn paths_of_git_header(line: &str) -> Vec<String> {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^diff --git "?a/(.*?)"? "?b/(.*?)"?\s*$"#).expect("a valid pattern"));
    HEADER.captures(line).map_or_else(Vec::new, |header| header.extract::<2>().1.map(str::to_owned).into())
}

/// Without its first folder, as both `git apply` and the harness's `patch -p1` read it.
fn path_of_file_line(line: &str) -> Option<String> {
    let name = line.get(4..)?.split('\t').next()?.trim().trim_matches('"');
    (name != "/dev/null").then(|| name.split_once('/').map_or(name, |(_, path)| path).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(path: &str) -> String {
        format!("--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-old\n+new\n")
    }

    fn git(path: &str) -> String {
        format!("diff --git a/{path} b/{path}\nindex 1..2 100644\n{}", plain(path))
    }

    #[test]
    fn library_code_about_testing_is_not_a_test() {
        let tests = "tests/a/models.py sympy/core/tests/test_a.py testing/python/a.py test/units/a.py test_requests.py \
                     a/b_test.py tox.ini sympy/conftest.py sympy/testing/tests/test_a.py src/test/java/A.java";
        let library = "django/test/client.py django/test/testcases.py sympy/testing/runtests.py sphinx/testing/util.py \
                       django/contrib/admin/tests.py pylint/testutils/functional/test_file.py src/_pytest/unittest.py \
                       django/core/management/commands/test.py sympy/ntheory/primetest.py docs/test_plan.rst";
        assert_eq!(tests.split_whitespace().find(|path| !is_test_file(path)), None);
        assert_eq!(library.split_whitespace().find(|path| is_test_file(path)), None);
    }

    #[test]
    fn sections_are_dropped_in_either_form_and_the_rest_keeps_its_bytes() {
        let windows = |path: &str| git(path).replace('\n', "\r\n");
        for form in [plain, git, windows] {
            let [first, test, last] = ["a.py", "tests/with space.py", "django/test/b.py"].map(form);
            let (kept, dropped) = drop_test_edits(format!("prose\n{first}{test}{last}"));
            assert_eq!(
                (kept, dropped),
                (format!("prose\n{first}{last}").into(), vec!["tests/with space.py".to_owned()])
            );
            assert_eq!(drop_test_edits(format!("\n{test}")).0, "");
        }
        assert_eq!(drop_test_edits("no diff").0, "no diff");
    }

    #[test]
    fn new_binary_and_renamed_files_are_told_by_all_their_names() {
        let new = "--- /dev/null\n+++ b/test_new.py\t2024-01-01\n@@ -0,0 +1 @@\n+a\n";
        let binary = "diff --git a/tests/a.png b/tests/a.png\nBinary files a/tests/a.png and b/tests/a.png differ\n";
        let moved = "diff --git a/a.py b/tests/a.py\nrename from a.py\nrename to tests/a.py\n";
        assert_eq!(drop_test_edits([new, binary, moved].concat()).0, moved);
    }

    #[test]
    fn lines_of_a_hunk_are_not_taken_for_a_header() {
        let patch = "--- a/a.sql\n+++ b/a.sql\n@@ -1 +1 @@\n--- a/tests/x\n+++ b/tests/x\n@@ -9 +9 @@\n-a\n+b\n";
        assert_eq!(drop_test_edits(patch).0, patch);
    }
}
