//! A C list of test objects, inline or caller-owned, that records what its callbacks see.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::iter;
use std::mem::offset_of;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::Mutex;

use kslots_c::freelist_raw::*;
use kslots_c::script;
use kslots_support::custody::Custody;

#[repr(C)]
pub struct Object {
    id: u32,
    node: Node,
    custody: Custody,
}

// SAFETY: only the header's calls touch the node.
unsafe impl Sync for Object {}

impl Object {
    /// Its node holds junk, since a node needs no initialization.
    pub fn new(id: u32) -> Self {
        Self {
            id,
            node: Node(UnsafeCell::new(u64::MAX)),
            custody: Custody::default(),
        }
    }

    pub fn handle(&self) -> Handle {
        Handle(NonNull::from(self))
    }
}

/// An object's address. Tests use one only while the object lives.
#[derive(Clone, Copy, Debug)]
pub struct Handle(NonNull<Object>);

// SAFETY: `Object` is `Sync`.
unsafe impl Send for Handle {}

impl Handle {
    fn of(node: *mut Node) -> Option<Self> {
        NonNull::new(node)
            .and_then(|_| NonNull::new(node.wrapping_byte_sub(offset_of!(Object, node)).cast()))
            .map(Self)
    }

    pub fn node(self) -> *mut Node {
        self.0
            .as_ptr()
            .wrapping_byte_add(offset_of!(Object, node))
            .cast()
    }

    pub fn id(self) -> u32 {
        // SAFETY: the object lives, and its id is constant.
        unsafe { (*self.0.as_ptr()).id }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Inline,
    CallerOwned,
}

pub const KINDS: [Kind; 2] = [Kind::Inline, Kind::CallerOwned];

/// The context of the callbacks.
#[derive(Default)]
pub struct Log {
    /// The object whose `init` fails with `EIO`.
    pub fails_at: Option<u32>,
    pub released: Mutex<Vec<u32>>,
}

impl Log {
    pub fn context(&self) -> *mut c_void {
        ptr::from_ref(self).cast_mut().cast()
    }

    pub fn released(&self) -> Vec<u32> {
        self.released.lock().unwrap().clone()
    }

    /// Describes inline `Object`s whose callbacks report here.
    pub fn objects(&self) -> Objects {
        Objects {
            size: size_of::<Object>(),
            align: align_of::<Object>(),
            node_offset: offset_of!(Object, node),
            init: Some(init),
            release: Some(release),
            context: self.context(),
        }
    }
}

unsafe extern "C" fn init(node: *mut Node, index: u32, log: *mut c_void) -> c_int {
    // SAFETY: the context is a `Log`, and the node is in a zeroed `Object` that nobody else has.
    unsafe {
        (*Handle::of(node).unwrap().0.as_ptr()).id = index;
        if (*log.cast::<Log>()).fails_at == Some(index) {
            -libc::EIO
        } else {
            0
        }
    }
}

/// # Safety
///
/// The node is an `Object`'s, and the context is a `Log`.
pub unsafe extern "C" fn release(node: *mut Node, log: *mut c_void) {
    // SAFETY: the caller passes a `Log` as the context.
    let log = unsafe { &*log.cast::<Log>() };
    log.released
        .lock()
        .unwrap()
        .push(Handle::of(node).unwrap().id());
}

/// Dropping it destroys the list if all is back, and otherwise leaks it.
pub struct Pool {
    pub list: Box<List>,
    pub log: Log,
    capacity: u32,
    owned: Vec<Object>,
}

impl Pool {
    /// A full list of objects numbered from 0.
    pub fn new(kind: Kind, cpus: u32, capacity: u32) -> Self {
        if kind == Kind::CallerOwned {
            let pool = Self::empty(cpus, capacity);
            (0..capacity).for_each(|id| pool.add(id).unwrap());
            return pool;
        }
        let (list, log) = (List::uninit(), Log::default());
        script::set_cpus(Some(cpus));
        // SAFETY: the descriptor is true of `Object`.
        status(unsafe { raw_freelist_init_inline(&*list, capacity, &log.objects(), true) })
            .unwrap();
        Self {
            list,
            log,
            capacity,
            owned: Vec::new(),
        }
    }

    /// An empty list, with twice the objects that it has room for waiting to be added.
    pub fn empty(cpus: u32, capacity: u32) -> Self {
        let list = List::uninit();
        script::set_cpus(Some(cpus));
        // SAFETY: the list is ours.
        assert_eq!(unsafe { raw_freelist_init(&*list, capacity, true) }, 0);
        Self {
            list,
            log: Log::default(),
            capacity,
            owned: (0..2 * capacity).map(Object::new).collect(),
        }
    }

    /// Adds a waiting object, which is not in the list yet.
    pub fn add(&self, id: u32) -> Result<(), c_int> {
        // SAFETY: the object is in no list, and lives as long as this one.
        status(unsafe {
            raw_freelist_try_add(&*self.list, self.owned[id as usize].handle().node())
        })
    }

    pub fn get(&self) -> Option<Handle> {
        // SAFETY: the list is initialized, and no test gets once teardown has begun.
        Handle::of(unsafe { raw_freelist_get(&*self.list) })
    }

    pub fn lease(&self) -> Option<Lease<'_>> {
        self.get().map(|object| Lease(self, object))
    }

    pub fn put(&self, object: Handle) -> Result<(), c_int> {
        // SAFETY: the object lives, and no test races a wrong put.
        status(unsafe { raw_freelist_put(&*self.list, object.node()) })
    }

    /// The free objects and the misses.
    pub fn counts(&self) -> (usize, u64) {
        // SAFETY: as for `get`.
        unsafe {
            (
                raw_freelist_free_estimate(&*self.list) as usize,
                raw_freelist_misses(&*self.list),
            )
        }
    }

    /// Borrows all that is free, sorted by number.
    pub fn drain(&self) -> Vec<Handle> {
        let mut all = Vec::from_iter(iter::from_fn(|| self.get()).take(self.capacity as usize + 1));
        all.sort_by_key(|object| object.id());
        all
    }

    pub fn put_all(&self, objects: impl IntoIterator<Item = Handle>) {
        objects
            .into_iter()
            .for_each(|object| self.put(object).unwrap());
    }

    /// Checks that each object is free, once.
    #[track_caller]
    pub fn assert_whole(&self) {
        assert_eq!(self.counts().0, self.capacity as usize);
        let all = self.drain();
        assert!(all.iter().map(|object| object.id()).eq(0..self.capacity));
        self.put_all(all);
    }

    pub fn try_destroy(&self) -> bool {
        // SAFETY: the list is initialized or destroyed, and holds `Object`s.
        unsafe { raw_freelist_try_destroy(&*self.list, Some(release), self.log.context()) }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.try_destroy();
        }
    }
}

/// An object that is put back on drop.
pub struct Lease<'a>(&'a Pool, Handle);

impl Deref for Lease<'_> {
    type Target = Custody;

    fn deref(&self) -> &Custody {
        // SAFETY: the object lives while it is out.
        unsafe { &(*self.1.0.as_ptr()).custody }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let result = self.0.put(self.1);
        assert!(
            result.is_ok() || std::thread::panicking(),
            "a correct put gave {result:?}"
        );
    }
}

/// The positive `errno`, if the call failed.
pub fn status(code: c_int) -> Result<(), c_int> {
    if code == 0 { Ok(()) } else { Err(-code) }
}
