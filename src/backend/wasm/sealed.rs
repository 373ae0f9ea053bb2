//! Cache entries with a checksum in front, so that a damaged one reads as absent and is made again.

use bytes::Bytes;

use crate::error::Result;
use crate::store::{Bucket, Store};

pub fn read(store: &Store, bucket: Bucket, name: &str) -> Option<Bytes> {
    let entry = Bytes::from(store.read(bucket, name)?);
    let (checksum, content) = entry.split_first_chunk::<{ blake3::OUT_LEN }>()?;
    (blake3::hash(content) == *checksum).then(|| entry.slice_ref(content))
}

pub fn write(store: &Store, bucket: Bucket, name: &str, content: &[u8]) -> Result<()> {
    store.write(bucket, name, &[blake3::hash(content).as_bytes(), content].concat()).map(drop)
}
