//! The list of a bundle's members, and which members a bundle may have.

use serde::{Deserialize, Serialize};

use crate::store::Bucket;

pub const MANIFEST: &str = "bundle.json";
/// The version of the format.
pub const SCHEMA: u32 = 1;
/// Ends the name of the file in which the cache keeps an entry's hash.
const SEAL: &str = ".seal";
const PACKS: &str = "trees";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub schema: u32,
    /// The version that made the bundle.
    pub swegrade: String,
    pub members: Vec<Member>,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub size: u64,
    pub blake3: String,
}

/// Where a member goes in the cache.
#[derive(Debug, PartialEq, Eq)]
pub enum Place<'a> {
    Entry(Bucket, &'a str),
    /// Git objects, for the cache's repository of this name.
    Pack(&'a str),
}

pub fn pack_name(repo: &str) -> String {
    format!("{PACKS}/{}.pack", repo.replace('/', "__"))
}

/// `None` for all that a bundle may not carry. What it may is only ever read as data, or run in the sandbox: no
/// native code, no build tool, no git configuration and no result of a run.
pub fn place(member: &str) -> Option<Place<'_>> {
    let is_plain = |part: &str| {
        let allowed = part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+!".contains(&byte));
        let is_reserved = [".", ".lock", SEAL].iter().any(|ending| part.to_ascii_lowercase().ends_with(ending));
        allowed && !part.is_empty() && !part.starts_with('.') && !is_reserved
    };
    let (folder, name) = member.split_once('/').filter(|_| member.split('/').all(is_plain))?;
    let depth = name.split('/').count();
    if folder == PACKS {
        return name.strip_suffix(".pack").filter(|repo| depth == 1 && repo.contains("__")).map(Place::Pack);
    }
    let bucket = Bucket::ALL.into_iter().find(|bucket| bucket.folder() == folder)?;
    let allowed = match bucket {
        Bucket::Datasets | Bucket::Packages | Bucket::Bytecode => true,
        Bucket::Runtimes => depth == 1 && name.starts_with("python-"),
        Bucket::Repositories => depth == 2 && name.starts_with("releases/"),
        _ => false,
    };
    allowed.then_some(Place::Entry(bucket, name))
}
