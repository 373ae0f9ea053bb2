//! One type for all small functions that another module or a pointer can reach.
//!
//! C code calls through casts with too many or too few arguments, or takes an `int` for a `long`. That is harmless
//! natively and a trap in wasm; this cures the whole kind without source patches. The type alone decides, so that
//! all modules agree.

use wasm_encoder::{BlockType, InstructionSink, ValType};
use wasmparser::ValType::{I32, I64};

use super::Kind;
use super::body::Scratch;
use super::survey::Survey;

pub const COMMON: &str = "lll:l";
pub const COMMON_TYPE: (&[ValType], &[ValType]) = (&[ValType::I64; Shape::ARITY as usize], &[ValType::I64]);

/// A type that becomes the common one.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    parameters: &'a [wasmparser::ValType],
    result: Option<wasmparser::ValType>,
}

impl Survey<'_> {
    pub fn shape_of_type(&self, ty: u32) -> Option<Shape<'_>> {
        let ty = self.types.get(ty as usize)?;
        let only_words = ty.params().iter().chain(ty.results()).all(|value| matches!(value, I32 | I64));
        let is_small = ty.params().len() <= Shape::ARITY as usize && ty.results().len() <= 1;
        (only_words && is_small).then_some(Shape { parameters: ty.params(), result: ty.results().first().copied() })
    }

    pub fn shape_of_function(&self, function: u32) -> Option<Shape<'_>> {
        // The interpreter's imports are the kernel's functions.
        let is_shared = if function < self.imported_functions {
            self.kind == Kind::Library
        } else {
            self.slots.contains_key(&function)
        };
        self.shape_of_type(*self.function_types.get(function as usize).filter(|_| is_shared)?)
    }
}

type Code<'a, 'b> = &'a mut InstructionSink<'b>;

impl Shape<'_> {
    pub const ARITY: u32 = 3;

    pub fn is_narrow(self, parameter: u32) -> bool {
        self.parameters.get(parameter as usize) == Some(&I32)
    }

    /// Narrows the arguments into their locals, and opens a block for branches to the function's own label to end at.
    pub fn begin_body(self, code: Code<'_, '_>, local: impl Fn(u32) -> u32) {
        for index in (0..Self::ARITY).filter(|index| self.is_narrow(*index)) {
            code.local_get(index).i32_wrap_i64().local_set(local(index));
        }
        code.block(match self.result {
            None => BlockType::Empty,
            Some(I32) => BlockType::Result(ValType::I32),
            Some(_) => BlockType::Result(ValType::I64),
        });
    }

    pub fn widen_arguments<'a, 'b>(self, code: Code<'a, 'b>, scratch: Scratch) -> Code<'a, 'b> {
        let count = self.parameters.len() as u32;
        let moved = (0..count).find(|index| self.is_narrow(*index)).unwrap_or(count)..count;
        for index in moved.clone().rev() {
            if self.is_narrow(index) {
                code.i64_extend_i32_u();
            }
            code.local_set(scratch.local(ValType::I64, index));
        }
        moved.for_each(|index| _ = code.local_get(scratch.local(ValType::I64, index)));
        (count..Self::ARITY).fold(code, |code, _| code.i64_const(0))
    }

    pub fn widen_result<'a, 'b>(self, code: Code<'a, 'b>) -> Code<'a, 'b> {
        match self.result {
            None => code.i64_const(0),
            Some(I32) => code.i64_extend_i32_u(),
            Some(_) => code,
        }
    }

    pub fn narrow_result(self, code: Code<'_, '_>) {
        match self.result {
            None => _ = code.drop(),
            Some(I32) => _ = code.i32_wrap_i64(),
            Some(_) => {}
        }
    }
}
