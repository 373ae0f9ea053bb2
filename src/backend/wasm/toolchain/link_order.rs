//! How a link's inputs are put to the linker.

use std::collections::BTreeSet;

pub enum Part {
    Whole(String),
    /// An archive's objects, which are used only if they are needed.
    Members(Vec<String>),
}

fn on_offer(members: impl IntoIterator<Item = String>) -> Vec<String> {
    ["--start-lib".to_owned()].into_iter().chain(members).chain(["--end-lib".to_owned()]).collect()
}

pub fn as_given(parts: &[Part]) -> Vec<String> {
    let arguments = |part: &Part| match part {
        Part::Whole(path) => vec![path.clone()],
        Part::Members(paths) => on_offer(paths.clone()),
    };
    parts.iter().flat_map(arguments).collect()
}

/// The linker compares a call's type with a function's only if no archive has offered that name. So this gives it
/// outright the members that it took before, by the `reasons` that `--why-extract` wrote.
pub fn with_members_taken(parts: &[Part], reasons: &str) -> Vec<String> {
    let taken: BTreeSet<_> = reasons.lines().filter_map(|line| line.split('\t').nth(1)).collect();
    let (mut outright, mut rest) = (Vec::new(), Vec::new());
    for part in parts {
        let (paths, is_whole) = match part {
            Part::Whole(path) => (std::slice::from_ref(path), true),
            Part::Members(paths) => (&paths[..], false),
        };
        for path in paths {
            let is_taken = taken.contains(path.as_str());
            if !is_taken && !is_whole {
                rest.push(path.clone());
            } else if !is_taken || !outright.contains(path) {
                outright.push(path.clone());
            }
        }
    }
    // Where their types differ, the reasons name the caller and not the member. So the rest are still on offer.
    [outright, on_offer(rest)].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_taken_member_is_given_once_and_the_others_stay_on_offer() {
        let archive = || Part::Members(vec!["used.o".into(), "unlisted.o".into()]);
        let parts = [Part::Whole("main.o".into()), archive(), Part::Whole("lib.so".into()), archive()];
        let reasons = "reference\textracted\tsymbol\nmain.o\tused.o\tf\nused.o\tmain.o\tg\n";
        let expected = "main.o used.o lib.so --start-lib unlisted.o unlisted.o --end-lib";
        assert_eq!(with_members_taken(&parts, reasons).join(" "), expected);
    }
}
