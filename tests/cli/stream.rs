//! `run -p -`, as a program that holds both ends of the pipe uses it.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::*;

fn answer(id: impl Into<Value>, patch: &str) -> String {
    format!("{}\n", json!({ "id": id.into(), "instance_id": TASK, "model_patch": patch }))
}

/// Sends all of `input`, and gives the replies in the order of their lines.
#[track_caller]
fn stream(desk: &Desk, options: &str, input: &str, status: i32) -> Vec<Value> {
    desk.write("input", input);
    let stdin = fs_err::File::open(desk.path("input")).unwrap().into_file();
    let mut replies =
        json_lines(&finish(desk.command(&format!("run sample -p - {options}")).stdin(stdin), status).stdout);
    replies.sort_by_key(|reply| reply["line"].as_u64());
    replies
}

#[test]
fn each_line_is_answered_before_the_next_is_sent_and_bad_ones_stop_nothing() {
    let desk = Desk::new();
    let mut command = desk.command("run sample -p -");
    let mut grader = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, mut replies) =
        (grader.stdin.take().unwrap(), BufReader::new(grader.stdout.take().unwrap()).lines());
    let mut ask = |line: &str| -> Value {
        input.write_all(line.as_bytes()).unwrap();
        serde_json::from_str(&replies.next().unwrap().unwrap()).unwrap()
    };
    let wrong = ask(&answer("first", &running("pass")));
    assert_eq!(json!([wrong["id"], wrong["answer_id"], wrong["reason"]]), json!(["first", "1", "not_fixed"]));
    let bad = ask("\nprose\n");
    assert_eq!(json!([bad["id"], bad["line"], bad["resolved"]]), json!([null, 3, null]));
    assert_has(bad["error"].as_str().unwrap(), "not an answer");
    let unknown = ask(&answer(7, "").replace(TASK, "durations-day"));
    assert_eq!(unknown["id"], 7);
    assert_has(unknown["error"].as_str().unwrap(), "did you mean durations-days?");
    let right = ask(&answer(8, &desk.gold()));
    assert_eq!(json!([right["id"], right["answer_id"], right["resolved"]]), json!([8, "2", true]));
    drop(input);
    assert_eq!(grader.wait().unwrap().code(), Some(1));
    assert_eq!(fs_err::read_dir(desk.path("")).unwrap().count(), 0, "no logs were asked for");
}

#[test]
fn the_number_of_workers_changes_no_digest() {
    let desk = Desk::new();
    let input: String = (0..8).map(|id| answer(id, &running(&format!("print({id}, id(re), hash('a'))")))).collect();
    let digests = |workers| -> Vec<_> {
        let replies = stream(&desk, &format!("--no-cache -j {workers}"), &input, 0);
        replies.iter().map(|reply| (reply["id"].as_u64().unwrap(), reply["digest"].to_string())).collect()
    };
    let few = digests(1);
    assert!(few.iter().map(|(id, _)| *id).eq(0..8));
    assert_ne!(few[0].1, few[1].1);
    assert_eq!(digests(8), few);
}

#[test]
fn kept_logs_never_collide_even_across_streams() {
    let desk = Desk::new();
    stream(&desk, "--keep-logs", &[answer(1, &desk.gold()), answer(2, &running("pass"))].concat(), 0);
    let later = stream(&desk, "--keep-logs", &answer(1, &running("print('third')")), 0).remove(0);
    assert_eq!(later["log_dir"], format!("unnamed/{TASK}/answer-3"));
    assert_has(
        &desk.read(&format!("logs/run_evaluation/sample-stream/unnamed/{TASK}/answer-3/test_output.txt")),
        "third",
    );
    assert_eq!(desk.results("sample-stream").len(), 3);
    assert_has(&desk.run(&format!("show {TASK}"), 0).stdout, "test_days");
}

#[test]
fn equal_answers_in_flight_share_a_run_and_a_cancelled_one_frees_its_worker() {
    let desk = Desk::new();
    // The folder's name makes it an answer that no earlier run has left in the cache.
    let fresh = running(&format!("print({:?})", desk.path("")));
    let input =
        [answer(1, &running("while True: pass")), "{\"cancel\": 1}\n".into(), answer(2, &fresh), answer(3, &fresh)];
    let replies = stream(&desk, "-j 2 --timeout 100000", &input.concat(), 0);
    assert_eq!(
        json!([replies[0]["id"], replies[0]["cancelled"], replies[1]["most_open_answers"]]),
        json!([1, true, 4])
    );
    assert_eq!(replies[2]["digest"], replies[3]["digest"]);
    assert_eq!(replies.iter().filter(|reply| reply["cached"] == true).count(), 1);
}

#[test]
fn a_stray_file_prevents_no_reuse_unless_an_import_asks_for_it() {
    let (desk, command) = (Desk::new(), "python -m unittest -v tests.test_durations");
    let mut record = desk.record();
    // Discovery would list the folder.
    record["environment"]["test_command"] = json!(command);
    let fresh = running(&format!("print({:?})", desk.path("")));
    let reuses = |extra: String| {
        let line = json!({ "task": record, "model_patch": fresh.clone() + &extra });
        stream(&desk, "", &line.to_string(), 0)[0]["cached"] == true
    };
    let extras = [String::new(), creation("reproduce.py", "1"), creation("difflib.py", "1")];
    assert_eq!(extras.map(reuses), [false, true, false]);
}

#[test]
fn what_would_do_nothing_is_refused() {
    let desk = Desk::new();
    assert_has(&desk.run("run sample -p - --run-id r", 2).stderr, "add --keep-logs");
    assert_has(&desk.run("run sample -p - --shard 1/2", 2).stderr, "drop --shard");
    assert_has(&desk.run("run sample -p -", 2).stderr, "no answer on it");
    assert_has(&desk.run("run sample --gold --keep-logs", 2).stderr, "-p -");
}
