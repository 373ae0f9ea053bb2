//! This folder is embedded in the binary, which cargo cannot see for itself.

fn main() {
    println!("cargo::rerun-if-changed=runtimes");
}
