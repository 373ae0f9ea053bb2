//! What `--repair` tries on an answer that does not apply.

use super::flag;
use crate::answer::extract_diff;
use crate::error::Result;
use crate::patch::{self, Applied};
use crate::tree::Tree;

pub struct Mended {
    pub diff: String,
    pub repairs: Vec<&'static str>,
    pub applied: Applied,
}

/// The one clear meaning of a patch that does not apply as it is, if it has one.
pub fn mend(tree: &Tree, text: &str, most_bytes: u64) -> Result<Option<Mended>> {
    let mut candidates = Vec::new();
    if let Some(extracted) = extract_diff(text).filter(|diff| diff.trim_end() != text.trim_end()) {
        let repaired = patch::repair(tree, &extracted)?;
        candidates.push((extracted, vec![flag::EXTRACTED_DIFF]));
        candidates.extend(repaired.map(|it| (it.diff, [vec![flag::EXTRACTED_DIFF], it.repairs].concat())));
    }
    candidates.extend(patch::repair(tree, text)?.map(|repaired| (repaired.diff, repaired.repairs)));
    for (diff, repairs) in candidates {
        if let Ok(applied) = patch::apply_within(tree, &diff, most_bytes)? {
            return Ok(Some(Mended { diff, repairs, applied }));
        }
    }
    Ok(None)
}
