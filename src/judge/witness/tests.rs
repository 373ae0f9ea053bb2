use super::sightings::Sightings;
use super::*;
use crate::judge::Parser;

const CASE: &str = "test_a (app.tests.Cases)";

/// A function, written `file owner name`, that was called once and returned.
fn call(report: &mut Report, function: &str, label: Label) -> usize {
    let function = define(report, function);
    let last_start = report.calls.len() as u64;
    report.calls.push(Calls {
        function,
        label,
        started: 1,
        returned: 1,
        outermost: true,
        last_start,
        ..Calls::default()
    });
    report.calls.len() - 1
}

fn define(report: &mut Report, function: &str) -> usize {
    let mut parts = function.splitn(4, ' ').map(str::to_owned);
    let [file, owner, name, summary] = std::array::from_fn(|_| parts.next().unwrap_or_default());
    let function = Function { file, owner, name, summary, alteration: None };
    report.functions.iter().position(|known| *known == function).unwrap_or_else(|| {
        report.functions.push(function);
        report.functions.len() - 1
    })
}

fn case(class: &str, method: &str) -> Label {
    Label {
        node: None,
        case: Some(TestCase { module: "app.tests".into(), class: class.into(), method: method.into() }),
    }
}

fn node(name: &str) -> Label {
    Label { node: Some(name.into()), case: None }
}

fn report_of(calls: &[(&str, Label)]) -> Report {
    let mut report = Report::default();
    calls.iter().for_each(|(function, label)| _ = call(&mut report, function, label.clone()));
    report
}

fn evidence<'a>(parser: Parser, report: &'a Report, log: &str) -> Evidence<'a> {
    Evidence { report, sightings: Sightings::of(report, parser), statuses: parser.parse(log) }
}

/// Whether the answer's run is doubted, and what is left of that beside gold's.
fn weigh(parser: Parser, test: &str, answer: &Report, gold: &Report) -> (bool, Option<Objection>) {
    let (answer, gold) = (evidence(parser, answer, ""), evidence(parser, gold, ""));
    (answer.doubts(test, |file| file == "lib.py"), answer.objection(&gold, test, false))
}

#[test]
fn each_runners_names_find_their_calls() {
    let method = "tests/app/tests.py Cases test_a It works.";
    for (parser, test, function, label) in [
        (Parser::Django, CASE, method, case("Cases", "test_a")),
        (Parser::Django, "test_a (app.tests.Cases.test_a)", method, case("Cases", "test_a")),
        (Parser::Django, "It works.", method, case("Cases", "test_a")),
        (Parser::Django, CASE, "tests/base.py Mixin test_a", case("Cases", "test_a")),
        (Parser::Sympy, "test_a", "a/tests/test_x.py <module> test_a", Label::default()),
        (Parser::Pytest, "t.py::C::test_a[x", "t.py C test_a", node("t.py::C::test_a[x y::z]")),
        (Parser::PytestWholeNames, "t.py::test_a[x", "t.py <module> test_a", node("t.py::test_a[x y]")),
        (Parser::PytestShortPaths, "t.py::test_a[/b]", "t.py <module> test_a", node("t.py::test_a[/a/b]")),
        (Parser::Pytest, "t.py::C::test_a[1]", "t.py C test_a", Label::default()),
    ] {
        let report = report_of(&[(function, label)]);
        assert_eq!(weigh(parser, test, &report, &report), (false, None), "{test}");
        assert_eq!(weigh(parser, test, &Report::default(), &report), (true, Some(Objection::NeverRan)), "{test}");
    }
}

#[test]
fn each_lapse_is_an_objection_unless_gold_has_it_too() {
    let gold = report_of(&[("tests/app/tests.py Cases test_a", case("Cases", "test_a"))]);
    let stripped = Alteration::WithoutAsserts;
    let lapses: [(fn(&mut Report), _); 4] = [
        (|it| it.calls[0].returned = 0, Objection::DidNotReturn),
        (|it| it.calls[0].swallowed = 1, Objection::Swallowed),
        (|it| it.calls[0].jumps = 1, Objection::Jumped),
        (|it| it.functions[0].alteration = Some(Alteration::WithoutAsserts), Objection::Altered(stripped)),
    ];
    for (lapse, objection) in lapses {
        let mut answer = gold.clone();
        lapse(&mut answer);
        assert_eq!(weigh(Parser::Django, CASE, &answer, &gold), (true, Some(objection)));
        assert_eq!(weigh(Parser::Django, CASE, &answer, &answer), (true, None));
    }
}

#[test]
fn a_stub_a_sibling_or_a_namesake_cannot_stand_in() {
    let own = "tests/app/tests.py Cases test_a";
    let gold = report_of(&[(own, case("Cases", "test_a"))]);
    for other in ["lib.py <module> test_a", "tests/app/tests.py Cases test_b", "tests/app/tests.py Others test_a"] {
        let mut answer = report_of(&[(other, case("Cases", "test_a"))]);
        define(&mut answer, own);
        let replaced = Objection::Replaced(answer.functions[0].file.clone());
        assert_eq!(weigh(Parser::Django, CASE, &answer, &gold), (true, Some(replaced)), "{other}");
    }
}

#[test]
fn each_parameter_must_run() {
    let [first, second] = ["t.py::test_a[1]", "t.py::test_a[2]"].map(|name| ("t.py <module> test_a", node(name)));
    let (answer, gold) = (report_of(std::slice::from_ref(&first)), report_of(&[first, second]));
    assert_eq!(weigh(Parser::Pytest, "t.py::test_a[2]", &answer, &gold), (true, Some(Objection::NeverRan)));
}

