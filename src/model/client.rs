//! Sending one prompt, with retries.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use backon::Retryable;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::AdapterError;
use super::provider::{Provider, Reply};
use crate::base::{Result, retry};

/// The pauses between these add up to about a minute, which is the window of most rate limits.
pub const ATTEMPTS: usize = 8;
const ATTEMPTS_AT_FIRST_CONTACT: usize = 3;
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
const REPLY_TIMEOUT: Duration = Duration::from_secs(1800);

pub enum Refusal {
    /// The prompt does not fit the model's context.
    TooLong(String),
    Other(AdapterError),
}

/// What to do about a failed attempt.
enum Next {
    /// After the pause that the server asked for, if it did.
    Retry(Option<Duration>),
    Shorten,
    /// The model is served by another API.
    Move(Box<Provider>),
    GiveUp,
    /// Every other request would fail alike.
    Stop,
}

pub struct Client {
    provider: Provider,
    /// Takes its place once the server has said so.
    moved: OnceLock<Provider>,
    http: reqwest::Client,
    has_answered: AtomicBool,
    stopped: OnceLock<AdapterError>,
}

impl Client {
    pub fn new(provider: Provider) -> Result<Self> {
        Ok(Self {
            provider,
            moved: OnceLock::new(),
            http: crate::store::async_http_client()?,
            has_answered: false.into(),
            stopped: OnceLock::new(),
        })
    }

    pub fn max_tokens(&self) -> Option<u32> {
        self.provider.max_tokens
    }

    pub fn check_usable(&self) -> Result<(), AdapterError> {
        self.stopped.get().cloned().map_or(Ok(()), Err)
    }

    pub async fn complete(&self, prompt: &str) -> Result<Reply, Refusal> {
        let attempts = AtomicUsize::new(0);
        let attempt = || self.attempt(prompt, attempts.fetch_add(1, Ordering::Relaxed) + 1);
        let retried = attempt.retry(retry::pauses(ATTEMPTS, retry::SHORT_PAUSE)).adjust(|(next, _), ours| match next {
            Next::Retry(asked) => ours.map(|ours| asked.unwrap_or(ours)).filter(|pause| *pause <= LONGEST_PAUSE),
            Next::Move(provider) => {
                self.moved.get_or_init(|| Provider::clone(provider));
                ours.map(|_| Duration::ZERO)
            }
            _ => None,
        });
        retried.await.map_err(|(next, cause)| {
            let message = format!("{}: {cause}", self.provider.url.origin().ascii_serialization());
            Refusal::Other(match next {
                Next::Retry(Some(pause)) if pause > LONGEST_PAUSE => {
                    AdapterError(format!("{message} (it asks to wait {} seconds; run again then)", pause.as_secs()))
                }
                Next::Retry(_) => AdapterError(format!("{message} (after {ATTEMPTS} attempts; run again to retry)")),
                Next::Shorten => return Refusal::TooLong(message),
                Next::GiveUp | Next::Move(_) => AdapterError(message),
                Next::Stop => self.stopped.get_or_init(|| AdapterError(message)).clone(),
            })
        })
    }

    async fn attempt(&self, prompt: &str, attempts: usize) -> Result<Reply, (Next, String)> {
        let provider = self.moved.get().unwrap_or(&self.provider);
        let post = self.http.post(provider.url.clone()).headers(provider.headers.clone());
        let broken = |error| self.after_broken_connection(error, attempts);
        let response = post.json(&provider.request(prompt)).timeout(REPLY_TIMEOUT).send().await.map_err(broken)?;
        self.has_answered.store(true, Ordering::Relaxed);
        let (status, headers) = (response.status(), response.headers().clone());
        let body = response.bytes().await.map_err(broken)?;
        let body = String::from_utf8_lossy(&body);
        if !status.is_success() {
            let has_moved = ["v1/responses", "not a chat model"].iter().any(|sign| body.contains(sign));
            return Err(match provider.by_responses().filter(|_| has_moved && status.is_client_error()) {
                Some(other) => (Next::Move(other.into()), self.gist(&body)),
                None => self.after_error_status(status, &headers, &body),
            });
        }
        // Gateways report the failures of their own providers with a status of 200.
        provider.reply(&body).ok_or_else(|| (Next::Retry(None), format!("not a model's reply: {}", self.gist(&body))))
    }

