//! `select` and `run --attempts`.

use super::*;

const FOLDER: &str = "logs/run_evaluation/s";
const EDITS_A_TEST: &str = "--- a/tests/test_durations.py\n+++ b/tests/test_durations.py\n@@ -1,2 +1,3 @@\n import unittest\n+DurationTests = 0\n \n";

/// Makes `spell` wrong, which an existing test sees.
fn breaking() -> String {
    "--- a/durations.py\n+++ b/durations.py\n@@ -18,2 +18,2 @@\n             text += f\"{count}{unit}\"\n\
     -    return text\n+    return text.upper()\n"
        .to_owned()
}

impl Desk {
    /// Writes `p.jsonl` with these attempts at [`TASK`].
    fn attempts(&self, patches: &[&str]) {
        let line = |patch| json!({ "instance_id": TASK, "model_name_or_path": "m", "model_patch": patch }).to_string();
        self.write("p.jsonl", &patches.iter().map(line).collect::<Vec<_>>().join("\n"));
    }

    #[track_caller]
    fn choice(&self, dataset: &str, options: &str) -> Value {
        let ran = self.run(&format!("select {dataset} -i {TASK} -p p.jsonl --run-id s --json {options}"), 0);
        assert_eq!(ran.stdout, self.read(&format!("{FOLDER}/choices.jsonl")));
        json_lines(&ran.stdout).remove(0)
    }

    fn selected_patch(&self) -> Value {
        json_lines(&self.read(&format!("{FOLDER}/selected.jsonl")))[0]["model_patch"].take()
    }
}

fn faults(choice: &Value) -> Vec<&str> {
    choice["attempts"].as_array().unwrap().iter().map(|attempt| attempt["fault"].as_str().unwrap_or("-")).collect()
}

#[test]
fn the_first_plausible_attempt_is_chosen_without_its_test_edits() {
    let desk = Desk::new();
    let hides_its_break = breaking()
        + "--- a/tests/test_durations.py\n+++ b/tests/test_durations.py\n@@ -10,2 +10,2 @@\n     def test_spell(self) -> None:\n\
           -        self.assertEqual(spell(5400), \"1h30m\")\n+        pass\n";
    desk.attempts(&[
        EDITS_A_TEST,
        "--- a/durations.py\n+++ b/durations.py\n@@ -1 +1 @@\n-absent\n+line\n",
        &running("return 1"),
        &running("def unused(): return nowhere"),
        &hides_its_break,
        &running("[0 for _ in iter(int, 1) if _]"),
        &(desk.gold() + EDITS_A_TEST),
        &running("never_looked_at = True"),
    ]);
    let choice = desk.choice("sample", "--file-limit 1 --grade");
    let expected = [
        "-",
        "does not apply",
        "durations.py:4: 'return' outside function",
        "durations.py:4: undefined name 'nowhere'",
        "breaks 1 test of tests/test_durations.py: test_spell",
        "breaks 2 tests of tests/test_durations.py",
        "-",
    ];
    assert_eq!(faults(&choice).len(), expected.len());
    faults(&choice).iter().zip(expected).for_each(|(fault, part)| assert_has(fault, part));
    assert_eq!((&choice["chosen"], &choice["tier"]), (&json!(7), &json!(1)));
    assert_eq!(desk.selected_patch(), desk.gold());
    assert_eq!(verdicts(&desk.results("s")), ["resolved true"]);
    let table = desk.read(&format!("{FOLDER}/selection.md"));
    assert_has(&table, "| 6 | 6 | `m` | 0 | 0 |\n| 7 | 7 | `m` | 1 | 1 |\n");
    assert_has(&table, "Resolved 1 of 1 (100.0%). This is pass@1");
}

#[test]
fn with_no_plausible_attempt_the_ladder_decides() {
    let desk = Desk::new();
    desk.attempts(&["", "prose", &running("nowhere"), &breaking(), &breaking().replace("upper", "title")]);
    let choice = desk.choice("sample", "");
    assert_eq!((&choice["chosen"], &choice["tier"]), (&json!(4), &json!(2)));
}

#[test]
fn what_was_wrong_before_the_patch_does_not_count() {
    let desk = Desk::new();
    let repository = desk.path("mirrors/own__project");
    fs_err::create_dir_all(repository.join("tests")).unwrap();
    desk.write("mirrors/own__project/lib.py", "def old():\n    return missing\n");
    let tests =
        "import unittest, lib\nclass T(unittest.TestCase):\n def test_a(self): pass\n def test_b(self): lib.old()\n";
    desk.write("mirrors/own__project/tests/test_lib.py", tests);
    let mut record = desk.record();
    (record["repo"], record["base_commit"]) = (json!("own/project"), json!(crate::commit_all(&repository)));
    record["environment"]["python"] = json!("3.6");
    desk.write("own.jsonl", &record.to_string());
    let adding = |line: &str| {
        format!("--- a/lib.py\n+++ b/lib.py\n@@ -1,2 +1,3 @@\n+{line}\n def old():\n     return missing\n")
    };
    desk.attempts(&[&adding("new = lambda: missing"), &adding("(too_new := 1)"), &adding("fine = 1")]);
    let choice = desk.choice("own.jsonl", "--mirrors mirrors");
    assert_has(faults(&choice)[0], "undefined name 'missing'");
    assert_has(faults(&choice)[1], "lib.py:1: invalid syntax");
    assert_eq!((&choice["chosen"], &choice["tier"]), (&json!(3), &json!(1)));
    assert_eq!(choice["attempts"][2]["test_files"], json!(["tests/test_lib.py"]));
}

