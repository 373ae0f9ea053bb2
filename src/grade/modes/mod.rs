//! Running a task's tests otherwise than the official harness does: fewer of them, or with checks inside.

pub mod fast;
pub mod instrument;
pub mod strict;
