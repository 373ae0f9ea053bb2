//! A Python file as the bodies of its outermost functions, which are numbered in order, and all the rest.

use crate::base::python_source::{Line, function_name, lines, starts_with_string, tokens};

/// A line's indentation and code.
type Statement<'a> = (&'a [u8], &'a [u8]);

#[derive(Default)]
pub struct Outline<'a> {
    /// All that runs on import or can be seen without a call: signatures, decorators and docstrings too.
    frame: Vec<Statement<'a>>,
    bodies: Vec<Body<'a>>,
    /// Where each function, inner ones too, has its first statement, with the number of the outermost around it.
    starts: Vec<(usize, &'a [u8], usize)>,
    source: &'a [u8],
}

struct Body<'a> {
    /// How much of the frame comes before it.
    place: usize,
    statements: Vec<Statement<'a>>,
}

impl Body<'_> {
    fn outside(&self) -> (usize, bool) {
        (self.place, self.statements.iter().any(|(_, code)| tokens(code).any(|token| token == b"yield")))
    }
}

impl<'a> Outline<'a> {
    pub fn of(source: &'a [u8]) -> Self {
        let mut outline = Self { source, ..Self::default() };
        // The indentation of the outermost `def` that is open, and of one that has had no statement yet.
        let (mut outermost, mut unbegun, mut has_body, mut offset) = (None, None, false, 0);
        for Line { indent, code, rest } in lines(source) {
            let start = offset;
            offset += indent.len() + code.len() + rest.len();
            if code.is_empty() {
                continue;
            }
            has_body &= outermost.take_if(|depth| indent.len() <= *depth).is_none();
            unbegun.take_if(|depth| indent.len() <= *depth);
            if unbegun.take_if(|_| !starts_with_string(code)).is_some() {
                if !std::mem::replace(&mut has_body, true) {
                    outline.bodies.push(Body { place: outline.frame.len(), statements: Vec::new() });
                }
                outline.starts.push((start, indent, outline.bodies.len() - 1));
            }
            match outline.bodies.last_mut().filter(|_| has_body) {
                Some(body) => body.statements.push((indent, code)),
                None => outline.frame.push((indent, code)),
            }
            if function_name(code).is_some() {
                (outermost, unbegun) = (outermost.or(Some(indent.len())), Some(indent.len()));
            }
        }
        outline
    }

    pub fn functions(&self) -> usize {
        self.bodies.len()
    }

    /// The functions whose bodies differ in `other`. `None` if anything else does, but for comments and blank lines.
    pub fn changes_in(&self, other: &Self) -> Option<Vec<usize>> {
        let is_alike = self.bodies.iter().map(Body::outside).eq(other.bodies.iter().map(Body::outside));
        let changed = (0..self.functions()).filter(|&at| self.bodies[at].statements != other.bodies[at].statements);
        (is_alike && self.frame == other.frame).then(|| changed.collect())
    }

    /// The source in which each function, as it is entered, tells the probe its number plus `first`.
    pub fn marked(&self, first: usize) -> Vec<u8> {
        let (mut output, mut copied) = (Vec::new(), 0);
        for &(start, indent, number) in &self.starts {
            let mark = format!("__import__('swegrade_probe.reach').reach.enter({})\n", first + number);
            output.extend([&self.source[copied..start], indent, mark.as_bytes()].concat());
            copied = start;
        }
        [&output, &self.source[copied..]].concat()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};

    use super::*;

    const SOURCE: &str = "\
X = 1
def short(): return 1
class C:
    def empty(self):
        'Only this.'
    @wrapped
    async def first(self, a=2):
        'Text.'
        # Why.
        def inner():
            return 3
        return inner
    Y = 4
def second(
):
    return 5
";

    #[test]
    fn a_mark_follows_the_docstring_and_an_inner_function_has_the_outer_ones_number() {
        let marked = String::from_utf8(Outline::of(SOURCE.as_bytes()).marked(7)).unwrap();
        let wanted = SOURCE
            .replace("        def inner", "        !(7)\n        def inner")
            .replace("            return 3", "            !(7)\n            return 3")
            .replace("    return 5", "    !(8)\n    return 5");
        assert_eq!(marked.replace("__import__('swegrade_probe.reach').reach.enter", "!"), wanted);
    }

    #[test]
    fn only_a_change_within_bodies_is_told_by_function() {
        let changes =
            |old, new| Outline::of(SOURCE.as_bytes()).changes_in(&Outline::of(SOURCE.replace(old, new).as_bytes()));
        assert_eq!(changes("return 3", "return 0"), Some(vec![0]));
        assert_eq!(changes("return 5", "z = 0\n    return z"), Some(vec![1]));
        assert_eq!(changes("# Why.", "\n\n# Because."), Some(vec![]));
        for (old, new) in [
            ("X = 1", "X = 0"),
            ("return 1", "return 0"),
            ("a=2", "a=0"),
            ("@wrapped", "@other"),
            ("'Text.'", "'Other.'"),
            ("'Only this.'", "'Only this.'\n        return 0"),
            ("    Y = 4", "        Y = 4"),
            ("return 5", "yield 5"),
            ("return 5", "return 5\ndef third():\n    pass"),
        ] {
            assert_eq!(changes(old, new), None, "{new}");
        }
    }

    #[test]
    fn any_text_equals_itself_and_loses_nothing_to_its_marks() {
        let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
        let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
        let checked = runner.run(&"(def f:\n|[ \n\r\t\\\\'\"#():a]){0,40}", |source| {
            let outline = Outline::of(source.as_bytes());
            prop_assert_eq!(outline.changes_in(&outline), Some(vec![]));
            let marked = String::from_utf8(outline.marked(0)).unwrap();
            prop_assert_eq!(String::from_iter(marked.split_inclusive('\n').filter(|it| !it.contains("reach"))), source);
            Ok(())
        });
        checked.unwrap();
    }
}
