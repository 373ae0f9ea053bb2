//! A backend outside the crate: it runs tests through any command that takes Docker's arguments, such as `nerdctl`.
//!
//! ```text
//! cargo run --example third_backend -- PROGRAM DATASET
//! ```
//!
//! grades each task's gold patch in its image, which must be there already. swegrade still applies the patch, writes the
//! script, judges the output and checks the image with gold.

use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use swegrade::{Backend, Change, Ending, Error, Execution, Grader, Plan, Result};

pub struct CommandLine {
    pub program: String,
}

#[swegrade::async_trait]
impl Backend for CommandLine {
    fn name(&self) -> &'static str {
        "command-line"
    }

    /// An error means that the backend failed. Tests that fail, crash or hang are an `Ok`.
    async fn execute(&self, plan: &Plan) -> Result<Execution> {
        let folder = tempfile::tempdir()?;
        let [input, output, fetched] = ["input", "output", "fetched"].map(|name| folder.path().join(name));
        std::fs::write(&input, shell_input(plan))?;
        let container = Container::create(&self.program, plan)?;

        let mut start = tokio::process::Command::new(&self.program);
        start.args(["start", "--attach", "--interactive", &container.id]).kill_on_drop(true);
        start.stdin(std::fs::File::open(input)?).stdout(std::fs::File::create(&output)?);
        let ending = match tokio::time::timeout(plan.timeout(), start.status()).await {
            Ok(status) => Ending::Exited(status?.code().ok_or_else(|| Error::harness("the client was killed"))?),
            Err(_) => Ending::WallClock,
        };

        let mut execution = Execution::new(std::fs::read(output)?, ending);
        for path in plan.wanted_files() {
            let mut copy = Command::new(&self.program);
            if copy.args(["cp", "--follow-link", &format!("{}:{path}", container.id)]).arg(&fetched).status()?.success()
            {
                execution = execution.with_file(path, std::fs::read(&fetched)?);
            }
        }
        Ok(execution)
    }
}

/// Removed when dropped, since swegrade stops a run by dropping its future.
struct Container<'a> {
    program: &'a str,
    id: String,
}

impl<'a> Container<'a> {
    fn create(program: &'a str, plan: &Plan) -> Result<Self> {
        let mut create = Command::new(program);
        create.args(["create", "--interactive", "--pull=never", "--entrypoint=bash"]);
        create.args((!plan.allows_network()).then_some("--network=none"));
        create.args(plan.variables().map(|(name, value)| format!("--env={name}={value}")));
        let created = create.args(["--", plan.image(), "-s"]).output()?;
        if !created.status.success() {
            return Err(Error::harness(String::from_utf8_lossy(&created.stderr).trim()));
        }
        Ok(Self { program, id: String::from_utf8_lossy(&created.stdout).trim().to_owned() })
    }
}

impl Drop for Container<'_> {
    fn drop(&mut self) {
        let _ = Command::new(self.program).args(["rm", "--force", &self.id]).stdout(Stdio::null()).status();
    }
}

/// Shell lines that make the plan's changes and run its script. Names and contents travel in base64, and so stay data.
fn shell_input(plan: &Plan) -> String {
    let print = |bytes: &[u8]| format!("base64 -d <<<'{}'", BASE64_STANDARD.encode(bytes));
    let mut lines = Vec::new();
    for (path, change) in plan.changes() {
        lines.push(format!("path=$({}); rm -rf \"$path\"; mkdir -p \"${{path%/*}}\"", print(path)));
        lines.push(match change {
            Change::File(content) => format!("{} >\"$path\"", print(content)),
            Change::Executable(content) => format!("{} >\"$path\"; chmod +x \"$path\"", print(content)),
            Change::Symlink(target) => format!("ln -s -- \"$({})\" \"$path\"", print(target)),
            _ => continue,
        });
    }
    lines.push(format!("{} >/eval.sh; exec bash /eval.sh </dev/null 2>&1\n", print(plan.script().as_bytes())));
    lines.join("\n")
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = <[String; 2]>::try_from(Vec::from_iter(std::env::args().skip(1)));
    let [program, dataset] = arguments.map_err(|_| Error::input("usage: third_backend PROGRAM DATASET"))?;
    let grader = Grader::builder(dataset).backend(CommandLine { program }).containers_only(true).open().await?;
    for task in grader.tasks() {
        let verdict = grader.grade(task.instance_id(), task.gold_patch()).await?;
        println!("{}: {}", task.instance_id(), verdict.message().unwrap_or("resolved"));
    }
    Ok(())
}
