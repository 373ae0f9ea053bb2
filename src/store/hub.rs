//! Datasets by name, from Hugging Face.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use backon::BlockingRetryable;
use reqwest::StatusCode;
use reqwest::blocking::Response;
use serde::{Deserialize, Serialize};

use super::http::{Failure, variable};
use super::{Bucket, Store, http_client, with_causes};
use crate::base::decode::read_text;
use crate::base::{Context, Error, Result, retry};
use crate::records;

/// Short, because a dataset that is already cached is used when the hub does not answer.
const LISTING_TIMEOUT: Duration = Duration::from_secs(10);

const ATTEMPTS: usize = 5;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const PRO: &str = "ScaleAI/SWE-bench_Pro";
/// The tasks that Pro's published scripts and images are for. Its `default` is V2, which needs others.
const PRO_CONFIG: &str = "v1";

/// `OWNER/NAME` or an alias, then perhaps `:CONFIG`, then perhaps `@REVISION`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Name<'a> {
    pub id: &'a str,
    config: Option<&'a str>,
    revision: Option<&'a str>,
}

impl<'a> Name<'a> {
    /// `None` if it is more likely a mistyped path.
    pub fn parse(text: &'a str) -> Option<Self> {
        let suffix = |text: &'a str, mark| text.split_once(mark).map_or((text, None), |(text, it)| (text, Some(it)));
        let (text, revision) = suffix(text, '@');
        let (text, config) = suffix(text, ':');
        let id = id_of_alias(text).unwrap_or(text);
        let is_file =
            [".json", ".jsonl", ".parquet", ".gz", ".arrow", ".csv"].iter().any(|ending| id.ends_with(ending));
        let (owner, name) = id.split_once('/').filter(|_| !is_file)?;
        [owner, name].into_iter().chain(config).chain(revision).all(is_plain).then_some(Self { id, config, revision })
    }

    /// The split's files among all those of the dataset.
    fn files(self, names: &[String], split: &str) -> Vec<String> {
        let below = |folder: String| {
            let inside: Vec<_> = names.iter().filter_map(|it| Some(it.strip_prefix(&folder)?.to_owned())).collect();
            Vec::from_iter(records::files_of_split(&inside, split).into_iter().map(|file| format!("{folder}{file}")))
        };
        let folders = |config: &str| [format!("data/{config}/"), format!("{config}/")];
        let implied = if self.id.eq_ignore_ascii_case(PRO) { PRO_CONFIG } else { "default" };
        let plain = self.config.is_none_or(|config| config == implied).then(String::new);
        let mut found = folders(self.config.unwrap_or(implied)).into_iter().chain(plain).map(below);
        found.find(|files| !files.is_empty()).unwrap_or_default()
    }
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let suffix = |mark, part: Option<&str>| part.map(|part| format!("{mark}{part}")).unwrap_or_default();
        write!(out, "{}{}{}", self.id, suffix(':', self.config), suffix('@', self.revision))
    }
}

pub fn id_of_alias(name: &str) -> Option<&'static str> {
    Some(match name.to_lowercase().replace('_', "-").as_str() {
        "full" | "swe-bench" | "swebench" => "SWE-bench/SWE-bench",
        "lite" | "swe-bench-lite" | "swebench-lite" => "SWE-bench/SWE-bench_Lite",
        "verified" | "swe-bench-verified" | "swebench-verified" => "SWE-bench/SWE-bench_Verified",
        "multilingual" => "SWE-bench/SWE-bench_Multilingual",
        "multimodal" => "SWE-bench/SWE-bench_Multimodal",
        "pro" | "swe-bench-pro" | "swebench-pro" => PRO,
        "smith" | "swe-smith" | "swesmith" => "SWE-bench/SWE-smith-py",
        "rebench" | "swe-rebench" => "nebius/SWE-rebench",
        _ => return None,
    })
}

fn is_plain(part: &str) -> bool {
    let allowed = part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    allowed && part.starts_with(|c: char| c.is_ascii_alphanumeric())
}

pub struct Hub {
    pub endpoint: String,
    pub token: Option<String>,
}

/// What the cache holds of one split. It is written after the files that it names.
#[derive(Serialize, Deserialize)]
struct Cached {
    revision: String,
    /// Entries of the datasets bucket, named by their content.
    files: Vec<String>,
}

#[derive(Deserialize)]
struct Listing {
    sha: String,
    siblings: Vec<Sibling>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

impl Hub {
    pub fn from_environment() -> Self {
        Self::configured_by(variable)
    }

