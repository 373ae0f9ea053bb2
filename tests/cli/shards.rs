//! `--shard` and `merge`.

use super::*;

const RUNS: &str = "logs/run_evaluation";

/// Runs these of `count` shards of the sample into `out`.
#[track_caller]
fn run_shards(desk: &Desk, options: &str, indices: impl IntoIterator<Item = usize>, count: usize) {
    for index in indices {
        desk.run(&format!("run sample --run-id r {options} --shard {index}/{count}"), 0);
    }
}

/// Without what depends on the moment.
fn lasting(results: &str) -> Vec<Value> {
    let mut results = json_lines(results);
    for result in &mut results {
        (result["seconds"], result["cached"]) = (Value::Null, Value::Null);
    }
    results
}

#[test]
fn merged_shards_are_the_unsharded_run_even_if_some_are_empty_or_doubled() {
    let desk = Desk::new();
    desk.run("run sample --run-id r", 0);
    run_shards(&desk, "--out shards", 1..=7, 7);
    run_shards(&desk, "--out again --no-cache", [2], 7);
    assert_has(&desk.run("merge shards again --out merged", 0).stderr, "1 answer had more than one result");
    let results = format!("{RUNS}/r/results.jsonl");
    assert_eq!(lasting(&desk.read(&format!("merged/{results}"))), lasting(&desk.read(&results)));
    for file in ["sample-model.r.json", &format!("{RUNS}/r/sample-model/{TASK}/test_output.txt")] {
        assert_eq!(desk.read(&format!("merged/{file}")), desk.read(file));
    }
    // Merging is repeatable, also among the shards, and what it makes can be verified, resumed and reported.
    desk.run("merge shards --out shards", 0);
    desk.run("merge shards --out shards", 0);
    desk.run("verify merged", 0);
    assert_has(&desk.run("run sample --run-id r --out merged", 0).stderr, "keeping 5 results");
    assert!(!desk.run("report merged", 0).stdout.contains("subset"));
    assert_has(&desk.run("merge shards", 2).stderr, "is a run already");
}

#[test]
fn tasks_with_no_answer_and_answers_to_other_tasks_reach_the_merged_summary() {
    let desk = Desk::new();
    let answer = |id: &str, patch: &str| format!("{}\n", json!({ "instance_id": id, "model_patch": patch }));
    let answers = [answer(TASK, &desk.gold()), answer("durations-zero", ""), answer("inflection-empty-string", "x")];
    desk.write("p.jsonl", &answers.concat());
    let options = "-p p.jsonl --repo swegrade/durations";
    desk.run(&format!("run sample --run-id r {options}"), 0);
    run_shards(&desk, &format!("{options} --out shards"), 1..=3, 3);
    assert_has(&desk.run("merge shards --out merged --fail-under 25", 0).stdout, "Resolved 1 of all 4");
    assert_eq!(desk.read("merged/p.r.json"), desk.read("p.r.json"));
    assert_has(&desk.run("merge shards --out merged --fail-under 25.1%", 3).stderr, "1 of 4 is 25.00%");
    assert_has(&desk.run("merge shards --out merged --fail-under 0.3", 2).stderr, "percentage");
    desk.run(&format!("run sample --run-id r {options} --fail-under 26"), 3);
    desk.run(&format!("run sample {options} --fail-under 26 --shard 1/3"), 2);
}

#[test]
fn what_is_missing_unfinished_or_foreign_is_named_and_nothing_is_written() {
    let desk = Desk::new();
    let refusal = |runs: &str| {
        let ran = desk.run(&format!("merge {runs} --out merged"), 2);
        assert!(!desk.path("merged").exists());
        ran.stderr
    };
    run_shards(&desk, "--out a", [2], 3);
    assert_has(&refusal("a"), "2 missing shards: 1/3, 3/3");
    let others = [
        ("--gold", 3, "their answers"),
        ("--timeout 10x", 3, "their --timeout"),
        ("--seed 1", 3, "their option"),
        ("--limit 4", 3, "which tasks they share out"),
        ("", 4, "number of shards (3 and 4)"),
    ];
    for (number, (options, count, difference)) in others.into_iter().enumerate() {
        run_shards(&desk, &format!("{options} --out b{number}"), [1], count);
        assert_has(&refusal(&format!("a b{number}")), difference);
    }
    run_shards(&desk, "--out a", [1, 3], 3);
    fs_err::remove_dir_all(desk.path(&format!("a/{RUNS}/r.shard-3-of-3/sample-model"))).unwrap();
    assert_has(&refusal("a"), "is missing; copy the run's whole folder");
    desk.write(&format!("a/{RUNS}/r.shard-3-of-3/results.jsonl"), "");
    assert_has(&refusal("a"), "r.shard-3-of-3 lacks 1 result");
    assert_has(&refusal("nowhere"), "holds no swegrade run");
}

