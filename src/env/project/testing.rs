//! What a project says that its tests need, wherever it says so.

use std::collections::BTreeSet;

use serde_json::Value;

use super::literal::Module;
use super::{Project, ini, lines, text_of};
use crate::base::Result;
use crate::store::index::normalize;
use crate::tree::Tree;

/// The names of a list for tests. The later ones hold tools as well, and count only if there is no earlier one.
const PURPOSES: [&[&str]; 2] = [&["tests", "test", "testing"], &["dev", "develop", "development"]];
const FILES: [&str; 6] = [
    "requirements/{}.in",
    "requirements/{}.txt",
    "requirements-{}.txt",
    "requirements_{}.txt",
    "{}-requirements.txt",
    "{}/requirements.txt",
];

#[derive(Debug, Default, PartialEq)]
pub struct TestNeeds {
    /// Specifiers, such as `>=3.9`.
    pub python: String,
    pub of_project: Vec<String>,
    pub of_tests: Vec<String>,
}

pub fn needs(tree: &Tree, project: &Project) -> Result<TestNeeds> {
    let text = |path: &str| text_of(tree, path).map(Option::unwrap_or_default);
    let (setup_py, pyproject) =
        (text("setup.py")?, toml::from_str::<Value>(&text("pyproject.toml")?).unwrap_or_default());
    let [config, tox] = [text("setup.cfg")?, text("tox.ini")?].map(|text| serde_json::json!(ini::parse(&text)));
    let setup = Module::new(&setup_py);
    let at = |pointer: &str| pyproject.pointer(pointer).cloned().unwrap_or_default();
    let lists = Lists {
        tree,
        project: normalize(&project.name),
        extras: [
            at("/project/optional-dependencies"),
            setup.setup_argument("extras_require"),
            config["options.extras_require"].clone(),
        ],
        groups: at("/dependency-groups"),
    };
    let mut of_tests = Vec::new();
    for names in PURPOSES {
        for name in names {
            lists.add(&format!("{}[{name}]", project.name), &mut BTreeSet::new(), &mut of_tests)?;
            lists.add(&format!("--group {name}"), &mut BTreeSet::new(), &mut of_tests)?;
            of_tests.extend(names_in(&at(&format!("/tool/poetry/group/{name}/dependencies"))));
            of_tests.extend(names_in(&at(&format!("/tool/poetry/{name}-dependencies"))));
            let file =
                FILES.iter().map(|form| form.replace("{}", name)).find(|path| matches!(tree.get(path), Ok(Some(_))));
            file.iter().try_for_each(|path| lists.add(&format!("-r {path}"), &mut BTreeSet::new(), &mut of_tests))?;
        }
        // tox's own words and conditions have braces and colons.
        let others =
            lines(&tox["testenv"]["deps"]).into_iter().filter(|line| of_tests.is_empty() && !line.contains(['{', ':']));
        for line in Vec::from_iter(others.chain(lines(&setup.setup_argument("tests_require")))) {
            lists.add(&line, &mut BTreeSet::new(), &mut of_tests)?;
        }
        if !of_tests.is_empty() {
            break;
        }
    }
    let mut of_project = [project.requirements.clone(), names_in(&at("/tool/poetry/dependencies"))].concat();
    if of_project.is_empty() && setup_py.contains("requirements.txt") {
        lists.add("-r requirements.txt", &mut BTreeSet::new(), &mut of_project)?;
    }
    let pythons = [
        at("/project/requires-python"),
        setup.setup_argument("python_requires"),
        config["options"]["python_requires"].clone(),
    ];
    Ok(TestNeeds { python: pythons.iter().find_map(Value::as_str).unwrap_or_default().into(), of_project, of_tests })
}

/// A requirement's package.
pub fn name_of(requirement: &str) -> String {
    normalize(
        requirement.split(|it: char| !it.is_ascii_alphanumeric() && !"-_.".contains(it)).next().unwrap_or_default(),
    )
}

