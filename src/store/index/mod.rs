//! Getting exact releases from the user's package index. Files are only downloaded, never built or run.

pub mod linux;
mod listing;
mod resolve;
mod settings;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use reqwest::Url;
use reqwest::blocking::Client;

pub use self::listing::normalize;
use self::listing::{Format, Link};
pub use self::resolve::{Question, resolve};
pub(super) use self::settings::Settings;
use super::http::{self, Failure};
use super::{Bucket, Store, download};
use crate::base::{Context, Error, Result};

const ACCEPT: &str = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1";
const MAX_PAGE_BYTES: u64 = 256 << 20;

/// The wheel for this machine's system and processor, which must have one of these checksums.
pub fn wheel_for_host(store: &Store, name: &str, version: &str, sha256s: &[&str]) -> Result<PathBuf> {
    get(store, &Request { name, version, wanted: Wanted::HostWheel, sha256s }, Index::of_user)
}

pub fn source_release(store: &Store, name: &str, version: &str, sha256: Option<&str>) -> Result<PathBuf> {
    get(store, &Request { name, version, wanted: Wanted::Source, sha256s: sha256.as_slice() }, Index::of_user)
}

/// The best file to take a package's Python code from: a pure wheel, else one for Linux, else the source release.
pub fn python_code(store: &Store, name: &str, version: &str) -> Result<Offer<PathBuf>> {
    look_up(store, &Request { name, version, wanted: Wanted::PythonCode, sha256s: &[] }, Index::of_user)
}

pub fn source_if_offered(store: &Store, name: &str, version: &str) -> Result<Offer<PathBuf>> {
    look_up(store, &Request { name, version, wanted: Wanted::Source, sha256s: &[] }, Index::of_user)
}

/// An error says that the index works and has no such file, so asking again is of no use.
pub type Offer<T> = Result<T>;

/// Fails if no index is set up, without asking one anything.
pub fn check_settings(store: &Store) -> Result<()> {
    Index::of_user(store).map(drop)
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Wanted {
    HostWheel,
    Source,
    PythonCode,
}

impl Wanted {
    fn noun(self) -> String {
        match self {
            Self::HostWheel => format!("wheel for {} {}", std::env::consts::OS, std::env::consts::ARCH),
            Self::Source => "source release".into(),
            Self::PythonCode => "wheel or source release".into(),
        }
    }

    /// Lower is better, and `None` will not do.
    fn rank(self, format: Format<'_>) -> Option<u8> {
        match (self, format) {
            (Self::HostWheel, Format::Wheel { platform, .. }) => platform.split('.').any(suits_host).then_some(0),
            (Self::PythonCode, Format::Wheel { python, platform }) => {
                let python3 = python.split('.').any(|tag| tag.starts_with("py3") || tag.starts_with("cp3"));
                let linux = platform.starts_with("manylinux") && platform.ends_with("x86_64");
                (python3 && (platform == "any" || linux)).then_some(u8::from(linux))
            }
            (Self::PythonCode | Self::Source, Format::Source) => Some(2),
            _ => None,
        }
    }
}

fn suits_host(platform: &str) -> bool {
    let (system, processor) = match (std::env::consts::OS, std::env::consts::ARCH) {
        ("macos", "aarch64") => ("macosx", "arm64"),
        ("macos", processor) => ("macosx", processor),
        ("windows", "x86_64") => ("win", "amd64"),
        ("windows", "aarch64") => ("win", "arm64"),
        other => other,
    };
    platform == "any" || (platform.contains(system) && platform.ends_with(processor))
}

pub(super) struct Request<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub wanted: Wanted,
    /// The checksums that the file may have; any, if this is empty.
    pub sha256s: &'a [&'a str],
}

impl Request<'_> {
    fn allows(&self, sha256: &str) -> bool {
        self.sha256s.is_empty() || self.sha256s.contains(&sha256)
    }
}

pub(super) fn get<'a>(
    store: &Store,
    request: &Request<'_>,
    index: impl FnOnce(&Store) -> Result<&'a Index>,
) -> Result<PathBuf> {
    look_up(store, request, index)?
}

fn look_up<'a>(
    store: &Store,
    request: &Request<'_>,
    index: impl FnOnce(&Store) -> Result<&'a Index>,
) -> Result<Offer<PathBuf>> {
    let Request { name, version, wanted, .. } = *request;
    let plain = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+!".contains(c));
    if !plain(name) || !plain(version) {
        return Err(Error::input(format!("{:?} is not a pin of the form name==version", format!("{name}=={version}"))));
    }
    // Remembers which file the index gave, so that it need not be asked again.
    let memo = format!("index/{}-{version}-{}", normalize(name), wanted.noun().replace(' ', "-"));
    let known = store.read(Bucket::Downloads, &memo).and_then(|sha256| String::from_utf8(sha256).ok());
    if let Some(path) = known.filter(|sha256| request.allows(sha256)).and_then(|known| download::cached(store, &known))
    {
        return Ok(Ok(path));
    }
    let label = format!("{name} {version}");
    store.require_online(format_args!("the package {label}"))?;
    let index = index(store)?;
    let link = match index.find(request)? {
        Ok(link) => link,
        Err(absence) => return Ok(Err(absence)),
    };
    let sha256 = download::download_with(store, &index.client, &[link.url], link.sha256.as_deref(), &label)?;
    if !request.allows(&sha256) {
        let file = link.filename;
        return Err(Error::harness(format!("{file} has the SHA-256 {sha256}, not the pinned one; check the index")));
    }
    store.write(Bucket::Downloads, &memo, sha256.as_bytes())?;
    Ok(Ok(store.path(Bucket::Downloads, &sha256)))
}

