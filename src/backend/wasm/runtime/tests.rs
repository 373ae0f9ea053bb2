//! These build each runtime into the shared cache if it is not there yet.

use super::*;
use crate::dev::shared_store;
use crate::tree::Tree;

#[test]
fn the_runtimes_build() {
    let store = shared_store();
    for python in RUNTIMES.map(|(python, _)| python) {
        let runtime = ensure(&store, python).unwrap();
        assert!(is_built(&store, python));
        assert!(fs_err::read(runtime.wasm).unwrap().starts_with(b"\0asm"));
        let root = Tree::open(runtime.root).unwrap();
        let has =
            |path: &str| root.get(format!("opt/miniconda3/envs/testbed/lib/python{python}/{path}")).unwrap().is_some();
        assert!(has("os.py") && !has("test/test_os.py"));
    }
}
