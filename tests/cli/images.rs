//! `images build`, `list` and `prune` against a real engine, with Python from conda-forge.

use super::*;

const SETUP: &str = "[build-system]\nrequires = ['setuptools', 'setuptools-scm']\n\
    [project]\nname = 'shop'\ndynamic = ['version']\ndependencies = ['six']\n\
    [tool.setuptools]\npy-modules = ['shop']\n[tool.setuptools_scm]\n";
const FIX: &str = "diff --git a/shop.py b/shop.py\n--- a/shop.py\n+++ b/shop.py\n@@ -1 +1 @@\n-PRICE = 1\n+PRICE = 2\n";
const TEST: &str = "diff --git a/test_shop.py b/test_shop.py\nnew file mode 100644\n--- /dev/null\n+++ b/test_shop.py\n\
    @@ -0,0 +1,4 @@\n+import shop, six, unittest\n+class T(unittest.TestCase):\n+    def test_price(self):\n\
    +        self.assertEqual(shop.PRICE, 2)\n";
/// What an official script does before its tests, and then what it would find.
const LOOK_AROUND: &str = "set -euo pipefail; source /opt/miniconda3/bin/activate; conda activate testbed; cd /testbed
    python -m pip install -q -e . >&2; git fsck --strict >&2; test -L link; test -x run
    echo $(command -v python) $(python -V) $CFLAGS $(git log --all --format=%s) $(git rev-parse HEAD~) $(git describe --abbrev=0)
    git cat-file --batch-all-objects --batch | grep -ac -e 'PRICE = [02]' || true";

#[track_caller]
fn output(program: &str, line: &str) -> String {
    finish(Command::new(program).args(shlex::split(line).unwrap()), 0).stdout.trim().to_owned()
}

/// A repository with commits before the task's and after it. Gives the task's, and one that cannot be installed.
fn make_repository(desk: &Desk) -> String {
    let folder = desk.path("mirrors/acme__shop");
    fs_err::create_dir_all(&folder).unwrap();
    fs_err::write(folder.join("pyproject.toml"), SETUP).unwrap();
    let history = "git init -q; ln -s shop.py link; touch run; chmod +x run; for n in 0 1 2; do
        echo \"PRICE = $n\" >shop.py; [ $n != 2 ] || sed -i s/six/seven/ pyproject.toml
        git add .; git -c user.name=t -c user.email=t@t.test commit -qm price$n; done; git rev-parse HEAD~ HEAD";
    finish(Command::new("sh").args(["-ec", history]).current_dir(folder), 0).stdout.trim().to_owned()
}

#[test]
fn an_image_is_built_used_listed_and_pruned() {
    let Some(toy) = containers::toy_image() else { return };
    let desk = Desk::new();
    let swegrade = |line: &str, status| finish(&mut desk.with_engine(&format!("{line} --mirrors mirrors")), status);
    // A base of its own keeps this test's layers apart from any others on the engine.
    let id = format!("acme__shop-{}", std::process::id());
    let (base, derived) = (format!("localhost/{id}-base"), format!("localhost/{id}-derived"));
    let official = format!("localhost/{id}-official:latest");
    let derive = |from: &str, change: &str, name: &str| {
        let container = output("docker", &format!("create --network=none {from} sh -c '{change}'"));
        output("docker", &format!("start --attach {container}"));
        output("docker", &format!("commit {container} {name}"));
        output("docker", &format!("rm {container}"));
    };
    // The locale takes seconds to make, and nothing here needs it.
    derive(toy, "rm -rf /testbed /usr/sbin/locale-gen", &base);
    let commits = make_repository(&desk);
    let (commit, broken) = commits.split_once('\n').unwrap();
    let mut record = json!({
        "instance_id": id, "repo": "acme/shop", "version": "1.2", "base_commit": commit, "patch": FIX, "test_patch": TEST,
        "FAIL_TO_PASS": ["test_price (test_shop.T)"], "PASS_TO_PASS": [], "log_parser": "django", "image": official,
        "environment": { "python": "3.9", "packages": ["six==1.16.0"], "test_command": "python -m unittest -v" },
    });
    let good = record.clone();
    (record["instance_id"], record["base_commit"]) = (json!(format!("{id}-bad")), json!(broken));
    desk.write("tasks.jsonl", &format!("{record}\n{good}\n"));

    let build = format!("images build tasks.jsonl --base {base} --cflags -O0 -j 1 --json");
    let built = json_lines(&swegrade(&build, 1).stdout);
    assert_has(built[0]["error"].as_str().unwrap(), "No matching distribution found for seven");
    let image = built[1]["image"].as_str().unwrap();
    let seen = output(
        "docker",
        &format!("run --rm --network=none {image} bash -c {}", shlex::try_quote(LOOK_AROUND).unwrap()),
    );
    assert_eq!(
        seen,
        format!("/opt/miniconda3/envs/testbed/bin/python Python 3.9.20 -O0 SWE-bench price1 {commit} v1.2.0\n0")
    );
    swegrade(&format!("run tasks.jsonl -i {id} --gold --backend oci --run-id r --offline"), 0);
    assert_eq!(verdicts(&desk.results("r")), ["resolved true"]);

    // The official name is never taken from another image, and building again makes nothing new.
    let id_of = |name: &str| output("docker", &format!("image inspect --format {{{{.Id}}}} {name}"));
    let (again, before) = (format!("{build} -i {id} --official-names --offline"), id_of(image));
    output("docker", &format!("tag {base} {official}"));
    assert_has(&swegrade(&again, 1).stderr, "has another image named");
    output("docker", &format!("rmi {official}"));
    swegrade(&again, 0);
    assert_eq!(id_of(&official), before);

    derive(image, "true", &derived);
    let listed = || {
        Vec::from_iter(
            json_lines(&swegrade("images list --json", 0).stdout).into_iter().filter(|it| it["instance_id"] == id),
        )
    };
    assert_eq!(Vec::from_iter(listed().iter().map(|it| &it["tags"])), [&json!([official, image])]);
    let removed = json_lines(&swegrade(&format!("images prune -i {id} --json"), 0).stdout);
    assert_eq!(Vec::from_iter(removed.iter().map(|it| &it["kind"])), ["task", "environment", "conda", "system"]);
    assert!(listed().is_empty());
    // This fails unless the user's own images are still there.
    output("docker", &format!("rmi {derived} {base}"));
}

#[test]
fn a_missing_base_is_named() {
    let Some(_) = containers::toy_image() else { return };
    let ran = finish(&mut Desk::new().with_engine("images build sample --base localhost/no-such-base --offline"), 1);
    assert_has(&ran.stderr, "the image localhost/no-such-base");
}
