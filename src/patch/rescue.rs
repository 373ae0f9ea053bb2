//! What `--repair` tries on an answer that does not apply.

use super::{Applied, extract_diff};
use crate::base::Result;
use crate::tree::Tree;

/// The flag of a diff that was found in prose.
const EXTRACTED_DIFF: &str = "extracted_diff";

pub struct Rescued {
    pub diff: String,
    pub repairs: Vec<&'static str>,
    pub applied: Applied,
}

/// The one clear meaning of a patch that does not apply as it is, if it has one.
pub fn rescue(tree: &Tree, text: &str, most_bytes: u64) -> Result<Option<Rescued>> {
    let mut candidates = Vec::new();
    if let Some(extracted) = extract_diff(text).filter(|diff| diff.trim_end() != text.trim_end()) {
        let repaired = super::repair(tree, &extracted)?;
        candidates.push((extracted, vec![EXTRACTED_DIFF]));
        candidates.extend(repaired.map(|it| (it.diff, [vec![EXTRACTED_DIFF], it.repairs].concat())));
    }
    candidates.extend(super::repair(tree, text)?.map(|repaired| (repaired.diff, repaired.repairs)));
    for (diff, repairs) in candidates {
        if let Ok(applied) = super::apply_within(tree, &diff, most_bytes)? {
            return Ok(Some(Rescued { diff, repairs, applied }));
        }
    }
    Ok(None)
}
