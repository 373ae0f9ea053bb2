use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::dev::server::{Server, response};
use crate::task::Reason;
use crate::tree::File;

const KEY: &str = "sk-secret-0123456789";
const DIFF: &str = "--- a/shop/cart.py\n+++ b/shop/cart.py\n@@ -1 +1 @@\n-a\n+b\n";

fn task() -> Task {
    Task { instance_id: "shop-1".into(), problem_statement: "cart_total ignores discounts".into(), ..Task::default() }
}

fn tree() -> Tree {
    Tree::of([
        ("shop/cart.py", File::regular("def cart_total(items):\n    return sum(items)\n")),
        ("shop/big.py", File::regular("filler = 0\n".repeat(8000) + "discounts = []\n")),
        ("shop/about.py", File::regular("NAME = 'shop'\n")),
        ("tests/test_cart.py", File::regular("def test_cart_total_discounts(): pass\n")),
    ])
}

fn completion(text: &str) -> Vec<u8> {
    let usage = json!({"prompt_tokens": 11, "completion_tokens": 7});
    response(200, &[], json!({"choices": [{"message": {"content": text}}], "usage": usage}).to_string())
}

fn failure(status: u16, headers: &[&str], message: &str) -> Vec<u8> {
    response(status, headers, json!({"error": {"message": message}}).to_string())
}

fn generator_of(spec: &str, url: &str, samples: usize, folder: &Path) -> Generator {
    let variable = |name: &str| Some(if name.ends_with("_BASE_URL") { url } else { KEY }.to_owned());
    Generator::with_provider(Provider::new(spec, variable).unwrap(), spec, samples, 2, folder).unwrap()
}

fn generator(server: &Server) -> (Generator, TempDir) {
    let folder = TempDir::new().unwrap();
    (generator_of("openai:org/m:7b", &format!("{}/v1/", server.url), 1, folder.path()), folder)
}

