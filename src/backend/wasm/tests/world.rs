//! What a guest is given, and that it behaves as Linux does.

use super::*;
use crate::backend::Service;

#[test]
fn edits_lie_over_the_tree() {
    let listing =
        "import os\nfor top, _, names in os.walk('.'):\n    print(top, names)\nprint(open('kept/link').read())";
    let files = [("main.py", listing), ("emptied/deep/old", ""), ("kept/old", "old"), ("kept/other", "")];
    let mut job = job(9, &["python", "main.py"], &files);
    let link = File { kind: crate::tree::Kind::Symlink, content: "old".into() };
    job.edits = BTreeMap::from([
        ("emptied/deep/old".into(), None),
        ("kept/other".into(), None),
        ("kept/old".into(), Some(File::regular("new"))),
        ("kept/link".into(), Some(link)),
        ("made/deep/file".into(), Some(File::regular(""))),
    ]);
    let expected = ". ['main.py']\n./kept ['link', 'old']\n./made []\n./made/deep ['file']\nnew\n";
    assert_eq!(output_of(&job), expected);
}

#[test]
fn the_runtime_and_packages_are_read_only() {
    let source = "import errno, os, library
for path in os.__file__, library.__file__, library.__file__ + '.new':
    try: open(path, 'a')
    except OSError as error: print(errno.errorcode[error.errno])";
    let job = WorkerRequest { packages: vec![archive_of(&[("library.py", "")])], ..script(source) };
    assert_eq!(output_of(&job), "EROFS\n".repeat(3));
}

#[test]
fn a_service_is_listening_under_its_name_and_is_not_heard() {
    let client = "from urllib.request import urlopen\nprint(urlopen('http://files.example/page.txt').read())";
    let mut job = job(9, &["python", "main.py"], &[("main.py", client), ("page.txt", "served")]);
    let command = ["python", "-m", "http.server", "80"].map(String::from).into();
    job.setup.services.push(Service { command, hosts: vec!["files.example".into()], port: 80 });
    let WorkerReply { output, gaps, .. } = run(&job);
    assert_eq!((output, gaps), ("b'served'\n".into(), ["path /etc/mime.types".into()].into()));
}

#[test]
fn the_files_asked_for_are_brought_back_if_they_exist() {
    let mut job = script("open('/tmp/made', 'w').write('result')");
    job.setup.collect = ["/tmp/made", "/tmp/absent", "/tmp"].map(String::from).into();
    assert_eq!(Vec::from_iter(run(&job).files), [("/tmp/made".to_owned(), "result".into())]);
}

#[test]
fn calls_through_mismatched_function_pointers_work() {
    let source = "import zoneinfo\nd = {1: 2}\nprint(*reversed(d.keys()), *reversed(d.values()), *reversed(d.items()))";
    assert_eq!(output_of(&script(source)), "1 2 (1, 2)\n");
}

/// The same file passes on real Linux, which keeps its expectations honest.
#[test]
fn the_kernel_behaves_as_linux() {
    let checks = include_str!("../../../../tests/guest/test_linux.py");
    for python in [9, 11] {
        let output = output_of(&job(python, &["python", "test_linux.py"], &[("test_linux.py", checks)]));
        assert!(output.ends_with("\nOK\n"), "{output}");
    }
}
