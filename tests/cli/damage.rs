//! A cache of its own, which several processes fill at once, and which is then damaged throughout.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use super::*;

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let children = fs_err::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    children.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// The entries of a part of the cache, such as `packages`.
fn entries(cache: &Path, part: &str) -> Vec<PathBuf> {
    let folders = fs_err::read_dir(cache).unwrap().map(|entry| entry.unwrap());
    let folders = folders.filter(|folder| folder.file_name().to_string_lossy().starts_with(&format!("{part}-v")));
    let files = folders.flat_map(|folder| files_below(&folder.path()));
    files.filter(|path| path.extension().is_none_or(|extension| extension != "lock" && extension != "seal")).collect()
}

fn write_wheel(desk: &Desk, members: &[(&str, &str)]) {
    fs_err::create_dir_all(desk.path("wheels")).unwrap();
    let mut zip = zip::ZipWriter::new(fs_err::File::create(desk.path("wheels/extra-1.0-py3-none-any.whl")).unwrap());
    for (name, text) in members.iter().chain(&[("extra-1.0.dist-info/WHEEL", "")]) {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
}

/// A task that needs a package, and a cache that has only those of the user's own entries that `is_lent`.
fn desk_with_own_cache(is_lent: fn(&str) -> bool) -> Desk {
    let desk = Desk::new();
    desk.run(&format!("fetch sample -i {TASK}"), 0);
    let shared = PathBuf::from(desk.run("cache dir", 0).stdout.trim_end());
    for path in ["runtimes", "compiled", "downloads"].into_iter().flat_map(|part| entries(&shared, part)) {
        let name = path.strip_prefix(&shared).unwrap();
        if is_lent(&name.to_string_lossy()) {
            let own = desk.path("cache").join(name);
            fs_err::create_dir_all(own.parent().unwrap()).unwrap();
            // Another process may be building in the user's cache.
            for ending in ["", ".seal"] {
                let [from, to] = [&path, &own].map(|path| format!("{}{ending}", path.display()));
                _ = fs_err::hard_link(&from, &to).or_else(|_| fs_err::copy(&from, &to).map(drop));
            }
        }
    }
    let mut record = desk.record();
    record["environment"]["packages"] = json!(["extra==1.0"]);
    desk.write("task.jsonl", &format!("{record}\n"));
    desk.predict("m", &running("import extra; print(extra.WORD)"));
    write_wheel(&desk, &[("extra.py", "WORD = 'from the wheel'")]);
    desk
}

fn is_built_runtime(name: &str) -> bool {
    name.starts_with("compiled") || name.contains("python-3.9-") && !name.ends_with(".tests")
}

fn grading(desk: &Desk, options: &str) -> Command {
    let mut command =
        desk.command(&format!("run task.jsonl -p p.jsonl --backend wasm --json --cache-dir cache {options}"));
    command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", desk.path("wheels"));
    command
}

/// Damages every entry of `parts`, and checks that a run then gives what it gave before, and mends what it needs.
fn damage_and_grade_again(desk: &Desk, parts: &[&str], digest: &Value) {
    let mut damaged = Vec::new();
    for (part, path) in
        parts.iter().flat_map(|part| entries(&desk.path("cache"), part).into_iter().map(move |it| (part, it)))
    {
        // Compiling all of a runtime's objects again would take many minutes.
        if *part == "runtimes" && !is_built_runtime(&path.to_string_lossy()) {
            continue;
        }
        let mut bytes = fs_err::read(&path).unwrap();
        let Some(middle) = bytes.len().checked_sub(1).map(|last| last / 2) else { continue };
        bytes[middle] ^= 1;
        // A new file, as the old one may be a link to the user's own.
        fs_err::remove_file(&path).unwrap();
        fs_err::write(&path, &bytes).unwrap();
        damaged.push((part, path, blake3::hash(&bytes)));
    }
    let grade = |run_id| json_lines(&finish(&mut grading(desk, &format!("--run-id {run_id}")), 0).stdout).remove(0);
    let [mending, after] = ["mending", "after"].map(grade);
    assert_eq!([&mending["digest"], &after["digest"]], [digest; 2]);
    assert_eq!([&mending["cached"], &after["cached"]], [false, true]);
    damaged.retain(|(_, path, hash)| blake3::hash(&fs_err::read(path).unwrap()) != *hash);
    for part in parts {
        assert!(damaged.iter().any(|(mended, ..)| *mended == part), "nothing of {part} was made again");
    }
}

#[test]
fn processes_fill_one_cache_together_and_damage_to_it_changes_no_result() {
    let desk = desk_with_own_cache(is_built_runtime);
    let start = |number| {
        let mut command = grading(&desk, &format!("--run-id r{number}"));
        command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    };
    let outputs = [0, 1, 2].map(start).map(|child| child.wait_with_output().unwrap().stdout);
    let results = json_lines(&String::from_utf8(outputs.concat()).unwrap());
    assert_eq!(verdicts(&results), ["WRONG_ANSWER not_fixed"; 3], "{results:?}");
    assert!(results.iter().all(|result| result["digest"] == results[0]["digest"]));
    assert_has(&desk.read(&format!("logs/run_evaluation/r0/m/{TASK}/test_output.txt")), "from the wheel");

    let parts = ["downloads", "repositories", "packages", "bytecode", "executions", "calibrations"];
    damage_and_grade_again(&desk, &parts, &results[0]["digest"]);
}

#[test]
fn a_cache_that_cannot_keep_runs_costs_one_warning_and_no_verdict() {
    let desk = desk_with_own_cache(is_built_runtime);
    finish(&mut grading(&desk, "--run-id first"), 0);
    // Root can write anywhere but below a file.
    for part in ["executions", "bytecode"] {
        let entry = entries(&desk.path("cache"), part).remove(0);
        let folder = entry.ancestors().find(|it| it.parent() == Some(&desk.path("cache"))).unwrap();
        let inside = fs_err::read_dir(folder).unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_dir());
        for path in Vec::from_iter(inside).into_iter().chain((0..=255).map(|byte| folder.join(format!("{byte:02x}")))) {
            _ = fs_err::remove_dir_all(&path);
            fs_err::write(path, "").unwrap();
        }
    }
    let ran = finish(&mut grading(&desk, "--run-id second"), 0);
    assert_eq!(verdicts(&json_lines(&ran.stdout)), ["WRONG_ANSWER not_fixed"]);
    assert_eq!(ran.stderr.matches("the cache cannot be written").count(), 1, "{}", ran.stderr);
}

