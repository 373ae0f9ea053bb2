//! Adapts the linked `python.wasm` to the kernel, just before it is compiled.
//!
//! - The data moves out into an image, so that a new thread's instance does not initialise memory again.
//! - Growing the C stack checks a limit, so that an overflow traps instead of overwriting the heap.
//! - Small pointer-like function types become one type. C code calls through casts with too many or too few
//!   arguments, which is harmless natively and a trap in wasm; this cures the whole kind without source patches.

use std::collections::BTreeSet;

use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, DataSection, Encode, ExportKind, FunctionSection, GlobalType, InstructionSink,
    MemorySection, MemoryType, Module, RawSection, SectionId, ValType,
};
use wasmparser::{
    DataKind, ElementItems, ExternalKind, FuncType, FunctionBody, Operator, Parser, Payload, SectionLimited, TypeRef,
};

use super::memory::{PAGE, SIZE};
use crate::base::{Context, Error, Result};

pub const STACK_POINTER: &str = "swegrade_stack_pointer";
pub const STACK_LIMIT: &str = "swegrade_stack_limit";

/// The common type takes this many `i32`s and returns one.
const COMMON_ARITY: u32 = 3;
const FUNCTION_TYPE: u8 = 0x60;

pub struct Adapted {
    pub wasm: Vec<u8>,
    /// The initial data, in whole pages from `image_address`.
    pub image: Vec<u8>,
    pub image_address: u32,
    pub heap_base: u32,
}

pub fn adapt_module(wasm: &[u8]) -> Result<Adapted> {
    let mut survey = Survey::of(wasm).context("reading python.wasm")?;
    let heap_base = survey.heap_base.ok_or_else(|| Error::harness("python.wasm does not export __heap_base"))?;
    let segments = std::mem::take(&mut survey.segments);
    let image_address = segments.iter().map(|(address, _)| *address).min().unwrap_or(0) / PAGE * PAGE;
    let mut image = Vec::new();
    for (address, data) in segments {
        let start = (address - image_address) as usize;
        image.resize(image.len().max(start + data.len()), 0);
        image[start..start + data.len()].copy_from_slice(data);
    }
    image.resize(image.len().max(1).next_multiple_of(PAGE as usize), 0);

    let wasm = Adapter { wasm, survey }.module().context("adapting python.wasm")?;
    Ok(Adapted { wasm, image, image_address, heap_base })
}

#[derive(Default)]
struct Survey<'a> {
    types: Vec<FuncType>,
    function_types: Vec<u32>,
    imported_functions: u32,
    address_taken: BTreeSet<u32>,
    globals: Vec<Option<u32>>,
    heap_base: Option<u32>,
    segments: Vec<(u32, &'a [u8])>,
}