    fn after_broken_connection(&self, error: reqwest::Error, attempts: usize) -> (Next, String) {
        if error.is_timeout() && !error.is_connect() {
            // The model may still be writing, and a retry would be charged too.
            return (Next::GiveUp, format!("no reply in {} seconds", REPLY_TIMEOUT.as_secs()));
        }
        let never_there = error.is_connect() && !self.has_answered.load(Ordering::Relaxed);
        let cause = self.provider.without_secrets(&crate::store::with_causes(&error.without_url()));
        if never_there && attempts >= ATTEMPTS_AT_FIRST_CONTACT {
            return (Next::Stop, format!("{cause}. Check the network and {}_BASE_URL.", self.provider.prefix));
        }
        (Next::Retry(None), cause)
    }

    fn after_error_status(&self, status: StatusCode, headers: &HeaderMap, body: &str) -> (Next, String) {
        const TOO_LONG: [&str; 7] = [
            "context_length",
            "context length",
            "context size",
            "context window",
            "maximum model length",
            "prompt is too long",
            "request too large",
        ];
        let (prefix, lowered) = (self.provider.prefix, body.to_lowercase());
        let cause = format!("HTTP {}: {}", status.as_u16(), self.gist(body));
        let next = match (status.as_u16(), header(headers, "x-should-retry")) {
            // The server's own message quotes part of the key.
            (401, _) => return (Next::Stop, format!("HTTP 401: the key was refused. Check {prefix}_API_KEY.")),
            (404, _) => return (Next::Stop, format!("{cause}. Check the model's name and {prefix}_BASE_URL.")),
            (402, _) => Next::Stop,
            _ if lowered.contains("insufficient_quota") || lowered.contains("credit balance") => Next::Stop,
            (413, _) => Next::Shorten,
            _ if TOO_LONG.iter().any(|sign| lowered.contains(sign)) => Next::Shorten,
            (_, Some("false")) => Next::GiveUp,
            (_, Some("true")) | (408 | 409 | 429 | 500.., _) => Next::Retry(asked_pause(headers, Timestamp::now())),
            _ => Next::GiveUp,
        };
        (next, cause)
    }

    /// An error's message, short and on one line.
    fn gist(&self, body: &str) -> String {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let message = [&json["error"]["message"], &json["error"], &json["message"]].into_iter().find_map(Value::as_str);
        let message = self.provider.without_secrets(message.unwrap_or(body));
        message.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).take(300).collect()
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// `retry-after-ms`, or `Retry-After` as seconds or as a date.
fn asked_pause(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let until_date = || {
        let date = DateTimeParser::new().parse_timestamp(header(headers, "retry-after")?).ok()?;
        Some(date.duration_since(now).as_secs_f64())
    };
    let seconds =
        number("retry-after-ms").map(|ms| ms / 1000.0).or_else(|| number("retry-after")).or_else(until_date)?;
    Duration::try_from_secs_f64(seconds).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_read_in_each_documented_form() {
        let pause = |lines: &[(&'static str, &str)]| {
            let headers = lines.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            asked_pause(&headers, "2015-10-21T07:28:00Z".parse().unwrap()).map(|pause| pause.as_millis())
        };
        assert_eq!(pause(&[("retry-after", "2")]), Some(2000));
        assert_eq!(pause(&[("retry-after", "2"), ("retry-after-ms", "1500")]), Some(1500));
        assert_eq!(pause(&[("retry-after", "Wed, 21 Oct 2015 07:28:30 GMT")]), Some(30_000));
        for useless in ["Wed, 21 Oct 2015 07:00:00 GMT", "-1", "NaN", "soon"] {
            assert_eq!(pause(&[("retry-after", useless)]), None);
        }
    }
}
