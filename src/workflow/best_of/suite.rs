//! A repository's test files, and which of them are nearest to a change.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use bytes::Bytes;
use regex::bytes::Regex;

use super::change::Change;
use super::test_edits::is_test_file;
use crate::base::Result;
use crate::tree::{Kind, Tree};

/// What each kind of clue is worth, before its rarity among the test files is counted in.
const NAMED_AFTER_FILE: f64 = 2.0;
const IMPORTS_MODULE: f64 = 1.5;
const USES_DEFINITIONS: f64 = 2.0;
const NAMED_AFTER_FOLDER: f64 = 0.5;
/// Bounds the search for a patch that rewrites a whole file.
const MOST_DEFINITIONS: usize = 12;
/// A file that is not named as a test needs this many tests, or it is more likely a helper or data.
const TESTS_IN_UNNAMED_FILE: usize = 3;

struct TestFile {
    path: String,
    words: BTreeSet<String>,
    content: Bytes,
}

pub struct Suite(Vec<TestFile>);

impl Suite {
    pub fn read(tree: &Tree) -> Result<Self> {
        let mut files = Vec::new();
        for path in tree.paths_under("")? {
            let Some(path) = str::from_utf8(&path).ok().filter(|path| can_be_run(path)) else { continue };
            let Some(file) = tree.get(path)?.filter(|file| file.kind != Kind::Symlink) else { continue };
            let is_named = path.rsplit('/').next().is_some_and(|name| name.contains("test"));
            let needed = if is_named { 1 } else { TESTS_IN_UNNAMED_FILE };
            if file.content.find_iter("def test").nth(needed - 1).is_some() {
                files.push(TestFile { path: path.to_owned(), words: words(path), content: file.content });
            }
        }
        Ok(Self(files))
    }

    pub fn all(&self) -> Vec<String> {
        self.0.iter().map(|file| file.path.clone()).collect()
    }

    /// Up to `most` files, the nearest first. Each changed file's best come before any one's second best.
    pub fn nearest(&self, changes: &[Change], most: usize) -> Vec<String> {
        // No test that passed at the base commit can depend on a file that was not there.
        let existing = changes.iter().filter(|change| change.before.is_some() && !is_test_file(&change.path));
        let mut ranked = Vec::new();
        for change in existing {
            let mut scores: Vec<_> = self.scores(change).into_iter().collect();
            scores.sort_by(|a, b| b.1.total_cmp(&a.1));
            let is_code = change.path.ends_with(".py");
            ranked.extend(scores.into_iter().take(most).zip(0..).map(|(scored, rank)| ((!is_code, rank), scored)));
        }
        ranked.sort_by(|(a, (_, a_score)), (b, (_, b_score))| a.cmp(b).then(b_score.total_cmp(a_score)));
        let mut seen = BTreeSet::new();
        let paths = ranked.into_iter().map(|(_, (path, _))| path).filter(|path| seen.insert(*path));
        paths.take(most).map(str::to_owned).collect()
    }

    fn scores(&self, change: &Change) -> BTreeMap<&str, f64> {
        let mut scores = BTreeMap::new();
        let mut add = |weight: f64, fits: &dyn Fn(&TestFile) -> bool| {
            let fitting: Vec<_> = self.0.iter().filter(|file| fits(file)).collect();
            let rarity = (1.0 + self.0.len() as f64 / fitting.len().max(1) as f64).ln();
            for file in fitting {
                *scores.entry(file.path.as_str()).or_default() += weight * rarity;
            }
        };
        let module = module_path(&change.path);
        let (folders, name) = module.rsplit_once('/').unwrap_or(("", module));
        let own_words = words(name);
        for word in &own_words {
            add(NAMED_AFTER_FILE / own_words.len() as f64, &|file| file.words.contains(word));
        }
        for word in words(folders).difference(&own_words) {
            add(NAMED_AFTER_FOLDER, &|file| file.words.contains(word));
        }
        if change.path.ends_with(".py") {
            let definitions: Vec<_> = change.definitions().into_iter().take(MOST_DEFINITIONS).collect();
            let uses = definitions.iter().map(|name| (USES_DEFINITIONS / definitions.len() as f64, name.clone()));
            for (weight, pattern) in uses.chain([(IMPORTS_MODULE, import_of(folders, name))]) {
                let Ok(pattern) = Regex::new(&format!(r"(?-u:\b)(?:{pattern})(?-u:\b)")) else { continue };
                add(weight, &|file| pattern.is_match(&file.content));
            }
        }
        scores
    }
}

