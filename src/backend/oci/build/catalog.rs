//! The built images that an engine has, and their labels.

use std::collections::{HashMap, HashSet};

use bollard::Docker;
use bollard::models::{ImageInspect, ImageSummary};
use bollard::query_parameters::{ListImagesOptions, RemoveImageOptions, TagImageOptions};
use serde::{Deserialize, Serialize};

use super::workshop::failed;
use crate::backend::image::NAMESPACE;
use crate::backend::oci::engine::is_not_found;
use crate::base::Result;

const LABEL: &str = "swegrade.image.v1";

/// What an image says of itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    /// An image that a user derives from ours inherits the label, but does not have this name.
    pub name: String,
    pub kind: String,
    pub key: String,
    /// The names of the layers below it.
    pub layers: Vec<String>,
    pub instance_id: Option<String>,
    pub repo: Option<String>,
    /// The name under which the official harness looks for it.
    pub official_name: Option<String>,
}

impl Description {
    pub fn labels(&self) -> HashMap<String, String> {
        HashMap::from([(LABEL.to_owned(), serde_json::json!(self).to_string())])
    }

    pub fn of(image: &ImageInspect) -> Option<Self> {
        serde_json::from_str(image.config.as_ref()?.labels.as_ref()?.get(LABEL)?).ok()
    }
}

#[derive(Debug, Clone)]
pub struct Image {
    pub about: Description,
    /// The tags that swegrade gave it.
    pub tags: Vec<String>,
    /// With the layers below it.
    pub bytes: u64,
    /// Without them.
    pub own_bytes: u64,
}

impl Image {
    pub(super) fn from_summary(summary: ImageSummary) -> Option<Self> {
        let about: Description = serde_json::from_str(summary.labels.get(LABEL)?).ok()?;
        // Podman spells out the default registry.
        let has =
            |name: &&String| summary.repo_tags.iter().any(|tag| tag == *name || tag.ends_with(&format!("/{name}")));
        let tags: Vec<_> = about.official_name.iter().chain([&about.name]).filter(has).cloned().collect();
        let bytes = u64::try_from(summary.size).unwrap_or(0);
        (about.name.starts_with(NAMESPACE) && tags.contains(&about.name)).then_some(Self {
            about,
            tags,
            bytes,
            own_bytes: bytes,
        })
    }
}

/// Each image comes before the layers below it.
pub async fn list(docker: &Docker) -> Result<Vec<Image>> {
    let filters = Some(HashMap::from([("label".to_owned(), vec![LABEL.to_owned()])]));
    let found = docker.list_images(Some(ListImagesOptions { filters, ..Default::default() })).await.map_err(failed)?;
    let mut images: Vec<_> = found.into_iter().filter_map(Image::from_summary).collect();
    let sizes: HashMap<_, _> = images.iter().map(|image| (image.about.name.clone(), image.bytes)).collect();
    for image in &mut images {
        let below = image.about.layers.last().and_then(|parent| sizes.get(parent));
        image.own_bytes = image.bytes.saturating_sub(below.copied().unwrap_or(0));
    }
    images.sort_by_key(|Image { about, .. }| {
        (about.instance_id.is_none(), about.instance_id.clone(), usize::MAX - about.layers.len(), about.name.clone())
    });
    Ok(images)
}

/// The shared layers of `images` that no task's image among them is built on.
pub fn unused_layers(images: &[Image]) -> Vec<Image> {
    let (tasks, layers): (Vec<_>, Vec<_>) = images.iter().partition(|image| image.about.instance_id.is_some());
    let used: HashSet<_> = tasks.iter().flat_map(|image| &image.about.layers).collect();
    layers.into_iter().filter(|layer| !used.contains(&layer.about.name)).cloned().collect()
}

/// The engine refuses if a container uses the image, and keeps it if the user gave it another tag.
pub async fn remove(docker: &Docker, image: &Image) -> Result<()> {
    for tag in &image.tags {
        remove_name(docker, tag).await?;
    }
    Ok(())
}

pub async fn remove_name(docker: &Docker, name: &str) -> Result<()> {
    match docker.remove_image(name, None::<RemoveImageOptions>, None).await {
        Err(error) if !is_not_found(&error) => Err(failed(error)),
        _ => Ok(()),
    }
}

pub async fn inspect(docker: &Docker, name: &str) -> Result<Option<ImageInspect>> {
    match docker.inspect_image(name).await {
        Err(error) if is_not_found(&error) => Ok(None),
        found => found.map(Some).map_err(failed),
    }
}

/// `name` must end in a tag.
pub async fn tag(docker: &Docker, id: &str, name: &str) -> Result<()> {
    let (repo, tag) = name.rsplit_once(':').map(|(repo, tag)| (repo.to_owned(), tag.to_owned())).unzip();
    docker.tag_image(id, Some(TagImageOptions { repo, tag })).await.map_err(failed)
}
