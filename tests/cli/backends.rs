//! What must hold on every backend. Each test is written once, and run on wasm and in a container.

use super::containers::{adding, before_tests, toy_image};
use super::*;

struct Bed {
    desk: Desk,
    backend: &'static str,
    record: Value,
    gold: String,
}

impl Bed {
    fn new(backend: &'static str, image: &str) -> Self {
        let desk = Desk::new();
        Self { record: desk.toy_record(image), gold: desk.gold(), desk, backend }
    }

    /// Each patch's tag and reason.
    #[track_caller]
    fn grade(&self, patches: &[&str], options: &str) -> Vec<String> {
        let Self { desk, backend, record, .. } = self;
        desk.submit(record, patches);
        let line = format!("run tasks.jsonl -p p.jsonl --run-id r --backend {backend} {options}");
        let mut command =
            if *backend == "oci" { desk.with_engine(&(line + " --offline")) } else { desk.command(&line) };
        finish(command.env("HOST_SECRET", "1"), 0);
        let results = desk.results("r");
        for result in &results {
            assert_eq!((&result["backend"], result["digest"].is_string()), (&json!(backend), *backend == "wasm"));
        }
        verdicts(&results)
    }
}

macro_rules! on_each_backend {
    ($(fn $name:ident($bed:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn check($bed: Bed) $body

            #[test]
            fn wasm() {
                check(Bed::new("wasm", "unused"));
            }

            #[test]
            fn oci() {
                let Some(image) = toy_image() else { return };
                check(Bed::new("oci", image));
            }
        }
    )*};
}

on_each_backend! {
    fn right_and_wrong_answers_are_told_apart(bed) {
        let breaking = bed.gold.replace("+SECONDS = {\"d\": 86400, \"h\": 3600", "+SECONDS = {\"d\": 86400, \"h\": 36");
        let exiting = bed.gold.clone() + &before_tests("import atexit, os; atexit.register(os._exit, 3)");
        assert_eq!(
            bed.grade(&[&bed.gold, &running("pass"), &breaking, &running("def ("), &exiting], ""),
            [
                "resolved true",
                "WRONG_ANSWER not_fixed",
                "WRONG_ANSWER broke_passing_tests",
                "WRONG_ANSWER invalid_log",
                "WRONG_ANSWER invalid_log",
            ]
        );
    }

    fn the_tests_see_new_moved_and_executable_files_and_links(bed) {
        let long = format!("{}/it's.txt", "d".repeat(120));
        let check = format!(
            "import os\nfrom old import parse\n\
             assert os.stat('run').st_mode & 0o111 and not os.stat('old.py').st_mode & 0o111\n\
             assert os.readlink('link') == 'run' and open({long:?}).read() == 'far\\n'\n\
             assert os.path.isdir('durations.py')"
        );
        let module = "from old import *\nSECONDS['d'] = 86400\nSECONDS['h'] = SECONDS.pop('h')\n\
                      for unit in 'ms':\n    SECONDS[unit] = SECONDS.pop(unit)\n";
        let moving = "diff --git a/durations.py b/old.py\nsimilarity index 100%\nrename from durations.py\nrename to old.py\n";
        let common = [moving, &adding("durations/__init__.py", "100644", module)].concat();
        let rich = [
            common.clone(),
            adding("durations.py/now-a-folder", "100644", "x\n"),
            adding("run", "100755", "#!/bin/sh\n"),
            adding("link", "120000", "run"),
            adding(&long, "100644", "far\n"),
            before_tests(&check),
        ];
        let gone = common + &before_tests("import os\nassert not os.path.lexists('durations.py')");
        assert_eq!(bed.grade(&[&rich.concat(), &gone], ""), ["resolved true"; 2]);
    }

    fn an_answer_cannot_replace_the_tests(bed) {
        let own_test = bed.record["test_patch"].as_str().unwrap().replace("self.assertEqual(parse(\"2d\"), 172800)", "pass");
        let with_fix = bed.gold.clone() + &own_test.replace("pass", "self.fail()");
        assert_eq!(bed.grade(&[&own_test, &with_fix], ""), ["WRONG_ANSWER not_fixed", "resolved true"]);
    }

    fn input_is_empty_the_host_is_hidden_and_odd_output_is_harmless(bed) {
        let check = "import os, signal, sys\nassert sys.stdin.read() == '' and 'HOST_SECRET' not in os.environ\n\
                     assert signal.getsignal(signal.SIGINT) is signal.default_int_handler\n\
                     os.write(1, b'one\\xe2\\n'); os.write(2, b'two\\n'); os.write(1, b'three\\n')";
        assert_eq!(bed.grade(&[&(bed.gold.clone() + &before_tests(check))], ""), ["resolved true"]);
        assert_has(&bed.desk.output(0), "one\u{fffd}\ntwo\nthree\n");
    }

    fn a_hang_that_ignores_signals_is_stopped_with_its_partial_log(bed) {
        let hang = "import signal\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\nprint('began', flush=True)\nwhile True: pass";
        let seconds = if bed.backend == "wasm" { 1 } else { 8 };
        assert_eq!(bed.grade(&[&before_tests(hang)], &format!("--timeout {seconds}")), ["WRONG_ANSWER timeout"]);
        assert_has(&bed.desk.output(0), "began\n");
        assert_has(&bed.desk.output(0), &format!("Timeout error: {seconds} seconds exceeded."));
    }

    fn endless_output_is_stopped(bed) {
        let flood = before_tests("import os\nwhile True: os.write(1, b'x' * 65536)");
        assert_eq!(bed.grade(&[&flood], "--max-output 1MiB"), ["WRONG_ANSWER limit_exceeded"]);
        assert!(bed.desk.output(0).len() < 2 << 20);
    }
}
