//! Blob ids, and the three-way merge of `git apply --3way`.

use std::ops::Range;

use bstr::ByteSlice;

use crate::base::Context;
use crate::patch::budget::{Budget, Work};
use crate::patch::hunk;

/// Conflicts with no more lines than this between them are shown as one.
const CONFLICT_GAP: usize = 3;

type Lines<'a> = Vec<&'a [u8]>;

/// Old lines, and the new lines that replace them.
type Difference = (Range<usize>, Range<usize>);

enum Piece<'a> {
    Common(Lines<'a>),
    OneSided(Lines<'a>),
    Conflict([Lines<'a>; 2]),
}

/// Git's name for a file's content, in hex.
pub fn blob_id(content: &[u8], budget: &Budget) -> Work<String> {
    budget.bytes(content.len())?;
    let id = gix::objs::compute_hash(gix::hash::Kind::Sha1, gix::objs::Kind::Blob, content);
    Ok(id.context("hashing a patched file")?.to_string())
}

/// The merged content, and whether it has conflicts.
///
/// Their markers stay in the tree for the later commands to meet, so they are drawn as git draws them, not as diffy does.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8], budget: &Budget) -> Work<(Vec<u8>, bool)> {
    if base == ours || ours == theirs {
        return Ok((theirs.to_vec(), false));
    }
    if base == theirs {
        return Ok((ours.to_vec(), false));
    }
    if [base, ours, theirs].iter().any(|content| content.iter().take(8000).any(|byte| *byte == 0)) {
        return Ok((ours.to_vec(), true));
    }
    let begins_with =
        |content: &[u8], ending| content.lines_with_terminator().next().is_some_and(|it| it.ends_with_str(ending));
    let is_crlf =
        begins_with(base, "\r\n") && [ours, theirs].iter().all(|it| begins_with(it, "\r\n") || !it.contains(&b'\n'));
    let ending: &[u8] = if is_crlf { b"\r\n" } else { b"\n" };

    let sides = [hunk::split(ours, budget)?, hunk::split(theirs, budget)?];
    let (mut merged, mut has_conflicts) = (Vec::new(), false);
    for piece in pieces(&hunk::split(base, budget)?, &sides, budget)? {
        match piece {
            Piece::Common(lines) | Piece::OneSided(lines) => merged.extend(lines.concat()),
            Piece::Conflict([ours, theirs]) => {
                has_conflicts = true;
                for (marker, lines) in [("<<<<<<< ours", ours), ("=======", theirs), (">>>>>>> theirs", Vec::new())] {
                    merged.extend([marker.as_bytes(), ending, &lines.concat()].concat());
                    if !merged.ends_with(b"\n") {
                        merged.extend(ending);
                    }
                }
            }
        }
    }
    Ok((merged, has_conflicts))
}

fn pieces<'a>(base: &[&'a [u8]], sides: &[Lines<'a>; 2], budget: &Budget) -> Work<Vec<Piece<'a>>> {
    let mut edits = Vec::new();
    for (side, lines) in sides.iter().enumerate() {
        edits.extend(differences(base, lines, budget)?.into_iter().map(|(old, new)| (old, part(lines, new), side)));
    }
    edits.sort_by_key(|(old, ..)| old.start);
    let (mut edits, mut pieces, mut done) = (edits.into_iter().peekable(), Vec::new(), 0);
    while let Some(start) = edits.peek().map(|(old, ..)| old.start) {
        push(&mut pieces, Piece::Common(part(base, done..start)));
        // Edits that overlap or touch are settled together. Each side's version of their span grows with it.
        let (mut versions, mut reached) = ([Lines::new(), Lines::new()], [None; 2]);
        done = start;
        while let Some((old, new, side)) = edits.next_if(|(old, ..)| old.start <= done) {
            versions[side].extend([part(base, reached[side].unwrap_or(start)..old.start), new].concat());
            (reached[side], done) = (Some(old.end), done.max(old.end));
        }
        for (version, reached) in versions.iter_mut().zip(reached) {
            version.extend(part(base, reached.unwrap_or(start)..done));
        }
        let [ours, theirs] = versions;
        match reached {
            [_, None] => push(&mut pieces, Piece::OneSided(ours)),
            [None, _] => push(&mut pieces, Piece::OneSided(theirs)),
            _ => {
                let mut agreed = 0;
                for (our_part, their_part) in differences(&ours, &theirs, budget)? {
                    push(&mut pieces, Piece::Common(part(&ours, agreed..our_part.start)));
                    agreed = our_part.end;
                    push(&mut pieces, Piece::Conflict([part(&ours, our_part), part(&theirs, their_part)]));
                }
                push(&mut pieces, Piece::Common(part(&ours, agreed..ours.len())));
            }
        }
    }
    push(&mut pieces, Piece::Common(part(base, done..base.len())));
    Ok(pieces)
}

fn push<'a>(pieces: &mut Vec<Piece<'a>>, piece: Piece<'a>) {
    match (pieces.as_mut_slice(), piece) {
        ([.., Piece::Common(earlier)], Piece::Common(lines)) => earlier.extend(lines),
        ([.., Piece::Conflict(earlier), Piece::Common(gap)], Piece::Conflict(sides)) if gap.len() <= CONFLICT_GAP => {
            earlier.iter_mut().zip(sides).for_each(|(earlier, lines)| earlier.extend(gap.iter().chain(&lines)));
            pieces.pop();
        }
        (_, piece) => pieces.push(piece),
    }
}

fn part<'a>(lines: &[&'a [u8]], range: Range<usize>) -> Lines<'a> {
    lines.get(range).unwrap_or_default().to_vec()
}

