//! Reads all of a module but the instructions of its functions.

use std::collections::{BTreeMap, BTreeSet};

use wasmparser::{
    ConstExpr, DataKind, Dylink0SectionReader, Dylink0Subsection, ElementItems, ExternalKind, FuncType, FunctionBody,
    Import, KnownCustom, Name, NameSectionReader, Operator, Parser, Payload, RefType, SectionLimited, SymbolFlags,
    TableType, TypeRef, Validator, WasmFeatures,
};

use super::{ENTRIES, Kind, MOST_SLOTS, floats, malformed};
use crate::backend::wasm::memory::{PAGE, SIZE};
use crate::base::{Error, Result};

/// What our toolchain uses. Any other way to reach memory or a function would pass by the adapter.
const FEATURES: WasmFeatures = WasmFeatures::WASM2
    .union(WasmFeatures::MEMORY64)
    .union(WasmFeatures::EXCEPTIONS)
    .union(WasmFeatures::EXTENDED_CONST);
const MISMATCH: &str = "signature_mismatch:";
const MOST_LIBRARY_DATA: u32 = 256 << 20;

/// The items of a section, as they are encoded.
#[derive(Clone, Copy, Default)]
pub struct Items<'a> {
    pub count: u32,
    pub encoded: &'a [u8],
}

#[derive(Default)]
pub struct Survey<'a> {
    pub kind: Kind,
    pub types: Vec<FuncType>,
    pub imports: Vec<Import<'a>>,
    pub weak: BTreeSet<&'a str>,
    pub needed: Vec<&'a str>,
    pub reads_float_flags: bool,
    pub function_types: Vec<u32>,
    pub imported_functions: u32,
    pub bodies: Vec<FunctionBody<'a>>,

    /// The functions that it puts in the table, from `first_slot` on, and the slot of each.
    pub table: Vec<u32>,
    pub first_slot: u32,
    pub slots: BTreeMap<u32, u32>,
    pub exported_functions: BTreeMap<&'a str, u32>,
    pub exported_data: BTreeMap<&'a str, u32>,
    /// The function to call in place of an import that it also defines, as C++ does its weak ones, or of the trap
    /// that the linker makes for a call whose type is not the callee's.
    pub own_definitions: BTreeMap<u32, u32>,
    pub entries: BTreeMap<&'a str, u32>,

    /// The value of each global that is a constant.
    pub globals: Vec<Option<u32>>,
    pub stack_pointer: Option<u32>,
    pub table_base: Option<u32>,
    pub segments: Vec<(u32, &'a [u8])>,
    pub data_end: u32,
    pub data_alignment: u32,

    pub encoded_types: Items<'a>,
    pub encoded_tags: Items<'a>,
    pub encoded_globals: Items<'a>,
    pub encoded_names: Option<&'a [u8]>,
}

impl<'a> Survey<'a> {
    pub fn of(wasm: &'a [u8], kind: Kind) -> Result<Self> {
        Validator::new_with_features(FEATURES).validate_all(wasm).map_err(malformed)?;
        let mut survey = Self { kind, data_alignment: 1, ..Self::default() };
        for payload in Parser::new(0).parse_all(wasm) {
            if let Some(refusal) = payload.and_then(|payload| survey.read(wasm, payload)).map_err(malformed)? {
                return Err(Error::harness(refusal));
            }
        }
        if kind == Kind::Interpreter {
            survey.stack_pointer = Some(0);
            survey.data_end = survey.exported_data.get("__heap_base").copied().unwrap_or_default();
            survey.place_float_helpers()?;
        } else {
            survey.import_table();
            survey.bind_own_definitions();
        }
        survey.give_slots();
        survey.check().map(|()| survey)
    }

