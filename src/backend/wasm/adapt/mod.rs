//! Adapts what the linker made, the interpreter or a library, to the kernel, just before it is compiled.
//!
//! - Addresses have 64 bits, but the memory is made a 32-bit one, which needs no bounds checks.
//! - The data moves out into an image, so that a new thread's instance does not initialise memory again.
//! - Every exported function gets a slot in the table, so that linking needs nothing but numbers.
//! - Growing the C stack checks a limit, so that an overflow traps instead of overwriting the heap.
//! - Most function types become one type (`calls.rs`), and floating point acts as on x86-64 (`floats.rs`).
//! - A library counts its work (`work.rs`).

mod body;
mod calls;
mod floats;
mod lowering;
mod survey;
mod work;

use wasm_encoder::{
    CodeSection, ConstExpr, ElementSection, Elements, Encode, EntityType, ExportKind, ExportSection, FunctionSection,
    GlobalType, ImportSection, MemorySection, MemoryType, Module, RawSection, RefType, SectionId, TableSection,
    TableType, TagKind, TagType, ValType,
};
use wasmparser::TypeRef;

use self::survey::{Items, Survey};
pub use self::work::REPORT_SLOT;
use super::interface::{Import, Interface, Signature, Symbol};
use super::memory::{PAGE, SIZE};
use crate::base::{Error, Result};

pub const MEMORY: &str = "memory";
pub const TABLE: &str = "table";
pub const STACK_POINTER: &str = "stack_pointer";
pub const STACK_LIMIT: &str = "stack_limit";
/// Where a process begins, and where a thread or a forked child does.
pub const ENTRIES: [&str; 2] = ["_start", "swegrade_task_entry"];
pub const MOST_SLOTS: u32 = 1 << 20;

const MEMORY_TYPE: MemoryType = MemoryType {
    minimum: (SIZE / PAGE) as u64,
    maximum: Some((SIZE / PAGE) as u64),
    memory64: false,
    shared: false,
    page_size_log2: None,
};

/// An entry of a type section, for a function with these parameters and results.
pub fn encoded_type((parameters, results): (&[ValType], &[ValType])) -> Vec<u8> {
    const FUNCTION: u8 = 0x60;
    let mut encoded = vec![FUNCTION];
    parameters.encode(&mut encoded);
    results.encode(&mut encoded);
    encoded
}

pub struct Adapted {
    pub wasm: Vec<u8>,
    pub image: Vec<u8>,
    pub interface: Interface,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    Interpreter,
    #[default]
    Library,
}

/// `wasm` may be anything, since a guest can ask to load a file that it wrote.
pub fn adapt(wasm: &[u8], kind: Kind) -> Result<Adapted> {
    let survey = Survey::of(wasm, kind)?;
    let image_address = survey.segments.iter().map(|(address, _)| *address).min().unwrap_or(0) / PAGE * PAGE;
    let mut image = Vec::new();
    for (address, data) in &survey.segments {
        let start = (address - image_address) as usize;
        image.resize(image.len().max(start + data.len()), 0);
        image[start..start + data.len()].copy_from_slice(data);
    }
    let adapter = Adapter { wasm, survey };
    Ok(Adapted { wasm: adapter.module()?, image, interface: adapter.interface(image_address)? })
}

fn malformed(error: wasmparser::BinaryReaderError) -> Error {
    Error::harness(error.to_string())
}

/// The types that are added after the module's own, in this order.
#[derive(Clone, Copy)]
enum AddedType {
    Common,
    FloatEvent,
    FloatCast,
    WorkReport,
}

struct Adapter<'a> {
    wasm: &'a [u8],
    survey: Survey<'a>,
}

