//! What needs no runtime: help, bad usage, listing and the cache.

use super::*;

#[test]
fn every_help_has_examples() {
    let desk = Desk::new();
    let help = desk.run("--help", 0).stdout;
    let listed = help.split_once("Commands:\n").unwrap().1.split("\n\n").next().unwrap();
    let commands: Vec<_> = listed.lines().filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"run") && !commands.contains(&"worker"));
    for command in commands.into_iter().filter(|&command| command != "help").chain(["", "cache clean"]) {
        assert_has(&desk.run(&format!("{command} --help"), 0).stdout, "Examples:");
    }
}

#[test]
fn bad_usage_exits_2_with_the_remedy_and_writes_nothing() {
    let desk = Desk::new();
    desk.predict("m", "");
    desk.write("cut.jsonl", "{\"instance_id\": ");
    for (line, remedy) in [
        ("run verified", "-p FILE, --gold or --model SPEC"),
        ("run sample --gold -p p.jsonl", "cannot be used with"),
        ("run sample --samples 2", "--model"),
        ("run sample --gold --samples 2", "cannot be used with"),
        ("run sample --timeout soon", "such as 10x"),
        ("run sample -j 0", "--workers"),
        ("run sample --run-id ../up", "no slash"),
        ("run sample -i durations-day", "did you mean \"durations-days\"?"),
        ("run sample --repo nobody/nothing", "swegrade/durations"),
        ("run sample -i durations-zero --repo jpvanhal/inflection", "drop one"),
        ("run sample -i durations-zero -p p.jsonl", "none of the selected tasks has an answer"),
        ("run sample -p absent.jsonl", "absent.jsonl"),
        ("run sample -p cut.jsonl", "line 1"),
        ("run sample --out p.jsonl", "pass another --out"),
        ("run absent.jsonl --gold --offline", "absent.jsonl"),
        ("audit sample --table t.tsv", "--calibrate"),
        ("audit sample --calibrate --table p.jsonl", "not a calibration table"),
        ("show anything", "--run"),
    ] {
        assert_has(&desk.run(line, 2).stderr, remedy);
    }
    assert_eq!(fs_err::read_dir(desk.path("")).unwrap().count(), 2);
}

#[test]
fn what_cannot_be_graded_exits_1_and_both_denominators_are_given() {
    let desk = Desk::new();
    let ran = desk.run("run sample --backend oci --cache-dir cache --offline", 1);
    assert_has(&ran.stdout, "Resolved 0 of 1 graded");
    assert_has(&ran.stdout, "Resolved 0 of all 5");
    assert_has(&ran.stdout, "4  HARNESS_ERROR needs_container");

    let offline = desk.run(&format!("run sample -i {TASK} --cache-dir cache --offline"), 1);
    assert_has(&offline.stdout, "HARNESS_ERROR setup_failed");
    assert_has(&offline.stdout, "This score is not final.");
}

#[test]
fn list_needs_nothing_and_prints_each_task_and_answer_whole() {
    let desk = Desk::new();
    desk.predict("m", "two\r\nlines");
    let list = |options: &str| desk.run(&format!("list {options} --cache-dir cache --offline"), 0).stdout;
    assert_has(&list("sample -p p.jsonl"), "m (2 lines)");
    let answered = json_lines(&list("sample -p p.jsonl --limit 1 --json"));
    assert_eq!(answered[0]["answers"], json!([{ "model_name_or_path": "m", "model_patch": "two\r\nlines" }]));

    let whole = list("sample --json");
    desk.write("copy.jsonl", &whole);
    assert_eq!(list("copy.jsonl --json"), whole);
}

#[test]
fn cleaning_the_cache_removes_only_its_own_folders() {
    let desk = Desk::new();
    for folder in ["executions-v0", "packages-v1", "packages-vault"] {
        fs_err::create_dir_all(desk.path(folder)).unwrap();
        desk.write(&format!("{folder}/file"), "12345");
    }
    let cache =
        |action: &str| json_lines(&desk.run(&format!("cache {action} --cache-dir . --json"), 0).stdout).remove(0);
    assert!(PathBuf::from(cache("dir")["dir"].as_str().unwrap()).join("packages-v1").exists());
    assert_eq!(cache("size")["total"], 10);
    assert_eq!(cache("clean executions")["freed"], 5);
    assert_eq!(cache("clean")["freed"], 5);
    assert!(desk.path("packages-vault/file").exists() && !desk.path("packages-v1").exists());
}

#[test]
fn an_empty_variable_counts_as_unset() {
    let desk = Desk::new();
    let mut command = desk.command("cache size --cache-dir cache");
    assert_has(&finish(command.env("SWEGRADE_MIRRORS", ""), 0).stdout, "total");
}

#[test]
fn doctor_names_a_problem_and_exits_1() {
    let ran = Desk::new().run("doctor --cache-dir cache --mirrors absent --json", 1);
    let checks = json_lines(&ran.stdout);
    let repositories = checks.iter().find(|check| check["name"] == "repositories").unwrap();
    assert_eq!(repositories["ok"], false);
    assert_has(repositories["detail"].as_str().unwrap(), "absent");
}
