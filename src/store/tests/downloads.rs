use std::io::Write;

use sha2::{Digest, Sha256};

use super::damage::{flip, spoil};
use super::{assert_fails, empty_store, offline};
use crate::base::Result;
use crate::dev::server::{Server, response};
use crate::store::index::{self, Index, Request, Settings, Wanted};
use crate::store::{Store, download, files_of_tar, tar_entry};
use crate::tree::{File, Kind};

fn sha256(content: &str) -> String {
    hex::encode(Sha256::digest(content))
}

fn get(store: &Store, settings: Settings, wanted: Wanted, sha256s: &[&str]) -> Result<String> {
    let index = Index::new(settings, String::new())?;
    let path = index::get(store, &Request { name: "My_Lib", version: "1.0", wanted, sha256s }, |_| Ok(&index))?;
    Ok(fs_err::read_to_string(path)?)
}

fn index_at(url: String) -> Settings {
    Settings { index: Some(url), ..Settings::default() }
}

#[test]
fn a_download_outlasts_passing_failures_and_then_needs_no_network_unless_damaged() {
    let server = Server::start(|_, earlier| match earlier {
        0 => response(503, &[], ""),
        1 => response(200, &[], "content").strip_suffix(b"ent").unwrap().to_vec(),
        _ => response(200, &[], "content"),
    });
    let (_folder, store) = empty_store();
    let fetch = |store: &Store| download(store, std::slice::from_ref(&server.url), &sha256("content"), "a file");
    assert_fails(fetch(&offline(&store)), "run `swegrade fetch`");
    assert_eq!(fs_err::read(fetch(&store).unwrap()).unwrap(), b"content");
    fetch(&offline(&store)).unwrap();
    assert_eq!(server.requests().len(), 3);

    spoil(&fetch(&store).unwrap(), flip);
    assert_fails(fetch(&offline(&store)), "run `swegrade fetch`");
    assert_eq!(fs_err::read(fetch(&store).unwrap()).unwrap(), b"content");
}

#[test]
fn a_wrong_file_is_never_kept_and_the_next_mirror_is_tried() {
    let server = Server::start(|request, _| match request.path.as_str() {
        "/gone" => response(404, &[], ""),
        "/picky" => response(415, &[], ""),
        path => response(200, &[], path),
    });
    let (_folder, store) = empty_store();
    let urls = ["/gone", "/wrong", "/picky", "/right"].map(|path| server.url.replace("//", "//me:secret@") + path);
    let message = assert_fails(download(&store, &urls[..2], &sha256("/right"), "a file"), &sha256("/wrong"));
    assert!(message.contains("/gone: not found") && !message.contains("secret"), "{message}");
    assert_eq!(fs_err::read(download(&store, &urls, &sha256("/right"), "a file").unwrap()).unwrap(), b"/right");
}

#[test]
fn the_best_file_is_chosen_from_json_and_from_html() {
    const FILES: [&str; 6] = [
        "my_lib-1.0.1-py3-none-any.whl",
        "my_lib-1.0-py2-none-any.whl",
        "my_lib-1.0-cp39-cp39-manylinux1_x86_64.whl",
        "My.Lib-1.0.0-py2.py3-none-any.whl",
        "my-lib-extra-1.0.tar.gz",
        "my-lib-1.0.tar.gz",
    ];
    let server = Server::start(|request, _| {
        let json = |name| serde_json::json!({"filename": name, "url": format!("/f/{name}"), "hashes": {"sha256": sha256(name)}});
        let html = |name| format!("<a data-python='>=3' href=\"../../f/{name}#sha256={}\">x</a>", sha256(name));
        match request.path.as_str() {
            "/json/my-lib/" => response(200, &[], serde_json::json!({"files": FILES.map(json)}).to_string()),
            "/html/my-lib/" => response(200, &[], FILES.map(html).concat()),
            path => response(200, &[], path.trim_start_matches("/f/")),
        }
    });
    for format in ["json", "html/"] {
        let (_folder, store) = empty_store();
        let settings = || index_at(format!("{}/{format}", server.url));
        assert_eq!(get(&store, settings(), Wanted::PythonCode, &[]).unwrap(), FILES[3]);
        assert_eq!(get(&store, settings(), Wanted::Source, &[&sha256(FILES[5])]).unwrap(), FILES[5]);
        assert_fails(get(&store, settings(), Wanted::Source, &[&sha256("other")]), "none with the pinned checksum");
        assert_eq!(get(&offline(&store), Settings::default(), Wanted::PythonCode, &[]).unwrap(), FILES[3]);
    }
}

