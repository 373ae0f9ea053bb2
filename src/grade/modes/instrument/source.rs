//! Planting a failure in each test function of a Python file.

use crate::base::python_source::{Line, function_name, lines, starts_with_string};

/// An `assert`, so that the failure vanishes if the tests' own assertions have.
const PLANT: &str = "assert __import__('swegrade_probe.planted').planted.failure(), 'planted by swegrade'\n";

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
    let mut within = None::<Function<'_>>;
    for Line { indent, code, rest } in lines(source) {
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
                within = function_name(code).map(|name| {
                    let is_test = name.starts_with(b"test");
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
