//! The two implementations behind one interface, for the native tests and the models alike.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::ptr::NonNull;

use kslots::function_table::{self as rust, Builder, Handlers, Value, WriteError};
use kslots::platform::Platform;
use kslots_c::function_table as c;
pub use kslots_c::function_table::{Event, Listener};

use crate::placed::Placed;

/// A refusal, as the C's `errno`.
pub type Outcome<T = ()> = Result<T, i32>;

pub trait Map: Sized + 'static {
    fn new(seed: u64) -> Self;
    fn insert(&self, entries: &[(usize, u64)]) -> Outcome;
    fn replace(&self, entries: &[(usize, u64)]) -> Outcome;
    fn remove(&self, addresses: &[usize]) -> Outcome;
    fn get(&self, index: Option<u32>, address: usize) -> Option<u64>;
    fn index_of(&self, address: usize) -> Option<u32>;
    fn entries(&self) -> Vec<(usize, u64)>;
    fn count(&self) -> usize;
    fn synchronize(&self);
}

/// A dispatcher with one calling thread. Its links must be dropped before it.
pub trait Links: Sized + 'static {
    type Link;

    fn new() -> Self;
    fn attach(
        &self,
        entry_only: bool,
        listener: Listener,
        targets: &[(usize, u64)],
    ) -> Outcome<Self::Link>;
    fn call(&self, index: Option<u32>, address: usize, function: impl FnMut() -> u64) -> u64;
    fn index_of(&self, address: usize) -> Option<u32>;
    fn reap(&self) -> usize;
    fn missed(&self) -> u64;
}

fn errno(error: WriteError) -> i32 {
    match error {
        WriteError::NullAddress => libc::EINVAL,
        WriteError::Duplicate(_) => libc::ENOTUNIQ,
        WriteError::Present(_) => libc::EEXIST,
        WriteError::Absent(_) => libc::ENOENT,
        WriteError::TooManyLinks(_) => libc::EMLINK,
        WriteError::OutOfMemory => libc::ENOMEM,
        _ => libc::E2BIG,
    }
}

/// A box in the platform's memory, so that the checker sees a read of it race, or follow its free.
pub struct Tracked<P: Platform>(NonNull<u64>, PhantomData<P>);

impl<P: Platform> Tracked<P> {
    pub fn new(value: u64) -> Outcome<Self> {
        // SAFETY: the size is not zero, and the place is fresh.
        unsafe {
            let place = P::allocate(Layout::new::<u64>()).ok_or(libc::ENOMEM)?;
            P::writing(place.as_ptr(), size_of::<u64>());
            place.cast().write(value);
            Ok(Self(place.cast(), PhantomData))
        }
    }

    fn all(entries: &[(usize, u64)]) -> Outcome<Vec<(usize, Self)>> {
        let boxed = |&(address, value)| Ok((address, Self::new(value)?));
        entries.iter().map(boxed).collect()
    }
}

// SAFETY: nothing writes the box after `new`.
unsafe impl<P: Platform> Value for Tracked<P> {
    type Ref<'a> = u64;

    fn into_word(self) -> *mut () {
        std::mem::ManuallyDrop::new(self).0.as_ptr().cast()
    }

    unsafe fn from_word(word: *mut ()) -> Self {
        Self(NonNull::new(word.cast()).unwrap(), PhantomData)
    }

    unsafe fn peek<'a>(word: *mut ()) -> Self::Ref<'a>
    where
        Self: 'a,
    {
        P::reading(word.cast(), size_of::<u64>());
        // SAFETY: `into_word` made the word point to a `u64`, which is not yet freed.
        unsafe { word.cast::<u64>().read() }
    }
}

impl<P: Platform> Drop for Tracked<P> {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it so.
        unsafe { P::deallocate(self.0.cast(), Layout::new::<u64>()) }
    }
}

/// With `REGISTERED`, only one thread may look up.
pub struct RustMap<P: Platform, const REGISTERED: bool> {
    reader: Option<rust::Reader<'static, Tracked<P>, P>>,
    table: Placed<rust::FunctionTable<Tracked<P>, P>, P>,
}

impl<P: Platform, const REGISTERED: bool> RustMap<P, REGISTERED> {
    pub fn pin(&self) -> rust::Guard<'_, Tracked<P>, P> {
        self.reader
            .as_ref()
            .map_or_else(|| self.table.get().pin(), rust::Reader::pin)
    }
}

impl<P: Platform, const REGISTERED: bool> Map for RustMap<P, REGISTERED> {
    fn new(seed: u64) -> Self {
        let table = Placed::new(Builder::new().platform().seed(seed).build().unwrap());
        let reader = REGISTERED.then(|| table.get().reader().unwrap());
        Self { reader, table }
    }

    fn insert(&self, entries: &[(usize, u64)]) -> Outcome {
        self.table
            .get()
            .insert_batch(Tracked::all(entries)?)
            .map_err(errno)
    }

