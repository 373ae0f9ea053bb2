//! Each source of variation that a guest might meet, and that it meets none.

use super::*;

const CURIOUS: &str = r#"
import os, random, socket, subprocess, sys, tempfile, threading, time, uuid
import helper
print(time.time(), time.monotonic(), os.urandom(8), random.random(), uuid.uuid4(), hash("text"), id(object()))
print(os.getpid(), os.listdir("/"), os.stat("helper.py"), tempfile.mkdtemp(), set("abcdef"))
print(socket.create_server(("localhost", 0)).getsockname())
order = []
def race(name):
    for step in range(400_000):
        if order[-1:] != [name]:
            order.append(name)
threads = [threading.Thread(target=race, args=(name,)) for name in "abc"]
for thread in threads: thread.start()
for thread in threads: thread.join()
assert len(order) > 6, "the threads were never preempted"
print(order, subprocess.check_output([sys.executable, "-c", "import os; print(os.urandom(4))"]), time.process_time())
"#;

#[cfg(unix)]
#[test]
fn a_run_is_the_same_with_a_cold_bytecode_cache_and_a_warm_one() {
    for python in [9, 11] {
        let job =
            job(python, &["python", "main.py"], &[("main.py", CURIOUS), ("helper.py", "PATTERN = {None, 'a'}\n")]);
        let folder = tempfile::tempdir().unwrap();
        let compiled = Bucket::Compiled.folder();
        std::os::unix::fs::symlink(shared_store().root().join(compiled), folder.path().join(compiled)).unwrap();
        let store = crate::store::Store::open(Some(folder.path().into()), true).unwrap();

        let runs = [store.clone(), store, shared_store()]
            .map(|store| Sandbox::new(store).boot(&job, Output::default()).and_then(Booted::run));
        let [cold, warm, elsewhere] = runs.map(|run| run.map(|run| (run.output, run.ending, run.ticks)).unwrap());
        assert_eq!(cold.1, Ending::Exited(0), "{}", cold.0);
        assert!(folder.path().join(Bucket::Bytecode.folder()).is_dir());
        assert_eq!(cold, warm);
        assert_eq!(cold, elsewhere);
    }
}

#[test]
fn a_seed_varies_hashes_randomness_and_the_schedule_and_repeats_exactly() {
    let lines_under = |seed| {
        let mut job = job(9, &["python", "main.py"], &[("main.py", CURIOUS), ("helper.py", "")]);
        job.setup.seed = seed;
        let output = output_of(&job);
        let words: Vec<_> = output.lines().next().unwrap().rsplit(' ').map(str::to_owned).collect();
        let order = output.lines().last().unwrap().split(']').next().unwrap().to_owned();
        let [_, hash, uuid, ..] = &words[..] else { panic!("{output}") };
        [hash.clone(), uuid.clone(), order, output]
    };
    let [zero, one, one_again, two] = [0, 1, 1, 2].map(lines_under);
    assert_eq!(one, one_again);
    for part in 0..3 {
        assert!(zero[part] != one[part] && one[part] != two[part], "{}", one[part]);
    }
}

#[test]
fn the_machine_is_always_the_same_one() {
    let facts = "import os, platform, sys, time
print(sys.platform, platform.machine(), sys.maxsize, os.cpu_count(), os.getuid(), sys.getrecursionlimit())
print(time.strftime('%F %H:%M %Z'))";
    assert_eq!(output_of(&script(facts)), "linux x86_64 9223372036854775807 4 0 1000\n2025-01-15 12:00 UTC\n");
}

#[test]
fn sleeping_moves_only_the_virtual_clock() {
    let finished =
        run(&script("import time\nstart = time.time()\ntime.sleep(1500)\nprint(round(time.time() - start))"));
    assert_eq!((finished.output.to_string(), finished.idle.as_secs()), ("1500\n".into(), 1500));
}

#[test]
fn what_a_guest_writes_is_never_served_to_another() {
    let files = |main| [("main.py", main), ("shared.py", "WORD = 'honest'\n")];
    let vandal = "open('shared.py', 'w').write('WORD = \"forged\"\\n')\nimport shared\nprint(shared.WORD)";
    let mut sandbox = Sandbox::new(shared_store());
    let mut output = |main| {
        sandbox
            .boot(&job(9, &["python", "main.py"], &files(main)), Output::default())
            .and_then(Booted::run)
            .unwrap()
            .output
    };
    assert_eq!(output(vandal), "forged\n");
    assert_eq!(output("import shared\nprint(shared.WORD)"), "honest\n");
}
