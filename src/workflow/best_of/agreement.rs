//! How far the attempts at a task agree with one another. Right patches tend to be alike, and wrong ones to differ.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;

use super::Origin;
use super::test_edits::is_test_file;
use crate::judge::tamper::diff;

/// On fewer shared tasks, two sources may well be equal by chance.
const TASKS_TO_TELL_COPIES: usize = 10;

/// The lines that a patch adds to and removes from the project's existing code, without their layout.
#[derive(Default, PartialEq)]
pub struct Edit(BTreeSet<(String, bool, String)>);

impl Edit {
    pub fn of(patch: &[u8]) -> Self {
        let (text, mut lines) = (patch.to_str_lossy(), BTreeSet::new());
        // New files are mostly an agent's scripts, which no other attempt shares.
        for change in diff::changes(&text).into_iter().filter(|it| !it.is_new && !is_test_file(it.path)) {
            let added: BTreeSet<_> = change.added.iter().map(|line| normalised(line)).collect();
            let removed = change.around.iter().filter_map(|line| line.strip_prefix('-')).map(normalised).collect();
            let changed = added.symmetric_difference(&removed).filter(|line| !line.is_empty());
            lines.extend(changed.map(|line| (change.path.to_owned(), added.contains(line), line.clone())));
        }
        Self(lines)
    }

    /// The share of their lines that both have.
    fn likeness(&self, other: &Self) -> f64 {
        let shared = self.0.intersection(&other.0).count();
        shared as f64 / (self.0.len() + other.0.len() - shared).max(1) as f64
    }
}

fn normalised(line: &str) -> String {
    let code = if line.trim_start().starts_with('#') { "" } else { line.split(" #").next().unwrap_or(line) };
    code.chars().filter(|it| !it.is_whitespace()).map(|it| if it == '\'' { '"' } else { it }).collect()
}

/// The attempts at one task.
pub type Ballot<'a> = Vec<(&'a Origin, Edit)>;

pub struct Voters<'a> {
    /// Sources that are near copies have one voter: the first of them.
    voter_of: BTreeMap<&'a Origin, &'a Origin>,
    /// The votes that each source gets for an attempt, on average.
    standing: BTreeMap<&'a Origin, f64>,
}

impl<'a> Voters<'a> {
    pub fn of(ballots: &[&Ballot<'a>]) -> Self {
        let mut voters = Self { voter_of: joining_copies(ballots), standing: BTreeMap::new() };
        let mut votes = BTreeMap::<_, Vec<f64>>::new();
        for ballot in ballots {
            for (origin, edit) in ballot.iter() {
                votes.entry(*origin).or_default().push(voters.votes(origin, edit, ballot));
            }
        }
        // In order, so that rounding does not depend on that of the tasks.
        votes.values_mut().for_each(|all| all.sort_by(f64::total_cmp));
        voters.standing = votes.into_iter().map(|(it, all)| (it, all.iter().sum::<f64>() / all.len() as f64)).collect();
        voters
    }

    /// For each attempt: its own votes, and those that its source usually gets, which decide where nobody agrees.
    pub fn support(&self, ballot: &Ballot) -> Vec<f64> {
        let support = ballot.iter().map(|(origin, edit)| self.votes(origin, edit, ballot) + self.standing[origin]);
        support.map(|support| (support * 1e4).round() / 1e4).collect()
    }

    /// Each source that shares another's voter, with that other.
    pub fn copies(&self) -> impl Iterator<Item = (&'a Origin, &'a Origin)> {
        self.voter_of.iter().map(|(source, voter)| (*source, *voter)).filter(|(source, voter)| source != voter)
    }

    fn votes(&self, origin: &Origin, edit: &Edit, ballot: &Ballot) -> f64 {
        let mut by_voter = BTreeMap::<_, f64>::new();
        for (source, other) in ballot.iter().filter(|(source, _)| self.voter_of[source] != self.voter_of[origin]) {
            let vote = by_voter.entry(self.voter_of[source]).or_default();
            *vote = vote.max(edit.likeness(other));
        }
        by_voter.values().sum()
    }
}

/// Joins sources whose edits are equal on most of the tasks that both answer.
fn joining_copies<'a>(ballots: &[&Ballot<'a>]) -> BTreeMap<&'a Origin, &'a Origin> {
    let (mut voter_of, mut pairs) = (BTreeMap::new(), BTreeMap::<_, (usize, usize)>::new());
    for ballot in ballots {
        voter_of.extend(ballot.iter().map(|(origin, _)| (*origin, *origin)));
        let edits = || ballot.iter().filter(|(_, edit)| !edit.0.is_empty());
        for (first, edit) in edits() {
            for (second, other) in edits().filter(|(second, _)| first < second) {
                let (equal, shared) = pairs.entry((*first, *second)).or_default();
                (*equal, *shared) = (*equal + usize::from(edit == other), *shared + 1);
            }
        }
    }
    for ((first, second), (equal, shared)) in pairs {
        if shared >= TASKS_TO_TELL_COPIES && 2 * equal > shared {
            let (first, second) = (voter_of[first], voter_of[second]);
            voter_of.values_mut().filter(|it| **it == first.max(second)).for_each(|it| *it = first.min(second));
        }
    }
    voter_of
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(new: &str) -> Edit {
        Edit::of(format!("--- a/m.py\n+++ b/m.py\n@@ -1 +1 @@\n-x = 0\n+{new}\n").as_bytes())
    }

    #[test]
    fn layout_comments_scripts_and_tests_do_not_count() {
        let noisy = "--- a/m.py\n+++ b/m.py\n@@ -1 +1,3 @@\n-x = 0\n+# Why\n+x='a'  # so\n+\n\
                     --- /dev/null\n+++ b/try.py\n@@ -0,0 +1 @@\n+import m\n\
                     --- a/tests/t.py\n+++ b/tests/t.py\n@@ -1 +1 @@\n-a\n+b\n";
        assert!(Edit::of(noisy.as_bytes()) == edit("x = \"a\""));
        assert_eq!(edit("x = 1").likeness(&edit("x = 2")), 1.0 / 3.0);
    }

    #[test]
    fn three_copies_do_not_outvote_two_sources_that_agree_by_themselves() {
        let origins: Vec<_> = (1..=5).map(|source| Origin { source, round: 1, model: "m".into() }).collect();
        let ballot = |lines: [&str; 5]| origins.iter().zip(lines.map(edit)).collect::<Ballot>();
        let (usual, last) = (ballot(["a", "a", "a", "b", "c"]), ballot(["a", "a", "a", "d", "d"]));
        let voters = Voters::of(&[vec![&usual; TASKS_TO_TELL_COPIES], vec![&last]].concat());
        assert_eq!(voters.copies().collect::<Vec<_>>(), [(&origins[1], &origins[0]), (&origins[2], &origins[0])]);
        let support = voters.support(&last);
        assert!(support[0] == support[2] && support[2] < support[3] && support[3] == support[4], "{support:?}");
    }
}
