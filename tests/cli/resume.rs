//! The same command takes up a run after Ctrl-C, `kill -9` and a full disk, and ends as an unbroken one does.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use super::*;

const RUN: &str = "run tasks.jsonl -p p.jsonl --run-id r --no-cache -j 2 --out";
const RESULTS: &str = "logs/run_evaluation/r/results.jsonl";

/// So many copies of the toy task, with answers of every kind, and their unbroken run in `whole`.
fn desk_with(tasks: usize) -> Desk {
    let desk = Desk::new();
    let (mut record, gold) = (desk.record(), desk.gold());
    let (mut records, mut answers) = (String::new(), String::new());
    for number in 0..tasks {
        let id = format!("task-{number}");
        let kinds = [gold.clone(), running(&format!("print({number})")), "prose".into(), gold.clone(), String::new()];
        record["instance_id"] = json!(id);
        records += &format!("{record}\n");
        answers +=
            &format!("{}\n", json!({ "instance_id": id, "model_name_or_path": "m", "model_patch": kinds[number % 5] }));
    }
    desk.write("tasks.jsonl", &records);
    desk.write("p.jsonl", &answers);
    desk.run(&format!("{RUN} whole"), 0);
    desk
}

/// Every file below `folder`, without the times that they hold.
fn files_below(folder: &Path) -> BTreeMap<String, String> {
    let times = regex::Regex::new(r#""seconds":[\d.]+|"created_at": "[^"]*"|Test runtime: .*"#).unwrap();
    let (mut files, mut pending) = (BTreeMap::new(), vec![folder.to_owned()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs_err::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            let content = times.replace_all(&fs_err::read_to_string(&path).unwrap(), "").into_owned();
            files.insert(path.strip_prefix(folder).unwrap().display().to_string(), content);
        }
    }
    files
}

/// The whole lines of the journal.
fn journalled(desk: &Desk) -> Vec<String> {
    let journal = fs_err::read_to_string(desk.path("broken").join(RESULTS)).unwrap_or_default();
    journal.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(str::to_owned).collect()
}

/// Finishes the run in `broken`. No verdict that it had may be lost or made again.
#[track_caller]
fn assert_resumes(desk: &Desk) {
    let before = journalled(desk).into_iter().filter(|line| !line.contains("HARNESS_ERROR")).collect::<Vec<_>>();
    desk.run(&format!("{RUN} broken"), 0);
    let after = journalled(desk);
    assert_eq!(before.iter().find(|line| !after.contains(line)), None);
    assert_eq!(files_below(&desk.path("broken")), files_below(&desk.path("whole")));
}

/// Starts the run, and signals it `delay` after it has reported `results`. False if it had ended by then.
fn stop(desk: &Desk, signal: i32, results: usize, delay: Duration) -> bool {
    let mut child =
        desk.command(&format!("{RUN} broken")).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let reported = said.by_ref().filter(|line| line.starts_with('[')).take(results).count();
    std::thread::sleep(delay);
    // SAFETY: the child has not been waited for, so the id is still its own.
    assert_eq!(unsafe { libc::kill(child.id().try_into().unwrap(), signal) }, 0);
    let status = child.wait().unwrap();
    assert!(journalled(desk).len() >= reported, "a result was reported before it was saved");
    assert!(matches!((status.code(), status.signal()), (Some(0 | 130), _) | (_, Some(libc::SIGKILL))), "{status}");
    !status.success()
}

/// Kills runs at random moments until `kills` have been hit. One that gets to its end is checked and begun again.
fn kill_at_random(tasks: usize, kills: usize) {
    let (desk, mut random) = (desk_with(tasks), ChaCha8Rng::seed_from_u64(6));
    let mut hit = 0;
    while hit < kills {
        let before = journalled(&desk);
        let (results, delay) = (random.next_u32() % 3, random.next_u32() % 250_000);
        let was_running = stop(&desk, libc::SIGKILL, results as usize, Duration::from_micros(delay.into()));
        let after = journalled(&desk);
        assert_eq!(before.iter().find(|line| !after.contains(line)), None);
        hit += usize::from(was_running);
        if !was_running {
            assert_resumes(&desk);
            fs_err::remove_dir_all(desk.path("broken")).unwrap();
        }
    }
    assert_resumes(&desk);
}

#[test]
fn a_run_killed_at_random_moments_ends_as_an_unbroken_one() {
    kill_at_random(10, 6);
}

#[test]
#[ignore = "takes a minute"]
fn a_run_killed_fifty_times_ends_as_an_unbroken_one() {
    kill_at_random(150, 50);
}

#[test]
fn a_run_resumes_after_ctrl_c() {
    let desk = desk_with(5);
    stop(&desk, libc::SIGINT, 1, Duration::ZERO);
    assert_resumes(&desk);
}

#[test]
fn a_run_resumes_after_a_write_fails_midway() {
    let desk = desk_with(10);
    let size = |name: &str| fs_err::metadata(desk.path("whole").join(name)).unwrap().len();
    // Too small for inputs.json, and then for the journal alone.
    for limit in [1000, size(RESULTS) - 300] {
        let mut command = desk.command(&format!("{RUN} broken"));
        // SAFETY: both calls are safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
                libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: limit, rlim_max: limit });
                Ok(())
            })
        };
        assert_has(&finish(&mut command, 1).stderr, "error: writing broken/logs/run_evaluation/r/");
    }
    assert!(!desk.read(&format!("broken/{RESULTS}")).ends_with('\n'), "the journal's last line is not torn");
    assert_resumes(&desk);
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_resumes_after_the_disk_was_full() {
    struct Mounted<'a>(&'a Path);
    impl Drop for Mounted<'_> {
        fn drop(&mut self) {
            Command::new("umount").arg(self.0).status().unwrap();
        }
    }

    let desk = desk_with(5);
    let disk = desk.path("broken");
    fs_err::create_dir(&disk).unwrap();
    let mount = |options: &str| {
        let output = Command::new("mount").args(["-t", "tmpfs", "-o", options, "tmpfs"]).arg(&disk).output();
        output.is_ok_and(|output| output.status.success())
    };
    if !mount("size=8k") {
        return testing::skip("mounting a small disk is not allowed here");
    }
    let _mounted = Mounted(&disk);
    for size in ["8k", "20k", "48k"] {
        assert!(mount(&format!("remount,size={size}")));
        let Ran { stdout, stderr, .. } = desk.run(&format!("{RUN} broken"), 1);
        assert_has(&(stdout + &stderr), "No space left on device");
    }
    assert!(mount("remount,size=4m"));
    assert_resumes(&desk);
}
