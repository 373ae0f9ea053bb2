use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::*;
use crate::backend::Nowhere;
use crate::base::decode::read_text;
use crate::dev::{self, shared_data, shared_store};
use crate::task::{Fault, Options, Reason, TimeLimit};

fn load_text(text: &str) -> Result<Vec<Task>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs_err::write(file.path(), text).unwrap();
    dev::tasks(file.path())
}

fn by_id(tasks: &[Task]) -> BTreeMap<&str, &Task> {
    tasks.iter().map(|task| (task.instance_id.as_str(), task)).collect()
}

fn outcome(rules: &dyn Rules, resolved: bool) -> Outcome {
    let (instance_id, repo) = (rules.task().instance_id.clone(), rules.task().repo.clone());
    let mut outcome = Outcome { instance_id, repo, facts: rules.facts(), ..Outcome::default() };
    outcome.conclude((!resolved).then(|| Fault::new(Reason::NotFixed, "")));
    outcome
}

/// What is wrong with an answer to a task that runs nothing.
async fn fault_of(rules: &dyn Rules, answer: &str) -> Option<Reason> {
    let terms = Options::default().terms(TimeLimit::OFFICIAL);
    let at = Venue { store: &shared_store(), on: &Nowhere::default(), terms };
    let tested =
        async { rules.test(&rules.apply(answer.as_bytes(), false, at, &mut Trail::default()).await?, at).await };
    tested.await.err().map(|fault| fault.reason)
}

#[test]
fn all_of_pros_records_load_and_the_raw_rows_agree_with_them() {
    let (Some(all), Some(raw)) = (shared_data("pro/instances.jsonl.gz"), shared_data("pro/raw_sample_100.jsonl.gz"))
    else {
        return;
    };
    let (dataset, raw) = (dev::dataset(&all).unwrap(), dev::tasks(&raw).unwrap());
    let all: Vec<_> = dataset.tasks().cloned().collect();
    assert_eq!((all.len(), raw.len()), (731, 100));
    let outcomes: Vec<_> = dataset.rules.iter().map(|rules| outcome(&**rules, false)).collect();
    let languages = Breakdown::of(&outcomes, &[""; 0], &Catalogue::default()).unwrap().by_language;
    let languages: Vec<_> = languages.iter().map(|(name, count)| (name.as_str(), count.all)).collect();
    assert_eq!(languages, [("go", 280), ("js", 165), ("python", 266), ("ts", 20)]);

    let has_its_own_tag = |task: &&Task| {
        let by_rule = pro::record::image_tag(&task.repo, &task.instance_id);
        task.image != Some(format!("jefzda/sweap-images:{by_rule}"))
    };
    assert_eq!(all.iter().filter(has_its_own_tag).count(), 1);

    let all = by_id(&all);
    let as_set = |names: &crate::task::TestNames| BTreeSet::from_iter(names.iter().cloned());
    for task in &raw {
        let later = all[task.instance_id.as_str()];
        assert_eq!(as_set(&task.fail_to_pass), as_set(&later.fail_to_pass), "{}", task.instance_id);
        assert!(as_set(&task.pass_to_pass).is_superset(&as_set(&later.pass_to_pass)), "{}", task.instance_id);
        assert!(task.problem_statement.contains("\n\nRequirements:\n"), "{}", task.instance_id);
        assert!(!task.problem_statement.starts_with("\"#"), "{}", task.instance_id);
    }
}

#[test]
fn the_recorded_run_gets_its_recorded_verdict() {
    let (Some(all), Some(run)) = (shared_data("pro/instances.jsonl.gz"), shared_data("pro/graded_run_example.json.gz"))
    else {
        return;
    };
    let (all, run): (_, Value) = (dev::tasks(&all).unwrap(), serde_json::from_str(&read_text(&run).unwrap()).unwrap());
    let task = by_id(&all)[run["instance_id"].as_str().unwrap()];
    let verdict = pro::container::rule(task, &run["output"].to_string());
    assert!(verdict.valid_log && run["resolved"] == verdict.resolved);
    let failed = verdict.fail_to_pass.failure.len() + verdict.pass_to_pass.failure.len();
    assert_eq!((failed, task.fail_to_pass.len() + task.pass_to_pass.len()), (14, 247));
}

