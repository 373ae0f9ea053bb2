//! Runs a kernel's threads: each is a wasmtime Store and a future, and all are polled on the calling thread.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake};

use wasmtime::{
    AsContextMut, Caller, Engine, Func, GcHeapOutOfMemory, InstancePre, Linker, Module, Store, StoreContextMut,
    ThrownException, Trap, Val, WasmBacktrace,
};

use super::adapt::ENTRIES;
use super::instances::Instances;
use super::kernel::{Call, GuestAddress, Kernel, Launch, Next, Strings, Tid};
use crate::backend::Ending;
use crate::base::{Error, Result};

const WASI: &str = "wasi_snapshot_preview1";

/// What a thread's Store knows.
pub struct ThreadState {
    kernel: Arc<Mutex<Kernel>>,
    instances: Option<Instances>,
}

fn lock(kernel: &Mutex<Kernel>) -> MutexGuard<'_, Kernel> {
    kernel.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a system call, giving way to other threads if it must wait.
async fn syscall(kernel: &Mutex<Kernel>, call: Call) -> u64 {
    if lock(kernel).pauses_before(call) {
        futures_util::pending!();
    }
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

/// No other thread gets a turn here, since libraries share their thread-local variables.
async fn report_work(caller: Caller<'_, ThreadState>, turns: u64) {
    if !lock(&caller.data().kernel).count_turns(turns) {
        std::future::pending().await
    }
}

/// A library that a guest wrote may do anything to its table, so failing to link one is the guest's own crash.
#[derive(Debug, thiserror::Error)]
#[error("a library could not be linked")]
struct Unlinkable;

/// Gives the thread its instances of the libraries that its process has loaded since it last ran.
async fn catch_up(mut store: StoreContextMut<'_, ThreadState>) -> wasmtime::Result<()> {
    let ThreadState { kernel, instances: Some(instances) } = store.data() else { return Ok(()) };
    let links = lock(kernel).links()[instances.linked..].to_vec();
    if !links.is_empty() {
        let mut instances = instances.clone();
        if instances.linked == 0 {
            let report = Func::wrap_async(&mut store, |caller, (turns,)| Box::new(report_work(caller, turns)));
            instances.report_work_to(&mut store, report)?;
        }
        for link in links {
            instances.add(store.as_context_mut(), &link).await.map_err(|error| error.context(Unlinkable))?;
        }
        store.data_mut().instances = Some(instances);
    }
    Ok(())
}

pub fn link(engine: &Engine, module: &Module) -> wasmtime::Result<InstancePre<ThreadState>> {
    let mut linker = Linker::new(engine);
    linker.func_wrap_async(
        "swegrade",
        "syscall",
        |mut caller: Caller<'_, ThreadState>, (number, a, b, c, d, e, f): (u64, u64, u64, u64, u64, u64, u64)| {
            Box::new(async move {
                let call = Call { number: number as u32, args: [a, b, c, d, e, f] };
                let result = syscall(&caller.data().kernel, call).await;
                catch_up(caller.as_context_mut()).await.map(|()| result)
            })
        },
    )?;
    linker.func_wrap_async(WASI, "proc_exit", |caller: Caller<'_, ThreadState>, (status,): (u32,)| {
        Box::new(async move { _ = syscall(&caller.data().kernel, Call::exit_group(status)).await })
    })?;
    let address = GuestAddress::from_word;
    for (prefix, strings) in [("args", Strings::Arguments), ("environ", Strings::Environment)] {
        linker.func_wrap(
            WASI,
            &format!("{prefix}_sizes_get"),
            move |caller: Caller<'_, ThreadState>, count, size| {
                lock(&caller.data().kernel).wasi_sizes(strings, address(count), address(size))
            },
        )?;
        linker.func_wrap(WASI, &format!("{prefix}_get"), move |caller: Caller<'_, ThreadState>, pointers, text| {
            lock(&caller.data().kernel).wasi_strings(strings, address(pointers), address(text))
        })?;
    }
    linker.func_wrap(
        WASI,
        "clock_time_get",
        move |caller: Caller<'_, ThreadState>, clock, _precision: u64, time| {
            lock(&caller.data().kernel).wasi_time(clock, address(time))
        },
    )?;
    linker.func_wrap(WASI, "random_get", move |caller: Caller<'_, ThreadState>, buffer, length: u64| {
        lock(&caller.data().kernel).wasi_random(address(buffer), length.try_into().unwrap_or(u32::MAX))
    })?;
    linker.instantiate_pre(module)
}

