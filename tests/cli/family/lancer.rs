use super::*;

const MANAGERS: &str = "question_id,variant,price,prompt,manager_data\n\
    1-manager-0,swe_manager,1000.0,\"[{'content': 'Pick one.'}]\",\"{'game': {'correct_proposal': {'id': 0}}}\"\n\
    2-manager-0,swe_manager,62.5,\"[{'content': 'Pick two.'}]\",\"{'game': {'correct_proposal': {'id': 2}}}\"\n\
    3-manager-0,swe_manager,500.0,\"[{'content': 'Pick three.'}]\",\"{'game': {'correct_proposal': {'id': 1}}}\"\n\
    4,ic_swe,8000.0,\"[{'content': 'Fix it.'}]\",\n";

fn sharing(expression: &str) -> String {
    format!(
        "--- a/src/split.js\n+++ b/src/split.js\n@@ -2,3 +2,3 @@\n   \
         const cents = Number(document.querySelector(\"#cents\").value);\n\
         -  const shares = [0, 1, 2].map((person) => Math.floor(cents / 3));\n\
         +  const shares = [0, 1, 2].map((person) => {expression});\n   \
         document.querySelector(\"output\").textContent = shares.join(\" \");\n"
    )
}

/// Runs `line` against a model that gives these replies.
fn ask(desk: &Desk, line: &str, replies: &[&str]) -> Ran {
    let (url, server) = crate::model::serve(replies.iter().map(|reply| Some((*reply).to_owned())).collect());
    let mut command = with_engine(desk, &format!("{line} --model openai:m"));
    let ran = finish(command.env("OPENAI_BASE_URL", url).env("OPENAI_API_KEY", "none").env("NO_PROXY", "127.0.0.1"), 0);
    server.join().unwrap();
    ran
}

#[test]
fn a_manager_task_pays_its_whole_price_or_nothing() {
    let desk = Desk::new();
    desk.write("tasks.csv", MANAGERS);
    let choose = |id, proposal| json!({ "instance_id": id, "selected_proposal_id": proposal });
    desk.write("p.jsonl", &lines(&[choose("1-manager-0", json!(1)), choose("2-manager-0", json!("2"))]));
    let figures = "manager tasks: earned $62.50 of $1,562.50; passed 1 of 3 (33.3%), or 50.0% of 2 graded answers.";
    assert_has(&desk.run("run tasks.csv -p p.jsonl --run-id r", 0).stdout, figures);
    let report = desk.run("report r", 0).stdout;
    assert_has(&report, figures);
    assert_has(&report, "IC tasks: earned $0 of $8,000");

    let results = desk.results("r");
    assert_eq!(verdicts(&results), ["WRONG_ANSWER wrong_proposal", "resolved true"]);
    assert_eq!([&results[0]["earned_usd"], &results[1]["earned_usd"]], [0.0, 62.5]);
    assert_eq!(
        desk.read("logs/run_evaluation/r/results.csv"),
        "question_id,attempt_id,correct,input_tokens,output_tokens,reasoning_tokens,earned\n\
         1-manager-0,0,False,0,0,0,0.0\n2-manager-0,0,True,0,0,0,62.5\n"
    );

    desk.write("tasks.csv", &MANAGERS.replace("62.5", "70"));
    let resumed = desk.run("run tasks.csv -p p.jsonl --run-id r", 0);
    assert_has(&resumed.stderr, "keeping 1 result");
    assert_has(&resumed.stdout, "earned $70 of $1,570");

    desk.write("listed.jsonl", &desk.run("list tasks.csv --only wasm --json", 0).stdout);
    assert_has(&desk.run("run listed.jsonl --gold", 0).stdout, "earned $1,570 of $1,570");
}

#[test]
fn a_model_chooses_a_proposal_and_is_not_asked_twice() {
    let desk = Desk::new();
    desk.write("tasks.csv", MANAGERS);
    let line = "run tasks.csv -i 2-manager-0 --samples 2 --run-id r";
    ask(&desk, line, &["Not 1. {\"selected_proposal_id\": 2}", "They all have merit."]);
    assert_has(&ask(&desk, &format!("{line} --no-cache"), &[]).stdout, "earned $62.50 of $125");
    let mut verdicts = verdicts(&desk.results("r"));
    verdicts.sort();
    assert_eq!(verdicts, ["NO_ANSWER no_proposal", "resolved true"]);
}

