//! Finding the Python and the packages that a commit's tests ran with.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::LazyLock;

use pep440_rs::{Version, VersionSpecifiers};
use regex::Regex;

use super::{Authoring, Refusal};
use crate::base::{Error, Result, blocking};
use crate::env::project::Project;
use crate::env::project::testing::{self, name_of};
use crate::store::history::{History, Revision};
use crate::store::{Store, index};
use crate::task::Task;

/// Each Python that is preferred, from when packages had caught up with it. The others are tried after these.
const PYTHONS: [(u8, &str); 6] =
    [(13, "2025-04"), (11, "2023-04"), (9, "2021-01"), (8, "2020-01"), (7, "2018-10"), (6, "")];
/// Where a package is not named after its module, or is missed by an option.
const PROVIDERS: [(&str, &str); 12] = [
    ("--benchmark", "pytest-benchmark"),
    ("--cov", "pytest-cov"),
    ("--timeout", "pytest-timeout"),
    ("-n", "pytest-xdist"),
    ("PIL", "pillow"),
    ("attr", "attrs"),
    ("bs4", "beautifulsoup4"),
    ("dateutil", "python-dateutil"),
    ("dotenv", "python-dotenv"),
    ("mocker", "pytest-mock"),
    ("pkg_resources", "setuptools"),
    ("yaml", "pyyaml"),
];

pub struct Packages {
    pub python: String,
    project: String,
    as_of: jiff::Timestamp,
    needed: Vec<String>,
    /// Any of these is dropped if it cannot be had, as the tests may do without.
    wanted: Vec<String>,
    tried: BTreeSet<String>,
}

impl Packages {
    pub fn of(authoring: &Authoring, history: &History, sound: &Revision) -> Result<Self> {
        let (tree, task) = (history.tree(&sound.id)?, Task { repo: history.repo.clone(), ..Task::default() });
        let malformed = || Error::input(format!("the pyproject.toml or setup.cfg of {} cannot be read", sound.id));
        let project = Project::read(&tree, &task)?.ok_or_else(malformed)?;
        let needs = testing::needs(&tree, &project)?;
        let python = authoring.python.clone().unwrap_or_else(|| python_for(&needs.python, sound.time));
        let needed = [needs.of_project, authoring.requirements.clone(), vec!["pytest".into()]].concat();
        let project = index::normalize(&project.name);
        Ok(Self { python, tried: [project.clone()].into(), project, as_of: sound.time, needed, wanted: needs.of_tests })
    }

    /// The pins, without the project itself, which others may require.
    pub async fn resolve(&mut self, store: &Store) -> Result<Vec<String>, Refusal> {
        loop {
            let (store, python, as_of) = (store.clone(), self.python.clone(), self.as_of);
            let requirements = [&self.needed[..], &self.wanted].concat();
            let ask = move || {
                index::resolve(&store, &index::Question { requirements: &requirements, python: &python, as_of })
            };
            let why = match blocking(ask).await? {
                Ok(pins) => return Ok(pins.into_iter().filter(|pin| name_of(pin) != self.project).collect()),
                Err(why) => why,
            };
            let named: BTreeSet<_> = why.split([' ', '"']).map(name_of).collect();
            match self.wanted.iter().rposition(|requirement| named.contains(&name_of(requirement))) {
                Some(at) => _ = self.wanted.remove(at),
                None => return Err(Refusal::Unfit(format!("its requirements cannot be resolved: {why}"))),
            }
        }
    }

    /// Adds what pytest's log shows to be missing. False if there is nothing new to try.
    pub fn add_missing_from(&mut self, log: &str) -> bool {
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            let signs = r"(?m)^(?:E +)?\w+Error: .*No module named '(\w+)'|unrecognized arguments: (--?[a-z]+)|fixture '(mocker)' not found";
            Regex::new(signs).expect("the pattern is a constant")
        });
        let count = self.wanted.len();
        for (_, [sign]) in MISSING.captures_iter(log).map(|found| found.extract()) {
            let package = PROVIDERS.iter().find(|(known, _)| *known == sign).map_or(sign, |(_, package)| package);
            if !package.starts_with(['-', '_']) && self.tried.insert(index::normalize(package)) {
                self.wanted.push(package.to_owned());
            }
        }
        self.wanted.len() > count
    }
}

fn python_for(required: &str, time: jiff::Timestamp) -> String {
    let (required, time) = (VersionSpecifiers::from_str(required).unwrap_or_default(), time.to_string());
    let of_the_time = PYTHONS.iter().filter(|(_, since)| **since <= *time).map(|(minor, _)| *minor);
    let mut minors = of_the_time.chain(6..=13);
    format!(
        "3.{}",
        minors.find(|minor| required.contains(&Version::new([3, (*minor).into(), 99]))).unwrap_or(PYTHONS[0].0)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_python_is_one_of_the_commits_time_that_the_project_allows() {
        let python = |required, year| python_for(required, format!("{year}-06-01T00:00Z").parse().unwrap());
        assert_eq!([python("", 2025), python(">=3.7", 2022), python("<3.11", 2025)], ["3.13", "3.9", "3.9"]);
        assert_eq!(
            [python(">=3.10", 2022), python(">=3.12,<3.13", 2026), python("junk", 2017)],
            ["3.10", "3.12", "3.6"]
        );
    }
}
