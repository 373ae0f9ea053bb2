//! Trouble on the machine: dead workers, full disks, damaged and unfinished runs.

use super::limits::grade_all;
use super::*;

const RUN: &str = "run sample -p p.jsonl --answered --run-id r";

#[test]
fn an_answers_emptied_files_are_refused_for_a_submission_and_mended_by_resuming() {
    let desk = Desk::new();
    desk.predict("m", &desk.gold());
    desk.run(RUN, 0);
    let patch = format!("logs/run_evaluation/r/m/{TASK}/patch.diff");
    desk.write(&patch, "");
    assert_has(&desk.run("report r --submission first", 2).stderr, TASK);
    desk.run(RUN, 0);
    assert_eq!(desk.read(&patch), desk.gold());
    desk.run("report r --submission second", 0);
}

#[test]
fn a_report_says_that_a_run_is_unfinished_and_counts_what_is_left() {
    let desk = Desk::new();
    desk.run(&format!("run sample --gold -i {TASK},durations-zero --run-id r"), 0);
    desk.write("logs/run_evaluation/r/results.jsonl", &format!("{}\n", desk.results("r")[0]));
    let report = desk.run("report r", 0).stdout;
    assert!(report.contains("unfinished, with 1 answer yet") && report.contains("1 of 2"), "{report}");
}

#[test]
fn no_models_name_can_take_anothers_folder_or_a_file_of_the_run() {
    let desk = Desk::new();
    for model in [".results.jsonl.new", "tasks.jsonl", "org/m"] {
        desk.predict(model, "");
        desk.run(RUN, 0);
    }
    desk.predict("org/m", &desk.gold());
    desk.run(RUN, 0);
    desk.predict("org__m", &desk.gold());
    assert_has(&desk.run(RUN, 2).stderr, "org/m");
}

#[test]
fn a_run_that_outgrows_its_workers_share_still_gets_its_verdict() {
    let desk = Desk::new();
    let hog = creation("tests/__init__.py", "held = b'x' * (1200 << 20)\nfor _ in range(30_000_000): pass");
    assert_eq!(verdicts(&grade_all(&desk, &[desk.gold() + &hog], "--no-cache --timeout 1800")), ["resolved true"]);
}

#[cfg(target_os = "linux")]
mod on_linux {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    use super::*;

    #[test]
    fn results_that_cannot_be_printed_are_an_error() {
        let (desk, full) = (Desk::new(), fs_err::File::create("/dev/full").unwrap().into_file());
        let ran = finish(desk.command(&format!("run sample --gold -i {TASK} --json")).stdout(full), 1);
        assert_has(&ran.stderr, "writing to stdout");
    }

    #[test]
    fn a_regrade_that_is_killed_leaves_no_word_of_the_old_patch() {
        let desk = Desk::new();
        desk.predict("m", &desk.gold());
        desk.run(RUN, 0);
        let old = ["m.r.json".to_owned(), format!("logs/run_evaluation/r/m/{TASK}/report.json")];
        assert!(old.iter().all(|file| desk.path(file).exists()));
        desk.predict("m", &running("while True: pass"));
        let mut grader = desk.command(&format!("{RUN} --timeout 1800")).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(grader.stderr.take().unwrap()).lines();
        assert!(said.any(|line| line.unwrap().starts_with("Grading")));
        grader.kill().and(grader.wait()).unwrap();
        assert!(!old.iter().any(|file| desk.path(file).exists()));
    }

    #[test]
    fn a_worker_that_dies_while_idle_costs_no_answer() {
        let desk = Desk::new();
        let mut command = desk.command("run sample -p - --no-cache -j 1");
        command.env("SWEGRADE_NO_CHECKPOINTS", "1");
        let mut grader = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (mut input, mut replies) =
            (grader.stdin.take().unwrap(), BufReader::new(grader.stdout.take().unwrap()).lines());
        let mut resolves = || {
            writeln!(input, "{}", json!({ "instance_id": TASK, "model_patch": desk.gold() })).unwrap();
            serde_json::from_str::<Value>(&replies.next().unwrap().unwrap()).unwrap()["resolved"] == true
        };
        assert!(resolves());
        let workers = branching::descendants(grader.id());
        assert_eq!(workers.len(), 1);
        // SAFETY: the grader has not waited for its idle worker, so the id is still that worker's.
        assert_eq!(unsafe { libc::kill(workers[0] as i32, libc::SIGKILL) }, 0);
        assert!(resolves());
        drop(input);
        assert!(grader.wait().unwrap().success());
    }
}