#[test]
fn tests_that_the_sandbox_cannot_run_go_to_a_container_or_are_reported() {
    let desk = Desk::new();
    let mut record = desk.record();
    record["environment"]["python"] = json!("3.14");
    desk.write("task.jsonl", &record.to_string());
    desk.attempts(&[&running("nowhere"), &breaking(), &desk.gold()]);
    let line = "select task.jsonl -p p.jsonl --json";
    let untested = json_lines(&desk.run(line, 1).stdout).remove(0);
    assert_eq!((&untested["chosen"], &untested["tier"], faults(&untested).len()), (&json!(2), &json!(2), 2));
    assert_has(untested["attempts"][1]["error"].as_str().unwrap(), "needs a container: the sandbox lacks Python 3.14");

    let Some(image) = containers::toy_image() else { return };
    record["image"] = json!(image);
    desk.write("task.jsonl", &record.to_string());
    let choice = json_lines(&finish(&mut desk.with_engine(line), 0).stdout).remove(0);
    assert_has(faults(&choice)[1], "breaks 1 test of tests/test_durations.py: test_spell");
    assert_eq!((&choice["chosen"], &choice["tier"]), (&json!(3), &json!(1)));
}

#[test]
fn changing_the_hidden_tests_does_not_change_a_choice() {
    let desk = Desk::new();
    let (real, gold) = (desk.record(), desk.gold());
    let wrong = gold.replace("86400", "84600");
    desk.attempts(&[&breaking(), &wrong, &gold]);
    // In this record the wrong patch is the right one, and the test that the first attempt breaks is not expected.
    let mut turned = real.clone();
    turned["patch"] = json!(wrong);
    turned["test_patch"] = json!(real["test_patch"].as_str().unwrap().replace("172800", "169200"));
    turned["PASS_TO_PASS"] = json!([]);
    let mut nonsense = real.clone();
    (nonsense["patch"], nonsense["eval_script"]) = (json!("none"), json!("exit 1"));
    nonsense["test_patch"] = json!("diff --git a/tests/test_other.py b/tests/test_other.py\nnot a patch");
    (nonsense["FAIL_TO_PASS"], nonsense["PASS_TO_PASS"]) = (json!(["a"]), json!(["b"]));

    let [real, turned, nonsense] = [(real, "--grade"), (turned, "--grade"), (nonsense, "")].map(|(record, options)| {
        desk.write("task.jsonl", &record.to_string());
        (desk.choice("task.jsonl", options), desk.selected_patch(), verdicts(&desk.results("s")))
    });
    assert_eq!(real.1, wrong);
    assert_eq!([(&turned.0, &turned.1), (&nonsense.0, &nonsense.1)], [(&real.0, &real.1); 2]);
    assert_eq!([real.2, turned.2], [["WRONG_ANSWER not_fixed"], ["resolved true"]]);
}

