//! The container backend, over the Docker Engine API.

mod address;
pub mod engine;
mod relay;

pub use self::engine::Engine;
