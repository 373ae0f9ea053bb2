//! Fetching commits over HTTP, with a token if the user has one.

use std::num::NonZeroU32;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use backon::BlockingRetryable;
use base64::Engine;
use gix::protocol::transport::client::blocking_io::http::{Options, reqwest as backend};
use gix::remote::{Direction, fetch};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{StatusCode, Url};

use super::Store;
use super::http::{self, Failure, Network};
use crate::base::{Error, Result, locked, retry};

/// With the pauses from this one, a refusal is waited out for about a minute.
const FIRST_PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(6);
const ATTEMPTS_AFTER_REFUSAL: usize = 4;
/// Asking again for each task would prolong the refusal, but a stream must outlive it.
const REFUSAL_LASTS: Duration = Duration::from_secs(600);
const DISCOVERY: &str = "/info/refs?service=git-upload-pack";
/// Commit ids give no prefix to list refs by, so without this the server would list one for every pull request.
const NO_REFS: &str = "+refs/swegrade/*:refs/swegrade/*";

type Trouble = Box<dyn std::error::Error>;

/// The last time that waiting did not end a refusal, and the message.
#[derive(Clone, Default)]
pub(super) struct Refusal(Arc<Mutex<Option<(Instant, Error)>>>);

pub(super) struct Host {
    pub url: String,
    /// The variable that holds it, and the token.
    pub token: Option<(&'static str, String)>,
    /// Settings that override git's configuration.
    pub settings: Vec<String>,
}

impl Host {
    pub fn github() -> Self {
        let token = ["GH_TOKEN", "GITHUB_TOKEN"].into_iter().find_map(|name| Some((name, http::variable(name)?)));
        Self { url: "https://github.com".into(), token, settings: Vec::new() }
    }

    /// Adds the commits, without their history, to the repository in `folder`. The caller holds its lock.
    pub fn fetch(&self, store: &Store, folder: &Path, repo: &str, commits: &[&str]) -> Result<()> {
        if let Some((_, error)) = locked(&store.refusal.0).as_ref().filter(|(at, _)| at.elapsed() < REFUSAL_LASTS) {
            return Err(error.clone());
        }
        let url = format!("{}/{repo}.git", self.url);
        let attempt = || http::retrying(|| self.attempt(folder, &url, commits));
        let pauses = retry::pauses(ATTEMPTS_AFTER_REFUSAL, FIRST_PAUSE_AFTER_REFUSAL);
        let waiting = |_: &Failure, pause: Duration| {
            store.progress.notice(&format!("{} limits fetches; waiting {}s.", self.url, pause.as_secs()));
        };
        let fetched = attempt.retry(pauses).when(|it| matches!(it, Failure::Throttled(_))).notify(waiting).call();
        fetched.map_err(|failure| {
            let login = match &self.token {
                Some((name, _)) => format!("check that {name} is valid"),
                None => "set GH_TOKEN to any GitHub token".to_owned(),
            };
            let explained = |remedy: String| {
                let remedy = format!("{remedy}, or pass --mirrors with a clone");
                Error::harness(format!("could not fetch {repo} from {url}: {failure}; {remedy}"))
            };
            match failure {
                Failure::Throttled(_) => {
                    let error = explained(format!("the server limits fetches, so {login}, run again later"));
                    locked(&store.refusal.0).insert((Instant::now(), error)).1.clone()
                }
                Failure::Lasting(_) => explained(format!("check the record's repo; if it is private, {login}")),
                _ => explained("check the network, HTTPS_PROXY and the record's base_commit".to_owned()),
            }
        })
    }

    fn attempt(&self, folder: &Path, url: &str, commits: &[&str]) -> Result<(), Failure> {
        let passing = |error: Trouble| Failure::Passing(http::with_causes(&*error));
        let (repository, network) = self.open(folder, url).map_err(passing)?;
        let (url, login) = self.discover(url, &network)?;
        fetch_commits(&repository, &url, network, login, commits).map_err(|error| {
            let why = http::with_causes(&*error);
            let says = |signs: &[&str]| signs.iter().any(|sign| why.to_lowercase().contains(sign));
            // Credentials are sought for a private repository. Throttling comes after the first request is served.
            if says(&["credential"]) {
                Failure::Lasting(why)
            } else if says(&["status 401", "status 403", "status 429", "authentication required"]) {
                Failure::Throttled(why)
            } else {
                Failure::Passing(why)
            }
        })
    }

