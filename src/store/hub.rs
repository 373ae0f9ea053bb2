//! Datasets by name, from Hugging Face.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::Response;
use serde::{Deserialize, Serialize};

use super::{Bucket, Store, http_client, with_causes};
use crate::base::{Context, Error, Result};
use crate::records;

/// Short, because a dataset that is already cached is used when the hub does not answer.
const LISTING_TIMEOUT: Duration = Duration::from_secs(10);

pub fn id_of_alias(name: &str) -> Option<&'static str> {
    Some(match name.to_lowercase().replace('_', "-").as_str() {
        "full" | "swe-bench" | "swebench" => "SWE-bench/SWE-bench",
        "lite" | "swe-bench-lite" | "swebench-lite" => "SWE-bench/SWE-bench_Lite",
        "verified" | "swe-bench-verified" | "swebench-verified" => "SWE-bench/SWE-bench_Verified",
        "multilingual" => "SWE-bench/SWE-bench_Multilingual",
        "multimodal" => "SWE-bench/SWE-bench_Multimodal",
        "pro" | "swe-bench-pro" | "swebench-pro" => "ScaleAI/SWE-bench_Pro",
        _ => return None,
    })
}

/// `OWNER/NAME`, and not a mistyped path to a file.
pub fn looks_like_id(name: &str) -> bool {
    let is_file = [".json", ".jsonl", ".parquet", ".gz", ".arrow", ".csv"].iter().any(|ending| name.ends_with(ending));
    !is_file && name.split_once('/').is_some_and(|(owner, name)| is_plain(owner) && is_plain(name))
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
        let variable = |name| std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|v| !v.is_empty());
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into()),
            token: variable("HF_TOKEN"),
        }
    }

    /// The newest revision and the split's files in the cache. If the hub cannot be asked, the revision last fetched.
    pub fn fetch(&self, store: &Store, id: &str, split: &str) -> Result<(String, Vec<PathBuf>)> {
        if !is_plain(split) {
            return Err(Error::input(format!("{split:?} is not the name of a split, such as test or dev")));
        }
        let entry = format!("{}/{split}.json", id.to_lowercase());
        let paths =
            |cached: &Cached| -> Vec<_> { cached.files.iter().map(|f| store.path(Bucket::Datasets, f)).collect() };
        let cached = store.read(Bucket::Datasets, &entry).and_then(|json| serde_json::from_slice::<Cached>(&json).ok());
        let cached = cached.filter(|cached| cached.files.iter().all(|file| store.has(Bucket::Datasets, file)));
        let listing = if store.offline {
            Err(Error::input(format!(
                "{id} ({split}) is not in the cache. Run once without --offline, or name a file."
            )))
        } else {
            self.list(id)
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

    fn list(&self, id: &str) -> Result<Listing> {
        let response = self.get(id, &format!("api/datasets/{id}/revision/main"), Some(LISTING_TIMEOUT))?;
        response.json().context(format_args!("reading the list of the files of {id}"))
    }

    fn download_split(&self, store: &Store, id: &str, split: &str, listing: Listing) -> Result<Cached> {
        let names: Vec<String> = listing.siblings.into_iter().map(|sibling| sibling.rfilename).collect();
        let mut files = Vec::new();
        for name in records::files_of_split(&names, split) {
            let mut response = self.get(id, &format!("datasets/{id}/resolve/{}/{name}", listing.sha), None)?;
            let (label, total) = (format!("Downloading {id}"), response.content_length().unwrap_or(u64::MAX));
            let mut content = Vec::new();
            while response
                .by_ref()
                .take(1 << 18)
                .read_to_end(&mut content)
                .context(format_args!("downloading {name} of {id}"))?
                > 0
            {
                store.progress.report(&label, (content.len() as u64).min(total.saturating_sub(1)), total);
            }
            store.progress.report(&label, content.len() as u64, content.len() as u64);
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
                "{id} has no split `{split}`; choose one with --split. It holds {shown:?}."
            )));
        }
        Ok(Cached { revision: listing.sha, files })
    }

    fn get(&self, id: &str, path: &str, timeout: Option<Duration>) -> Result<Response> {
        let mut request = http_client()?.get(format!("{}/{path}", self.endpoint.trim_end_matches('/')));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(timeout) = timeout {
            request = request.timeout(timeout);
        }
        let failure = |cause: &dyn std::fmt::Display| {
            Error::harness(format!(
                "cannot get {id} from Hugging Face: {cause}. Check the network and HF_ENDPOINT, or name a file."
            ))
        };
        let response = request.send().map_err(|error| failure(&with_causes(&error.without_url())))?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => {
                Err(Error::input(format!(
                    "{id} is not a file or folder, and Hugging Face answers {status} for it. Check the name; \
                 a private or gated dataset needs HF_TOKEN."
                )))
            }
            status => Err(failure(&status)),
        }
    }
}
