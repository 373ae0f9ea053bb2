//! The text that a model is sent.

use super::retrieve::{Passage, SourceFile};

const INSTRUCTIONS: &str = "\
Fix the issue by changing the repository's source. Do not change its tests.
Reply with one unified diff that `git apply` accepts, in a ```diff block. Begin each file with `--- a/PATH` and \
`+++ b/PATH`, and each hunk with `@@ -START,COUNT +START,COUNT @@`. Copy three lines of context exactly. The numbers \
before the lines above are not part of the files.
";

/// The issue, and about `budget` bytes of the best files. A file too large for its share is cut to its best passages.
pub fn build(issue: &str, files: &[SourceFile], budget: usize) -> String {
    let mut prompt = format!(
        "Here is an issue of a repository, and the source that seems related.\n\n<issue>\n{issue}\n</issue>\n\n"
    );
    let mut left = budget;
    for file in files {
        let shown = excerpt(&file.passages, left.min(budget / 3));
        if !shown.is_empty() {
            left = left.saturating_sub(shown.len());
            prompt += &format!("<file path=\"{}\">\n{shown}</file>\n\n", file.path);
        }
    }
    prompt + INSTRUCTIONS
}

fn excerpt(passages: &[Passage], mut room: usize) -> String {
    let mut best_first: Vec<(usize, &Passage)> = passages.iter().enumerate().collect();
    best_first.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
    let mut shown = vec![None; passages.len()];
    for (index, passage) in best_first {
        let lines = passage.text.split_terminator('\n').zip(passage.first_line..);
        let text: String = lines.map(|(line, number)| format!("{number} {line}\n")).collect();
        let Some(rest) = room.checked_sub(text.len()) else { break };
        (room, shown[index]) = (rest, Some(text));
    }
    shown.dedup_by(|a, b| a.is_none() && b.is_none());
    if shown == [None] {
        String::new()
    } else {
        shown.iter().map(|text| text.as_deref().unwrap_or("[...]\n")).collect()
    }
}
