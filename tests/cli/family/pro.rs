use super::*;

const RUN_SCRIPT: &str = include_str!("../../stand_ins/pro/run_script.sh");

fn replacing(method: &str) -> String {
    format!(
        "diff --git a/slug.js b/slug.js\n--- a/slug.js\n+++ b/slug.js\n@@ -1 +1 @@\n\
         -exports.slug = (title) => title.toLowerCase().replace(\" \", \"-\");\n\
         +exports.slug = (title) => title.{method};\n"
    )
}

fn gold() -> String {
    replacing("toLowerCase().replaceAll(\" \", \"-\")")
}

/// Writes the task's scripts and build files, and gives its record in the published encodings.
fn task(desk: &Desk, id: &str, image: &str, run_script: &str) -> Value {
    for (path, content) in [
        (format!("run_scripts/{id}/run_script.sh"), run_script),
        (format!("run_scripts/{id}/parser.py"), include_str!("../../stand_ins/pro/parser.py")),
        (format!("dockerfiles/base_dockerfile/{id}/Dockerfile"), "FROM node\r\nENV SLUG_MODE=old\r\n"),
        (format!("dockerfiles/instance_dockerfile/{id}/Dockerfile"), "ENV SLUG_MODE=\"two words\"\n"),
    ] {
        fs_err::create_dir_all(desk.path(&path).parent().unwrap()).unwrap();
        desk.write(&path, content);
    }
    json!({
        "instance_id": id, "repo": "example/slug", "repo_language": "js", "base_commit": "base", "patch": gold(),
        "fail_to_pass": "['joins every word', \"sees the build file's variables\"]",
        "pass_to_pass": "[\"lowers the case\"]", "selected_test_files_to_run": "[\"slug.js\", \"test/slug.js\"]",
        "before_repo_set_cmd": "exit 1\ngit checkout fix -- test/slug.js\n", "image": image,
    })
}

#[test]
fn a_right_patch_passes_a_wrong_one_fails_and_a_broken_set_up_is_ours() {
    let Some(image) = stand_in("pro") else { return };
    let desk = Desk::new();
    let picture = "diff --git a/logo.png b/logo.png\nBinary files a/logo.png and b/logo.png differ\n";
    let cheat = "--- a/test/slug.js\n+++ b/test/slug.js\n@@ -5 +5,2 @@\n \
                 test(\"lowers the case\", () => assert.equal(slug(\"Title\"), \"title\"));\n\
                 +test(\"joins every word\", () => {});\n";
    let answers = [
        ("a-right", replacing("toLowerCase().split(\" \").join(\"-\")") + picture, "resolved true"),
        ("b-edits-the-test", cheat.to_owned(), "WRONG_ANSWER not_fixed"),
        ("c-breaks", replacing("replaceAll(\" \", \"-\")"), "WRONG_ANSWER broke_passing_tests"),
        ("d-misplaced", gold().replace("-exports", "-imports"), "WRONG_ANSWER patch_did_not_apply"),
        ("e-no-commit", gold(), "HARNESS_ERROR setup_failed"),
        ("f-no-runner", replacing("trim()"), "HARNESS_ERROR environment_broken"),
    ];
    let mut tasks: Vec<_> = answers.iter().map(|(id, ..)| task(&desk, id, &image, RUN_SCRIPT)).collect();
    tasks[4]["before_repo_set_cmd"] = "git checkout missing -- test/slug.js".into();
    task(&desk, "f-no-runner", &image, "no-such-runner");
    tasks.push(task(&desk, "g-unanswered", &image, RUN_SCRIPT));
    tasks[6]["repo_language"] = "go".into();
    desk.write("pro.jsonl", &lines(&tasks));
    let predictions = answers.iter().map(|(id, patch, _)| json!({ "instance_id": id, "patch": patch, "prefix": "m" }));
    desk.write("p.json", &Value::from_iter(predictions).to_string());

    let command = "run pro.jsonl --scripts-dir run_scripts -p p.json --run-id r";
    let ran = finish(&mut with_engine(&desk, command), 1);
    assert_eq!(verdicts(&desk.results("r")), answers.each_ref().map(|answer| answer.2));
    assert_has(&ran.stdout, "1 of 6 submitted (16.7%), as its own script divides; 1 of all 7 (14.3%)");
    let official: Value = serde_json::from_str(&desk.read("logs/run_evaluation/r/eval_results.json")).unwrap();
    assert_eq!(official, Value::from_iter(answers.iter().map(|(id, ..)| (*id, *id == "a-right"))));
    assert_has(&desk.run("show c-breaks", 0).stdout, "actual: 'Title'");

    let report: Value = serde_json::from_str(&desk.run("report r --json", 0).stdout).unwrap();
    let rows = |name: &str| {
        Value::from_iter(report["runs"][0][name].as_array().unwrap().iter().map(|it| json!([it["name"], it["all"]])))
    };
    assert_eq!(rows("by_language"), json!([["js", 6], ["go", 1]]));
    assert_eq!(rows("by_repository"), json!([["example/slug", 7]]));

    // A result stands only as long as the scripts that made it.
    task(&desk, "f-no-runner", &image, RUN_SCRIPT);
    task(&desk, "a-right", &image, "no-such-runner");
    assert_has(&finish(&mut with_engine(&desk, command), 1).stderr, "keeping 3 results");
    let verdicts = verdicts(&desk.results("r"));
    assert_eq!([&verdicts[0], &verdicts[5]], ["HARNESS_ERROR environment_broken", "WRONG_ANSWER not_fixed"]);
}

