//! Floating point as on x86-64, where a cast that does not fit gives the smallest integer and arithmetic sets flags.
//!
//! The usual case is tested in place. The rest goes to two helpers, in `runtimes/wasm/libc/fenv.c`.

use wasm_encoder::ValType::{self, F32, F64, I32, I64};
use wasm_encoder::{BlockType, InstructionSink};
use wasmparser::Operator;

use super::body::Scratch;
use super::{Adapter, AddedType, Kind};

/// The helpers have the same slots in every process, so a library needs no import to reach them.
pub const HELPERS: [&str; 2] = ["__float_event", "__float_cast"];
pub const FIRST_SLOT: u32 = 14;
pub const EVENT_TYPE: (&[ValType], &[ValType]) = (&[I32, F64, F64, F64], &[]);
pub const CAST_TYPE: (&[ValType], &[ValType]) = (&[I32, F64], &[I64]);

/// Setting flags slows a tight loop, so a library pays for that only if it reads them.
pub const READERS: [&str; 3] = ["fetestexcept", "fegetexceptflag", "fegetenv"];

#[derive(Clone, Copy, PartialEq)]
enum Arithmetic {
    Sum,
    Product,
    Quotient,
}

pub struct Rewriter {
    scratch: Scratch,
    event_type: u32,
    cast_type: u32,
    is_helper: bool,
    sets_flags: bool,
}

impl Rewriter {
    pub fn of(adapter: &Adapter<'_>, function: u32, scratch: Scratch) -> Self {
        let survey = &adapter.survey;
        let is_interpreter = survey.kind == Kind::Interpreter;
        Self {
            scratch,
            event_type: adapter.added_type(AddedType::FloatEvent),
            cast_type: adapter.added_type(AddedType::FloatCast),
            is_helper: is_interpreter && survey.table[..HELPERS.len()].contains(&function),
            sets_flags: is_interpreter || survey.reads_float_flags,
        }
    }

    /// Appends the rewritten instruction, if it is one that differs on x86-64.
    pub fn rewrite(&self, operator: &Operator<'_>, written: &[u8], encoded: &mut Vec<u8>) -> bool {
        use Arithmetic::{Product, Quotient, Sum};
        match operator {
            _ if self.is_helper => return false,
            Operator::I32TruncSatF32S => self.cast(F32, I32, true, written, encoded),
            Operator::I32TruncSatF32U => self.cast(F32, I32, false, written, encoded),
            Operator::I32TruncSatF64S => self.cast(F64, I32, true, written, encoded),
            Operator::I32TruncSatF64U => self.cast(F64, I32, false, written, encoded),
            Operator::I64TruncSatF32S => self.cast(F32, I64, true, written, encoded),
            Operator::I64TruncSatF32U => self.cast(F32, I64, false, written, encoded),
            Operator::I64TruncSatF64S => self.cast(F64, I64, true, written, encoded),
            Operator::I64TruncSatF64U => self.cast(F64, I64, false, written, encoded),
            _ if !self.sets_flags => return false,
            Operator::F32Add | Operator::F32Sub => self.checked(Sum, &[F32, F32], F32, written, encoded),
            Operator::F64Add | Operator::F64Sub => self.checked(Sum, &[F64, F64], F64, written, encoded),
            Operator::F32Mul => self.checked(Product, &[F32, F32], F32, written, encoded),
            Operator::F64Mul => self.checked(Product, &[F64, F64], F64, written, encoded),
            Operator::F32Div => self.checked(Quotient, &[F32, F32], F32, written, encoded),
            Operator::F64Div => self.checked(Quotient, &[F64, F64], F64, written, encoded),
            Operator::F32Sqrt => self.checked(Sum, &[F32], F32, written, encoded),
            Operator::F64Sqrt => self.checked(Sum, &[F64], F64, written, encoded),
            Operator::F32DemoteF64 => self.checked(Product, &[F64], F32, written, encoded),
            _ => return false,
        }
        true
    }

    fn cast(&self, from: ValType, to: ValType, signed: bool, written: &[u8], encoded: &mut Vec<u8>) {
        let (value, code) = (self.scratch.local(from, 0), &mut InstructionSink::new(encoded));
        let end = 2f64.powi(if to == I32 { 32 } else { 64 } - i32::from(signed));
        as_double(code.local_set(value), value, from).f64_const(end.into()).f64_lt();
        as_double(code, value, from).f64_const(if signed { -end } else { -1.0 }.into()).f64_gt();
        code.i32_and().if_(BlockType::Result(to)).local_get(value);
        encoded.extend(written);
        let code = &mut InstructionSink::new(encoded);
        as_double(code.else_().i32_const(2 * i32::from(to == I64) + i32::from(!signed)), value, from);
        code.i64_const(i64::from(FIRST_SLOT) + 1).call_indirect(0, self.cast_type);
        if to == I32 {
            code.i32_wrap_i64();
        }
        code.end();
    }

    /// Only a result that is not a normal number can have set a flag that programs look at.
    fn checked(&self, kind: Arithmetic, operands: &[ValType], ty: ValType, written: &[u8], encoded: &mut Vec<u8>) {
        let operands =
            Vec::from_iter(operands.iter().zip(0..).map(|(ty, index)| (self.scratch.local(*ty, index), *ty)));
        let (result, code) = (self.scratch.local(ty, 2), &mut InstructionSink::new(encoded));
        operands.iter().rev().for_each(|(local, _)| _ = code.local_set(*local));
        operands.iter().for_each(|(local, _)| _ = code.local_get(*local));
        encoded.extend(written);

        let code = &mut InstructionSink::new(encoded);
        let (least, most) =
            if ty == F32 { (f32::MIN_POSITIVE.into(), f32::MAX.into()) } else { (f64::MIN_POSITIVE, f64::MAX) };
        as_double(code.local_tee(result), result, ty).f64_abs().f64_const(most.into()).f64_le();
        if kind != Arithmetic::Sum {
            as_double(code, result, ty).f64_abs().f64_const(least.into()).f64_ge().i32_and();
        }
        code.i32_eqz().if_(BlockType::Empty).i32_const((kind == Arithmetic::Quotient).into());
        operands.iter().for_each(|(local, ty)| _ = as_double(code, *local, *ty));
        if operands.len() == 1 {
            code.f64_const(1.0.into());
        }
        as_double(code, result, ty).i64_const(FIRST_SLOT.into()).call_indirect(0, self.event_type).end();
    }
}

fn as_double<'a, 'b>(code: &'a mut InstructionSink<'b>, local: u32, ty: ValType) -> &'a mut InstructionSink<'b> {
    if ty == F32 { code.local_get(local).f64_promote_f32() } else { code.local_get(local) }
}
