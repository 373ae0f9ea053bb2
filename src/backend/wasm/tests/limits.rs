//! Each limit stops what would go on without end, by name, and keeps the log so far.

use super::endings::{after_beginning, ending_of};
use super::*;
use crate::base::limits::refusal;

fn limit_passed(limits: Limits, source: &str) -> String {
    let mut job = after_beginning(&format!("import multiprocessing, socket\n{source}"));
    job.setup.limits = limits;
    match ending_of(&job) {
        Ending::Limit(name) => name,
        other => panic!("{source}: {other:?}"),
    }
}

const PROCESSES: &str = "while True: multiprocessing.Process(target=time.sleep, args=(999,)).start()";
const THREADS: &str = "while True: threading.Thread(target=time.sleep, args=(999,)).start()";

#[test]
fn the_default_limits_are_named() {
    let passed = |source: &str| limit_passed(Limits::default(), source);
    assert_eq!(passed("while True: os.write(1, bytes(1 << 20))"), "64 MiB of output");
    assert_eq!(passed(&format!("threading.stack_size(1 << 17)\n{THREADS}")), "1,024 threads");
    // Each child inherits its elders' pipes, which would meet the limit on descriptors at about the same time.
    assert_eq!(limit_passed(Limits { descriptors: u32::MAX, ..Limits::default() }, PROCESSES), "128 processes");
}

#[test]
fn counts_and_output_can_be_limited_further() {
    let limits = Limits { output: 1000, threads: 8, processes: 3, descriptors: 200, ..Limits::default() };
    assert_eq!(limit_passed(limits, "while True: print('more')"), "1,000 bytes of output");
    assert_eq!(limit_passed(limits, THREADS), "8 threads");
    assert_eq!(limit_passed(limits, PROCESSES), "3 processes");
    for hoard in [
        "while True: os.pipe()",
        "server = socket.create_server(('localhost', 80))\nwhile True: socket.create_connection(('localhost', 80))",
        "ours, theirs = socket.socketpair()\nwhile True: socket.send_fds(ours, [b'.'], [0])",
    ] {
        assert_eq!(limit_passed(limits, hoard), "200 descriptors");
    }
}

#[test]
fn memory_is_counted_over_all_processes_and_the_kernels_buffers() {
    let limits = Limits { memory: 64 << 20, ..Limits::default() };
    for hoard in [
        "kept = []\nwhile True: kept.append(bytes(1 << 20))",
        "import mmap\nkept = []\nwhile True: kept.append(mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE))",
        "while True: subprocess.Popen([sys.executable, '-c', 'input()'], stdin=os.pipe()[0])",
        "kept = []\nwhile True: kept.append(socket.socketpair())",
        PROCESSES,
        THREADS,
    ] {
        assert_eq!(limit_passed(limits, hoard), "64 MiB of memory", "{hoard}");
    }
    let mut one_at_a_time =
        after_beginning("for _ in range(5): subprocess.run([sys.executable, '-c', ''], check=True)");
    one_at_a_time.setup.limits = limits;
    assert_eq!(ending_of(&one_at_a_time), Ending::Exited(0));
}

#[test]
fn files_count_by_their_content_and_their_names() {
    let limits = Limits { disk: 1 << 20, ..Limits::default() };
    for hoard in [
        "open(name, 'wb').write(bytes(100_000))",
        "os.mkdir(name)",
        "os.link('main.py', name)",
        "os.symlink('x' * 4000, name)",
        "os.close(os.open('.', os.O_TMPFILE | os.O_WRONLY))",
    ] {
        assert_eq!(limit_passed(limits, &format!("for name in map(str, range(3000)): {hoard}")), "1 MiB of files");
    }
    let mut rewriting = after_beginning("for _ in range(50): open('one', 'wb').write(bytes(100_000))");
    rewriting.setup.limits = limits;
    assert_eq!(ending_of(&rewriting), Ending::Exited(0));
}

#[test]
fn what_one_process_is_refused_is_recorded_as_a_stated_limit() {
    let refused = |source| {
        let mut job = after_beginning(source);
        job.setup.limits.disk = 1 << 20;
        let finished = run(&job);
        assert_eq!(finished.ending, Ending::Exited(1), "{}", finished.output);
        let mut names = Vec::from_iter(finished.gaps.iter().map(|gap| refusal::stated_limit(gap).expect(gap)));
        names.dedup();
        names.concat()
    };
    for request in ["[0] * (1 << 29)", "bytearray(2_140_000_000)"] {
        assert_eq!(refused(request), "2 GiB of memory in one process");
    }
    assert!(refused("file = open('one', 'w')\nwhile True: file.write('more' * 99)").contains("one file"));
    assert_eq!(refused("while True: os.dup(0)"), "the descriptors of one process");
}
