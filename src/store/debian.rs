//! The Debian mirrors that this machine is set up to use.

use std::path::Path;

/// Base URLs, with no final slash, to which a path such as `pool/main/...` can be added.
pub fn debian_mirrors() -> Vec<String> {
    mirrors_in(Path::new("/etc/apt"))
}

fn mirrors_in(apt: &Path) -> Vec<String> {
    let parts = fs_err::read_dir(apt.join("sources.list.d")).into_iter().flatten().flatten();
    let mut files: Vec<_> = parts.map(|entry| entry.path()).collect();
    files.sort();
    files.insert(0, apt.join("sources.list"));
    let mut mirrors = Vec::new();
    for file in files {
        let text = fs_err::read_to_string(&file).unwrap_or_default();
        let uris = match file.extension().and_then(|extension| extension.to_str()) {
            Some("list") => one_line_uris(&text),
            Some("sources") => stanza_uris(&text),
            _ => Vec::new(),
        };
        for uri in uris.into_iter().flat_map(expand_mirror_list) {
            let uri = uri.trim_end_matches('/').to_owned();
            // Other archives, such as Ubuntu's or a vendor's, have other files.
            if uri.starts_with("http") && uri.ends_with("/debian") && !mirrors.contains(&uri) {
                mirrors.push(uri);
            }
        }
    }
    mirrors
}

fn one_line_uris(text: &str) -> Vec<&str> {
    let entries = text.lines().map(str::trim).filter(|line| line.starts_with("deb"));
    entries.filter_map(|line| line.split_whitespace().find(|word| word.contains(":/"))).collect()
}

fn stanza_uris(text: &str) -> Vec<&str> {
    fn field<'a>(stanza: &'a str, name: &str) -> Option<&'a str> {
        let mut fields = stanza.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }
    let enabled = text.split("\n\n").filter(|stanza| field(stanza, "Enabled") != Some("no"));
    enabled.filter_map(|stanza| field(stanza, "URIs")).flat_map(str::split_whitespace).collect()
}

/// Cloud images name a file that lists the mirrors.
fn expand_mirror_list(uri: &str) -> Vec<String> {
    let Some(path) = uri.strip_prefix("mirror+file:") else { return vec![uri.to_owned()] };
    let list = fs_err::read_to_string(path).unwrap_or_default();
    list.lines().filter_map(|line| line.split_whitespace().next()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_formats_and_keeps_only_enabled_debian_archives() {
        let apt = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs_err::write(apt.path().join(name), text).unwrap();
        fs_err::create_dir(apt.path().join("sources.list.d")).unwrap();
        write("mirrors", "# comment\nhttps://listed.test/debian\tpriority:1\n");
        write(
            "sources.list",
            "# deb http://off.test/debian x main\ndeb [arch=amd64 trusted=yes] http://a.test/debian/ x main\n\
             deb http://a.test/ubuntu x main\n",
        );
        write(
            "sources.list.d/b.sources",
            &format!(
                "Types: deb\nURIs: http://b.test/debian http://a.test/debian\n\n\
                 URIs: http://off.test/debian\nEnabled: no\n\nURIs: mirror+file:{}/mirrors\n",
                apt.path().display()
            ),
        );
        write("sources.list.d/c.list.bak", "deb http://off.test/debian x main\n");
        let expected = ["http://a.test/debian", "http://b.test/debian", "https://listed.test/debian"];
        assert_eq!(mirrors_in(apt.path()), expected);
    }
}
