//! What pip would do about the requirements of a tree, given the packages that are installed.

use std::collections::BTreeSet;
use std::str::FromStr;

use pep440_rs::{Version, VersionSpecifiers};

use super::PythonVersion;
use super::packages::Pin;
use super::project::module_name;
use super::table::Spec;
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
    if !marker.is_empty() && !marker.split(" or ").any(|all| all.split(" and ").all(|one| holds(one, python))) {
        return None;
    }
    let end = wanted.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(wanted.len());
    let (name, rest) = wanted.split_at(end);
    let specifiers = rest.rsplit(']').next()?.trim_matches([' ', '(', ')']);
    Some((normalize(name), VersionSpecifiers::from_str(specifiers).ok()?)).filter(|(name, _)| !name.is_empty())
}

/// One comparison of an environment marker, on the official image.
fn holds(comparison: &str, python: PythonVersion) -> bool {
    let comparison: String = comparison.chars().filter(|c| !" '\"()".contains(*c)).collect();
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
}
