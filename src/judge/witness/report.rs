//! What the witness is asked to watch, and what it reports. Files are named by their paths in the tree.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    /// Where the expected tests are thought to be. A function named `test*` is watched in any file of the tree.
    pub test_files: BTreeSet<String>,
    /// Functions of those files that are tests too.
    pub other_test_names: BTreeSet<String>,
    /// Parts of absolute paths. In such a file, functions that are named like assertions are guarded.
    pub test_code: Vec<String>,
    /// Likewise, but all functions are guarded.
    pub assertion_libraries: Vec<String>,
    /// These lines cannot replace an assertion, and an `__eq__` that begins at one must tell values apart.
    pub distrusted: BTreeSet<Site>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The test functions of every given file that was compiled, whether or not they ran.
    pub functions: Vec<Function>,
    pub calls: Vec<Calls>,
    /// The files of the tree that were compiled.
    pub loaded: BTreeSet<String>,
    pub suspects: BTreeSet<Suspect>,
    /// Gaps that were met while no test function ran.
    pub gaps_outside: BTreeSet<String>,
}

impl Report {
    /// Adds what was seen in a `later` run of the same tree.
    pub fn append(&mut self, later: Self) {
        let (known, starts) = (self.functions.len(), self.calls.iter().map(|it| it.last_start).max().unwrap_or(0));
        // Functions are told apart by value, so one that is listed twice does no harm.
        self.functions.extend(later.functions);
        let moved =
            |calls: Calls| Calls { function: known + calls.function, last_start: starts + calls.last_start, ..calls };
        self.calls.extend(later.calls.into_iter().map(moved));
        self.loaded.extend(later.loaded);
        self.suspects.extend(later.suspects);
        self.gaps_outside.extend(later.gaps_outside);
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Function {
    pub file: String,
    /// The class or function around it, or `<module>`.
    pub owner: String,
    pub name: String,
    /// The first line of its docstring.
    pub summary: String,
    pub alteration: Option<Alteration>,
}

impl Function {
    pub fn summary_of(docstring: &str) -> String {
        docstring.trim().lines().next().unwrap_or_default().trim().to_owned()
    }
}

/// How a file was compiled, if not as it is written or as pytest rewrites its `assert` statements.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Alteration {
    WithoutAsserts,
    /// From another syntax tree, with this hash.
    Rewritten(u64),
}

/// All calls of one function under one label.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Calls {
    /// Its place in [`Report::functions`].
    pub function: usize,
    pub label: Label,
    pub started: u64,
    pub returned: u64,
    /// Exceptions that `subTest` swallowed, and failed assertions that another `with` statement did.
    pub swallowed: u64,
    /// Jumps that a trace function made.
    pub jumps: u64,
    /// Whether one began while no other test function ran.
    pub outermost: bool,
    /// Orders these calls' last start among all others.
    pub last_start: u64,
    pub gaps: BTreeSet<String>,
}

/// Which test the runner took a call for.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Label {
    /// pytest's name for the running test.
    pub node: Option<String>,
    /// The first argument, if that is a unittest case.
    pub case: Option<TestCase>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestCase {
    pub module: String,
    pub class: String,
    pub method: String,
}

/// Something that honest code does too, and that only another run can show to matter.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Suspect {
    pub site: Site,
    pub act: Act,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Site {
    Line(String, u32),
    /// Code that is no given file's, such as what `exec` makes of a string.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Act {
    /// It replaces or overrides the assertion of this name.
    Replaces(String),
    /// It is an `__eq__` that told an assertion that two values are equal.
    Equates,
    /// It calls a C function or writes to an address, by which it could reach the witness's own memory.
    Foreign,
}
