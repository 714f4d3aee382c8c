//! Kernel-style C under the checker.
//!
//! The C is built unchanged, as a shared library, against stand-ins for `<linux/...>` whose macros
//! call the checker. On the way, the checker instruments clang's output, and so sees each plain
//! access and what each value depends on. This needs Linux, and clang 14 or later: on the `PATH`,
//! or named in `$CLANG`.

mod build;
mod compiler;
mod declarations;
mod diagnose;
mod hooks;
mod instrument;
mod linux;
#[cfg(test)]
mod tests;
mod variables;

use std::ffi::OsString;
use std::path::PathBuf;

use crate::data::{Failure, FailureKind};
use crate::rust::model::Model;

/// A C file, and how to compile it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Source {
    file: PathBuf,
    flags: Vec<OsString>,
    linux: Option<PathBuf>,
    waived: Vec<String>,
}

impl Source {
    /// The file at this path.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self {
            file: file.into(),
            flags: Vec::new(),
            linux: None,
            waived: Vec::new(),
        }
    }

    /// Searches this directory for headers, after the stand-ins.
    pub fn include(mut self, directory: impl Into<PathBuf>) -> Self {
        self.flags.extend(["-I".into(), directory.into().into()]);
        self
    }

    /// Uses the headers of the Linux source in this directory instead of the stand-ins, and lets the
    /// file include Linux's own, as in `#include "lib/llist.c"`.
    pub fn linux(mut self, tree: impl Into<PathBuf>) -> Self {
        self.linux = Some(tree.into());
        self
    }

    /// Defines a macro, given as `NAME` or `NAME=VALUE`.
    pub fn define(mut self, definition: impl Into<OsString>) -> Self {
        self.flags.extend(["-D".into(), definition.into()]);
        self
    }

    /// Goes on past the data races of this function or `FILE:LINE`, or on this variable or field.
    pub fn waive(mut self, name: impl Into<String>) -> Self {
        self.waived.push(name.into());
        self
    }

    fn failure(&self, message: String) -> Failure {
        Failure::new(
            &self.file.display().to_string(),
            FailureKind::Build,
            message,
        )
    }

    /// Builds the file, and returns its exported constant `name`, for Rust models to call into.
    ///
    /// A model that calls it is checked under the kernel's memory model. The library is never
    /// unloaded.
    ///
    /// # Errors
    ///
    /// If it does not build, or has no such symbol.
    ///
    /// # Safety
    ///
    /// The symbol is a `T`, whose functions are `extern "C-unwind"`. The C has no mutable globals.
    /// While the threads of such a model run, memory that several of them use keeps its type.
    pub unsafe fn export<T>(&self, name: &str) -> Result<&'static T, Failure> {
        let library = build::build(self).map_err(|message| self.failure(message))?;
        let address = library
            .symbol::<T>(name)
            .map_err(|message| self.failure(message))?;
        // SAFETY: the caller's promise, and the library stays loaded.
        Ok(unsafe { &*address })
    }

    /// Builds the file, and returns the model that it declares with `<kslots/check.h>`.
    ///
    /// Its globals are checked for races, and reset for each execution.
    ///
    /// # Errors
    ///
    /// If it does not build, or its declarations are wrong.
    ///
    /// # Safety
    ///
    /// Checking the model runs the C in this process. Its own accesses are checked, but not those of
    /// any library function that it calls.
    pub unsafe fn model(&self) -> Result<Model<()>, Failure> {
        let name = self.file.display().to_string();
        build::build(self)
            .and_then(|library| declarations::model(name, library, &self.waived))
            .map_err(|message| self.failure(message))
    }
}
