//! Scheduling, routing and the journal.
