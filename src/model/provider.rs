//! Where each provider is, and the shapes of its requests and replies.

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};

use crate::base::{Error, Result};

/// Anthropic requires a limit. Above this one it asks for streaming.
const ANTHROPIC_MAX_TOKENS: u32 = 16_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Api {
    OpenAi,
    /// OpenAI's other API, which is the only one for some models.
    Responses,
    Anthropic,
}

/// Not `Debug`, as it holds the key.
#[derive(Clone)]
pub struct Provider {
    api: Api,
    model: String,
    key: Option<String>,
    pub url: Url,
    pub headers: HeaderMap,
    /// Begins the names of the provider's environment variables.
    pub prefix: &'static str,
    /// The most tokens in a reply, if the user has said.
    pub max_tokens: Option<u32>,
}

pub struct Reply {
    pub text: String,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub raw: Value,
}

impl Provider {
    pub fn new(spec: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let (provider, model) = spec.split_once(':').filter(|(_, model)| !model.is_empty()).unwrap_or_default();
        let (api, prefix, default_base, path) = match provider {
            "openai" => (Api::OpenAi, "OPENAI", "https://api.openai.com/v1", "chat/completions"),
            "anthropic" => (Api::Anthropic, "ANTHROPIC", "https://api.anthropic.com", "v1/messages"),
            _ => {
                return Err(Error::input(format!(
                    "--model {spec:?} must be openai:NAME or anthropic:NAME. For a local or any other compatible \
                     server, use openai:NAME and set OPENAI_BASE_URL."
                )));
            }
        };
        let setting = |name| {
            variable(&format!("{prefix}_{name}")).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let (base, key) = (setting("BASE_URL"), setting("API_KEY"));
        if base.is_none() && key.is_none() {
            return Err(Error::input(format!(
                "--model {spec} needs {prefix}_API_KEY, or a server in {prefix}_BASE_URL"
            )));
        }
        let url = Url::parse(base.as_deref().unwrap_or(default_base)).ok();
        let Some(mut url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return Err(Error::input(format!("{prefix}_BASE_URL must be a URL that begins with http:// or https://")));
        };
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
        let headers = headers(api, key.as_deref())
            .ok_or_else(|| Error::input(format!("{prefix}_API_KEY holds a character that no key has; set it again")))?;
        Ok(Self { api, model: model.into(), key, url, headers, prefix, max_tokens: None })
    }

    /// The same model behind the Responses API, if this is the API for chats.
    pub fn by_responses(&self) -> Option<Self> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}responses", self.url.path().strip_suffix("chat/completions")?));
        Some(Self { api: Api::Responses, url, ..self.clone() })
    }

    /// Sampling is left at the server's defaults, since many models refuse any other.
    pub fn request(&self, prompt: &str) -> Value {
        let messages = json!([{"role": "user", "content": prompt}]);
        let (input, limit, most) = match self.api {
            Api::OpenAi => ("messages", "max_completion_tokens", self.max_tokens),
            Api::Responses => ("input", "max_output_tokens", self.max_tokens),
            Api::Anthropic => ("messages", "max_tokens", self.max_tokens.or(Some(ANTHROPIC_MAX_TOKENS))),
        };
        let mut request = json!({"model": self.model, input: messages});
        if let Some(most) = most {
            request[limit] = most.into();
        }
        if self.streams() {
            request["stream"] = true.into();
        }
        request
    }

    fn streams(&self) -> bool {
        self.api == Api::Anthropic && self.max_tokens > Some(ANTHROPIC_MAX_TOKENS)
    }

    /// `None` if this is not a reply of the provider's shape.
    pub fn reply(&self, body: &str) -> Option<Reply> {
        // Local servers take any key, and a stand-in such as `none` may well be a word of the patch.
        let is_secret = self.key.as_ref().is_some_and(|key| key.len() >= 12);
        let body = if is_secret { &self.without_secrets(body) } else { body };
        let raw: Value = if self.streams() { message_of_events(body)? } else { serde_json::from_str(body).ok()? };
        let parts_of_responses;
        let (content, input, output) = match self.api {
            Api::OpenAi => {
                let message = raw.pointer("/choices/0/message").filter(|_| raw["choices"][0]["error"].is_null())?;
                (&message["content"], "prompt_tokens", "completion_tokens")
            }
            Api::Responses => {
                let items = raw.get("output").filter(|_| raw["error"].is_null())?.as_array()?.iter();
                parts_of_responses = items.filter_map(|item| item["content"].as_array()).flatten().cloned().collect();
                (&parts_of_responses, "input_tokens", "output_tokens")
            }
            Api::Anthropic => (raw.get("content")?, "input_tokens", "output_tokens"),
        };
        let text = match content {
            Value::Array(parts) => parts
                .iter()
                .filter(|part| part["type"] == "text" || part["type"] == "output_text")
                .filter_map(|part| part["text"].as_str())
                .collect(),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        Some(Reply {
            text,
            input_tokens: raw["usage"][input].as_u64(),
            output_tokens: raw["usage"][output].as_u64(),
            raw,
        })
    }

    /// Servers and proxies sometimes quote the request back.
    pub fn without_secrets(&self, text: &str) -> String {
        let secrets = self.key.as_deref().into_iter().chain(self.url.password());
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"))
    }
}

/// Whether a provider's response says that the model was stopped before it had finished.
pub fn is_cut_off(response: &Value) -> bool {
    let says = |place: &str, reason: &str| response.pointer(place).is_some_and(|found| found == reason);
    says("/choices/0/finish_reason", "length")
        || says("/incomplete_details/reason", "max_output_tokens")
        || says("/stop_reason", "max_tokens")
        || says("/stop_reason", "model_context_window_exceeded")
}

/// The message that Anthropic's events spell out, with its text only. `None` if they break off.
fn message_of_events(body: &str) -> Option<Value> {
    let events = body.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data:")?).ok());
    let events: Vec<_> = events.collect();
    let last = |kind: &str| events.iter().rfind(|event| event["type"] == kind);
    let (start, end) = (last("message_start")?, last("message_stop").and(last("message_delta"))?);
    let text: String = events.iter().filter_map(|event| event["delta"]["text"].as_str()).collect();
    let usage = json!({
        "input_tokens": start["message"]["usage"]["input_tokens"], "output_tokens": end["usage"]["output_tokens"],
    });
    Some(
        json!({"content": [{"type": "text", "text": text}], "stop_reason": end["delta"]["stop_reason"], "usage": usage}),
    )
}

fn headers(api: Api, key: Option<&str>) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    if api == Api::Anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    if let Some(key) = key {
        let (name, value) = match api {
            Api::OpenAi | Api::Responses => (AUTHORIZATION, format!("Bearer {key}")),
            Api::Anthropic => (HeaderName::from_static("x-api-key"), key.to_owned()),
        };
        let mut value = HeaderValue::try_from(value).ok()?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Some(headers)
}
