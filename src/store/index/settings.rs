//! Which package index to use, and how, as the user's own pip or uv is set up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use etcetera::BaseStrategy;
use reqwest::Url;

use crate::base::{Error, Result};

const PIP_COMMANDS: [&[&str]; 4] = [&["pip"], &["pip3"], &["python3", "-m", "pip"], &["python", "-m", "pip"]];

#[derive(Debug, Default, PartialEq)]
pub struct Settings {
    pub index: Option<String>,
    pub extra_indexes: Vec<String>,
    pub find_links: Vec<String>,
    pub no_index: bool,
    pub certificates: Option<PathBuf>,
    pub proxy: Option<String>,
}

impl Settings {
    /// Asks the clients. They run in `folder`, so that a module `pip` in the user's current one does not.
    pub fn discover(folder: &Path) -> Result<Self> {
        let ask = |client: &[&str], arguments: &[&str]| {
            let (program, rest) = client.split_first()?;
            let mut command = Command::new(program);
            command.args(rest).args(arguments).current_dir(folder).stdin(Stdio::null());
            // Colour, narrow lines or quiet mode would hide what is looked for.
            command.envs([("COLUMNS", "1000"), ("NO_COLOR", "1"), ("PIP_QUIET", "0")]);
            command.env_remove("FORCE_COLOR").env_remove("CLICOLOR_FORCE");
            let output = command.output().ok().filter(|output| output.status.success())?;
            Some(String::from_utf8_lossy(&output.stdout).into_owned())
        };
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let pip = PIP_COMMANDS.into_iter().find_map(|pip| Some((pip, ask(pip, &["config", "list"])?)));
        let of_pip = pip.as_ref().map(|(_, listing)| Self::of_pip(listing)).unwrap_or_default();
        let mut settings = of_pip.or(Self::of_uv(&uv_configuration()?, variable));
        if settings.index.is_none() && !settings.no_index {
            let default = pip.and_then(|(pip, _)| default_in(&ask(pip, &["download", "--help"])?, "--index-url <"));
            let default = default.or_else(|| default_in(&ask(&["uv"], &["help", "pip", "install"])?, "--index-url <"));
            settings.index = Some(default.ok_or_else(|| {
                Error::harness(
                    "Python packages come from the index that pip or uv uses, and neither is on PATH; \
                     install one of them, or set PIP_INDEX_URL",
                )
            })?);
        }
        Ok(settings)
    }

    /// From the output of `pip config list`.
    fn of_pip(listing: &str) -> Self {
        let listed: BTreeMap<_, _> = listing.lines().filter_map(|line| line.split_once('=')).collect();
        let get = |key: &str| {
            let mut sections = [":env:", "download", "install", "global"].into_iter();
            let value = sections.find_map(|section| listed.get(format!("{section}.{key}").as_str()))?;
            Some(value.trim_matches(['\'', '"']).replace("\\n", " ").replace("\\\\", "\\"))
        };
        Self {
            index: get("index-url"),
            extra_indexes: words(get("extra-index-url")),
            find_links: words(get("find-links")),
            no_index: get("no-index").is_some_and(|value| is_true(&value)),
            certificates: get("cert").map(PathBuf::from),
            proxy: get("proxy").filter(|proxy| !proxy.is_empty()),
        }
    }

    fn of_uv(file: &toml::Table, variable: impl Fn(&str) -> Option<String>) -> Self {
        let get = |key: &str| file.get("pip").and_then(|pip| pip.get(key)).or_else(|| file.get(key));
        let list = |key: &str| get(key).and_then(toml::Value::as_array).into_iter().flatten();
        let texts = |key: &'static str| list(key).filter_map(|value| Some(value.as_str()?.to_owned()));
        let flag = |index: &toml::Value, key: &str| index.get(key).and_then(toml::Value::as_bool) == Some(true);
        let with_login = |name: Option<&str>, url: &str| {
            let name = name.unwrap_or_default().to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let [user, password] = ["USERNAME", "PASSWORD"].map(|part| variable(&format!("UV_INDEX_{name}_{part}")));
            match Url::parse(url) {
                Ok(mut url) if user.is_some() || password.is_some() => {
                    let _ = (url.set_username(&user.unwrap_or_default()), url.set_password(password.as_deref()));
                    url.into()
                }
                _ => url.to_owned(),
            }
        };
        let in_file = |default: bool| {
            let indexes = list("index").filter(move |index| flag(index, "default") == default);
            indexes.filter(|index| !flag(index, "explicit")).filter_map(|index| {
                Some(with_login(index.get("name").and_then(toml::Value::as_str), index.get("url")?.as_str()?))
            })
        };
        let in_variable = |name: &str| {
            words(variable(name)).into_iter().map(|index| match index.split_once('=') {
                Some((name, url)) if !name.contains('/') => with_login(Some(name), url),
                _ => index,
            })
        };
        let default =
            ["UV_DEFAULT_INDEX", "UV_INDEX_URL"].into_iter().flat_map(in_variable).chain(in_file(true)).next();
        let extra = ["UV_INDEX", "UV_EXTRA_INDEX_URL"].into_iter().flat_map(in_variable).chain(in_file(false));
        let links = words(variable("UV_FIND_LINKS").map(|links| links.replace(',', " ")));
        Self {
            index: default
                .or_else(|| Some(get("index-url")?.as_str()?.to_owned()))
                .or_else(|| variable("PIP_INDEX_URL")),
            extra_indexes: extra.chain(texts("extra-index-url")).collect(),
            find_links: links.into_iter().chain(texts("find-links")).collect(),
            no_index: get("no-index").and_then(toml::Value::as_bool) == Some(true),
            ..Self::default()
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            index: self.index.or(other.index),
            extra_indexes: [self.extra_indexes, other.extra_indexes].concat(),
            find_links: [self.find_links, other.find_links].concat(),
            no_index: self.no_index || other.no_index,
            ..self
        }
    }
}

