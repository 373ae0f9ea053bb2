use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use bstr::ByteSlice;

use super::damage::{flip, spoil};
use super::{assert_fails, empty_store, offline, reopened};
use crate::base::Result;
use crate::dev::server::{Request, Server, response};
use crate::store::github::Host;
use crate::store::repository::{commits_from, fixed_branch_from};
use crate::store::{Bucket, Store, commit_source};
use crate::tree::git::Commit;
use crate::tree::{File, Kind, Tree};

const BEHIND_PROXY: &str = "http://git.invalid";

fn git(folder: &Path, arguments: &str) -> String {
    let mut command = Command::new("git");
    command.current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output =
        command.args(["-c", "user.name=T", "-c", "user.email=t@example.com"]).args(arguments.split(' ')).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", output.stderr.as_bstr());
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Commits whose file `dir/number` holds their index.
fn history(folder: &Path, length: usize) -> Vec<String> {
    fs_err::create_dir_all(folder.join("dir")).unwrap();
    git(folder, "init -q");
    let commit = |number: usize| {
        fs_err::write(folder.join("dir/number"), number.to_string()).unwrap();
        git(folder, "add dir");
        git(folder, "commit -qm change");
        git(folder, "rev-parse HEAD")
    };
    (0..length).map(commit).collect()
}

fn host(server: &Server) -> Host {
    Host { url: server.url.clone(), token: None, settings: Vec::new() }
}

fn serve(root: &Path) -> Server {
    serve_unless(root, |_| None)
}

fn serve_unless(root: &Path, refusal: fn(&Request) -> Option<Vec<u8>>) -> Server {
    let root = root.to_owned();
    Server::start(move |request, _| {
        if let Some(refusal) = refusal(request) {
            return refusal;
        }
        // A proxy is given the whole URL.
        let target = request.path.strip_prefix(BEHIND_PROXY).unwrap_or(&request.path);
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let header = |name: &str| request.headers.get(name).cloned().unwrap_or_default();
        let mut command = Command::new("git");
        command.arg("http-backend").env("GIT_PROJECT_ROOT", &root).env("GIT_HTTP_EXPORT_ALL", "1");
        command.env("PATH_INFO", path).env("QUERY_STRING", query).env("CONTENT_TYPE", header("content-type"));
        command.env("REQUEST_METHOD", if query.is_empty() { "POST" } else { "GET" });
        command.env("GIT_PROTOCOL", header("git-protocol"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(request.body.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap().stdout;
        let (head, body) = output.split_once_str("\r\n\r\n").unwrap();
        let status = if head.contains_str("Status: 404") { 404 } else { 200 };
        response(status, &Vec::from_iter(head.to_str().unwrap().lines()), body)
    })
}

#[test]
fn only_the_wanted_commits_are_fetched_and_they_then_work_offline() {
    let (folder, store) = empty_store();
    let commits = history(&folder.path().join("me/lib.git"), 6);
    let server = serve(folder.path());
    let numbers = |store: &Store, wanted: &[usize]| -> Result<Vec<u8>> {
        let wanted = wanted.iter().map(|&index| commits[index].as_str()).collect();
        let trees = commits_from(store, &host(&server), "me/lib", &wanted)?.into_iter().map(Tree::open);
        let mut numbers: Vec<_> =
            trees.map(|tree| tree.unwrap().get("dir/number").unwrap().unwrap().content[0]).collect();
        numbers.sort();
        Ok(numbers)
    };
    assert_fails(numbers(&offline(&store), &[2]), "run `swegrade fetch`");
    assert_eq!(numbers(&store, &[2, 3]).unwrap(), b"23");
    // One older and one newer than what is there.
    assert_eq!(numbers(&store, &[0, 2, 5]).unwrap(), b"025");
    assert_eq!(numbers(&offline(&store), &[0, 2, 3, 5]).unwrap(), b"0235");
    let objects = store.path(Bucket::Repositories, "me__lib/objects");
    assert!([1, 4].iter().all(|&unwanted| Commit::find(&objects, &commits[unwanted]).unwrap().is_none()));

    let unknown = "1".repeat(40);
    assert_fails(commits_from(&store, &host(&server), "me/lib", &[&*unknown].into()), "base_commit");
    assert_fails(commits_from(&store, &host(&server), "me/none", &[&*unknown].into()), "could not fetch me/none");
}

#[test]
fn a_branch_is_fetched_once_with_its_tree() {
    let (folder, store) = empty_store();
    let commits = history(&folder.path().join("me/lib.git"), 3);
    git(&folder.path().join("me/lib.git"), "branch first HEAD~1");
    let server = serve(folder.path());
    for store in [&store, &offline(&store)] {
        assert_eq!(fixed_branch_from(store, &host(&server), "me/lib", "first").unwrap(), commits[1]);
    }
    assert!(commits_from(&offline(&store), &host(&server), "me/lib", &[&*commits[1]].into()).is_ok());
    assert_fails(fixed_branch_from(&store, &host(&server), "me/lib", "none"), "me/lib");
}

#[test]
fn a_refusal_of_anonymous_fetches_is_remembered_and_a_token_lifts_it() {
    let (folder, store) = empty_store();
    let commit = history(&folder.path().join("me/lib.git"), 1).remove(0);
    // As on GitHub, the first request is served and the next is refused.
    let server = serve_unless(folder.path(), |request| match request.path.strip_prefix("/me/old.git") {
        Some(rest) => Some(response(301, &[&format!("Location: /me/lib.git{rest}")], "")),
        None if request.path.contains('?') || request.headers.contains_key("authorization") => None,
        None => Some(response(401, &["WWW-Authenticate: Basic realm=x"], "")),
    });
    let fetch = |store: &Store, host: &Host, repo| commits_from(store, host, repo, &[commit.as_str()].into());
    assert_fails(fetch(&store, &host(&server), "me/lib"), "limits fetches, so set GH_TOKEN");
    let asked = server.requests().len();
    assert_fails(fetch(&store, &host(&server), "me/lib"), "set GH_TOKEN");
    assert_eq!(server.requests().len(), asked);

    let (store, with_token) = (reopened(&store), Host { token: Some(("GH_TOKEN", "secret".into())), ..host(&server) });
    for repo in ["me/lib", "me/old"] {
        fetch(&store, &with_token, repo).unwrap();
    }
    let listings = server.requests().into_iter().filter(|request| request.body.contains("ls-refs"));
    assert_eq!(listings.map(|request| request.body.contains("ref-prefix")).min(), Some(true));
    assert!(!assert_fails(fetch(&store, &with_token, "me/none"), "me/none").contains("secret"));
}

#[test]
fn gits_proxy_is_used() {
    let (folder, store) = empty_store();
    let (commit, proxy) = (history(&folder.path().join("me/lib.git"), 1).remove(0), serve(folder.path()));
    let host = Host { url: BEHIND_PROXY.into(), token: None, settings: vec![format!("http.proxy={}", proxy.url)] };
    commits_from(&store, &host, "me/lib", &[commit.as_str()].into()).unwrap();
}

#[test]
fn a_damaged_repository_is_fetched_again() {
    let (folder, store) = empty_store();
    let (commit, server) = (history(&folder.path().join("me/lib.git"), 1).remove(0), serve(folder.path()));
    let number = |store: &Store| -> Result<_> {
        let source = commits_from(store, &host(&server), "me/lib", &[commit.as_str()].into())?.remove(0);
        Ok(Tree::open(source)?.get("dir/number")?.unwrap().content)
    };
    let repository = store.path(Bucket::Repositories, "me__lib");
    let packed = |extension: &str| {
        let mut files = fs_err::read_dir(repository.join("objects/pack")).unwrap().map(|file| file.unwrap().path());
        files.find(|path| path.extension().is_some_and(|found| found == extension)).unwrap()
    };
    let damages: [&dyn Fn(); 4] = [
        &|| spoil(&packed("pack"), flip),
        &|| spoil(&packed("idx"), flip),
        &|| fs_err::remove_file(packed("pack")).unwrap(),
        &|| fs_err::remove_file(repository.join("HEAD")).unwrap(),
    ];
    number(&store).unwrap();
    for damage in damages {
        damage();
        assert_fails(number(&offline(&reopened(&store))), "run `swegrade fetch`");
        assert_eq!(number(&reopened(&store)).unwrap(), "0");
    }
}

#[test]
fn mirrors_may_be_bare_or_not_and_keep_modes_links_and_submodules() {
    let (folder, store) = empty_store();
    let store = Store { mirrors: Some(folder.path().into()), ..offline(&store) };
    let clone = folder.path().join("me__work");
    let first = history(&clone, 1).remove(0);
    let blob = git(&clone, "rev-parse HEAD:dir/number");
    for entry in [format!("100755,{blob},run"), format!("120000,{blob},link"), format!("160000,{first},module")] {
        git(&clone, &format!("update-index --add --cacheinfo {entry}"));
    }
    git(&clone, "commit -qm kinds");
    let commit = git(&clone, "rev-parse HEAD");
    git(folder.path(), "clone -q --bare me__work me__bare");
    git(&folder.path().join("me__bare"), "repack -adq");
    git(&clone, "worktree add -q --detach ../me__linked");
    for repo in ["me/work", "me/bare", "me/linked"] {
        let source = commit_source(&store, repo, &commit).unwrap();
        let (files, tree) = (source.open().unwrap(), Tree::open(source).unwrap());
        assert_eq!(tree.paths_under("").unwrap(), ["dir/number", "link", "run"]);
        assert_eq!(tree.get("run").unwrap(), Some(File::executable("0")));
        let [_, link, module, _] = &files.list(files.root()).unwrap()[..] else { panic!("not four entries") };
        assert_eq!((link.kind, files.size(link.id).unwrap(), module.kind), (Kind::Symlink, 1, Kind::Dir));
    }
    assert_fails(commit_source(&store, "me/work", &"1".repeat(40)), "me__work lacks the commit 1111");
    assert_fails(commit_source(&store, "me/none", &commit), "me__none is not a repository");
    assert_fails(commit_source(&store, "../me__work", &commit), "owner/name");
    assert_fails(commit_source(&store, "me/work", "HEAD"), "not 40 hex digits");
}
