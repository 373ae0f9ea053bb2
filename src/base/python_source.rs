//! The tokens and lines of Python source, and the values of its strings. Any text has tokens, valid Python or not.

use bstr::ByteSlice;

/// The length of the comment, string, word, symbol or space that `text` begins with.
pub fn token_length(text: &[u8]) -> usize {
    let length = match text {
        [b'#', ..] => text.find_byte(b'\n').unwrap_or(text.len()),
        [b'\\', b'\r', b'\n', ..] => 3,
        [b'\\', ..0x80, ..] | [b'=' | b'!' | b'<' | b'>' | b'+', b'=', ..] => 2,
        _ => string_at(text).map_or_else(
            || text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | 0x80..)).count(),
            |(content, quote)| content.end + quote,
        ),
    };
    length.max(1).min(text.len())
}

/// Every byte is in one token, and no character is split.
pub fn tokens(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || text.split_off(..token_length(text)).filter(|token| !token.is_empty()))
}

/// Whether the token is a comment or white space.
pub fn is_blank(token: &[u8]) -> bool {
    token.first().is_none_or(|first| *first == b'#' || first.is_ascii_whitespace())
}

/// How the token changes the depth of brackets.
pub fn nesting(token: &[u8]) -> isize {
    match token {
        b"(" | b"[" | b"{" => 1,
        b")" | b"]" | b"}" => -1,
        _ => 0,
    }
}

/// A logical line: a statement or a block's header, however many lines its brackets and strings span.
pub struct Line<'a> {
    pub indent: &'a [u8],
    /// Empty for a blank line or a comment.
    pub code: &'a [u8],
    /// A last comment, and the line's end.
    pub rest: &'a [u8],
}

/// Every byte is in one line.
pub fn lines(mut text: &[u8]) -> impl Iterator<Item = Line<'_>> {
    std::iter::from_fn(move || {
        let line = (!text.is_empty()).then(|| first_line(text))?;
        text = &text[line.indent.len() + line.code.len() + line.rest.len()..];
        Some(line)
    })
}

fn first_line(text: &[u8]) -> Line<'_> {
    let start = text.iter().take_while(|byte| b" \t\x0c".contains(byte)).count();
    let (mut at, mut code_end, mut depth) = (start, start, 0usize);
    for token in tokens(&text[start..]) {
        (at, depth) = (at + token.len(), depth.saturating_add_signed(nesting(token)));
        if token == b"\n" && depth == 0 {
            break;
        } else if !is_blank(token) {
            code_end = at;
        }
    }
    Line { indent: &text[..start], code: &text[start..code_end], rest: &text[code_end..at] }
}

/// The name of the function that a line's `code` defines.
pub fn function_name(code: &[u8]) -> Option<&[u8]> {
    let mut words = tokens(code).filter(|token| !is_blank(token)).skip_while(|word| *word == b"async");
    words.next().filter(|word| *word == b"def").and(words.next())
}

pub fn starts_with_string(text: &[u8]) -> bool {
    string_at(text).is_some()
}

/// Where the content lies of the string that `text` begins with, and the length of its quote. The content of a string
/// that is not closed goes on to the end.
fn string_at(text: &[u8]) -> Option<(std::ops::Range<usize>, usize)> {
    let prefix = usize::from(b"rRuU".contains(text.first()?));
    let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| text[prefix..].starts_with_str(quote))?;
    let mut content = prefix + quote.len()..prefix + quote.len();
    while content.end < text.len() && !text[content.end..].starts_with_str(quote) {
        content.end += if text[content.end] == b'\\' { 2 } else { 1 };
    }
    Some((content, quote.len()))
}

/// The value of a token, if it is a whole string.
pub fn string(token: &str) -> Option<String> {
    let (content, _) = string_at(token.as_bytes()).filter(|(content, quote)| content.end + quote == token.len())?;
    Some(if token.starts_with(['r', 'R']) { token[content].to_owned() } else { unescape(&token[content]) })
}

/// `text` with the escapes of a Python string resolved. As in Python, an unknown one stays as it is.
pub fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::with_capacity(text.len()), text);
    while let Some((before, after)) = rest.split_once('\\') {
        let (character, length) = escape(after).unwrap_or((Some('\\'), 0));
        plain.push_str(before);
        plain.extend(character);
        rest = &after[length..];
    }
    plain + rest
}

/// What the text after a backslash stands for, and how many of its bytes that takes.
fn escape(text: &str) -> Option<(Option<char>, usize)> {
    let coded = |start: usize, end: usize, radix: u32| {
        let digits = text.get(start..end).filter(|digits| digits.chars().all(|digit| digit.is_digit(radix)))?;
        let code = u32::from_str_radix(digits, radix).ok()?;
        Some((char::from_u32(code).or(Some(char::REPLACEMENT_CHARACTER)), end))
    };
    let character = match text.chars().next()? {
        '\n' => return Some((None, 1)),
        'x' => return coded(1, 3, 16),
        'u' => return coded(1, 5, 16),
        'U' => return coded(1, 9, 16),
        '0'..='7' => return (1..=3).rev().find_map(|end| coded(0, end, 8)),
        itself @ ('\\' | '\'' | '"') => itself,
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        _ => return None,
    };
    Some((Some(character), 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_comments_hide_each_other() {
        let source = "é_1+=r'#\\'' # it's\n\"\"\"a\\\"\"\"\"\\\r\n'open";
        let wanted = ["é_1", "+=", r"r'#\''", " ", "# it's", "\n", r#""""a\"""""#, "\\\r\n", "'open"];
        assert_eq!(Vec::from_iter(tokens(source.as_bytes())), wanted.map(str::as_bytes));
        let values = wanted.into_iter().chain([r"'open\'", "''"]).filter_map(string);
        assert_eq!(Vec::from_iter(values), [r"#\'", "a\"", ""]);
    }
}
