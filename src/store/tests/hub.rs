use serde_json::json;

use super::{assert_fails, empty_store};
use crate::dev::server::{Server, response};
use crate::store::hub::{Hub, Name};

/// Each file holds one record, whose id is its path.
fn serve(failures: &'static [u16]) -> Server {
    Server::start(move |request, earlier| match (failures.get(earlier), request.path.split_once("/revision/")) {
        (Some(&status), _) => response(status, &[], ""),
        (_, Some((_, revision))) => {
            let file = |config| json!({"rfilename": format!("data/{config}/test-00000-of-00001.jsonl")});
            response(200, &[], json!({"sha": revision, "siblings": (["default", "hard", "v1"].map(file))}).to_string())
        }
        _ => response(200, &[], json!({"instance_id": request.path}).to_string()),
    })
}

fn fetch(server: &Server, name: &str) -> crate::base::Result<String> {
    let ((_folder, store), hub) = (empty_store(), Hub { endpoint: server.url.clone(), token: None });
    Ok(fs_err::read_to_string(&hub.fetch(&store, Name::parse(name).unwrap(), "test")?.1[0])?)
}

#[test]
fn pro_is_its_first_version_and_a_name_may_choose_a_config_and_a_revision() {
    let server = serve(&[]);
    for (name, path) in [("pro", "main/data/v1/"), ("a/b", "main/data/default/"), ("a/b:hard@2d52", "2d52/data/hard/")]
    {
        assert!(fetch(&server, name).unwrap().contains(path), "{name}");
    }
    assert_fails(fetch(&server, "a/b:easy"), "NAME:CONFIG");
}

#[test]
fn a_first_fetch_outlasts_bad_replies_and_a_lasting_limit_suggests_a_token() {
    fetch(&serve(&[429, 503]), "a/b").unwrap();
    assert_fails(fetch(&serve(&[429; 10]), "a/b"), "set HF_TOKEN");
}

#[test]
fn the_token_is_the_variables_or_else_the_saved_one() {
    let (home, _) = empty_store();
    fs_err::write(home.path().join("token"), "saved\n").unwrap();
    for (given, token) in [(None, "saved"), (Some("given"), "given")] {
        let hub = Hub::configured_by(|name| match name {
            "HF_HOME" => Some(home.path().display().to_string()),
            "HF_TOKEN" => given.map(String::from),
            _ => None,
        });
        assert_eq!(hub.token.unwrap(), token);
    }
}
