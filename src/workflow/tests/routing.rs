//! Where a task runs, and who is blamed for a failure.

use super::*;
use crate::family::Trail;
use crate::results::official::{Submission, Summary};
use crate::task::{BackendKind, Failure, Tally, Timeout};

#[tokio::test]
async fn each_way_to_fail_has_its_reason() {
    let world = World::new();
    let task = world.task("a");
    let patches = ["fixed too", "wrong", "fixed breaks", "fixed loops", "fixed waits", "fixed floods"].map(saying);
    let answers: Vec<_> = patches.into_iter().chain(["prose".into(), String::new()]).map(|it| (&task, it)).collect();
    let outcomes = world.grade(&answers).await;
    assert_eq!(
        reasons(&outcomes).join(" "),
        "resolved not_fixed broke_passing_tests timeout deadlock limit_exceeded patch_did_not_apply empty_patch"
    );
    assert!(outcomes[1..7].iter().all(|outcome| outcome.failure == Some(Failure::WrongAnswer)));
    assert_eq!((outcomes[7].failure, &outcomes[7].log_dir), (Some(Failure::NoAnswer), &None));
    assert_eq!(outcomes[2].pass_to_pass, Tally { passed: 0, total: 1, failed: vec!["t.py::old".into()] });
    assert_eq!((outcomes[0].python.as_deref(), outcomes[0].runtime_python.as_deref()), (Some("3.8"), Some("3.9")));
    assert_eq!(world.read("m/a/answer-2/patch.diff"), saying("wrong"));
    assert!(world.read("m/a/answer-7/run_instance.log").contains(">>>>> Patch Apply Failed"));
}

#[tokio::test]
async fn an_unfinished_run_keeps_its_log_and_is_an_official_error() {
    let world = World::new();
    let tasks = ["a", "b", "c", "d", "e"].map(|name| world.task(name));
    let patches = [saying("fixed loops"), saying("fixed"), saying("wrong"), String::new()];
    world.grade(&tasks.iter().zip(patches).collect::<Vec<_>>()).await;
    assert!(world.read("m/a/test_output.txt").ends_with("t.py::old\n\n\nTimeout error: 120 seconds exceeded."));

    let submissions = ["a", "b", "c", "d"].map(|id| Submission { instance_id: id, model: "m", empty: id == "d" });
    let summary = Summary::of(&world.folder(), &["a", "b", "c", "d", "e"], &submissions.each_ref());
    let summary: serde_json::Value = serde_json::from_str(&summary.json()).unwrap();
    for (list, id) in
        [("error", "a"), ("resolved", "b"), ("unresolved", "c"), ("empty_patch", "d"), ("incomplete", "e")]
    {
        assert_eq!(summary[format!("{list}_ids")], serde_json::json!([id]), "{list}");
    }
    assert_eq!(summary["failure_reasons"], serde_json::json!({ "a": "tests_timed_out" }));
}

#[tokio::test]
async fn a_task_that_gold_fails_needs_a_container_and_says_what_it_lacks() {
    let world = World::new();
    let task = world.task("a hopeless gap=ctypes");
    let outcomes = world.grade(&[(&task, saying("wrong")), (&task, "prose".into())]).await;
    assert_eq!(reasons(&outcomes), ["needs_container"; 2]);
    assert!(!outcomes[0].is_graded());
    let message = outcomes[0].message.as_ref().unwrap();
    assert!(["module ctypes", "(FAILED t.py::new)"].iter().all(|part| message.contains(part)), "{message}");
    assert_eq!(world.runs(), ["a hopeless gap=ctypes fixed", "a hopeless gap=ctypes bug"]);
    assert!(world.driver().pipeline.gold_log(&world.loaded(&task)).is_some());
}

#[tokio::test]
async fn nothing_runs_for_a_task_known_to_need_a_container() {
    let mut world = World::new();
    let mut newer = world.task("a");
    newer.environment.as_mut().unwrap().python = "3.14".into();
    let unknown = Task { environment: None, ..world.task("b") };
    let outcomes = world.grade(&[(&newer, saying("fixed")), (&unknown, saying("fixed"))]).await;
    assert_eq!(reasons(&outcomes), ["needs_container"; 2]);
    assert!(outcomes[0].message.as_ref().unwrap().contains("Python 3.14"));

    world.options.backend = Some(BackendKind::Oci);
    assert_eq!(reasons(&world.grade(&[(&world.task("c"), saying("fixed"))]).await), ["needs_container"]);
    assert!(world.runs().is_empty());
}

