//! The test command as arguments, which saves starting a shell.

use std::collections::BTreeMap;

use crate::base::Result;
use crate::env::command::line;
use crate::tree::{Kind, Tree};

#[derive(Debug, PartialEq)]
pub struct Command {
    pub variables: BTreeMap<String, String>,
    pub words: Vec<String>,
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
