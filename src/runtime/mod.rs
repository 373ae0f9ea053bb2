//! Building CPython for the sandbox from pinned sources.
