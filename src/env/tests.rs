use std::collections::BTreeSet;

use super::*;
use crate::task::StatedEnvironment;

fn own_task() -> Task {
    let environment = StatedEnvironment { python: "3.9".into(), test_command: "run".into(), ..Default::default() };
    Task { repo: "me/thing".into(), version: "2.1".into(), environment: Some(environment), ..Task::default() }
}

#[test]
fn no_version_is_in_two_groups_and_no_package_is_pinned_twice() {
    let mut versions = BTreeSet::new();
    for spec in table::all().unwrap() {
        assert!(spec.versions.iter().all(|version| versions.insert((&spec.repo, version))), "{spec:?}");
        let names: BTreeSet<_> = spec.packages.iter().map(|pin| &pin.name).collect();
        assert_eq!(names.len(), spec.packages.len(), "{spec:?}");
    }
}

#[test]
fn a_bad_environment_names_its_field() {
    type Change = fn(&mut StatedEnvironment);
    let changes: [(&str, Change); 5] = [
        ("python", |stated| stated.python = "2.7".into()),
        ("test_command", |stated| stated.test_command = "'".into()),
        ("packages", |stated| stated.packages = vec!["six>=1".into()]),
        ("packages", |stated| stated.packages = vec!["six==1".into(), "Six==2".into()]),
        ("source_release", |stated| stated.source_release = Some("six==1 --hash=sha256:../x".into())),
    ];
    for (field, change) in changes {
        let mut task = own_task();
        change(task.environment.as_mut().unwrap());
        assert!(matches!(Environment::of(&task), Err(Error::Input(message)) if message.contains(field)), "{field}");
    }
    let unknown = Task { repo: "pallets/flask".into(), version: "9".into(), ..Task::default() };
    assert!(Environment::of(&unknown).err().unwrap().to_string().contains("only for 2.0, 2.3"));
}

#[test]
fn only_a_task_whose_tests_use_a_library_gets_it() {
    let libraries = |repo: &str, version: &str, file: &str| {
        let test_patch = format!("diff --git a/{file} b/{file}\n--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-a\n+b\n");
        let task = Task { repo: repo.into(), version: version.into(), test_patch, ..Task::default() };
        Vec::from_iter(Environment::of(&task).unwrap().libraries(&task).iter().map(|pin| pin.name.clone()))
    };
    assert_eq!(libraries("sphinx-doc/sphinx", "7.2", "tests/test_ext_graphviz.py"), ["graphviz"]);
    assert_eq!(libraries("sphinx-doc/sphinx", "7.2", "tests/test_util.py"), [""; 0]);
    assert_eq!(libraries("matplotlib/matplotlib", "3.4", "tests/test_util.py"), ["ghostscript"]);
}

#[test]
fn a_group_that_is_like_another_replaces_only_its_own_pins() {
    let pins =
        |version| Vec::from_iter(table::find("psf/requests", version).unwrap().packages.iter().map(Pin::to_string));
    let (earlier, later) = (pins("2.17"), pins("2.22"));
    let new = Vec::from_iter(later.iter().filter(|pin| !earlier.contains(pin)));
    assert_eq!((later.len(), new), (earlier.len(), vec![&"idna==2.8".to_owned(), &"urllib3==1.25.11".to_owned()]));
}
