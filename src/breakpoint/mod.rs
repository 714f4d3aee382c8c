//! Admission of hardware breakpoints.
