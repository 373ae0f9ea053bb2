//! SWE-smith's environments, one for each repository. `tools/smith_table.py` writes the table.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use super::stated;
use super::table::{Directives, Spec};
use crate::base::Result;
use crate::store::{self, Store};
use crate::task::StatedEnvironment;
use crate::tree::Source;

const TABLE: &str = include_str!("environments.tsv");
/// Each mirror's first commit, on which all of its bugs are made.
const BRANCH: &str = "main";

pub struct Repository {
    mirror: &'static str,
    upstream: &'static str,
    upstream_commit: &'static str,
    /// The Python, the parser, which files are run, the command and the pins.
    cells: [&'static str; 5],
    spec: OnceLock<Result<Arc<Spec>, String>>,
}

pub fn all() -> &'static HashMap<String, Repository> {
    static ALL: LazyLock<HashMap<String, Repository>> = LazyLock::new(|| {
        let row = |line: &'static str| {
            let [mirror, upstream, upstream_commit, cells @ ..]: [_; 8] =
                Vec::from_iter(line.split('\t')).try_into().ok()?;
            Some((
                mirror.to_lowercase(),
                Repository { mirror, upstream, upstream_commit, cells, spec: OnceLock::new() },
            ))
        };
        TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(row).collect()
    });
    &ALL
}

pub fn find(repo: &str) -> Option<&'static Repository> {
    all().get(&repo.to_lowercase())
}

impl Repository {
    pub fn spec(&self) -> Result<Arc<Spec>, String> {
        let [python, parser, files, command, pins] = self.cells;
        let make = || {
            let spec = stated::spec(&StatedEnvironment {
                python: python.into(),
                packages: pins.split(' ').map(Into::into).collect(),
                test_command: command.into(),
                exported: true,
                ignores_exit_status: true,
                ..StatedEnvironment::default()
            })?;
            let directives = if files == "listed" { Directives::Listed } else { Directives::Paths };
            Ok(Arc::new(Spec {
                parser: parser.into(),
                directives,
                digest: format!("{}-{parser}-{files}", spec.digest),
                ..spec
            }))
        };
        self.spec.get_or_init(make).clone()
    }

    /// A clone of the project will do for the mirror, which adds only its submodules' files.
    pub fn source(&self, store: &Store) -> Result<Source> {
        if store::mirror_of(store, self.mirror).is_none() && store::mirror_of(store, self.upstream).is_some() {
            return store::commit_source(store, self.upstream, self.upstream_commit);
        }
        store::fixed_branch_source(store, self.mirror, BRANCH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::env::PythonVersion;
    use crate::judge::Parser;

    #[test]
    fn every_row_is_an_environment_with_pytest() {
        assert_eq!(all().len(), TABLE.lines().filter(|line| !line.starts_with('#')).count());
        for (name, repository) in all() {
            let spec = repository.spec().unwrap();
            assert!(PythonVersion::parse(&spec.python).is_some() && Parser::named(&spec.parser).is_some(), "{name}");
            assert!(spec.packages.iter().any(|pin| pin.name == "pytest"), "{name}");
        }
    }
}
