//! What the official install step leaves behind, in `/testbed` and in the environment.

use bstr::{BString, ByteSlice};

use super::packages::{FileMap, with_our_python};
use crate::backend::PREFIX;
use crate::base::Result;
use crate::env::project::ini::Ini;
use crate::env::project::{Project, is_name};
use crate::env::table::Layout;
use crate::tree::{File, Tree};

const EDITABLE_FINDER: &str = include_str!("editable_finder.py");

/// Adds generated files to `tree`, and returns the others by their path below the prefix.
pub fn install(tree: &mut Tree, project: &Project, layout: Layout, site_packages: &str) -> Result<FileMap> {
    let Project { name, version, root, .. } = project;
    if let Some(path) = &project.version_file {
        tree.set(path, Some(File::regular(version_module(version))))?;
    }
    let mut installed = console_scripts(&project.entry_points);
    for path in &project.scripts {
        if let (Some(script), Some(name)) = (tree.get(path)?, path.rsplit('/').next()) {
            installed.insert(format!("bin/{name}").into(), with_our_python(&script));
        }
    }
    let mut add = |path: &str, file: File| installed.insert(format!("{site_packages}/{path}").into(), file);
    let (module, folder) = (project.module(), format!("/testbed/{root}").trim_end_matches('/').to_owned());
    for package in project.namespaces.iter().filter(|name| is_name(name) && layout != Layout::Copy) {
        if tree.get(format!("{root}{package}/__init__.py"))?.is_some() {
            let found = format!("importlib.machinery.PathFinder.find_spec('{package}', [{folder:?}])");
            let line = format!("sys.modules['{package}'] = importlib.util.module_from_spec({found})");
            add(
                &format!("{package}-nspkg.pth"),
                File::regular(format!("import importlib.machinery, importlib.util, sys; {line}\n")),
            );
        }
    }
    let develops = layout == Layout::Develop || (layout == Layout::Editable && !project.has_pyproject);
    if develops {
        add("easy-install.pth", File::regular(format!("{folder}\n")));
        add(
            &format!("{name}.egg-link"),
            File::regular(format!("{folder}\n{}", if root.is_empty() { "." } else { "../" })),
        );
        for (file, text) in metadata(project, "PKG-INFO") {
            tree.set(format!("{root}{}.egg-info/{file}", name.replace('-', "_")), Some(File::regular(text)))?;
        }
        return Ok(installed);
    }
    for (file, text) in metadata(project, "METADATA") {
        add(&format!("{module}-{version}.dist-info/{file}"), File::regular(text));
    }
    let link = format!("__editable__.{module}-{version}.pth");
    if layout == Layout::Copy {
        for path in tree.paths_under(format!("{root}{module}"))? {
            if let (Some(file), Some(inner)) = (tree.get(&path)?, path.strip_prefix(root.as_bytes())) {
                add(&inner.to_str_lossy(), file);
            }
        }
    } else if project.hides_root && root.is_empty() && tree.get(format!("{module}/__init__.py"))?.is_some() {
        let finder = format!("__editable___{module}_finder");
        add(&format!("{finder}.py"), File::regular(EDITABLE_FINDER));
        add(&link, File::regular(format!("import {finder}\n")));
    } else {
        add(&link, File::regular(format!("{folder}\n")));
    }
    Ok(installed)
}

/// The commands that entry points ask for, by their path below the prefix.
pub fn console_scripts(entry_points: &Ini) -> FileMap {
    let scripts = ["console_scripts", "gui_scripts"].into_iter().filter_map(|group| entry_points.get(group)).flatten();
    let script = |(name, target): (&String, &String)| {
        let (module, function) = target.split('[').next()?.split_once(':').filter(|_| is_name(name))?;
        let (module, function) = (module.trim(), function.trim());
        let imported = function.split('.').next()?;
        let text = format!(
            "#!{PREFIX}/bin/python\nimport sys\nfrom {module} import {imported}\n\
             if __name__ == '__main__':\n    sys.exit({function}())\n"
        );
        Some((format!("bin/{name}").into(), File::executable(text)))
    };
    scripts.filter_map(script).collect()
}

/// A command that records a gap and fails.
pub fn missing_program(name: &str) -> (BString, File) {
    let text = format!(
        "#!{PREFIX}/bin/python -IS\nimport _swegrade\n_swegrade.gap('program', '{name}')\n\
         raise SystemExit('{name} is not available in the swegrade sandbox')\n"
    );
    (format!("bin/{name}").into(), File::executable(text))
}

fn metadata(project: &Project, main_file: &'static str) -> [(&'static str, String); 3] {
    let mut main = format!("Metadata-Version: 2.1\nName: {}\nVersion: {}\n", project.name, project.version);
    main.extend(project.requirements.iter().map(|requirement| format!("Requires-Dist: {requirement}\n")));
    let mut entry_points = String::new();
    for (group, points) in &project.entry_points {
        entry_points += &format!("[{group}]\n");
        entry_points.extend(points.iter().map(|(name, target)| format!("{name} = {target}\n")));
    }
    [(main_file, main), ("entry_points.txt", entry_points), ("top_level.txt", format!("{}\n", project.module()))]
}

/// The names that setuptools_scm defines.
fn version_module(version: &str) -> String {
    let parts = version.split('.').map(|part| part.parse::<u64>().map_or(format!("'{part}', "), |n| format!("{n}, ")));
    let parts: String = parts.collect();
    format!("__version__ = version = '{version}'\n__version_tuple__ = version_tuple = ({})\n", parts.trim_end())
}
