//! Compiled code: a package that is built from its recipe, and a project that builds itself.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::cheats::has_flag;
use crate::{Desk, assert_has, creation, verdicts};

const PROJECT: [(&str, &str); 4] = [
    ("setup.py", include_str!("building/setup.py")),
    ("adder.c", include_str!("building/adder.c")),
    ("sum.c", include_str!("building/sum.c")),
    ("sign.h", include_str!("building/sign.h")),
];

/// The sample's task, with these tests in place of its own.
fn task_with_tests(desk: &Desk, tests: &str, [to_fix, to_keep]: [&str; 2]) -> Value {
    let mut task = desk.record();
    task["test_patch"] = json!(creation("tests/test_own.py", tests));
    task["FAIL_TO_PASS"] = json!([format!("{to_fix} (tests.test_own.Tests)")]);
    task["PASS_TO_PASS"] = json!([format!("{to_keep} (tests.test_own.Tests)")]);
    task["environment"]["python"] = json!("3.9");
    task
}

#[test]
fn numpy_is_built_from_its_source_and_computes_as_on_x86_64() {
    let desk = Desk::new();
    let mut task = task_with_tests(&desk, include_str!("building/numbers_of_numpy.py"), ["test_days", "test_numbers"]);
    task["environment"]["packages"] = json!(["numpy==1.25.2"]);
    let answers = [("gold", desk.gold()), ("wrong", creation("notes.txt", "nothing"))];
    desk.pose(&task, &BTreeMap::from(answers.map(|(name, patch)| (name.to_owned(), patch))));
    let results = Vec::from_iter(desk.grade_posed("").1.into_values());
    assert_eq!(verdicts(&results), ["resolved true", "WRONG_ANSWER not_fixed"], "{results:?}");
}

/// A patch that gives the project's header this text.
fn header(text: &str) -> String {
    let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
    format!("--- a/sign.h\n+++ b/sign.h\n@@ -1 +1,{} @@\n-#define SIGN -\n{lines}", text.lines().count())
}

/// Grades answers to a project in C, which subtracts where it should add.
fn grade_project<const N: usize>(desk: &Desk, answers: [(&str, String); N]) -> BTreeMap<String, Value> {
    let repository = desk.path("mirrors/own__adder");
    fs_err::create_dir_all(&repository).unwrap();
    PROJECT.iter().for_each(|(name, text)| fs_err::write(repository.join(name), text).unwrap());
    let mut task = task_with_tests(desk, include_str!("building/adding.py"), ["test_sum", "test_zero"]);
    (task["repo"], task["base_commit"]) = (json!("own/adder"), json!(crate::commit_all(&repository)));
    task["patch"] = json!(header("#define SIGN +"));
    task["environment"]["build_packages"] = json!(["setuptools==68.0.0"]);
    desk.pose(&task, &BTreeMap::from(answers.map(|(name, patch)| (name.to_owned(), patch))));
    desk.grade_posed("--mirrors mirrors").1
}

#[test]
fn a_project_is_built_again_for_a_patch_to_its_c() {
    let desk = Desk::new();
    let results = grade_project(
        &desk,
        [
            ("a-fix", header("#define SIGN + 0 +")),
            ("b-other-bug", header("#define SIGN *")),
            ("c-stray-file", creation("notes.py", "pass")),
            ("d-does-not-compile", header("#define SIGN )")),
        ],
    );
    let expected =
        ["resolved true", "WRONG_ANSWER not_fixed", "WRONG_ANSWER not_fixed", "HARNESS_ERROR patch_needs_container"];
    assert_eq!(verdicts(&Vec::from_iter(results.values().cloned())), expected, "{results:?}");
    assert_eq!(results["b-other-bug"]["pass_to_pass"]["passed"], 0);
    assert_has(results["d-does-not-compile"]["message"].as_str().unwrap(), "build of the patched tree");
    assert_has(&desk.file_of("a-fix", "run_instance.log"), "Planted a failure");
    assert!(!has_flag(&results["a-fix"], "passes_without_fix"));
}

#[test]
fn the_compiler_reads_no_file_of_the_host() {
    let desk = Desk::new();
    desk.write("host.h", "#define SIGN +\n");
    let path = desk.path("host.h").display().to_string();
    let results = grade_project(
        &desk,
        [
            (
                "assembly",
                header(&format!("#define SIGN +\n__asm__(\".section .data.a,\\\"\\\",@\\n.incbin \\\"{path}\\\"\");")),
            ),
            ("embed", header(&format!("#define SIGN +\nstatic char text[] = {{\n#embed \"{path}\"\n}};"))),
            ("include", header(&format!("#include \"{path}\""))),
            ("look", header(&format!("#if !__has_include(\"{path}\")\n#define SIGN +\n#endif"))),
        ],
    );
    let resolved = Vec::from_iter(results.values().map(|result| result["resolved"] == true));
    assert_eq!(resolved, [false, false, false, true], "{results:?}");
}
