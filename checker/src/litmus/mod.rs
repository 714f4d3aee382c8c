//! Litmus tests in Linux's C format, answered as herd7 answers them. No compiler is needed.
//!
//! ```
//! use kslots_check::litmus::Test;
//!
//! let test: Test = "C store-buffering
//!     {}
//!     P0(int *x, int *y) { WRITE_ONCE(*x, 1); int r0 = READ_ONCE(*y); }
//!     P1(int *x, int *y) { WRITE_ONCE(*y, 1); int r0 = READ_ONCE(*x); }
//!     exists (0:r0=0 /\\ 1:r0=0)"
//!     .parse()?;
//! let outcome = test.run(1000)?.to_string();
//! assert!(outcome.contains("Observation store-buffering Sometimes 1 3"));
//! # Ok::<(), kslots_check::litmus::Error>(())
//! ```

mod compiler;
mod condition;
mod error;
mod flags;
mod guesses;
mod interpreter;
mod lexer;
mod outcome;
mod parser;
mod primitives;
mod program;
mod search;
mod survey;
mod value;

pub use self::error::Error;
pub use self::outcome::Outcome;
pub use self::parser::Test;