#[tokio::test]
async fn only_a_gap_that_gold_avoids_takes_the_blame_and_the_patch_gains_nothing() {
    let world = World::new();
    let task = world.task("a gap=shared");
    let outcomes = world.grade(&["wrong", "wrong gap=own", "fixed gap=own"].map(|it| (&task, saying(it)))).await;
    assert_eq!(reasons(&outcomes), ["not_fixed", "patch_needs_container", "resolved"]);
    assert_eq!(outcomes[1].failure, Some(Failure::HarnessError));
    assert!(outcomes[1].is_graded() && outcomes[1].message.as_ref().unwrap().contains("module own"));
    assert!(!world.path("m/a/answer-2/report.json").exists());
}

#[tokio::test]
async fn a_task_that_needs_no_fix_is_graded_and_flagged() {
    let world = World::new();
    let outcomes = world.grade(&[(&world.task("a fixed"), saying("idle")), (&world.task("b"), saying("idle"))]).await;
    assert_eq!(reasons(&outcomes), ["resolved", "not_fixed"]);
    assert_eq!([&outcomes[0].flags[..], &outcomes[1].flags[..]], [&["passes_without_fix"][..], &[]]);
}

#[tokio::test]
async fn a_broken_record_is_not_the_answers_fault() {
    let world = World::new();
    let tasks = [
        Task { test_patch: saying("x").replace("-bug", "-absent"), ..world.task("a") },
        Task { patch: "prose".into(), ..world.task("b") },
        Task { patch: String::new(), ..world.task("c") },
        Task { environment: Some(StatedEnvironment::default()), ..world.task("d") },
    ];
    let outcomes = world.grade(&tasks.each_ref().map(|task| (task, saying("fixed")))).await;
    assert_eq!(reasons(&outcomes), ["invalid_task"; 4]);
    assert!(outcomes[0].message.as_ref().unwrap().starts_with("the test patch does not apply"));
    assert!(world.runs().is_empty());
}

#[tokio::test]
async fn calibration_follows_the_content_and_not_the_id() {
    let world = World::new();
    let task = world.task("a");
    world.grade(&[(&task, saying("fixed"))]).await;
    assert_eq!(world.runs(), ["a fixed", "a bug"], "gold shares its run with calibration");
    assert!(world.loaded(&Task { instance_id: "renamed".into(), ..task.clone() }).calibration().is_some());
    assert!(world.loaded(&Task { pass_to_pass: [].into(), ..task }).calibration().is_none());
}

#[tokio::test]
async fn a_gold_run_that_the_wall_clock_stopped_is_not_recorded() {
    let world = World::new();
    let task = world.task("a stalls");
    assert_eq!(reasons(&world.grade(&[(&task, saying("fixed"))]).await), ["backend_failed"]);
    assert!(world.loaded(&task).calibration().is_none());
}

#[tokio::test]
async fn a_multiple_of_golds_cost_limits_the_answer() {
    let mut world = World::new();
    world.options.timeout = Timeout::TimesGold(3.0);
    world.grade(&[(&world.task("a seconds=20"), saying("wrong"))]).await;
    assert_eq!(world.backend.runs.lock().unwrap().last().unwrap().1, TimeLimit::Ticks(60 * TICKS_PER_SECOND));
}

#[tokio::test]
async fn the_backstop_follows_golds_time_which_is_measured_when_an_answer_meets_it() {
    let world = World::new();
    let task = world.task("a busy=50");
    world.grade(&[(&task, saying("fixed"))]).await;
    world.runs();
    let outcomes = world.grade(&["fixed busy=500", "fixed busy=5000"].map(|it| (&task, saying(it)))).await;
    assert_eq!(reasons(&outcomes), ["resolved", "timeout"]);
    let (slow, gold) = ("a busy=50 fixed busy=500", "a busy=50 fixed");
    assert_eq!(world.runs(), [slow, gold, slow, "a busy=50 fixed busy=5000"]);
    assert!(["backstop", "--timeout 1800"].iter().all(|part| outcomes[1].message.as_ref().unwrap().contains(part)));
}

#[tokio::test]
async fn a_worker_that_dies_twice_on_an_answer_and_not_on_gold_is_the_answers_doing() {
    let world = World::new();
    let (sound, doomed) = (world.task("a"), world.task("b crash"));
    let answers = [(&sound, "fixed crash"), (&sound, "fixed flaky"), (&doomed, "fixed")];
    let outcomes = world.grade(&answers.map(|(task, words)| (task, saying(words)))).await;
    assert_eq!(reasons(&outcomes), ["limit_exceeded", "resolved", "backend_failed"]);
    assert_eq!(Vec::from_iter(outcomes.iter().map(Outcome::reward)), [Some(0.0), Some(1.0), None]);
}

