use super::*;

fn rendered(format: Format) -> String {
    let scratch = Scratch::new();
    format.render(&read(scratch.run("run", &mixed_answers()))).unwrap()
}

#[test]
fn text_formats_give_both_scores_and_say_why_they_differ() {
    let terminal = rendered(Format::Terminal).split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in ["Resolved over all 37.5% 13.7-69.4% 3 of 8", "Resolved over graded 50.0% 18.8-81.2% 3 of 6"] {
        assert!(terminal.contains(expected), "{terminal}");
    }
    assert!(terminal.contains("2 answers could not be graded"));
    let markdown = rendered(Format::Markdown);
    assert!(markdown.contains("| Resolved over all | 37.5% | 13.7-69.4% | 3 of 8 |\n"), "{markdown}");
    assert!(markdown.contains("| `big-2` | WRONG_ANSWER | `not_fixed` | `test_of_big-2` |\n"));
}

#[test]
fn junit_tells_the_answers_failures_from_our_errors() {
    let xml = rendered(Format::Junit);
    let suite = xml.lines().find(|line| line.contains("<testsuite ")).unwrap();
    for attribute in ["tests=\"8\"", "failures=\"3\"", "errors=\"2\""] {
        assert!(suite.contains(attribute), "{suite}");
    }
    assert!(xml.contains("type=\"WRONG_ANSWER.not_fixed\">FAIL_TO_PASS: test_of_big-2</failure>"), "{xml}");
}

#[test]
fn csv_has_a_row_for_each_answer() {
    let text = rendered(Format::Csv);
    let rows: Vec<std::collections::BTreeMap<String, String>> =
        csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 8);
    let row = rows.iter().find(|row| row["instance_id"] == "big-2").unwrap();
    let cells = ["resolved", "graded", "failure", "year", "failing_tests"].map(|name| row[name].as_str());
    assert_eq!(cells, ["false", "true", "WRONG_ANSWER", "2020", "test_of_big-2"]);
}

#[test]
fn a_huge_log_is_cut_and_a_missing_one_is_no_error() {
    let scratch = Scratch::new();
    let run = scratch.results("run", &[answer("a-1", Some(Reason::NotFixed)), answer("a-2", None)]);
    scratch.write("run/m/a-1/test_output.txt", format!("first\n{}last\n", "noise\n".repeat(2_000_000)));
    let html = Format::Html.render(&read(run)).unwrap();
    assert!(html.len() < 400_000);
    let answers = &page_data(&html)["answers"];
    let log = answers[0]["log"].as_str().unwrap();
    assert!(log.starts_with("first\n") && log.contains("noise\nlast\n") && log.contains("bytes left out"));
    assert!(answers[1]["log"].is_null());
}

#[test]
fn the_page_takes_no_file_from_outside_the_run() {
    let scratch = Scratch::new();
    let private = scratch.write("private/test_output.txt", "not for the report");
    let absolute = private.parent().unwrap().to_str().unwrap();
    let outside = |id, folder: &str| Outcome { log_dir: Some(folder.into()), ..answer(id, None) };
    let run = scratch.results("run", &[outside("a-1", "../private"), outside("a-2", absolute), outside("a-3", "link")]);
    #[cfg(unix)]
    std::os::unix::fs::symlink(absolute, run.join("link")).unwrap();
    let html = Format::Html.render(&read(run)).unwrap();
    assert!(!html.contains("not for the report"));
    assert!(html.contains("test_output.txt could not be read"));
}