#[test]
fn credentials_reach_only_their_own_server_and_hashes_are_checked() {
    let files = Server::start(|_, _| response(200, &[], "tampered"));
    let page = format!(
        "<a href='{}/my_lib-1.0-py3-none-any.whl#sha256={}'></a><a href='/my_lib-1.0.zip'></a>",
        files.url,
        sha256("real")
    );
    let server = Server::start(move |request, _| match request.headers.get("authorization").map(String::as_str) {
        Some("Basic bWU6c2VjcmV0") => response(200, &[], &page),
        _ => response(401, &[], ""),
    });
    let (_folder, store) = empty_store();
    let with_login = || index_at(server.url.replace("//", "//me:secret@"));
    assert_fails(get(&store, index_at(server.url.clone()), Wanted::Source, &[]), "HTTP 401");
    get(&store, with_login(), Wanted::Source, &[]).unwrap();
    assert_fails(get(&store, with_login(), Wanted::PythonCode, &[]), &sha256("tampered"));
    assert!(!files.requests()[0].headers.contains_key("authorization"));
}

#[test]
fn a_folder_of_files_serves_without_an_index() {
    let (folder, store) = empty_store();
    fs_err::write(folder.path().join("my_lib-1.0.tar.gz"), "local").unwrap();
    let settings = || Settings { find_links: vec![folder.path().display().to_string()], ..Settings::default() };
    assert_fails(get(&store, settings(), Wanted::Source, &[&sha256("other")]), "not the pinned one");
    assert_eq!(get(&store, settings(), Wanted::Source, &[]).unwrap(), "local");
}

#[test]
fn files_come_out_of_a_tar_as_they_went_in() {
    let link = File { kind: Kind::Symlink, content: "../far".repeat(30).into() };
    let files = [("d/a", File::regular("a")), ("d/link", link), ("empty", File::executable(""))];
    let mut tar = tar::Builder::new(Vec::new());
    for (path, file) in [("d", File { kind: Kind::Dir, content: "".into() })].iter().chain(&files) {
        tar_entry::append(&mut tar, path.as_ref(), file, 0).unwrap();
    }
    assert_eq!(files_of_tar(&tar.into_inner().unwrap()).unwrap(), files.map(|(path, file)| (path.into(), file)).into());
}

#[test]
fn a_tar_in_bzip2_is_told_from_one_whose_first_name_begins_alike() {
    let ((folder, store), mut tar) = (empty_store(), tar::Builder::new(Vec::new()));
    tar_entry::append(&mut tar, "BZh9".as_ref(), &File::regular("a"), 0).unwrap();
    let (plain, mut compressed) = (tar.into_inner().unwrap(), Vec::new());
    std::io::copy(&mut bzip2::bufread::BzEncoder::new(&plain[..], Default::default()), &mut compressed).unwrap();
    for content in [plain, compressed] {
        let path = folder.path().join("archive");
        fs_err::write(&path, content).unwrap();
        assert_eq!(store.unpack(&path, |_| true).unwrap(), [("BZh9".into(), File::regular("a"))].into());
    }
}

#[test]
fn unpacking_keeps_kinds_and_refuses_paths_that_leave() {
    let (folder, store) = empty_store();
    let path = folder.path().join("archive");
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for name in ["./top/run", "top/unwanted"] {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o755);
        header.set_size(1);
        tar.append_data(&mut header, name, &b"x"[..]).unwrap();
    }
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Symlink);
    header.set_size(0);
    tar.append_link(&mut header, "top/link", "run").unwrap();
    fs_err::write(&path, tar.into_inner().unwrap().finish().unwrap()).unwrap();
    let link = File { kind: Kind::Symlink, content: "run".into() };
    let expected = [("top/link".into(), link), ("top/run".into(), File::executable("x"))];
    assert_eq!(store.unpack(&path, |path| path != "top/unwanted").unwrap(), expected.into());
    let strict = Store { most_unpacked: 2000, ..store.clone() };
    assert_fails(strict.unpack(&path, |_| false), "more than 2,000 bytes (--max-archive)");

    let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_old());
    header.as_old_mut().name[..7].copy_from_slice(b"../../b");
    header.set_mode(0o644);
    header.set_size(0);
    header.set_cksum();
    tar.append(&header, std::io::empty()).unwrap();
    fs_err::write(&path, tar.into_inner().unwrap()).unwrap();
    assert_fails(store.unpack(&path, |_| true), "is not inside the archive");

    for name in ["a/../../b", "/etc/b"] {
        let mut zip = zip::ZipWriter::new(fs_err::File::create(&path).unwrap());
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(b"x").unwrap();
        zip.finish().unwrap();
        assert_fails(store.unpack(&path, |_| true), "is not inside the archive");
    }
}
