//! The test command: what the official script runs, and the same as arguments for the sandbox.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::table::Directives;
use crate::error::Result;
use crate::tree::{Kind, Tree};

/// `csv` has no dot officially.
const NOT_TESTS: [&str; 11] =
    [".json", ".png", "csv", ".txt", ".md", ".jpg", ".jpeg", ".pkl", ".yml", ".yaml", ".toml"];

#[derive(Debug, PartialEq)]
pub struct Command {
    pub variables: BTreeMap<String, String>,
    pub words: Vec<String>,
}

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
        Directives::Paths => path.to_owned(),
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

impl Command {
    /// Splits a shell line. One that needs more of a shell than quoting and assignments is left to `sh`.
    pub fn parse(command: &str, arguments: &[String]) -> Self {
        let plain = !command.contains(['|', '&', ';', '<', '>', '$', '`', '*', '?', '~', '(', '\n']);
        let Some(mut words) = shlex::split(command).filter(|_| plain) else {
            let words = vec!["/bin/sh".into(), "-c".into(), line(command, arguments)];
            return Self { variables: BTreeMap::new(), words };
        };
        let assignment = |word: &String| {
            let (name, value) = word.split_once('=')?;
            name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then(|| (name.to_owned(), value.to_owned()))
        };
        let variables: Vec<_> = words.iter().map_while(assignment).collect();
        words.drain(..variables.len());
        words.extend_from_slice(arguments);
        Self { variables: variables.into_iter().collect(), words }
    }

    /// Names the interpreter of a script that would find it through `env`, which saves starting that.
    pub fn skip_env(&mut self, tree: &Tree) -> Result<()> {
        let Some(program) = self.words.first().filter(|program| program.contains('/')) else { return Ok(()) };
        let script = tree.get(program.trim_start_matches("./"))?.filter(|script| script.kind == Kind::Executable);
        let runs_on = |python: &&str| {
            script
                .as_ref()
                .is_some_and(|file| file.content.starts_with(format!("#!/usr/bin/env {python}\n").as_bytes()))
        };
        if let Some(python) = ["python", "python3"].into_iter().find(runs_on) {
            self.words.insert(0, python.to_owned());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_line_needs_no_shell() {
        let command = Command::parse("A='x y' run --b=1", &["t; rm".into()]);
        assert_eq!(command.variables, BTreeMap::from([("A".into(), "x y".into())]));
        assert_eq!(command.words, ["run", "--b=1", "t; rm"]);
    }

    #[test]
    fn file_names_stay_text_in_a_shell_line() {
        let command = Command::parse("cd lib && run", &["it's$(x).py".into()]);
        assert_eq!(command.words, ["/bin/sh", "-c", r"cd lib && run 'it'\''s$(x).py'"]);
    }
}