#[test]
#[cfg(unix)]
fn pips_settings_are_read_even_where_colour_and_quiet_are_forced() {
    let desk = desk_with_own_cache(is_built_runtime);
    let listing = format!("global.no-index=yes\nglobal.find-links={}", desk.path("wheels").display());
    desk.write("pip", &format!("#!/bin/sh\n[ $PIP_QUIET = 0 ] && [ -z \"$FORCE_COLOR\" ] && echo '{listing}'\n"));
    fs_err::set_permissions(desk.path("pip"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    finish(grading(&desk, "").envs([("PIP_QUIET", "1"), ("FORCE_COLOR", "1")]).env("PATH", desk.path("")), 0);
}

#[test]
#[ignore = "compiles a runtime"]
fn a_damaged_runtime_and_its_compiled_code_are_made_again() {
    let desk = desk_with_own_cache(|name| !name.contains("scratch"));
    let first = json_lines(&finish(&mut grading(&desk, "--run-id first"), 0).stdout).remove(0);
    damage_and_grade_again(&desk, &["runtimes", "compiled", "executions"], &first["digest"]);
}

#[test]
fn a_wheel_that_leaves_its_root_or_expands_too_far_is_refused() {
    let (desk, large) = (desk_with_own_cache(is_built_runtime), "#".repeat(100_000));
    for (member, complaint) in [
        (("../../../escaped.py", ""), "is not inside the archive"),
        (("extra.py", large.as_str()), "more than 64 KiB (--max-archive)"),
    ] {
        write_wheel(&desk, &[member]);
        let result = json_lines(&finish(&mut grading(&desk, "--max-archive 64K"), 1).stdout).remove(0);
        assert_eq!(result["failure"], "HARNESS_ERROR");
        assert_has(result["message"].as_str().unwrap(), complaint);
        desk.run("cache clean downloads --cache-dir cache", 0);
    }
    assert!(files_below(desk.0.path()).iter().all(|path| !path.ends_with("escaped.py")));
}
