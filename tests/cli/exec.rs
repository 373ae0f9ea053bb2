//! `swegrade exec`.

use super::*;

#[track_caller]
fn exec(desk: &Desk, rest: &str, input: &str, status: i32) -> Ran {
    desk.write("input", input);
    let stdin = fs_err::File::open(desk.path("input")).unwrap().into_file();
    finish(desk.command(&format!("exec sample -i {TASK} {rest}")).stdin(stdin), status)
}

#[test]
fn a_command_has_its_own_streams_and_status_and_sees_the_patch() {
    let desk = Desk::new();
    desk.write("fix.diff", &running("WORD = 'patched'"));
    let script = "import durations, sys; print(durations.WORD); print('aside', file=sys.stderr); sys.exit(7)";
    let ran = exec(&desk, "-p fix.diff -- python -", script, 7);
    assert_eq!([ran.stdout, ran.stderr], ["patched\n", "aside\n"]);
    assert_has(&exec(&desk, "-- python -", script, 1).stderr, "no attribute 'WORD'");
    assert_has(&exec(&desk, "-- no-such-program", "", 127).stderr, "No such file");
}

#[test]
fn pdb_reads_its_commands_from_stdin() {
    let ran = exec(&Desk::new(), "-- python -c 'x = 6; breakpoint()\nprint(x)'", "p x * 7\n!x = 8\nc\n", 0);
    assert!(ran.stdout.contains("(Pdb) 42\n") && ran.stdout.ends_with("8\n"), "{ran:?}");
}

#[test]
fn one_test_runs_under_the_tasks_own_runner() {
    let desk = Desk::new();
    let said = |ran: Ran| ran.stdout + &ran.stderr;
    assert_has(&said(exec(&desk, "--test test_days", "", 1)), "Ran 1 test");
    assert_has(&said(exec(&desk, "--gold --test test_days", "", 0)), "Ran 1 test");
    assert!(!said(exec(&desk, "--gold", "", 0)).contains("Ran 1 test"));
    assert_has(&exec(&desk, "--test test_nothing", "", 2).stderr, "expects no test");
    desk.write("bad.diff", "--- a/none.py\n+++ b/none.py\n@@ -1 +1 @@\n-a\n+b\n");
    assert_has(&exec(&desk, "-p bad.diff", "", 2).stderr, "does not apply");
}
