//! Mends a fault of clang 20. For `__builtin_frexp`, as libc++ uses it, it imports `frexp` with a 32-bit pointer.

use std::borrow::Cow;

use bstr::ByteSlice;
use wasm_encoder::{Encode, Module, RawSection, SectionId, ValType};
use wasmparser::{BinaryReader, Parser, Payload};

use crate::backend::wasm::adapt::encoded_type;

/// How each import begins, with the kind of its number. The index of its type follows.
const IMPORTS: [(&[u8], ValType); 2] = [(b"\x03env\x05frexp\0", ValType::F64), (b"\x03env\x06frexpf\0", ValType::F32)];

pub fn mended(object: &[u8]) -> Cow<'_, [u8]> {
    let is_affected = IMPORTS.iter().any(|(start, _)| object.contains_str(start));
    is_affected.then(|| with_true_types(object)).flatten().map_or(object.into(), Cow::from)
}

/// Relocations count from their own section's start, so other sections may grow.
fn with_true_types(object: &[u8]) -> Option<Vec<u8>> {
    let (mut module, mut first_added) = (Module::new(), 0);
    for payload in Parser::new(0).parse_all(object) {
        let payload = payload.ok()?;
        let Some((id, range)) = payload.as_section() else { continue };
        let mut data = object.get(range.clone())?.to_vec();
        if let Payload::TypeSection(types) = &payload {
            first_added = types.count();
            data.splice(..types.original_position() - range.start, encoded(first_added + IMPORTS.len() as u32));
            data.extend(IMPORTS.into_iter().flat_map(|(_, number)| encoded_type((&[number, ValType::I64], &[number]))));
        } else if id == u8::from(SectionId::Import) {
            for ((start, _), added) in IMPORTS.into_iter().zip(first_added..) {
                let Some(at) = data.find(start).map(|at| at + start.len()) else { continue };
                let mut reader = BinaryReader::new(&data[at..], at);
                reader.read_var_u32().ok()?;
                let end = reader.original_position();
                data.splice(at..end, encoded(added));
            }
        }
        module.section(&RawSection { id, data: &data });
    }
    Some(module.finish())
}

fn encoded(number: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    number.encode(&mut bytes);
    bytes
}