    fn replace(&self, entries: &[(usize, u64)]) -> Outcome {
        self.table
            .get()
            .replace_batch(Tracked::all(entries)?)
            .map_err(errno)
    }

    fn remove(&self, addresses: &[usize]) -> Outcome {
        self.table.get().remove_batch(addresses).map_err(errno)
    }

    fn get(&self, index: Option<u32>, address: usize) -> Option<u64> {
        match index {
            Some(index) => self.pin().get_by_index(index, address),
            None => self.pin().get(address),
        }
    }

    fn index_of(&self, address: usize) -> Option<u32> {
        self.pin().index_of(address)
    }

    fn entries(&self) -> Vec<(usize, u64)> {
        self.pin().iter().collect()
    }

    fn count(&self) -> usize {
        self.table.get().len()
    }

    fn synchronize(&self) {
        self.table.get().synchronize();
    }
}

pub struct RustLinks<P: Platform> {
    caller: rust::Caller<'static, (), P>,
    dispatcher: Placed<rust::Dispatcher<(), P>, P>,
}

impl<P: Platform> Links for RustLinks<P> {
    type Link = rust::Link<'static, (), P>;

    fn new() -> Self {
        let dispatcher = Placed::new(
            Builder::new()
                .platform()
                .seed(0)
                .build_dispatcher()
                .unwrap(),
        );
        Self {
            caller: dispatcher.get().caller().unwrap(),
            dispatcher,
        }
    }

    fn attach(
        &self,
        entry_only: bool,
        listener: Listener,
        targets: &[(usize, u64)],
    ) -> Outcome<Self::Link> {
        let mut handlers = Handlers::new(listener)
            .on_entry(|tell, hit| _ = tell(Event::Entry, hit.address, hit.cookie, 0));
        if !entry_only {
            handlers = handlers
                .on_modify_return(|tell, hit| {
                    Some(tell(Event::ModifyReturn, hit.address, hit.cookie, 0))
                        .filter(|&result| result != 0)
                })
                .on_exit(|tell, hit, result| {
                    _ = tell(Event::Exit, hit.address, hit.cookie, result)
                });
        }
        self.dispatcher
            .get()
            .attach(handlers, targets)
            .map_err(errno)
    }

    fn call(&self, index: Option<u32>, address: usize, function: impl FnMut() -> u64) -> u64 {
        match index {
            Some(index) => self.caller.call_by_index(index, address, &(), function),
            None => self.caller.call(address, &(), function),
        }
    }

    fn index_of(&self, address: usize) -> Option<u32> {
        self.dispatcher.get().index_of(address)
    }

    fn reap(&self) -> usize {
        self.dispatcher.get().reap()
    }

    fn missed(&self) -> u64 {
        self.caller.missed()
    }
}

/// A build of the C.
pub trait Build: 'static {
    fn api() -> &'static c::Api;
}

pub struct CMap<B>(c::Table, PhantomData<B>);

impl<B: Build> Map for CMap<B> {
    fn new(seed: u64) -> Self {
        Self(c::Table::new(B::api(), seed).unwrap(), PhantomData)
    }

    fn insert(&self, entries: &[(usize, u64)]) -> Outcome {
        self.0.put(entries, false)
    }

    fn replace(&self, entries: &[(usize, u64)]) -> Outcome {
        self.0.put(entries, true)
    }

    fn remove(&self, addresses: &[usize]) -> Outcome {
        self.0.remove(addresses)
    }

    fn get(&self, index: Option<u32>, address: usize) -> Option<u64> {
        self.0.get(index, address).map(|(_, value)| value)
    }

    fn index_of(&self, address: usize) -> Option<u32> {
        self.0.get(None, address).map(|(index, _)| index)
    }

    fn entries(&self) -> Vec<(usize, u64)> {
        self.0.entries()
    }

    fn count(&self) -> usize {
        self.0.count()
    }

    fn synchronize(&self) {
        self.0.synchronize();
    }
}

pub struct CLinks<B>(
    Placed<c::Dispatcher, kslots::platform::Native>,
    PhantomData<B>,
);

impl<B: Build> Links for CLinks<B> {
    type Link = c::Link<'static>;

    fn new() -> Self {
        Self(
            Placed::new(c::Dispatcher::new(B::api(), 0).unwrap()),
            PhantomData,
        )
    }

    fn attach(
        &self,
        entry_only: bool,
        listener: Listener,
        targets: &[(usize, u64)],
    ) -> Outcome<Self::Link> {
        self.0.get().attach(entry_only, listener, targets)
    }

    fn call(&self, index: Option<u32>, address: usize, mut function: impl FnMut() -> u64) -> u64 {
        self.0.get().call(index, address, &mut function)
    }

    fn index_of(&self, address: usize) -> Option<u32> {
        self.0.get().index_of(address)
    }

    fn reap(&self) -> usize {
        self.0.get().reap()
    }

    fn missed(&self) -> u64 {
        self.0.get().missed()
    }
}
