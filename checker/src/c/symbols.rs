//! Names and source lines for addresses in loaded C, and the globals of a C model.

use std::ops::Range;
use std::os::fd::AsRawFd;
use std::process::Command;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::binutils;
use super::build::Library;
use crate::data::{Site, program};

/// `struct shim_layout` in runtime.c.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Layout {
    base: usize,
    end: usize,
    data: [usize; 2],
    per_cpu: [usize; 2],
    pub(super) declarations: [usize; 2],
}

impl Library {
    pub(super) fn layout(&self) -> Result<Layout, String> {
        let function = self.symbol::<()>("shim_layout")?;
        // SAFETY: runtime.c defines it with this signature.
        Ok(unsafe {
            std::mem::transmute::<*mut (), extern "C" fn() -> Layout>(function)
        }())
    }

    /// The output of one of binutils' tools. Without them, failures have fewer names.
    fn inspect(&self, tool: &str, before: &[&str], after: &[&str]) -> String {
        let path = format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd());
        let output = Command::new(tool)
            .args(before)
            .arg(path)
            .args(after)
            .output();
        output
            .map(|output| String::from_utf8_lossy(&output.stdout).into())
            .unwrap_or_default()
    }
}

struct Loaded {
    library: &'static Library,
    addresses: Range<usize>,
    lines: FxHashMap<usize, Option<(String, u32)>>,
}

static LOADED: Mutex<Vec<Loaded>> = Mutex::new(Vec::new());

pub(super) fn register(library: &'static Library) -> Result<(), String> {
    Site::look_up_with(source_line);
    let Layout { base, end, .. } = library.layout()?;
    let loaded = Loaded {
        library,
        addresses: base..end,
        lines: FxHashMap::default(),
    };
    LOADED
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .push(loaded);
    Ok(())
}

/// The file and line of the call that returns to `address`.
fn source_line(address: usize) -> Option<(String, u32)> {
    let mut all = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    let Loaded {
        library,
        addresses,
        lines,
    } = all
        .iter_mut()
        .find(|loaded| loaded.addresses.contains(&address))?;
    let look_up = || {
        let answer = library.inspect(
            "addr2line",
            &["-e"],
            &[&format!("{:x}", address - 1 - addresses.start)],
        );
        binutils::file_and_line(&answer)
    };
    lines.entry(address).or_insert_with(look_up).clone()
}

/// The writable memory of a C model.
pub(crate) struct Globals {
    layout: Layout,
    initial: Vec<u8>,
    /// Each variable's addresses and name.
    symbols: Vec<(Range<usize>, String)>,
}

impl Globals {
    pub(super) fn new(library: &Library) -> Result<Self, String> {
        let layout = library.layout()?;
        let [start, end] = layout.data;
        // SAFETY: runtime.c says that this is the library's writable memory.
        let initial =
            unsafe { std::slice::from_raw_parts(ptr::with_exposed_provenance(start), end - start) };
        let symbols = binutils::variables(&library.inspect("nm", &["-S"], &[]), layout.base);
        Ok(Self {
            layout,
            initial: initial.to_vec(),
            symbols,
        })
    }
}

impl program::Globals for Globals {
    fn addresses(&self) -> Range<usize> {
        self.layout.data[0]..self.layout.data[1]
    }

    fn restore(&self) {
        let start = ptr::with_exposed_provenance_mut::<u8>(self.layout.data[0]);
        // SAFETY: the memory is the library's own, and none of its code is running.
        unsafe { start.copy_from_nonoverlapping(self.initial.as_ptr(), self.initial.len()) }
    }

    fn per_cpu(&self) -> Range<usize> {
        self.layout.per_cpu[0]..self.layout.per_cpu[1]
    }

    fn symbol(&self, address: usize) -> Option<(String, usize)> {
        let (range, name) = self
            .symbols
            .iter()
            .find(|(range, _)| range.contains(&address))?;
        Some((name.clone(), address - range.start))
    }
}
