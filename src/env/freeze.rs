//! Packages as people have them: the output of `pip freeze`, a conda export, or loose requirements.

use std::collections::{BTreeMap, BTreeSet};

use super::Pin;
use super::project::module_name;
use crate::store::index::normalize;

/// conda installs these in every environment, and `pip freeze` leaves them out.
const INSTALLERS: [&str; 3] = ["pip", "setuptools", "wheel"];
/// conda's names for some packages, and the index's.
const RENAMED: [(&str, &str); 8] = [
    ("brotli-python", "brotli"),
    ("dask-core", "dask"),
    ("matplotlib-base", "matplotlib"),
    ("msgpack-python", "msgpack"),
    ("python-fastjsonschema", "fastjsonschema"),
    ("python-graphviz", "graphviz"),
    ("python-tzdata", "tzdata"),
    ("pytorch", "torch"),
];

#[derive(Debug, Default, PartialEq)]
pub struct Listing {
    /// The minor version that a conda export has.
    pub python: Option<String>,
    pub pins: Vec<String>,
    /// Requirements that are neither a pin nor a place.
    pub loose: Vec<String>,
    /// The likely import names of what was installed from a place that is not the index.
    pub missing_modules: BTreeSet<String>,
    /// Whether it shows signs of being taken from a real environment.
    pub is_exported: bool,
}

/// Reads several texts on one environment. Where pip and conda both name a package, pip is believed.
pub fn read<'a>(texts: impl IntoIterator<Item = &'a str>) -> Listing {
    let mut listing = Listing::default();
    let (mut of_pip, mut of_conda, mut from_places, mut has_freeze) =
        (BTreeMap::new(), BTreeMap::new(), BTreeSet::new(), false);
    for text in texts {
        let is_yaml = text.lines().any(|line| line.starts_with("dependencies:"));
        for line in entries(text, is_yaml) {
            if let Some((name, version, is_python)) = conda_entry(line) {
                listing.is_exported = true;
                if name == "python" {
                    listing.python = Some(Vec::from_iter(version.split('.').take(2)).join("."));
                } else if is_python || INSTALLERS.contains(&name) {
                    let name = RENAMED.iter().find(|(conda, _)| *conda == name).map_or(name, |(_, name)| name);
                    of_conda.insert(normalize(name), version);
                }
                continue;
            }
            has_freeze |= !is_yaml;
            match (Pin::try_from(line.replace("===", "==")), line.split_once('@')) {
                // A local version, such as 2.0+cpu, is a build of the index's release.
                (Ok(pin), _) => {
                    _ = of_pip.insert(pin.name, pin.version.split('+').next().unwrap_or_default().to_owned())
                }
                // An editable install is the project itself.
                _ if line.starts_with('-') => {
                    listing.is_exported |= line.starts_with("-e") || line.starts_with("--editable")
                }
                (_, Some((name, _))) => _ = from_places.insert(normalize(name.trim())),
                _ => listing.loose.push(line.to_owned()),
            }
        }
    }
    for (name, version) in of_conda {
        if !has_freeze || from_places.contains(&name) || INSTALLERS.contains(&name.as_str()) {
            of_pip.entry(name).or_insert_with(|| version.to_owned());
        }
    }
    listing.is_exported |= !from_places.is_empty();
    listing.missing_modules =
        from_places.iter().filter(|it| !of_pip.contains_key(*it)).map(|it| module_name(it)).collect();
    listing.pins = of_pip.into_iter().map(|(name, version)| format!("{name}=={version}")).collect();
    listing
}

/// The lines that may name a package, without comments and hashes.
fn entries(text: &str, is_yaml: bool) -> impl Iterator<Item = &str> {
    let mut is_listing = !is_yaml;
    text.lines().filter_map(move |line| {
        if is_yaml && line.starts_with(|it: char| it.is_ascii_alphabetic()) {
            is_listing = line.starts_with("dependencies:");
        }
        let line = if is_yaml { line.trim().strip_prefix("- ")? } else { line };
        let line = line.split(" #").next()?.split(" --hash").next()?.trim_end_matches('\\').trim();
        Some(line).filter(|line| is_listing && !line.is_empty() && !line.starts_with('#') && *line != "pip:")
    })
}

/// The name and version in `name=version=build`, and whether the build is one for Python.
fn conda_entry(line: &str) -> Option<(&str, &str, bool)> {
    let mut parts = line.rsplit("::").next()?.split('=');
    let (name, version, build) = (parts.next()?, parts.next()?, parts.next().unwrap_or_default());
    let is_name = name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it));
    (is_name && !version.is_empty()).then(|| (name, version, build.starts_with("py") || build.contains("py3")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXPORT: &str = "name: x\r\nchannels:\n  - defaults\ndependencies:\n  - _libgcc_mutex=0.1=main\n  \
        - python=3.10.4=h12_0\n  - conda-forge::attrs=25.1=pyh71_0\n  - matplotlib-base=3.5=py310h_0\n  - tzdata=2025a=h04_0\n  \
        - setuptools=75.8.0=py39h_0\n  - pip:\n      - Six==1.16.0\nprefix: /opt/conda\n";

    #[test]
    fn a_conda_export_gives_its_python_and_only_its_python_packages() {
        let Listing { python, pins, is_exported, .. } = read([EXPORT]);
        assert_eq!((python.unwrap().as_str(), is_exported), ("3.10", true));
        assert_eq!(pins, ["attrs==25.1", "matplotlib==3.5", "setuptools==75.8.0", "six==1.16.0"]);
    }

    #[test]
    fn a_freeze_takes_from_conda_the_versions_that_it_lacks() {
        let freeze = "# Editable install\n-e git+https://example.com/p.git@abc#egg=p\nattrs @ file:///home/conda/attrs\n\
                      My-Fork @ git+https://example.com/f\ntorch==2.0+cpu  # why\nidna==3.1 \\\n    --hash=sha256:00\n";
        let Listing { pins, loose, missing_modules, .. } = read([freeze, EXPORT]);
        assert_eq!(pins, ["attrs==25.1", "idna==3.1", "setuptools==75.8.0", "six==1.16.0", "torch==2.0"]);
        assert_eq!((loose, Vec::from_iter(missing_modules)), (vec![], vec!["my_fork".to_owned()]));
    }

    #[test]
    fn anything_else_is_loose() {
        let loose = ["six", "a>=1", "b~=1.2", "c==1.*", "d[x]==1", "e==1; os_name=='nt'"];
        assert_eq!(read(loose), Listing { loose: loose.map(Into::into).into(), ..Listing::default() });
    }
}
