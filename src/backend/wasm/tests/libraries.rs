//! Shared libraries: C, C++ and floating point in them, and files that only claim to be one.

use wasm_encoder::{MemorySection, MemoryType, Module};

use super::{job, output_of, run};
use crate::backend::Ending;
use crate::backend::wasm::adapt::{Kind, adapt};
use crate::backend::wasm::interface::Signature;
use crate::backend::wasm::messages::WorkerRequest;
use crate::backend::wasm::runtime::test_package;
use crate::backend::wasm::trampoline;
use crate::dev::shared_store;
use crate::task::TimeLimit;
use crate::tree::File;

const RECIPE: &str = include_str!("libraries/recipe.toml");
const SOURCES: [(&str, &str); 4] = [
    ("own/objects.cpp", include_str!("libraries/objects.cpp")),
    ("own/plain.c", include_str!("libraries/plain.c")),
    ("own/numbers.c", include_str!("libraries/numbers.c")),
    ("own/user.c", include_str!("libraries/user.c")),
];

fn with_libraries(arguments: &[&str]) -> WorkerRequest {
    let mut job = job(9, &[&["python"], arguments].concat(), &[("checks.py", include_str!("libraries/checks.py"))]);
    job.packages = test_package(&shared_store(), job.runtime.python, RECIPE, &SOURCES);
    job
}

#[test]
fn libraries_behave_as_on_x86_64_linux() {
    let job = with_libraries(&["checks.py"]);
    let output = output_of(&job);
    assert!(output.ends_with("\nOK\n"), "{output}");
    assert_eq!(output_of(&job), output);
}

#[test]
fn a_crash_in_a_library_ends_only_its_process() {
    let uncaught = "trap an exception that nothing caught";
    for (call, gap) in [("plain.dive(0)", "trap stack overflow"), ("objects.escape()", uncaught)] {
        let finished = run(&with_libraries(&["-c", &format!("from checks import *; {call}")]));
        assert_eq!((finished.ending, finished.gaps), (Ending::Exited(139), [gap.into()].into()), "{}", finished.output);
    }
}

#[test]
fn endless_work_in_a_library_spends_the_budget() {
    let job = with_libraries(&["-c", "from checks import *; plain.spin_for_ever()"]);
    let finished = run(&WorkerRequest { budget: TimeLimit::Ticks(2_000_000).into(), ..job });
    assert_eq!(finished.ending, Ending::OutOfTime, "{}", finished.output);
    assert!((2_000_001..=2_002_000).contains(&finished.ticks), "{}", finished.ticks);
}

#[test]
fn a_file_that_is_no_library_is_refused_with_the_reason() {
    let memory = MemoryType { minimum: 1, maximum: None, memory64: true, shared: false, page_size_log2: None };
    let mut program = Module::new();
    program.section(MemorySection::new().memory(memory));
    for (content, reason) in [
        (b"text".to_vec(), "file too short"),
        (b"\0asm\x01\0\0\0\x01".to_vec(), "unexpected end"),
        (Module::new().finish(), "it is not a shared library"),
        (program.finish(), "it is a program"),
    ] {
        let mut job = job(9, &["python", "-c", "import a"], &[]);
        job.edits.insert("a.so".into(), Some(File::regular(content)));
        let output = run(&job).output.to_string();
        assert!(output.contains(&format!("ImportError: /testbed/a.so: {reason}")), "{output}");
    }
}

#[test]
fn fuzz_adapting() {
    let signatures = ["il:i", "fdl:", "lllll:d"].map(|text| Signature(text.into()));
    let examples =
        signatures.iter().flat_map(|it| [trampoline::caller(it).unwrap(), trampoline::callback(it).unwrap()]);
    crate::dev::fuzz::drive(&Vec::from_iter(examples), |wasm| {
        if let Ok(adapted) = adapt(wasm, Kind::Library) {
            assert!(adapted.image.len() <= adapted.interface.data_end as usize);
        }
    });
}
