mod examples;
#[cfg(unix)]
mod generated;
#[cfg(unix)]
mod real_data;
mod repairs;
#[cfg(unix)]
mod tools;

use crate::tree::{File, Tree};

fn tree(files: &[(&str, &str)]) -> Tree {
    Tree::of(files.iter().map(|(path, text)| (path, File::regular(text.to_string()))))
}

fn text(tree: &Tree, path: &str) -> Option<String> {
    tree.get(path).unwrap().map(|file| String::from_utf8(file.content.to_vec()).unwrap())
}
