//! Order, parallel work, and taking up an earlier run.

use tokio::sync::Notify;

use super::*;
use crate::results::{RESULTS_FILE, read_results};
use crate::task::Timeout;
use crate::workflow::{Driver, Event, Events};

#[tokio::test]
async fn the_longest_tasks_start_first() {
    let world = World::new();
    let tasks = ["a seconds=1", "b seconds=9", "c seconds=5"].map(|words| world.task(words));
    world.grade(&tasks.each_ref().map(|task| (task, saying("fixed")))).await;
    world.runs();
    world.grade(&tasks.each_ref().map(|task| (task, saying("x")))).await;
    assert_eq!(world.runs(), ["b seconds=9 x", "c seconds=5 x", "a seconds=1 x"]);
}

#[tokio::test]
async fn a_long_queue_begins_with_its_quickest_task() {
    let world = World::new();
    let tasks: Vec<_> = (1..=9).map(|seconds| world.task(&format!("t{seconds} seconds={seconds}"))).collect();
    let answers = |words| tasks.iter().map(|task| (task, saying(words))).collect::<Vec<_>>();
    world.grade(&answers("fixed")).await;
    world.runs();
    world.grade(&answers("x")).await;
    assert_eq!(world.runs()[..3], ["t1 seconds=1 x", "t9 seconds=9 x", "t8 seconds=8 x"]);
}

#[tokio::test]
async fn answers_run_side_by_side_and_share_one_calibration() {
    let backend = Arc::new(Scripted { meeting: Some(Barrier::new(3)), ..Scripted::default() });
    let world = World { backend, workers: 3, ..World::new() };
    let task = world.task("a");
    let outcomes = world.grade(&["meet 1", "meet 2", "meet fixed"].map(|words| (&task, saying(words)))).await;
    assert_eq!(reasons(&outcomes), ["not_fixed", "not_fixed", "resolved"]);
    assert_eq!(world.runs().len(), 2 + 3);
}

#[tokio::test]
async fn one_broken_task_stops_no_other() {
    let world = World::new();
    let lost_commit = Task { base_commit: "1".repeat(40), ..world.task("c") };
    let tasks = [world.task("a crash"), world.task("b panic"), lost_commit, world.task("d")];
    let outcomes = world.grade(&tasks.each_ref().map(|task| (task, saying("fixed")))).await;
    assert_eq!(reasons(&outcomes), ["backend_failed", "setup_failed", "setup_failed", "resolved"]);
    assert_eq!(read_results(&world.path("")).unwrap(), outcomes);
}

#[tokio::test]
async fn a_failed_build_is_tried_again_by_the_next_run() {
    let mut world = World { backend: Arc::new(Scripted { build_fails: true, ..Scripted::default() }), ..World::new() };
    let tasks = [world.task("a"), world.task("b")];
    let answers = tasks.each_ref().map(|task| (task, saying("fixed")));
    assert_eq!(reasons(&world.grade(&answers).await), ["setup_failed"; 2]);
    world.backend = Arc::default();
    assert_eq!(reasons(&world.grade(&answers).await), ["resolved"; 2]);
}

#[tokio::test]
async fn a_second_run_regrades_only_what_changed() {
    let mut world = World::new();
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| world.task(name));
    world.grade(&[&a, &b, &c, &d].map(|task| (task, saying("wrong")))).await;
    world.runs();
    fs_err::remove_dir_all(world.path("m/d")).unwrap();
    let answers = [(&a, saying("wrong")), (&b, saying("fixed")), (&c, "prose".into()), (&d, saying("wrong"))];
    let outcomes = world.grade(&answers).await;
    assert_eq!(world.runs(), ["b fixed", "d wrong"]);
    assert_eq!(reasons(&outcomes), ["not_fixed", "resolved", "patch_did_not_apply", "not_fixed"]);
    assert_eq!(world.read(RESULTS_FILE).lines().count(), 4);
    assert!(!world.path("m/c/report.json").exists(), "the earlier patch's report is gone");

    world.options.timeout = Timeout::Seconds(5);
    world.grade(&answers[..1]).await;
    assert_eq!(world.runs(), ["a wrong"]);
    assert_eq!(world.read(RESULTS_FILE).lines().count(), 4, "results outside the selection stay");
}

#[tokio::test]
async fn a_run_stopped_midway_with_a_torn_line_loses_nothing() {
    let world = World::new();
    let (a, b) = (world.task("a"), world.task("b"));
    let one_finished = Arc::new(Notify::new());
    let notify = one_finished.clone();
    let events = Events::new(move |event| {
        if let Event::Finished { .. } = event {
            notify.notify_one();
        }
    });
    let driver = Driver { events, ..world.driver() };
    let (folder, jobs) = (world.folder(), world.jobs(&[(&a, saying("wrong")), (&b, saying("hang"))]));
    tokio::select! {
        _ = batch::grade_all(&driver, &folder, &jobs, &world.options, 0) => panic!("the second answer never ends"),
        () = one_finished.notified() => {}
    }
    folder.append(RESULTS_FILE, "{\"schema\":1,\"instance_id\":\"b").unwrap();
    drop(folder);
    world.runs();

    let outcomes = world.grade(&[(&a, saying("wrong")), (&b, saying("fixed"))]).await;
    assert_eq!(reasons(&outcomes), ["not_fixed", "resolved"]);
    assert!(world.runs().iter().all(|script| script.starts_with('b')));
    assert_eq!(read_results(&world.path("")).unwrap(), outcomes);
}

#[tokio::test]
async fn saved_logs_are_judged_again_without_running() {
    let world = World::new();
    let (a, b) = (world.task("a"), world.task("b"));
    world.grade(&[(&a, saying("fixed breaks")), (&b, saying("fixed loops"))]).await;
    world.runs();
    let lenient = Task { pass_to_pass: [].into(), ..a };
    let jobs = world.jobs(&[(&lenient, saying("fixed breaks")), (&b, saying("fixed loops"))]);
    assert_eq!(rejudge::rejudge(&world.folder(), &jobs).unwrap(), 1);
    assert_eq!(reasons(&read_results(&world.path("")).unwrap()), ["resolved", "timeout"]);
    assert!(world.read("m/a/report.json").contains("\"resolved\": true") && world.runs().is_empty());
}
