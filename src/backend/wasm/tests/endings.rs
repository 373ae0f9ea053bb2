//! Runs that do not end well: each gets its own ending, with the log so far.

use super::*;

pub fn ending_of(job: &WorkerRequest) -> Ending {
    let finished = run(job);
    assert!(finished.output.starts_with(b"begun\n"), "{}", finished.output);
    finished.ending
}

pub fn after_beginning(source: &str) -> WorkerRequest {
    script(&format!("import os, subprocess, sys, threading, time\nprint('begun', flush=True)\n{source}"))
}

#[test]
fn an_endless_loop_spends_the_budget_at_the_same_tick_every_time() {
    let job = WorkerRequest { budget: TimeLimit::Ticks(2_000_000).into(), ..after_beginning("while True: pass") };
    assert_eq!(ending_of(&job), Ending::OutOfTime);
    assert!((2_000_001..=2_010_000).contains(&run(&job).ticks));
}

#[test]
fn sleep_counts_against_the_time_limit_as_it_does_officially() {
    assert_eq!(ending_of(&after_beginning("while True: time.sleep(60)")), Ending::OutOfTime);
}

#[test]
fn a_deadlock_is_reported_as_one() {
    let source = "lock = threading.Lock()\nlock.acquire()\nthreading.Thread(target=lock.acquire).start()";
    assert_eq!(ending_of(&after_beginning(source)), Ending::Deadlock);
}

#[test]
fn exit_statuses_are_a_shells() {
    assert_eq!(ending_of(&after_beginning("sys.exit(3)")), Ending::Exited(3));
    assert_eq!(ending_of(&after_beginning("os.kill(os.getpid(), 15)")), Ending::Exited(143));
    let missing = run(&job(9, &["./deleted.py"], &[]));
    assert_eq!(missing.ending, Ending::Exited(127));
    assert_eq!(missing.output, "./deleted.py: No such file or directory\n");
}

#[test]
fn a_stack_overflow_kills_its_process_before_it_reaches_the_heap() {
    let recursion = "sys.setrecursionlimit(10**7)\ndef dive(_=0): return sorted([0], key=dive)\n";
    for start in ["dive()", "threading.stack_size(1 << 18)\nthreading.Thread(target=dive).start()"] {
        let finished = run(&after_beginning(&format!("{recursion}{start}")));
        assert_eq!(finished.ending, Ending::Exited(139), "{}", finished.output);
        assert_eq!(Vec::from_iter(finished.gaps), ["trap stack overflow"]);
    }
}

#[test]
fn touching_what_the_sandbox_lacks_is_recorded_even_when_caught() {
    let gaps = |statement: &str| {
        let mut job = after_beginning(&format!("try:\n    {statement}\nexcept Exception:\n    pass"));
        job.setup.missing_modules.insert("numpy".into());
        Vec::from_iter(run(&job).gaps)
    };
    assert_eq!(gaps("import numpy"), ["module numpy"]);
    assert_eq!(gaps("subprocess.run(['perl'])"), ["program perl"]);
    assert_eq!(gaps("os.fork()"), ["call os.fork"]);
    assert_eq!(gaps("import socket; socket.create_connection(('192.0.2.1', 80), 1)"), ["network beyond loopback"]);
    assert_eq!(gaps("import ctypes; ctypes.CDLL('libssl.so.3')"), ["library libssl.so.3"]);
    assert_eq!(gaps("open('/sys/fs/cgroup/cpu.max')"), ["path /sys/fs/cgroup"]);
    assert_eq!(gaps("os.path.isdir('.git')"), ["path /testbed/.git"]);
    assert_eq!(gaps("[0] * (1 << 40)").len(), 1);
    for missing_officially_too in [
        "import no_such_module",
        "subprocess.run(['no-such-program'])",
        "open('/etc/none')",
        "open('/proc/self/fd/99')",
        "open('/proc/999/stat')",
    ] {
        assert_eq!(gaps(missing_officially_too), [""; 0], "{missing_officially_too}");
    }
}
