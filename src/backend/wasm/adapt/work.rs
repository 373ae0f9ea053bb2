//! Counts the turns of a library's loops, so that its work takes virtual time as Python's does.
//!
//! A function counts in a local, and adds that to its module's total as it returns, so a tight loop makes no call.

use wasm_encoder::{BlockType, InstructionSink, ValType};
use wasmparser::{FunctionBody, Operator};

use super::body::Scratch;
use super::{Adapter, AddedType, Kind, floats};

/// Each thread has the host's function here, which takes a number of turns.
pub const REPORT_SLOT: u32 = floats::FIRST_SLOT - 1;
pub const REPORT_TYPE: (&[ValType], &[ValType]) = (&[ValType::I64], &[]);
const TURNS_PER_REPORT: i64 = 50_000;

#[derive(Clone, Copy)]
pub struct Counter {
    turns: u32,
    total: u32,
    report_type: u32,
    result: BlockType,
}

impl Counter {
    /// `None` for a function that has nothing to count. The interpreter counts its own ticks.
    pub fn of(adapter: &Adapter<'_>, function: u32, body: &FunctionBody<'_>, scratch: Scratch) -> Option<Self> {
        let survey = &adapter.survey;
        let mut operators = body.get_operators_reader().into_iter().flatten().flatten();
        if survey.kind == Kind::Interpreter || !operators.any(|operator| matches!(operator, Operator::Loop { .. })) {
            return None;
        }
        let result = match survey.types[survey.function_types[function as usize] as usize].results() {
            [] => BlockType::Empty,
            [wasmparser::ValType::I32] => BlockType::Result(ValType::I32),
            [wasmparser::ValType::I64] => BlockType::Result(ValType::I64),
            [wasmparser::ValType::F32] => BlockType::Result(ValType::F32),
            [wasmparser::ValType::F64] => BlockType::Result(ValType::F64),
            _ => return None,
        };
        let report_type = adapter.added_type(AddedType::WorkReport);
        Some(Self { turns: scratch.turns(), total: adapter.turns_global(), report_type, result })
    }

    /// Opens a block for branches to the function's own label to end at.
    pub fn begin_body(self, code: &mut InstructionSink<'_>) {
        code.block(self.result);
    }

    pub fn count_turn(self, code: &mut InstructionSink<'_>) {
        code.local_get(self.turns).i64_const(1).i64_add().local_set(self.turns);
    }

    pub fn before_return(self, code: &mut InstructionSink<'_>) {
        code.global_get(self.total).local_get(self.turns).i64_add().global_set(self.total);
        code.global_get(self.total).i64_const(TURNS_PER_REPORT).i64_ge_u().if_(BlockType::Empty);
        code.global_get(self.total).i64_const(0).global_set(self.total);
        code.i64_const(REPORT_SLOT.into()).call_indirect(0, self.report_type).end();
    }
}
