//! The manual's links lead somewhere, its index lists every page, and the code names only pages that exist.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn pages() -> Vec<PathBuf> {
    let mut pages = files_under(&root().join("docs"));
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    assert!(pages.len() > 1, "the manual has no pages");
    pages
}

/// The first group of each match.
fn find_all(pattern: &Regex, text: &str) -> Vec<String> {
    pattern.captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// A page without its fenced code, in which nothing is a link or a heading.
fn prose(page: &Path) -> String {
    let fenced = Regex::new(r"(?ms)^```.*?^```").unwrap();
    fenced.replace_all(&fs::read_to_string(page).unwrap(), "").into_owned()
}

fn relative_links(page: &Path) -> Vec<String> {
    let mut links = find_all(&Regex::new(r"\]\(([^)\s]+)\)").unwrap(), &prose(page));
    links.retain(|link| !link.contains("://"));
    links
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let headings = find_all(&Regex::new(r"(?m)^#+ (.+)$").unwrap(), &prose(page));
    let punctuation = Regex::new(r"[^\w -]").unwrap();
    headings.iter().map(|heading| punctuation.replace_all(heading, "").to_lowercase().replace(' ', "-")).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut dead = Vec::new();
    for page in pages().into_iter().chain([root().join("README.md")]) {
        for link in relative_links(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((link.as_str(), ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let is_live = target.exists() && (anchor.is_empty() || anchors(&target).contains(&anchor.to_owned()));
            if !is_live {
                dead.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(dead.is_empty(), "these links are dead: {dead:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let docs = root().join("docs");
    let index = docs.join("README.md");
    let listed: Vec<PathBuf> = relative_links(&index).iter().map(|link| docs.join(link)).collect();
    let mut missing = pages();
    missing.retain(|page| *page != index && !listed.contains(page));
    assert!(missing.is_empty(), "docs/README.md does not list {missing:#?}");
}

#[test]
fn the_code_names_only_pages_that_exist() {
    let mention = Regex::new(r"\b(docs/[\w/-]+\.md)\b").unwrap();
    let mut dead = Vec::new();
    for folder in ["src", "python", "runtimes"] {
        for file in files_under(&root().join(folder)) {
            for page in find_all(&mention, &String::from_utf8_lossy(&fs::read(&file).unwrap())) {
                if !root().join(&page).exists() {
                    dead.push(format!("{}: {page}", file.display()));
                }
            }
        }
    }
    assert!(dead.is_empty(), "these pages do not exist: {dead:#?}");
}
