//! Slots for executing instructions out of line.