fn words(text: Option<String>) -> Vec<String> {
    text.unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

fn is_true(text: &str) -> bool {
    ["1", "y", "yes", "t", "true", "on"].contains(&text.to_lowercase().as_str())
}

/// The first URL that a help text gives after `option`.
fn default_in(help: &str, option: &str) -> Option<String> {
    let after = help.split_once(option)?.1;
    after.split([' ', '\n', '\r', '<', '>', '(', ')']).find(|word| word.starts_with("https://")).map(str::to_owned)
}

/// The user's `uv.toml` over the system's. uv has no stable command that prints its settings.
fn uv_configuration() -> Result<toml::Table> {
    let user = etcetera::choose_base_strategy().ok().map(|platform| platform.config_dir().join("uv/uv.toml"));
    let files = match std::env::var_os("UV_CONFIG_FILE") {
        Some(file) => vec![PathBuf::from(file)],
        None => [PathBuf::from("/etc/uv/uv.toml")].into_iter().chain(user).collect(),
    };
    let mut settings = toml::Table::new();
    for file in files.iter().filter(|file| file.is_file()) {
        let table = fs_err::read_to_string(file)?.parse::<toml::Table>();
        settings.extend(table.map_err(|error| Error::input(format!("{}: {}", file.display(), error.message())))?);
    }
    Ok(settings)
}

/// The login for `host` in the text of a `.netrc` file, which both clients honour.
pub fn netrc_login(netrc: &str, host: &str) -> Option<(String, String)> {
    let words: Vec<_> = netrc.split_whitespace().map(|word| word.trim_matches('"')).collect();
    let start = words.windows(2).position(|pair| pair == ["machine", host])?;
    let entry = words.get(start + 2..)?.chunks_exact(2).take_while(|pair| !matches!(pair[0], "machine" | "default"));
    let fields: BTreeMap<_, _> = entry.map(|pair| (pair[0], pair[1].to_owned())).collect();
    Some((fields.get("login")?.clone(), fields.get("password")?.clone()))
}

pub fn read_netrc() -> String {
    let file = std::env::var_os("NETRC").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".netrc")));
    file.and_then(|file| fs_err::read_to_string(file).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pip_variables_outrank_its_files() {
        let settings = Settings::of_pip(
            ":env:.index-url='https://env.test/simple'\nglobal.index-url='https://file.test/simple'\n\
             global.find-links='\\n/wheels\\nhttps://links.test/'\ninstall.no-index='Yes'\nglobal.cert='/ca.pem'\n",
        );
        assert_eq!(settings.index.as_deref(), Some("https://env.test/simple"));
        assert_eq!(settings.find_links, ["/wheels", "https://links.test/"]);
        assert_eq!((settings.no_index, settings.certificates), (true, Some("/ca.pem".into())));
    }

    #[test]
    fn uv_indexes_get_their_logins_and_explicit_ones_are_left_out() {
        let file = "index = [{ name = 'my-own', url = 'https://own.test/s', default = true }, \
                    { url = 'https://explicit.test', explicit = true }, { url = 'https://extra.test' }]";
        let variables = BTreeMap::from([
            ("UV_INDEX_MY_OWN_USERNAME", "me"),
            ("UV_INDEX_MY_OWN_PASSWORD", "p@ss"),
            ("UV_INDEX", "first=https://first.test"),
        ]);
        let settings = Settings::of_uv(&file.parse().unwrap(), |name| variables.get(name).map(ToString::to_string));
        assert_eq!(settings.index.as_deref(), Some("https://me:p%40ss@own.test/s"));
        assert_eq!(settings.extra_indexes, ["https://first.test", "https://extra.test"]);
    }

    #[test]
    fn the_default_index_is_read_from_either_help_text() {
        for help in [
            "--proxy https://no.test\n -i, --index-url <url>  Base URL (default\n   https://index.test/simple). More",
            "-i, --index-url <INDEX_URL>\n  The URL (by default: <https://index.test/simple>)",
        ] {
            assert_eq!(default_in(help, "--index-url <").as_deref(), Some("https://index.test/simple"));
        }
    }

    #[test]
    fn netrc_gives_only_the_login_of_the_host() {
        let netrc = "machine a.test login a\nmachine b.test\n  password secret\n  login b\n";
        assert_eq!(netrc_login(netrc, "b.test"), Some(("b".into(), "secret".into())));
        assert_eq!(netrc_login(netrc, "a.test"), None);
    }
}
