//! Function addresses to metadata.
