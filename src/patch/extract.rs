//! Taking the diff out of a model's reply.

use std::ops::Range;

/// Lines that git writes between `diff --git` and the first hunk.
const HEADERS: [&str; 16] = [
    "diff ",
    "index ",
    "--- ",
    "+++ ",
    "old mode ",
    "new mode ",
    "new file mode ",
    "deleted file mode ",
    "similarity index ",
    "dissimilarity index ",
    "rename from ",
    "rename to ",
    "copy from ",
    "copy to ",
    "Binary files ",
    "GIT binary patch",
];

/// The diffs in a reply, joined, without the fences, tags and prose around them. Where a later diff changes the
/// same lines as an earlier one, the earlier was a draft and is dropped. Nothing inside a diff is mended.
pub fn extract_diff(reply: &str) -> Option<String> {
    let reply = after_tag(reply, "</think>").unwrap_or(reply);
    let blocks =
        after_tag(reply, "<patch>").map(blocks).filter(|tagged| !tagged.is_empty()).unwrap_or_else(|| blocks(reply));
    let places: Vec<_> = blocks.iter().map(|block| changed_places(block)).collect();
    let is_draft = |index: usize| {
        let later = places.iter().skip(index + 1).flatten();
        let overlaps = |a: &Range<u64>, b: &Range<u64>| a.start < b.end && b.start < a.end;
        later
            .into_iter()
            .any(|(file, lines)| places[index].iter().any(|place| place.0 == *file && overlaps(&place.1, lines)))
    };
    let diff: String =
        blocks.iter().enumerate().filter(|(index, _)| !is_draft(*index)).map(|(_, block)| block.as_str()).collect();
    (!diff.is_empty()).then_some(diff)
}

/// What follows the first `tag` that is not inside a line of a diff.
fn after_tag<'a>(reply: &'a str, tag: &str) -> Option<&'a str> {
    let outside_diff =
        |at: usize| !reply[..at].rsplit('\n').next().is_some_and(|line| line.starts_with(['+', '-', ' ']));
    reply.match_indices(tag).find(|(at, _)| outside_diff(*at)).map(|(at, _)| &reply[at + tag.len()..])
}

/// Each run of diff lines, ending in a newline.
fn blocks(text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let (mut blocks, mut at) = (Vec::new(), 0);
    while let Some(line) = lines.get(at) {
        // A fence inside a Markdown list indents all of its lines.
        let indent = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
        let next = lines.get(at + 1).and_then(|next| next.strip_prefix(indent));
        if !begins_file(&line[indent.len()..], next) {
            at += 1;
            continue;
        }
        let dedented =
            lines[at..].iter().map_while(|line| line.strip_prefix(indent).or(is_blank(line).then_some(line)));
        let candidates: Vec<&str> = dedented.collect();
        let length = diff_length(&candidates).max(1);
        let mut block = candidates[..length].concat();
        if !block.ends_with('\n') {
            block.push('\n');
        }
        let says_something = ["\n@@", "\nrename to ", "\ncopy to ", " mode ", "\nGIT binary patch"];
        if says_something.iter().any(|sign| block.contains(sign)) {
            blocks.push(block);
        }
        at += length;
    }
    blocks
}

fn is_blank(line: &str) -> bool {
    matches!(line, "\n" | "\r\n")
}

fn begins_file(line: &str, next: Option<&str>) -> bool {
    line.starts_with("diff --git ") || (line.starts_with("--- ") && next.is_some_and(|next| next.starts_with("+++ ")))
}

/// How many of these lines belong to the diff that begins with the first.
///
/// Models miscount, and drop the space of an empty context line. So counts only settle what a blank line means: it
/// is context while the hunk is unfinished or a closing fence shows that the diff goes on, and otherwise the end.
fn diff_length(lines: &[&str]) -> usize {
    let is_body = |line: &str| line.starts_with([' ', '+', '-', '\\']) || is_blank(line);
    let is_header = |line: &str| HEADERS.iter().any(|header| line.starts_with(header));
    let closes = |line: &str| ["```", "~~~", "</patch>", "</diff>"].iter().any(|end| line.starts_with(end));
    let stop = lines.iter().find(|line| !is_body(line) && !is_header(line) && !line.starts_with("@@"));
    let is_fenced = stop.is_some_and(|line| closes(line));

    let (mut length, mut owed, mut in_binary) = (0, 0u64, false);
    for (index, &line) in lines.iter().enumerate() {
        let next = lines.get(index + 1).copied();
        if line.starts_with("@@") {
            owed = old_lines(line).map_or(0, |range| range.end - range.start);
        } else if begins_file(line, next) {
            (owed, in_binary) = (0, false);
        } else if in_binary
            && !closes(line)
            && (!line.contains(' ') || line.starts_with("literal ") || line.starts_with("delta "))
        {
            // Base 85 has no spaces, and its blank lines are needed.
        } else if is_blank(line) && owed == 0 {
            let goes_on = next.is_some_and(|next| next.starts_with("@@") || is_header(next) || is_blank(next));
            if is_fenced || goes_on {
                continue;
            }
            break;
        } else if is_body(line) {
            owed = owed.saturating_sub(u64::from(!line.starts_with(['+', '\\'])));
            if is_blank(line) && !is_fenced && owed > 0 {
                continue;
            }
        } else if is_header(line) {
            in_binary = line.starts_with("GIT binary patch");
        } else {
            break;
        }
        length = index + 1;
    }
    length
}

