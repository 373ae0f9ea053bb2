//! A connection to Docker or Podman, which speak the same API.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bollard::errors::Error as ApiError;
use bollard::{BollardRequest, Docker};

use super::address::{self, Address, Variables};
use super::relay::Relay;
use crate::base::{Error, Result};
use crate::store::with_causes;

/// An engine that is starting or overloaded answers slowly, and one that hangs must not hang us.
const GREETING_LIMIT: Duration = Duration::from_secs(30);
/// Unpacking or removing a large image can take minutes before the first byte of the reply.
const REPLY_LIMIT: Duration = Duration::from_secs(600);
const HOW_TO_START: &str = "start Docker, or Podman with `systemctl --user start podman.socket`, or set DOCKER_HOST";

#[derive(Clone)]
pub struct Engine {
    docker: Docker,
    url: String,
    product: &'static str,
    version: String,
    architecture: String,
    _relay: Option<Arc<Relay>>,
}

impl Engine {
    /// The engine that the `docker` or `podman` command would use.
    pub async fn find() -> Result<Self> {
        Self::find_with(&Variables::of_process()).await
    }

    pub(super) async fn find_with(variables: &Variables) -> Result<Self> {
        let mut addresses = address::candidates(variables)?;
        if addresses.len() > 1 {
            addresses
                .retain(|it| it.url.strip_prefix("unix://").is_none_or(|path| std::path::Path::new(path).exists()));
        }
        let mut first_trouble = None;
        for address in addresses {
            match Self::connect(&address).await {
                Ok(engine) => return Ok(engine),
                Err(why) => drop(first_trouble.get_or_insert((address, why))),
            }
        }
        Err(Error::harness(match first_trouble {
            None => format!("no container engine was found; {HOW_TO_START}"),
            Some((Address { url, origin, .. }, why)) => {
                let denied = why.contains("Permission denied");
                let remedy = if denied { "join the group that owns it, or use rootless Podman" } else { HOW_TO_START };
                format!("no container engine answers at {url} ({origin}): {why}; {remedy}")
            }
        }))
    }

    async fn connect(address: &Address) -> Result<Self, String> {
        let relay = Relay::for_address(address)?;
        let greet = async {
            let docker = Docker::connect_with_host(relay.as_ref().map_or(address.url.as_str(), Relay::url))?;
            let docker = docker.with_timeout(REPLY_LIMIT).with_request_modifier(mend_login).negotiate_version().await?;
            docker.version().await.map(|about| (docker, about))
        };
        let greeted = tokio::time::timeout(GREETING_LIMIT, greet).await.unwrap_or(Err(ApiError::RequestTimeoutError));
        let (docker, about) =
            greeted.map_err(|error| relay.as_ref().and_then(Relay::complaint).unwrap_or_else(|| explain(&error)))?;
        if let Some(system) = about.os.filter(|system| system != "linux") {
            return Err(format!("it runs {system} containers, and tasks need Linux ones"));
        }
        let is_podman = about.components.iter().flatten().any(|component| component.name.contains("Podman"));
        Ok(Self {
            docker,
            url: address.url.clone(),
            product: if is_podman { "Podman" } else { "Docker" },
            version: about.version.unwrap_or_default(),
            architecture: about.arch.unwrap_or_default(),
            _relay: relay.map(Arc::new),
        })
    }

    pub fn docker(&self) -> &Docker {
        &self.docker
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn is_podman(&self) -> bool {
        self.product == "Podman"
    }

    /// The engine's own processor, as images name it: `amd64` or `arm64`.
    pub fn architecture(&self) -> &str {
        &self.architecture
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} on {}", self.product, self.version, self.architecture)
    }
}

/// bollard encodes a login in standard base64. Engines read the URL-safe kind, and would drop some passwords.
fn mend_login(mut request: BollardRequest) -> BollardRequest {
    if let Some(header) = request.headers_mut().get_mut("X-Registry-Auth")
        && let Ok(mended) = header.to_str().unwrap_or_default().replace('+', "-").replace('/', "_").parse()
    {
        *header = mended;
    }
    request
}

/// The engine's own words, or else the cause at the bottom of the client's.
pub fn explain(error: &ApiError) -> String {
    match error {
        ApiError::DockerResponseServerError { message, .. } | ApiError::DockerStreamError { error: message } => {
            message.trim().to_owned()
        }
        ApiError::SocketNotFoundError(_) => "there is no such socket".to_owned(),
        ApiError::RequestTimeoutError => "the engine does not reply".to_owned(),
        ApiError::HyperLegacyError { err } => {
            let causes = std::iter::successors(Some(err as &dyn std::error::Error), |error| error.source());
            format!("the connection failed: {}", causes.last().map(ToString::to_string).unwrap_or_default())
        }
        _ => with_causes(error),
    }
}

pub fn is_not_found(error: &ApiError) -> bool {
    matches!(error, ApiError::DockerResponseServerError { status_code: 404, .. })
}
