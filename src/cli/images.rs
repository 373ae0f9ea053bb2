//! `swegrade images`: building tasks' images on this machine, listing them and removing them.

use std::time::Instant;

use futures_util::StreamExt;
use indicatif::DecimalBytes;
use serde_json::json;

use super::filter::FilterFlags;
use super::filter::{Ids, ids};
use super::session::Session;
use super::{Globals, Status, positive, print, say};
use crate::backend::oci::build::{self, Builder, Image, Options};
use crate::backend::oci::{Engine, Oci};
use crate::base::text::{columns, counted, duration, escape_controls, escape_lines, json_line};
use crate::base::{Error, Result};
use crate::workflow::TaskFilter;

const EXAMPLES: &str = "\
Examples:
  swegrade images build verified --only oci         The tasks that need a container
  swegrade images build sample --base my-debian     Start from an image of your own
  swegrade images list
  swegrade images prune --repo pydata/xarray        Remove these tasks' images, and the layers that only they used";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Build the images of a dataset's tasks, which `run` then uses instead of the official ones
    #[command(after_help = EXAMPLES)]
    Build(Build),
    /// List the built images and the layers that they share
    #[command(after_help = EXAMPLES)]
    List,
    /// Remove tasks' images with the layers that only they use, or by default the layers that none uses
    #[command(after_help = EXAMPLES)]
    Prune(Prune),
}

#[derive(clap::Args)]
struct Build {
    #[command(flatten)]
    selection: FilterFlags,
    /// The Debian or Ubuntu image to start from
    #[arg(long, default_value = crate::backend::image::DEFAULT_BASE, value_name = "IMAGE")]
    base: String,
    /// More flags for compiling the project's C and C++, such as "-O0 -g0"
    #[arg(long, allow_hyphen_values = true, value_name = "FLAGS")]
    cflags: Option<String>,
    /// Also give each image its official name, so that the official harness uses it
    #[arg(long)]
    official_names: bool,
    /// How many to build at once [default: one for each core]
    #[arg(short, long, value_parser = positive(), value_name = "N")]
    jobs: Option<u16>,
}

#[derive(clap::Args)]
struct Prune {
    /// Remove this task's images; may be repeated
    #[arg(short, long = "instance", value_name = "ID", value_parser = ids)]
    instances: Vec<Ids>,
    /// Remove the images of this repository's tasks; may be repeated
    #[arg(long = "repo", value_name = "OWNER/NAME")]
    repos: Vec<String>,
    /// Remove every built image
    #[arg(long)]
    all: bool,
}

pub fn run(Args { action }: Args, globals: &Globals) -> Result<Status> {
    let session = Session::new(globals, false)?;
    match action {
        Action::Build(args) => session.run(build(args, &session, globals.json), |(ready, failed)| {
            let trouble = if failed > 0 { format!("; {failed} could not be built") } else { String::new() };
            say(&format!("{} ready{trouble}.", counted(ready, "image")));
            Ok(if failed > 0 { Status::Incomplete } else { Status::Done })
        }),
        Action::List => session.run(async { build::list(Engine::find().await?.docker()).await }, |images| {
            show(&images, globals.json)?;
            say(&format!("{}.", total(&images)));
            Ok(Status::Done)
        }),
        Action::Prune(args) => session.run(prune(args), |(removed, status)| {
            show(&removed, globals.json)?;
            say(&format!("Removed {}.", total(&removed)));
            Ok(status)
        }),
    }
}