impl Adapter<'_> {
    fn added_type(&self, added: AddedType) -> u32 {
        self.survey.types.len() as u32 + added as u32
    }

    fn limit_global(&self) -> u32 {
        self.survey.globals.len() as u32
    }

    fn turns_global(&self) -> u32 {
        self.limit_global() + 1
    }

    fn type_of(&self, function: u32) -> u32 {
        let own = self.survey.function_types[function as usize];
        self.survey.shape_of_function(function).map_or(own, |_| self.added_type(AddedType::Common))
    }

    fn signature_of(&self, function: u32) -> Signature {
        let letter = |value: &wasmparser::ValType| match value {
            wasmparser::ValType::I32 => 'i',
            wasmparser::ValType::I64 => 'l',
            wasmparser::ValType::F32 => 'f',
            wasmparser::ValType::F64 => 'd',
            _ => '?',
        };
        let ty = &self.survey.types[self.survey.function_types[function as usize] as usize];
        Signature(ty.params().iter().map(letter).chain([':']).chain(ty.results().iter().map(letter)).collect())
    }

    fn interface(&self, image_address: u32) -> Result<Interface> {
        let Survey { kind, imports, table, first_slot, exported_functions, exported_data, .. } = &self.survey;
        let functions = exported_functions
            .iter()
            .map(|(name, function)| ((*name).to_owned(), Symbol::Function { slot: self.survey.slots[function] }));
        let data = exported_data.iter().map(|(name, address)| ((*name).to_owned(), Symbol::Data { address: *address }));
        let empty_slots = std::iter::repeat_n(None, *first_slot as usize);
        let mut imported_functions = 0..;
        let imports = imports.iter().filter(|_| *kind == Kind::Library).map(|import| {
            let (name, is_weak) = (import.name.to_owned(), self.survey.weak.contains(import.name));
            Ok(match (import.module, import.name, import.ty) {
                ("env", _, TypeRef::Memory(_)) => Import::Memory,
                ("env", _, TypeRef::Table(_)) => Import::Table,
                ("env", "__stack_pointer", TypeRef::Global(_)) => Import::StackPointer,
                ("env", "__memory_base", TypeRef::Global(_)) => Import::MemoryBase,
                ("env", "__table_base", TypeRef::Global(_)) => Import::TableBase,
                ("env", _, TypeRef::Tag(_)) => Import::Tag { name },
                ("env", _, TypeRef::Func(_)) => {
                    let signature = self.signature_of(imported_functions.next().unwrap_or_default());
                    Import::Function { name, signature, is_weak }
                }
                ("GOT.mem" | "GOT.func", _, TypeRef::Global(_)) => Import::Address { name, is_weak },
                (module, ..) => return Err(Error::harness(format!("it imports {module}.{name}"))),
            })
        });
        Ok(Interface {
            needed: self.survey.needed.iter().map(|name| (*name).to_owned()).collect(),
            image_address,
            data_end: self.survey.data_end,
            data_alignment: self.survey.data_alignment,
            imports: imports.collect::<Result<_>>()?,
            symbols: functions.chain(data).collect(),
            slots: empty_slots.chain(table.iter().map(|function| Some(self.signature_of(*function)))).collect(),
        })
    }

    fn module(&self) -> Result<Vec<u8>> {
        let (survey, mut module) = (&self.survey, Module::new());
        let added_types =
            [calls::COMMON_TYPE, floats::EVENT_TYPE, floats::CAST_TYPE, work::REPORT_TYPE].map(encoded_type);
        extended(&mut module, SectionId::Type, survey.encoded_types, &added_types);
        module.section(&self.imports()?);

        let defined_functions = survey.imported_functions..survey.function_types.len() as u32;
        let mut functions = FunctionSection::new();
        defined_functions.clone().for_each(|function| _ = functions.function(self.type_of(function)));
        module.section(&functions);
        if survey.kind == Kind::Interpreter {
            module.section(TableSection::new().table(table_type(survey.first_slot + survey.table.len() as u32)));
            module.section(MemorySection::new().memory(MEMORY_TYPE));
        }
        extended(&mut module, SectionId::Tag, survey.encoded_tags, &[]);

        let mut number = Vec::new();
        GlobalType { val_type: ValType::I64, mutable: true, shared: false }.encode(&mut number);
        ConstExpr::i64_const(0).encode(&mut number);
        extended(&mut module, SectionId::Global, survey.encoded_globals, &[number.clone(), number]);
        module.section(&self.exports());

        let start = survey.table_base.map_or(ConstExpr::i64_const(survey.first_slot.into()), ConstExpr::global_get);
        module.section(ElementSection::new().active(None, &start, Elements::Functions((&survey.table).into())));

        let mut code = CodeSection::new();
        for (function, body) in defined_functions.zip(&survey.bodies) {
            code.raw(&self.body(function, body).map_err(malformed)?);
        }
        module.section(&code);
        if let Some(data) = survey.encoded_names {
            module.section(&RawSection { id: SectionId::Custom.into(), data });
        }
        Ok(module.finish())
    }

    fn imports(&self) -> Result<ImportSection> {
        let (mut section, mut functions) = (ImportSection::new(), 0..);
        for import in &self.survey.imports {
            let ty = match import.ty {
                TypeRef::Func(_) => EntityType::Function(self.type_of(functions.next().unwrap_or_default())),
                TypeRef::Memory(_) => MEMORY_TYPE.into(),
                TypeRef::Table(_) => table_type(0).into(),
                TypeRef::Global(global) => {
                    GlobalType { val_type: ValType::I64, mutable: global.mutable, shared: false }.into()
                }
                TypeRef::Tag(tag) => TagType { kind: TagKind::Exception, func_type_idx: tag.func_type_idx }.into(),
                TypeRef::FuncExact(_) => return Err(Error::harness(format!("it imports {}", import.name))),
            };
            section.import(import.module, import.name, ty);
        }
        Ok(section)
    }

    fn exports(&self) -> ExportSection {
        let mut exports = ExportSection::new();
        exports.export(STACK_LIMIT, ExportKind::Global, self.limit_global());
        if self.survey.kind == Kind::Interpreter {
            exports.export(MEMORY, ExportKind::Memory, 0).export(TABLE, ExportKind::Table, 0);
            exports.export(STACK_POINTER, ExportKind::Global, 0);
            for (name, function) in self.survey.entries.iter() {
                exports.export(name, ExportKind::Func, *function);
            }
        }
        exports
    }
}

fn table_type(size: u32) -> TableType {
    let (minimum, maximum) = (size.into(), Some(MOST_SLOTS.into()));
    TableType { element_type: RefType::FUNCREF, table64: true, minimum, maximum, shared: false }
}

/// Copies a section, with more encoded items at its end.
fn extended(module: &mut Module, id: SectionId, own: Items<'_>, added: &[Vec<u8>]) {
    let mut data = Vec::new();
    (own.count + added.len() as u32).encode(&mut data);
    data.extend(own.encoded);
    data.extend(added.concat());
    module.section(&RawSection { id: id.into(), data: &data });
}
