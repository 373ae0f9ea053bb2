//! A project's packaging metadata, read from `pyproject.toml`, `setup.py` and `setup.cfg` without running anything.

pub mod ini;
mod literal;
pub mod testing;

use std::str::FromStr;

use bstr::ByteSlice;
use serde_json::Value;

use self::ini::Ini;
use self::literal::Module;
use crate::base::Result;
use crate::store::index::normalize;
use crate::task::Task;
use crate::tree::Tree;

#[derive(Debug, Default, PartialEq)]
pub struct Project {
    pub name: String,
    pub version: String,
    /// The folder that holds the packages, ending in `/`; empty for the top of the tree.
    pub root: String,
    pub requirements: Vec<String>,
    pub entry_points: Ini,
    /// Files that are installed as commands.
    pub scripts: Vec<String>,
    /// Packages whose `__init__.py` never runs, because a `.pth` file imports them otherwise.
    pub namespaces: Vec<String>,
    /// The module that setuptools_scm writes.
    pub version_file: Option<String>,
    pub has_pyproject: bool,
    /// An editable wheel shows only the packages, not their folder. setuptools does so unless given `package_dir`.
    pub hides_root: bool,
}

impl Project {
    /// `None` if a file of metadata is malformed, so that installing would fail.
    pub fn read(tree: &Tree, task: &Task) -> Result<Option<Self>> {
        let pyproject_text = text_of(tree, "pyproject.toml")?;
        let setup_py = text_of(tree, "setup.py")?.unwrap_or_default();
        let pyproject = toml::from_str::<Value>(pyproject_text.as_deref().unwrap_or_default());
        let (Ok(pyproject), Some(config)) = (pyproject, ini::parse(&text_of(tree, "setup.cfg")?.unwrap_or_default()))
        else {
            return Ok(None);
        };
        let setup = Module::new(&setup_py);
        // The three files outrank each other in this order.
        let field = |pointer: &str, argument: &str, section: &str| {
            let configured = config.get(section).and_then(|section| section.get(argument)).cloned();
            let of_poetry = || pyproject.pointer(&format!("/tool/poetry/{argument}")).filter(|it| it.is_string());
            let stated = pyproject.pointer(pointer).or_else(of_poetry).cloned().unwrap_or_default();
            [stated, setup.setup_argument(argument), configured.into()].into_iter().find(|value| !value.is_null())
        };
        let name = field("/project/name", "name", "metadata");
        let name = name.as_ref().and_then(Value::as_str).filter(|name| is_name(name));
        let name = name.or(task.repo.rsplit('/').next().filter(|name| is_name(name))).unwrap_or("project").to_owned();
        let package_dirs = field("/tool/setuptools/package-dir", "package_dir", "options").map(|dirs| pairs(&dirs));
        let root = match &package_dirs {
            Some(dirs) => dirs.get("").map(|root| root.trim_matches(['.', '/']).to_owned()).unwrap_or_default(),
            None => discovered_root(tree, &module_name(&name))?.to_owned(),
        };
        let root = if is_inside(&root) { format!("{root}/") } else { String::new() };
        let attribute = pyproject.pointer("/tool/setuptools/dynamic/version/attr").and_then(Value::as_str);
        let stated = field("/project/version", "version", "metadata").and_then(|v| v.as_str().map(str::to_owned));
        let version_file = ["write_to", "version_file"].into_iter().find_map(|key| {
            let stated = pyproject.pointer(&format!("/tool/setuptools_scm/{key}")).cloned();
            Some(stated.or(setup.setup_argument("use_scm_version").get(key).cloned())?.as_str()?.to_owned())
        });
        let of_hatch = || Some(pyproject.pointer("/tool/hatch/build/hooks/vcs/version-file")?.as_str()?.to_owned());
        let version_file = version_file.or_else(of_hatch);
        let versions = [
            match stated.as_deref().and_then(|version| version.strip_prefix("attr:")).or(attribute) {
                Some(attribute) => attribute_text(tree, &root, attribute.trim())?,
                None => stated,
            },
            text_of(tree, "PKG-INFO")?
                .and_then(|text| Some(text.lines().find_map(|l| l.strip_prefix("Version: "))?.into())),
            attribute_text(tree, &root, &format!("{}.__version__", module_name(&name)))?,
            // setuptools_scm counts commits since a tag, and a tree has neither.
            version_file.as_ref().map(|_| format!("{}.1.dev0", task.version)),
            Some(task.version.clone()),
        ];
        let version = versions.into_iter().flatten().find_map(|version| pep440_rs::Version::from_str(&version).ok());
        let backend = pyproject.pointer("/build-system/build-backend").and_then(Value::as_str);
        Ok(Some(Self {
            version: version.map_or("0.0.0".into(), |version| version.to_string()),
            requirements: lines(&field("/project/dependencies", "install_requires", "options").unwrap_or_default()),
            entry_points: entry_points(&pyproject, &setup, &config),
            scripts: lines(&field("/tool/setuptools/script-files", "scripts", "options").unwrap_or_default()),
            namespaces: lines(
                &field("/tool/setuptools/namespace-packages", "namespace_packages", "options").unwrap_or_default(),
            ),
            version_file: version_file.filter(|path| is_inside(path) && path.ends_with(".py")),
            has_pyproject: pyproject_text.is_some(),
            hides_root: package_dirs.is_none() && backend.is_none_or(|backend| backend.starts_with("setuptools")),
            name,
            root,
        }))
    }

