//! What `--repair` tries on an answer that does not apply.

use bstr::{BString, ByteSlice};

use super::{Applied, extract_diff, wrapping};
use crate::base::Result;
use crate::tree::Tree;

/// The flag of a diff that was found in prose.
const EXTRACTED_DIFF: &str = "extracted_diff";
/// The flag of a diff that was taken out of JSON, colour codes or the like.
const UNWRAPPED_DIFF: &str = "unwrapped_diff";

pub struct Rescued {
    pub diff: BString,
    pub repairs: Vec<&'static str>,
    pub applied: Applied,
}

/// The one clear meaning of a patch that does not apply as it is, if it has one.
pub fn rescue(tree: &Tree, text: &[u8], most_bytes: u64) -> Result<Option<Rescued>> {
    let mut candidates = Vec::new();
    let extracted = text.to_str().ok().and_then(extract_diff).map(BString::from);
    let extracted = extracted.filter(|diff| diff.trim_end() != text.trim_end()).map(|diff| (diff, EXTRACTED_DIFF));
    for (inner, how) in wrapping::unwrap(text).map(|it| (it.diff, UNWRAPPED_DIFF)).into_iter().chain(extracted) {
        let repaired = super::repair(tree, &inner)?;
        candidates.push((inner, vec![how]));
        candidates.extend(repaired.map(|it| (it.diff, [vec![how], it.repairs].concat())));
    }
    candidates.extend(super::repair(tree, text)?.map(|repaired| (repaired.diff, repaired.repairs)));
    for (diff, repairs) in candidates {
        if let Ok(applied) = super::apply_within(tree, &diff, most_bytes)? {
            return Ok(Some(Rescued { diff, repairs, applied }));
        }
    }
    Ok(None)
}
