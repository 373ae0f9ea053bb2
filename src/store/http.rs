//! HTTP clients, and reading from a URL with retries.

use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use backon::BlockingRetryable;
use reqwest::blocking::Client;
use reqwest::{Certificate, StatusCode, Url};

use crate::base::{Context, Result, retry};

const USER_AGENT: &str = concat!("swegrade/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a server may stay silent. A caching mirror is silent until it has the whole file.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(180);
const ATTEMPTS: usize = 4;

/// Must precede building any client, including those that libraries build.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster than aws-lc")]
pub(super) fn choose_cryptography() {
    // This fails only when the choice has been made already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// The shared blocking client, which follows the system's proxies and certificates.
pub fn http_client() -> Result<Client> {
    static CLIENT: OnceLock<Result<Client>> = OnceLock::new();
    CLIENT.get_or_init(|| client_with(None, None)).clone()
}

/// Has no limit on a reply's time, so that the caller can choose one.
pub fn async_http_client() -> Result<reqwest::Client> {
    choose_cryptography();
    reqwest::Client::builder().user_agent(USER_AGENT).connect_timeout(CONNECT_TIMEOUT).build().context("starting HTTP")
}

/// A client that also trusts the PEM bundle `certificates`, and goes through `proxy`.
pub(super) fn client_with(certificates: Option<&Path>, proxy: Option<&str>) -> Result<Client> {
    choose_cryptography();
    let mut builder =
        Client::builder().user_agent(USER_AGENT).connect_timeout(CONNECT_TIMEOUT).timeout(SILENCE_TIMEOUT);
    if let Some(path) = certificates {
        builder = builder.tls_certs_merge(Certificate::from_pem_bundle(&fs_err::read(path)?).context(path.display())?);
    }
    if let Some(proxy) = proxy {
        builder = builder.proxy(reqwest::Proxy::all(proxy).context("reading the configured proxy")?);
    }
    builder.build().context("starting HTTP")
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