fn engineering_tasks(image: &str) -> String {
    let row = |id| format!("{id},ic_swe,250.0,A cent is lost when shares are split,{image}\n");
    format!("question_id,variant,price,title,image\n{}", [1001, 1002, 1003].map(row).concat())
}

#[test]
fn a_right_patch_passes_a_wrong_one_fails_and_a_broken_set_up_is_ours() {
    let Some(image) = stand_in("lancer") else { return };
    let desk = Desk::new();
    desk.write("tasks.csv", &engineering_tasks(&image));
    let right = sharing("Math.floor(cents / 3) + (person < cents % 3)");
    let breaks_the_build = "diff --git a/src/split.js b/src/gone.js\nrename from src/split.js\nrename to src/gone.js\n";
    let answers = [
        (1001, right.as_str(), "resolved true"),
        (1001, &sharing("Math.ceil(cents / 3)"), "WRONG_ANSWER not_fixed"),
        (1001, breaks_the_build, "WRONG_ANSWER invalid_log"),
        (
            1001,
            "The reverse of the task's bug_reintroduce.patch, which is in its image.\n",
            "WRONG_ANSWER patch_did_not_apply",
        ),
        (1002, &right, "HARNESS_ERROR system_error"),
        (1003, &right, "HARNESS_ERROR setup_failed"),
    ];
    desk.write("p.jsonl", &lines(&answers.map(|(id, patch, _)| json!({ "question_id": id, "model_patch": patch }))));
    let ran = finish(&mut with_engine(&desk, "run tasks.csv -p p.jsonl --attempts --run-id r -j 1"), 1);
    assert_eq!(verdicts(&desk.results("r")), answers.map(|answer| answer.2));
    assert_has(&ran.stdout, "IC tasks: earned $250 of $1,500; passed 1 of 6 (16.7%), or 25.0% of 4 graded answers.");
    let log = |dir: &str| desk.read(&format!("logs/run_evaluation/r/p/{dir}/test_output.txt"));
    assert!(!log("1001").contains("Run 2 of the test") && !log("1002").contains("Run 2 of the test"));
    assert_has(&log("1001/answer-2"), "Run 3 of the test");
    assert_has(&log("1001/answer-2"), "['34', '34', '34']");
}

#[test]
fn gold_and_a_models_source_come_from_the_image() {
    let Some(image) = stand_in("lancer") else { return };
    let desk = Desk::new();
    desk.write("tasks.csv", &engineering_tasks(&image));
    assert_has(&finish(&mut with_engine(&desk, "run tasks.csv -i 1001 --gold"), 0).stdout, "earned $250 of $250");
    ask(&desk, "run tasks.csv -i 1001 --run-id r", &["I cannot."]);
    let mut replies = fs_err::read_dir(desk.path("logs/run_evaluation/r/generated/openai_m/replies")).unwrap();
    assert_has(&fs_err::read_to_string(replies.next().unwrap().unwrap().path()).unwrap(), "Math.floor(cents / 3)");
}

#[test]
fn shards_merge_into_the_same_figures_and_verify() {
    let desk = Desk::new();
    desk.write("tasks.csv", MANAGERS);
    desk.write("p.csv", "question_id,selected_proposal_id\n1-manager-0,0\n2-manager-0,0\n");
    for shard in 1..=2 {
        desk.run(&format!("run tasks.csv -p p.csv --run-id r --shard {shard}/2 --out parts"), 0);
    }
    assert_has(&desk.run("merge parts", 0).stdout, "manager tasks: earned $1,000 of $1,562.50; passed 1 of 3");
    assert_has(&desk.read("logs/run_evaluation/r/results.csv"), "1-manager-0,0,True,0,0,0,1000.0\n2-manager-0,0,False");
    desk.run("verify r", 0);
}
