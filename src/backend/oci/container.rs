//! One container, from its creation to its removal.

use std::collections::BTreeMap;
use std::pin::pin;
use std::thread::JoinHandle;
use std::time::Duration;

use backon::Retryable;
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::errors::Error as ApiError;
use bollard::models::{ContainerCreateBody, ContainerState, HealthConfig, HostConfig, HostConfigLogConfig};
use bollard::query_parameters::{AttachContainerOptions, CreateContainerOptions, UploadToContainerOptions};
use futures_util::StreamExt;
use tokio::sync::oneshot;

use super::Image;
use super::claim::Claim;
use super::engine::{Engine, explain};
use super::transfer::{self, Collected};
use crate::backend::{Ending, Execution, Plan};
use crate::base::limits::Limit;
use crate::base::{Context, Error, Result, retry};
use crate::store::Store;
use crate::task::Conditions;

/// What root needs to install a project, act as another user and serve on a low port.
const CAPABILITIES: [&str; 7] = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "NET_BIND_SERVICE", "SETGID", "SETUID"];
/// An engine that hangs must not hold up the run, or Ctrl-C. The next run removes what is left.
const REMOVAL_LIMIT: Duration = Duration::from_secs(60);
/// For all but the script itself: copying files in and out, starting and stopping.
const HANDLING_LIMIT: Duration = Duration::from_secs(900);
const KILLED: i64 = 128 + 9;

/// Runs the plan's script. The container is gone when this returns, and also when the future is dropped.
pub async fn run(engine: &Engine, store: &Store, image: &Image, plan: &Plan) -> Result<Execution> {
    let claim = Claim::new(store, plan.timeout())?;
    let settings = settings(&image.id, plan, &claim);
    let container = Container { engine: engine.clone(), name: claim.name(), plan: plan.clone() };
    let (mut reply, result) = oneshot::channel();
    // With a thread and a scheduler of its own, removal does not depend on the caller's being there.
    let scheduler = || tokio::runtime::Builder::new_current_thread().enable_all().build();
    let thread = std::thread::Builder::new().spawn(move || match scheduler() {
        Err(error) => drop(reply.send(Err(error.into()))),
        Ok(scheduler) => scheduler.block_on(async {
            // Creation is never cut short, or the container could appear after its removal.
            let outcome = match container.create(settings).await {
                Err(error) => Err(error),
                Ok(()) => tokio::select! {
                    () = reply.closed() => Err(Error::harness("interrupted")),
                    outcome = container.execute() => outcome,
                },
            };
            let _ = tokio::time::timeout(REMOVAL_LIMIT, claim.release(&container.engine)).await;
            let _ = reply.send(outcome);
        }),
    })?;
    let mut running = Running { result, thread: Some(thread) };
    let outcome = (&mut running.result).await.context("a bug in swegrade; please report it")?;
    outcome.context(format_args!("running {} on {engine}", image.name))
}

struct Running {
    result: oneshot::Receiver<Result<Execution>>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.result.close();
        self.thread.take().map(JoinHandle::join);
    }
}

fn settings(image: &str, plan: &Plan, claim: &Claim) -> ContainerCreateBody {
    let words = |words: &[&str]| Some(words.iter().map(|&word| word.to_owned()).collect());
    let Conditions { limits, allow_network, .. } = plan.conditions;
    let memory = i64::try_from(limits.memory).ok();
    let host = HostConfig {
        network_mode: (!allow_network).then(|| "none".to_owned()),
        cap_drop: words(&["ALL"]),
        cap_add: words(&CAPABILITIES),
        security_opt: words(&["no-new-privileges"]),
        memory,
        memory_swap: memory,
        // The kernel counts threads as processes.
        pids_limit: Some(i64::from(limits.processes) + i64::from(limits.threads)),
        // Output is read as it comes, so an endless one cannot fill the engine's disk.
        log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
        ..Default::default()
    };
    ContainerCreateBody {
        image: Some(image.to_owned()),
        entrypoint: words(&["bash"]),
        cmd: words(&[transfer::START]),
        user: Some("0:0".to_owned()),
        // With no network, no other name of the machine would resolve.
        hostname: (!allow_network).then(|| "localhost".to_owned()),
        env: Some(plan.script.variables.iter().map(|(name, value)| format!("{name}={value}")).collect()),
        labels: Some(claim.labels()),
        healthcheck: Some(HealthConfig { test: words(&["NONE"]), ..Default::default() }),
        attach_stdin: Some(true),
        open_stdin: Some(true),
        stdin_once: Some(true),
        stop_timeout: Some(0),
        host_config: Some(host),
        ..Default::default()
    }
}

