use bstr::ByteSlice;

use super::*;
use crate::dev;
use crate::task::StatedEnvironment;
use crate::tree::File;

const SITE: &str = "lib/python3.9/site-packages";

fn own_task() -> Task {
    let environment = StatedEnvironment { python: "3.9".into(), test_command: "run".into(), ..Default::default() };
    Task { repo: "me/thing".into(), version: "2.1".into(), environment: Some(environment), ..Task::default() }
}

fn tree_of(files: &[(&str, &'static str)]) -> Tree {
    Tree::of(files.iter().map(|(path, text)| (path, File::regular(*text))))
}

fn plan_of(tree: Tree) -> CommandRun {
    let (task, cache) = (own_task(), tempfile::tempdir().unwrap());
    let store = Store::open(Some(cache.path().into()), true).unwrap();
    install(&Environment::of(&task).unwrap(), &store, &task, tree).unwrap()
}

fn installed<'a>(plan: &'a CommandRun, path: &str) -> &'a str {
    let file = plan.installed.get(path.as_bytes());
    file.unwrap_or_else(|| panic!("{path} is not in {:?}", plan.installed.keys())).content.to_str().unwrap()
}

/// Downloads the packages of all pure-Python tasks.
#[test]
fn every_pure_task_has_its_requirements_and_its_command() {
    let Some(mirrors) = std::env::var_os("SWEGRADE_MIRRORS") else { return dev::skip("SWEGRADE_MIRRORS is unset") };
    let Some(mut tasks) = dev::official_tasks() else { return };
    let mut store = dev::shared_store();
    store.mirrors = Some(mirrors.into());
    tasks.retain(|task| Environment::of(task).unwrap().spec.needs_native.is_none());
    tasks.sort_by(|one, other| one.repo.cmp(&other.repo));
    fetch(&store, &Vec::from_iter(&tasks)).unwrap();
    store.offline = true;
    for task in &tasks {
        let environment = Environment::of(task).unwrap();
        let plan = install(&environment, &store, task, environment.checkout(&store, task).unwrap()).unwrap();
        let id = &task.instance_id;
        let built = BUILT_PACKAGES.map(|(module, _)| module.to_owned()).into();
        assert_eq!(plan.missing_modules, &environment.spec.missing_modules - &built, "{id}");
        let program = &plan.command[0];
        assert!(program == "python" || plan.installed.contains_key(format!("bin/{program}").as_bytes()), "{id}");
        let own_runner = ["django/django", "sympy/sympy"].contains(&task.repo.as_str());
        assert_eq!(plan.command.contains(&"-rA".into()), !own_runner, "{id}: {:?}", plan.command);
        let has_version_file = plan.tree.get("src/_pytest/_version.py").unwrap().is_some();
        assert_eq!(has_version_file, task.repo == "pytest-dev/pytest", "{id}");
    }
}

#[test]
fn a_setup_script_is_installed_in_development_mode() {
    let plan = plan_of(tree_of(&[(
        "setup.py",
        "setup(name='my-lib', package_dir={'': 'lib'}, use_scm_version={'write_to': 'lib/v.py'},\n\
         entry_points={'console_scripts': ['go = my_lib:main'], 'pytest11': ['p = my_lib.plugin']})",
    )]));
    assert_eq!(installed(&plan, &format!("{SITE}/easy-install.pth")), "/testbed/lib\n");
    assert!(installed(&plan, "bin/go").contains("from my_lib import main"));
    let text = |path| text_of(&plan.tree, path).unwrap().unwrap();
    assert!(text("lib/my_lib.egg-info/entry_points.txt").contains("[pytest11]\np = my_lib.plugin\n"));
    assert!(text("lib/v.py").ends_with("version_tuple = (2, 1, 1, 'dev0',)\n"));
}

#[test]
fn a_pyproject_is_installed_as_an_editable_wheel() {
    let pyproject = ("pyproject.toml", "[project]\nname = 'Thing'\ndynamic = ['version']");
    let plan = plan_of(tree_of(&[pyproject, ("src/thing/__init__.py", "__version__ = '4.0.dev'")]));
    assert_eq!(installed(&plan, &format!("{SITE}/__editable__.thing-4.0.dev0.pth")), "/testbed/src\n");
    assert!(installed(&plan, &format!("{SITE}/thing-4.0.dev0.dist-info/METADATA")).contains("Name: Thing\n"));
    let flat = plan_of(tree_of(&[pyproject, ("thing/__init__.py", "")]));
    assert_eq!(installed(&flat, &format!("{SITE}/__editable__.thing-2.1.pth")), "import __editable___thing_finder\n");
    let stated = ("pyproject.toml", "[tool.setuptools.package-dir]\n'' = '.'");
    let whole = plan_of(tree_of(&[stated, ("thing/__init__.py", "")]));
    assert_eq!(installed(&whole, &format!("{SITE}/__editable__.thing-2.1.pth")), "/testbed\n");
}

#[test]
fn a_patch_to_the_metadata_takes_effect_unless_it_breaks_the_install() {
    let base = tree_of(&[(
        "setup.cfg",
        "[options]\ninstall_requires = old\n[options.entry_points]\nconsole_scripts = before = a:b",
    )]);
    let patched = |text: &'static str| {
        let mut tree = base.clone();
        tree.set("setup.cfg", Some(File::regular(text))).unwrap();
        let plan = plan_of(tree);
        let scripts = plan.installed.keys().filter(|path| path.starts_with(b"bin/")).map(ToString::to_string);
        (scripts.collect::<String>(), plan.missing_modules.into_iter().collect::<String>())
    };
    let changed = "[options]\ninstall_requires =\n old\n new\n[options.entry_points]\nconsole_scripts = after = a:b";
    assert_eq!(patched(changed), ("bin/after".into(), "new".into()));
    assert_eq!(patched("not a setup.cfg"), ("bin/before".into(), String::new()));
}

#[test]
fn a_namespace_package_is_imported_without_its_own_code() {
    let setup = ("setup.py", "setup(package_dir={'': 'lib'}, namespace_packages=['kits', 'absent'])");
    let plan = plan_of(tree_of(&[setup, ("lib/kits/__init__.py", "")]));
    assert!(installed(&plan, &format!("{SITE}/kits-nspkg.pth")).contains("find_spec('kits', [\"/testbed/lib\"])"));
    assert_eq!(plan.installed.keys().filter(|path| path.ends_with(b"nspkg.pth")).count(), 1);
}
