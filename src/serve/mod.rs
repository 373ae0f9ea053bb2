//! Grading for other programs: one form of request and reply, and the ways to carry it.

mod request;
pub mod stdio;
