//! `task`: records from a repository's own fixes and bugs, which then grade as they should.

use super::*;

const BUGGY: &str = "def double(number):\n    return number + 2\n";
const SOUND: &str = "def double(number):\n    return number * 2\n";
const OLD_TESTS: &str = "from shop import double\ndef test_two(): assert double(2) == 4\n";
const NEW_TESTS: &str = "def test_three(): assert double(3) == 6\n\
                         def test_hopeless(): assert False\n\
                         def test_by_chance(): assert __import__('os').urandom(1)[0] % 2\n";

/// A base, a fix with tests, and a change to the docs.
fn shop() -> Desk {
    let desk = Desk::new();
    fs_err::create_dir_all(desk.path("shop/tests")).unwrap();
    let project = "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '<3.10'\ndependencies = ['six']\n";
    let commits = [
        vec![
            ("pyproject.toml", project.to_owned()),
            ("shop.py", BUGGY.into()),
            ("tests/test_shop.py", OLD_TESTS.into()),
        ],
        vec![("shop.py", SOUND.into()), ("tests/test_shop.py", format!("{OLD_TESTS}{NEW_TESTS}"))],
        vec![("README", "A shop.\n".into())],
    ];
    for files in commits {
        files.iter().for_each(|(name, text)| desk.write(&format!("shop/{name}"), text));
        let line = "git init; git add .; git -c user.name=t -c user.email=t@example.com -c commit.gpgsign=false commit -m Double";
        let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2024-11-01T00:00:00Z"));
        finish(Command::new("sh").args(["-ec", line]).envs(dates).current_dir(desk.path("shop")), 0);
    }
    desk
}

/// The only record that the command makes, which gold resolves and another patch does not.
fn working_record(desk: &Desk, command: &str) -> (Value, String) {
    let made = desk.run(command, 0);
    let [record] = &json_lines(&made.stdout)[..] else { panic!("{made:?}") };
    desk.write("input", &json!({ "task": record, "model_patch": creation("NEWS", "new") }).to_string());
    let stdin = fs_err::File::open(desk.path("input")).unwrap().into_file();
    let reply = json_lines(&finish(desk.command("run -p -").stdin(stdin), 0).stdout).remove(0);
    assert_has(reply["feedback"].as_str().unwrap(), "Still failing: tests/test_shop.py::test_three");
    desk.write("tasks.jsonl", &made.stdout);
    desk.run("run tasks.jsonl --gold --run-id r", 0);
    assert_eq!(verdicts(&desk.results("r")), ["resolved true"]);
    let lists = json!([record["FAIL_TO_PASS"], record["PASS_TO_PASS"]]);
    assert_eq!(lists, json!([["tests/test_shop.py::test_three"], ["tests/test_shop.py::test_two"]]));
    (record.clone(), made.stderr)
}

#[test]
fn a_range_gives_a_task_for_each_fix_with_tests() {
    let (record, said) = working_record(&shop(), "task shop HEAD~2..HEAD --seeds 6");
    assert_has(&said, "it changes no test module");
    assert_has(&record["environment"]["packages"].to_string(), "six==1.16.0");
    assert!(!record["patch"].as_str().unwrap().contains("test_"));
}

#[test]
fn a_bug_that_breaks_a_test_is_a_task() {
    let desk = shop();
    desk.write(
        "sum.diff",
        "--- a/shop.py\n+++ b/shop.py\n@@ -2 +2 @@\n-    return number * 2\n+    return number + 2\n",
    );
    desk.write("harmless.diff", &creation("NOTES", "none"));
    let (_, said) = working_record(&desk, "task shop HEAD --seeds 6 --bug sum.diff harmless.diff");
    assert_has(&said, "harmless.diff: no task: no test fails with the bug");
}
