//! The log parsers and the grading rule.
