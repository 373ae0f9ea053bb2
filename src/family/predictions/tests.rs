use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

const IDS: [&str; 2] = ["acme__shop-101", "acme__cart-202"];
/// Holds what a careless reader would change.
const PATCH: &str = "--- a/é😀\r\n+\u{2028}\t\\n NaN # // ``` \n ";

fn expected(model: &str) -> Vec<Answer> {
    IDS.into_iter().zip([PATCH, ""]).map(|(id, patch)| Answer::new(id, model, patch)).collect()
}

fn records() -> [Value; 2] {
    [(IDS[0], json!(PATCH)), (IDS[1], json!(null))]
        .map(|(id, patch)| json!({"instance_id": id, "model_name_or_path": "m", "model_patch": patch}))
}

fn lines() -> String {
    records().map(|record| format!("{record}\n")).concat()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn load_file(content: impl AsRef<[u8]>) -> Result<Predictions> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("run-1.5.txt.gz");
    fs_err::write(&path, content).unwrap();
    load(&path, &IDS, &[])
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_answers() {
    let ([first, second], lines) = (records(), lines());
    let texts = [
        lines.clone(),
        format!("\u{feff}{first}\r\n\r\n \n\u{feff}{second}"),
        format!("{first:#}\n{second:#}"),
        format!("{:#}", json!([first, second])),
        format!("[{first}, // first\n{second},]"),
        format!("# exported today\n```jsonl\n{lines}```"),
        json!({"0": first, "1": second}).to_string(),
        json!({"predictions": [first, second]}).to_string(),
        lines.replace("model_patch", "patch"),
        lines.replace("\"m\",", r#""m","patch":"gold","cost":NaN,"log":"\udce9","#),
        lines.replace("null", "NaN"),
        lines.replacen(r#""model_name_or_path":"m","#, "", 1),
    ];
    let marked = format!("\u{feff}{lines}");
    let encoded = [
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        [gzip(first.to_string().as_bytes()), gzip(second.to_string().as_bytes())].concat(),
    ];
    for content in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let predictions = load_file(&content).unwrap();
        assert_eq!(
            (predictions.answers, predictions.notices),
            (expected("m"), vec![]),
            "{}",
            String::from_utf8_lossy(&content)
        );
    }
}

#[test]
fn other_encodings_are_not_guessed_at() {
    let utf32 = |text: String| text.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
    let ascii = r#"{"instance_id": "acme__shop-101", "model_patch": ""}"#;
    let unmarked = [utf16(ascii, u16::to_le_bytes), utf16(ascii, u16::to_be_bytes), utf16(&lines(), u16::to_le_bytes)];
    for content in unmarked.into_iter().chain([utf32(format!("\u{feff}{ascii}")), utf32(lines())]) {
        let refusal = load_file(content).unwrap_err().to_string();
        assert!(refusal.ends_with("Save the file as UTF-8."), "{refusal}");
    }
}

#[test]
fn ids_may_be_keys_and_the_file_may_name_the_model() {
    let keyed = json!({IDS[0]: {"model_patch": PATCH}, IDS[1]: {"patch": ""}});
    for content in [json!({IDS[0]: PATCH, IDS[1]: null}), json!({"predictions": keyed}), keyed] {
        assert_eq!(load_file(content.to_string()).unwrap().answers, expected("run-1.5"));
    }
}

#[test]
fn a_folder_of_patches_is_read_as_it_is() {
    let parent = TempDir::new().unwrap();
    let folder = parent.path().join("agent-1.5");
    fs_err::create_dir_all(folder.join(IDS[1])).unwrap();
    assert!(load(&folder, &IDS, &[]).unwrap_err().to_string().contains("no <instance id>.diff"));
    for (name, content) in
        [("acme__shop-101.diff", PATCH), ("acme__cart-202/patch.diff", ""), ("notes.md", ""), ("._x.diff", "")]
    {
        fs_err::write(folder.join(name), content).unwrap();
    }
    let mut predictions = load(&folder, &IDS, &[]).unwrap();
    predictions.answers.reverse();
    assert_eq!(predictions.answers, expected("agent-1.5"));
    assert!(matches!(&predictions.notices[..], [notice] if notice.contains("notes.md")));
}

#[test]
fn duplicated_and_unknown_ids_are_reported() {
    let content = r#"{"acme__shop-101": "first",
        "acme__shop-110": "", "shop-101": "", "something-else": "",
        "acme__shop-101": "last"}"#;
    let Predictions { answers, notices, .. } = load_file(content).unwrap();
    assert!(matches!(&answers[..], [only] if only.patch == "last"));
    let endings = [
        "line 2: \"acme__shop-110\" is not in the dataset, so it is left out. Did you mean acme__shop-101?",
        "line 2: \"shop-101\" is not in the dataset, so it is left out. Did you mean acme__shop-101?",
        "line 2: \"something-else\" is not in the dataset, so it is left out.",
        "line 3: acme__shop-101 is duplicated (line 1 has another patch for it). The last one is graded.",
    ];
    assert!(
        notices.len() == 4 && notices.iter().zip(endings).all(|(notice, end)| notice.ends_with(end)),
        "{notices:#?}"
    );
    assert!(
        load_file(lines().repeat(20)).unwrap().notices[NOTICES_SHOWN].ends_with("28 more predictions repeat an id.")
    );
}

#[test]
fn a_truncated_or_ambiguous_file_is_refused_with_line_and_cause() {
    let third = |line: &str| (lines() + line).into_bytes();
    let packed = gzip(lines().as_bytes());
    for (content, says) in [
        (third(r#"{"instance_id": "a", "model_patch": "--- a"#), "line 3: the file ends in the middle"),
        (packed[..packed.len() - 4].to_vec(), "gzip data is cut short"),
        ("[".repeat(100_000).into(), "nested"),
        ("diff --git a/a b/a".into(), "bare patch"),
        (r#"{"shop-101": ""}"#.into(), "no prediction is for a task of this dataset"),
        (Vec::new(), "no predictions"),
    ] {
        match load_file(content) {
            Err(Error::Input(message)) => assert!(message.contains("run-1.5") && message.contains(says), "{message}"),
            other => panic!("{says}: {other:?}"),
        }
    }
}

#[test]
fn a_bad_record_is_named_with_its_line_and_cause_and_costs_no_other() {
    let own = |rest: &str| format!(r#"{{"instance_id": "{}", {rest}}}"#, IDS[1]).into_bytes();
    let latin1 = [&own(r#""model_patch": "caf"#)[..], b"\xe9\"}"].concat();
    for (second, says) in [
        (own("\"model_patch\": \"--- a\n+b\""), "the line ends"),
        (own(r#""diff": """#), "the record has no `model_patch`"),
        (own(r#""model_patch": ["x"]"#), "`model_patch` must be a string"),
        (own(r#""model_patch": "\ud83d""#), "half a surrogate pair"),
        (own(r#""patch": "x", "patch": "y""#), "`patch` is given twice"),
        (own(r#""patch": "x", "test_patch": """#), "use --gold"),
        (latin1, "not UTF-8"),
        (br#"{"model_patch": ""}"#.to_vec(), "the record has no `instance_id`"),
    ] {
        let read = load_file([format!("{}\n", records()[0]).as_bytes(), &second].concat()).unwrap();
        assert_eq!(read.answers[0], expected("m")[0]);
        assert!(matches!(&read.notices[..], [it] if it.contains("line 2: ") && it.contains(says)), "{read:?}");
        let flawed = read.answers.iter().filter(|it| it.flaw.is_some() && it.instance_id == IDS[1]).count();
        assert_eq!(flawed + read.unread, 1, "{says}");
    }
}

#[test]
fn what_agents_write_themselves_is_read() {
    let openhands = json!({
        "instance_id": IDS[0], "test_result": {"git_patch": PATCH}, "metadata": {"llm_config": {"model": "m"}},
        "instance": {"patch": "gold"}, "history": [], "error": null,
    });
    let failed = json!({"instance_id": IDS[1], "test_result": {}, "error": "the agent got stuck"});
    assert_eq!(load_file(format!("{openhands}\n{failed}\n")).unwrap().answers, expected("m"));
}

#[test]
fn a_patch_is_bytes_in_a_file_of_its_own_and_in_pythons_json() {
    let (folder, diff) = (TempDir::new().unwrap(), b"--- a/x\n+++ b/x\n@@ -0,0 +1 @@\n+caf\xe9\n");
    let path = folder.path().join("fix");
    fs_err::write(&path, diff).unwrap();
    let bare = load(&path, &IDS, &[IDS[1].to_owned()]).unwrap().answers;
    assert_eq!(bare, [Answer::new(IDS[1], "fix", &diff[..])]);
    assert!(bare[0].line().contains(r"caf\udce9"));
    assert_eq!(load_file(bare[0].line()).unwrap().answers, bare);
}

#[test]
fn a_document_of_another_kind_is_told_by_its_keys() {
    let refusal = load_file(json!({"version": 2, "samples": [{"id": IDS[0]}]}).to_string()).unwrap_err().to_string();
    assert!(refusal.contains("`version`, `samples`") && refusal.ends_with(FORMS), "{refusal}");
}

#[test]
fn a_list_cut_anywhere_is_refused() {
    let list = format!("{:#}", json!(records()));
    for length in 1..list.len() {
        let cause = parse(list.as_bytes()[..length].to_vec(), false).err().unwrap();
        assert!(cause.contains("cut short"), "{length}: {cause}");
    }
}

#[test]
fn the_real_runs_load_as_a_plain_reader_gives_them() {
    for run in ["moatless-sonnet4", "swe-fixer-2025-03", "vexp-subset"] {
        let Some(path) = crate::dev::shared_data(&format!("runs/{run}/predictions.jsonl")) else { return };
        let text = fs_err::read_to_string(path).unwrap();
        let found = parse(text.clone().into_bytes(), false).unwrap();
        assert_eq!(found.len(), text.lines().count());
        for (found, line) in found.iter().zip(text.lines()) {
            let record: Value = serde_json::from_str(line).unwrap();
            assert_eq!(found.answer.patch, record["model_patch"].as_str().unwrap_or_default());
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_patch_survives_loading(patch in "(?s).{0,40}") {
        let found = parse(json!({"a": patch}).to_string().into_bytes(), false).unwrap();
        prop_assert_eq!(found[0].answer.patch.as_slice(), patch.as_bytes());
    }

    #[test]
    fn what_is_extracted_from_any_reply_is_part_of_it(
        reply in r"((--- a|\+\+\+ b|diff --git a b|@@ -[0-9],[0-9] @@|GIT binary patch|```|<patch>|[-+ \\]é|é|)\r?\n){0,12}",
    ) {
        if let Some(diff) = crate::patch::extract_diff(&reply) {
            prop_assert!(diff.lines().all(|line| reply.contains(line)));
        }
    }
}

#[test]
fn other_families_keys_are_read_as_swe_bench_has_them() {
    let as_json = |found: &Found| serde_json::from_str::<Value>(&found.answer.line()).unwrap();
    let read = |text: &str| Value::from_iter(parse(text.into(), false).unwrap().iter().map(as_json));
    let answer = |id, model, patch| json!({ "instance_id": id, "model_name_or_path": model, "model_patch": patch });
    assert_eq!(
        read(r#"{"question_id": 15, "selected_proposal_id": 0} {"instance_id": "a", "patch": "p", "prefix": "m"}"#),
        json!([answer("15", "", r#"{"selected_proposal_id":0}"#), answer("a", "m", "p")])
    );
    let both = read("instance_id,patch,selected_proposal_id\na,p,\nb,,1\n");
    assert_eq!(both, json!([answer("a", "", "p"), answer("b", "", r#"{"selected_proposal_id":"1"}"#)]));
}
