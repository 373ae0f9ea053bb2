//! What any program needs: errors, text, hashes, limits, progress and parallel work.

pub mod decode;
pub mod document;
mod error;
pub mod hash;
pub mod limits;
pub mod parallel;
pub mod progress;
pub mod python_source;
pub mod recent;
pub mod retry;
pub mod text;

pub use self::error::{Context, Error, Result};
pub use self::parallel::{blocking, locked};