#[tokio::test]
async fn only_leaves_out_what_calibration_routes_elsewhere() {
    for (only, id, reason) in [(BackendKind::Wasm, "a", "resolved"), (BackendKind::Oci, "b", "needs_container")] {
        let mut world = World::new();
        world.options.only = Some(only);
        let (easy, hopeless) = (world.task("a"), world.task("b hopeless"));
        let outcomes = world.grade(&[(&easy, saying("fixed")), (&hopeless, saying("fixed"))]).await;
        assert_eq!((outcomes[0].instance_id.as_str(), reasons(&outcomes)), (id, vec![reason]));
    }
}

#[tokio::test]
async fn repair_is_offered_and_then_flagged() {
    let mut world = World::new();
    let task = world.task("a");
    let trimmed = saying("fixed").trim_end().to_owned();
    let quoted = format!("Try:\n```diff\n{}```\n", saying("fixed").replace("@@ -1 +1 @@", "@@ ... @@"));
    let answers = [(&task, trimmed.clone()), (&task, quoted), (&task, "prose".into())];
    let refused = world.grade(&answers).await;
    assert_eq!(reasons(&refused), ["patch_did_not_apply"; 3]);
    assert_eq!(refused.iter().map(|it| it.flags.join(" ")).collect::<Vec<_>>(), ["repairable", "repairable", ""]);

    world.options.repair = true;
    let repaired = world.grade(&answers).await;
    assert_eq!(reasons(&repaired), ["resolved", "resolved", "patch_did_not_apply"]);
    assert_eq!(repaired[1].flags[..2], ["repaired", "extracted_diff"]);
    assert_eq!(world.read("m/a/patch.diff"), trimmed);
    assert!(world.read("m/a/repaired.diff").ends_with("+fixed\n"));
}

#[tokio::test]
async fn an_audit_merges_into_its_table_and_measures_each_task_once() {
    let world = World::new();
    let table = world.root.path().join("table.tsv");
    let audit = async |words: &[&str], remeasure| {
        let tasks: Vec<_> = words.iter().map(|words| world.loaded(&world.task(words))).collect();
        let audited = audit::calibrate::calibrate_all(&world.driver(), &tasks, Some(&table), remeasure, &world.options)
            .await
            .unwrap();
        audited.iter().filter(|task| task.fault.is_some()).count()
    };
    assert_eq!(audit(&["b", "c crash"], false).await, 1);
    world.runs();
    audit(&["a hopeless", "b"], false).await;
    assert_eq!(world.runs(), ["a hopeless fixed", "a hopeless bug"]);
    let written = fs_err::read_to_string(&table).unwrap();
    let cells = |row: &str| row.split('\t').step_by(4).take(2).collect::<Vec<_>>().join(" ");
    assert_eq!(written.lines().skip(2).map(cells).collect::<Vec<_>>(), ["a false", "b true"]);

    fs_err::remove_dir_all(world.store.path(crate::store::Bucket::Calibrations, "")).unwrap();
    audit(&["b"], false).await;
    assert!(world.runs().is_empty(), "the table is enough to resume from");
    audit(&["b"], true).await;
    assert_eq!(world.runs(), ["b fixed", "b bug"]);
    assert_eq!(fs_err::read_to_string(&table).unwrap(), written);
}

#[tokio::test]
async fn what_gold_did_on_another_runtime_is_measured_again() {
    let mut world = World::new();
    let task = world.task("a hopeless");
    world.grade(&[(&task, saying("fixed"))]).await;
    assert!(world.loaded(&task).calibration().is_some());
    world.backend = Arc::new(Scripted { runtime: "later", ..Scripted::default() });
    assert!(world.loaded(&task).calibration().is_none());
}

#[tokio::test]
async fn pro_is_held_to_the_limit_on_patches_in_the_sandbox_too() {
    let mut world = World::new();
    let (file, lists) = (world.root.path().join("pro.csv"), "selected_test_files_to_run,fail_to_pass,pass_to_pass");
    let record = format!(
        "instance_id,repo,base_commit,before_repo_set_cmd,{lists}\na,owner/name,{},true,[],[],[]",
        world.commit
    );
    fs_err::write(&file, record).unwrap();
    let (rules, pipeline) = (crate::dev::dataset(&file).unwrap().rules.remove(0), world.driver().pipeline);
    let on = (world.backend.clone(), About { form: Form::Command, ..About::default() });
    for (most_bytes, applies) in [(1 << 20, true), (10, false)] {
        world.options.conditions.limits.patch = most_bytes;
        let applied = rules
            .apply(saying("x").as_bytes(), false, pipeline.venue(&on, &world.options), &mut Trail::default())
            .await;
        assert_eq!(applied.err().is_some_and(|fault| fault.message.contains("--max-patch")), !applies);
    }
}
