//! Lock-free, per-CPU data structures for the hot paths of tracing.
