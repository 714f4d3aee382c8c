//! How a checker or a simulator takes over a platform's operations.
//!
//! The operations are grouped in *jobs*, a trait each, whose defaults are the hardware's. A
//! platform has every job, and passes each call on to its [`Platform::machine`](super::Platform).
//! All of that inlines to the bare instruction.

use super::{Atomics, Locks, Observer, Sequences, Sleep};

/// A type that does every job. It is not itself a platform.
///
/// The platform that names it vouches for these conditions:
/// - Each atomic operation and barrier acts on the real memory, and orders at least as strongly as
///   it is asked to.
/// - Each kind of lock has one holder at a time, who sees all that the last one did. So replace
///   its three calls together or not at all.
/// - Its sequences and its restart barrier do all that `Sequences` says.
/// - No call unwinds, unless the state that it was working on is never used again.
pub trait Machine: Atomics + Locks + Sleep + Sequences + Observer {}

impl<M: Atomics + Locks + Sleep + Sequences + Observer> Machine for M {}

/// The real machine. It has the defaults, and the system's threads and `Sequences`.
pub(super) struct Hardware;

impl Atomics for Hardware {}
impl Locks for Hardware {
    #[cfg(feature = "alloc")]
    #[inline(always)]
    fn thread() -> usize {
        super::thread::current()
    }
}
impl Sleep for Hardware {}
impl Observer for Hardware {}

/// Declares a job's trait, and implements it for every platform by calling that platform's
/// machine. One list gives both, so no operation can bypass a checker.
macro_rules! job {
    (
        $(#[$doc:meta])*
        pub trait $job:ident $(: $base:ident)? {$(
            $(#[$attribute:meta])*
            fn $name:ident $(<$generic:ident: $bound:ident>)? ($($argument:ident: $type:ty),* $(,)?)
                $(-> $output:ty)? $default:block
        )*}
    ) => {
        $(#[$doc])*
        pub trait $job $(: $base)? {$(
            $(#[$attribute])*
            #[inline(always)]
            fn $name $(<$generic: $bound>)? ($($argument: $type),*) $(-> $output)? $default
        )*}

        impl<P: super::Platform + ?Sized> $job for P {$(
            $(#[$attribute])*
            #[inline(always)]
            #[track_caller]
            fn $name $(<$generic: $bound>)? ($($argument: $type),*) $(-> $output)? {
                // The machine's type has no name here, until a value of it is passed on.
                #[inline(always)]
                #[track_caller]
                fn on<M: $job $(, $generic: $bound)?>(_: M, $($argument: $type),*) $(-> $output)? {
                    M::$name($($argument),*)
                }
                on(P::machine(), $($argument),*)
            }
        )*}
    };
}

pub(super) use job;
