//! The test command as the official script runs it.

use std::sync::LazyLock;

use regex::Regex;

use super::table::Directives;

/// `csv` has no dot officially.
const NOT_TESTS: [&str; 11] =
    [".json", ".png", "csv", ".txt", ".md", ".jpg", ".jpeg", ".pkl", ".yml", ".yaml", ".toml"];

/// The old and the new path of each file of a patch.
pub fn paths(patch: &str) -> impl Iterator<Item = [&str; 2]> {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^diff --git a/(.*) b/([^\r\n]*)").expect("the pattern is valid"));
    HEADER.captures_iter(patch).map(|header| header.extract().1)
}

/// The arguments that name the tests to run: whole files of the test patch.
pub fn directives(test_patch: &str, style: Directives) -> Vec<String> {
    let files = paths(test_patch).map(|[_, new]| new).filter(|path| !NOT_TESTS.iter().any(|end| path.ends_with(end)));
    let name = |path: &str| match style {
        Directives::Paths | Directives::Listed => path.to_owned(),
        Directives::Modules => {
            let path = path.strip_suffix(".py").unwrap_or(path);
            path.strip_prefix("tests/").unwrap_or(path).replace('/', ".")
        }
    };
    // The official script does not quote them, so its shell splits them at spaces.
    files.flat_map(|path| name(path).split_whitespace().map(str::to_owned).collect::<Vec<_>>()).collect()
}

/// `word` as a shell reads it back.
pub fn quote(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=+,@%".contains(c)) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

pub fn line(command: &str, arguments: &[String]) -> String {
    arguments.iter().fold(command.to_owned(), |line, argument| format!("{line} {}", quote(argument)))
}
