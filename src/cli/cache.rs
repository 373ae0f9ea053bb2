//! `swegrade cache`: where it is, how large it is, moving it and making it smaller.

use std::path::PathBuf;

use indicatif::DecimalBytes;
use serde_json::{Value, json};

use super::filter::FilterFlags;
use super::session::Session;
use super::{Globals, Status, print, say};
use crate::base::limits::size;
use crate::base::text::{columns, counted, escape_controls, json_line};
use crate::base::{Result, blocking};
use crate::store::Bucket;
use crate::workflow::bundle;
use crate::workflow::bundle::prune::{folders, part, prune, remove, usage};

const EXAMPLES: &str = "\
Examples:
  cd \"$(swegrade cache dir)\"
  swegrade cache size
  swegrade cache clean executions      Forget the cached test runs, and keep the rest
  swegrade cache clean                 Remove everything; it is fetched and built again on next use
  swegrade cache prune --max-size 2G
  swegrade cache export verified --only wasm -o verified.bundle
  swegrade cache import verified.bundle      Then `run` works with --offline";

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
    /// Remove what is least missed, until the cache fits a size
    #[command(after_help = EXAMPLES)]
    Prune {
        /// Such as 500M or 2G
        #[arg(long, value_name = "SIZE", value_parser = size)]
        max_size: u64,
    },
    /// Write one file with all that some tasks need, fetching and building it first
    #[command(after_help = EXAMPLES)]
    Export {
        #[command(flatten)]
        selection: FilterFlags,
        /// Add the runtimes that these tasks do not need
        #[arg(long)]
        all_runtimes: bool,
        /// Add the compiled packages of every known environment, which takes an hour or more
        #[arg(long)]
        all_packages: bool,
        /// The bundle to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Check a bundle, and add it to the cache
    #[command(after_help = EXAMPLES)]
    Import {
        /// A file that `cache export` wrote
        bundle: PathBuf,
        /// Refuse any file but the one with this checksum, which `cache export` prints
        #[arg(long, value_name = "HEX")]
        sha256: Option<String>,
    },
}

pub fn run(args: Args, globals: &Globals) -> Result<Status> {
    let store = globals.store()?;
    let (json, text) = match args.action {
        Action::Dir => {
            let dir = store.root().to_string_lossy();
            (json!({ "dir": dir }), escape_controls(&dir) + "\n")
        }
        Action::Size => {
            let mut sizes = Vec::new();
            for name in Bucket::ALL.map(part) {
                sizes.push((name, folders(&store, name)?.iter().map(|folder| usage(folder).0).sum::<u64>()));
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
                    freed += usage(&folder).0;
                    remove(&folder)?;
                }
            }
            (json!({ "freed": freed }), format!("Freed {}.\n", DecimalBytes(freed)))
        }
        Action::Prune { max_size } => {
            let (freed, left) = prune(&store, max_size)?;
            let text = format!("Freed {}, which leaves {}.\n", DecimalBytes(freed), DecimalBytes(left));
            (json!({ "freed": freed, "left": left }), text)
        }
        Action::Export { selection, all_runtimes, all_packages, output } => {
            return export(selection, bundle::Extras { all_runtimes, all_packages }, output, globals);
        }
        Action::Import { bundle, sha256 } => return import(bundle, sha256, globals),
    };
    answer(&json, &text, globals)
}

fn export(selection: FilterFlags, extras: bundle::Extras, file: PathBuf, globals: &Globals) -> Result<Status> {
    let (session, name) = (Session::new(globals, false)?, escape_controls(&file.to_string_lossy()));
    let work = bundle::export(session.driver(None)?.pipeline, selection.into(), extras, file);
    session.run(work, |made| {
        let (size, tasks) = (DecimalBytes(made.bytes), counted(made.tasks, "task"));
        answer(&json!(made), &format!("Wrote {name}: {size} for {tasks}.\nSHA-256: {}\n", made.sha256), globals)
    })
}

fn import(file: PathBuf, sha256: Option<String>, globals: &Globals) -> Result<Status> {
    let session = Session::new(globals, false)?;
    let store = session.store.clone();
    session.run(blocking(move || bundle::import(&store, &file, sha256.as_deref())), |taken| {
        if taken.swegrade != env!("CARGO_PKG_VERSION") {
            let version = escape_controls(&taken.swegrade);
            say(&format!("The bundle is from swegrade {version}, so it may lack what this version needs."));
        }
        answer(&json!(taken), &format!("Imported {}.\n", counted(taken.members, "file")), globals)
    })
}

fn answer(json: &Value, text: &str, globals: &Globals) -> Result<Status> {
    print(&if globals.json { json_line(json)? } else { text.to_owned() })?;
    Ok(Status::Done)
}
