//! Blob ids, and the three-way merge of `git apply --3way`.

use bstr::ByteSlice;

use crate::error::Context;
use crate::patch::budget::{Budget, Work};

/// Git's name for a file's content, in hex.
pub fn blob_id(content: &[u8], budget: &Budget) -> Work<String> {
    budget.bytes(content.len())?;
    let id = gix::objs::compute_hash(gix::hash::Kind::Sha1, gix::objs::Kind::Blob, content);
    Ok(id.context("hashing a patched file")?.to_string())
}

/// The merged content, and whether it has conflicts. `changed_lines` bounds how far `theirs` is from `base`.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8], changed_lines: usize, budget: &Budget) -> Work<(Vec<u8>, bool)> {
    if base == ours || ours == theirs {
        return Ok((theirs.to_vec(), false));
    }
    if base == theirs {
        return Ok((ours.to_vec(), false));
    }
    if [base, ours, theirs].iter().any(|content| content.iter().take(8000).any(|byte| *byte == 0)) {
        return Ok((ours.to_vec(), true));
    }
    if !base.is_empty() {
        let [base_lines, our_lines] = [base, ours].map(|content| content.lines().count());
        let distance = changed_lines + base_lines.abs_diff(our_lines);
        budget.steps(distance.saturating_mul(distance + base_lines) / 4)?;
    }
    let merged =
        diffy::MergeOptions::new().set_conflict_style(diffy::ConflictStyle::Merge).merge_bytes(base, ours, theirs);
    Ok(match merged {
        Ok(content) => (content, false),
        Err(content) => (content, true),
    })
}