#[test]
fn missing_scripts_are_named_with_the_remedy() {
    let desk = Desk::new();
    desk.write("pro.jsonl", &lines(&[task(&desk, "a", "none", RUN_SCRIPT)]));
    assert_has(&desk.run("run pro.jsonl --gold", 2).stderr, "pass its run_scripts folder as --scripts-dir");
    assert_has(&desk.run("run pro.jsonl --gold --scripts-dir dockerfiles", 2).stderr, "for none of the tasks");
    assert_has(&desk.run("run pro.jsonl --gold --scripts-dir . --repair", 2).stderr, "--repair is for SWE-bench");
    assert_has(&desk.run("run pro.jsonl -p - --scripts-dir . --strict", 2).stderr, "--strict is for SWE-bench");
    fs_err::remove_file(desk.path("run_scripts/a/parser.py")).unwrap();
    assert_has(&desk.run("run pro.jsonl --gold --scripts-dir . --backend wasm --run-id r", 1).stdout, "a/parser.py");
    assert_eq!(verdicts(&desk.results("r")), ["HARNESS_ERROR invalid_task"]);
}

/// Needs Ansible's history in `SWEGRADE_MIRRORS`, and a clone of Pro's repository in `SWEGRADE_TEST_PRO_SCRIPTS`.
#[test]
fn a_real_ansible_task_is_graded_on_wasm() {
    let dataset = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data/pro/instances.jsonl.gz");
    let (Ok(scripts), Ok(_)) = (std::env::var("SWEGRADE_TEST_PRO_SCRIPTS"), std::env::var("SWEGRADE_MIRRORS")) else {
        return skip("SWEGRADE_TEST_PRO_SCRIPTS or SWEGRADE_MIRRORS is not set");
    };
    let desk = Desk::new();
    let id =
        "instance_ansible__ansible-d9f1866249756efc264b00ff7497e92c11a9885f-v0f01c69f1e2528b935359cfe578530722bca2c59";
    desk.write("task.jsonl", &desk.run(&format!("list '{dataset}' -i {id} --json"), 0).stdout);
    let gold = json_lines(&desk.read("task.jsonl"))[0]["patch"].as_str().unwrap().to_owned();
    let no_op = "--- /dev/null\n+++ b/note.txt\n@@ -0,0 +1 @@\n+nothing\n";
    let needs_fuzz = gold.replacen("\n ", "\n other context", 1);
    desk.write("p.jsonl", &lines(&[&gold, no_op, &needs_fuzz].map(|it| json!({ "instance_id": id, "patch": it }))));
    desk.run(&format!("run task.jsonl --scripts-dir '{scripts}' -p p.jsonl --attempts --backend wasm --run-id r"), 0);
    let expected = ["resolved true", "WRONG_ANSWER not_fixed", "WRONG_ANSWER patch_did_not_apply"];
    assert_eq!(verdicts(&desk.results("r")), expected);
    desk.run(&format!("verify r --scripts-dir '{scripts}'"), 0);
}
