//! Rewrites the instructions of one function.

use wasm_encoder::{BlockType, Encode, InstructionSink, ValType};
use wasmparser::{FunctionBody, Operator};

use super::calls::Shape;
use super::{Adapter, AddedType, floats, lowering, work};

/// Locals that each function gains, to hold operands while something is done beneath them.
#[derive(Clone, Copy)]
pub struct Scratch(u32);

impl Scratch {
    /// Enough for the arguments of a common call, and its callee.
    const EACH: u32 = Shape::ARITY + 1;
    const TYPES: [ValType; 5] = [ValType::I32, ValType::I64, ValType::F32, ValType::F64, ValType::V128];

    pub fn local(self, ty: ValType, index: u32) -> u32 {
        self.0 + Self::EACH * Self::TYPES.iter().position(|each| *each == ty).unwrap_or(0) as u32 + index
    }

    /// How often the function's loops have turned.
    pub fn turns(self) -> u32 {
        self.0 + Self::EACH * Self::TYPES.len() as u32
    }

    /// The first local after these.
    fn end(self) -> u32 {
        self.turns() + 1
    }
}

impl Adapter<'_> {
    /// Declares the parameters that come through memory, the function's locals, the scratch ones, and then one for
    /// each parameter that it takes widened.
    fn locals(
        &self,
        (parameters, own): (u32, Option<Shape<'_>>),
        body: &FunctionBody<'_>,
        encoded: &mut Vec<u8>,
    ) -> wasmparser::Result<Scratch> {
        let (groups, further) = (body.get_locals_reader()?, own.into_iter().flat_map(Shape::further));
        let added = Scratch::TYPES.map(|ty| (Scratch::EACH, ty)).into_iter();
        let added = added.chain([(1, ValType::I64), (Shape::ARITY, ValType::I32)]);
        (groups.get_count() + (further.clone().count() + added.clone().count()) as u32).encode(encoded);
        for (_, ty) in further {
            1u32.encode(encoded);
            ty.encode(encoded);
        }
        encoded.extend(&self.wasm[groups.original_position()..body.get_operators_reader()?.original_position()]);
        for (count, ty) in added {
            count.encode(encoded);
            ty.encode(encoded);
        }
        groups.into_iter().try_fold(parameters, |total, group| Ok(total + group?.0)).map(Scratch)
    }

    pub fn body(&self, function: u32, body: &FunctionBody<'_>) -> wasmparser::Result<Vec<u8>> {
        let (survey, mut encoded) = (&self.survey, Vec::new());
        let own = survey.shape_of_function(function);
        let parameters = survey.types[survey.function_types[function as usize] as usize].params().len() as u32;
        let padding = own.map_or(0, |_| Shape::ARITY.saturating_sub(parameters));
        let scratch = self.locals((parameters + padding, own), body, &mut encoded)?;
        let local = |index: u32| match own {
            _ if index >= parameters => index + padding,
            Some(own) if index < Shape::ARITY && own.is_narrow(index) => scratch.end() + index,
            _ => index,
        };
        own.inspect(|own| own.begin_body(&mut InstructionSink::new(&mut encoded), local));
        let counter = work::Counter::of(self, function, body, scratch);
        counter.inspect(|counter| counter.begin_body(&mut InstructionSink::new(&mut encoded)));
        let floats = floats::Rewriter::of(self, function, scratch);

        let (mut operators, mut after_add) = (body.get_operators_reader()?, false);
        while !operators.eof() {
            let (operator, start) = operators.read_with_offset()?;
            let written = &self.wasm[start..operators.original_position()];
            let shrinks_stack = std::mem::replace(&mut after_add, matches!(operator, Operator::I64Add));
            let code = &mut InstructionSink::new(&mut encoded);
            match operator {
                Operator::LocalGet { local_index } => _ = code.local_get(local(local_index)),
                Operator::LocalSet { local_index } => _ = code.local_set(local(local_index)),
                Operator::LocalTee { local_index } => _ = code.local_tee(local(local_index)),
                Operator::Return => {
                    counter.inspect(|counter| counter.before_return(code));
                    own.inspect(|own| _ = own.widen_result(code));
                    code.return_();
                }
                Operator::Loop { .. } if let Some(counter) = counter => {
                    encoded.extend(written);
                    counter.count_turn(&mut InstructionSink::new(&mut encoded));
                }
                Operator::Call { function_index } => {
                    let function = survey.own_definitions.get(&function_index).copied().unwrap_or(function_index);
                    match survey.shape_of_function(function).and(survey.declared_shape(function_index)) {
                        Some(callee) => callee.narrow_result(callee.widen_arguments(code, scratch).call(function)),
                        None => _ = code.call(function),
                    }
                }
                Operator::CallIndirect { type_index, table_index }
                    if let Some(callee) = survey.shape_of_type(type_index) =>
                {
                    let slot = scratch.local(ValType::I64, Shape::ARITY);
                    callee.widen_arguments(code.local_set(slot), scratch).local_get(slot);
                    callee.narrow_result(code.call_indirect(table_index, self.added_type(AddedType::Common)));
                }
                Operator::GlobalSet { global_index: stack }
                    if Some(stack) == survey.stack_pointer && !shrinks_stack =>
                {
                    code.global_set(stack).global_get(stack).global_get(self.limit_global()).i64_lt_s();
                    code.if_(BlockType::Empty).unreachable().end();
                }
                _ => {
                    if !(floats.rewrite(&operator, written, &mut encoded)
                        || lowering::lower(written, scratch, &mut encoded))
                    {
                        encoded.extend(written);
                    }
                }
            }
        }
        let code = &mut InstructionSink::new(&mut encoded);
        if let Some(counter) = counter {
            counter.before_return(code);
            code.end();
        }
        own.inspect(|own| _ = own.widen_result(code).end());
        Ok(encoded)
    }
}
