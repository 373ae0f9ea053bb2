//! Having the engine pull an image, and waiting when the registry says to.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::BackoffBuilder;
use bollard::auth::DockerCredentials;
use bollard::query_parameters::CreateImageOptions;
use futures_util::StreamExt;
use regex::Regex;

use super::engine::{Engine, explain};
use super::reference::Reference;
use crate::base::progress::Progress;
use crate::base::{Error, Result, retry};

const ATTEMPTS: usize = 6;
/// The engine does not pass on a registry's `Retry-After`. From this one, the pauses add up to about two minutes.
const FIRST_PAUSE: Duration = Duration::from_millis(2600);
/// Podman says nothing while it fetches a layer, so this allows for a large one on a slow line.
const SILENCE_LIMIT: Duration = Duration::from_secs(1800);

#[derive(Default)]
pub struct Puller {
    /// A registry's quota lasts hours. Once waiting has not helped, later pulls are tried once, until one succeeds.
    quota_is_spent: AtomicBool,
}

impl Puller {
    /// A login that cannot be read is no obstacle to a public image, so it is mentioned only if the pull fails.
    pub async fn pull(
        &self,
        engine: &Engine,
        image: Reference<'_>,
        login: Result<Option<DockerCredentials>>,
        progress: &Progress,
    ) -> Result<()> {
        let label = format!("Pulling {}", image.whole);
        let (mut pauses, mut platform) = (retry::pauses(ATTEMPTS, FIRST_PAUSE).build(), "");
        let why = loop {
            let report = |done, total| progress.report(&label, done, total);
            let attempt = attempt(engine, image, platform, login.clone().unwrap_or_default(), report).await;
            progress.report(&label, 1, 1);
            let Err(why) = attempt else {
                self.quota_is_spent.store(false, Ordering::Relaxed);
                return Ok(());
            };
            if platform.is_empty() && (why.contains("no matching manifest") || why.contains("no image found in")) {
                platform = "linux/amd64";
                continue;
            }
            match pauses.next().filter(|_| is_throttling(&why) && !self.quota_is_spent.load(Ordering::Relaxed)) {
                Some(pause) => {
                    let label = format!("{} limits pulls; waiting {}s", image.registry, pause.as_secs());
                    progress.report(&label, 0, 1);
                    tokio::time::sleep(pause).await;
                    progress.report(&label, 1, 1);
                }
                None => break why,
            }
        };
        self.quota_is_spent.fetch_or(is_throttling(&why), Ordering::Relaxed);
        let unread = login.err().map(|error| format!(" (no login was sent: {error})")).unwrap_or_default();
        Err(Error::harness(format!("pulling {} failed: {why}{unread}; {}", image.whole, remedy(&why, image))))
    }
}

async fn attempt(
    engine: &Engine,
    image: Reference<'_>,
    platform: &str,
    login: Option<DockerCredentials>,
    report: impl Fn(u64, u64),
) -> Result<(), String> {
    let options = CreateImageOptions {
        from_image: Some(image.repository.to_owned()),
        tag: Some(image.version.to_owned()),
        platform: platform.to_owned(),
        ..Default::default()
    };
    let mut events = pin!(engine.docker().create_image(Some(options), None, login));
    let mut layers = BTreeMap::new();
    report(0, 1);
    while let Some(event) = tokio::time::timeout(SILENCE_LIMIT, events.next()).await.map_err(|_| "it stalled")? {
        let event = event.map_err(|error| explain(&error))?;
        let bytes = event.progress_detail.and_then(|detail| detail.current.zip(detail.total));
        if let (Some(layer), Some("Downloading"), Some((done, total))) = (event.id, event.status.as_deref(), bytes) {
            layers.insert(layer, [done, total.max(done)].map(|count| u64::try_from(count).unwrap_or(0)));
            let sum = |index: usize| layers.values().fold(0, |sum: u64, layer| sum.saturating_add(layer[index]));
            // Unpacking is still to come, so the step must not look finished.
            report(sum(0), sum(1).saturating_add(1));
        }
    }
    Ok(())
}

fn is_throttling(why: &str) -> bool {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)too ?many ?requests|rate limit|(?:^|\s)429(?:$|[\s:,])").expect("the pattern is a constant")
    });
    SIGN.is_match(why)
}

fn remedy(why: &str, image: Reference<'_>) -> String {
    let says = |signs: &[&str]| signs.iter().any(|sign| why.to_lowercase().contains(sign));
    let log_in = format!("`docker login {}`", image.registry);
    if is_throttling(why) {
        format!("run again later, or raise the registry's limit with {log_in}")
    } else if says(&["lchown", "insufficient uids"]) {
        "a rootless engine has too few user ids for this image; set ignore_chown_errors in Podman's storage.conf, \
         widen your range in /etc/subuid and /etc/subgid, or use `swegrade images build`"
            .to_owned()
    } else if says(&["no space left"]) {
        "free some of the engine's disk, or lower --image-budget, and run again".to_owned()
    } else if says(&["denied", "unauthorized", "auth"]) {
        format!("check the name, or log in with {log_in}")
    } else {
        "run again, or build the image here with `swegrade images build`".to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rootless_engines_lack_of_ids_is_not_to_be_retried() {
        let why = "potentially insufficient UIDs or GIDs available in user namespace: lchown /a: invalid argument";
        assert!(remedy(why, Reference::parse("a/b").unwrap()).contains("ignore_chown_errors"));
    }

    #[test]
    fn a_number_in_a_name_is_no_status() {
        assert!(is_throttling("toomanyrequests: You have reached your pull rate limit"));
        assert!(is_throttling("error parsing HTTP 429 response body"));
        assert!(is_throttling("StatusCode: 429, "));
        assert!(!is_throttling("manifest for 127.0.0.1:4290/task-429:latest not found"));
    }
}
