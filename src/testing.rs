//! What tests of several modules share.

mod needs;
pub mod server;

use std::path::PathBuf;

pub use needs::{shared_data, skip};

use crate::store::Store;

/// The user's own cache, so that tests build each runtime once and share it with the command.
pub fn shared_store() -> Store {
    Store::open(std::env::var_os("SWEGRADE_CACHE").map(PathBuf::from), false).unwrap()
}