    /// The token is the variable's, or else the one that `hf auth login` saved.
    pub fn configured_by(variable: impl Fn(&str) -> Option<String>) -> Self {
        let path = |name| variable(name).map(PathBuf::from);
        let cache = || path("XDG_CACHE_HOME").or_else(|| Some(path("HOME").or(path("USERPROFILE"))?.join(".cache")));
        let home = || path("HF_HOME").or_else(|| Some(cache()?.join("huggingface")));
        let saved = || read_text(&path("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?).ok();
        let token = variable("HF_TOKEN").or_else(saved).map(|token| token.trim().to_owned());
        let endpoint = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        Self { endpoint, token: token.filter(|token| !token.is_empty()) }
    }

    /// The newest revision and the split's files in the cache. If the hub cannot be asked, the revision last fetched.
    pub fn fetch(&self, store: &Store, id: Name, split: &str) -> Result<(String, Vec<PathBuf>)> {
        if !is_plain(split) {
            return Err(Error::input(format!("{split:?} is not the name of a split, such as test or dev")));
        }
        let entry = format!("{}/{split}.json", id.to_string().to_lowercase().replace([':', '@'], "+"));
        let paths =
            |cached: &Cached| -> Vec<_> { cached.files.iter().map(|f| store.path(Bucket::Datasets, f)).collect() };
        let cached = store.read(Bucket::Datasets, &entry).and_then(|json| serde_json::from_slice::<Cached>(&json).ok());
        let cached = cached.filter(|cached| cached.files.iter().all(|file| store.has(Bucket::Datasets, file)));
        let listing = if store.offline {
            Err(Error::input(format!(
                "{id} ({split}) is not in the cache. Run once without --offline, or name a file."
            )))
        } else {
            self.list(id, cached.is_some())
        };
        let current = match (listing, cached) {
            (Ok(listing), Some(cached)) if listing.sha == cached.revision => cached,
            (Ok(listing), _) => {
                let fetched = self.download_split(store, id, split, listing)?;
                store.write(Bucket::Datasets, &entry, &serde_json::to_vec(&fetched).context(&entry)?)?;
                fetched
            }
            (Err(_), Some(cached)) => cached,
            (Err(error), None) => return Err(error),
        };
        let files = paths(&current);
        Ok((current.revision, files))
    }

    /// With a copy to fall back on, one brief attempt is enough.
    fn list(&self, name: Name, has_copy: bool) -> Result<Listing> {
        let path = format!("api/datasets/{}/revision/{}", name.id, name.revision.unwrap_or("main"));
        let list = || self.get(&path, has_copy.then_some(LISTING_TIMEOUT))?.json().map_err(broken);
        patiently(name, if has_copy { 1 } else { ATTEMPTS }, list)
    }

    fn download_split(&self, store: &Store, id: Name, split: &str, listing: Listing) -> Result<Cached> {
        let names: Vec<String> = listing.siblings.into_iter().map(|sibling| sibling.rfilename).collect();
        let mut files = Vec::new();
        // The default split must find a set for training, which has no other.
        let only_for_training = || if split == "test" { id.files(&names, "train") } else { Vec::new() };
        let is_smith = id.id.to_lowercase().contains("swe-smith");
        for name in
            Some(id.files(&names, split)).filter(|it| !it.is_empty() || !is_smith).unwrap_or_else(only_for_training)
        {
            let path = format!("datasets/{}/resolve/{}/{name}", id.id, listing.sha);
            let content = patiently(id, ATTEMPTS, || self.download(store, &path, &format!("Downloading {id}")))?;
            // A proxy's page in place of the file must not stay in the cache.
            records::read(content.clone(), &["instance_id", "question_id"])
                .context(format_args!("reading {name} of {id}"))?;
            let entry = blake3::hash(&content).to_hex().to_string();
            store.write(Bucket::Datasets, &entry, &content)?;
            files.push(entry);
        }
        if files.is_empty() {
            let shown = names.iter().filter(|name| !name.starts_with('.')).take(10).collect::<Vec<_>>();
            return Err(Error::input(format!(
                "{id} has no split `{split}`; choose one with --split, or a config as NAME:CONFIG. It holds {shown:?}."
            )));
        }
        Ok(Cached { revision: listing.sha, files })
    }

    fn download(&self, store: &Store, path: &str, label: &str) -> Result<Vec<u8>, Failure> {
        let (mut response, mut content) = (self.get(path, None)?, Vec::new());
        let total = response.content_length().unwrap_or(u64::MAX);
        while response
            .by_ref()
            .take(1 << 18)
            .read_to_end(&mut content)
            .map_err(|it| Failure::Passing(with_causes(&it)))?
            > 0
        {
            store.progress.report(label, (content.len() as u64).min(total.saturating_sub(1)), total);
        }
        store.progress.report(label, content.len() as u64, content.len() as u64);
        Ok(content)
    }

    fn get(&self, path: &str, timeout: Option<Duration>) -> Result<Response, Failure> {
        let client = http_client().map_err(|error| Failure::Lasting(error.to_string()))?;
        let mut request = client.get(format!("{}/{path}", self.endpoint.trim_end_matches('/')));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(timeout) = timeout {
            request = request.timeout(timeout);
        }
        let response = request.send().map_err(broken)?;
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => Err(Failure::NotFound),
            status @ StatusCode::TOO_MANY_REQUESTS => Err(Failure::Throttled(status.to_string())),
            status if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT => {
                Err(Failure::Passing(status.to_string()))
            }
            status => Err(Failure::Lasting(status.to_string())),
        }
    }
}

fn broken(error: reqwest::Error) -> Failure {
    Failure::Passing(with_causes(&error.without_url()))
}

fn patiently<T>(name: Name, attempts: usize, attempt: impl FnMut() -> Result<T, Failure>) -> Result<T> {
    let may_pass = |failure: &Failure| matches!(failure, Failure::Passing(_) | Failure::Throttled(_));
    attempt.retry(retry::pauses(attempts, FIRST_PAUSE)).when(may_pass).call().map_err(|failure| {
        let remedy = match failure {
            Failure::NotFound => {
                return Error::input(format!(
                    "{name} is not a file or folder, and Hugging Face does not show it. Check the name; \
                     a private or gated dataset needs HF_TOKEN."
                ));
            }
            Failure::Throttled(_) => "Anonymous callers share a limit, so set HF_TOKEN, or wait five minutes",
            _ => "Check the network and HF_ENDPOINT, or name a file",
        };
        Error::harness(format!("cannot get {name} from Hugging Face: {failure}. {remedy}."))
    })
}
