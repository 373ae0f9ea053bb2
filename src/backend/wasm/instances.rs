//! One thread's instances: the interpreter's, and one for each library that its process has loaded.

use std::collections::BTreeMap;

use wasmtime::{
    AsContextMut, Extern, ExternType, Func, Global, Instance, Memory, Ref, StoreContextMut, Table, Tag, Trap, Val,
    format_err,
};

use super::adapt::{MEMORY, REPORT_SLOT, STACK_LIMIT, STACK_POINTER, TABLE};
use super::interface::Import;
use super::kernel::{GuestAddress, Link};

/// What a thread's libraries import from its instance of the interpreter, and from each other.
#[derive(Clone)]
pub struct Instances {
    memory: Memory,
    table: Table,
    pub stack_pointer: Global,
    stack_limit: GuestAddress,
    tags: BTreeMap<String, Tag>,
    /// How many of the process's links this thread has made its instance of.
    pub linked: usize,
}

impl Instances {
    pub fn new(
        mut store: impl AsContextMut,
        interpreter: Instance,
        stack_limit: GuestAddress,
    ) -> wasmtime::Result<Self> {
        limit_stack(&mut store, interpreter, stack_limit)?;
        let lacking = || format_err!("the interpreter lacks an export");
        Ok(Self {
            memory: interpreter.get_memory(&mut store, MEMORY).ok_or_else(lacking)?,
            table: interpreter.get_table(&mut store, TABLE).ok_or_else(lacking)?,
            stack_pointer: interpreter.get_global(&mut store, STACK_POINTER).ok_or_else(lacking)?,
            stack_limit,
            tags: BTreeMap::new(),
            linked: 0,
        })
    }

    /// Libraries call this with the turns that their loops have made.
    pub fn report_work_to(&self, store: impl AsContextMut, function: Func) -> wasmtime::Result<()> {
        self.table.set(store, REPORT_SLOT.into(), function.into())
    }

    pub async fn add<T: Send>(&mut self, mut store: StoreContextMut<'_, T>, link: &Link) -> wasmtime::Result<()> {
        let (interface, code) = (&link.library.interface, &link.library.code);
        let table_end = u64::from(link.table_base) + interface.slots.len() as u64;
        let lacking = table_end.saturating_sub(self.table.size(&store));
        self.table.grow(&mut store, lacking, Ref::Func(None))?;

        let mut imports = Vec::<Extern>::new();
        for ((import, value), declared) in interface.imports.iter().zip(&link.values).zip(code.imports()) {
            let mut global = |ty, value: u32| Global::new(&mut store, ty, Val::I64(value.into()));
            imports.push(match (import, declared.ty()) {
                (Import::Memory, _) => self.memory.into(),
                (Import::Table, _) => self.table.into(),
                (Import::StackPointer, _) => self.stack_pointer.into(),
                (Import::MemoryBase, ExternType::Global(ty)) => global(ty, link.memory_base)?.into(),
                (Import::TableBase, ExternType::Global(ty)) => global(ty, link.table_base)?.into(),
                (Import::Address { .. }, ExternType::Global(ty)) => global(ty, *value)?.into(),
                (Import::Function { .. }, ExternType::Func(ty)) => match self.table.get(&mut store, (*value).into()) {
                    Some(Ref::Func(Some(function))) => function.into(),
                    _ => Func::new(&mut store, ty, |_, _, _| Err(Trap::IndirectCallToNull.into())).into(),
                },
                (Import::Tag { name }, ExternType::Tag(ty)) => match self.tags.get(name) {
                    Some(tag) => (*tag).into(),
                    None => (*self.tags.entry(name.clone()).or_insert(Tag::new(&mut store, &ty)?)).into(),
                },
                _ => wasmtime::bail!("{} is of another kind than it was linked as", declared.name()),
            });
        }
        let instance = Instance::new_async(&mut store, code, &imports).await?;
        self.linked += 1;
        limit_stack(store, instance, self.stack_limit)
    }
}

fn limit_stack(mut store: impl AsContextMut, instance: Instance, limit: GuestAddress) -> wasmtime::Result<()> {
    let global =
        instance.get_global(&mut store, STACK_LIMIT).ok_or_else(|| format_err!("a module has no stack limit"))?;
    global.set(store, Val::I64(limit.0.into()))
}
