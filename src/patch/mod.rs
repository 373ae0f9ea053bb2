//! Parsing diffs and applying them to a tree as the official harness does.