    fn open(&self, folder: &Path, url: &str) -> Result<(gix::Repository, Network), Trouble> {
        // Under our lock, any lock file of git's was left by a fetch that was killed.
        let _ = fs_err::remove_file(folder.join("shallow.lock"));
        // Credential helpers are asked for a private repository, but nobody is there to answer a prompt.
        let ours = ["gitoxide.credentials.terminalPrompt=false", "core.logAllRefUpdates=false", "protocol.version=2"];
        let overrides = ours.into_iter().chain(self.settings.iter().map(String::as_str));
        let repository = gix::open_opts(folder, gix::open::Options::default().config_overrides(overrides))?;
        let options = repository.transport_options(url, None)?.and_then(|it| it.downcast::<Options>().ok());
        let Options { ssl_ca_info: certificates, proxy, .. } = *options.unwrap_or_default();
        Ok((repository, Network { certificates, proxy: proxy.filter(|proxy| !proxy.is_empty()) }))
    }

    /// Where a renamed repository is now, and the login to send there. gix follows no redirect once it has a header.
    fn discover(&self, url: &str, network: &Network) -> Result<(String, Option<HeaderValue>), Failure> {
        let Some((name, token)) = &self.token else { return Ok((url.to_owned(), None)) };
        let login = base64::prelude::BASE64_STANDARD.encode(format!("x-access-token:{token}"));
        let mut login =
            HeaderValue::try_from(format!("Basic {login}")).map_err(|_| Failure::Lasting(name.to_string()))?;
        login.set_sensitive(true);
        let client = network.client().map_err(|error| Failure::Lasting(error.to_string()))?;
        let request = client.get(format!("{url}{DISCOVERY}")).header("Git-Protocol", "version=2");
        let reply = request.header(AUTHORIZATION, &login).send();
        let reply = reply.map_err(|error| Failure::Passing(http::with_causes(&error.without_url())))?;
        let is_same_host = Url::parse(url).is_ok_and(|asked| asked.origin() == reply.url().origin());
        // A token that has expired must not keep a public repository from being fetched.
        Ok(match reply.url().as_str().strip_suffix(DISCOVERY) {
            Some(now) if is_same_host && reply.status() != StatusCode::UNAUTHORIZED => (now.to_owned(), Some(login)),
            _ => (url.to_owned(), None),
        })
    }
}

fn fetch_commits(
    repository: &gix::Repository,
    url: &str,
    network: Network,
    login: Option<HeaderValue>,
    commits: &[&str],
) -> Result<(), Trouble> {
    // gix reads git's proxy and certificates, but does not hand them to its client.
    let mut hooks = backend::Options::default();
    let configure = network.configuration()?;
    hooks.configure_client = Some(Box::new(move |builder| Ok(configure(builder))));
    if let Some(login) = login {
        hooks.configure_request = Some(Box::new(move |request| {
            request.headers_mut().insert(AUTHORIZATION, login.clone());
            Ok(())
        }));
    }
    let options = repository.transport_options(url, None)?.and_then(|it| it.downcast::<Options>().ok());
    let options = Options { backend: Some(Arc::new(Mutex::new(hooks))), ..*options.unwrap_or_default() };
    let refspecs: Vec<_> = commits.iter().map(|commit| format!("+{commit}:refs/commits/{commit}")).collect();
    repository
        .remote_at(url)?
        .with_fetch_tags(fetch::Tags::None)
        .with_refspecs(refspecs.iter().map(String::as_str).chain([NO_REFS]), Direction::Fetch)?
        .connect(Direction::Fetch)?
        .with_transport_options(Box::new(options))
        .prepare_fetch(gix::progress::Discard, Default::default())?
        .with_shallow(fetch::Shallow::DepthAtRemote(NonZeroU32::MIN))
        .receive(gix::progress::Discard, &AtomicBool::new(false))?;
    Ok(())
}