#[test]
fn models_take_turns_until_one_is_plausible_and_no_reply_is_paid_for_twice() {
    let desk = Desk::new();
    let fenced = |patch: String| Some(format!("```diff\n{patch}```\n"));
    let select = |replies, status| {
        let (url, server) = model::serve(replies);
        let mut command =
            desk.command(&format!("select sample -i {TASK} --model openai:a --model openai:b --run-id s"));
        command.env("OPENAI_BASE_URL", url).env("OPENAI_API_KEY", "none").env("NO_PROXY", "127.0.0.1");
        finish(&mut command, status);
        server.join().unwrap();
        let choice = json_lines(&desk.read(&format!("{FOLDER}/choices.jsonl"))).remove(0);
        Vec::from_iter(choice["attempts"].as_array().unwrap().iter().map(|it| format!("{} {}", it["try"], it["model"])))
    };
    let turns = [r#"1 "openai:a""#, r#"1 "openai:b""#, r#"2 "openai:a""#];
    assert_eq!(select(vec![fenced(breaking()), None, fenced(desk.gold())], 1), turns);
    assert_eq!(select(vec![Some("I cannot.".into())], 0), turns);
    assert_eq!(desk.selected_patch(), desk.gold());
}

#[test]
fn aiders_recorded_attempts_give_its_choices_and_its_table() {
    let Some(data) = testing::shared_data("") else { return };
    let desk = Desk::new();
    let packed = fs_err::File::open(data.join("attempts/aider_lite_original_shape.jsonl.gz")).unwrap();
    fs_err::create_dir(desk.path("aider")).unwrap();
    for record in json_lines(&std::io::read_to_string(flate2::read::GzDecoder::new(packed)).unwrap()) {
        desk.write(&format!("aider/{}.json", record["instance_id"].as_str().unwrap()), &record.to_string());
    }
    let [listed, by_task] = [data.join("attempts/aider_lite_attempts.jsonl.gz"), desk.path("aider")].map(|attempts| {
        let mut command = desk.command("select --recorded --offline --run-id s");
        finish(command.arg(data.join("swebench/lite.jsonl")).arg("-p").arg(attempts), 0).stdout
    });
    assert_eq!(listed, by_task);
    let rows = listed.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let rows = rows.filter(|cells| cells.len() == 5 && cells[0].parse::<u8>().is_ok());
    let table: Vec<_> = rows.map(|cells| cells[3..].join("/")).collect();
    assert_eq!(table[..6], ["213/61", "44/10", "21/3", "8/2", "11/2", "3/1"]);
    assert_eq!(table[6..], ["208/61", "49/10", "20/3", "9/2", "11/2", "3/1"]);
    assert_has(listed.split_once("The recorded choices").unwrap().1, "Resolved 79 of 300 (26.3%).");
    assert_has(&listed, "repeats 294 of these 300");
    for number in [7738, 7975, 8282, 8435, 10325, 11445] {
        assert_has(listed.split_once("It differs on").unwrap().1, &format!("sphinx-doc__sphinx-{number}"));
    }
    let choices = json_lines(&desk.read(&format!("{FOLDER}/choices.jsonl")));
    assert_eq!(
        [1, 2, 3, 4, 5, 6].map(|tier| choices.iter().filter(|it| it["tier"] == tier).count()),
        [214, 73, 4, 3, 0, 6]
    );
}

#[test]
fn bad_attempts_are_refused_with_their_place() {
    let desk = Desk::new();
    desk.attempts(&["a"]);
    let record = |more: &str| format!("\n{{\"instance_id\": \"{TASK}\", \"model_patch\": \"\", {more}}}");
    desk.write("word.jsonl", &record(r#""edit_outcome": "yes""#));
    desk.write("inner.jsonl", &record(r#""all_results": [{"model_patch": "", "try": 1.5}]"#));
    for (options, remedy) in [
        ("", "--predictions"),
        ("-p p.jsonl --recorded", "drop --recorded"),
        ("-p p.jsonl -i durations-zero", "none of the selected tasks has an attempt"),
        ("-p word.jsonl", "word.jsonl: line 2: `edit_outcome` must be true, false or null"),
        ("-p inner.jsonl", "line 2: attempt 1 of `all_results`: `try` must be a whole number"),
        ("--model openai:a --model openai:a", "use --tries"),
    ] {
        assert_has(&desk.run(&format!("select sample {options}"), 2).stderr, remedy);
    }
    assert!(!desk.path("logs").exists());
}

#[test]
fn attempts_of_several_models_are_samples_with_three_distinct_scores() {
    let desk = Desk::new();
    let line =
        |(model, patch)| json!({ "instance_id": TASK, "model_name_or_path": model, "model_patch": patch }).to_string();
    desk.write("all.jsonl", &[("a", String::new()), ("b", desk.gold()), ("b", "prose".into())].map(line).join("\n"));
    let ran = desk.run(&format!("run sample -i {TASK} -p all.jsonl --attempts --run-id r"), 0);
    assert_has(
        &ran.stdout,
        "Average pass@1: 33.3%\nUnbiased pass@2: 66.7%\nUnbiased pass@3: 100.0%\nAny attempt passed: 100.0%",
    );
    assert_eq!(
        verdicts(&desk.results("r")),
        ["NO_ANSWER empty_patch", "resolved true", "WRONG_ANSWER patch_did_not_apply"]
    );
    let report = json_lines(&desk.run("report r --json", 0).stdout).remove(0);
    let entry = &report["runs"][0];
    assert_eq!(
        [&entry["model"], &entry["average_pass_at_1"]["rate"], &entry["any_answer"]["rate"]],
        [&json!("all"), &json!(1.0 / 3.0), &json!(1.0)]
    );
}

#[test]
fn among_plausible_attempts_the_one_that_another_source_agrees_with_is_chosen() {
    let desk = Desk::new();
    for (file, patch) in [("a", running("pass")), ("b", desk.gold()), ("c", desk.gold().replace("86400,", "86400 ,"))] {
        desk.write(file, &json!({ TASK: patch }).to_string());
    }
    let choice = json_lines(&desk.run("select sample -p a -p b -p c --backend wasm --json", 0).stdout).remove(0);
    assert_eq!(json!([choice["chosen"], choice["attempts"][0]["passed_over"]]), json!([2, true]));
}
