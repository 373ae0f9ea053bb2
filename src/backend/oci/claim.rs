//! Telling a live run's containers from those that a killed run left.
//!
//! A container's label names a file that its run keeps locked. The system drops the lock however the process ends.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use bollard::errors::Error as ApiError;
use bollard::query_parameters::{ListContainersOptions, RemoveContainerOptions};
use tempfile::NamedTempFile;

use super::engine::{Engine, is_not_found};
use crate::base::{Context, Result};
use crate::store::{Bucket, Store};

const CLAIM_LABEL: &str = "swegrade.claim";
/// When the container may be removed by a run that cannot see the claim, such as one on another machine.
const EXPIRY_LABEL: &str = "swegrade.expires";
const GRACE: Duration = Duration::from_secs(3600);
const NAME_PREFIX: &str = "swegrade-";

pub struct Claim {
    file: NamedTempFile,
    expires: i64,
}

impl Claim {
    pub fn new(store: &Store, time_limit: Duration) -> Result<Self> {
        let folder = store.path(Bucket::Containers, "claims");
        fs_err::create_dir_all(&folder)?;
        let writing = || format!("writing in {}", folder.display());
        let file = tempfile::Builder::new().prefix(NAME_PREFIX).rand_bytes(12).tempfile_in(&folder);
        let file = file.context(writing())?;
        file.as_file().lock().context(writing())?;
        let expires = now().saturating_add_unsigned(time_limit.saturating_add(GRACE).as_secs());
        Ok(Self { file, expires })
    }

    /// The container's name, which is also the file's.
    pub fn name(&self) -> String {
        self.file.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn labels(&self) -> HashMap<String, String> {
        let labels = [(CLAIM_LABEL, self.file.path().display().to_string()), (EXPIRY_LABEL, self.expires.to_string())];
        labels.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// Removes the container. If that fails the file stays, unlocked, so that the next run tries again.
    pub async fn release(mut self, engine: &Engine) {
        let removed = remove(engine, &self.name()).await;
        self.file.disable_cleanup(removed.is_err());
    }
}

/// Removes what killed runs left. Whatever cannot be removed now is tried again by the next run.
pub async fn sweep(engine: &Engine) {
    let filters = HashMap::from([("label".to_owned(), vec![CLAIM_LABEL.to_owned()])]);
    let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
    for container in engine.docker().list_containers(Some(options)).await.unwrap_or_default() {
        let (labels, names) = (container.labels.unwrap_or_default(), container.names.unwrap_or_default());
        if let Some((name, claim)) = abandoned(&names, &labels)
            && remove(engine, name).await.is_ok()
        {
            let _ = fs_err::remove_file(claim);
        }
    }
}

/// The container's name and its claim, if it is ours and its run is over.
fn abandoned<'a>(names: &[String], labels: &'a HashMap<String, String>) -> Option<(&'a str, &'a Path)> {
    let claim = Path::new(labels.get(CLAIM_LABEL)?);
    // Labels alone prove nothing: an image that is committed from our container passes them on to the user's.
    let name = claim.file_name()?.to_str().filter(|name| name.starts_with(NAME_PREFIX))?;
    names.iter().find(|own| own.trim_start_matches('/') == name)?;
    let is_over = match claim.is_file().then(|| std::fs::File::open(claim)) {
        Some(Ok(file)) => file.metadata().ok()?.len() == 0 && file.try_lock_shared().is_ok(),
        _ => labels.get(EXPIRY_LABEL)?.parse::<i64>().ok()? < now(),
    };
    is_over.then_some((name, claim))
}

async fn remove(engine: &Engine, name: &str) -> Result<(), ApiError> {
    // Podman would otherwise ask the container to stop, and wait.
    let _ = engine.docker().kill_container(name, None).await;
    let options = RemoveContainerOptions { force: true, v: true, link: false };
    let removed = engine.docker().remove_container(name, Some(options)).await;
    removed.or_else(|error| if is_not_found(&error) { Ok(()) } else { Err(error) })
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_container_of_a_run_that_is_over_is_abandoned() {
        let cache = tempfile::tempdir().unwrap();
        let claim = Claim::new(&Store::open(Some(cache.path().into()), true).unwrap(), Duration::ZERO).unwrap();
        let (names, labels) = ([format!("/{}", claim.name())], claim.labels());
        let mut expired = labels.clone();
        expired.insert(EXPIRY_LABEL.into(), "1".into());
        assert!(abandoned(&names, &labels).is_none() && abandoned(&names, &expired).is_none());

        claim.file.as_file().unlock().unwrap();
        assert!(abandoned(&names, &labels).is_some());
        assert!(abandoned(&["/theirs".into()], &labels).is_none());

        drop(claim);
        assert!(abandoned(&names, &labels).is_none() && abandoned(&names, &expired).is_some());
    }
}
