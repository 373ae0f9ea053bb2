//! Text from a run stays text in every format.

use super::*;
use crate::base::text::json_line;
use crate::report::compare::Comparison;

pub const HOSTILE: &str = concat!(
    "=1+1 </script><script>window.ran=1</script><img src=x onerror=window.ran=1>\"'><!-- ]]> &amp; ",
    "[link](x) ![image](x) | **bold** @someone \x1b[2J\x1b]0;title\x07\u{9b}1m\u{202e}\0\u{ffff}\r\n\n# forged"
);

/// A run of two models with the hostile text in every field and file that comes from outside.
pub fn hostile_run(scratch: &Scratch) -> PathBuf {
    let text = || Some(HOSTILE.to_owned());
    let tally = Tally { passed: 0, total: 1, failed: vec![HOSTILE.into()] };
    let hostile = Outcome {
        instance_id: HOSTILE.into(),
        model: HOSTILE.into(),
        answer_id: HOSTILE.into(),
        reason: text(),
        message: text(),
        fail_to_pass: tally.clone(),
        pass_to_pass: tally,
        flags: vec![HOSTILE.into()],
        backend: text(),
        repo: HOSTILE.into(),
        difficulty: text(),
        created_at: text(),
        ..answer("a-1", Some(Reason::NotFixed))
    };
    scratch.write("run/m/a-1/patch.diff", HOSTILE);
    scratch.write("run/m/a-1/test_output.txt", HOSTILE);
    let rival = Outcome { instance_id: HOSTILE.into(), ..answer("a-2", None) };
    let inputs = serde_json::json!({ "dataset": { "name": HOSTILE, "tasks": 9 }, "only": HOSTILE });
    scratch.write("run/inputs.json", inputs.to_string());
    scratch.results("run", &[hostile, rival])
}

fn rendered(format: Format) -> String {
    let scratch = Scratch::new();
    format.render(&read(hostile_run(&scratch))).unwrap()
}

fn comparison() -> Comparison {
    let scratch = Scratch::new();
    Comparison::read(&[hostile_run(&scratch)], None).unwrap()
}

#[test]
fn no_format_can_steer_a_terminal_or_forge_a_line() {
    let mut outputs: Vec<_> = Format::ALL.iter().copied().map(rendered).collect();
    let comparison = comparison();
    outputs.extend([
        comparison.document().terminal(),
        comparison.document().markdown(),
        json_line(&comparison).unwrap(),
    ]);
    for output in outputs {
        assert!(output.contains("# forged"), "the text is missing from {output}");
        let active = output.chars().find(|&c| (c.is_control() && c != '\n') || c == '\u{202e}');
        assert_eq!(active, None, "in {output}");
        assert!(!output.lines().any(|line| line.trim_start().starts_with("# forged")), "{output}");
    }
}

#[test]
fn json_keeps_the_text_exactly() {
    let report: serde_json::Value = serde_json::from_str(&rendered(Format::Json)).unwrap();
    assert_eq!(report["runs"][0]["model"], HOSTILE);
    assert_eq!(page_data(&rendered(Format::Html))["answers"][0]["patch"], HOSTILE);
}

#[test]
fn markdown_has_the_text_only_in_code_spans_and_keeps_its_columns() {
    for markdown in [rendered(Format::Markdown), comparison().document().markdown()] {
        for line in markdown.lines() {
            let outside_code: String = line.split('`').step_by(2).collect();
            assert!(!outside_code.contains(['<', '[', '*', '@', '&']), "{line}");
        }
        for table in markdown.split("\n\n").filter(|block| block.starts_with('|')) {
            let mut cells = table.lines().map(|row| row.replace("\\|", "").matches('|').count());
            let first = cells.next().unwrap();
            assert!(cells.all(|count| count == first), "{table}");
        }
    }
}

#[test]
fn no_csv_cell_is_a_formula() {
    let scratch = Scratch::new();
    for formula in [HOSTILE, "+1+1", "-1+1", "@SUM(1)", "\t=1+1", "  =1+1", "\n=1+1", "＝1+1"] {
        let mut outcome = answer("a-1", Some(Reason::NotFixed));
        (outcome.model, outcome.message) = (formula.into(), Some(formula.into()));
        outcome.fail_to_pass.failed = vec![formula.into()];
        let text = Format::Csv.render(&read(scratch.results("run", &[outcome]))).unwrap();
        let row = csv::Reader::from_reader(text.as_bytes()).into_records().next().unwrap().unwrap();
        assert_eq!(row.iter().filter(|cell| cell.starts_with('\'')).count(), 3, "{text}");
    }
    let text = rendered(Format::Csv);
    for row in csv::Reader::from_reader(text.as_bytes()).records() {
        assert!(row.unwrap().iter().all(|cell| !cell.starts_with('=')), "{text}");
    }
}

#[test]
fn markup_formats_gain_no_element() {
    let xml = rendered(Format::Junit);
    assert!(!["<script", "<img", "<!--", "]]>", "\u{ffff}"].iter().any(|text| xml.contains(text)), "{xml}");
    let html = rendered(Format::Html);
    assert_eq!((html.matches("<script").count(), html.matches("</script").count()), (2, 2));
    assert!(!html.contains("<img") && !html.contains("<!--"));
}
