//! `cache export`, `import` and `prune`.

use super::*;

#[test]
fn a_shard_runs_offline_from_a_bundle_in_an_empty_cache() {
    let desk = Desk::new();
    let made = json_lines(&desk.run("cache export sample -o out/sample.bundle --json", 0).stdout).remove(0);
    let sizes = || json_lines(&desk.run("cache size --json --cache-dir fresh", 0).stdout).remove(0);
    desk.run("cache import out/sample.bundle --cache-dir fresh --sha256 0", 2);
    assert_eq!(sizes()["total"], 0);
    desk.run(&format!("cache import out/sample.bundle --cache-dir fresh --sha256 {}", made["sha256"]), 0);
    let imported = sizes();
    for part in ["compiled", "executions", "calibrations", "downloads"] {
        assert_eq!(imported[part], 0, "{part}");
    }

    desk.run("run sample --run-id usual", 0);
    desk.run("run sample --run-id fresh --shard 1/1 --cache-dir fresh --offline", 0);
    let digests = |run_id| desk.results(run_id).iter().map(|result| result["digest"].clone()).collect::<Vec<_>>();
    assert_eq!(digests("fresh.shard-1-of-1"), digests("usual"));
    let (used, bytecode) = (sizes(), |sizes: &Value| sizes["bytecode"].as_u64().unwrap());
    // Boot images lie among the bytecode, and each machine makes its own.
    let entries = |folder: std::path::PathBuf| fs_err::read_dir(folder).unwrap().map(Result::unwrap);
    let images = entries(desk.path("fresh/bytecode-v1")).flat_map(|runtime| entries(runtime.path().join("images")));
    let compiled = bytecode(&used) - images.map(|image| image.metadata().unwrap().len()).sum::<u64>();
    assert!(compiled < bytecode(&imported) * 11 / 10, "the bundle's bytecode serves: {imported} {used}");

    let limit = used["total"].as_u64().unwrap() - bytecode(&used) / 2;
    desk.run(&format!("cache prune --max-size {limit} --cache-dir fresh"), 0);
    let pruned = sizes();
    assert!(pruned["total"].as_u64().unwrap() <= limit && pruned["executions"] == 0, "{pruned}");
    desk.run(&format!("run sample --gold -i {TASK} --cache-dir fresh --offline"), 0);
}

#[test]
fn an_export_that_fails_leaves_no_file() {
    let desk = Desk::new();
    assert_has(&desk.run("cache export sample -o out/b --cache-dir empty --offline", 1).stderr, "--offline");
    assert_eq!(fs_err::read_dir(desk.path("out")).unwrap().count(), 0);
    assert_has(&desk.run("cache export sample -o out", 2).stderr, "not a regular file");
    desk.write("notes.txt", "prose");
    assert_has(&desk.run("cache import notes.txt", 2).stderr, "notes.txt: not a bundle");
}

#[test]
fn a_dataset_that_was_given_by_name_travels_too() {
    let desk = Desk::new();
    let mut record = desk.record();
    // This spares the test a runtime.
    record["environment"]["python"] = json!("3.99");
    let file = blake3::hash(record.to_string().as_bytes()).to_string();
    fs_err::create_dir_all(desk.path("here/datasets-v1/owner/tasks")).unwrap();
    desk.write(&format!("here/datasets-v1/{file}"), &record.to_string());
    desk.write("here/datasets-v1/owner/tasks/test.json", &json!({ "revision": "r", "files": [file] }).to_string());
    desk.run("cache export owner/tasks -o b --offline --cache-dir here", 0);
    desk.run("list owner/tasks --offline --cache-dir there", 2);
    desk.run("cache import b --cache-dir there", 0);
    assert_has(&desk.run("list owner/tasks --offline --cache-dir there", 0).stdout, TASK);
}
