//! Pulling from Debian's `docker-registry` on the loopback address, which asks for a login.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

/// The password's base64 has both characters in which the standard and the URL-safe alphabets differ.
const LOGIN: &str = "me:a?b>c~???>>>";
const HTPASSWD: &str = "me:$2b$04$xcIAuwq5VsY3tlgdqJNNwem6qPMhij0egKbrlYSEa5i1inV8gQni.\n";

struct Registry {
    desk: Desk,
    server: Child,
    /// A relay in front of the server, which answers 429 while `throttled` is set.
    address: String,
    throttled: Arc<AtomicBool>,
}

impl Registry {
    /// It holds an image for each of `names`, which the engine lacks.
    fn start(names: &[&str]) -> Self {
        let desk = Desk::new();
        desk.write("htpasswd", HTPASSWD);
        let settings = json!({
            "version": "0.1",
            "log": { "accesslog": { "disabled": true } },
            "storage": { "filesystem": { "rootdirectory": desk.path("registry") } },
            "http": { "addr": "127.0.0.1:0" },
            "auth": { "htpasswd": { "realm": "test", "path": desk.path("htpasswd") } },
        });
        desk.write("registry.yml", &settings.to_string());
        let mut command = Command::new("docker-registry");
        let mut server = command.arg("serve").arg(desk.path("registry.yml")).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(server.stderr.take().unwrap()).lines().map_while(Result::ok);
        let behind =
            log.find_map(|line| Some(line.split_once("listening on ")?.1.split('"').next()?.to_owned())).unwrap();
        std::thread::spawn(move || log.count());

        let (listener, throttled) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicBool::new(false)));
        let address = listener.local_addr().unwrap().to_string();
        let registry = Self { desk, server, address, throttled: throttled.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (behind, throttled) = (behind.clone(), throttled.clone());
                std::thread::spawn(move || relay(client, &behind, &throttled));
            }
        });
        registry.log_in();
        for name in names {
            let (image, layer) = (registry.image(name), registry.desk.path("layer.tar"));
            let mut tar = tar::Builder::new(fs_err::File::create(&layer).unwrap());
            registry.desk.write("content", &image);
            tar.append_path_with_name(registry.desk.path("content"), "content").unwrap();
            tar.finish().unwrap();
            docker(&["import", layer.to_str().unwrap(), &image]);
            docker(&["--config", registry.desk.path("docker").to_str().unwrap(), "push", &image]);
            docker(&["rmi", &image]);
        }
        registry
    }

    fn image(&self, name: &str) -> String {
        format!("{}/{name}", self.address)
    }

    fn log_in(&self) {
        fs_err::create_dir_all(self.desk.path("docker")).unwrap();
        let logins = json!({ "auths": { &self.address: { "auth": BASE64_STANDARD.encode(LOGIN) } } });
        self.desk.write("docker/config.json", &logins.to_string());
    }

    /// `command` on a dataset with one task for each of `names`, all in containers.
    fn swegrade(&self, command: &str, names: &[&str]) -> Command {
        let record = |name: &&str| {
            let mut record = self.desk.toy_record(&self.image(name));
            record["instance_id"] = json!(name);
            format!("{record}\n")
        };
        self.desk.write("tasks.jsonl", &names.iter().map(record).collect::<String>());
        self.desk.with_engine(&format!("{command} tasks.jsonl --backend oci --cache-dir cache"))
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = (self.server.kill(), self.server.wait());
        for image in docker(&["images", "--format", "{{.Repository}}", &self.image("*")]).lines() {
            docker(&["rmi", image]);
        }
    }
}

fn relay(mut client: TcpStream, behind: &str, throttled: &AtomicBool) -> std::io::Result<()> {
    let mut start = [0; 8192];
    let length = client.read(&mut start)?;
    if throttled.load(Ordering::SeqCst) && String::from_utf8_lossy(&start[..length]).contains("/manifests/") {
        let body = json!({ "errors": [{ "code": "TOOMANYREQUESTS", "message": "slow down" }] }).to_string();
        let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
        return write!(client, "HTTP/1.1 429 Too Many Requests\r\n{headers}\r\n\r\n{body}");
    }
    let server = TcpStream::connect(behind)?;
    (&server).write_all(&start[..length])?;
    std::thread::scope(|scope| {
        scope.spawn(|| (std::io::copy(&mut &client, &mut &server), server.shutdown(Shutdown::Write)));
        let _ = std::io::copy(&mut &server, &mut &client);
        client.shutdown(Shutdown::Both)
    })
}

#[test]
fn a_failed_pull_is_a_harness_error_and_a_login_and_patience_mend_it() {
    if toy_image().is_none() {
        return;
    }
    let registry = Registry::start(&["a"]);
    let offline = finish(&mut registry.swegrade("--offline fetch", &["a"]), 1);
    assert_has(&offline.stderr, "--offline forbids pulling 1 image");

    fs_err::remove_file(registry.desk.path("docker/config.json")).unwrap();
    let refused = finish(&mut registry.swegrade("run --gold --run-id r", &["a"]), 1);
    assert_has(&refused.stderr, &format!("To pull: 1 image ({})", registry.image("a")));
    assert_has(&refused.stdout, &format!("docker login {}", registry.address));
    assert_has(&refused.stdout, "This score is not final.");
    assert_eq!(verdicts(&registry.desk.results("r")), ["HARNESS_ERROR backend_failed"]);

    registry.log_in();
    registry.throttled.store(true, Ordering::SeqCst);
    let mut fetch = registry.swegrade("fetch", &["a"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(fetch.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line.contains("limits pulls; waiting ")));
    registry.throttled.store(false, Ordering::SeqCst);
    assert!(said.any(|line| line.starts_with("Pulling")));
    assert!(fetch.wait().unwrap().success() && has("image", &registry.image("a")));
}

#[test]
fn the_disk_budget_removes_only_what_swegrade_pulled() {
    let Some(toy) = toy_image() else { return };
    let names = ["theirs", "replaced", "old", "new", "more"];
    let registry = Registry::start(&names);
    let present = || names.map(|name| has("image", &registry.image(name)));
    docker(&["--config", registry.desk.path("docker").to_str().unwrap(), "pull", &registry.image("theirs")]);
    finish(&mut registry.swegrade("fetch", &names[..3]), 0);
    assert_eq!(present(), [true, true, true, false, false]);

    docker(&["rmi", &registry.image("replaced")]);
    docker(&["tag", toy, &registry.image("replaced")]);
    let spent = finish(&mut registry.swegrade("fetch --image-budget 0", &names[3..]), 1);
    assert_has(&spent.stderr, "with 1 task to go; raise --image-budget");
    assert_eq!(present(), [true, true, false, true, false]);
}
