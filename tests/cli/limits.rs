//! Patches that go on without end. Each gets a verdict that names its limit, and the other tasks carry on.

use super::*;

/// Grades each patch, and then gold, as the answers to copies of one task, with one worker.
pub fn grade_all(desk: &Desk, patches: &[String], options: &str) -> Vec<Value> {
    let (mut record, gold) = (desk.record(), desk.gold());
    let (mut tasks, mut answers) = (String::new(), String::new());
    for (index, patch) in patches.iter().chain([&gold]).enumerate() {
        let id = format!("copy-{index:02}");
        record["instance_id"] = json!(id);
        tasks += &format!("{record}\n");
        answers += &format!("{}\n", json!({ "instance_id": id, "model_name_or_path": "m", "model_patch": patch }));
    }
    desk.write("tasks.jsonl", &tasks);
    desk.write("p.jsonl", &answers);
    desk.run(&format!("run tasks.jsonl -p p.jsonl --run-id r --backend wasm -j 1 {options}"), 0);
    let mut results = desk.results("r");
    assert_eq!(verdicts(&results.split_off(patches.len())), ["resolved true"]);
    results
}

pub fn log_of(desk: &Desk, result: &Value) -> String {
    desk.read(&format!("logs/run_evaluation/r/m/{}/test_output.txt", result["instance_id"].as_str().unwrap()))
}

#[test]
fn each_limit_is_named_and_the_log_so_far_is_kept() {
    let cases = [
        ("while True: pass", "timeout", "the time limit"),
        ("while True: print('more')", "limit_exceeded", "64 KiB of output"),
        ("kept = [bytes(1 << 20) for _ in count()]", "limit_exceeded", "200 MiB of memory"),
        ("for name in count(): os.mkdir(str(name))", "limit_exceeded", "1 MiB of files"),
        ("while True: threading.Thread(target=time.sleep, args=(9,)).start()", "limit_exceeded", "9 threads"),
        ("while True: subprocess.Popen(['sleep', '9'])", "limit_exceeded", "3 processes"),
        ("while True: os.pipe()", "limit_exceeded", "100 descriptors"),
        ("bytearray(2_140_000_000)", "limit_exceeded", "2 GiB of memory in one process"),
        ("sys.setrecursionlimit(10**7); dive = lambda _: sorted([0], key=dive); dive(0)", "limit_exceeded", "stack"),
        ("dive = lambda: dive(); dive()", "invalid_log", "recursion limit"),
    ];
    let start = "import os, subprocess, sys, threading, time; from itertools import count; print('began', flush=True)";
    let mut patches = cases.map(|(source, ..)| running(&format!("{start}; exec({source:?})"))).to_vec();
    patches.push(running(&"#".repeat(20_000)));
    let options = "--timeout 1 --max-output 64K --max-memory 200MiB --max-disk 1M --max-threads 9 --max-processes 3 \
        --max-descriptors 100 --max-patch 16K";
    let desk = Desk::new();
    let results = grade_all(&desk, &patches, options);
    for ((source, reason, name), result) in cases.iter().zip(&results) {
        assert_eq!(verdicts(std::slice::from_ref(result)), [format!("WRONG_ANSWER {reason}")], "{source}: {result}");
        assert_has(result["message"].as_str().unwrap(), name);
        assert_has(&log_of(&desk, result), "began");
    }
    assert_has(results[cases.len()]["message"].as_str().unwrap(), "the limit of 16 KiB (--max-patch)");
}

#[test]
fn a_limit_that_is_no_size_is_bad_usage() {
    assert_has(&Desk::new().run("run sample --max-memory lots", 2).stderr, "a size such as 512MiB");
}
