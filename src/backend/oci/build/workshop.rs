//! Making one layer: a container runs its script and is then saved as an image.

use std::collections::HashMap;

use bollard::Docker;
use bollard::errors::Error as ApiError;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerConfig, ContainerCreateBody, ExecConfig, HostConfig};
use bollard::query_parameters::{
    AttachContainerOptions, CommitContainerOptions, RemoveContainerOptions, UploadToContainerOptions,
};
use bstr::ByteSlice;
use futures_util::TryStreamExt;

use crate::backend::image::context::FOLDER;
use crate::backend::image::layer::Variables;
use crate::backend::oci::engine::explain;
use crate::base::{Error, Result};

const KEPT_OUTPUT_BYTES: usize = 1 << 20;
const SHOWN_LINES: usize = 30;
const SHOWN_ERRORS: usize = 5;
/// How a script says something that the user should hear although it succeeded.
const WARNING: &str = "swegrade-warning: ";

pub struct Job {
    pub parent: String,
    /// An archive with `script` in [`FOLDER`].
    pub context: std::fs::File,
    pub arguments: Variables,
    pub image_variables: Variables,
    pub labels: HashMap<String, String>,
    pub offline: bool,
}

/// The new image's id, and the script's warnings.
pub async fn run(docker: &Docker, job: Job) -> Result<(String, Vec<String>)> {
    // The shell ends with its input, so the container goes when this process does, however that ends.
    let body = ContainerCreateBody {
        image: Some(job.parent.clone()),
        cmd: Some(vec!["/bin/bash".to_owned()]),
        user: Some("root".to_owned()),
        working_dir: Some("/testbed".to_owned()),
        env: Some(assignments(&job.image_variables)),
        labels: Some(job.labels.clone()),
        attach_stdin: Some(true),
        open_stdin: Some(true),
        stdin_once: Some(true),
        host_config: Some(HostConfig {
            auto_remove: Some(true),
            network_mode: job.offline.then(|| "none".to_owned()),
            ..HostConfig::default()
        }),
        ..ContainerCreateBody::default()
    };
    let container = docker.create_container(None, body).await.map_err(failed)?.id;
    let result = work_in(docker, &container, job).await;
    // It may have removed itself already.
    let removal = RemoveContainerOptions { force: true, v: true, ..RemoveContainerOptions::default() };
    let _ = docker.remove_container(&container, Some(removal)).await;
    result
}

async fn work_in(docker: &Docker, container: &str, job: Job) -> Result<(String, Vec<String>)> {
    let attachment = AttachContainerOptions { stream: true, stdin: true, stdout: true, ..Default::default() };
    let _input = docker.attach_container(container, Some(attachment)).await.map_err(failed)?;
    docker.start_container(container, None).await.map_err(failed)?;
    let archive = tokio_util::io::ReaderStream::with_capacity(tokio::fs::File::from_std(job.context), 1 << 20);
    let root = UploadToContainerOptions { path: "/".to_owned(), ..Default::default() };
    docker.upload_to_container(container, Some(root), bollard::body_try_stream(archive)).await.map_err(failed)?;

    let line = format!("cd /{FOLDER} && bash script 2>&1 && cd / && rm -rf /{FOLDER}");
    let (status, output) = execute(docker, container, line, &job.arguments).await.map_err(failed)?;
    let output = output.to_str_lossy();
    if status != 0 {
        let shown = excerpt(&output);
        return Err(Error::harness(format!("its script ended with status {status}, after printing\n  {shown}")));
    }
    let saving = CommitContainerOptions { container: Some(container.to_owned()), pause: false, ..Default::default() };
    let image = docker.commit_container(saving, ContainerConfig::default()).await.map_err(failed)?.id;
    Ok((image, output.lines().filter_map(|line| line.strip_prefix(WARNING)).map(str::to_owned).collect()))
}

/// The last lines, after the first errors before them: pip buries a compiler's words under its own advice.
fn excerpt(output: &str) -> String {
    let lines = Vec::from_iter(output.lines());
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(SHOWN_LINES));
    let is_error = |line: &&str| line.contains("error: ") || line.contains("ld: ");
    let errors = earlier.iter().copied().filter(is_error).take(SHOWN_ERRORS);
    let gap = Some("...").filter(|_| !earlier.is_empty());
    Vec::from_iter(errors.chain(gap).chain(last.iter().copied())).join("\n  ")
}

/// The exit status of a shell line, and the end of its output.
async fn execute(docker: &Docker, container: &str, line: String, with: &Variables) -> Result<(i64, Vec<u8>), ApiError> {
    let config = ExecConfig {
        cmd: Some(vec!["/bin/bash".to_owned(), "-c".to_owned(), line]),
        env: Some(assignments(with)),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        ..ExecConfig::default()
    };
    let execution = docker.create_exec(container, config).await?.id;
    let mut kept = Vec::new();
    if let StartExecResults::Attached { mut output, .. } = docker.start_exec(&execution, None).await? {
        while let Some(chunk) = output.try_next().await? {
            kept.extend(chunk.into_bytes());
            if kept.len() > 2 * KEPT_OUTPUT_BYTES {
                kept.drain(..kept.len() - KEPT_OUTPUT_BYTES);
            }
        }
    }
    loop {
        let state = docker.inspect_exec(&execution).await?;
        if state.running != Some(true) {
            return Ok((state.exit_code.unwrap_or(-1), kept));
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}

fn assignments(variables: &Variables) -> Vec<String> {
    variables.iter().map(|(name, value)| format!("{name}={value}")).collect()
}

pub fn failed(error: ApiError) -> Error {
    Error::harness(format!("the container engine failed: {}", explain(&error)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compilers_error_is_shown_however_much_follows_it() {
        let advice = "advice\n".repeat(SHOWN_LINES);
        let shown = excerpt(&format!("compiling\na.cpp:1: fatal error: no b.h\nnoise\n{advice}"));
        assert!(shown.starts_with("a.cpp:1: fatal error: no b.h\n  ...\n  advice\n"), "{shown}");
        assert_eq!(excerpt("one\nerror: two\n"), "one\n  error: two");
    }
}
