//! Where git puts a hunk: at the nearest exact match that no earlier hunk has touched.

use crate::patch::budget::{Budget, Work};
use crate::patch::hunk::{self, Hunk};
use crate::patch::rejection::{Rejection, SEARCH_LIMIT};

#[derive(Default)]
pub struct Placed {
    pub content: Vec<u8>,
    /// The text of the hunks that found no place.
    pub rejected_hunks: Vec<u8>,
    /// Why the first of them did not.
    pub rejection: Option<Rejection>,
}

pub fn apply_hunks(content: &[u8], hunks: &[(Hunk, &[u8])], budget: &Budget) -> Work<Placed> {
    let original = hunk::split(content, budget)?;
    // Each line, and whether a hunk put it there.
    let mut lines: Vec<_> = original.iter().map(|line| (*line, false)).collect();
    let mut placed = Placed::default();
    for ((hunk, text), number) in hunks.iter().zip(1..) {
        let old = hunk.old_lines();
        if let Some(start) = find(&lines, hunk, &old, budget)? {
            budget.steps((lines.len() - start) / 8)?;
            lines.splice(start..start + old.len(), hunk.new_lines().into_iter().map(|line| (line, true)));
            continue;
        }
        placed.rejected_hunks.extend_from_slice(text);
        if placed.rejection.is_none() {
            budget.steps(original.len().saturating_mul(old.len()).min(SEARCH_LIMIT))?;
            placed.rejection = Some(Rejection::mismatch(hunk, &original).in_hunk(number));
        }
    }
    lines.iter().for_each(|(line, _)| placed.content.extend_from_slice(line));
    Ok(placed)
}

fn find(lines: &[(&[u8], bool)], hunk: &Hunk, old: &[&[u8]], budget: &Budget) -> Work<Option<usize>> {
    let Some(last_start) = lines.len().checked_sub(old.len()) else { return Ok(None) };
    let (at_top, at_bottom) = (hunk.old_start <= 1, hunk.trailing_context() == 0);
    let fits = |start: usize| -> Work<bool> {
        budget.steps(1)?;
        for (index, (wanted, (found, is_patched))) in old.iter().zip(lines.iter().skip(start)).enumerate() {
            // A last line marked as having no newline also matches one that goes on with white space.
            let is_open = index + 1 == old.len() && !at_bottom && !wanted.ends_with(b"\n");
            let found = match found.split_at_checked(wanted.len()) {
                Some((head, rest)) if is_open && rest.trim_ascii().is_empty() => head,
                _ => found,
            };
            if *is_patched || !budget.equal(wanted, found)? {
                return Ok(false);
            }
        }
        Ok(true)
    };
    if at_top || at_bottom {
        let start = if at_top { 0 } else { last_start };
        return Ok(((!at_bottom || start == last_start) && fits(start)?).then_some(start));
    }
    let stated = hunk.new_start.saturating_sub(1).min(last_start);
    for distance in 0..=stated.max(last_start - stated) {
        let later = Some(stated + distance).filter(|start| *start <= last_start);
        for start in [later, stated.checked_sub(distance)].into_iter().flatten() {
            if fits(start)? {
                return Ok(Some(start));
            }
        }
    }
    Ok(None)
}