#[test]
fn a_shard_that_failed_gives_way_to_its_retry_and_the_split_ignores_the_local_cache() {
    let desk = Desk::new();
    // This cache has calibrated nothing, and the usual one all of the sample.
    desk.run("run sample --run-id r --shard 1/2 --out failed --cache-dir empty --offline", 1);
    desk.run("run sample", 0);
    run_shards(&desk, "--out shards", [2], 2);
    desk.run("merge failed shards --out merged", 1);
    run_shards(&desk, "--out retried", [1], 2);
    desk.run("merge failed shards retried --out merged", 0);
    assert_eq!(desk.read("merged/sample-model.r.json"), desk.read("sample-model.sample.json"));
}

#[test]
fn a_run_on_wasm_and_a_run_of_the_rest_make_a_whole() {
    let desk = Desk::new();
    let mut too_new = desk.record();
    (too_new["instance_id"], too_new["environment"]["python"]) = (json!("too-new"), json!("3.99"));
    desk.write("tasks.jsonl", &format!("{}\n{too_new}\n", desk.record()));
    let run = |options: &str, status| desk.run(&format!("run tasks.jsonl --gold --backend wasm {options}"), status);
    run("", 1);
    run("--only wasm --shard 1/2 --out wasm", 0);
    run("--only wasm --shard 2/2 --out wasm", 0);
    run("--only oci --out oci", 1);
    assert_has(&desk.run("merge wasm --out half", 0).stdout, "subset");
    for (number, parts) in ["wasm oci", "oci half"].into_iter().enumerate() {
        assert!(!desk.run(&format!("merge {parts} --out {number}"), 1).stdout.contains("subset"));
        assert_eq!(desk.read(&format!("{number}/gold.tasks-gold.json")), desk.read("gold.tasks-gold.json"));
    }
}

#[test]
fn auto_reads_the_ci_system() {
    let desk = Desk::new();
    let mut command = desk.command("run sample --shard auto --run-id r");
    let ours = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(|name| name.starts_with("SWEGRADE_")));
    command.env_clear().envs(ours).envs(std::env::var_os("HOME").map(|home| ("HOME", home)));
    assert_has(&finish(&mut command, 2).stderr, "give --shard I/N");
    finish(command.envs([("CIRCLE_NODE_INDEX", "8"), ("CIRCLE_NODE_TOTAL", "9")]), 0);
    assert!(desk.path(&format!("{RUNS}/r.shard-9-of-9/results.jsonl")).exists());
}

#[test]
fn what_a_model_generated_is_merged_too() {
    let desk = Desk::new();
    let (url, server) = super::model::serve(vec![Some(format!("```diff\n{}```\n", desk.gold())); 2]);
    let ask = |options: &str| {
        let mut command = desk.command(&format!("run sample -i {TASK} -i durations-zero --model openai:m {options}"));
        finish(command.env("OPENAI_BASE_URL", &url).env("OPENAI_API_KEY", "none").env("NO_PROXY", "127.0.0.1"), 0);
    };
    ask("--run-id r --shard 1/2 --out shards");
    ask("--run-id r --shard 2/2 --out shards");
    server.join().unwrap();
    assert_has(&desk.run("merge shards", 0).stdout, "Resolved 1 of 2");
    assert_eq!(json_lines(&desk.read(&format!("{RUNS}/r/generated/openai_m/predictions.jsonl"))).len(), 2);
    // The server has gone, so grading afresh works only if the replies came along.
    ask("--run-id r --timeout 10x");
}
