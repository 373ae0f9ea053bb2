//! What pip would do about the requirements of a tree, given the packages that are installed.

use std::collections::BTreeSet;
use std::str::FromStr;

use pep440_rs::{Version, VersionSpecifiers};

use crate::base::python_source::tokens;
use crate::env::project::module_name;
use crate::env::table::Spec;
use crate::env::{Pin, PythonVersion};
use crate::store::index::normalize;

pub struct Selection {
    pub pins: Vec<Pin>,
    /// The likely import names of what pip would download and we have no pin for.
    pub unmet: BTreeSet<String>,
}

pub fn select(spec: &Spec, requirements: &[String], python: PythonVersion) -> Selection {
    let mut selection = Selection { pins: spec.packages.clone(), unmet: BTreeSet::new() };
    for (name, specifiers) in requirements.iter().filter_map(|requirement| parse(requirement, python)) {
        let satisfies =
            |pin: &&Pin| pin.name == name && Version::from_str(&pin.version).is_ok_and(|v| specifiers.contains(&v));
        if selection.pins.iter().any(|pin| satisfies(&pin)) {
            continue;
        }
        selection.pins.retain(|pin| pin.name != name);
        match spec.on_request.iter().find(satisfies) {
            Some(pin) => selection.pins.push(pin.clone()),
            None => drop(selection.unmet.insert(module_name(&name))),
        }
    }
    selection
}

/// The name and versions of a requirement, unless it is malformed or for another platform.
fn parse(requirement: &str, python: PythonVersion) -> Option<(String, VersionSpecifiers)> {
    let (wanted, marker) = requirement.split_once(';').unwrap_or((requirement, ""));
    if !marker.is_empty() && !marker_holds(marker, python) {
        return None;
    }
    let end = wanted.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(wanted.len());
    let (name, rest) = wanted.split_at(end);
    let specifiers = rest.rsplit(']').next()?.trim_matches([' ', '(', ')']);
    Some((normalize(name), VersionSpecifiers::from_str(specifiers).ok()?)).filter(|(name, _)| !name.is_empty())
}

/// A patch writes these, and `pep508_rs` panics on some and overflows the stack on deep brackets.
fn marker_holds(marker: &str, python: PythonVersion) -> bool {
    // Within the innermost bracket: whether an earlier alternative holds, and whether the present one does so far.
    let (mut earlier, mut present, mut outer, mut comparison) = (false, true, Vec::new(), String::new());
    for token in tokens(format!("({marker})").as_bytes()).flat_map(str::from_utf8) {
        if matches!(token, ")" | "and" | "or") && !comparison.is_empty() {
            present &= holds(&std::mem::take(&mut comparison), python);
        }
        (earlier, present) = match token {
            "(" => {
                outer.push((earlier, present));
                (false, true)
            }
            ")" => outer.pop().map_or((false, false), |(before, so_far)| (before, so_far && (earlier || present))),
            "or" => (earlier || present, true),
            "and" => continue,
            _ => {
                comparison.extend(token.chars().filter(|c| !c.is_whitespace() && !"'\"".contains(*c)));
                continue;
            }
        };
    }
    present && outer.is_empty()
}

/// One comparison of an environment marker, without its spaces and quotes, on the official image.
fn holds(comparison: &str, python: PythonVersion) -> bool {
    let (variable, test) = comparison.split_at(comparison.find(['<', '>', '=', '!', '~']).unwrap_or(0));
    let actual = match variable {
        "python_version" | "python_full_version" => {
            let version = Version::new([3, u64::from(python.0)]);
            return VersionSpecifiers::from_str(test).is_ok_and(|test| test.contains(&version));
        }
        "sys_platform" => "linux",
        "platform_system" => "Linux",
        "os_name" => "posix",
        "platform_machine" => "x86_64",
        "implementation_name" => "cpython",
        "platform_python_implementation" => "CPython",
        _ => return false,
    };
    test.strip_prefix("==").is_some_and(|value| value == actual)
        || test.strip_prefix("!=").is_some_and(|value| value != actual)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(requirements: &[&str]) -> (String, Vec<String>) {
        let pins = |pins: &[&str]| pins.iter().map(|pin| Pin::try_from((*pin).to_owned()).unwrap()).collect();
        let spec = Spec { packages: pins(&["a==1.0"]), on_request: pins(&["a==2.0", "b==1.0"]), ..Spec::default() };
        let requirements: Vec<_> = requirements.iter().map(ToString::to_string).collect();
        let Selection { pins, unmet } = select(&spec, &requirements, PythonVersion(9));
        (pins.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "), Vec::from_iter(unmet))
    }

    #[test]
    fn an_installed_package_stays_until_the_tree_asks_for_another() {
        assert_eq!(selected(&["A >= 0.5"]), ("a==1.0".into(), vec![]));
        assert_eq!(selected(&["a[x] (>=1.5,<=3.0-dev0)", "b"]), ("a==2.0 b==1.0".into(), vec![]));
        assert_eq!(selected(&["a>2", "New-One"]), (String::new(), vec!["a".into(), "new_one".into()]));
    }

    #[test]
    fn markers_describe_the_official_image() {
        assert_eq!(selected(&["b; sys_platform == 'win32'", "b;python_version<\"3.8\""]).0, "a==1.0");
        assert_eq!(selected(&["b; python_version < '3.10' and os_name != 'nt'"]).0, "a==1.0 b==1.0");
    }

    #[test]
    fn brackets_group_a_marker() {
        let grouped = "b; (os_name == 'posix' or os_name == 'nt') and python_version";
        assert_eq!(selected(&[&format!("{grouped} < '3.8'")]).0, "a==1.0");
        assert_eq!(selected(&[&format!("{grouped} > '3.8'")]).0, "a==1.0 b==1.0");
        assert_eq!(selected(&["b; os_name == 'nt' and (os_name == 'nt' or os_name == 'posix')"]).0, "a==1.0");
        let deep = format!("b; {}os_name == 'posix'", "(".repeat(100_000));
        assert_eq!(
            [&deep, &(deep.clone() + &")".repeat(100_000))].map(|it| selected(&[it]).0),
            ["a==1.0", "a==1.0 b==1.0"]
        );
    }
}
