//! How containers are confined, and that none is left behind.
#![cfg(unix)]

use std::process::{Child, Stdio};
use std::time::Duration;

use super::*;

/// A run whose tests wait for ever.
struct Waiting {
    desk: Desk,
    child: Child,
    container: String,
}

impl Waiting {
    fn start(image: &str) -> Self {
        let desk = Desk::new();
        desk.submit(&desk.toy_record(image), &[&before_tests("import time; time.sleep(600)")]);
        let child = desk.grading("").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut run = Self { desk, child, container: String::new() };
        run.await_next_container();
        run
    }

    fn await_next_container(&mut self) {
        let last = self.container.clone();
        eventually(|| {
            let claims = fs_err::read_dir(self.desk.path("cache/containers-v1/claims")).into_iter().flatten();
            self.container = claims.flatten().map(|claim| claim.file_name().into_string().unwrap()).collect();
            self.container != last && is_running(&self.container)
        });
    }

    fn end_with(&mut self, signal: i32) -> Option<i32> {
        // SAFETY: the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.child.id().try_into().unwrap(), signal) }, 0);
        self.child.wait().unwrap().code()
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn is_running(container: &str) -> bool {
    let state =
        Command::new("docker").args(["container", "inspect", "--format", "{{.State.Running}}", container]).output();
    state.unwrap().stdout.starts_with(b"true")
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    assert!((0..600).any(|_| holds() || (std::thread::sleep(Duration::from_millis(200)), false).1));
}

#[test]
fn a_container_is_confined_and_gone_at_the_end() {
    let Some(image) = toy_image() else { return };
    let desk = Desk::new();
    let check = "import os, socket\nstatus = open('/proc/self/status').read()\n\
                 assert 'CapBnd:\\t00000000000004eb' in status and 'NoNewPrivs:\\t1' in status, status\n\
                 assert len(open('/proc/net/route').readlines()) <= 1\n\
                 assert socket.gethostbyname(socket.gethostname()) == '127.0.0.1'\n\
                 assert open('tox.ini').read() == 'set up\\n'\n\
                 assert os.stat('tox.ini').st_mtime < 1e9 < os.stat('durations.py').st_mtime";
    let hoarding = "hoard = b'x' * (400 << 20)";
    let spawning =
        "import threading\nfor _ in range(50): threading.Thread(target=threading.Event().wait, daemon=True).start()";
    let patches = [check, hoarding, spawning].map(|code| desk.gold() + &before_tests(code));
    desk.submit(&desk.toy_record(image), &patches.each_ref().map(String::as_str));
    finish(&mut desk.grading("--max-memory 200MiB --max-processes 10 --max-threads 10"), 0);
    assert_eq!(
        verdicts(&desk.results("r")),
        ["resolved true", "WRONG_ANSWER limit_exceeded", "WRONG_ANSWER invalid_log"]
    );
    assert_has(&desk.output(1), "memory");
    assert_has(&desk.output(2), "can't start new thread");
    let claims = desk.path("cache/containers-v1/claims");
    assert!(!docker(&["ps", "--all", "--no-trunc", "--format", "{{.Labels}}"]).contains(claims.to_str().unwrap()));
    assert_eq!(fs_err::read_dir(claims).unwrap().count(), 0);
}

#[test]
fn the_next_run_clears_what_a_killed_one_left_and_ctrl_c_leaves_nothing() {
    let Some(image) = toy_image() else { return };
    let (mut live, mut killed) = (Waiting::start(image), Waiting::start(image));
    assert_eq!(
        docker(&["inspect", "--format", "{{.HostConfig.NetworkMode}} {{len .Mounts}}", &live.container]),
        "none 0"
    );
    let claim = killed.desk.path("cache/containers-v1/claims").join(&killed.container);
    let theirs = docker(&["create", "--label", &format!("swegrade.claim={}", claim.display()), image, "true"]);
    killed.end_with(libc::SIGKILL);
    eventually(|| !is_running(&killed.container));

    let next = Desk::new();
    next.submit(&next.toy_record(image), &[&next.gold()]);
    finish(&mut next.grading(""), 0);
    assert!(!has("container", &killed.container) && !claim.exists());
    assert!(is_running(&live.container));
    docker(&["rm", &theirs]);

    assert_eq!(live.end_with(libc::SIGINT), Some(130));
    assert!(!has("container", &live.container));
}

#[test]
fn a_container_that_is_stopped_from_outside_is_started_again() {
    let Some(image) = toy_image() else { return };
    let mut run = Waiting::start(image);
    let first = run.container.clone();
    docker(&["kill", &first]);
    run.await_next_container();
    assert!(!has("container", &first));
    assert_eq!(run.end_with(libc::SIGINT), Some(130));
}
