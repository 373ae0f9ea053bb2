//! Text for a terminal.

/// `text` on one line, with everything that a terminal would act on spelled out instead.
pub fn inert(text: &str) -> String {
    escape(text, |_| false)
}

/// As [`inert`], but keeps line ends and tabs, for logs and patches.
pub fn inert_lines(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), |character| matches!(character, '\n' | '\t'))
}

fn escape(text: &str, keep: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        // These are not control characters, yet they break a line or reorder the text around them.
        let moves_text = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (character.is_control() || moves_text) && !keep(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out_and_ordinary_text_is_kept() {
        assert_eq!(inert("a\x1b[2J\u{9b}\u{202e}\r\né\\"), r"a\u{1b}[2J\u{9b}\u{202e}\r\né\");
        assert_eq!(inert_lines("a\r\n\tb\rc\x07"), "a\n\tb\\rc\\u{7}");
    }
}
