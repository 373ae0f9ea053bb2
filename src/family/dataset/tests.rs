use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::dev::server::{Server, response};
use crate::dev::shared_data;
use crate::family::TaskKey;

/// Both hold the records of `lines()` as pyarrow writes them, with a few columns of other types.
const PARQUET: &[u8] = include_bytes!("../../../tests/data/tasks.parquet");
const ARROW: &[u8] = include_bytes!("../../../tests/data/tasks.arrow");

fn record(number: usize) -> Value {
    json!({
        "instance_id": format!("shop-{number}"), "repo": "acme/shop", "base_commit": "abc123", "version": "1.10",
        "patch": "gold é\r\n", "test_patch": "tests\n", "difficulty": (number > 1).then_some("easy"),
        "FAIL_TO_PASS": "[\"new[a b]\"]", "PASS_TO_PASS": vec!["old"; number - 1],
    })
}

fn lines() -> String {
    (1..=3).map(|number| format!("{}\n", record(number))).collect()
}

/// Writes the files into a new folder, and loads `name` of it.
fn load_from(files: &[(&str, &[u8])], name: &str) -> Result<Vec<Task>> {
    let folder = TempDir::new().unwrap();
    for (path, content) in files {
        fs_err::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
        fs_err::write(folder.path().join(path), content).unwrap();
    }
    let store = Store::open(Some(folder.path().join("cache")), true).unwrap();
    Ok(load(&store, folder.path().join(name).to_str().unwrap(), &LoadOptions::of_split("test"))?
        .tasks()
        .cloned()
        .collect())
}

fn load_file(content: impl AsRef<[u8]>) -> Result<Vec<Task>> {
    load_from(&[("tasks", content.as_ref())], "tasks")
}

fn refusal<T>(result: Result<T>) -> String {
    match result.err() {
        Some(Error::Input(message)) => message,
        other => panic!("{other:?}"),
    }
}

#[test]
fn every_format_gives_the_same_tasks() {
    let tasks = load_file(lines()).unwrap();
    let expected = Task {
        instance_id: "shop-2".into(),
        repo: "acme/shop".into(),
        version: "1.10".into(),
        base_commit: "abc123".into(),
        patch: "gold é\r\n".into(),
        test_patch: "tests\n".into(),
        fail_to_pass: ["new[a b]"].into(),
        pass_to_pass: ["old"].into(),
        difficulty: Some("easy".into()),
        ..Task::default()
    };
    assert_eq!((tasks.len(), &tasks[1]), (3, &expected));
    let list = format!("{:#}", json!([record(1), record(2), record(3)]));
    for content in [PARQUET, ARROW, list.as_bytes()] {
        assert_eq!(load_file(content).unwrap(), tasks);
    }
}

#[test]
fn a_split_is_found_in_each_form_of_folder() {
    let (first, second) = (record(1).to_string(), record(2).to_string() + &record(3).to_string());
    let other: (&str, &[u8]) = ("data/test_extra-00000-of-00001.parquet", b"x");
    let forms: [&[(&str, &[u8])]; 5] = [
        &[("test.parquet", PARQUET), ("dev.parquet", b"x")],
        &[("data/test-00000-of-00001.parquet", PARQUET), other],
        &[("data/test-2-of-2.jsonl", second.as_bytes()), ("data/test-1-of-2.jsonl", first.as_bytes())],
        &[("test/data-00000-of-00001.arrow", ARROW), ("test/dataset_info.json", b"{}"), ("test/cache-1.arrow", b"x")],
        &[("data-00000-of-00001.arrow", ARROW), ("state.json", b"{}")],
    ];
    for files in forms {
        assert_eq!(load_from(files, "").unwrap(), load_file(lines()).unwrap());
    }
    assert!(refusal(load_from(&[other], "")).contains("no split `test`"));
}

