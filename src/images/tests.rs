//! The recipe, as far as it can be checked without an engine.
