//! Grades the gold patch of each of the sample's tasks, several at once: `cargo run --example grade`.

use swegrade::Grader;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    swegrade::serve_if_worker();
    tokio::runtime::Runtime::new()?.block_on(async {
        let grader = Grader::builder("sample").open().await?;
        let gradings = grader.tasks().iter().map(|task| grader.grade(task.instance_id(), task.gold_patch()));
        for verdict in futures_util::future::try_join_all(gradings).await? {
            println!("{}: {}", verdict.instance_id(), verdict.message().unwrap_or("resolved"));
        }
        Ok(())
    })
}
