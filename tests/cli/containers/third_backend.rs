//! The example of a backend outside the crate.

use swegrade::Grader;

use super::*;

#[allow(dead_code, reason = "its `main` is not run here")]
#[path = "../../../examples/third_backend.rs"]
mod example;

#[tokio::test]
async fn the_example_backend_grades_through_the_public_trait() {
    let Some(image) = toy_image() else { return };
    let desk = Desk::new();
    desk.write("tasks.jsonl", &desk.toy_record(image).to_string());
    let builder = Grader::builder(desk.path("tasks.jsonl").to_str().unwrap()).cache_dir(desk.path("cache"));
    let backend = example::CommandLine { program: "docker".into() };
    let grader = builder.backend(backend).containers_only(true).open().await.unwrap();
    let right = grader.grade(TASK, &desk.gold()).await.unwrap();
    assert_eq!((right.message(), right.backend()), (None, Some("command-line")));
    assert_eq!(grader.grade(TASK, &running("pass")).await.unwrap().reason(), Some("not_fixed"));
}
