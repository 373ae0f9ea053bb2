//! The guest's files that a compilation could read. The compiler is shown only these, so they also name its result.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use regex::bytes::Regex;

use super::compilation::Compilation;
use crate::backend::wasm::kernel::GuestFiles;
use crate::base::Result;

/// Every branch of a condition counts, and so does a macro that holds a header's name.
static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m-u)^[ \t]*#[ \t]*(?:include|define|if|elif)(?:\\\r?\n|[^\n])*").unwrap());
static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?-u)[<"]([\w./+-]+)[>"]"#).unwrap());

/// Each file's hash and content, by its absolute path.
pub type Visible = BTreeMap<String, (blake3::Hash, Bytes)>;

#[derive(Default)]
pub struct Scanner {
    names: HashMap<blake3::Hash, Arc<[String]>>,
}

impl Scanner {
    pub fn reachable(&mut self, compilation: &Compilation, files: GuestFiles<'_>) -> Result<Visible> {
        let (mut visible, mut tried) = (Visible::new(), BTreeSet::new());
        let in_folders = |name: &str| Vec::from_iter(compilation.folders.iter().map(|folder| joined(folder, name)));
        let mut sought = BTreeSet::from_iter(compilation.flags.iter().flat_map(|flag| names_in(flag.as_bytes())));
        sought.extend(compilation.hints.iter().cloned());
        // These may be meant for any file's own folder.
        let everywhere = sought.clone();
        let mut pending = Vec::from_iter(sought.iter().flat_map(|name| in_folders(name)));
        pending.extend(compilation.files.iter().map(|path| joined("", path)));
        while let Some(path) = pending.pop() {
            if !tried.insert(path.clone()) {
                continue;
            }
            let Some(content) = files(&path)? else { continue };
            let hash = blake3::hash(&content);
            let scan = || DIRECTIVE.find_iter(&content).flat_map(|line| names_in(line.as_bytes())).collect();
            for name in self.names.entry(hash).or_insert_with(scan).iter().chain(&everywhere) {
                pending.push(joined(&format!("{path}/.."), name));
                if !sought.contains(name) {
                    sought.insert(name.clone());
                    pending.extend(in_folders(name));
                }
            }
            visible.insert(path, (hash, content));
        }
        Ok(visible)
    }
}

fn names_in(text: &[u8]) -> impl Iterator<Item = String> {
    NAME.captures_iter(text).map(|found| String::from_utf8_lossy(&found[1]).into_owned())
}

/// Without `.` and `..`, which the compiler also resolves by the text alone.
fn joined(folder: &str, name: &str) -> String {
    let mut parts = Vec::new();
    for part in if name.starts_with('/') { "" } else { folder }.split('/').chain(name.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compilation_sees_what_it_could_include_and_no_more() {
        let files = BTreeMap::from([
            ("/src/main.c", "#include \"../own.h\"\n # if 0\n#include <twice.h>\n#endif\nputs(\"text.h\");"),
            ("/own.h", "#define NAMED \\\n <deep/named.h>\n#include \"own.h\""),
            ("/one/twice.h", "#include_next <twice.h>"),
            ("/two/twice.h", ""),
            ("/two/deep/named.h", ""),
            ("/two/flag.h", ""),
            ("/src/hinted.h", ""),
            ("/src/text.h", ""),
        ]);
        let compilation = Compilation {
            files: vec!["/src/main.c".into()],
            folders: vec!["/one".into(), "/two".into()],
            flags: vec!["-DCONFIG=<flag.h>".into()],
            hints: vec!["hinted.h".into()],
            is_cxx: false,
        };
        let mut read = |path: &str| Ok(files.get(path).map(|text| Bytes::from(*text)));
        let visible = Scanner::default().reachable(&compilation, &mut read).unwrap();
        assert!(visible.keys().eq(files.keys().filter(|path| **path != "/src/text.h")), "{:?}", visible.keys());
    }
}