/// Resolves, to a description of the trap, only if the thread crashes: one that exits is parked and dropped.
type Running = Pin<Box<dyn Future<Output = wasmtime::Result<String>>>>;

/// Set when wasmtime pauses for its own reasons, as it does while it collects thrown exceptions.
#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// Runs a thread until the kernel parks it.
fn take_turn(thread: &mut Running) -> Poll<wasmtime::Result<String>> {
    let woken = Arc::new(Woken::default());
    loop {
        let state = thread.as_mut().poll(&mut Context::from_waker(&woken.clone().into()));
        if state.is_ready() || !woken.0.swap(false, Relaxed) {
            return state;
        }
    }
}

pub struct Machine {
    kernel: Arc<Mutex<Kernel>>,
    instances: InstancePre<ThreadState>,
    threads: BTreeMap<Tid, Running>,
    /// The thread whose turn the kernel has paused.
    paused: Option<Tid>,
}

impl Machine {
    pub fn new(kernel: Kernel, instances: InstancePre<ThreadState>) -> Self {
        Self { kernel: Arc::new(Mutex::new(kernel)), instances, threads: BTreeMap::new(), paused: None }
    }

    pub fn kernel(&self) -> MutexGuard<'_, Kernel> {
        lock(&self.kernel)
    }

    /// Runs threads until the run ends, or, giving `None`, until `pause` holds between two turns or the kernel pauses.
    pub fn run(&mut self, pause: impl Fn(&Kernel) -> bool) -> Result<Option<Ending>> {
        loop {
            if pause(&self.kernel()) {
                return Ok(None);
            }
            let (next, ended) = {
                let mut kernel = self.kernel();
                (
                    self.paused.map_or_else(|| kernel.schedule(), |tid| Ok(Next::Resume(tid)))?,
                    kernel.take_ended_threads(),
                )
            };
            for tid in ended {
                self.threads.remove(&tid);
            }
            let tid = match next {
                Next::End(ending) => return Ok(Some(ending)),
                Next::Resume(tid) => tid,
                Next::Start(tid, launch) => {
                    let state = ThreadState { kernel: self.kernel.clone(), instances: None };
                    self.threads.insert(tid, Box::pin(run_thread(self.instances.clone(), state, launch)));
                    tid
                }
            };
            let thread = self.threads.get_mut(&tid).ok_or_else(|| Error::harness("the kernel lost a thread"))?;
            if let Poll::Ready(crash) = take_turn(thread) {
                let crash = crash.map_err(|error| Error::harness(format!("running a guest thread: {error:#}")))?;
                self.threads.remove(&tid);
                self.kernel().crash(&crash);
            }
            let is_paused = self.kernel().take_pause();
            self.paused = is_paused.then_some(tid);
            if is_paused {
                return Ok(None);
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
    let instances = Instances::new(&mut store, instance, launch.stack_limit)?;
    let stack_pointer = instances.stack_pointer;
    store.data_mut().instances = Some(instances);
    let [process_entry, task_entry] = ENTRIES;
    let outcome = match (catch_up(store.as_context_mut()).await, launch.entry) {
        (Err(error), _) => Err(error),
        (_, None) => instance.get_typed_func::<(), ()>(&mut store, process_entry)?.call_async(&mut store, ()).await,
        (_, Some(entry)) => {
            stack_pointer.set(&mut store, Val::I64(entry.stack_top.0.into()))?;
            let function = instance.get_typed_func::<(u64, u64), ()>(&mut store, task_entry)?;
            function.call_async(&mut store, (entry.block.0.into(), entry.tls.0.into())).await
        }
    };
    let Err(error) = outcome else { wasmtime::bail!("it returned without exiting") };
    let Some(trap) = error.downcast_ref::<Trap>() else {
        return match error.downcast_ref::<Unlinkable>() {
            Some(unlinkable) => Ok(unlinkable.to_string()),
            None if error.is::<ThrownException>() => Ok("an exception that nothing caught".into()),
            None if error.is::<GcHeapOutOfMemory<()>>() => Ok("too many exceptions at once".into()),
            None => Err(error),
        };
    };
    let past_limit = stack_pointer.get(&mut store).i64().is_some_and(|pointer| pointer < launch.stack_limit.0.into());
    if past_limit || *trap == Trap::StackOverflow {
        return Ok("stack overflow".into());
    }
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    let callers: Vec<_> = frames.iter().take(4).map(|frame| frame.func_name().unwrap_or("?")).collect();
    Ok(format!("{trap} in {}", callers.join(" < ")))
}