/// The lines of the old file that a hunk's header names.
fn old_lines(header: &str) -> Option<Range<u64>> {
    let numbers = header.strip_prefix("@@ -")?.split(' ').next()?;
    let (start, count) = numbers.split_once(',').unwrap_or((numbers, "1"));
    let (start, count): (u32, u32) = (start.parse().ok()?, count.parse().ok()?);
    Some(start.into()..u64::from(start) + u64::from(count))
}

/// The file and the old lines of each numbered hunk.
fn changed_places(diff: &str) -> Vec<(&str, Range<u64>)> {
    let (mut file, mut places) = ("", Vec::new());
    for line in diff.lines() {
        if let Some(name) = line.strip_prefix("+++ ").or_else(|| line.strip_prefix("--- ")) {
            file = if name.starts_with("/dev/null") { file } else { name };
        } else if let Some(lines) = old_lines(line) {
            places.push((file, lines.start..lines.end.max(lines.start + 1)));
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: &str = "--- a/a.py\n+++ b/a.py\n@@ -1,3 +1,3 @@\n one\n\n-two\n+2\n";
    const B: &str = "diff --git a/b.md b/b.md\n--- a/b.md\n+++ b/b.md\n@@ -1,2 +1,3 @@\n ```\n+```sh <patch>\n ```\n";

    #[test]
    fn fences_tags_and_prose_are_removed() {
        for diff in [A, B] {
            let indented: String = diff.lines().map(|line| format!("   {line}\n")).collect();
            for reply in [
                diff.to_owned(),
                diff.trim_end().to_owned(),
                format!("Here:\n\n```diff\n{diff}```\n\n- a note\n"),
                format!("```python\nx = 1\n```\n~~~\n{diff}\n~~~"),
                format!("Fix:\n{diff}\n- It was wrong.\n- Now it is right."),
                format!("Fix:\n{diff}That is all."),
                format!("<patch>{diff}</patch>"),
                format!("1. Apply:\n   ```diff\n{indented}   ```\n2. Test."),
                format!("<think>\n--- a/z\n+++ b/z\n@@ -1 +1 @@\n-a\n+b\n</think>\n```\n{diff}"),
            ] {
                assert_eq!(extract_diff(&reply).as_deref(), Some(diff), "{reply}");
            }
        }
    }

    #[test]
    fn separate_blocks_are_joined_and_drafts_dropped() {
        let fenced = |diff: &str| format!("Then:\n```diff\n{diff}```\n");
        let (revised, further) = (A.replace("+2", "+II"), A.replace("-1,3 +1,3", "-9,3 +9,3"));
        assert_eq!(extract_diff(&(fenced(A) + &fenced(B))).unwrap(), [A, B].concat());
        assert_eq!(extract_diff(&(fenced(A) + &fenced(&further))).unwrap(), [A, &further].concat());
        assert_eq!(extract_diff(&(fenced(A) + &fenced(&revised))).unwrap(), revised);
    }

    #[test]
    fn a_diff_keeps_its_own_faults_and_bytes() {
        for diff in [
            "--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n a\n\n-b\n+c\n",
            "--- a\n+++ a\n@@ def name\n a\n\n-b\n+c\n",
            "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-b\r\n+c\r\n\n",
            "diff --git a/a b/b\nsimilarity index 100%\nrename from a\nrename to b\n",
            "diff --git a/a b/a\nindex 1..2 100644\nGIT binary patch\nliteral 1\nIcmZPo000310RR91\n\nliteral 0\nHcmV?d00001\n\n",
        ] {
            assert_eq!(extract_diff(&format!("```\n{diff}```\nDone.")).as_deref(), Some(diff));
        }
    }

    #[test]
    fn a_reply_without_a_diff_has_none() {
        for reply in
            ["", "I cannot.", "---\n- a\n+ b\n", "```diff\n-a\n+b\n```", "Run diff --git a b", "diff --git a/a b/a\n"]
        {
            assert_eq!(extract_diff(reply), None, "{reply}");
        }
    }

    #[test]
    fn every_gold_patch_comes_back_whole() {
        let Some(tasks) = crate::dev::shared_tasks("swebench/verified.parquet") else { return };
        for task in tasks {
            for diff in [task.patch, task.test_patch] {
                for reply in [format!("Try:\n```diff\n{diff}```\nDone."), format!("Try:\n\n{diff}\n- Done.")] {
                    assert!(extract_diff(&reply).as_ref() == Some(&diff), "{}", task.instance_id);
                }
            }
        }
    }
}
