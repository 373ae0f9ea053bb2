"""What a guest runs while it builds a project. The host's side is `src/backend/wasm/toolchain`."""
