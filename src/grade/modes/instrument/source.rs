//! Planting a failure in each test function of a Python file.

use crate::base::python_source::{is_blank, nesting, starts_with_string, tokens};

/// An `assert`, so that the failure vanishes if the tests' own assertions have.
const PLANT: &str = "assert __import__('swegrade_probe.planted').planted.failure(), 'planted by swegrade'\n";

/// A logical line: a statement or a block's header, however many lines its brackets and strings span.
struct Line<'a> {
    indent: &'a [u8],
    /// Empty for a blank line or a comment.
    code: &'a [u8],
    /// A last comment, and the line's end.
    rest: &'a [u8],
}

/// The outermost function that a line is in.
struct Function<'a> {
    indent: usize,
    is_test: bool,
    statements: usize,
    /// The indentation of its body, once that has been put in a `try`.
    tried_at: Option<&'a [u8]>,
}

impl Function<'_> {
    fn finish(self, output: &mut Vec<u8>) {
        if let Some(indent) = self.tried_at {
            output.extend([b"\n", indent, b"finally: ", PLANT.as_bytes()].concat());
        }
    }
}

/// Changes functions named `test*` that are not within another, unless their body is on the line of the `def`.
///
/// The failure comes last, so that a patch which acts only when a test calls it still does.
pub fn with_failures(source: &[u8]) -> Vec<u8> {
    let mut output = Vec::with_capacity(source.len() * 5 / 4);
    let (mut unread, mut within) = (source, None::<Function<'_>>);
    while !unread.is_empty() {
        let Line { indent, code, rest } = first_line(unread);
        unread = &unread[indent.len() + code.len() + rest.len()..];
        if let Some(function) = within.take_if(|function| !code.is_empty() && indent.len() <= function.indent) {
            function.finish(&mut output);
        }
        output.extend(indent);
        match &mut within {
            _ if code.is_empty() => {}
            Some(function) if function.is_test => {
                function.statements += 1;
                // The docstring stays first, as unittest names the test by it.
                if function.tried_at.is_none() && (function.statements > 1 || !starts_with_string(code)) {
                    function.tried_at = Some(indent);
                    output.extend([b"try:\n", indent].concat());
                }
                output.extend(function.tried_at.map(|_| b' '));
            }
            Some(_) => {}
            None => {
                within = code.strip_prefix(b"async ").unwrap_or(code).strip_prefix(b"def ").map(|name| {
                    let is_test = name.trim_ascii_start().starts_with(b"test");
                    Function { indent: indent.len(), is_test, statements: 0, tried_at: None }
                });
            }
        }
        output.extend(code);
        output.extend(rest);
    }
    within.into_iter().for_each(|function| function.finish(&mut output));
    output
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};

    use super::*;

    fn rewritten(source: &str) -> String {
        String::from_utf8(with_failures(source.as_bytes())).unwrap().replace(PLANT, "fail\n")
    }

    #[test]
    fn the_docstring_stays_first_and_strings_are_untouched() {
        let source = "class C:\n  async def test_a(\n self):  # it's\n    '''Doc.\n'''\n\n# x\n    a = '''\n\
                      def test_b():\n  b '''\n  def other():\n    c\n";
        let expected =
            source.replace("# x\n", "# x\n    try:\n ").replace("  def other", "\n    finally: fail\n  def other");
        assert_eq!(rewritten(source), expected);
    }

    #[test]
    fn a_failure_is_planted_in_outermost_tests_only() {
        let source = "def test_a():\r\n\tdef test_b():\r\n\t\tx = 1 + \\\r\n2\r\ndef f():\n def test_c():\n  y\n";
        let expected = "def test_a():\r\n\ttry:\n\t def test_b():\r\n\t\t x = 1 + \\\r\n2\r\n\n\tfinally: fail\n";
        assert_eq!(rewritten(source), format!("{expected}def f():\n def test_c():\n  y\n"));
        assert_eq!(rewritten("def test_a():\n x"), "def test_a():\n try:\n  x\n finally: fail\n");
        assert_eq!(rewritten("def test_a(): x\ny"), "def test_a(): x\ny");
    }

    #[test]
    fn any_text_loses_nothing() {
        let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
        let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
        let checked = runner.run(&"(def test|[ \n\r\t\\\\'\"#():a]){0,40}", |source| {
            let visible = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(
                visible(&rewritten(&source).replace("finally: fail\n", "").replace("try:\n", "")),
                visible(&source)
            );
            Ok(())
        });
        checked.unwrap();
    }
}