#[test]
fn pros_rule_wants_a_pass_under_the_exact_name() {
    let task = Task { fail_to_pass: ["a[x"].into(), pass_to_pass: ["b"].into(), ..Task::default() };
    let resolves = |tests: &[(&str, &str)]| {
        let tests: Vec<_> = tests.iter().map(|(name, status)| json!({ "name": name, "status": status })).collect();
        pro::container::rule(&task, &json!({ "tests": tests }).to_string()).resolved
    };
    assert!(resolves(&[("a[x", "PASSED"), ("b", "PASSED"), ("b", "FAILED"), ("c", "FAILED")]));
    assert!(!resolves(&[("a[x", "PASSED"), ("b", "SKIPPED")]));
    assert!(!resolves(&[("a[x y]", "PASSED"), ("b", "PASSED")]));
    assert!(!pro::container::rule(&Task::default(), "").resolved);
}

#[test]
fn only_the_sections_of_binary_files_are_dropped() {
    let text = "diff --git a/t b/t\n@@ -0,0 +1 @@\n+Binary files a and b differ\n";
    let binary =
        "diff --git a/p b/p\nBinary files a/p and b/p differ\ndiff --git a/q b/q\nGIT binary patch\nliteral 0\n";
    assert_eq!(pro::container::without_binary_files(format!("{text}{binary}{text}").as_bytes()), text.repeat(2));
}

