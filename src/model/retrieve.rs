//! Choosing the source files that an issue is most likely about, by BM25.

use std::collections::{BTreeSet, HashMap};

use crate::base::Result;
use crate::tree::{Kind, Tree};

const FILES_KEPT: usize = 20;
const LARGEST_FILE: usize = 1 << 20;
const LINES_IN_A_PASSAGE: usize = 40;
const SOURCE_EXTENSIONS: [&str; 15] =
    ["py", "pyx", "c", "h", "cpp", "rs", "go", "java", "js", "jsx", "ts", "tsx", "rb", "php", "cs"];
/// Folders that a fix seldom touches and that share many words with an issue.
const SIDE_FOLDERS: [&str; 7] = ["test", "tests", "testing", "doc", "docs", "examples", "benchmarks"];

pub struct SourceFile {
    pub path: String,
    /// In the file's order, and together the whole file.
    pub passages: Vec<Passage>,
}

pub struct Passage {
    pub first_line: usize,
    pub text: String,
    pub score: f64,
}

/// The best files, best first.
pub fn rank(issue: &str, tree: &Tree) -> Result<Vec<SourceFile>> {
    let mut files = Vec::new();
    for path in tree.paths_under("")? {
        let Some(path) = str::from_utf8(&path).ok().filter(|path| is_source(path, issue)) else { continue };
        let file = tree.get(path)?.filter(|file| file.kind != Kind::Symlink && file.content.len() <= LARGEST_FILE);
        let text = file.and_then(|file| String::from_utf8(file.content.to_vec()).ok());
        files.extend(text.filter(|text| !text.is_empty()).map(|text| (path.to_owned(), text)));
    }
    let query = Query::new(issue);
    let by_content = query.scores(files.iter().map(|(_, text)| text.as_str()));
    let by_path = query.scores(files.iter().map(|(path, _)| path.as_str()));
    let (best_content, best_path) = (highest(&by_content), highest(&by_path));
    let score = |index: usize, path: &str| {
        by_content[index] / best_content
            + 0.3 * by_path[index] / best_path
            + if is_named(path, issue) { 0.5 } else { 0.0 }
    };
    let mut scored: Vec<_> = files.into_iter().enumerate().map(|(index, file)| (score(index, &file.0), file)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = scored.into_iter().take(FILES_KEPT);
    Ok(best.map(|(_, (path, text))| SourceFile { path, passages: passages(&text, &query) }).collect())
}

fn highest(scores: &[f64]) -> f64 {
    scores.iter().copied().fold(f64::MIN_POSITIVE, f64::max)
}

fn is_source(path: &str, issue: &str) -> bool {
    let is_code = path.rsplit_once('.').is_some_and(|(_, extension)| SOURCE_EXTENSIONS.contains(&extension));
    let is_aside = SIDE_FOLDERS.contains(&path.split('/').next().unwrap_or_default()) || path.contains("/tests/");
    is_code && (!is_aside || issue.contains(path))
}

/// Whether the issue names the file, as in a traceback, or its module.
fn is_named(path: &str, issue: &str) -> bool {
    let path = ["src/", "lib/"].iter().find_map(|root| path.strip_prefix(root)).unwrap_or(path);
    let module = path.strip_suffix(".py").filter(|module| module.contains('/')).map(|module| module.replace('/', "."));
    issue.contains(path) || module.is_some_and(|module| issue.contains(&module))
}

fn passages(text: &str, query: &Query) -> Vec<Passage> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let texts: Vec<String> = lines.chunks(LINES_IN_A_PASSAGE).map(<[&str]>::concat).collect();
    let scores = query.scores(texts.iter().map(String::as_str));
    let numbered = texts.into_iter().zip(scores).zip((1..).step_by(LINES_IN_A_PASSAGE));
    numbered.map(|((text, score), first_line)| Passage { first_line, text, score }).collect()
}

/// The issue's distinct terms, each with its place among them.
struct Query(HashMap<String, usize>);

impl Query {
    fn new(issue: &str) -> Self {
        let distinct: BTreeSet<String> = terms(&issue.to_ascii_lowercase()).map(str::to_owned).collect();
        Self(distinct.into_iter().zip(0..).collect())
    }

    fn scores<'a>(&self, documents: impl Iterator<Item = &'a str>) -> Vec<f64> {
        const SATURATION: f64 = 1.2;
        const LENGTH_WEIGHT: f64 = 0.75;
        let mut documents_with = vec![0.0; self.0.len()];
        let mut counted = Vec::new();
        for document in documents {
            let mut counts = vec![0u32; self.0.len()];
            for &term in terms(&document.to_ascii_lowercase()).filter_map(|term| self.0.get(term)) {
                documents_with[term] += if counts[term] == 0 { 1.0 } else { 0.0 };
                counts[term] += 1;
            }
            counted.push((document.len() as f64, counts));
        }
        let total = counted.len() as f64;
        let mean_length = counted.iter().map(|(length, _)| length).sum::<f64>() / total;
        let rarities: Vec<f64> = documents_with.iter().map(|with| ((total + 1.0) / (with + 0.5)).ln()).collect();
        let score = |(length, counts): &(f64, Vec<u32>)| {
            let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / mean_length);
            counts
                .iter()
                .zip(&rarities)
                .map(|(&count, rarity)| rarity * f64::from(count) / (f64::from(count) + damping))
                .sum()
        };
        counted.iter().map(score).collect()
    }
}

/// Each identifier, and also its parts between underscores.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    let identifiers = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let with_parts =
        identifiers.flat_map(|whole| [whole].into_iter().chain(whole.split('_').filter(move |part| *part != whole)));
    with_parts.filter(|term| term.len() > 1)
}
