//! Tiny libraries for `runtimes/wasm/ffi`, since wasm code can neither make nor take a call whose type it learns late.
//!
//! Each exports one function. Arguments lie in memory, eight bytes apart, and results travel as 64 bits.

use wasm_encoder::{
    CodeSection, ExportKind, ExportSection, Function, FunctionSection, GlobalType, ImportSection, InstructionSink,
    MemArg, MemoryType, Module, RefType, TableType, TypeSection, ValType,
};

use super::interface::Signature;

pub const ENTRY: &str = "trampoline";
const MOST_PARAMETERS: usize = 128;

const GIVEN_TYPE: u32 = 0;
const BRIDGE_TYPE: u32 = 1;
const MEMORY_BASE: u32 = 0;

/// `long trampoline(function, arguments)`, which calls a function of this type.
pub fn caller(signature: &Signature) -> Option<Vec<u8>> {
    let (parameters, result) = types(signature)?;
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    for (index, ty) in parameters.iter().enumerate() {
        code.local_get(1);
        match ty {
            ValType::I32 => code.i32_load(word(index)),
            ValType::F32 => code.f32_load(word(index)),
            ValType::F64 => code.f64_load(word(index)),
            _ => code.i64_load(word(index)),
        };
    }
    to_bits(code.local_get(0).call_indirect(0, GIVEN_TYPE), result).end();
    Some(library(&parameters, result, BRIDGE_TYPE, &function))
}

/// A function of this type, which calls back. At its library's base it finds `long (*handler)(base, 0)`, and after
/// that room for its arguments.
pub fn callback(signature: &Signature) -> Option<Vec<u8>> {
    let (parameters, result) = types(signature)?;
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    for (index, ty) in parameters.iter().enumerate() {
        to_bits(code.global_get(MEMORY_BASE).local_get(index as u32), Some(*ty)).i64_store(word(index + 1));
    }
    code.global_get(MEMORY_BASE).i64_const(0).global_get(MEMORY_BASE).i64_load(word(0)).call_indirect(0, BRIDGE_TYPE);
    match result {
        None => code.drop().end(),
        Some(ValType::I32) => code.i32_wrap_i64().end(),
        Some(ValType::F32) => code.i32_wrap_i64().f32_reinterpret_i32().end(),
        Some(ValType::F64) => code.f64_reinterpret_i64().end(),
        Some(_) => code.end(),
    };
    Some(library(&parameters, result, GIVEN_TYPE, &function))
}

fn to_bits<'a, 'b>(code: &'a mut InstructionSink<'b>, ty: Option<ValType>) -> &'a mut InstructionSink<'b> {
    match ty {
        None => code.i64_const(0),
        Some(ValType::I32) => code.i64_extend_i32_u(),
        Some(ValType::F32) => code.i32_reinterpret_f32().i64_extend_i32_u(),
        Some(ValType::F64) => code.i64_reinterpret_f64(),
        Some(_) => code,
    }
}

fn word(index: usize) -> MemArg {
    MemArg { offset: 8 * index as u64, align: 0, memory_index: 0 }
}

fn types(signature: &Signature) -> Option<(Vec<ValType>, Option<ValType>)> {
    let ty = |letter| {
        [('i', ValType::I32), ('l', ValType::I64), ('f', ValType::F32), ('d', ValType::F64)]
            .into_iter()
            .find_map(|(known, ty)| (known == letter).then_some(ty))
    };
    let (parameters, results) = signature.parameters_and_results();
    let [parameters, results] =
        [parameters, results].map(|letters| letters.chars().map(ty).collect::<Option<Vec<_>>>());
    let (parameters, results) = (parameters?, results?);
    (parameters.len() <= MOST_PARAMETERS && results.len() <= 1).then(|| (parameters, results.first().copied()))
}

fn library(parameters: &[ValType], result: Option<ValType>, own_type: u32, function: &Function) -> Vec<u8> {
    let (mut types, mut imports, mut module) = (TypeSection::new(), ImportSection::new(), Module::new());
    types.ty().function(parameters.iter().copied(), result);
    types.ty().function([ValType::I64; 2], [ValType::I64]);
    let base = GlobalType { val_type: ValType::I64, mutable: false, shared: false };
    let memory = MemoryType { minimum: 0, maximum: None, memory64: true, shared: false, page_size_log2: None };
    let table = TableType { element_type: RefType::FUNCREF, table64: true, minimum: 0, maximum: None, shared: false };
    imports.import("env", "__memory_base", base).import("env", "__table_base", base);
    imports.import("env", "memory", memory).import("env", "__indirect_function_table", table);
    module.section(&types).section(&imports).section(FunctionSection::new().function(own_type));
    module.section(ExportSection::new().export(ENTRY, ExportKind::Func, 0));
    module.section(CodeSection::new().function(function));
    module.finish()
}
