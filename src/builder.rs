//! What the five structures' builders have in common.

/// Defines `Builder<P>`, with a CPU count, a platform, and these further options.
macro_rules! builder {
    ($(#[$doc:meta])* pub struct Builder { $($option:ident: $type:ty = $default:expr,)* }) => {
        $(#[$doc])*
        #[must_use]
        pub struct Builder<P: crate::platform::Platform = crate::platform::Native> {
            $($option: $type,)*
            cpus: Option<usize>,
            platform: core::marker::PhantomData<fn() -> P>,
        }

        impl Builder {
            /// A builder for this machine.
            pub const fn new() -> Self {
                Self {
                    $($option: $default,)*
                    cpus: None,
                    platform: core::marker::PhantomData,
                }
            }
        }

        impl Default for Builder {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<P: crate::platform::Platform> Builder<P> {
            /// Builds for CPUs `0..cpus`, in place of all that the machine can have.
            pub const fn cpus(mut self, cpus: usize) -> Self {
                self.cpus = Some(cpus);
                self
            }

            /// Builds on the platform `Q`.
            pub const fn platform<Q: crate::platform::Platform>(self) -> Builder<Q> {
                Builder {
                    $($option: self.$option,)*
                    cpus: self.cpus,
                    platform: core::marker::PhantomData,
                }
            }

            fn cpu_count(&self) -> Result<usize, crate::Error> {
                // Asked even when the answer is not wanted, because it readies `P::cpu`.
                let possible = P::cpus();
                let cpus = self.cpus.unwrap_or(possible);
                crate::Error::check_range("CPU count", cpus, 1, crate::MAX_CPUS)
            }
        }

        impl<P: crate::platform::Platform> Clone for Builder<P> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<P: crate::platform::Platform> Copy for Builder<P> {}

        impl<P: crate::platform::Platform> core::fmt::Debug for Builder<P> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_struct("Builder")
                    $(.field(stringify!($option), &self.$option))*
                    .field("cpus", &self.cpus)
                    .finish()
            }
        }
    };
}

pub(crate) use builder;
