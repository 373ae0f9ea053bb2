//! Cuts each address to 32 bits just before it is used. No process has memory above that.

use wasm_encoder::{InstructionSink, ValType};
use wasmparser::BinaryReader;

use super::body::Scratch;

const MEMORY_SIZE: u8 = 0x3f;
const MEMORY_GROW: u8 = 0x40;
const BULK: u8 = 0xfc;
const SIMD: u8 = 0xfd;

/// What an instruction takes from the stack, last operand last.
#[derive(Clone, Copy)]
enum Operand {
    /// An address or a length.
    Place,
    Value(ValType),
}

/// By opcode, since the parser has a variant for each of these sixty instructions.
fn operands(written: &[u8]) -> Option<&'static [Operand]> {
    use Operand::{Place, Value};
    let second = BinaryReader::new(written.get(1..)?, 0).read_var_u32().unwrap_or(0);
    Some(match (written[0], second) {
        (0x28..=0x35 | MEMORY_GROW, _) | (SIMD, 0..=10 | 92 | 93) => &[Place],
        (0x36 | 0x3a | 0x3b, _) => &[Place, Value(ValType::I32)],
        (0x37 | 0x3c..=0x3e, _) => &[Place, Value(ValType::I64)],
        (0x38, _) => &[Place, Value(ValType::F32)],
        (0x39, _) => &[Place, Value(ValType::F64)],
        (SIMD, 11 | 84..=91) => &[Place, Value(ValType::V128)],
        (BULK, 10) => &[Place, Place, Place],
        (BULK, 11) => &[Place, Value(ValType::I32), Place],
        (MEMORY_SIZE, _) => &[],
        _ => return None,
    })
}

/// Appends the lowered instruction, if it is one that concerns memory.
pub fn lower(written: &[u8], scratch: Scratch, encoded: &mut Vec<u8>) -> bool {
    let Some(operands) = operands(written) else { return false };
    let code = &mut InstructionSink::new(encoded);
    let local = |index: usize| match operands[index] {
        Operand::Place => scratch.local(ValType::I32, index as u32),
        Operand::Value(ty) => scratch.local(ty, index as u32),
    };
    for (index, operand) in operands.iter().enumerate().rev() {
        if let Operand::Place = operand {
            code.i32_wrap_i64();
        }
        if index > 0 {
            code.local_set(local(index));
        }
    }
    (1..operands.len()).for_each(|index| _ = code.local_get(local(index)));
    encoded.extend(written);
    if matches!(written[0], MEMORY_SIZE | MEMORY_GROW) {
        InstructionSink::new(encoded).i64_extend_i32_s();
    }
    true
}
