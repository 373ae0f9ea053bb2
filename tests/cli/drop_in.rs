//! `run_evaluation`, as scripts written for the official harness call it.

use super::*;

const SUMMARY_KEYS: &str = "total_instances submitted_instances completed_instances resolved_instances \
    unresolved_instances infra_failure_instances ambiguous_failure_instances empty_patch_instances error_instances \
    completed_ids incomplete_ids empty_patch_ids submitted_ids resolved_ids unresolved_ids infra_failure_ids \
    ambiguous_failure_ids failure_reasons error_ids schema_version unstopped_instances unstopped_containers \
    unremoved_images";

#[test]
fn the_official_flags_give_the_official_lines_and_summary() {
    let desk = Desk::new();
    desk.predict("org/m", &desk.gold());
    let line = format!(
        "run_evaluation --dataset sample -p p.jsonl -i {TASK} durations-zero -id r --max_workers -1 --cache_level=env \
         --clean False -n none --force_rebuild 0 --modal no --open_file_limit 99 -t 900 --report_dir reports"
    );
    let closing = format!(
        "Total instances: 2\nInstances submitted: 1\nInstances completed: 1\nInstances incomplete: 1\n\
         Instances resolved: 1\nInstances unresolved: 0\nInstances with likely infrastructure failures: 0\n\
         Instances with ambiguous failures: 0\nInstances with empty patches: 0\nInstances with errors: 0\n\
         Unstopped containers: 0\nUnremoved images: 0\nReport written to reports{}org__m.r.json\n",
        std::path::MAIN_SEPARATOR
    );
    assert_eq!(desk.run(&line, 0).stdout, closing);
    let summary: serde_json::Map<_, _> = serde_json::from_str(&desk.read("reports/org__m.r.json")).unwrap();
    assert!(summary.keys().eq(SUMMARY_KEYS.split(' ')), "{summary:?}");

    let report = format!("logs/run_evaluation/r/org__m/{TASK}/report.json");
    let written = desk.read(&report);
    fs_err::remove_file(desk.path(&report)).unwrap();
    assert_eq!(desk.run(&format!("{line} --rewrite_reports true --cache-dir empty --offline"), 0).stdout, closing);
    assert_eq!(desk.read(&report), written);
}

#[test]
fn the_exit_status_is_0_even_when_nothing_could_be_graded() {
    let desk = Desk::new();
    let line = format!("run_evaluation -d sample -p gold -i {TASK} --run_id r --cache-dir empty --offline");
    assert_has(&desk.run(&line, 0).stdout, "Instances with errors: 1\n");
    assert_has(&desk.read("gold.r.json"), "\"submitted_instances\": 1,");
    assert_has(&desk.run(&format!("{line} --modal true"), 2).stderr, "drop --modal");
    desk.run("run_evaluation -d sample -p gold", 2);
}

#[test]
fn the_backend_may_be_named() {
    let desk = Desk::new();
    desk.run(&format!("run_evaluation -d sample -p gold -i {TASK} --run_id r --backend oci"), 0);
    assert_eq!(verdicts(&desk.results("r")), ["HARNESS_ERROR needs_container"]);
}