    /// The name under which the project is most likely imported.
    pub fn module(&self) -> String {
        module_name(&self.name)
    }
}

pub fn module_name(project: &str) -> String {
    normalize(project).replace('-', "_")
}

pub fn text_of(tree: &Tree, path: &str) -> Result<Option<String>> {
    Ok(tree.get(path)?.map(|file| file.content.to_str_lossy().into_owned()))
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn is_inside(path: &str) -> bool {
    path.split('/').all(|part| !matches!(part, "" | "." | "..") && !part.contains(char::is_control))
}

/// Build backends look in `src` unless the project's module is at the top.
fn discovered_root(tree: &Tree, module: &str) -> Result<&'static str> {
    let at_top = tree.get(format!("{module}/__init__.py"))?.is_some() || tree.get(format!("{module}.py"))?.is_some();
    Ok(if !at_top && tree.paths_under("src")?.iter().any(|path| path.ends_with(b".py")) { "src" } else { "" })
}

/// The string assigned to a dotted name such as `package.__version__`.
fn attribute_text(tree: &Tree, root: &str, attribute: &str) -> Result<Option<String>> {
    let Some((module, name)) = attribute.rsplit_once('.') else { return Ok(None) };
    let path = format!("{root}{}", module.replace('.', "/"));
    let source = text_of(tree, &format!("{path}/__init__.py"))?.or(text_of(tree, &format!("{path}.py"))?);
    Ok(source.and_then(|source| Module::new(&source).variable(name).as_str().map(str::to_owned)))
}

fn entry_points(pyproject: &Value, setup: &Module<'_>, config: &Ini) -> Ini {
    let groups = |value: &Value| match value {
        Value::String(text) => ini::parse(text).unwrap_or_default(),
        _ => value.as_object().into_iter().flatten().map(|(group, points)| (group.clone(), pairs(points))).collect(),
    };
    let configured = config.get("options.entry_points").into_iter().flatten();
    let mut all: Ini = configured.map(|(group, points)| (group.clone(), pairs(&points.as_str().into()))).collect();
    all.extend(groups(&setup.setup_argument("entry_points")));
    all.extend(
        ["/tool/poetry/plugins", "/project/entry-points"]
            .iter()
            .filter_map(|it| pyproject.pointer(it))
            .flat_map(groups),
    );
    let consoles = ["/tool/poetry/scripts", "/project/scripts"].map(|pointer| (pointer, "console_scripts"));
    for (pointer, group) in consoles.into_iter().chain([("/project/gui-scripts", "gui_scripts")]) {
        all.extend(pyproject.pointer(pointer).map(|scripts| (group.to_owned(), pairs(scripts))));
    }
    all
}

/// A list, which may be written as one text with an item on each line.
fn lines(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(lines).collect(),
        Value::String(text) => {
            let items = text.lines().filter_map(|line| line.split(" #").next()).map(str::trim);
            items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
        }
        _ => Vec::new(),
    }
}

/// A mapping, which may be written as a list of `key = value`.
fn pairs(value: &Value) -> ini::Section {
    if let Value::Object(map) = value {
        return map.iter().filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect();
    }
    let items = lines(value);
    items.iter().filter_map(|line| line.split_once('=')).map(|(k, v)| (k.trim().into(), v.trim().into())).collect()
}
