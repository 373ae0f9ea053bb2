//! A family and an executor that the pipeline has never heard of.

use serde_json::{Value, json};

use super::*;
use crate::backend::ScriptRun;
use crate::family::{Family, LoadOptions, Patched, Rules, TaskKey, TestRun, Trail, Venue};
use crate::grade::Pipeline;
use crate::records::json::Fields;
use crate::task::{Answer, TestResults};
use crate::tree::File;
use crate::workflow::{Driver, Live};

/// A task is a number, and an answer is a sum that should come to it.
struct Sums;
struct Sum(Arc<Task>);

impl Family for Sums {
    fn columns(&self) -> &'static [&'static str] {
        &["total", "patch"]
    }

    fn owns(&self, record: &Fields) -> bool {
        record.has("total")
    }

    fn read_task(&self, _: Option<String>, record: &mut Fields, _: &LoadOptions) -> Result<Arc<dyn Rules>, String> {
        let [total, patch] = [record.text("total")?, record.text("patch")?].map(Option::unwrap);
        Ok(Arc::new(Sum(Arc::new(Task {
            fail_to_pass: [total.as_str()].into(),
            instance_id: total,
            patch,
            ..Task::default()
        }))))
    }
}

#[async_trait::async_trait]
impl Rules for Sum {
    fn task(&self) -> &Arc<Task> {
        &self.0
    }

    fn key(&self) -> TaskKey {
        TaskKey::of(&self.0)
    }

    fn needs(&self) -> Result<Option<Needs>, String> {
        Ok(Some(Needs { task: self.0.clone(), environment: Err("it has no Python".into()), may_build_image: false }))
    }

    fn record(&self) -> Value {
        json!({ "total": self.0.instance_id, "patch": self.0.patch })
    }

    async fn source(&self, _: Venue<'_>) -> Result<Tree, Fault> {
        Ok(Tree::of([("total", File::regular(self.0.instance_id.clone()))]))
    }

    async fn apply(&self, answer: &[u8], _: bool, _: Venue<'_>, _: &mut Trail) -> Result<Patched, Fault> {
        Ok(Patched::Text(answer.into()))
    }

    async fn test(&self, patched: &Patched, at: Venue<'_>) -> Result<TestRun, Fault> {
        let Patched::Text(text) = patched.clone() else { panic!("a sum is text") };
        let execution =
            at.run(Work::Script(ScriptRun { text: text.to_string(), ..ScriptRun::default() }), Vec::new()).await?;
        let log = execution.output.to_string();
        Ok(TestRun::new(execution, log.clone(), Ok(TestResults::of_passed(&self.0, Some(&[log].into())))))
    }
}

/// Adds, but has only two rods.
#[derive(Default)]
struct Abacus(About);

#[async_trait::async_trait]
impl Executor for Abacus {
    fn name(&self) -> &'static str {
        "abacus"
    }

    fn role(&self) -> Role {
        Role::Official
    }

    fn serves(&self, _: &Needs) -> Result<About, String> {
        Ok(About::default())
    }

    fn testbed(self: Arc<Self>, _: Needs, about: About) -> Box<dyn Testbed> {
        Box::new(Self(about))
    }
}

#[async_trait::async_trait]
impl Testbed for Abacus {
    fn about(&self) -> &About {
        &self.0
    }

    async fn ready(&self) -> Result<Ground, Fault> {
        Ok(Ground { name: "an abacus".into(), ..Ground::default() })
    }

    async fn run(&self, request: Request) -> Result<Execution, Fault> {
        let total: u32 = request.into_plan("")?.script.text.split('+').map(|term| term.parse::<u32>().unwrap()).sum();
        Ok(Execution::new((total % 100).to_string(), Ending::Exited(0)))
    }
}

#[tokio::test]
async fn a_new_family_on_a_new_executor_is_routed_graded_and_blamed() {
    let world = World::new();
    let file = world.root.path().join("sums.jsonl");
    fs_err::write(&file, r#"{"total": "7", "patch": "3+4"} {"total": "120", "patch": "60+60"}"#).unwrap();
    let dataset = family::load_among(&[&Sums], &world.store, file.to_str().unwrap(), &LoadOptions::of_split("test"));
    let executors: Vec<Arc<dyn Executor>> = vec![world.backend.clone(), Arc::new(Abacus::default())];
    let pipeline = Arc::new(Pipeline::new(world.store.clone(), executors, 1).unwrap());
    let tasks: Vec<_> = dataset.unwrap().rules.into_iter().map(|rules| pipeline.load(rules)).collect();

    let answers = [(1, "100+20"), (0, "5+2"), (0, "5+3")];
    let job = |(number, (task, sum)): (usize, (usize, &str))| {
        let (model, answer_id) = ("m".into(), number.to_string());
        Job { loaded: tasks[task].clone(), model, answer_id, patch: AnswerSource::Given(sum.into()) }
    };
    let (driver, jobs) =
        (Driver { pipeline: pipeline.clone(), ..world.driver() }, Vec::from_iter((1..).zip(answers).map(job)));
    let outcomes = batch::grade_all(&driver, &world.folder(), &jobs, &world.options, 0).await.unwrap();
    assert_eq!(reasons(&outcomes), ["environment_broken", "resolved", "not_fixed"]);
    assert!(outcomes.iter().all(|outcome| outcome.backend.as_deref() == Some("abacus")));

    let answer = Answer::new("7", "m", "6+1");
    assert!(Live::new(pipeline.clone(), &tasks, Options::default()).grade(answer.clone()).await.unwrap().0.resolved);
    let strict = Live::new(pipeline, &tasks, Options { strict: true, ..Options::default() });
    assert!(strict.grade(answer).await.unwrap_err().to_string().starts_with("--strict is for SWE-bench"));
}