#[test]
fn a_bad_record_is_refused_with_its_line_and_field() {
    let unsafe_ids = ["../up", "a/b", "a\\b", "..", ".", "C:x", "-rf", "a\nb", " ", &"x".repeat(201)];
    let faults = unsafe_ids.map(|id| ("instance_id", json!(id))).into_iter().chain([
        ("repo", json!("../../etc")),
        ("base_commit", json!("abc; reboot")),
        ("base_commit", json!(null)),
        ("version", json!(1.1)),
        ("test_patch", json!(null)),
        ("FAIL_TO_PASS", json!(null)),
        ("FAIL_TO_PASS", json!("test_a")),
        ("PASS_TO_PASS", json!([1])),
        ("eval_type", json!("lenient")),
        ("environment", json!({"pyhton": "3.9"})),
    ]);
    for (field, value) in faults {
        let mut bad = record(2);
        bad[field] = value;
        let message = refusal(load_file(format!("{}\n\n{bad}\n", record(1))));
        assert!(message.contains("tasks: line 3: ") && message.contains(field), "{message}");
    }
    let twice = refusal(load_file(lines() + &record(2).to_string().replace("shop-2", "SHOP-2")));
    assert!(twice.contains("line 4: ") && twice.contains("line 2)"), "{twice}");
    assert!(refusal(load_file(r#"{"instance_id": "a", "model_patch": ""}"#)).contains("-p"));
    assert!(refusal(load_file("[]")).contains("no tasks"));
}

#[test]
fn a_date_may_have_any_unit_or_zone() {
    for date in [json!(1_600_000_000), json!(1_600_000_000_000_u64), json!("2020-09-13 17:56:40+0530")] {
        let mut dated = record(1);
        dated["created_at"] = date;
        assert_eq!(load_file(dated.to_string()).unwrap()[0].created_at.as_deref(), Some("2020-09-13T12:26:40Z"));
    }
}

#[test]
fn a_cut_binary_file_is_refused_and_a_damaged_one_does_not_panic() {
    for content in [PARQUET, ARROW] {
        for at in 8..content.len() {
            assert!(records::read(content[..at].to_vec(), &["instance_id"]).is_err(), "{at}");
            let mut damaged = content.to_vec();
            damaged[at] ^= 0xa5;
            let _ = records::read(damaged, &FAMILIES.map(Family::columns).concat());
        }
    }
}

#[test]
fn the_content_key_follows_what_is_graded() {
    let task = load_file(lines()).unwrap().remove(0);
    let renamed = Task { instance_id: "other".into(), problem_statement: "other".into(), ..task.clone() };
    assert_eq!(TaskKey::of(&renamed).content, TaskKey::of(&task).content);
    for changed in [
        Task { test_patch: "other".into(), ..task.clone() },
        Task { fail_to_pass: [].into(), pass_to_pass: task.fail_to_pass.clone(), ..task.clone() },
        Task { log_parser: Some("parse_log_django".into()), ..task.clone() },
        Task { fail_only: true, ..task.clone() },
    ] {
        assert_ne!(TaskKey::of(&changed).content, TaskKey::of(&task).content);
    }
}

#[test]
fn the_real_datasets_load_alike_in_every_shape() {
    let real = |name: &str| {
        let path = shared_data(&format!("swebench/{name}"))?;
        Some(crate::dev::dataset(&path).unwrap())
    };
    let (Some(classic), Some(lines), Some(new)) =
        (real("verified.parquet"), real("verified.jsonl"), real("verified.v5.parquet"))
    else {
        return;
    };
    assert_eq!(classic.sha256, "43ed5a3d1d98da36472c1ade65ddd2085d7b4ff694fcaf6a023a07c5c1f32f21");
    assert!(classic.rules.len() == 500 && classic.tasks().eq(lines.tasks()));
    for (old, new) in classic.tasks().zip(new.tasks()) {
        assert!(new.image.is_some() && new.eval_script.is_some() && old.instance_id == new.instance_id);
        // The 5.x data dropped a few expected tests.
        assert_eq!(TaskKey::of(old).content == TaskKey::of(new).content, old.pass_to_pass == new.pass_to_pass);
    }
}

#[test]
fn names_that_are_not_datasets_get_a_hint() {
    let folder = TempDir::new().unwrap();
    let store = Store::open(Some(folder.path().into()), true).unwrap();
    assert!(refusal(load(&store, "verfied", &LoadOptions::of_split("test"))).contains("Did you mean `verified`?"));
    assert!(refusal(load(&store, "data/missing.jsonl", &LoadOptions::of_split("test"))).contains("no such file"));
    assert!(
        refusal(load(&store, "SWE_bench_Lite", &LoadOptions::of_split("test")))
            .contains("SWE-bench/SWE-bench_Lite (test) is not in the cache")
    );
    assert!(refusal(load(&store, "lite", &LoadOptions::of_split("../test"))).contains("not the name of a split"));
}

#[test]
fn the_hub_is_asked_for_each_revision_once_and_is_not_needed_afterwards() {
    const DOWN: u16 = 0;
    const PROXY_PAGE: u16 = 3;
    let revision = Arc::new(AtomicU16::new(1));
    let current = revision.clone();
    let server = Server::start(move |request, _| match (current.load(Ordering::SeqCst), request.path.as_str()) {
        (DOWN, _) => response(503, &[], ""),
        (_, _) if request.headers.get("authorization").is_none_or(|value| value != "Bearer hf_x") => {
            response(401, &[], "")
        }
        (revision, "/api/datasets/acme/shop/revision/main") => {
            let files =
                ["README.md", "data/dev-0-of-1.parquet", "data/test-0-of-1.parquet"].map(|f| json!({"rfilename": f}));
            response(200, &[], json!({"sha": format!("rev{revision}"), "siblings": files}).to_string())
        }
        (PROXY_PAGE, _) => response(200, &[], "<html>"),
        (_, "/blob") => response(200, &[], PARQUET),
        (revision, path) if path == format!("/datasets/acme/shop/resolve/rev{revision}/data/test-0-of-1.parquet") => {
            response(302, &["Location: /blob"], "")
        }
        _ => response(404, &[], ""),
    });
    let folder = TempDir::new().unwrap();
    let mut store = Store::open(Some(folder.path().into()), false).unwrap();
    let hub = |token: Option<&str>| hub::Hub { endpoint: server.url.clone(), token: token.map(str::to_owned) };
    assert!(refusal(hub(None).fetch(&store, hub::Name::parse("acme/shop").unwrap(), "test")).contains("HF_TOKEN"));
    assert!(
        refusal(hub(Some("hf_x")).fetch(&store, hub::Name::parse("acme/shop").unwrap(), "train"))
            .contains("data/dev-0-of-1.parquet")
    );

    let fetch = |store: &Store, now: u16| {
        revision.store(now, Ordering::SeqCst);
        let before = server.requests().len();
        let (revision, files) = hub(Some("hf_x")).fetch(store, hub::Name::parse("acme/shop").unwrap(), "test")?;
        assert_eq!(
            read(&FAMILIES, store, "shop", None, &files, &LoadOptions::of_split("test")).unwrap().rules.len(),
            3
        );
        Ok::<_, Error>((revision, server.requests().len() - before))
    };
    assert!(matches!(fetch(&store, DOWN), Err(Error::Harness(_))));
    assert_eq!(fetch(&store, 1).unwrap(), ("rev1".into(), 3));
    assert_eq!(fetch(&store, 1).unwrap(), ("rev1".into(), 1));
    assert_eq!(fetch(&store, 2).unwrap(), ("rev2".into(), 3));
    assert!(fetch(&store, PROXY_PAGE).is_err());
    assert_eq!(fetch(&store, DOWN).unwrap(), ("rev2".into(), 1));
    store.offline = true;
    assert_eq!(fetch(&store, 1).unwrap(), ("rev2".into(), 0));
}