impl<'a> Survey<'a> {
    fn of(wasm: &'a [u8]) -> wasmparser::Result<Self> {
        let mut survey = Self::default();
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::TypeSection(types) => {
                    survey.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?;
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        if let TypeRef::Func(ty) = import?.ty {
                            survey.function_types.push(ty);
                            survey.imported_functions += 1;
                        }
                    }
                }
                Payload::FunctionSection(functions) => {
                    survey.function_types.extend(functions.into_iter().collect::<Result<Vec<_>, _>>()?);
                }
                Payload::GlobalSection(globals) => {
                    for global in globals {
                        survey.globals.push(constant(&global?.init_expr));
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        if export.name == "__heap_base" && export.kind == ExternalKind::Global {
                            survey.heap_base = survey.globals.get(export.index as usize).copied().flatten();
                        }
                    }
                }
                Payload::ElementSection(elements) => {
                    for element in elements {
                        if let ElementItems::Functions(functions) = element?.items {
                            survey.address_taken.extend(functions.into_iter().collect::<Result<Vec<_>, _>>()?);
                        }
                    }
                }
                Payload::DataSection(segments) => {
                    for segment in segments {
                        let segment = segment?;
                        if let DataKind::Active { offset_expr, .. } = &segment.kind {
                            survey.segments.extend(constant(offset_expr).map(|address| (address, segment.data)));
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(survey)
    }

    /// How a type differs from the common one, if it is of the kind that becomes it.
    fn shape_of_type(&self, ty: u32) -> Option<Shape> {
        let ty = self.types.get(ty as usize)?;
        let only_words = ty.params().iter().chain(ty.results()).all(|value| *value == wasmparser::ValType::I32);
        let padding = COMMON_ARITY.checked_sub(ty.params().len() as u32)?;
        (only_words && ty.results().len() <= 1).then_some(Shape { padding, void: ty.results().is_empty() })
    }

    fn shape_of_function(&self, function: u32) -> Option<Shape> {
        let ours = function >= self.imported_functions && self.address_taken.contains(&function);
        self.shape_of_type(*self.function_types.get(function as usize).filter(|_| ours)?)
    }
}

fn constant(expression: &wasmparser::ConstExpr<'_>) -> Option<u32> {
    match expression.get_operators_reader().read() {
        Ok(Operator::I32Const { value }) => Some(value as u32),
        _ => None,
    }
}

#[derive(Clone, Copy, Default)]
struct Shape {
    padding: u32,
    void: bool,
}

impl Shape {
    fn pad_arguments(self, code: &mut InstructionSink<'_>) {
        for _ in 0..self.padding {
            code.i32_const(0);
        }
    }

    fn drop_result(self, code: &mut InstructionSink<'_>) {
        if self.void {
            code.drop();
        }
    }
}

struct Adapter<'a> {
    wasm: &'a [u8],
    survey: Survey<'a>,
}

impl Adapter<'_> {
    fn common_type(&self) -> u32 {
        self.survey.types.len() as u32
    }

    fn limit_global(&self) -> u32 {
        self.survey.globals.len() as u32
    }

    fn module(&self) -> wasmparser::Result<Vec<u8>> {
        let (mut module, mut code) = (Module::new(), CodeSection::new());
        let defined_functions = self.survey.imported_functions..self.survey.function_types.len() as u32;
        for payload in Parser::new(0).parse_all(self.wasm) {
            match payload? {
                Payload::TypeSection(types) => {
                    let mut common = vec![FUNCTION_TYPE];
                    [ValType::I32; COMMON_ARITY as usize].encode(&mut common);
                    [ValType::I32].encode(&mut common);
                    self.append(&mut module, SectionId::Type, &types, &[common]);
                }
                Payload::FunctionSection(types) => {
                    let mut functions = FunctionSection::new();
                    for (function, ty) in defined_functions.clone().zip(types) {
                        functions.function(self.survey.shape_of_function(function).map_or(ty?, |_| self.common_type()));
                    }
                    module.section(&functions);
                }
                Payload::MemorySection(_) => {
                    let (minimum, maximum) = (u64::from(SIZE / PAGE), Some(u64::from(SIZE / PAGE)));
                    let fixed = MemoryType { minimum, maximum, memory64: false, shared: false, page_size_log2: None };
                    module.section(MemorySection::new().memory(fixed));
                }
                Payload::GlobalSection(globals) => {
                    let mut limit = Vec::new();
                    GlobalType { val_type: ValType::I32, mutable: true, shared: false }.encode(&mut limit);
                    ConstExpr::i32_const(0).encode(&mut limit);
                    self.append(&mut module, SectionId::Global, &globals, &[limit]);
                }
                Payload::ExportSection(exports) => {
                    let ours = [global_export(STACK_POINTER, 0), global_export(STACK_LIMIT, self.limit_global())];
                    self.append(&mut module, SectionId::Export, &exports, &ours);
                }
                Payload::CodeSectionStart { .. } => {}
                Payload::CodeSectionEntry(body) => {
                    code.raw(&self.body(defined_functions.start + code.len(), &body)?);
                    if code.len() as usize == defined_functions.len() {
                        module.section(&code);
                    }
                }
                Payload::DataSection(segments) => {
                    let mut emptied = DataSection::new();
                    (0..segments.count()).for_each(|_| _ = emptied.passive([]));
                    module.section(&emptied);
                }
                other => {
                    if let Some((id, range)) = other.as_section() {
                        module.section(&RawSection { id, data: &self.wasm[range] });
                    }
                }
            }
        }
        Ok(module.finish())
    }