struct Container {
    engine: Engine,
    name: String,
    plan: Plan,
}

impl Container {
    async fn create(&self, settings: ContainerCreateBody) -> Result<()> {
        let options = CreateContainerOptions { name: Some(self.name.clone()), ..Default::default() };
        self.engine.docker().create_container(Some(options), settings).await.map(drop).map_err(trouble)
    }

    async fn execute(&self) -> Result<Execution> {
        let limit = self.plan.timeout().saturating_add(HANDLING_LIMIT);
        let steps = async {
            let mut output = Vec::new();
            let mut ending = self.follow(self.start().await?, &mut output).await?;
            let mut files = BTreeMap::new();
            for path in &self.plan.collect {
                let limit = self.plan.conditions.limits.output;
                match transfer::collect(&self.engine, &self.name, path, limit).await.map_err(trouble)? {
                    Collected::File(content) => drop(files.insert(path.clone(), content)),
                    Collected::TooLarge => ending = self.stopped_at(Limit::Output),
                    Collected::Nothing => {}
                }
            }
            Ok(Execution { files, ..Execution::new(output, ending) })
        };
        tokio::time::timeout(limit, steps).await.unwrap_or(Err(trouble(ApiError::RequestTimeoutError)))
    }

    async fn start(&self) -> Result<AttachContainerResults> {
        let (docker, name) = (self.engine.docker(), self.name.as_str());
        let archive = bollard::body_full(transfer::archive(&self.plan.script, self.plan.conditions.limits)?.into());
        let at_root = UploadToContainerOptions { path: "/".to_owned(), ..Default::default() };
        docker.upload_to_container(name, Some(at_root), archive).await.map_err(trouble)?;
        let all =
            AttachContainerOptions { stream: true, stdin: true, stdout: true, stderr: true, ..Default::default() };
        let streams = docker.attach_container(name, Some(all)).await.map_err(trouble)?;
        docker.start_container(name, None).await.map_err(trouble)?;
        Ok(streams)
    }

    /// Gathers output until the script ends or meets a limit. The container has stopped when this returns.
    async fn follow(&self, mut streams: AttachContainerResults, output: &mut Vec<u8>) -> Result<Ending> {
        let most = usize::try_from(self.plan.conditions.limits.output).unwrap_or(usize::MAX);
        let mut deadline = pin!(tokio::time::sleep(self.plan.timeout()));
        let mut script_ended = false;
        let limit = loop {
            let frame = tokio::select! {
                () = &mut deadline => break Some(Ending::OutOfTime),
                frame = streams.output.next() => frame,
            };
            match frame.transpose().map_err(trouble)? {
                None => break None,
                Some(LogOutput::StdErr { .. }) => script_ended = true,
                Some(frame) => output.extend_from_slice(frame.as_ref()),
            }
            if output.len() > most {
                output.truncate(most);
                break Some(self.stopped_at(Limit::Output));
            }
        };
        // An engine does not let a container stop while its output waits to be read.
        drop(streams);
        if limit.is_some() {
            // It may have stopped by itself by now.
            let _ = self.engine.docker().kill_container(&self.name, None).await;
        }
        let state = self.final_state().await?;
        match (limit, state.exit_code) {
            _ if state.oom_killed == Some(true) => Ok(self.stopped_at(Limit::Memory)),
            (Some(limit), _) => Ok(limit),
            (None, Some(status)) if script_ended || status != KILLED => Ok(Ending::Exited(status as i32)),
            (None, _) => Err(Error::harness("the container was stopped from outside; run again")),
        }
    }

    fn stopped_at(&self, limit: Limit) -> Ending {
        Ending::Limit(self.plan.conditions.limits.name(limit))
    }

    async fn final_state(&self) -> Result<ContainerState> {
        let docker = self.engine.docker();
        // A status other than 0 comes as an error, so the reply is only waited for.
        let _ = pin!(docker.wait_container(&self.name, None)).next().await;
        // Podman 4.4 and older pass through a state `stopped`, which bollard cannot read.
        let is_unreadable =
            |error: &ApiError| matches!(error, ApiError::JsonDataError { .. } | ApiError::JsonSerdeError { .. });
        let inspect = || docker.inspect_container(&self.name, None);
        let state =
            inspect.retry(retry::pauses(6, retry::SHORT_PAUSE)).when(is_unreadable).await.map_err(trouble)?.state;
        state.filter(|state| state.running != Some(true)).ok_or_else(|| Error::harness("the engine lost touch with it"))
    }
}

fn trouble(error: ApiError) -> Error {
    Error::harness(explain(&error))
}
