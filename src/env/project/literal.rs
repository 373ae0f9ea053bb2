//! Reading literals out of Python source, such as the arguments of `setup()`, without running it.

use serde_json::{Map, Value};

use crate::base::python_source::{is_blank, nesting, string, tokens};

/// Bounds both nesting and chains of names, which may be circular.
const MAX_DEPTH: usize = 6;
/// Names that refer to each other could otherwise make a small file cost very much.
const MAX_STEPS: usize = 2_000_000;

pub struct Module<'a> {
    tokens: Vec<&'a str>,
    steps: std::cell::Cell<usize>,
}

impl<'a> Module<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut depth = 0_usize;
        let kept = tokens(source.as_bytes()).filter(|token| {
            depth = depth.saturating_add_signed(nesting(token));
            !is_blank(token) || *token == b"\n" && depth == 0
        });
        Self { tokens: kept.flat_map(str::from_utf8).collect(), steps: 0.into() }
    }

    /// The keyword argument `name` of the last call to `setup`. Whatever is not a literal reads as null.
    pub fn setup_argument(&self, name: &str) -> Value {
        let call = self.tokens.windows(2).rposition(|pair| pair == ["setup", "("]);
        let arguments = call.and_then(|call| self.tokens.get(call + 2..)).unwrap_or_default();
        let value = items(arguments).into_iter().find_map(|argument| argument.strip_prefix(&[name, "="]));
        value.map_or(Value::Null, |value| self.evaluate(value, 0))
    }

    /// The value first assigned to the variable `name`.
    pub fn variable(&self, name: &str) -> Value {
        self.resolve(name, 0)
    }

    fn resolve(&self, name: &str, depth: usize) -> Value {
        self.steps.set(self.steps.get() + self.tokens.len());
        let mut statements = self.tokens.split(|token| *token == "\n");
        let value = statements.find_map(|statement| statement.strip_prefix(&[name, "="]));
        value.map_or(Value::Null, |value| self.evaluate(value, depth))
    }

    fn evaluate(&self, tokens: &[&str], depth: usize) -> Value {
        let inner = |tokens: &[&str]| self.evaluate(tokens, depth + 1);
        match tokens {
            _ if depth > MAX_DEPTH || self.steps.get() > MAX_STEPS => Value::Null,
            ["[" | "(", rest @ .., "]" | ")"] => items(rest).into_iter().map(inner).collect(),
            ["{", rest @ .., "}"] | ["dict", "(", rest @ .., ")"] => {
                let entry = |item: &[&str]| match item {
                    [key, ":", value @ ..] => Some((string(key)?, inner(value))),
                    [key, "=", value @ ..] => Some(((*key).to_owned(), inner(value))),
                    _ => None,
                };
                items(rest).into_iter().filter_map(entry).collect::<Map<_, _>>().into()
            }
            ["True"] => true.into(),
            [name] if string(name).is_none() => self.resolve(name, depth + 1),
            _ => tokens.iter().map(|token| string(token)).collect::<Option<String>>().into(),
        }
    }
}

/// The comma-separated items of a bracket, from just after its opening.
fn items<'t, 'a>(tokens: &'t [&'a str]) -> Vec<&'t [&'a str]> {
    let mut depth = 0;
    let inside = tokens.iter().take_while(|token| {
        depth += nesting(token.as_bytes());
        depth >= 0
    });
    let (inside, _) = tokens.split_at(inside.count());
    depth = 0;
    let separated = inside.split(|token| {
        depth += nesting(token.as_bytes());
        depth == 0 && *token == ","
    });
    separated.filter(|item| !item.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_literals_and_the_names_of_literals() {
        let module = Module::new(
            "NEEDS = [\n  'a>=1', # why, (\n  'b' \"; x\",\n  'c%s' % v,\n]\nloop = loop\n\
             def main():\n  setup(other=f(name='no'), name=u'x', needs=NEEDS, bad=loop,\n    scm={'to': 'v.py'})\n",
        );
        assert_eq!(module.setup_argument("name"), json!("x"));
        assert_eq!(module.setup_argument("needs"), json!(["a>=1", "b; x", null]));
        assert_eq!(module.setup_argument("scm"), json!({"to": "v.py"}));
        assert_eq!((module.setup_argument("bad"), module.setup_argument("absent")), (Value::Null, Value::Null));
    }
}
