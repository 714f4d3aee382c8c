//! The two implementations behind one interface, for the native tests and for the models.

use std::ops::Range;
use std::time::Duration;

use kslots::platform::Platform;
use kslots::xol::{AcquireError, Memory, ReleaseError, Slot, Xol};
use kslots_c::xol as c;
use libc::{EALREADY, EBUSY, EINVAL, ETIMEDOUT};

/// Slots that are held by their address. Errors are the C's, as positive numbers.
pub trait Slots<M> {
    type Held;

    fn try_acquire(&self, bytes: &[u8]) -> Result<Self::Held, i32>;
    fn acquire(&self, bytes: &[u8]) -> Result<Self::Held, i32>;
    fn acquire_timeout(&self, bytes: &[u8], ms: u32) -> Result<Self::Held, i32>;
    fn address(held: &Self::Held) -> usize;
    fn release(&self, held: Self::Held);
    fn into_address(held: Self::Held) -> usize;
    /// Nobody else may be using that slot.
    fn release_address(&self, address: usize) -> Result<(), i32>;
    fn invalidate(&self);
    fn free_estimate(&self) -> usize;
    /// Hits, writes, steals and waits.
    fn counts(&self) -> [u64; 4];
    fn memory(&self) -> &M;
}

/// What it lends must be released or forgotten before it moves or is dropped.
pub struct InRust<M, P: Platform>(pub Xol<M, P>);

fn unbound<P: Platform>(
    result: Result<Slot<'_, P>, AcquireError<i32>>,
) -> Result<Slot<'static, P>, i32> {
    match result {
        // SAFETY: `InRust`'s condition.
        Ok(slot) => Ok(unsafe { std::mem::transmute::<Slot<'_, P>, Slot<'static, P>>(slot) }),
        Err(AcquireError::Length { .. }) => Err(EINVAL),
        Err(AcquireError::Full) => Err(EBUSY),
        Err(AcquireError::TimedOut) => Err(ETIMEDOUT),
        Err(AcquireError::Write(errno)) => Err(errno),
        Err(other) => panic!("{other}"),
    }
}

impl<M: Memory<Error = i32>, P: Platform> Slots<M> for InRust<M, P> {
    type Held = Slot<'static, P>;

    fn try_acquire(&self, bytes: &[u8]) -> Result<Self::Held, i32> {
        unbound(self.0.try_acquire(bytes))
    }

    fn acquire(&self, bytes: &[u8]) -> Result<Self::Held, i32> {
        unbound(self.0.acquire(bytes))
    }

    fn acquire_timeout(&self, bytes: &[u8], ms: u32) -> Result<Self::Held, i32> {
        unbound(
            self.0
                .acquire_timeout(bytes, Duration::from_millis(ms.into())),
        )
    }

    fn address(held: &Self::Held) -> usize {
        held.address()
    }

    fn release(&self, held: Self::Held) {
        drop(held);
    }

    fn into_address(held: Self::Held) -> usize {
        held.into_address()
    }

    fn release_address(&self, address: usize) -> Result<(), i32> {
        self.0.release(address).map_err(|error| match error {
            ReleaseError::Foreign => EINVAL,
            ReleaseError::NotHeld => EALREADY,
            other => panic!("{other}"),
        })
    }

    fn invalidate(&self) {
        self.0.invalidate();
    }

    fn free_estimate(&self) -> usize {
        self.0.free_estimate()
    }

    fn counts(&self) -> [u64; 4] {
        let counts = self.0.counts();
        [counts.hits, counts.writes, counts.steals, counts.waits]
    }

    fn memory(&self) -> &M {
        self.0.memory()
    }
}

pub struct Owner<M>(M);

impl<M: Memory<Error = i32>> c::Write for Owner<M> {
    fn write(&self, address: usize, bytes: &[u8]) -> Result<(), i32> {
        self.0.write(address, bytes)
    }
}

/// `WAYS` only names the build of the header.
pub struct InC<M, const WAYS: usize = 8>(c::Xol<Owner<M>>);

impl<M: Memory<Error = i32>, const WAYS: usize> InC<M, WAYS> {
    pub fn new(
        api: &'static c::Api,
        memory: M,
        slot_size: usize,
        reserved: usize,
    ) -> Result<Self, i32> {
        let addresses: Range<usize> = memory.addresses();
        c::Xol::new(
            api,
            Owner(memory),
            addresses,
            slot_size as u32,
            reserved as u32,
        )
        .map(Self)
    }
}

impl<M: Memory<Error = i32>, const WAYS: usize> Slots<M> for InC<M, WAYS> {
    type Held = usize;

    fn try_acquire(&self, bytes: &[u8]) -> Result<usize, i32> {
        self.0.try_acquire(bytes)
    }

    fn acquire(&self, bytes: &[u8]) -> Result<usize, i32> {
        self.0.acquire(bytes)
    }

    fn acquire_timeout(&self, bytes: &[u8], ms: u32) -> Result<usize, i32> {
        self.0.acquire_timeout(bytes, ms)
    }

    fn address(held: &usize) -> usize {
        *held
    }

    fn release(&self, held: usize) {
        self.release_address(held).unwrap();
    }

    fn into_address(held: usize) -> usize {
        held
    }

    fn release_address(&self, address: usize) -> Result<(), i32> {
        // SAFETY: the trait's condition, which every test meets.
        unsafe { self.0.release(address) }
    }

    fn invalidate(&self) {
        self.0.invalidate();
    }

    fn free_estimate(&self) -> usize {
        self.0.free_estimate()
    }

    fn counts(&self) -> [u64; 4] {
        self.0.counts()
    }

    fn memory(&self) -> &M {
        &self.0.owner().0
    }
}
