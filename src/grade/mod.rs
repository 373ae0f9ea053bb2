//! From an answer to its outcome. Nothing here knows a particular family or executor, writes results or prints.

mod attempt;
pub mod baseline;
pub mod blame;
mod job;
mod limit;
mod loaded;
pub mod modes;
mod pipeline;
mod review;
mod router;
mod syntax;
pub mod table;

pub use self::baseline::Baseline;
pub use self::job::{AnswerSource, Job};
pub use self::loaded::{LoadedTask, Route};
pub use self::pipeline::{Graded, Pipeline};