fn differences(old: &[&[u8]], new: &[&[u8]], budget: &Budget) -> Work<Vec<Difference>> {
    if old.is_empty() || new.is_empty() {
        return Ok(Vec::from_iter((old != new).then_some((0..old.len(), 0..new.len()))));
    }
    // At worst a diff takes time by the square of the lines between the first change and the last.
    let same = |(left, right): &(&&[u8], &&[u8])| left == right;
    let ends =
        old.iter().zip(new).take_while(same).count() + old.iter().rev().zip(new.iter().rev()).take_while(same).count();
    budget.steps((old.len() + new.len()).saturating_sub(2 * ends).saturating_pow(2) / 8)?;
    let (old_text, new_text) = (old.concat(), new.concat());
    let patch = diffy::DiffOptions::new().set_context_len(0).create_patch_bytes(&old_text, &new_text);
    let lines = |range: diffy::HunkRange| {
        let start = range.start().saturating_sub(usize::from(!range.is_empty()));
        start..start + range.len()
    };
    let mut found = Vec::<Difference>::new();
    for hunk in patch.hunks() {
        let (removed, added) = (lines(hunk.old_range()), lines(hunk.new_range()));
        // Among repeated lines git prefers one difference to two, which decides whether two sides' edits touch.
        if let Some(earlier) = found.last_mut() {
            let gap = removed.start - earlier.0.end;
            if slides_up(old, &removed, gap) && slides_up(new, &added, gap) {
                (earlier.0.end, earlier.1.end) = (removed.end - gap, added.end - gap);
                continue;
            }
        }
        found.push((removed, added));
    }
    Ok(found)
}

/// Whether leaving out `range` gives the same text as leaving out as many lines `distance` earlier.
fn slides_up(lines: &[&[u8]], range: &Range<usize>, distance: usize) -> bool {
    let before = |end: usize| lines.get(end.checked_sub(distance)?..end);
    before(range.start).is_some_and(|lines| Some(lines) == before(range.end))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(base: &str, ours: &str, theirs: &str) -> (String, bool) {
        let (content, has_conflicts) =
            merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes(), &Budget::default()).unwrap();
        (String::from_utf8(content).unwrap(), has_conflicts)
    }

    #[test]
    fn a_conflict_leaves_out_common_lines_and_keeps_the_files_endings() {
        let drawn = "<<<<<<< ours\r\na\r\n=======\r\nb\r\n>>>>>>> theirs\r\nsame\r\n";
        assert_eq!(merged("c\r\n", "a\r\nsame\r\n", "b\r\nsame\r\n"), (drawn.into(), true));
    }

    #[test]
    fn an_edit_among_repeated_lines_stays_clear_of_the_other_sides() {
        assert_eq!(merged("a\nx\nb\n", "x\nc\nx\nb\n", "a\nx\nd\n"), ("x\nc\nx\nd\n".into(), false));
    }
}
