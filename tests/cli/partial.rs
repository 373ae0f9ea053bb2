//! Runs that answer only a few of their dataset's tasks.

use crate::{Desk, TASK, assert_has};

#[test]
fn a_partial_run_is_shown_and_compared_on_what_it_answers() {
    let desk = Desk::new();
    desk.predict("m", &desk.gold());
    assert_has(&desk.run("run sample -p p.jsonl --run-id part", 0).stdout, "--answered leaves out");
    desk.run("run sample --gold --run-id whole", 0);
    for format in ["terminal", "html"] {
        let report = desk.run(&format!("report part --format {format}"), 0).stdout;
        ["1 of 1", "4 with none are left out"].iter().for_each(|part| assert_has(&report, part));
    }
    for part in ["part", "m.part.json"] {
        let compared = desk.run(&format!("compare {part} whole"), 0).stdout;
        ["Ranking, on the 1 task", "same verdicts", "up to 4 tasks"]
            .iter()
            .for_each(|part| assert_has(&compared, part));
    }
    assert_has(&desk.run("compare whole gold.whole.json", 0).stdout, "Leaderboard, on the 5 tasks");
}

#[test]
fn answered_and_a_file_of_ids_choose_a_subset() {
    let desk = Desk::new();
    desk.predict("m", &desk.gold());
    desk.write("ids.txt", &format!("\u{feff}# Mine\r\n\r\n {TASK}\r\n"));
    for filter in ["--answered", "-i @ids.txt"] {
        let summary = desk.run(&format!("run sample -p p.jsonl {filter}"), 0).stdout;
        assert_has(&summary, "Resolved 1 of 1 answer (100.0%).\nThis is a subset");
    }
    desk.write("ids.txt", "\n");
    assert_has(&desk.run("list sample -i @ids.txt", 2).stderr, "ids.txt lists no task");
    assert_has(&desk.run("list sample -i @absent", 2).stderr, "absent");
    assert_has(&desk.run("list sample --answered", 2).stderr, "add -p FILE");
}