/// How many are ready, and how many failed.
async fn build(args: Build, session: &Session, as_json: bool) -> Result<(usize, usize)> {
    let Build { selection, base, cflags, official_names, jobs } = args;
    let tasks = TaskFilter::from(selection).tasks(&session.driver(None)?.pipeline).await?;
    // Without a budget, since a build should not push pulled images out.
    let oci = Oci::new(session.store.clone(), u32::MAX);
    let engine = oci.engine().await?.clone();
    let _base = oci.image(&base).await.map_err(|error| {
        // The remedies that follow the cause are for a task's image.
        let error = error.to_string();
        let cause = error.rsplit_once("; ").map_or(&*error, |(cause, _)| cause);
        Error::harness(format!("{cause}; pass a --base that the engine has, as docs/guides/images.md describes"))
    })?;
    let options = Options { base, cflags, official_names };
    let builder = &Builder::new(engine, session.store.clone(), options).await?;
    let jobs = jobs.map_or_else(crate::base::parallel::cores, usize::from);
    let builds = futures_util::stream::iter(&tasks).map(|loaded| async move {
        let began = Instant::now();
        (&loaded.task.instance_id, builder.build(&loaded.task).await, began.elapsed().as_secs_f64())
    });
    let (mut builds, mut ready, mut failed) = (builds.buffer_unordered(jobs), 0, 0);
    while let Some((instance_id, built, seconds)) = builds.next().await {
        *(if built.is_ok() { &mut ready } else { &mut failed }) += 1;
        let text = built.clone().unwrap_or_else(|error| format!("error: {error}"));
        let report = format!(
            "[{}/{}] {} ({}): {text}",
            ready + failed,
            tasks.len(),
            escape_controls(instance_id),
            duration(seconds)
        );
        report.lines().for_each(|line| session.events.notice(line));
        if as_json {
            let (image, error) = (built.as_ref().ok(), built.as_ref().err().map(ToString::to_string));
            print(&json_line(&json!({ "instance_id": instance_id, "image": image, "error": error }))?)?;
        }
    }
    Ok((ready, failed))
}

async fn prune(Prune { instances, repos, all }: Prune) -> Result<(Vec<Image>, Status)> {
    let instances = instances.concat();
    let engine = Engine::find().await?;
    let is_named = |Image { about, .. }: &Image| match (&about.instance_id, &about.repo) {
        (Some(instance_id), Some(repo)) => all || instances.contains(instance_id) || repos.contains(repo),
        _ => false,
    };
    let (named, mut kept): (Vec<_>, Vec<_>) = build::list(engine.docker()).await?.into_iter().partition(is_named);
    let mut removed = Vec::new();
    let mut refused = remove_each(&engine, named, &mut removed).await;
    kept.extend_from_slice(&refused);
    let mut layers = build::unused_layers(&kept);
    if !all && (!instances.is_empty() || !repos.is_empty()) {
        // Any other may be part of a build that is under way.
        layers.retain(|layer| removed.iter().any(|image| image.about.layers.contains(&layer.about.name)));
    }
    refused.extend(remove_each(&engine, layers, &mut removed).await);
    Ok((removed, if refused.is_empty() { Status::Done } else { Status::Incomplete }))
}

/// Returns those that the engine would not remove.
async fn remove_each(engine: &Engine, images: Vec<Image>, removed: &mut Vec<Image>) -> Vec<Image> {
    let mut refused = Vec::new();
    for image in images {
        match build::remove(engine.docker(), &image).await {
            Ok(()) => removed.push(image),
            Err(error) => {
                say(&escape_lines(&format!("error: {} stays: {error}", image.about.name)));
                refused.push(image);
            }
        }
    }
    refused
}

fn show(images: &[Image], as_json: bool) -> Result<()> {
    let line = |Image { about, tags, bytes, own_bytes }: &Image| {
        let image = json!({
            "image": about.name, "kind": about.kind, "instance_id": about.instance_id, "repo": about.repo,
            "tags": tags, "bytes": bytes, "own_bytes": own_bytes,
        });
        json_line(&image)
    };
    if as_json || images.is_empty() {
        return print(&images.iter().map(line).collect::<Result<String>>()?);
    }
    let row = |Image { about, own_bytes, .. }: &Image| {
        let owner = about.instance_id.clone().unwrap_or_else(|| "(shared)".to_owned());
        vec![owner, DecimalBytes(*own_bytes).to_string(), about.name.clone()]
    };
    let heads = ["TASK", "OWN SIZE", "IMAGE"].map(str::to_owned).to_vec();
    print(&columns(&[heads].into_iter().chain(images.iter().map(row)).collect::<Vec<_>>()))
}

fn total(images: &[Image]) -> String {
    let tasks = images.iter().filter(|image| image.about.instance_id.is_some()).count();
    let bytes = DecimalBytes(images.iter().map(|image| image.own_bytes).sum());
    format!("{} and {}, {bytes} in all", counted(tasks, "task image"), counted(images.len() - tasks, "shared layer"))
}
