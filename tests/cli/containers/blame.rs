//! A container can be wrong too: a record's own script, the install step and the gold check.

use super::*;

/// A record with no known environment, whose script is shaped as the official ones are.
fn own_record(desk: &Desk, image: &str, before: &str) -> Value {
    let mut record = desk.toy_record(image);
    let test_patch = record["test_patch"].as_str().unwrap().to_owned() + &adding("tests/data.txt", "100644", "new\n");
    record["eval_script"] = json!(format!(
        "#!/bin/bash\nset -uxo pipefail\ncd /testbed\n{before}\ngit checkout HEAD tests/test_durations.py tests/data.txt\n\
         git apply -v - <<'EOF'\n{test_patch}\nEOF\n\
         : '>>>>> Start Test Output'\npython -m unittest -v tests.test_durations\n: '>>>>> End Test Output'\n"
    ));
    record["test_patch"] = json!(test_patch);
    record["base_commit"] = json!("0".repeat(40));
    record["environment"] = Value::Null;
    record
}

fn messages(desk: &Desk) -> Vec<String> {
    desk.results("r").iter().map(|result| result["message"].as_str().unwrap_or_default().to_owned()).collect()
}

#[test]
fn a_records_own_image_and_script_need_no_repository() {
    let Some(image) = toy_image() else { return };
    let desk = Desk::new();
    let record = own_record(&desk, image, "");
    let on_the_image = desk.gold() + "--- a/tox.ini\n+++ b/tox.ini\n@@ -1 +1 @@\n-set up\n+changed\n";
    // The script's own checkout fails, as git does not know the new file.
    let own_tests = record["test_patch"].as_str().unwrap().replace("self.assertEqual(parse(\"2d\"), 172800)", "pass");
    desk.submit(&record, &[&on_the_image, &own_tests]);
    finish(&mut desk.grading("--timeout 100x"), 0);
    assert_eq!(verdicts(&desk.results("r")), ["resolved true", "WRONG_ANSWER not_fixed"]);
    assert_has(&desk.output(1), "\n>>>>> Test Exit Code: 1\n");
}

#[test]
fn an_answer_is_blamed_only_for_tests_that_gold_passes_and_gold_is_run_once() {
    let Some(image) = toy_image() else { return };
    let desk = Desk::new();
    let record = own_record(&desk, image, "echo 'def spell(_): raise ImportError' >>durations.py");
    desk.submit(&record, &[&(desk.gold() + &adding("notes", "100644", "x\n")), &running("pass")]);
    finish(&mut desk.grading(""), 1);
    assert_eq!(verdicts(&desk.results("r")), ["HARNESS_ERROR environment_broken", "WRONG_ANSWER not_fixed"]);
    assert!(!desk.path("logs/run_evaluation/r/m/0/report.json").exists());
    let messages = messages(&desk);
    assert!(messages[0].contains("test_spell") && !messages[1].contains("broke"), "{messages:?}");

    let gold_log = PathBuf::from(messages[0].split_once("gold's log is ").unwrap().1);
    fs_err::remove_file(&gold_log).unwrap();
    finish(&mut desk.grading(""), 1);
    assert!(!gold_log.exists());
    finish(&mut desk.grading("--no-cache"), 1);
    assert!(gold_log.exists());
}

#[test]
fn tests_that_need_the_network_say_so() {
    let Some(image) = toy_image() else { return };
    let desk = Desk::new();
    let offline = "echo 'import errno, os; raise OSError(os.strerror(errno.ENETUNREACH))' >>durations.py";
    desk.submit(&own_record(&desk, image, offline), &[&desk.gold()]);
    finish(&mut desk.grading(""), 1);
    assert_eq!(verdicts(&desk.results("r")), ["HARNESS_ERROR needs_network"]);
    assert_has(&messages(&desk)[0], "--allow-network");
    finish(&mut desk.grading("--allow-network"), 1);
    assert_eq!(verdicts(&desk.results("r")), ["HARNESS_ERROR environment_broken"]);
}

#[test]
fn the_install_step_works_offline_and_its_failure_is_noticed() {
    let Some(image) = toy_image() else { return };
    let desk = Desk::new();
    let project = |requires: &str| {
        let text = format!(
            "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n\
             [project]\nname = 'toy'\nversion = '7'\ndependencies = [{requires}]\n[tool.setuptools]\npy-modules = []\n"
        );
        let check = "import importlib.metadata, os\nassert importlib.metadata.version('toy') == '7'\n\
                     assert 'PIP_NO_INDEX' not in os.environ";
        desk.gold() + &adding("pyproject.toml", "100644", &text) + &before_tests(check)
    };
    let mut record = own_record(&desk, image, "export PIP_BREAK_SYSTEM_PACKAGES=1\npython -m pip install -e .");
    record["patch"] = json!(project(""));
    desk.submit(&record, &[&project(""), &project("'absent-package'"), &project("'not a requirement!'")]);
    finish(&mut desk.grading("-j 1"), 0);
    let results = desk.results("r");
    assert_eq!(verdicts(&results), ["resolved true", "HARNESS_ERROR patch_needs_container", "WRONG_ANSWER not_fixed"]);
    let flagged = |result: &Value| result["flags"].as_array().unwrap().contains(&json!("install_failed"));
    assert_eq!(Vec::from_iter(results.iter().map(flagged)), [false, true, true]);
    assert_has(&messages(&desk)[1], "--allow-network: it requires absent-package, which");
}

#[test]
fn a_full_disk_has_gold_checked_again_and_is_not_remembered() {
    let Some(image) = toy_image() else { return };
    let desk = Desk::new();
    let full = "echo 'open(\"/dev/full\", \"wb\", 0).write(b\"x\")' >>durations.py";
    desk.submit(&own_record(&desk, image, full), &[&running("pass")]);
    finish(&mut desk.grading(""), 1);
    assert_eq!(verdicts(&desk.results("r")), ["HARNESS_ERROR backend_failed"]);
    assert_has(&messages(&desk)[0], "disk is full");

    // An answer gains nothing by saying so.
    desk.submit(&own_record(&desk, image, ""), &[&running("print('No space left on device')")]);
    finish(&mut desk.grading(""), 0);
    assert_eq!(verdicts(&desk.results("r")), ["WRONG_ANSWER not_fixed"]);
}
