//! Predictions files, and taking a diff out of a reply.
