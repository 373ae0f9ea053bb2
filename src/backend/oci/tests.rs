//! What the command line cannot reach quickly. `tests/cli/containers` has the rest.

use std::time::Duration;

use super::*;
use crate::backend::{Ending, Plan, ScriptRun};
use crate::dev::server::{Server, response};
use crate::dev::skip;
use crate::task::{Conditions, TimeLimit};
use crate::tree::File;

/// A backend with a cache of its own and none of the user's logins, and the base image's name.
fn backend(offline: bool) -> Option<(tempfile::TempDir, Oci, String)> {
    let (Ok(host), Ok(image)) = (std::env::var("DOCKER_HOST"), std::env::var("SWEGRADE_TEST_IMAGE")) else {
        assert!(std::env::var_os("CI").is_none(), "CI needs an engine");
        skip("DOCKER_HOST or SWEGRADE_TEST_IMAGE is unset");
        return None;
    };
    let cache = tempfile::tempdir().unwrap();
    let mut oci = Oci::new(Store::open(Some(cache.path().into()), offline).unwrap(), 0);
    oci.variables = [("DOCKER_HOST", host)].into_iter().collect();
    Some((cache, oci, image))
}

#[tokio::test]
async fn a_script_gets_its_files_and_variables_and_gives_back_what_is_asked_for() {
    let Some((_cache, oci, image)) = backend(true) else { return };
    let script = ScriptRun {
        files: [("/job/in".into(), Some(File::regular("given "))), ("/etc/passwd".into(), None)].into(),
        variables: [("WORD".into(), "a 'b'".into())].into(),
        text: "cd /job; ls /etc/passwd &>/dev/null || echo gone >&2\n{ cat in; echo -n \"$WORD\"; } >out\n\
               ln -s out link; head -c 200000 /dev/zero >large; kill -KILL $$"
            .into(),
    };
    let collect = ["/job/out", "/job/absent", "/job/link", "/job/large"].map(String::from).into();
    let limit = TimeLimit::Official(Duration::from_secs(600));
    let mut plan = Plan { image, script, collect, limit, conditions: Conditions::default() };
    let (engine, image) = (oci.engine().await.unwrap(), oci.image(&plan.image).await.unwrap());
    let execution = container::run(engine, &oci.store, &image, &plan).await.unwrap();
    assert_eq!((execution.ending, execution.output, execution.digest), (Ending::Exited(137), "gone\n".into(), None));
    assert_eq!(Vec::from_iter(execution.files.keys()), ["/job/large", "/job/out"]);
    assert_eq!(execution.files["/job/out"], "given a 'b'");

    plan.conditions.limits.output = 1024;
    assert_eq!(
        container::run(engine, &oci.store, &image, &plan).await.unwrap().ending,
        Ending::Limit("1 KiB of output".into())
    );
}

#[tokio::test]
async fn a_registry_that_keeps_refusing_is_waited_for_once_in_a_run() {
    let Some((_cache, oci, _)) = backend(false) else { return };
    let registry = Server::start(|request, _| match request.path.as_str() {
        "/v2/" => response(200, &[], "{}"),
        _ => response(429, &[], "slow down"),
    });
    let mut requests = Vec::new();
    for name in ["first", "second", "first"] {
        let error = oci.image(&format!("{}/{name}", registry.url.trim_start_matches("http://"))).await.unwrap_err();
        assert!(error.to_string().contains("run again later"), "{error}");
        requests.push(registry.requests().iter().filter(|request| request.path.contains(name)).count());
    }
    assert!(requests[1] > 0);
    assert_eq!(requests, [6 * requests[1], requests[1], 6 * requests[1]]);
}
