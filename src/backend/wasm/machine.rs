//! Runs a kernel's threads: each is a wasmtime Store and a future, and all are polled on the calling thread.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use wasmtime::{Caller, Engine, InstancePre, Linker, Module, Store, Trap, Val, WasmBacktrace};

use super::adapt_module::{STACK_LIMIT, STACK_POINTER};
use super::kernel::{Call, GuestAddress, Kernel, Launch, Next, Strings, Tid};
use crate::backend::Ending;
use crate::base::{Error, Result};

const WASI: &str = "wasi_snapshot_preview1";

/// What a thread's Store knows.
pub struct ThreadState {
    kernel: Arc<Mutex<Kernel>>,
}

fn lock(kernel: &Mutex<Kernel>) -> MutexGuard<'_, Kernel> {
    kernel.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a system call, giving way to other threads if it must wait.
async fn syscall(kernel: &Mutex<Kernel>, call: Call) -> u64 {
    let mut result = lock(kernel).enter(call);
    let mut parked = false;
    std::future::poll_fn(|_| {
        if std::mem::replace(&mut parked, true) {
            result = lock(kernel).leave();
        }
        result.map_or(Poll::Pending, Poll::Ready)
    })
    .await
}

pub fn link(engine: &Engine, module: &Module) -> wasmtime::Result<InstancePre<ThreadState>> {
    let mut linker = Linker::new(engine);
    linker.func_wrap_async(
        "swegrade",
        "syscall",
        |caller: Caller<'_, ThreadState>, (number, a, b, c, d, e, f): (u32, u32, u32, u32, u32, u32, u32)| {
            Box::new(async move { syscall(&caller.data().kernel, Call { number, args: [a, b, c, d, e, f] }).await })
        },
    )?;
    linker.func_wrap_async(WASI, "proc_exit", |caller: Caller<'_, ThreadState>, (status,): (u32,)| {
        Box::new(async move { _ = syscall(&caller.data().kernel, Call::exit_group(status)).await })
    })?;
    for (prefix, strings) in [("args", Strings::Arguments), ("environ", Strings::Environment)] {
        linker.func_wrap(
            WASI,
            &format!("{prefix}_sizes_get"),
            move |caller: Caller<'_, ThreadState>, count, size| {
                lock(&caller.data().kernel).wasi_sizes(strings, GuestAddress(count), GuestAddress(size))
            },
        )?;
        linker.func_wrap(WASI, &format!("{prefix}_get"), move |caller: Caller<'_, ThreadState>, pointers, text| {
            lock(&caller.data().kernel).wasi_strings(strings, GuestAddress(pointers), GuestAddress(text))
        })?;
    }
    linker.func_wrap(WASI, "clock_time_get", |caller: Caller<'_, ThreadState>, clock, _precision: u64, time| {
        lock(&caller.data().kernel).wasi_time(clock, GuestAddress(time))
    })?;
    linker.func_wrap(WASI, "random_get", |caller: Caller<'_, ThreadState>, buffer, length| {
        lock(&caller.data().kernel).wasi_random(GuestAddress(buffer), length)
    })?;
    linker.instantiate_pre(module)
}

/// Resolves, to a description of the trap, only if the thread crashes: one that exits is parked and dropped.
type Running = Pin<Box<dyn Future<Output = wasmtime::Result<String>>>>;

pub struct Machine {
    kernel: Arc<Mutex<Kernel>>,
    instances: InstancePre<ThreadState>,
    threads: BTreeMap<Tid, Running>,
}

impl Machine {
    pub fn new(kernel: Kernel, instances: InstancePre<ThreadState>) -> Self {
        Self { kernel: Arc::new(Mutex::new(kernel)), instances, threads: BTreeMap::new() }
    }

    pub fn kernel(&self) -> MutexGuard<'_, Kernel> {
        lock(&self.kernel)
    }

    /// Runs threads until the run ends, or, giving `None`, until `pause` holds between two turns.
    pub fn run(&mut self, pause: impl Fn(&Kernel) -> bool) -> Result<Option<Ending>> {
        loop {
            if pause(&self.kernel()) {
                return Ok(None);
            }
            let (next, ended) = {
                let mut kernel = self.kernel();
                (kernel.schedule()?, kernel.take_ended_threads())
            };
            for tid in ended {
                self.threads.remove(&tid);
            }
            let tid = match next {
                Next::End(ending) => return Ok(Some(ending)),
                Next::Resume(tid) => tid,
                Next::Start(tid, launch) => {
                    let state = ThreadState { kernel: self.kernel.clone() };
                    self.threads.insert(tid, Box::pin(run_thread(self.instances.clone(), state, launch)));
                    tid
                }
            };
            let thread = self.threads.get_mut(&tid).ok_or_else(|| Error::harness("the kernel lost a thread"))?;
            if let Poll::Ready(crash) = thread.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                let crash = crash.map_err(|error| Error::harness(format!("running a guest thread: {error:#}")))?;
                self.threads.remove(&tid);
                self.kernel().crash(&crash);
            }
        }
    }
}

async fn run_thread(
    instances: InstancePre<ThreadState>,
    state: ThreadState,
    launch: Launch,
) -> wasmtime::Result<String> {
    let mut store = Store::new(instances.module().engine(), state);
    launch.memory.offer();
    let instance = instances.instantiate_async(&mut store).await?;
    let mut global = |name| instance.get_global(&mut store, name).ok_or_else(|| wasmtime::format_err!("no {name}"));
    let (stack_pointer, stack_limit) = (global(STACK_POINTER)?, global(STACK_LIMIT)?);
    stack_limit.set(&mut store, Val::I32(launch.stack_limit.0 as i32))?;
    let outcome = match launch.entry {
        None => instance.get_typed_func::<(), ()>(&mut store, "_start")?.call_async(&mut store, ()).await,
        Some(entry) => {
            stack_pointer.set(&mut store, Val::I32(entry.stack_top.0 as i32))?;
            let function = instance.get_typed_func::<(u32, u32), ()>(&mut store, "swegrade_task_entry")?;
            function.call_async(&mut store, (entry.block.0, entry.tls.0)).await
        }
    };
    let Err(error) = outcome else { wasmtime::bail!("it returned without exiting") };
    let Some(trap) = error.downcast_ref::<Trap>() else { return Err(error) };
    let past_limit = stack_pointer.get(&mut store).i32().is_some_and(|pointer| pointer < launch.stack_limit.0 as i32);
    if past_limit || *trap == Trap::StackOverflow {
        return Ok("stack overflow".into());
    }
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    let callers: Vec<_> = frames.iter().take(4).map(|frame| frame.func_name().unwrap_or("?")).collect();
    Ok(format!("{trap} in {}", callers.join(" < ")))
}
