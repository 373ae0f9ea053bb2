//! One type for all functions of integers and pointers that another module or a pointer can reach.
//!
//! C and Fortran call with too many or too few arguments, or take an `int` for a `long` or for `void`. That is harmless
//! natively and a trap in wasm; this cures the whole kind without source patches. The type alone decides, so that
//! all modules agree. A floating point result travels as its bits.

use wasm_encoder::{BlockType, InstructionSink, MemArg, ValType};
use wasmparser::ValType::{F32, F64, I32, I64};

use super::Kind;
use super::body::Scratch;
use super::survey::Survey;

pub const COMMON_TYPE: (&[ValType], &[ValType]) = (&[ValType::I64; Shape::ARITY as usize], &[ValType::I64]);
/// Further arguments wait here, below the main stack's limit. No other thread runs between a call and its callee.
const MORE_ARGUMENTS: u64 = 4096;
const MOST_PARAMETERS: usize = 256;

/// A type that becomes the common one.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    parameters: &'a [wasmparser::ValType],
    result: Option<wasmparser::ValType>,
}

impl Survey<'_> {
    pub fn shape_of_type(&self, ty: u32) -> Option<Shape<'_>> {
        let ty = self.types.get(ty as usize)?;
        let takes_words = ty.params().len() <= MOST_PARAMETERS && ty.params().iter().all(|it| matches!(it, I32 | I64));
        let gives_a_number = matches!(ty.results(), [] | [I32 | I64 | F32 | F64]);
        (takes_words && gives_a_number)
            .then_some(Shape { parameters: ty.params(), result: ty.results().first().copied() })
    }

    /// The shape of its type, whether or not anything else can reach it.
    pub fn declared_shape(&self, function: u32) -> Option<Shape<'_>> {
        self.shape_of_type(*self.function_types.get(function as usize)?)
    }

    pub fn shape_of_function(&self, function: u32) -> Option<Shape<'_>> {
        // The interpreter's imports are the kernel's functions.
        let is_shared = if function < self.imported_functions {
            self.kind == Kind::Library
        } else {
            self.slots.contains_key(&function)
        };
        self.declared_shape(function).filter(|_| is_shared)
    }
}

type Code<'a, 'b> = &'a mut InstructionSink<'b>;

fn place_of(parameter: u32) -> MemArg {
    MemArg { offset: MORE_ARGUMENTS + 8 * u64::from(parameter - Shape::ARITY), align: 0, memory_index: 0 }
}

impl Shape<'_> {
    /// As many as x86-64 has registers for, besides wasmtime's own two.
    pub const ARITY: u32 = 4;

    pub fn is_narrow(self, parameter: u32) -> bool {
        self.parameters.get(parameter as usize) == Some(&I32)
    }

    /// The parameters that come through memory, and so become the function's first locals.
    pub fn further(self) -> impl DoubleEndedIterator<Item = (u32, ValType)> + Clone {
        let further = Self::ARITY..self.parameters.len() as u32;
        further.map(move |index| (index, if self.is_narrow(index) { ValType::I32 } else { ValType::I64 }))
    }

    /// Brings the arguments into their locals, and opens a block for branches to the function's own label to end at.
    pub fn begin_body(self, code: Code<'_, '_>, local: impl Fn(u32) -> u32) {
        for index in (0..Self::ARITY).filter(|index| self.is_narrow(*index)) {
            code.local_get(index).i32_wrap_i64().local_set(local(index));
        }
        for (index, ty) in self.further() {
            code.i32_const(0);
            if ty == ValType::I32 { code.i32_load(place_of(index)) } else { code.i64_load(place_of(index)) }
                .local_set(index);
        }
        code.block(match self.result {
            None => BlockType::Empty,
            Some(I32) => BlockType::Result(ValType::I32),
            Some(F32) => BlockType::Result(ValType::F32),
            Some(F64) => BlockType::Result(ValType::F64),
            Some(_) => BlockType::Result(ValType::I64),
        });
    }

    pub fn widen_arguments<'a, 'b>(self, code: Code<'a, 'b>, scratch: Scratch) -> Code<'a, 'b> {
        let held = |index| scratch.local(ValType::I64, index);
        let hold = |code: Code<'_, '_>, index, slot| {
            if self.is_narrow(index) {
                code.i64_extend_i32_u();
            }
            code.local_set(held(slot));
        };
        for (index, _) in self.further().rev() {
            hold(code, index, 0);
            code.i32_const(0).local_get(held(0)).i64_store(place_of(index));
        }
        let count = Self::ARITY.min(self.parameters.len() as u32);
        let moved = (0..count).find(|index| self.is_narrow(*index)).unwrap_or(count)..count;
        moved.clone().rev().for_each(|index| hold(code, index, index));
        moved.for_each(|index| _ = code.local_get(held(index)));
        (count..Self::ARITY).fold(code, |code, _| code.i64_const(0))
    }

    pub fn widen_result<'a, 'b>(self, code: Code<'a, 'b>) -> Code<'a, 'b> {
        match self.result {
            None => code.i64_const(0),
            Some(I32) => code.i64_extend_i32_u(),
            Some(F32) => code.i32_reinterpret_f32().i64_extend_i32_u(),
            Some(F64) => code.i64_reinterpret_f64(),
            Some(_) => code,
        }
    }

    pub fn narrow_result(self, code: Code<'_, '_>) {
        match self.result {
            None => _ = code.drop(),
            Some(I32) => _ = code.i32_wrap_i64(),
            Some(F32) => _ = code.i32_wrap_i64().f32_reinterpret_i32(),
            Some(F64) => _ = code.f64_reinterpret_i64(),
            Some(_) => {}
        }
    }
}
