//! What `benches/steps.rs` times. It exists only with the `benchmarks` feature, and is no part of the interface.

use std::hint::black_box;
use std::time::Duration;

use crate::backend::wasm::Wasm;
use crate::backend::{CommandRun, Ending, Request};
use crate::base::{Context, Error, Result};
use crate::env::PythonVersion;
use crate::judge::{self, Parser};
use crate::patch;
use crate::store::Store;
use crate::task::{Options, Task, TimeLimit};
use crate::tree::{File, Source, Tree, archive};

pub type Step = (&'static str, Box<dyn FnMut()>);

const FILES: usize = 200;
const LINES: usize = 2000;
const TESTS: usize = 2000;

/// Each step by name. They check their own results, so that a failure is never timed.
pub fn steps(scratch: &std::path::Path) -> Result<Vec<Step>> {
    let text: String = (0..LINES).map(|line| format!("line {line}\n")).collect();
    let files = (0..FILES).map(|number| (format!("code/{number}.txt").into(), File::regular(text.clone()))).collect();
    fs_err::write(scratch.join("tree"), archive::encode(&files)?)?;
    let tree = Tree::open(Source::Archive(scratch.join("tree")))?;
    let calls = |statement: &str| format!("import posix as os\nfor _ in range(10000): {statement}");
    Ok(vec![
        ("guest/instantiate", guest(&tree, "pass")?),
        ("guest/10000 stats", guest(&tree, &calls("os.stat('code/7.txt')"))?),
        ("guest/10000 reads", guest(&tree, &calls("os.read(f := os.open('code/7.txt', 0), 4096); os.close(f)"))?),
        ("guest/10000 listings", guest(&tree, &calls("os.listdir('/')"))?),
        ("patch/as git does", patching(&tree, "line 1499")),
        ("patch/with fuzz", patching(&tree, "no such line")),
        ("judge/pytest", judging("pytest", |test| format!("PASSED {test}\n"))?),
        ("judge/django", judging("django", |test| format!("{test} ... ok\n"))?),
        ("judge/sympy", judging("sympy", |test| format!("{test} ok\n"))?),
    ])
}

/// A whole run of the interpreter on a warm worker.
fn guest(tree: &Tree, code: &str) -> Result<Box<dyn FnMut()>> {
    let work = crate::backend::Work::Command(CommandRun::bare(
        PythonVersion(9),
        tree.clone(),
        ["python", "-I", "-S", "-c", code],
    ));
    let terms = Options { no_cache: true, ..Options::default() }.terms(TimeLimit::Official(Duration::from_secs(60)));
    let request = Request { work, collect: Vec::new(), terms };
    let backend = Wasm::new(Store::open(std::env::var_os("SWEGRADE_CACHE").map(Into::into), false)?);
    let runtime = tokio::runtime::Runtime::new().context("starting the scheduler")?;
    Ok(Box::new(move || {
        let ending = runtime.block_on(backend.execute(request.clone())).map(|execution| execution.ending);
        assert!(matches!(ending, Ok(Ending::Exited(0))), "{ending:?}");
    }))
}

/// Ten files, each with a hunk that is far from where it says.
fn patching(tree: &Tree, context: &str) -> Box<dyn FnMut()> {
    let hunk = format!("@@ -10,3 +10,3 @@\n {context}\n-line 1500\n+changed\n line 1501\n");
    let section = |number| format!("--- a/code/{number}.txt\n+++ b/code/{number}.txt\n{hunk}");
    let (tree, diff) = (tree.clone(), (0..10).map(section).collect::<String>());
    Box::new(move || assert!(matches!(patch::apply(&tree, black_box(&diff)), Ok(Ok(_)))))
}

fn judging(parser: &str, line: fn(&String) -> String) -> Result<Box<dyn FnMut()>> {
    let parser = Parser::named(parser).ok_or_else(|| Error::harness("an unknown parser"))?;
    let task = Task { pass_to_pass: (0..TESTS).map(|number| format!("test_{number}")).collect(), ..Task::default() };
    let log = judge::frame("tests", task.pass_to_pass.iter().map(line).collect::<String>().as_bytes(), Some(0));
    Ok(Box::new(move || assert_eq!(judge::judge(&task, parser, black_box(&log)).pass_to_pass.success.len(), TESTS)))
}
