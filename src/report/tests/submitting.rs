use super::*;
use crate::report::submission;

fn text(path: PathBuf) -> String {
    fs_err::read_to_string(path).unwrap()
}

#[test]
fn the_folder_has_the_leaderboards_layout() {
    let scratch = Scratch::new();
    let model = "org/model\"\nchecked: true";
    let answers: Vec<_> = mixed_answers().into_iter().map(|answer| Outcome { model: model.into(), ..answer }).collect();
    let folder = scratch.path("evaluation/verified/20260131_entry");
    let notices = submission::write(&read(scratch.run("run", &answers)), &folder).unwrap();
    assert!(notices[0].contains("2 answers got no verdict"), "{notices:?}");

    let predictions = text(folder.join("all_preds.jsonl"));
    assert_eq!(predictions.lines().count(), 8);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(predictions.lines().next().unwrap()).unwrap(),
        serde_json::json!({ "instance_id": "big-1", "model_name_or_path": model, "model_patch": PATCH })
    );
    for name in ["patch.diff", "test_output.txt", "report.json"] {
        assert_eq!(text(folder.join("logs/small-2").join(name)), text(scratch.path("run/m/small-2").join(name)));
    }
    assert!(text(folder.join("metadata.yaml")).contains("  name: \"org/model\\\"\\nchecked: true\"\n"));
    assert!(text(folder.join("README.md")).contains("3 of 8"));
    assert!(folder.join("trajs").is_dir());
}

#[test]
fn a_run_that_cannot_be_submitted_leaves_nothing_behind() {
    let scratch = Scratch::new();
    let good = || answer("a-1", None);
    for (run, cause) in [
        (scratch.run("models", &[good(), Outcome { model: "n".into(), ..good() }]), "one model's run"),
        (scratch.run("samples", &[good(), Outcome { answer_id: "2".into(), ..good() }]), "one answer for each task"),
        (scratch.run("escape", &[Outcome { instance_id: "../a".into(), ..good() }]), "cannot name a folder"),
        (scratch.run("edited", &[Outcome { patch_sha256: "0".into(), ..good() }]), "not the answer that was graded"),
        (scratch.run("repaired", &[Outcome { flags: vec!["repaired".into()], ..good() }]), "without --repair"),
        (scratch.results("bare", &[good()]), "patch.diff is gone"),
    ] {
        let error = submission::write(&read(run), &scratch.path("out/entry")).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(fs_err::read_dir(scratch.path("out")).map_or(0, Iterator::count), 0);
    }
}

#[test]
fn a_folder_with_files_is_not_overwritten() {
    let scratch = Scratch::new();
    let readme = scratch.write("entry/README.md", "mine");
    let report = read(scratch.run("run", &[answer("a-1", None)]));
    assert!(submission::write(&report, &scratch.path("entry")).unwrap_err().to_string().contains("is not empty"));
    assert_eq!(text(readme), "mine");
}