/// Poetry's, whose ranges are not PEP 440's. The date bounds them instead.
fn names_in(table: &Value) -> Vec<String> {
    let needed =
        table.as_object().into_iter().flatten().filter(|(name, it)| *name != "python" && it["optional"] != true);
    needed.map(|(name, _)| name.clone()).collect()
}

struct Lists<'a> {
    tree: &'a Tree,
    project: String,
    extras: [Value; 3],
    groups: Value,
}

impl Lists<'_> {
    /// Adds a requirement, or those of the file, the group or the project's extras that it names.
    fn add(&self, line: &str, seen: &mut BTreeSet<String>, found: &mut Vec<String>) -> Result<()> {
        const MOST_LINES: usize = 500;
        if seen.len() >= MOST_LINES || !seen.insert(line.to_owned()) {
            return Ok(());
        }
        let inner = if let Some(path) = line.strip_prefix("-r").map(str::trim) {
            let folder = path.rsplit_once('/').map(|(folder, _)| format!("{folder}/")).unwrap_or_default();
            let beside = |line: String| {
                line.strip_prefix("-r").map(|path| format!("-r {folder}{}", path.trim())).unwrap_or(line)
            };
            Vec::from_iter(lines(&text_of(self.tree, path)?.into()).into_iter().map(beside))
        } else if let Some(group) = line.strip_prefix("--group ") {
            let item = |item: &Value| {
                item["include-group"].as_str().map_or_else(|| lines(item), |it| vec![format!("--group {it}")])
            };
            self.groups[group].as_array().into_iter().flatten().flat_map(item).collect()
        } else if name_of(line) == self.project {
            let names = line.split(['[', ']']).nth(1).unwrap_or_default().split(',');
            names.flat_map(|name| self.extras.iter().flat_map(move |extras| lines(&extras[name.trim()]))).collect()
        } else {
            let line = line.split(" --").next().unwrap_or_default().trim_end_matches(['\\', ' ']);
            found.extend(
                (line.starts_with(|it: char| it.is_ascii_alphanumeric()) && !line.contains(['@', '/']))
                    .then(|| line.into()),
            );
            Vec::new()
        };
        inner.iter().try_for_each(|line| self.add(line, seen, found))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::Task;
    use crate::tree::File;

    fn needs_of(files: &[(&str, &'static str)]) -> TestNeeds {
        let tree = Tree::of(files.iter().map(|(path, text)| (path, File::regular(*text))));
        needs(&tree, &Project::read(&tree, &Task::default()).unwrap().unwrap()).unwrap()
    }

    #[test]
    fn extras_and_groups_are_followed_and_the_tools_are_left_out() {
        let pyproject = "[project]\nname = 'p'\nrequires-python = '>=3.9'\ndependencies = ['a']\n\
            optional-dependencies = { tests = ['P[more]', 'b'], more = ['c>1', 'p[tests]'], dev = ['tool'] }\n\
            [dependency-groups]\ntest = [{ include-group = 'base' }, 'd']\nbase = ['e']";
        let TestNeeds { python, of_project, of_tests } = needs_of(&[("pyproject.toml", pyproject)]);
        assert_eq!(
            (python.as_str(), of_project.join(" "), of_tests.join(" ")),
            (">=3.9", "a".into(), "c>1 b e d".into())
        );
    }

    #[test]
    fn files_tox_and_poetry_are_read_too() {
        let files =
            [("requirements/dev.txt", "-r base.txt\n-e .\n# c\nb==1 \\\n  --hash=x"), ("requirements/base.txt", "a")];
        assert_eq!(needs_of(&files).of_tests, ["a", "b==1"]);
        assert_eq!(needs_of(&[("tox.ini", "[testenv]\ndeps =\n  a\n  py27: b\n")]).of_tests, ["a"]);
        let poetry = "[tool.poetry]\ndependencies = { python = '^3.8', a = '^1' }\ndev-dependencies = { b = '*' }";
        let TestNeeds { of_project, of_tests, .. } = needs_of(&[("pyproject.toml", poetry)]);
        assert_eq!([of_project, of_tests], [["a"], ["b"]]);
    }
}