    /// Gives the reason if the module cannot be used.
    fn read(&mut self, wasm: &'a [u8], payload: Payload<'a>) -> wasmparser::Result<Option<&'static str>> {
        match payload {
            Payload::TypeSection(types) => {
                self.encoded_types = items(wasm, &types);
                self.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?;
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    self.read_import(import?);
                }
            }
            Payload::FunctionSection(functions) => {
                self.function_types.extend(functions.into_iter().collect::<Result<Vec<_>, _>>()?);
            }
            Payload::TableSection(_) | Payload::MemorySection(_) if self.kind == Kind::Library => {
                return Ok(Some("it is a program, not a shared library"));
            }
            Payload::StartSection { .. } => return Ok(Some("it has a start function")),
            Payload::TagSection(tags) => self.encoded_tags = items(wasm, &tags),
            Payload::GlobalSection(globals) => {
                self.encoded_globals = items(wasm, &globals);
                for global in globals {
                    self.globals.push(constant(&global?.init_expr));
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let wasmparser::Export { name, kind, index } = export?;
                    match kind {
                        ExternalKind::Func if ENTRIES.contains(&name) => _ = self.entries.insert(name, index),
                        ExternalKind::Func => _ = self.exported_functions.insert(name, index),
                        ExternalKind::Global => {
                            self.exported_data.extend(self.globals[index as usize].map(|it| (name, it)))
                        }
                        _ => {}
                    }
                }
            }
            Payload::ElementSection(elements) => {
                for element in elements {
                    let element = element?;
                    if let wasmparser::ElementKind::Active { offset_expr, .. } = &element.kind {
                        self.first_slot = constant(offset_expr).filter(|_| self.kind == Kind::Interpreter).unwrap_or(0);
                    }
                    if let ElementItems::Functions(functions) = element.items {
                        self.table.extend(functions.into_iter().collect::<Result<Vec<_>, _>>()?);
                    }
                }
            }
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::DataSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    let DataKind::Active { offset_expr, .. } = &segment.kind else { continue };
                    // A library's is its base, to which a constant may be added.
                    let mut operators = offset_expr.get_operators_reader().into_iter().flatten();
                    self.segments.push((operators.find_map(number).unwrap_or(0), segment.data));
                }
            }
            Payload::CustomSection(section) => match section.as_known() {
                KnownCustom::Dylink0(parts) => self.read_linking(parts)?,
                KnownCustom::Name(names) => {
                    self.encoded_names = Some(&wasm[section.range()]);
                    self.bind_mismatched_calls(names)?;
                }
                _ => {}
            },
            _ => {}
        }
        Ok(None)
    }

    fn read_import(&mut self, import: Import<'a>) {
        match import.ty {
            TypeRef::Func(ty) => {
                self.function_types.push(ty);
                self.imported_functions += 1;
            }
            TypeRef::Global(_) => {
                let index = Some(self.globals.len() as u32);
                match import.name {
                    "__stack_pointer" => self.stack_pointer = index,
                    "__table_base" => self.table_base = index,
                    _ => {}
                }
                self.globals.push(None);
            }
            _ => {}
        }
        self.reads_float_flags |= floats::READERS.contains(&import.name);
        self.imports.push(import);
    }

    fn read_linking(&mut self, parts: Dylink0SectionReader<'a>) -> wasmparser::Result<()> {
        for part in parts {
            match part? {
                Dylink0Subsection::MemInfo(memory) => {
                    (self.data_end, self.data_alignment) = (memory.memory_size, 1 << memory.memory_alignment.min(16));
                }
                Dylink0Subsection::Needed(names) => self.needed = names,
                Dylink0Subsection::ImportInfo(imports) => {
                    let weak = imports.iter().filter(|import| import.flags.contains(SymbolFlags::BINDING_WEAK));
                    self.weak.extend(weak.map(|import| import.field));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn place_float_helpers(&mut self) -> Result<()> {
        let helpers = floats::HELPERS.map(|name| self.exported_functions.get(name).copied());
        let helpers = helpers.into_iter().collect::<Option<Vec<_>>>();
        let helpers = helpers.filter(|helpers| self.first_slot == floats::FIRST_SLOT + helpers.len() as u32);
        self.table.splice(..0, helpers.ok_or_else(|| Error::harness("it has no place for floating point's helpers"))?);
        self.first_slot = floats::FIRST_SLOT;
        Ok(())
    }

    /// The linker leaves the table out of a library that takes no function's address, but its exports need slots.
    fn import_table(&mut self) {
        if !self.imports.iter().any(|import| matches!(import.ty, TypeRef::Table(_))) {
            let ty =
                TableType { element_type: RefType::FUNCREF, table64: true, initial: 0, maximum: None, shared: false };
            self.imports.push(Import { module: "env", name: "__indirect_function_table", ty: TypeRef::Table(ty) });
        }
    }

    /// An instance cannot import from itself, so it calls its own directly and can do without the import.
    fn bind_own_definitions(&mut self) {
        let functions = self.imports.iter().filter(|import| matches!(import.ty, TypeRef::Func(_)));
        for (import, index) in functions.zip(0..) {
            if let Some(own) = self.exported_functions.get(import.name).filter(|own| **own >= self.imported_functions) {
                self.own_definitions.insert(index, *own);
                self.weak.insert(import.name);
            }
        }
    }

    fn bind_mismatched_calls(&mut self, parts: NameSectionReader<'a>) -> wasmparser::Result<()> {
        for part in parts {
            let Name::Function(names) = part? else { continue };
            let names = names.into_iter().map(|it| it.map(|it| (it.name, it.index))).collect::<Result<Vec<_>, _>>()?;
            let by_name = BTreeMap::from_iter(names.iter().copied());
            for (name, trap) in names.iter().filter_map(|(name, index)| Some((name.strip_prefix(MISMATCH)?, *index))) {
                let real = self.exported_functions.get(name).or(by_name.get(name)).copied();
                let real = real.filter(|real| self.declared_shape(*real).and(self.declared_shape(trap)).is_some());
                self.own_definitions.extend(real.filter(|_| self.kind == Kind::Library).map(|real| (trap, real)));
            }
        }
        Ok(())
    }

    fn give_slots(&mut self) {
        for function in &mut self.table {
            *function = self.own_definitions.get(function).copied().unwrap_or(*function);
        }
        self.slots = self.table.iter().copied().zip(self.first_slot..).collect();
        let called_otherwise = self.own_definitions.values().filter(|function| **function >= self.imported_functions);
        for function in self.exported_functions.values().chain(called_otherwise) {
            self.slots.entry(*function).or_insert_with(|| {
                self.table.push(*function);
                self.first_slot + self.table.len() as u32 - 1
            });
        }
    }

    fn check(&self) -> Result<()> {
        let most_data = if self.kind == Kind::Library { MOST_LIBRARY_DATA } else { SIZE - PAGE };
        let ends = self.segments.iter().map(|(address, data)| u64::from(*address) + data.len() as u64);
        let refusal = if self.kind == Kind::Library && self.table_base.is_none() {
            "it is not a shared library"
        } else if self.data_end > most_data || ends.max().is_some_and(|end| end > self.data_end.into()) {
            "it has too much data"
        } else if self.table.len() > MOST_SLOTS as usize {
            "it has too many functions"
        } else {
            return Ok(());
        };
        Err(Error::harness(refusal))
    }
}

fn items<'a, T>(wasm: &'a [u8], section: &SectionLimited<'a, T>) -> Items<'a> {
    Items { count: section.count(), encoded: &wasm[section.original_position()..section.range().end] }
}

fn number(operator: Operator<'_>) -> Option<u32> {
    if let Operator::I64Const { value } = operator { value.try_into().ok() } else { None }
}

fn constant(expression: &ConstExpr<'_>) -> Option<u32> {
    expression.get_operators_reader().read().ok().and_then(number)
}
