//! What `--backend auto` sends to a container, with an engine and without.

use super::*;

const RUN: &str = "run tasks.jsonl -p p.jsonl --run-id r";

fn backends(desk: &Desk) -> Vec<Value> {
    desk.results("r").iter().map(|result| result["backend"].clone()).collect()
}

#[test]
fn with_no_engine_the_rest_is_graded_and_a_rerun_with_one_does_the_remainder() {
    let Some(image) = toy_image() else { return };
    let desk = Desk::new();
    let (on_wasm, mut native) = (desk.toy_record(image), desk.toy_record(image));
    native["instance_id"] = json!("native");
    native["environment"]["python"] = json!("3.14");
    desk.write("tasks.jsonl", &format!("{on_wasm}\n{native}\n"));
    let line = "run tasks.jsonl --gold --run-id r";
    let without = desk.run(line, 1).stderr;
    assert_has(&without, "1 on wasm; 1 cannot be graded without a container: no container engine answers at unix://");
    assert_has(&without, "start Docker");
    assert_eq!(verdicts(&desk.results("r")), ["resolved true", "HARNESS_ERROR needs_container"]);
    assert_has(&desk.run("doctor", 0).stdout, "start Docker");
    assert_has(&desk.run("fetch tasks.jsonl", 0).stdout, "1 more would need a container");
    assert_has(&finish(&mut desk.with_engine(&format!("{line} --backend wasm")), 1).stdout, "--backend auto");

    let with = finish(&mut desk.with_engine(line), 0).stderr;
    assert_has(&with, "keeping 1 result");
    assert_has(&with, "0 on wasm, 1 in a container.");
    assert_eq!(backends(&desk), ["wasm", "oci"]);
    assert_has(&finish(&mut desk.with_engine("list tasks.jsonl"), 0).stderr, "has 1 of 1 image.");
    assert_has(&finish(&mut desk.with_engine("doctor"), 0).stdout, "pulled images take");
    assert_has(&finish(&mut desk.with_engine("fetch tasks.jsonl"), 0).stdout, "2 tasks can run offline.");
    let only_wasm = finish(&mut desk.with_engine("fetch tasks.jsonl --backend wasm"), 0).stdout;
    assert_has(&only_wasm, "1 more would need a container");
}

#[test]
fn an_answer_that_meets_a_gap_in_the_sandbox_goes_on_to_a_container() {
    let Some(image) = toy_image() else { return };
    let desk = Desk::new();
    let native = before_tests("import os; os.fork() or os._exit(0)");
    desk.submit(&desk.toy_record(image), &[&(desk.gold() + &native), &native, &running("pass")]);
    desk.run(RUN, 0);
    assert_eq!(verdicts(&desk.results("r"))[..2], ["HARNESS_ERROR patch_needs_container"; 2]);
    finish(&mut desk.with_engine(RUN), 0);
    assert_eq!(verdicts(&desk.results("r")), ["resolved true", "WRONG_ANSWER not_fixed", "WRONG_ANSWER not_fixed"]);
    assert_eq!(backends(&desk), ["oci", "oci", "wasm"]);
}

#[test]
fn a_task_that_passes_without_a_fix_prefers_a_container_if_its_image_is_to_be_had() {
    let Some(image) = toy_image() else { return };
    for (image, backend) in [("localhost/swegrade-test/absent", "wasm"), (image, "oci")] {
        let desk = Desk::new();
        let mut record = desk.toy_record(image);
        record["FAIL_TO_PASS"] = json!([]);
        desk.submit(&record, &[&running("pass")]);
        desk.run("fetch tasks.jsonl", 0);
        finish(&mut desk.with_engine(&format!("{RUN} --offline")), 0);
        assert_eq!(backends(&desk), [backend]);
        assert_eq!(desk.results("r")[0]["flags"], json!(["passes_without_fix"]));
    }
}
