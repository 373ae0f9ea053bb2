//! Whether a module can be loaded as it was before a patch and switched later, and what then changes in it.

mod marshal;

use std::collections::BTreeMap;

use bytes::Bytes;

use self::marshal::{Code, Value};

const IS_FUNCTION: u32 = 0x01;
const HAS_NO_CELLS: u32 = 0x40;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Body,
    Lines,
}

/// A part of a code object, which is named by its number in the unpatched module.
pub type Place = (u32, Part);

/// For a body: its number in the patched module, and that whole module. For lines: the first, and the table of the rest.
pub type Replacement = (u32, Bytes);

pub type Changes = BTreeMap<Place, Replacement>;

/// `None` unless the two payloads of the clean compiler differ only in functions' bodies and in line numbers.
pub fn changes(base: &Bytes, patched: &Bytes) -> Option<Changes> {
    let split = |payload| match marshal::read(payload)? {
        Value::Code(module) => Some((module, None)),
        Value::Items(_, ref pair) if let [Value::Code(module), warnings] = &pair[..] => {
            Some((module.clone(), Some(warnings.clone())))
        }
        _ => None,
    };
    let ((old, old_warnings), (new, new_warnings)) = (split(base)?, split(patched)?);
    let mut found = Vec::new();
    (old_warnings == new_warnings && compare(&old, &new, patched, &mut found)).then(|| found.into_iter().collect())
}

/// Whether `old` can do for `new` until it is entered or looked into.
fn compare(old: &Code, new: &Code, payload: &Bytes, found: &mut Vec<(Place, Replacement)>) -> bool {
    if outside(old) != outside(new) {
        return false;
    }
    if (old.first_line, &old.lines) != (new.first_line, &new.lines) {
        found.push(((old.number, Part::Lines), (new.first_line, new.lines.clone())));
    }
    let own = found.len();
    let is_alike = inside(old) == inside(new)
        && old.constants.iter().zip(&*new.constants).all(|pair| match pair {
            (Value::Code(old), Value::Code(new)) => compare(old, new, payload, found),
            (old, new) => old == new,
        });
    if !is_alike {
        found.truncate(own);
        found.push(((old.number, Part::Body), (new.number, payload.clone())));
    }
    is_alike || old.flags & IS_FUNCTION != 0
}

/// What making a function of the code takes from it, and how it is called.
fn outside(code: &Code) -> impl PartialEq + use<> {
    let docstring = code.constants.first().filter(|first| code.flags & IS_FUNCTION != 0 && first.is_text());
    (code.name.clone(), code.arguments, code.flags & !HAS_NO_CELLS, code.free_names.clone(), docstring.cloned())
}

fn inside(code: &Code) -> impl PartialEq + use<> {
    (code.frame_size, code.instructions.clone(), code.names.clone(), code.constants.len())
}
