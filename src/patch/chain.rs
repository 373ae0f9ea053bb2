//! The commands that swebench 5.0.2 tries in turn, and the resets between them.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use super::budget::{Budget, Work, attempt};
use super::git::{self, Strategy};
use super::gnu;
use super::rejection::shown;
use super::workdir::Workdir;
use crate::tree::Tree;

const MOST_WARNINGS: usize = 20;

/// The step of the chain that accepted a patch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    GitApply,
    ThreeWay,
    Reject,
    GnuPatch,
    AlreadyApplied,
}

impl Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::GitApply => "git apply --verbose",
            Self::ThreeWay => "git apply --verbose --3way",
            Self::Reject => "git apply --verbose --reject",
            Self::GnuPatch => "patch --batch --forward --fuzz=5 -p1 -i",
            Self::AlreadyApplied => "git apply --check --reverse",
        })
    }
}

pub struct Applied {
    pub tree: Tree,
    pub method: Method,
    /// Ways in which the tree may differ from what the patch's author meant.
    pub warnings: Vec<String>,
}

pub fn run(head: &Tree, diff: &[u8], budget: Budget) -> Work<Applied> {
    let mut workdir = Workdir::new(head);
    workdir.budget = budget.into();
    workdir.budget.admit(diff)?;
    let sections = attempt(git::parse(diff))?;
    let mut git_rejection = sections.as_ref().err().cloned();
    if let Ok(sections) = &sections {
        let strategies = [Strategy::Plain, Strategy::ThreeWay, Strategy::Reject];
        for (strategy, method) in strategies.into_iter().zip([Method::GitApply, Method::ThreeWay, Method::Reject]) {
            match attempt(git::apply(&mut workdir, sections, strategy))? {
                Ok(()) => return applied(workdir, method, git::unread_lines(sections)),
                Err(rejection) => git_rejection = git_rejection.or(Some(rejection)),
            }
            workdir.reset()?;
        }
    }

    let leftovers: BTreeSet<_> = workdir.changed_paths().cloned().collect();
    let mut report = gnu::apply(&mut workdir, diff)?;
    let Some(failure) = report.failure else {
        let kept = |path: &_| format!("{}: left by an earlier attempt, as the reset did not undo it", shown(path));
        report.warnings.extend(leftovers.iter().map(|path| kept(path.as_slice())));
        return applied(workdir, Method::GnuPatch, report.warnings);
    };

    // No reset comes before this check, so it sees, and keeps, whatever GNU patch did.
    if let Ok(sections) = &sections
        && attempt(git::check_reverse(&workdir, sections))?.is_ok()
    {
        let warning = format!("every command failed ({failure}), but the tree now holds the patch's changes");
        return applied(workdir, Method::AlreadyApplied, vec![warning]);
    }

    // GNU patch is the more lenient, so its complaint is the one that matters, unless it never had a fair chance.
    let hindered = report.met_binary || failure.path.as_ref().is_some_and(|path| leftovers.contains(path));
    Err(git_rejection.filter(|git| hindered || git.lacks_binary_data()).unwrap_or(failure).into())
}

fn applied(workdir: Workdir, method: Method, mut warnings: Vec<String>) -> Work<Applied> {
    if warnings.len() > MOST_WARNINGS {
        let more = warnings.split_off(MOST_WARNINGS).len();
        warnings.push(format!("and {more} more"));
    }
    Ok(Applied { tree: workdir.into_tree()?, method, warnings })
}