/// The name goes on a command line, where a space or a leading dash would mean something else.
fn can_be_run(path: &str) -> bool {
    let is_support = ["conftest.py", "runtests.py", "__init__.py"].iter().any(|name| path.ends_with(name));
    let is_plain = !path.starts_with('-') && !path.contains(char::is_whitespace);
    path.ends_with(".py") && is_test_file(path) && is_plain && !is_support
}

/// A file's path as an import sees it, with no source folder, extension or `__init__`.
fn module_path(path: &str) -> &str {
    let path = ["src/", "lib/"].iter().find_map(|root| path.strip_prefix(root)).unwrap_or(path);
    let path = path.rsplit_once('.').filter(|(_, extension)| !extension.contains('/')).map_or(path, |(stem, _)| stem);
    path.strip_suffix("/__init__").unwrap_or(path)
}

fn import_of(folders: &str, name: &str) -> String {
    let (package, name) = (regex::escape(&folders.replace('/', ".")), regex::escape(name));
    if package.is_empty() {
        return format!("(?:from|import) {name}");
    }
    format!(r"{package}(?:\.| import (?:\([^)]*|.*)(?-u:\b)){name}")
}

/// The stems of a path's words, so that `query.py` meets `queries/tests.py`, and `deletion.py` `delete/tests.py`.
fn words(path: &str) -> BTreeSet<String> {
    let path = path.to_lowercase();
    let words = path.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !matches!(*word, "" | "py" | "test" | "tests")).map(|word| stem(word).to_owned()).collect()
}

fn stem(word: &str) -> &str {
    const ENDINGS: [&str; 9] = ["ation", "ator", "ate", "ion", "ing", "ie", "er", "e", "y"];
    const SHORTEST_STEM: usize = 4;
    let singular = word.strip_suffix('s').unwrap_or(word);
    let mut stems = ENDINGS.iter().filter_map(|ending| singular.strip_suffix(ending));
    stems.find(|stem| stem.len() >= SHORTEST_STEM).unwrap_or(singular)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::File;
    use crate::workflow::best_of::change;

    const QUERY: &str =
        "class Query:\n    def count(\n        self,\n    ):\n        return 0\n\n    def other(self): ...\n";

    fn nearest(edits: &[(&str, &str)], most: usize) -> Vec<String> {
        let files = [
            ("shop/db/query.py", QUERY),
            ("shop/mail.py", "a = 1\n"),
            ("tests/queries/tests.py", "from shop.db import (\n    a, query,\n)\ndef test_a(): ..."),
            ("tests/queries/models.py", "def test_helper(): ..."),
            ("tests/test_totals.py", "def test_a(): Query().count()"),
            ("tests/test_post.py", "import shop.mail\ndef test_a(): other()"),
            ("tests/test_far.py", "import shop.mailbox\ndef test_a(): recount()"),
        ];
        let base = Tree::of(files.map(|(path, text)| (path, File::regular(text))));
        let mut patched = base.clone();
        for (path, text) in edits {
            patched.set(path, Some(File::regular(text.to_string()))).unwrap();
        }
        Suite::read(&base).unwrap().nearest(&change::between(&base, &patched).unwrap(), most)
    }

    #[test]
    fn forms_of_one_word_meet() {
        assert_eq!(words("deletion/aggregates/caches.py"), words("tests/aggregation/test_cache_delete.py"));
        assert_ne!(words("state.py"), words("sting.py"));
    }

    #[test]
    fn names_imports_and_changed_definitions_lead_to_tests() {
        let counting = QUERY.replace('0', "1");
        let (query, mail) = (("shop/db/query.py", counting.as_str()), ("shop/mail.py", "a = 2\n"));
        assert_eq!(nearest(&[query], 9), ["tests/queries/tests.py", "tests/test_totals.py"]);
        assert_eq!(nearest(&[mail], 9), ["tests/test_post.py"]);
        assert_eq!(nearest(&[query, mail], 2), ["tests/queries/tests.py", "tests/test_post.py"]);
        assert_eq!(nearest(&[("query.py", "a = 1")], 9), [""; 0]);
    }
}
