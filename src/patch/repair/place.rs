//! Finds the one place of each hunk, and writes the hunks out again as git would.

use bstr::ByteSlice;

use super::read::LooseHunk;
use super::{ENDINGS, Repairs};
use crate::patch::budget::{Budget, Work};
use crate::patch::hunk::{Line, Role, without_ending};

const CONTEXT: usize = 3;

/// The whole file as one hunk, or nothing unless each hunk has exactly one place and no two of them collide.
pub fn weave<'a>(
    file: &[&'a [u8]],
    hunks: &[LooseHunk<'a>],
    repairs: &mut Repairs,
    budget: &Budget,
) -> Work<Option<Vec<Line<'a>>>> {
    let mut placed = Vec::new();
    for loose in hunks {
        let Some(start) = only_place(file, loose, budget)? else { return Ok(None) };
        placed.push((start + loose.hunk.leading_context(), start, &loose.hunk));
    }
    placed.sort_by_key(|(first_change, ..)| *first_change);
    if placed.windows(2).any(|pair| matches!(pair, [first, second] if first.0 == second.0)) {
        return Ok(None);
    }

    let context = |text: &&'a [u8]| Line { role: Role::Context, text: (*text).into() };
    let (mut lines, mut next) = (Vec::new(), 0);
    for (first_change, start, hunk) in placed {
        let Some(unchanged) = file.get(next..first_change) else { return Ok(None) };
        lines.extend(unchanged.iter().map(context));
        next = first_change;

        // Added lines take the file's ending only if the hunk's other lines show that it has the wrong one.
        let mut pairs = hunk.old_lines().into_iter().zip(file.iter().skip(start));
        let differs = pairs.clone().any(|(wanted, found)| wanted != *found);
        let is_crlf = |line: &[u8]| line.ends_with(b"\r\n");
        let ending = pairs
            .find(|(wanted, found)| is_crlf(wanted) != is_crlf(found) && found.ends_with(b"\n"))
            .map(|(_, found)| if is_crlf(found) { "\r\n" } else { "\n" });
        repairs.extend(differs.then_some(ENDINGS));

        for line in hunk.lines.iter().take(hunk.lines.len() - hunk.trailing_context()).skip(hunk.leading_context()) {
            let text = match (line.role, ending) {
                (Role::Added, Some(ending)) if line.text.ends_with(b"\n") => {
                    [without_ending(&line.text), ending.as_bytes()].concat().into()
                }
                (Role::Added, _) => line.text.clone(),
                _ => {
                    next += 1;
                    file.get(next - 1).copied().unwrap_or_default().into()
                }
            };
            lines.push(Line { role: line.role, text });
        }
    }
    lines.extend(file.iter().skip(next).map(context));
    Ok(Some(end_inner_lines(lines)))
}

fn only_place(file: &[&[u8]], loose: &LooseHunk, budget: &Budget) -> Work<Option<usize>> {
    let old = loose.hunk.old_lines();
    if old.is_empty() {
        // With no lines to confirm it, a line number may be as wrong as the rest of the header.
        return Ok(file.is_empty().then_some(0));
    }
    let mut starts = Vec::new();
    'starts: for (start, window) in file.windows(old.len()).enumerate() {
        for (wanted, found) in old.iter().zip(window) {
            if !budget.equal(without_ending(wanted), without_ending(found))? {
                continue 'starts;
            }
        }
        starts.push(start);
    }
    if starts.len() > 1 {
        if loose.is_numbered {
            starts.retain(|start| start + 1 == loose.hunk.old_start);
        } else {
            let block = titled_block(file, loose.title);
            starts.retain(|start| block.contains(&(start + loose.hunk.leading_context())));
        }
    }
    Ok(starts.first().copied().filter(|_| starts.len() == 1))
}

/// The lines of the block that `title` opens, if just one line begins with it.
fn titled_block(file: &[&[u8]], title: &[u8]) -> std::ops::Range<usize> {
    let opens = |line: &[u8]| {
        let rest = line.trim_ascii_start().strip_prefix(title).filter(|_| !title.is_empty());
        rest.is_some_and(|rest| !rest.first().is_some_and(|next| next.is_ascii_alphanumeric() || *next == b'_'))
    };
    let mut openings = file.iter().enumerate().filter(|(_, line)| opens(line));
    let (Some((start, opening)), None) = (openings.next(), openings.next()) else { return 0..0 };
    let indent = |line: &[u8]| line.len() - line.trim_ascii_start().len();
    let is_inside =
        |line: &&&[u8]| matches!(line.trim_ascii(), [] | [b')' | b'#', ..]) || indent(line) > indent(opening);
    start..start + 1 + file.iter().skip(start + 1).take_while(is_inside).count()
}

/// Gives a newline to each line that lacks one but no longer ends the new file.
fn end_inner_lines(lines: Vec<Line>) -> Vec<Line> {
    let last = lines.iter().rposition(|line| line.role != Role::Removed);
    let mut ended = Vec::new();
    for (index, line) in lines.into_iter().enumerate() {
        if line.role == Role::Removed || Some(index) == last || line.text.ends_with(b"\n") {
            ended.push(line);
            continue;
        }
        let text = [&line.text, b"\n".as_slice()].concat().into();
        ended.extend((line.role == Role::Context).then_some(Line { role: Role::Removed, text: line.text }));
        ended.push(Line { role: Role::Added, text });
    }
    ended
}

/// Cuts a whole file's lines into hunks.
pub fn write_hunks(out: &mut Vec<u8>, lines: &[Line]) {
    let is_shown = |index: usize| {
        let near = lines.iter().take(index + CONTEXT + 1).skip(index.saturating_sub(CONTEXT));
        near.into_iter().any(|line| line.role != Role::Context)
    };
    let marked: Vec<_> = lines.iter().enumerate().map(|(index, line)| (is_shown(index), line)).collect();
    let (mut old_before, mut new_before) = (0, 0);
    for run in marked.chunk_by(|left, right| left.0 == right.0) {
        let [old, new] =
            [Role::Added, Role::Removed].map(|other| run.iter().filter(|(_, it)| it.role != other).count());
        if run.iter().all(|(is_shown, _)| *is_shown) {
            out.extend(
                format!("@@ -{},{old} +{},{new} @@\n", old_before + old.min(1), new_before + new.min(1)).bytes(),
            );
            for (_, line) in run {
                out.push(line.role.marker());
                out.extend_from_slice(&line.text);
                if line.text.last_byte() != Some(b'\n') {
                    out.extend_from_slice(b"\n\\ No newline at end of file\n");
                }
            }
        }
        (old_before, new_before) = (old_before + old, new_before + new);
    }
}
