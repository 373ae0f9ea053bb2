//! Python 3.9's marshalled code, read only far enough to compare it.

use std::rc::Rc;

use bytes::{Buf, Bytes};

const KEPT_FOR_REFERENCE: u8 = 0x80;
/// Far deeper than honest source nests.
const MOST_DEPTH: usize = 200;

#[derive(Clone, PartialEq)]
pub enum Value {
    /// By marshal's letter for its type.
    Atom(u8, Bytes),
    Items(u8, Rc<[Value]>),
    Code(Rc<Code>),
}

#[derive(PartialEq)]
pub struct Code {
    /// Its place among the module's code objects, in the order in which they begin.
    pub number: u32,
    /// How many in all, positional only, and keyword only.
    pub arguments: [u32; 3],
    pub flags: u32,
    pub frame_size: [u32; 2],
    pub instructions: Value,
    pub constants: Rc<[Value]>,
    /// Of globals and attributes, of locals, and of cells.
    pub names: [Value; 3],
    pub free_names: Value,
    pub name: Value,
    pub first_line: u32,
    pub lines: Bytes,
}

impl Value {
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Atom(b'u' | b't' | b'a' | b'A' | b'z' | b'Z', _))
    }
}

/// `None` for anything unusual, such as one code object in two places.
pub fn read(payload: &Bytes) -> Option<Value> {
    Reader { rest: payload.clone(), kept: Vec::new(), codes: 0, depth: 0 }.value()
}

struct Reader {
    rest: Bytes,
    kept: Vec<Option<Value>>,
    codes: u32,
    depth: usize,
}

impl Reader {
    fn value(&mut self) -> Option<Value> {
        let letter = self.rest.try_get_u8().ok().filter(|_| self.depth < MOST_DEPTH)?;
        let place = (letter & KEPT_FOR_REFERENCE != 0).then_some(self.kept.len());
        self.kept.extend(place.map(|_| None));
        self.depth += 1;
        let value = self.value_of(letter & !KEPT_FOR_REFERENCE)?;
        self.depth -= 1;
        let holds_code = |items: &[Value]| items.iter().any(|item| matches!(item, Value::Code(_)));
        match (place, &value) {
            (None, _) | (_, Value::Code(_)) => {}
            (_, Value::Items(_, items)) if holds_code(items) => {}
            (Some(place), _) => self.kept[place] = Some(value.clone()),
        }
        Some(value)
    }

    fn value_of(&mut self, letter: u8) -> Option<Value> {
        let length = match letter {
            b'N' | b'T' | b'F' | b'.' => 0,
            b'i' => 4,
            b'g' => 8,
            b'y' => 16,
            b'z' | b'Z' | b')' => self.rest.try_get_u8().ok()?.into(),
            b's' | b'u' | b't' | b'a' | b'A' | b'(' | b'>' | b'r' => self.word()? as usize,
            // The count of digits carries the sign, so it stays part of the value.
            b'l' => 4 + 2 * self.rest.clone().try_get_i32_le().ok()?.unsigned_abs() as usize,
            b'c' => return self.code().map(|code| Value::Code(Rc::new(code))),
            _ => return None,
        };
        match letter {
            b'r' => self.kept.get(length)?.clone(),
            b'(' | b')' | b'>' => Some(Value::Items(letter, (0..length).map(|_| self.value()).collect::<Option<_>>()?)),
            _ => (length <= self.rest.len()).then(|| Value::Atom(letter, self.rest.split_to(length))),
        }
    }

    fn word(&mut self) -> Option<u32> {
        self.rest.try_get_u32_le().ok()
    }

    fn code(&mut self) -> Option<Code> {
        let number = self.codes;
        self.codes += 1;
        let arguments = [self.word()?, self.word()?, self.word()?];
        let (frame_size, flags, instructions) = ([self.word()?, self.word()?], self.word()?, self.value()?);
        let Value::Items(_, constants) = self.value()? else { return None };
        let [globals, locals, free_names, cells] = [self.value()?, self.value()?, self.value()?, self.value()?];
        let (_file, name, first_line) = (self.value()?, self.value()?, self.word()?);
        let (Value::Atom(_, lines), names) = (self.value()?, [globals, locals, cells]) else { return None };
        Some(Code {
            number,
            arguments,
            flags,
            frame_size,
            instructions,
            constants,
            names,
            free_names,
            name,
            first_line,
            lines,
        })
    }
}
