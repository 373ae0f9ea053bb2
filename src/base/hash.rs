//! Hashes as text. Stored runs hold them, so they must stay as they are.

use sha2::{Digest, Sha256};

pub fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

/// Sixteen digits of BLAKE3, for names and keys.
pub fn short_hash(content: impl AsRef<[u8]>) -> String {
    blake3::hash(content.as_ref()).to_hex()[..16].to_owned()
}
