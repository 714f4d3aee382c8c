//! What the structures tell a checker, beyond their atomic accesses.

use super::machine::job;

job! {
    /// Announcements that do nothing on real hardware.
    pub trait Observer {
        /// Announces a plain read of `len` bytes, for a race detector.
        fn reading(address: *const u8, len: usize) {
            let _ = (address, len);
        }

        /// Announces a plain write of `len` bytes, for a race detector.
        fn writing(address: *const u8, len: usize) {
            let _ = (address, len);
        }

        /// Announces that a slow path was taken, so that a model can require it.
        fn reached(path: &'static str) {
            let _ = path;
        }
    }
}
