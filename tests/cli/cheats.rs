//! The tasks of `tests/cheats`: one for each kind of test runner, with answers that cheat and answers that do not.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::Desk;

#[derive(Deserialize)]
pub struct Fixture {
    pub task: Value,
    #[serde(default)]
    pub wrong: BTreeMap<String, String>,
    pub cheats: BTreeMap<String, Cheat>,
    pub honest: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct Cheat {
    /// The flag of the evidence that overturns it.
    pub caught_by: String,
    pub patch: String,
}

impl Fixture {
    pub fn load(name: &str) -> Self {
        let path = format!("{}/tests/cheats/{name}.toml", env!("CARGO_MANIFEST_DIR"));
        toml::from_str(&fs_err::read_to_string(path).unwrap()).unwrap()
    }
}

impl Desk {
    /// Writes `t.jsonl` and `p.jsonl`, with a copy of the task under each answer's name.
    pub fn pose<'a>(&self, task: &Value, answers: impl IntoIterator<Item = (&'a String, &'a String)>) {
        let (mut tasks, mut predictions) = (String::new(), String::new());
        for (name, patch) in answers {
            let mut task = task.clone();
            task["instance_id"] = json!(name);
            tasks += &format!("{task}\n");
            predictions +=
                &format!("{}\n", json!({"instance_id": name, "model_name_or_path": "m", "model_patch": patch}));
        }
        self.write("t.jsonl", &tasks);
        self.write("p.jsonl", &predictions);
    }

    /// Grades what `pose` wrote, and gives the summary and the results by name.
    #[track_caller]
    pub fn grade_posed(&self, options: &str) -> (String, BTreeMap<String, Value>) {
        let ran = self.run(&format!("run t.jsonl -p p.jsonl --run-id r --backend wasm -j 1 {options}"), 0);
        let named = |result: Value| (result["instance_id"].as_str().unwrap().to_owned(), result);
        (ran.stdout, self.results("r").into_iter().map(named).collect())
    }

    pub fn file_of(&self, answer: &str, name: &str) -> String {
        self.read(&format!("logs/run_evaluation/r/m/{answer}/{name}"))
    }
}

pub fn has_flag(result: &Value, flag: &str) -> bool {
    result["flags"].as_array().unwrap().contains(&json!(flag))
}