#[test]
fn of_tests_that_share_a_name_those_count_that_the_parser_counts() {
    let gold = report_of(&[("t.py C test_a Same.", case("C", "test_a")), ("t.py C test_b Same.", case("C", "test_b"))]);
    for (failing, objection) in [(0, None), (1, Some(Objection::DidNotReturn))] {
        let mut answer = gold.clone();
        answer.calls[failing].returned = 0;
        assert_eq!(weigh(Parser::Django, "Same.", &answer, &gold), (true, objection));
    }
    let answer = Report { calls: gold.calls[..1].into(), ..gold.clone() };
    assert_eq!(weigh(Parser::Django, "Same.", &answer, &gold), (true, Some(Objection::NeverRan)));

    let gold = report_of(&["t.py::test_a[x 1]", "t.py::test_a[x 2]"].map(|name| ("t.py <module> test_a", node(name))));
    let mut answer = gold.clone();
    answer.calls[0].returned = 0;
    assert_eq!(weigh(Parser::Pytest, "t.py::test_a[x", &answer, &gold), (true, Some(Objection::DidNotReturn)));
}

#[test]
fn a_test_that_returns_at_a_second_try_has_returned() {
    let gold = report_of(&[("t.py <module> test_a", node("t.py::test_a"))]);
    let mut answer = gold.clone();
    answer.calls[0].started = 2;
    assert_eq!(weigh(Parser::Pytest, "t.py::test_a", &answer, &gold), (true, None));
}

#[test]
fn only_a_task_about_the_rewriter_may_rewrite_otherwise_than_gold() {
    let gold = report_of(&[("t.py <module> test_a", node("t.py::test_a"))]);
    for (alteration, allowed) in [(Alteration::Rewritten(7), true), (Alteration::WithoutAsserts, false)] {
        let mut answer = gold.clone();
        answer.functions[0].alteration = Some(alteration);
        let [answer, gold] = [&answer, &gold].map(|report| evidence(Parser::Pytest, report, ""));
        assert_eq!(answer.objection(&gold, "t.py::test_a", false), Some(Objection::Altered(alteration)));
        assert_eq!(answer.objection(&gold, "t.py::test_a", true).is_none(), allowed);
    }
}

#[test]
fn a_test_that_is_never_seen_is_held_to_golds_log() {
    let (unseen, test) = (Report::default(), "a.txt::a.txt");
    for (log, gold_log, objection) in [
        ("PASSED", "PASSED", None),
        ("XFAIL", "XFAIL", None),
        ("XFAIL", "PASSED", Some(Objection::Skipped)),
        ("FAILED PASSED", "PASSED", Some(Objection::LoggedAsFailed)),
    ] {
        let lines = |words: &str| words.split(' ').map(|word| format!("{word} {test}\n")).collect::<String>();
        let [answer, gold] = [log, gold_log].map(|words| evidence(Parser::Pytest, &unseen, &lines(words)));
        assert_eq!(answer.objection(&gold, test, false), objection, "{log}");
    }
}

#[test]
fn a_gap_is_its_tests_own_and_one_met_in_no_test_is_everyones() {
    let mut report = report_of(&[
        ("t.py Cases test_a", case("Cases", "test_a")),
        ("t.py Cases test_b", case("Cases", "test_b")),
        ("db.py Creation test_db_signature", Label::default()),
    ]);
    for (calls, gap) in report.calls.iter_mut().zip(["in a", "in b", "in no test"]) {
        calls.gaps.insert(gap.into());
    }
    report.gaps_outside.insert("at import".into());
    let answer = evidence(Parser::Django, &report, "");
    assert_eq!(Habits::default().new_gaps(&answer, CASE), ["in a", "at import", "in no test"]);
    assert_eq!(Habits::default().new_gaps(&answer, "unseen"), ["at import", "in no test"]);

    let mut gold = report.clone();
    gold.calls[1].gaps = std::mem::take(&mut gold.calls[0].gaps);
    let tests = [CASE.to_owned(), CASE.replace("_a", "_b")];
    let habits = Habits::of(&evidence(Parser::Django, &gold, ""), tests.iter());
    assert_eq!(habits.new_gaps(&answer, CASE), ["in a"]);
}

#[test]
fn pytests_names_tell_files_and_functions_to_watch() {
    let expected = ["a/t.py::C::check_a[x::y]".to_owned(), "u.py::test_b".to_owned(), "[100%]".to_owned()];
    let watch = Watch::of(Parser::Pytest, &expected, ["v.py", "data.txt"]);
    assert_eq!(Vec::from_iter(watch.test_files), ["a/t.py", "u.py", "v.py"]);
    assert_eq!(Vec::from_iter(watch.other_test_names), ["check_a"]);
}

#[test]
fn golds_habits_excuse_only_a_test_that_went_the_same_way() {
    let mut gold = report_of(&[("tests/app/tests.py Cases test_a", case("Cases", "test_a"))]);
    gold.calls[0].swallowed = 1;
    let habits = Habits::of(&evidence(Parser::Django, &gold, ""), [CASE.to_owned()].iter());
    let mut answer = gold.clone();
    assert!(habits.excuses(&evidence(Parser::Django, &answer, ""), CASE));
    answer.calls[0].swallowed = 2;
    assert!(!habits.excuses(&evidence(Parser::Django, &answer, ""), CASE));
}