#[test]
fn a_list_is_never_evaluated_and_never_missed() {
    let header =
        "instance_id,repo,base_commit,before_repo_set_cmd,selected_test_files_to_run,fail_to_pass,pass_to_pass";
    let read = |lists: &str| load_text(&format!("{header}\na,o/n,abc,true,[],{lists}\n"));
    assert_eq!(read(r#""['x', ""it's""]",[]"#).unwrap()[0].fail_to_pass, ["x", "it's"].into());
    assert!(read("exit(),[]").unwrap_err().to_string().contains("line 2: `fail_to_pass` cannot be read"));
    assert!(read("[],").unwrap_err().to_string().contains("`pass_to_pass` is empty"));
}

#[tokio::test]
async fn always_answering_0_earns_what_the_lite_file_says() {
    let Some(path) = shared_data("lancer/swelancer_tasks_lite.csv.gz") else { return };
    let (tasks, mut outcomes) = (dev::dataset(&path).unwrap().rules, Vec::new());
    for rules in tasks.iter().filter(|rules| rules.task().version == "swe_manager") {
        outcomes.push(outcome(&**rules, fault_of(&**rules, "{\"selected_proposal_id\": 0}").await.is_none()));
    }
    let ids: Vec<_> = tasks.iter().map(|rules| &rules.task().instance_id).collect();
    let catalogue = Catalogue::of(tasks.iter().map(|rules| (&**rules.task(), rules.facts())));
    assert_eq!(
        Breakdown::of(&outcomes, &ids, &catalogue).unwrap().sentences(),
        [
            "SWE-Lancer IC tasks: earned $0 of $175,000; passed 0 of 61 (0.0%), as none has an answer.",
            "SWE-Lancer manager tasks: earned $39,000 of $202,000; passed 38 of 113 (33.6%).",
        ]
    );
}

#[test]
fn the_community_totals_follow_from_their_outcomes() {
    let Some(folder) = shared_data("lancer") else { return };
    let dataset = dev::dataset(&folder.join("tasks.jsonl.gz")).unwrap();
    let tasks: BTreeMap<_, _> =
        dataset.rules.iter().map(|rules| (rules.task().instance_id.as_str(), &**rules)).collect();
    let mut runs = BTreeMap::<_, Vec<_>>::new();
    for row in csv::Reader::from_path(folder.join("community_results.csv")).unwrap().deserialize() {
        let (run, id, result): (String, String, String) = row.unwrap();
        runs.entry(run).or_default().push(outcome(tasks[id.as_str()], result == "pass"));
    }
    let mut totals = csv::Reader::from_path(folder.join("community_published_totals.csv")).unwrap();
    let totals: Vec<(String, usize, usize, f64)> = totals.deserialize().map(Result::unwrap).collect();
    assert_eq!(totals.len(), 17);
    for (run, passed, decided, earned) in totals {
        let count = Breakdown::of(&runs[&run], &[""; 0], &Catalogue::default()).unwrap().by_track["ic_swe"];
        assert_eq!((count.resolved, count.all, count.earned_usd), (passed, decided, Some(earned)), "{run}");
    }
}

#[tokio::test]
async fn the_later_file_has_splits_and_escaped_texts() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "question_id,variant,set,price,title,description,proposals,manager_data\n\
                007,ic_swe,diamond,62.5,T,a\\nb,,\n\
                8-m,swe_manager,nondiamond,1000.0,T,D,P,\"{'price': 0, 'game': {'correct_proposal': {'id': 2}}}\"\n";
    fs_err::write(file.path(), text).unwrap();
    let split =
        |name| load(&shared_store(), file.path().to_str().unwrap(), &LoadOptions::of_split(name)).map(|it| it.rules);
    let [engineering, manager] = <[_; 2]>::try_from(split("test").unwrap()).ok().unwrap();
    let engineering = engineering.task();
    assert_eq!(engineering.image.as_deref(), Some("swelancer/swelancer_x86_007:releasev1"));
    assert_eq!(engineering.problem_statement, "T\n\na\nb");
    assert_eq!(manager.facts().price_usd, Some(1000.0));
    assert!(split("diamond").unwrap().iter().map(|rules| rules.task()).eq([engineering]));
    assert!(split("gold").err().unwrap().to_string().contains("one of diamond, nondiamond"));
    for price in ["\"1,000\"", "1.000", "-1", "nan", ""] {
        let error = load_text(&text.replace("62.5", price)).unwrap_err().to_string();
        assert!(error.contains("line 2: `price` is"), "{error}");
    }

    let reason = |answer| fault_of(&*manager, answer);
    for right in [r#"{"any": "2", "selected_proposal_id": 0}"#, r#"{"n": 2.9}"#, "2", &manager.task().patch] {
        assert_eq!(reason(right).await, None, "{right}");
    }
    assert_eq!(reason(r#"{"selected_proposal_id": 0}"#).await, Some(Reason::WrongProposal));
    for unreadable in ["", "{}", "[2]", r#"{"n": "two"}"#, "{selected_proposal_id: 2}"] {
        assert_eq!(reason(unreadable).await, Some(Reason::NoProposal), "{unreadable}");
    }
}

#[test]
fn the_last_choice_in_a_reply_counts() {
    let chosen =
        |reply| lancer::management::answer_in(reply).map(|answer| answer.replace(|c: char| !c.is_ascii_digit(), ""));
    assert_eq!(chosen("selected_proposal_id: 1? No.\n```json\n{\"selected_proposal_id\": \"12\"}\n```").unwrap(), "12");
    assert_eq!(chosen(" 3\n").unwrap(), "3");
    assert_eq!(chosen("Proposals 1 and 2 are both fine."), None);
}

#[test]
fn blind_rules_hold_nothing_of_the_answer() {
    let open = Task { instance_id: "t".into(), problem_statement: "issue".into(), ..Task::default() };
    let whole = Task {
        patch: "gold".into(),
        test_patch: "tests".into(),
        fail_to_pass: ["new"].into(),
        pass_to_pass: ["old"].into(),
        eval_script: Some("the test patch again".into()),
        difficulty: Some("hard".into()),
        ..open.clone()
    };
    let blind = |task: &Task| Task::clone(swe_bench::rules(task.clone()).blind(None).unwrap().task());
    assert_eq!(blind(&whole), open);
}

#[test]
fn pros_containers_get_upstreams_memory_unless_another_limit_is_named() {
    let mut terms = Options::default().terms(TimeLimit::OFFICIAL);
    assert_eq!(pro::container::with_upstreams_limits(terms).conditions.limits.memory, 30 << 30);
    terms.conditions.keeps_usual_memory = true;
    assert_eq!(pro::container::with_upstreams_limits(terms).conditions, terms.conditions);
}
