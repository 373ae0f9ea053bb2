//! Bundles, which carry what some tasks need from one cache to another, and keeping a cache within a size.
//!
//! A bundle is a zip file. `bundle.json` lists every other member with its size and hash.

mod bytecode;
mod export;
mod import;
mod manifest;
mod pack;
pub mod prune;
#[cfg(test)]
mod tests;
mod witness;

use std::path::Path;

use sha2::{Digest, Sha256};

pub use self::export::{Request, export};
pub use self::import::import;
pub use self::witness::Witness;

fn sha256_of(path: &Path) -> std::io::Result<String> {
    let mut hasher = Sha256::new();
    std::io::copy(&mut fs_err::File::open(path)?, &mut hasher)?;
    Ok(hex::encode(hasher.finalize()))
}
