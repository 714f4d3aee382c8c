//! Per-CPU buffers of fixed-size records.
