//! Imports point down the layers. ARCHITECTURE.md says what each layer is for.

use std::path::Path;

use regex::Regex;

/// Lowest first. A module may use those of earlier rows only.
const LAYERS: [&[&str]; 11] = [
    &["base"],
    &["task", "tree", "records"],
    &["store", "patch"],
    &["judge"],
    &["env", "model", "results"],
    &["backend"],
    &["family"],
    &["grade"],
    &["workflow", "report"],
    &["api", "serve"],
    &["cli"],
];

/// What only the folders on the right may name. A folder may always name itself.
const RESERVED: [(&str, &[&str]); 7] = [
    ("crate::backend::wasm", &["backend/mod.rs", "workflow/", "api/", "cli/"]),
    ("crate::backend::oci", &["backend/mod.rs", "workflow/", "api/", "cli/"]),
    ("crate::family::pro", &["family/mod.rs", "family/tests.rs"]),
    ("crate::family::lancer", &["family/mod.rs", "family/tests.rs"]),
    ("clap", &["cli/"]),
    ("wasmtime", &["backend/wasm/"]),
    ("bollard", &["backend/oci/"]),
];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|row| row.contains(&module))
}

/// The paths that a `use` tree such as `a::{b, c::{d, e}}` names.
fn expanded(tree: &str) -> Vec<String> {
    let (mut paths, mut stems, mut path) = (Vec::new(), Vec::<String>::new(), String::new());
    for character in tree.chars().chain([',']).filter(|character| !character.is_whitespace()) {
        match character {
            '{' => stems.push(path.clone()),
            ',' | '}' => {
                paths.push(path);
                stems.truncate(stems.len().saturating_sub(usize::from(character == '}')));
                path = stems.last().cloned().unwrap_or_default();
            }
            _ => path.push(character),
        }
    }
    paths
}

/// Every path in the code of `file`, which is relative to `src/`, with `super` resolved.
fn paths(file: &str, code: &str) -> Vec<String> {
    let pattern = Regex::new(r"\buse ([\w:{},*\s]+);|(\b\w+(?:::\w+)+)").unwrap();
    let own: Vec<_> =
        ["crate"].into_iter().chain(file.trim_end_matches(".rs").split('/')).filter(|it| *it != "mod").collect();
    let mut found = Vec::new();
    for matched in pattern.captures_iter(code) {
        let is_in_tests = code.find("\nmod tests {").is_some_and(|start| start < matched.get(0).unwrap().start());
        for path in expanded(matched.get(1).or(matched.get(2)).unwrap().as_str()) {
            let ups = path.split("::").take_while(|part| *part == "super").count();
            let base = &own[..(own.len() + usize::from(is_in_tests)).saturating_sub(ups).min(own.len())];
            found.push(if ups == 0 {
                path
            } else {
                format!("{}::{}", base.join("::"), &path[ups * "super::".len()..])
            });
        }
    }
    found
}

fn breaches(file: &str, source: &str) -> Vec<String> {
    let code = Regex::new(r"(?m)^\s*//.*").unwrap().replace_all(source, "");
    let (module, is_test) = (file.split('/').next().unwrap(), file.contains("tests") || file.contains("recorded_logs"));
    let shipped = if is_test { "" } else { code.split("#[cfg(test)]\nmod tests {").next().unwrap() };
    let Some(own_layer) = layer(module) else { return vec![format!("{file} is in no layer")] };
    let is_breach = |path: &String| {
        let upward = path.strip_prefix("crate::").and_then(|rest| rest.split("::").next()).is_some_and(|other| {
            !["", "dev", module].contains(&other) && layer(other).is_none_or(|theirs| theirs >= own_layer)
        });
        let is_reserved = RESERVED.iter().any(|(name, allowed)| {
            let is_own = file.starts_with(&name.trim_start_matches("crate::").replace("::", "/"));
            format!("{path}::").starts_with(&format!("{name}::"))
                && !is_own
                && !allowed.iter().any(|it| file.starts_with(it))
        });
        upward || is_reserved
    };
    let mut found: Vec<_> =
        paths(file, &code).into_iter().filter(is_breach).map(|path| format!("{file} uses {path}")).collect();
    found.extend((module != "cli" && shipped.contains("println!")).then(|| format!("{file} prints")));
    found
}

fn visit(root: &Path, folder: &Path, found: &mut Vec<String>) -> usize {
    let mut count = 0;
    for entry in fs_err::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let file = entry.strip_prefix(root).unwrap().to_str().unwrap().replace('\\', "/");
        if entry.is_dir() && file != "dev" {
            count += visit(root, &entry, found);
        } else if file.ends_with(".rs") && !["lib.rs", "main.rs"].contains(&file.as_str()) {
            found.extend(breaches(&file, &fs_err::read_to_string(&entry).unwrap()));
            count += 1;
        }
    }
    count
}

#[test]
fn every_import_points_down() {
    let (root, mut found) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new());
    assert!(visit(&root, &root, &mut found) > 100);
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn each_kind_of_breach_is_found() {
    for (file, source) in [
        ("store/mod.rs", "use crate::grade::Pipeline;"),
        ("store/mod.rs", "use crate::{base::Error, patch};"),
        ("store/mod.rs", "fn f() { crate::patch::apply(); }"),
        ("store/mod.rs", "use super::cli;"),
        ("store/seal.rs", "use super::super::{cli::say};"),
        ("store/mod.rs", "use crate::Grader;"),
        ("grade/mod.rs", "use crate::backend::{Executor, wasm::Wasm};"),
        ("backend/oci/mod.rs", "use super::wasm::Wasm;"),
        ("family/lancer/mod.rs", "use crate::family::pro;"),
        ("task/mod.rs", "#[derive(clap::Args)] struct A;"),
        ("task/mod.rs", "fn f() { eprintln!(); }"),
        ("novel/mod.rs", ""),
    ] {
        assert!(!breaches(file, source).is_empty(), "{file}: {source}");
    }
    assert_eq!(breaches("grade/job.rs", "use crate::{base::Error, task};\nuse super::table;\n// crate::cli"), [""; 0]);
}