fn files_in(folder: &TempDir, inner: &str) -> Vec<std::path::PathBuf> {
    let entries = fs_err::read_dir(folder.path().join("generated/openai_org_m_7b").join(inner)).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn prompts(server: &Server) -> Vec<String> {
    let bodies = server.requests().into_iter().map(|request| serde_json::from_str::<Value>(&request.body).unwrap());
    bodies.map(|body| body["messages"][0]["content"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn openai_is_asked_in_its_shape_and_the_reply_is_saved() {
    let server = Server::start(|_, _| completion(&format!("Sure:\n```diff\n{DIFF}```\nYour key is {KEY}.")));
    let (generator, folder) = generator(&server);
    assert_eq!(generator.answer(&task(), tree(), 0).await.unwrap().unwrap(), DIFF);

    let request = &server.requests()[0];
    assert_eq!(request.path, "/v1/chat/completions");
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(serde_json::from_str::<Value>(&request.body).unwrap()["model"], "org/m:7b");

    let saved = fs_err::read_to_string(&files_in(&folder, "replies")[0]).unwrap();
    assert!(!saved.contains(KEY));
    let saved: Value = serde_json::from_str(&saved).unwrap();
    assert_eq!([&saved["schema"], &saved["input_tokens"], &saved["output_tokens"]], [1, 11, 7]);
    assert_eq!(saved["prompt"], prompts(&server)[0]);
    let predictions = folder.path().join("generated/openai_org_m_7b/predictions.jsonl");
    let expected = Answer::new("shop-1", "openai:org/m:7b", DIFF);
    assert_eq!(crate::dev::answers(&predictions, &[task()]), [expected]);
}

#[tokio::test]
async fn anthropic_is_asked_in_its_shape_and_its_thinking_is_left_out() {
    let thinking = json!({"type": "thinking", "thinking": DIFF.replace("cart", "other")});
    let reply = json!({"content": [thinking, {"type": "text", "text": DIFF}], "usage": {"input_tokens": 3}});
    let server = Server::start(move |_, _| response(200, &[], reply.to_string()));
    let folder = TempDir::new().unwrap();
    let generator = generator_of("anthropic:m", &server.url, 1, folder.path());
    assert_eq!(generator.answer(&task(), tree(), 0).await.unwrap().unwrap(), DIFF);

    let request = &server.requests()[0];
    assert_eq!(request.path, "/v1/messages");
    assert_eq!([&request.headers["x-api-key"], &request.headers["anthropic-version"]], [KEY, "2023-06-01"]);
    assert!(serde_json::from_str::<Value>(&request.body).unwrap()["max_tokens"].is_u64());
}

#[tokio::test]
async fn the_request_owes_nothing_to_the_gold_patch_the_hints_or_the_hidden_tests() {
    let folder = TempDir::new().unwrap();
    let record = json!({
        "instance_id": "shop-1", "repo": "a/shop", "base_commit": "abc", "problem_statement": task().problem_statement,
        "patch": "--- a/shop/about.py\n+SECRET", "test_patch": "+SECRET", "hints_text": "SECRET: see shop/about.py",
        "FAIL_TO_PASS": ["SECRET"], "PASS_TO_PASS": ["SECRET"], "eval_script": "SECRET",
    });
    let dataset = folder.path().join("tasks.jsonl");
    fs_err::write(&dataset, record.to_string()).unwrap();
    let with_secrets = crate::dev::tasks(&dataset).unwrap().remove(0);

    let server = Server::start(|_, _| completion(""));
    for task in [with_secrets, task()] {
        let (generator, _folder) = generator(&server);
        generator.answer(&task, tree(), 0).await.unwrap();
    }
    let requests = server.requests();
    assert_eq!(requests[0].body, requests[1].body);
    assert!(!requests[0].body.contains("SECRET"));
}

#[tokio::test]
async fn the_prompt_has_the_best_file_first_and_the_best_part_of_a_large_one() {
    let server = Server::start(|_, _| completion("No idea."));
    let (generator, _folder) = generator(&server);
    assert_eq!(generator.answer(&task(), tree(), 0).await.unwrap(), None);
    let prompt = &prompts(&server)[0];
    assert!(
        prompt.contains("discounts\n</issue>\n\n<file path=\"shop/cart.py\">\n1 def cart_total(items):\n"),
        "{prompt}"
    );
    assert!(prompt.contains("[...]\n8001 discounts = []\n</file>"));
    assert!(!prompt.contains("test_cart") && prompt.len() < 40_000);
}

#[tokio::test]
async fn a_resumed_run_asks_only_for_what_is_new() {
    let server = Server::start(|_, earlier| completion(&DIFF.replace("+b\n", &format!("+{earlier}\n"))));
    let folder = TempDir::new().unwrap();
    let mut answers = Vec::new();
    for samples in [1, 2, 2] {
        let generator = generator_of("openai:org/m:7b", &server.url, samples, folder.path());
        for sample in 0..samples {
            let diff = generator.answer(&task(), tree(), sample).await.unwrap().unwrap();
            answers.push(diff.lines().last().unwrap().to_owned());
        }
    }
    assert_eq!(answers, ["+0", "+0", "+1", "+0", "+1"]);

    let generator = generator_of("openai:org/m:7b", &server.url, 2, folder.path());
    let reworded = Task { problem_statement: "another issue".into(), ..task() };
    generator.answer(&reworded, tree(), 1).await.unwrap();
    let second = fs_err::read_to_string(folder.path().join("generated/openai_org_m_7b/predictions-2.jsonl")).unwrap();
    assert!(second.lines().count() == 1 && second.contains("+2"), "{second}");

    files_in(&folder, "replies").iter().for_each(|path| fs_err::write(path, "{").unwrap());
    assert!(generator.answer(&task(), tree(), 0).await.unwrap_err().message.contains("Delete it"));
    assert_eq!(server.requests().len(), 3);
}

#[tokio::test]
async fn passing_faults_are_retried() {
    let server = Server::start(|_, earlier| match earlier {
        0 => failure(429, &["Retry-After: 0"], "slow down"),
        1 => failure(529, &["retry-after-ms: 1"], "overloaded"),
        2 => Vec::new(),
        3 => completion(DIFF)[..90].to_vec(),
        4 => failure(200, &[], "the gateway's provider failed"),
        5 => failure(400, &["x-should-retry: true"], "once more"),
        _ => completion(DIFF),
    });
    let (generator, _folder) = generator(&server);
    assert_eq!(generator.answer(&task(), tree(), 0).await.unwrap().unwrap(), DIFF);
    assert_eq!(server.requests().len(), 7);
}

#[tokio::test]
async fn lasting_faults_say_why_without_the_key_and_hopeless_ones_stop_all_requests() {
    let echo = format!("\x1b[2J bad key {KEY}");
    for (fault, requests_for_two_answers, says) in [
        (failure(500, &[], &echo), 2 * client::ATTEMPTS, "HTTP 500: "),
        (failure(400, &[], &echo), 2, "bad key [key]"),
        (failure(503, &["x-should-retry: false"], "no"), 2, "HTTP 503: no"),
        (failure(429, &["Retry-After: 86400"], "tomorrow"), 2, "wait 86400 seconds"),
        (failure(401, &[], "bad key sk-secr***89"), 1, "OPENAI_API_KEY"),
        (failure(404, &[], "no such model"), 1, "no such model"),
        (response(429, &[], r#"{"error":{"code":"insufficient_quota","message":"pay"}}"#), 1, "pay"),
    ] {
        let server = Server::start(move |_, _| fault.clone());
        let (generator, folder) = generator(&server);
        for _ in 0..2 {
            let error = generator.answer(&task(), tree(), 0).await.unwrap_err().message;
            assert!(error.contains(says) && !error.contains("sk-") && !error.contains('\x1b'), "{error}");
        }
        assert_eq!(server.requests().len(), requests_for_two_answers, "{says}");
        assert!(files_in(&folder, "replies").is_empty());
    }
}

#[tokio::test]
async fn a_prompt_shrinks_until_it_fits() {
    let complaints = ["the request exceeds the available context size", "longer than the maximum model length"];
    for (limit, complaint) in [(5000, complaints[0]), (5000, complaints[1]), (0, complaints[0])] {
        let server = Server::start(move |request, _| match request.body.len() {
            length if length > limit => failure(400, &[], complaint),
            _ => completion(DIFF),
        });
        let (generator, _folder) = generator(&server);
        match generator.answer(&task(), tree(), 0).await {
            Ok(_) => assert!(limit > 0 && prompts(&server).last().unwrap().contains("def cart_total")),
            Err(error) => assert!(limit == 0 && error.message.contains("too long")),
        }
        assert!(prompts(&server).is_sorted_by(|a, b| a.len() > b.len()));
    }
}

#[tokio::test]
async fn a_reply_that_is_cut_off_is_no_answer_and_a_higher_limit_asks_again() {
    let cut = [
        ("openai:m", json!({"choices": [{"message": {"content": DIFF}, "finish_reason": "length"}]})),
        ("anthropic:m", json!({"content": [{"type": "text", "text": DIFF}], "stop_reason": "max_tokens"})),
    ];
    for (spec, reply) in cut {
        let server = Server::start(move |_, _| response(200, &[], reply.to_string()));
        let folder = TempDir::new().unwrap();
        for (most, requests) in [(100, 1), (100, 1), (200, 2)] {
            let fault = limited(spec, &server, most, &folder).answer(&task(), tree(), 0).await.unwrap_err();
            assert!(fault.reason == Reason::ReplyCutOff && fault.message.contains("--max-tokens"), "{fault:?}");
            assert_eq!(server.requests().len(), requests);
        }
        assert!(server.requests()[1].body.contains("tokens\":200"));
    }
}

fn limited(spec: &str, server: &Server, most: u32, folder: &TempDir) -> Generator {
    let mut provider = Provider::new(spec, |name| name.ends_with("_BASE_URL").then(|| server.url.clone())).unwrap();
    provider.max_tokens = Some(most);
    Generator::with_provider(provider, spec, 1, 1, folder.path()).unwrap()
}

#[tokio::test]
async fn anthropic_streams_a_long_reply_and_one_that_breaks_off_is_asked_for_again() {
    let (head, tail) = DIFF.split_at(20);
    let events = [
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 3}}}),
        json!({"type": "content_block_delta", "delta": {"thinking": "hm"}}),
        json!({"type": "content_block_delta", "delta": {"text": head}}),
        json!({"type": "content_block_delta", "delta": {"text": tail}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}}),
        json!({"type": "message_stop"}),
    ];
    let events = events.map(|event| format!("event: x\ndata: {event}\n\n"));
    let server = Server::start(move |_, earlier| response(200, &[], events[..3 + 3 * earlier].concat()));
    let folder = TempDir::new().unwrap();
    let answer = limited("anthropic:m", &server, 64_000, &folder).answer(&task(), tree(), 0).await;
    assert_eq!(answer.unwrap().unwrap(), DIFF);
    assert!(server.requests()[1].body.contains("\"stream\":true"));
}

#[tokio::test]
async fn a_model_that_has_only_the_responses_api_is_asked_there() {
    let reply = json!({"output": [{"type": "reasoning"}, {"content": [{"type": "output_text", "text": DIFF}]}]});
    let server = Server::start(move |request, _| match request.path.as_str() {
        "/v1/responses" => response(200, &[], reply.to_string()),
        _ => failure(404, &[], "This model is only supported in v1/responses and not in v1/chat/completions."),
    });
    let (generator, _folder) = generator(&server);
    assert_eq!(generator.answer(&task(), tree(), 0).await.unwrap().unwrap(), DIFF);
}

#[tokio::test]
async fn as_many_requests_run_at_once_as_were_asked_for() {
    let (pair, running) = (Barrier::new(2), AtomicUsize::new(0));
    let server = Server::start(move |_, _| {
        let too_many = running.fetch_add(1, Ordering::SeqCst) >= 2;
        pair.wait();
        running.fetch_sub(1, Ordering::SeqCst);
        completion(if too_many { "" } else { DIFF })
    });
    let (folder, task, tree) = (TempDir::new().unwrap(), task(), tree());
    let generator = generator_of("openai:m", &server.url, 8, folder.path());
    let answers = futures_util::future::join_all((0..8).map(|sample| generator.answer(&task, tree.clone(), sample)));
    assert!(answers.await.into_iter().all(|answer| answer.unwrap().is_some()));
}

#[test]
fn bad_settings_are_refused_without_quoting_them() {
    let refusal = |spec, base: Option<&str>, key: Option<&str>| {
        let variable = |name: &str| if name.ends_with("_BASE_URL") { base } else { key }.map(str::to_owned);
        Provider::new(spec, variable).err().unwrap().to_string()
    };
    for spec in ["gpt", "openai:", "other:m"] {
        assert!(refusal(spec, None, Some(KEY)).contains("openai:NAME"));
    }
    assert!(refusal("anthropic:m", None, Some(" ")).contains("ANTHROPIC_API_KEY"));
    for refusal in [refusal("openai:m", Some(KEY), None), refusal("openai:m", None, Some("sk-a\nb"))] {
        assert!(refusal.contains("OPENAI_") && !refusal.contains("sk-"), "{refusal}");
    }
}

#[test]
#[ignore = "a measurement, which needs the repositories' histories"]
fn retrieval_on_every_tenth_task_of_verified() {
    let Some(tasks) = crate::dev::shared_tasks("swebench/verified.parquet") else { return };
    if crate::dev::shared_store().mirrors.is_none() {
        return crate::dev::skip("SWEGRADE_MIRRORS is not set");
    }
    let has_all_gold_files = |task: &&Task| {
        let tree = crate::dev::checkout(task);
        let issue = &task.problem_statement;
        let prompt = prompt::build(issue, &retrieve::rank(issue, &tree).unwrap(), SOURCE_BUDGETS[0]);
        let mut changed = task.patch.lines().filter_map(|line| line.strip_prefix("--- a/"));
        changed.all(|path| prompt.contains(&format!("<file path=\"{path}\">")))
    };
    let hits = tasks.iter().step_by(10).filter(has_all_gold_files).count();
    println!("{hits} of 50 prompts show every file that the gold patch changes");
    assert!(hits >= 25);
}
