//! A task's answers share the start of a run, and patched functions are switched in late. No answer can tell.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::*;

const SHOP: &str = include_str!("branching/shop.py");
const EDITS: [(&str, &str); 11] = [
    ("return 1", "return 7"),
    ("count * 10", "count * 11"),
    ("count=1", "count=2"),
    ("The price.", "The cost."),
    ("maxsize=64", "maxsize=32"),
    ("return 2", "half = 4\n    return half * 2"),
    ("number + step", "number - step"),
    ("yield 4", "yield 6"),
    ("raise ValueError(\"no\")", "why = 'never'\n    raise ValueError(why)"),
    ("return 5", "return 9"),
    ("def rate", "# Every later line moves.\ndef rate"),
];

/// Writes `task.jsonl`, and gives a line of the stream for each text of `shop.py`.
fn answers(desk: &Desk, texts: impl IntoIterator<Item = String>) -> Vec<String> {
    fs_err::create_dir_all(desk.path("mirrors/me__shop")).unwrap();
    desk.write("mirrors/me__shop/shop.py", SHOP);
    desk.write("mirrors/me__shop/test_shop.py", include_str!("branching/looking.py"));
    let record = json!({
        "instance_id": "shop", "repo": "me/shop", "base_commit": commit_all(&desk.path("mirrors/me__shop")),
        "patch": creation("NEWS", "new"), "test_patch": "", "log_parser": "django", "PASS_TO_PASS": [],
        "FAIL_TO_PASS": ["test_it (test_shop.Looking)"],
        "environment": { "python": "3.9", "packages": [], "test_command": "python -m unittest -v" },
    });
    desk.write("task.jsonl", &record.to_string());
    let line = |text: String| {
        let patch = diffy::DiffOptions::new()
            .set_original_filename("a/shop.py")
            .set_modified_filename("b/shop.py")
            .create_patch(SHOP, &text)
            .to_string();
        format!("{}\n", json!({ "instance_id": "shop", "model_patch": patch }))
    };
    texts.into_iter().map(line).collect()
}

fn grader(desk: &Desk, run_id: &str) -> Command {
    desk.command(&format!("run task.jsonl -p - --mirrors mirrors --no-cache -j 1 --keep-logs --run-id {run_id}"))
}

#[test]
fn a_branch_equals_a_fresh_run_and_sees_what_plain_loading_shows() {
    let desk = Desk::new();
    let late = EDITS.map(|(old, new)| SHOP.replace(old, new));
    // A new statement of the module itself rules late switching out.
    let plain = late.clone().map(|text| text + "PLAIN = 1\n");
    desk.write("input", &answers(&desk, [late, plain].concat()).concat());
    let run = |run_id: &str, no_checkpoints: &str| {
        let stdin = fs_err::File::open(desk.path("input")).unwrap().into_file();
        let ran = finish(grader(&desk, run_id).env("SWEGRADE_NO_CHECKPOINTS", no_checkpoints).stdin(stdin), 0);
        let mut replies = json_lines(&ran.stdout);
        replies.sort_by_key(|reply| reply["line"].as_u64());
        let told = |reply: &Value| {
            let log = desk
                .read(&format!("logs/run_evaluation/{run_id}/{}/test_output.txt", reply["log_dir"].as_str().unwrap()));
            (log.lines().find(|line| line.starts_with("saw")).unwrap().to_owned(), reply["digest"].to_string())
        };
        Vec::from_iter(replies.iter().map(told))
    };
    let branched = run("branched", "");
    assert_eq!(branched, run("fresh", "1"));
    let sights = Vec::from_iter(branched.iter().map(|(saw, _)| saw));
    assert_eq!(sights[..EDITS.len()], sights[EDITS.len()..]);
    assert_eq!(std::collections::BTreeSet::from_iter(sights).len(), EDITS.len());
}

/// Those that have not ended.
pub fn descendants(of: u32) -> Vec<u32> {
    let children =
        fs_err::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let children = children.filter(|&id| living_parent(id) == Some(of));
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

fn living_parent(id: u32) -> Option<u32> {
    let stat = fs_err::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let mut fields = stat.rsplit(") ").next()?.split(' ');
    fields.next().filter(|state| *state != "Z").and(fields.next()?.parse().ok())
}

#[test]
fn lost_checkpoints_cost_no_answer_and_none_outlives_the_grader() {
    let desk = Desk::new();
    let lines = answers(&desk, (0..6).map(|number| SHOP.replace("count * 10", &format!("count * {number}"))));
    let mut grader =
        grader(&desk, "r").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, mut replies) =
        (grader.stdin.take().unwrap(), BufReader::new(grader.stdout.take().unwrap()).lines());
    let mut processes_after = |lines: &[String]| {
        for line in lines {
            input.write_all(line.as_bytes()).unwrap();
            assert_has(&replies.next().unwrap().unwrap(), r#""resolved":true"#);
        }
        let processes = descendants(grader.id());
        assert!(processes.len() > 1, "there is no checkpoint");
        processes
    };
    // Children first, so that no id can have been waited for and given out again.
    for id in processes_after(&lines[..3]).into_iter().rev() {
        // SAFETY: a signal to a process of this test's own grader.
        unsafe { libc::kill(id as i32, libc::SIGKILL) };
    }
    let processes = processes_after(&lines[3..]);
    grader.kill().and(grader.wait()).unwrap();
    let are_gone = |_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        processes.iter().all(|&id| living_parent(id).is_none())
    };
    assert!((0..1200).any(are_gone), "{processes:?}");
}
