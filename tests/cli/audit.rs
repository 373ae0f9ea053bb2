//! `audit`: faulty tasks, and resolved patches that break more than the benchmark looks at.

use super::*;

#[test]
fn tasks_that_fail_with_gold_need_no_fix_or_vary_with_the_seed_are_found() {
    let desk = Desk::new();
    let sound = desk.record();
    let with_test = |id: &str, body: &str| {
        let mut record = sound.clone();
        let test_patch = sound["test_patch"].as_str().unwrap().replace("self.assertEqual(parse(\"2d\"), 172800)", body);
        (record["instance_id"], record["test_patch"]) = (json!(id), json!(test_patch));
        record.to_string()
    };
    // The flaky test wants the very number that the default seed draws.
    let draw = "__import__('os').urandom(8).hex()";
    desk.write("probe.jsonl", &with_test("probe", &format!("parse('2d'); print('\\ndrew', {draw}, '\\nok')")));
    desk.run("run probe.jsonl --gold --run-id probe", 0);
    let log = desk.read("logs/run_evaluation/probe/gold/probe/test_output.txt");
    let drawn = &log.split_once("\ndrew ").unwrap().1[..16];
    let flaky = with_test("flaky", &format!("parse('2d'); assert {draw} == '{drawn}'"));
    desk.write("tasks.jsonl", &[sound.to_string(), with_test("trivial", "pass"), flaky].join("\n"));

    let said = desk.run("audit tasks.jsonl --seeds 2 --trusted trusted.txt", 0).stdout;
    assert_has(&said, "trivial: passes without the fix\n");
    assert_has(&said, "flaky: varies with the seed: gold fails under seed 1, 2\n    not passing with gold: test_days");
    assert_has(&said, "Found no fault in 1 of 3 tasks.");
    let trusted = json_lines(&desk.run("list tasks.jsonl -i @trusted.txt --json", 0).stdout);
    assert_eq!(Vec::from_iter(trusted.iter().map(|task| &task["instance_id"])), [TASK]);

    // Only a container could tell whether the sandbox is to blame, and there is none.
    desk.write("hopeless.jsonl", &with_test("hopeless", "self.fail()"));
    let found = json_lines(&desk.run("audit hopeless.jsonl --json", 1).stdout).remove(0);
    assert_eq!([&found["gold_fails"], &found["varies_with_seed"]], [&json!(true), &Value::Null]);
    assert_has(found["error"].as_str().unwrap(), "needs a container");
}

#[test]
fn a_long_task_passes_without_the_fix_even_if_its_test_needs_an_earlier_one() {
    let desk = Desk::new();
    let sound = desk.record();
    let with_test = |(id, body): (&str, &str)| {
        let text = format!(
            "import durations, unittest\nseen = []\nclass T(unittest.TestCase):\n def test_a(self):\n  seen.append(1)\n  \
             for _ in range(16_000_000): pass\n def test_z(self): {body}"
        );
        let mut record = sound.clone();
        (record["instance_id"], record["test_patch"]) = (json!(id), json!(creation("test_t.py", &text)));
        (record["FAIL_TO_PASS"], record["PASS_TO_PASS"]) = (json!(["test_z (test_t.T)"]), json!([]));
        record.to_string()
    };
    let tests = [("sound", "durations.parse('1d')"), ("trivial", "pass"), ("dependent", "assert seen")];
    desk.write("tasks.jsonl", &tests.map(with_test).join("\n"));
    let measured = json_lines(&desk.run("audit tasks.jsonl --calibrate --json", 0).stdout);
    assert!(measured.iter().all(|task| task["calibration"]["gold_ticks"].as_u64() > Some(16_000_000)), "{measured:?}");
    let needless = measured.iter().filter(|task| task["calibration"]["passes_without_fix"] == true);
    let mut needless = Vec::from_iter(needless.filter_map(|task| task["instance_id"].as_str()));
    needless.sort_unstable();
    assert_eq!(needless, ["dependent", "trivial"]);
}

#[test]
fn wider_tests_find_a_resolved_patch_that_breaks_what_gold_keeps() {
    let desk = Desk::new();
    let mut record = desk.record();
    let adding = |name: &str, body: &str| {
        format!(
            "diff --git a/tests/{name} b/tests/{name}\nnew file mode 100644\n--- /dev/null\n+++ b/tests/{name}\n@@ -0,0 +1,3 @@\n\
             +import unittest\n+class T(unittest.TestCase):\n+    def test_it(self): {body}\n"
        )
    };
    let tests = [
        record["test_patch"].as_str().unwrap(),
        &adding("test_far.py", "assert __import__('dura' + 'tions').SECONDS['s'] == 1"),
        &adding(
            "test_only_gold_fixes.py",
            "assert __import__('dura' + 'tions').SECONDS['d'] * 2 == 172800 == 86400 * 2 * __import__('dura' + 'tions').SECONDS['s']",
        ),
    ];
    (record["test_patch"], record["PASS_TO_PASS"]) = (json!(tests.concat()), json!([]));
    desk.write("task.jsonl", &record.to_string());
    let gold = desk.gold();
    let line =
        |patch: &String| json!({ "instance_id": TASK, "model_name_or_path": "m", "model_patch": patch }).to_string();
    let answers =
        [gold.clone(), gold.replace("\"m\": 60, \"s\": 1}\n \n", "\"m\": 61, \"s\": 2}\n \n"), running("pass")];
    desk.write("p.jsonl", &answers.iter().map(line).collect::<Vec<_>>().join("\n"));
    desk.run("run task.jsonl -p p.jsonl --attempts --run-id r", 0);

    let said = desk.run("audit r --wider", 0).stdout;
    assert_has(&said, &format!("{TASK} by m #2 breaks 2 tests of tests/test_durations.py: test_parse"));
    assert_has(&said, "broken by 1 of 2 resolved answers.");
    assert!(!said.contains("test_far"), "{said}");
    let all = json_lines(&desk.run("audit r --wider all --json", 0).stdout);
    assert_eq!(all[1]["test_files"].as_array().unwrap().len(), 3);
    assert_eq!(
        Vec::from_iter(all[1]["broken"].as_object().unwrap().keys()),
        ["tests/test_durations.py", "tests/test_far.py"]
    );
}

#[test]
fn a_task_that_needs_a_container_is_audited_in_one() {
    let Some(image) = containers::toy_image() else { return };
    let desk = Desk::new();
    let mut sound = desk.toy_record(image);
    sound["environment"]["python"] = json!("3.14");
    let mut hopeless = sound.clone();
    (hopeless["instance_id"], hopeless["patch"]) = (json!("hopeless"), json!(running("pass")));
    desk.write("tasks.jsonl", &format!("{sound}\n{hopeless}\n"));
    let said = finish(&mut desk.with_engine("audit tasks.jsonl --seeds 0 --offline"), 0).stdout;
    assert_has(&said, "hopeless: gold fails\n    not passing with gold: test_days");
    assert_has(&said, "Found no fault in 1 of 2 tasks.");
}
