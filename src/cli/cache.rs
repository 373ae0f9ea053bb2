//! `swegrade cache`: where it is, how large it is, and emptying it.

use std::path::{Path, PathBuf};

use indicatif::DecimalBytes;
use serde_json::json;

use super::{Globals, Status, print};
use crate::error::Result;
use crate::report::terminal::{columns, inert};
use crate::store::{Bucket, Store};

const EXAMPLES: &str = "\
Examples:
  cd \"$(swegrade cache dir)\"
  swegrade cache size
  swegrade cache clean executions      Forget the cached test runs, and keep the rest
  swegrade cache clean                 Remove everything; it is fetched and built again on next use";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the cache's folder
    #[command(after_help = EXAMPLES)]
    Dir,
    /// Print the size of each part
    #[command(after_help = EXAMPLES)]
    Size,
    /// Remove some parts, or all
    #[command(after_help = EXAMPLES)]
    Clean {
        /// What to remove [default: everything]
        #[arg(value_name = "PART", value_parser = Bucket::ALL.map(part))]
        parts: Vec<String>,
    },
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let store = globals.store()?;
    let (json, text) = match args.action {
        Action::Dir => {
            let dir = store.root().to_string_lossy();
            (json!({ "dir": dir }), inert(&dir) + "\n")
        }
        Action::Size => {
            let mut sizes = Vec::new();
            for name in Bucket::ALL.map(part) {
                sizes.push((name, folders(&store, name)?.iter().map(|folder| size(folder)).sum::<u64>()));
            }
            sizes.push(("total", sizes.iter().map(|(_, bytes)| bytes).sum()));
            let rows: Vec<_> =
                sizes.iter().map(|&(name, it)| vec![name.into(), DecimalBytes(it).to_string()]).collect();
            (sizes.into_iter().collect(), columns(&rows))
        }
        Action::Clean { parts } => {
            let mut freed = 0;
            for name in
                Bucket::ALL.map(part).into_iter().filter(|name| parts.is_empty() || parts.iter().any(|it| it == name))
            {
                for folder in folders(&store, name)? {
                    freed += size(&folder);
                    fs_err::remove_dir_all(folder)?;
                }
            }
            (json!({ "freed": freed }), format!("Freed {}.\n", DecimalBytes(freed)))
        }
    };
    print(&if globals.json { format!("{json}\n") } else { text })?;
    Ok(Status::Done)
}

/// The bucket's name without its version.
fn part(bucket: Bucket) -> &'static str {
    bucket.folder().rsplit_once("-v").map_or(bucket.folder(), |(name, _)| name)
}

/// The part's folders of every version, and nothing else: `--cache-dir` may name a folder with other things in it.
fn folders(store: &Store, part: &str) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for entry in fs_err::read_dir(store.root())? {
        let entry = entry?;
        let name = entry.file_name();
        let version = name.to_str().and_then(|name| name.strip_prefix(part)?.strip_prefix("-v")?.parse::<u32>().ok());
        folders.extend(version.map(|_| entry.path()));
    }
    Ok(folders)
}

/// Another process may be changing the cache, so what cannot be read counts as nothing.
fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => {
            fs_err::read_dir(path).into_iter().flatten().flatten().map(|it| size(&it.path())).sum()
        }
        Ok(found) => found.len(),
        Err(_) => 0,
    }
}
