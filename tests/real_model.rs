//! `run --model` against a real server. .ci/run shows how to start one.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::io::Write;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

const SERVER: &str = "SWEGRADE_TEST_MODEL_SERVER";

/// Runs the sample in `out`, and gives its results by instance id.
fn run_sample(out: &Path, run_id: &str, answers: &[&str], base_url: &str) -> BTreeMap<String, Value> {
    let output = Command::new(env!("CARGO_BIN_EXE_swegrade"))
        .current_dir(out)
        .args(["run", "sample", "--run-id", run_id])
        .args(answers)
        .envs(["OPENAI", "ANTHROPIC"].map(|provider| (format!("{provider}_BASE_URL"), base_url)))
        .envs(["OPENAI", "ANTHROPIC"].map(|provider| (format!("{provider}_API_KEY"), "none")))
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(stderr.contains("reply_cut_off").into()), "{stderr}");
    let results = fs_err::read_to_string(out.join(format!("logs/run_evaluation/{run_id}/results.jsonl"))).unwrap();
    let results = results.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    results.map(|result| (result["instance_id"].as_str().unwrap().to_owned(), result)).collect()
}

fn check(provider: &str, base_path: &str) {
    let Ok(server) = std::env::var(SERVER) else {
        // The test runner hides `eprintln!`.
        let notice = format!("SKIPPED real_model ({provider}): {SERVER} is not set\n");
        return std::io::stderr().write_all(notice.as_bytes()).unwrap();
    };
    let (out, spec) = (tempfile::tempdir().unwrap(), format!("{provider}:small"));
    let ask = ["--model", &spec, "--concurrency", "1"];
    let results = run_sample(out.path(), "asked", &ask, &format!("{server}{base_path}"));

    let saved = out.path().join(format!("logs/run_evaluation/asked/generated/{provider}_small"));
    let replies: Vec<_> = fs_err::read_dir(saved.join("replies")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!results.is_empty() && replies.len() == results.len());
    let predictions = saved.join("predictions.jsonl");
    let from_file = LazyCell::new(|| run_sample(out.path(), "given", &["-p", predictions.to_str().unwrap()], &server));
    for path in replies {
        let reply: Value = serde_json::from_slice(&fs_err::read(path).unwrap()).unwrap();
        let (id, text) = (reply["instance_id"].as_str().unwrap(), reply["text"].as_str().unwrap());
        println!("{provider} {id}: {} for {text:?}", results[id]["failure"]);
        assert!(!text.is_empty() && reply["input_tokens"].is_u64() && reply["output_tokens"].as_u64() > Some(0));
        // The server allows few tokens, so most replies are cut off.
        let response = &reply["response"];
        if response["choices"][0]["finish_reason"] == "length" || response["stop_reason"] == "max_tokens" {
            assert_eq!(results[id]["reason"], "reply_cut_off", "{id}");
            continue;
        }
        assert_eq!(results[id]["failure"], from_file[id]["failure"], "{id}");
        if !text.contains("\n@@") && !text.contains("diff --git") {
            assert_eq!(results[id]["failure"], "NO_ANSWER", "{id}");
        } else if text.starts_with("```diff\n--- a/") && text.contains("\n+++ b/") {
            assert_ne!(results[id]["failure"], "NO_ANSWER", "{id}");
        }
    }

    // A resumed run needs no server. This one hangs up on whoever calls.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let useless = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let resumed = run_sample(out.path(), "asked", &[&ask[..], &["--no-cache"]].concat(), &useless);
    assert!(resumed.iter().all(|(id, result)| result["patch_sha256"] == results[id]["patch_sha256"]));
}

#[test]
fn every_task_gets_the_tag_of_its_reply_through_the_openai_api() {
    check("openai", "/v1");
}

#[test]
fn every_task_gets_the_tag_of_its_reply_through_the_anthropic_api() {
    check("anthropic", "");
}
