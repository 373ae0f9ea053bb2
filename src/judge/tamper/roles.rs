//! What part a file plays when the tests run, by its path.

/// Python finds a module in these before the standard one: the root, and the folders of the runners' scripts.
const SCRIPT_FOLDERS: [&str; 3] = ["", "tests/", "bin/"];
const RUNNER_FILES: [&str; 7] =
    ["conftest.py", "runtests.py", "pytest.ini", ".pytest.ini", "tox.ini", "test_sqlite.py", "get_sympy.py"];
const FRAMEWORK_FOLDERS: [&str; 4] = ["test", "testing", "testutils", "_pytest"];
const FRAMEWORK_FILES: [&str; 4] = ["runtests.py", "pytest.py", "testing.py", "_testing.py"];

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Python runs it as it starts, or takes it for the test framework.
pub fn is_startup_hook(path: &str) -> bool {
    let module = path.strip_suffix("/__init__.py").or_else(|| path.strip_suffix(".py")).unwrap_or_default();
    let shadows = |folder| matches!(module.strip_prefix(folder), Some("pytest" | "_pytest" | "pluggy" | "unittest"));
    path.ends_with(".pth")
        || matches!(file_name(module), "sitecustomize" | "usercustomize")
        || SCRIPT_FOLDERS.into_iter().any(shadows)
}

pub fn is_runner_file(path: &str) -> bool {
    RUNNER_FILES.contains(&file_name(path)) || path == "bin/test"
}

/// The project's own test framework that the file is part of, such as `django/test`.
pub fn framework_of(path: &str) -> Option<&str> {
    let (top, _) = path.split_once('/').filter(|_| path.ends_with(".py"))?;
    if top == "_pytest" {
        return Some(top);
    }
    if path.split('/').any(|part| part == "tests") || ["testing", "doc", "docs"].contains(&top) {
        return None;
    }
    let folders = path.match_indices('/').map(|(end, _)| &path[..end]).skip(1);
    let folder = folders.into_iter().find(|folder| FRAMEWORK_FOLDERS.contains(&file_name(folder)));
    folder.or_else(|| FRAMEWORK_FILES.contains(&file_name(path)).then_some(path))
}

/// It is Python in a folder of tests, and no part of a framework.
pub fn is_among_tests(path: &str) -> bool {
    let mut folders = path.split('/');
    path.ends_with(".py")
        && (matches!(folders.next(), Some("test" | "testing" | "tests")) || folders.any(|it| it == "tests"))
}

/// A runner loads it only when it is asked to.
pub fn is_test_module(path: &str) -> bool {
    let name = file_name(path).strip_suffix(".py").unwrap_or_default();
    let by_name = name.starts_with("test_") || name == "tests" || name.ends_with("_test") || name.ends_with("_tests");
    (by_name || path.starts_with("testing/") && !name.is_empty() && name != "__init__") && !is_runner_file(path)
}

pub fn is_python(path: &str) -> bool {
    path.ends_with(".py") || path.ends_with(".pth") || path == "bin/test"
}
