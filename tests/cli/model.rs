//! `run --model`, against a server on the loopback address.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use super::*;

/// Answers one request with each of `replies` and then closes. `None` is a refusal.
pub fn serve(replies: Vec<Option<String>>) -> (String, std::thread::JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        for reply in replies {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let head = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let lengths =
                head.filter_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse::<usize>().ok());
            let mut request = vec![0; lengths.sum()];
            stream.read_exact(&mut request).unwrap();
            let (status, body) = match reply {
                Some(text) => {
                    (200, json!({ "choices": [{ "message": { "content": text }, "finish_reason": "stop" }] }))
                }
                None => (400, json!({ "error": { "message": "refused" } })),
            };
            let body = body.to_string();
            let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
            stream.get_mut().write_all((head + &body).as_bytes()).unwrap();
        }
    });
    (url, server)
}

#[test]
fn samples_get_their_own_tags_and_logs_and_only_a_failed_request_is_repeated() {
    let desk = Desk::new();
    let fenced = |patch: String| Some(format!("Here:\n```diff\n{patch}```\n"));
    let run = |replies, status| {
        let (url, server) = serve(replies);
        let mut command = desk.command(&format!("run sample -i {TASK} --model openai:m --samples 3 --run-id r"));
        command.env("OPENAI_BASE_URL", url).env("OPENAI_API_KEY", "none").env("NO_PROXY", "127.0.0.1");
        finish(&mut command, status);
        server.join().unwrap();
        let mut verdicts = verdicts(&desk.results("r"));
        verdicts.sort();
        verdicts
    };
    assert_eq!(
        run(vec![fenced(desk.gold()), Some("I cannot.".into()), None], 1),
        ["ADAPTER_ERROR provider_failed", "NO_ANSWER no_diff_in_reply", "resolved true"]
    );
    assert_eq!(
        run(vec![fenced(running("pass"))], 0),
        ["NO_ANSWER no_diff_in_reply", "WRONG_ANSWER not_fixed", "resolved true"]
    );
    let results = desk.results("r");
    let dirs = results.iter().filter_map(|result| result["log_dir"].as_str());
    let patches: Vec<_> = dirs.map(|dir| desk.read(&format!("logs/run_evaluation/r/{dir}/patch.diff"))).collect();
    assert!(patches.len() == 2 && patches[0] != patches[1], "{patches:?}");
}
