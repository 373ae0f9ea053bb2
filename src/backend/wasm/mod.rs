//! The wasm backend: CPython under wasmtime, on a deterministic kernel.
