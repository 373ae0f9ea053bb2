//! HTTP clients, and reading from a URL with retries.

use std::io::Read;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use backon::BlockingRetryable;
use reqwest::blocking::{Client, ClientBuilder};
use reqwest::{Certificate, NoProxy, Proxy, StatusCode, Url};

use crate::base::{Context, Result, retry};

const USER_AGENT: &str = concat!("swegrade/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a server may stay silent. A caching mirror is silent until it has the whole file.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(180);
const ATTEMPTS: usize = 4;

/// Must precede building any client, including those that libraries build.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster than aws-lc")]
fn choose_cryptography() {
    // This fails only when the choice has been made already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// The shared blocking client, which follows the system's proxies and certificates.
pub fn http_client() -> Result<Client> {
    static CLIENT: OnceLock<Result<Client>> = OnceLock::new();
    CLIENT.get_or_init(|| Network::default().client()).clone()
}

/// Has no limit on a reply's time, so that the caller can choose one.
pub fn async_http_client() -> Result<reqwest::Client> {
    choose_cryptography();
    reqwest::Client::builder().user_agent(USER_AGENT).connect_timeout(CONNECT_TIMEOUT).build().context("starting HTTP")
}

/// What pip or git is set to use, on top of the system's settings.
#[derive(Default)]
pub(super) struct Network {
    /// A PEM bundle.
    pub certificates: Option<PathBuf>,
    pub proxy: Option<String>,
}

impl Network {
    pub fn client(&self) -> Result<Client> {
        let builder = Client::builder().user_agent(USER_AGENT).connect_timeout(CONNECT_TIMEOUT);
        self.configuration()?(builder).build().context("starting HTTP")
    }

    pub fn configuration(&self) -> Result<impl Fn(ClientBuilder) -> ClientBuilder + use<>> {
        choose_cryptography();
        let read = |path: &PathBuf| Certificate::from_pem_bundle(&fs_err::read(path)?).context(path.display());
        let certificates = self.certificates.as_ref().map(read).transpose()?.unwrap_or_default();
        let proxy = self.proxy.as_ref().map(Proxy::all).transpose().context("reading the configured proxy")?;
        let proxy = proxy.map(|proxy| proxy.no_proxy(NoProxy::from_env()));
        Ok(move |builder: ClientBuilder| {
            let builder = builder.timeout(SILENCE_TIMEOUT).tls_certs_merge(certificates.clone());
            proxy.iter().cloned().fold(builder, ClientBuilder::proxy)
        })
    }
}

/// A setting from the environment. CI systems set one that has no value to the empty string.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Why one attempt to read a URL failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("not found")]
    NotFound,
    #[error("{0}")]
    Lasting(String),
    #[error("{0}")]
    Passing(String),
    /// It passes, but only after a long wait.
    #[error("{0}")]
    Throttled(String),
}

pub(super) struct Reply {
    /// Where redirects ended.
    pub url: Url,
    pub length: Option<u64>,
    pub body: Box<dyn Read>,
}

/// Starts reading an `http`, `https` or `file` URL.
pub(super) fn open(client: &Client, url: &Url, accept: &str) -> Result<Reply, Failure> {
    if url.scheme() == "file" {
        let path = url.to_file_path().map_err(|()| Failure::Lasting("not a local path".into()))?;
        let file = fs_err::File::open(path).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => Failure::NotFound,
            _ => Failure::Lasting(error.to_string()),
        })?;
        return Ok(Reply { url: url.clone(), length: file.metadata().ok().map(|m| m.len()), body: Box::new(file) });
    }
    let request = client.get(url.clone()).header(reqwest::header::ACCEPT, accept);
    let response = request.send().map_err(|error| Failure::Passing(with_causes(&error.without_url())))?;
    match response.status() {
        status if status.is_success() => {
            Ok(Reply { url: response.url().clone(), length: response.content_length(), body: Box::new(response) })
        }
        StatusCode::NOT_FOUND | StatusCode::GONE => Err(Failure::NotFound),
        status if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
            Err(Failure::Passing(format!("HTTP {status}")))
        }
        status => Err(Failure::Lasting(format!("HTTP {status}"))),
    }
}

/// Repeats `attempt`, with growing pauses, while it fails in a way that may pass.
pub(super) fn retrying<T>(attempt: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    attempt.retry(retry::pauses(ATTEMPTS, retry::SHORT_PAUSE)).when(|it| matches!(it, Failure::Passing(_))).call()
}

/// The URL as it may be shown: without credentials, which can also hide in the query.
pub(super) fn shown(url: &Url) -> Url {
    let mut url = url.clone();
    // These fail only for URLs that cannot hold credentials.
    let _ = (url.set_username(""), url.set_password(None));
    url.set_query(None);
    url.set_fragment(None);
    url
}

pub fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
