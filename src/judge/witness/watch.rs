//! What to watch for a task.

use super::Watch;
use super::sightings::function_of_node;
use crate::judge::Parser;

const TEST_CODE: [&str; 9] = [
    "/test/",
    "/tests/",
    "/testing/",
    "/testing.py",
    "/_testing",
    "/testutils/",
    "/unittest/",
    "/_pytest/",
    "/utilities/pytest.py",
];
/// The files that assert, or that call a test with its arguments.
const ASSERTION_LIBRARIES: [&str; 9] = [
    "/unittest/case.py",
    "/_pytest/outcomes.py",
    "/_pytest/pytester.py",
    "/_pytest/python.py",
    "/_pytest/python_api.py",
    "/_pytest/raises.py",
    "/_pytest/recwarn.py",
    "/_pytest/runner.py",
    "/_pytest/unittest.py",
];

impl Watch {
    /// For tests with these names in the log, where the test patch changes the files `patched`.
    pub fn of<'a>(
        parser: Parser,
        expected: impl IntoIterator<Item = &'a String>,
        patched: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let mut watch = Self {
            test_files: patched.into_iter().filter(|path| path.ends_with(".py")).map(str::to_owned).collect(),
            test_code: TEST_CODE.map(str::to_owned).into(),
            assertion_libraries: ASSERTION_LIBRARIES.map(str::to_owned).into(),
            ..Self::default()
        };
        // Only pytest's names tell the file, and only pytest can be set to run functions of other names.
        if !matches!(parser, Parser::Django | Parser::Sympy) {
            for (file, _, name) in expected.into_iter().filter_map(|name| function_of_node(name)) {
                watch.test_files.insert(file.to_owned());
                watch.other_test_names.extend((!name.starts_with("test")).then(|| name.to_owned()));
            }
        }
        watch
    }
}
