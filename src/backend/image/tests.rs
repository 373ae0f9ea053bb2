use std::collections::BTreeSet;

use super::*;
use crate::dev;

fn task(repo: &str, version: &str) -> Task {
    Task { instance_id: "one".into(), repo: repo.into(), version: version.into(), ..Task::default() }
}

fn keys(task: &Task, cflags: Option<&str>) -> Vec<String> {
    let layers = layer::layers(task, &Environment::of(task).unwrap(), cflags.map(str::to_owned)).unwrap();
    let chain = layers.iter().scan(String::new(), |parent, layer| {
        *parent = layer.key(parent);
        Some(parent.clone())
    });
    chain.collect()
}

#[test]
fn every_official_task_has_an_image_of_its_own_with_the_right_python() {
    for (name, count) in [("verified", 500), ("lite", 300)] {
        let Some(tasks) = dev::shared_tasks(&format!("swebench/{name}.v5.parquet")) else { return };
        let mut names = BTreeSet::new();
        for task in tasks {
            let environment = Environment::of(&task).unwrap();
            let contents = environment.image_contents(&task).unwrap();
            let pythons: Vec<_> = contents.conda.iter().filter_map(|spec| spec.strip_prefix("python=")).collect();
            assert!(matches!(pythons[..], [it] if it.starts_with(&format!("{}.", environment.python))), "{pythons:?}");
            let has = |name: &str| contents.packages.iter().any(|pin| pin.name == name);
            assert!(environment.spec.needs_native.is_none() || has("numpy") && has("pytest"), "{}", task.instance_id);
            assert_eq!(has("tox"), task.eval_script.as_ref().unwrap().contains("\ntox "), "{}", task.instance_id);
            names.insert(local_name(&task, &environment));
        }
        assert_eq!(names.len(), count);
    }
}

#[test]
fn tasks_share_every_layer_that_they_can() {
    let sympy = task("sympy/sympy", "1.1");
    let shared =
        |other: &Task, cflags| keys(&sympy, None).iter().zip(keys(other, cflags)).filter(|(a, b)| *a == b).count();
    assert_eq!(shared(&sympy, None), 4);
    assert_eq!(shared(&sympy, Some("-O0")), 3);
    assert_eq!(shared(&Task { base_commit: "a".repeat(40), ..sympy.clone() }, None), 3);
    assert_eq!(shared(&task("sympy/sympy", "1.12"), None), 3);
    assert_eq!(shared(&task("psf/requests", "2.9"), None), 2);
    assert_eq!(shared(&task("django/django", "3.0"), None), 1);
}

#[test]
fn a_version_without_pins_is_refused() {
    let old = task("matplotlib/matplotlib", "1.5");
    let error = layer::layers(&old, &Environment::of(&old).unwrap(), None).err().unwrap();
    assert!(error.to_string().contains("no pins are known for version \"1.5\""), "{error}");
}

#[test]
fn any_instance_id_gives_a_valid_name() {
    let valid = regex::Regex::new("^localhost/swegrade/task(-[a-z0-9]+)*:[0-9a-f]{16}$").unwrap();
    let mut names = BTreeSet::new();
    for instance_id in ["A__b-1", "a-b-1", "", "../x?y=1", "é", &"a-".repeat(200)] {
        let task = Task { instance_id: instance_id.into(), ..task("sympy/sympy", "1.1") };
        let name = local_name(&task, &Environment::of(&task).unwrap());
        assert!(valid.is_match(&name) && name.len() < 200 && names.insert(name.clone()), "{name}");
    }
}

#[test]
fn only_a_numeric_version_becomes_a_tag() {
    let tags = ["7.2", "2022.03", "v5.3", "1.2.3.4", "", "main", "1 2"].map(layer::release_tag);
    assert_eq!(tags.into_iter().flatten().collect::<Vec<_>>(), ["v7.2.0", "v2022.3.0", "v5.3.0", "v1.2.3.4"]);
}

#[test]
fn the_solver_gives_packages_or_its_reason() {
    let solved = br#"{"actions": {"LINK": [{"name": "a", "fn": "a-1.conda", "url": "u", "sha256": "s", "size": 1}]}}"#;
    assert_eq!(conda::read_solution(solved).unwrap()[0].filename, "a-1.conda");
    for (reply, reason) in [
        (r#"{"solver_problems": ["no a"], "log_history": [{"message": "failed"}]}"#, "no a"),
        (r#"{"log_history": [{"message": "no network"}]}"#, "no network"),
        (r#"{"actions": {"LINK": [{"name": "a", "fn": "a", "url": "u"}]}}"#, "missing field `sha256`"),
        ("[]", "it gave no reason"),
        ("", "it printed no JSON"),
    ] {
        assert_eq!(conda::read_solution(reply.as_bytes()).unwrap_err(), reason);
    }
}

#[test]
fn a_download_cannot_leave_its_folder() {
    let cache = tempfile::tempdir().unwrap();
    let store = crate::store::Store::open(Some(cache.path().into()), true).unwrap();
    let download = store.write(crate::store::Bucket::Downloads, "file", b"x").unwrap();
    let mut context = context::Context::new(&store).unwrap();
    context.add_download("packages", "a-1+b.whl", &download).unwrap();
    for name in ["/etc/profile", "../script", "..", "a b.whl"] {
        assert!(context.add_download("packages", name, &download).is_err(), "{name}");
    }
}