pub(super) struct Index {
    client: Client,
    indexes: Vec<Url>,
    find_links: Vec<Url>,
    netrc: String,
}

impl Index {
    fn of_user(store: &Store) -> Result<&'static Self> {
        static INDEX: OnceLock<Result<Index>> = OnceLock::new();
        let discover = || Self::new(Settings::discover(store.root())?, settings::read_netrc());
        INDEX.get_or_init(discover).as_ref().map_err(Clone::clone)
    }

    pub fn new(settings: Settings, netrc: String) -> Result<Self> {
        let indexes = settings.index.iter().chain(&settings.extra_indexes).filter(|_| !settings.no_index);
        Ok(Self {
            client: http::Network { certificates: settings.certificates.clone(), proxy: settings.proxy.clone() }
                .client()?,
            indexes: indexes.map(|place| url_of(place)).collect::<Result<_>>()?,
            find_links: settings.find_links.iter().map(|place| url_of(place)).collect::<Result<_>>()?,
            netrc,
        })
    }

    /// The best file in the first place that has any.
    fn find(&self, request: &Request<'_>) -> Result<Offer<Link>> {
        let Request { name, version, wanted, .. } = *request;
        let (mut tried, mut is_sure, mut is_known) = (String::new(), true, false);
        for page in self.find_links.iter().cloned().chain(self.pages_of(name)) {
            let failure = match http::retrying(|| self.links(&page)) {
                Ok(links) => {
                    is_known = true;
                    let allowed = links.iter().filter(|link| link.sha256.as_ref().is_none_or(|s| request.allows(s)));
                    let ranked = allowed.filter_map(|link| Some((wanted.rank(link.format(name, version)?)?, link)));
                    match ranked.min_by_key(|(rank, link)| (*rank, &link.filename)) {
                        Some((_, link)) => {
                            return Ok(Ok(Link { url: self.with_login(&link.url, &page), ..link.clone() }));
                        }
                        None if request.sha256s.is_empty() => "has none".to_owned(),
                        None => "has none with the pinned checksum".to_owned(),
                    }
                }
                Err(failure) => {
                    is_sure &= matches!(failure, Failure::NotFound);
                    failure.to_string()
                }
            };
            tried += &format!("\n  {}: {failure}", http::shown(&page));
        }
        let error = Error::harness(format!(
            "found no {} of {name} {version}; check the network and the index that pip or uv is set to use{tried}",
            wanted.noun()
        ));
        // An index at a mistyped address has no page for anything.
        let works = || is_known || self.pages_of("pytest").any(|page| self.links(&page).is_ok());
        if is_sure && works() { Ok(Err(error)) } else { Err(error) }
    }

    fn pages_of(&self, name: &str) -> impl Iterator<Item = Url> {
        self.indexes.iter().map(move |index| {
            let mut page = index.clone();
            page.set_path(&format!("{}/{}/", index.path().trim_end_matches('/'), normalize(name)));
            page
        })
    }

    fn links(&self, page: &Url) -> Result<Vec<Link>, Failure> {
        let folder = page.to_file_path().ok().filter(|path| page.scheme() == "file" && path.is_dir());
        if let Some(folder) = folder {
            if let Ok(html) = fs_err::read_to_string(folder.join("index.html")) {
                return Ok(listing::parse(&html, &Url::from_directory_path(&folder).unwrap_or_else(|()| page.clone())));
            }
            let entries = fs_err::read_dir(&folder).map_err(|error| Failure::Lasting(error.to_string()))?;
            return Ok(entries
                .flatten()
                .filter_map(|entry| Link::at(Url::from_file_path(entry.path()).ok()?))
                .collect());
        }
        let reply = http::open(&self.client, &self.with_login(page, page), ACCEPT)?;
        let mut body = Vec::new();
        let read = reply.body.take(MAX_PAGE_BYTES).read_to_end(&mut body);
        read.map_err(|error| Failure::Passing(http::with_causes(&error)))?;
        let mut links = listing::parse(&String::from_utf8_lossy(&body), &reply.url);
        // A server must not make us read this machine's files.
        links.retain(|link| link.url.scheme() != "file" || page.scheme() == "file");
        Ok(links)
    }

    /// A page's credentials go to its own server and to no other.
    fn with_login(&self, url: &Url, page: &Url) -> Url {
        let login = if url.origin() == page.origin() && !page.username().is_empty() {
            Some((page.username().to_owned(), page.password().unwrap_or_default().to_owned()))
        } else {
            let login = url.host_str().and_then(|host| settings::netrc_login(&self.netrc, host));
            login.map(|(user, password)| (user.replace('%', "%25"), password.replace('%', "%25")))
        };
        let mut url = url.clone();
        if let Some((user, password)) = login.filter(|_| url.username().is_empty()) {
            let _ = (url.set_username(&user), url.set_password(Some(&password)));
        }
        url
    }
}

/// Both clients take a URL or a path.
fn url_of(place: &str) -> Result<Url> {
    if place.contains("://") {
        return Url::parse(place).context("reading a URL in the configuration of pip or uv");
    }
    let path = match (place.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => std::path::absolute(Path::new(place))?,
    };
    Url::from_file_path(&path).map_err(|()| Error::input(format!("{place:?} is neither a URL nor a path")))
}