    /// Copies a section, with more encoded items at its end.
    fn append<T>(&self, module: &mut Module, id: SectionId, section: &SectionLimited<'_, T>, items: &[Vec<u8>]) {
        let mut data = Vec::new();
        (section.count() + items.len() as u32).encode(&mut data);
        data.extend(&self.wasm[section.original_position()..section.range().end]);
        data.extend(items.concat());
        module.section(&RawSection { id: id.into(), data: &data });
    }

    /// Declares the function's locals and one more, whose index it gives.
    fn locals(&self, parameters: u32, body: &FunctionBody<'_>, encoded: &mut Vec<u8>) -> wasmparser::Result<u32> {
        let groups = body.get_locals_reader()?;
        (groups.get_count() + 1).encode(encoded);
        encoded.extend(&self.wasm[groups.original_position()..body.get_operators_reader()?.original_position()]);
        1u32.encode(encoded);
        ValType::I32.encode(encoded);
        groups.into_iter().try_fold(parameters, |total, group| Ok(total + group?.0))
    }

    fn body(&self, function: u32, body: &FunctionBody<'_>) -> wasmparser::Result<Vec<u8>> {
        let own = self.survey.shape_of_function(function).unwrap_or_default();
        let parameters =
            self.survey.types[self.survey.function_types[function as usize] as usize].params().len() as u32;
        let local = |index: u32| if index >= parameters { index + own.padding } else { index };
        let mut encoded = Vec::new();
        let scratch = self.locals(parameters + own.padding, body, &mut encoded)?;
        if own.void {
            // Branches to the function's own label now land where its new result is pushed.
            InstructionSink::new(&mut encoded).block(BlockType::Empty);
        }
        let (mut operators, mut after_add) = (body.get_operators_reader()?, false);
        while !operators.eof() {
            let (operator, start) = operators.read_with_offset()?;
            let shrinks_stack = std::mem::replace(&mut after_add, matches!(operator, Operator::I32Add));
            let code = &mut InstructionSink::new(&mut encoded);
            match operator {
                Operator::LocalGet { local_index } => _ = code.local_get(local(local_index)),
                Operator::LocalSet { local_index } => _ = code.local_set(local(local_index)),
                Operator::LocalTee { local_index } => _ = code.local_tee(local(local_index)),
                Operator::Return if own.void => _ = code.i32_const(0).return_(),
                Operator::Call { function_index } => {
                    let callee = self.survey.shape_of_function(function_index).unwrap_or_default();
                    callee.pad_arguments(code);
                    callee.drop_result(code.call(function_index));
                }
                Operator::CallIndirect { type_index, table_index }
                    if let Some(callee) = self.survey.shape_of_type(type_index) =>
                {
                    // The padding goes below the function's index, which waits in the scratch local.
                    callee.pad_arguments(code.local_set(scratch));
                    callee.drop_result(code.local_get(scratch).call_indirect(table_index, self.common_type()));
                }
                Operator::GlobalSet { global_index: 0 } if !shrinks_stack => {
                    code.global_set(0).global_get(0).global_get(self.limit_global()).i32_lt_s();
                    code.if_(BlockType::Empty).unreachable().end();
                }
                _ => encoded.extend(&self.wasm[start..operators.original_position()]),
            }
        }
        if own.void {
            InstructionSink::new(&mut encoded).i32_const(0).end();
        }
        Ok(encoded)
    }
}

fn global_export(name: &str, global: u32) -> Vec<u8> {
    let mut export = Vec::new();
    name.encode(&mut export);
    ExportKind::Global.encode(&mut export);
    global.encode(&mut export);
    export
}
