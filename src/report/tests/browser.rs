//! The HTML report in headless Chromium. A second page loads it in a frame, uses it, and prints what it saw.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::inert::hostile_run;
use super::*;
use crate::dev::skip;

const DRIVER: &str = include_str!("browser_driver.html");

fn chromium() -> Option<PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let found = ["chromium", "chromium-browser", "google-chrome"]
        .iter()
        .flat_map(|name| folders.iter().map(move |folder| folder.join(name)))
        .find(|path| path.is_file());
    if found.is_none() {
        assert!(std::env::var_os("CI").is_none(), "CI needs chromium on PATH");
        skip("chromium is not on PATH");
    }
    found
}

/// Chromium will not start as root with its sandbox on.
fn is_root(scratch: &Scratch) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::uid(&fs_err::metadata(scratch.path("")).unwrap()) == 0;
    #[cfg(not(unix))]
    false
}

/// What the driver's function of this name returns for each page.
fn drive(browser: PathBuf, scenario: &str, pages: &[String]) -> Value {
    let scratch = Scratch::new();
    let mut frames = String::new();
    for (index, page) in pages.iter().enumerate() {
        scratch.write(&format!("{index}.html"), page);
        frames += &format!("<iframe src='{index}.html'></iframe>");
    }
    let driver = scratch.write("driver.html", DRIVER.replace("SCENARIO", scenario).replace("FRAMES", &frames));
    let output = Command::new(browser)
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"])
        .args(["--disable-component-update", "--disable-sync", "--allow-file-access-from-files", "--dump-dom"])
        .args(is_root(&scratch).then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", scratch.path("profile").display()))
        .arg("--virtual-time-budget=5000")
        .arg(driver)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let page = String::from_utf8_lossy(&output.stdout);
    let seen = page.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>"));
    let seen = seen.unwrap_or_else(|| panic!("Chromium printed no page: {}", String::from_utf8_lossy(&output.stderr)));
    serde_json::from_str(seen.0).unwrap()
}

#[test]
fn the_table_filters_sorts_and_opens_a_task() {
    let Some(browser) = chromium() else { return };
    let scratch = Scratch::new();
    let mut answers = mixed_answers();
    let run = scratch.run("run", &answers);
    answers.extend((0..500).map(|number| answer(&format!("wide-{number}"), None)));
    scratch.results("run", &answers);
    let seen = drive(browser, "useTheTable", &[Format::Html.render(&read(run)).unwrap()]);
    assert_eq!(
        seen[0],
        json!({
            "atFirst": 500,
            "afterMore": 508,
            "byFailingTest": ["big-2"],
            "byVerdict": ["big-4", "big-5"],
            "byChart": ["small-1", "small-2"],
            "byTask": ["big-1", "big-2", "big-3", "big-4", "big-5", "big-10"],
            "slowestFirst": ["big-2", "big-5", "big-10", "big-3", "big-1", "big-4"],
            "opened": { "tests": ["test_of_big-2"], "added": ["+a + b"], "log": "the log of big-2" },
            "openAfterSorting": 1,
            "openAfterClosing": 0,
        })
    );
}

#[test]
fn an_opened_task_shows_its_issue_its_traceback_and_gold() {
    let Some(browser) = chromium() else { return };
    let scratch = Scratch::new();
    let wrong = Outcome { log_parser: Some("pytest".into()), ..answer("a-1", Some(Reason::NotFixed)) };
    let run = scratch.run("run", &[wrong]);
    scratch
        .write("run/m/a-1/test_output.txt", "=== FAILURES ===\n___ test_of_a-1 ___\nE   assert 1 == 2\n=== done ===");
    let brief = json!({"instance_id": "a-1", "problem_statement": "<b>Sums</b> are wrong", "patch": "+b + a"});
    scratch.write("run/tasks.jsonl", brief.to_string());
    let shown = json!({
        "Issue": "&lt;b&gt;Sums&lt;/b&gt; are wrong", "Traceback of test_of_a-1": "E   assert 1 == 2", "Patch": "+a + b",
        "Gold patch": "+b + a", "Log": "=== done ===",
    });
    assert_eq!(drive(browser, "explain", &[Format::Html.render(&read(run)).unwrap()])[0], shown);
}

#[test]
fn hostile_text_runs_no_script_even_without_the_content_policy() {
    let Some(browser) = chromium() else { return };
    let scratch = Scratch::new();
    let page = Format::Html.render(&read(hostile_run(&scratch))).unwrap();
    let unguarded = page.replace("Content-Security-Policy", "nothing");
    // Shows that the driver would notice, and that the policy is a second guard.
    let attack = |page: &str| page.replace("<main", "<img src=x onerror=window.ran=1><main");
    let seen = drive(browser, "openEverything", &[page.clone(), unguarded.clone(), attack(&unguarded), attack(&page)]);
    let inert = json!({ "ran": false, "images": 0, "scripts": 2, "patchIsShown": true, "controlCharacters": false });
    assert_eq!((&seen[0], &seen[1]), (&inert, &inert));
    assert_eq!((&seen[2]["ran"], &seen[3]["ran"]), (&json!(true), &json!(false)));
}
