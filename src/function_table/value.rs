//! What a table can hold: one word, which lies beside its address.

use alloc::{boxed::Box, sync::Arc};
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, needs_drop};
use core::ptr;

/// A value that fits in a word: an integer, a reference, a [`Box`] or an [`Arc`].
///
/// A lookup then reads no line but its slot's, and a replacement is one store. Box anything larger.
///
/// ```
/// use kslots::FunctionTable;
///
/// let (numbers, names) = (FunctionTable::new()?, FunctionTable::new()?);
/// numbers.insert(0x1000, 7_u32)?;
/// names.insert(0x1000, Box::new(String::from("open")))?;
/// assert_eq!(numbers.pin().get(0x1000), Some(7));
/// assert_eq!(names.pin().get(0x1000).map(String::len), Some(4));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Safety
///
/// A word is shared as a `&Self` would be. Any number of [`Ref`](Self::Ref)s to it may exist at
/// once, so none may be exclusive. If `Self` is `Sync`, many threads and signal handlers may call
/// [`peek`](Self::peek) on it at once. If `Self` is `Send`, any thread may take it back.
#[diagnostic::on_unimplemented(
    message = "a function table cannot hold `{Self}` in one word",
    note = "use `Box<{Self}>` or `Arc<{Self}>`"
)]
pub unsafe trait Value {
    /// What a lookup gives: a copy of an integer, or a reference to what a pointer points to.
    type Ref<'a>
    where
        Self: 'a;

    /// Whether the word owns anything. If not, a table may forget it instead of taking it back, and
    /// so keeps no list of those that were replaced or removed.
    const OWNS: bool = true;

    /// Turns the value into its word.
    fn into_word(self) -> *mut ();

    /// Takes the value back.
    ///
    /// # Safety
    ///
    /// The word came from [`into_word`](Self::into_word), and neither it nor a
    /// [`Ref`](Self::Ref) to it is used again.
    unsafe fn from_word(word: *mut ()) -> Self;

    /// Looks at the value.
    ///
    /// # Safety
    ///
    /// The word came from [`into_word`](Self::into_word), and is not taken back during `'a`.
    unsafe fn peek<'a>(word: *mut ()) -> Self::Ref<'a>
    where
        Self: 'a;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        // SAFETY: a lookup gets a copy.
        unsafe impl Value for $integer {
            type Ref<'a> = Self;

            const OWNS: bool = false;

            #[inline]
            fn into_word(self) -> *mut () {
                ptr::without_provenance_mut(self as usize)
            }

            #[inline]
            unsafe fn from_word(word: *mut ()) -> Self {
                word.addr() as Self
            }

            #[inline]
            unsafe fn peek<'a>(word: *mut ()) -> Self::Ref<'a> where Self: 'a {
                word.addr() as Self
            }
        }
    )*};
}

integers!(u8, u16, u32, usize, i8, i16, i32, isize);
#[cfg(target_pointer_width = "64")]
integers!(u64, i64);

macro_rules! pointers {
    ($($pointer:ty: $into:expr, $from:expr;)*) => {$(
        // SAFETY: the pointer is `Sync` only if `T` is, and a lookup gets a shared reference.
        unsafe impl<T> Value for $pointer {
            type Ref<'a> = &'a T where Self: 'a;

            const OWNS: bool = needs_drop::<Self>();

            fn into_word(self) -> *mut () {
                $into(self) as *mut ()
            }

            unsafe fn from_word(word: *mut ()) -> Self {
                // SAFETY: the word came from `into_word`, and is taken back only this once.
                unsafe { $from(word.cast::<T>()) }
            }

            #[inline]
            unsafe fn peek<'a>(word: *mut ()) -> Self::Ref<'a> where Self: 'a {
                // SAFETY: the word points to a `T`, which the caller keeps alive for `'a`.
                unsafe { &*word.cast() }
            }
        }
    )*};
}

pointers! {
    &T: ptr::from_ref, |raw: *mut T| &*raw;
    Box<T>: Box::into_raw, Box::from_raw;
    Arc<T>: Arc::into_raw, Arc::from_raw;
}

/// A value, owned as its word. Unlike a `Box`, it may move while readers borrow what it points to.
pub(super) struct OwnedWord<V: Value>(*mut (), PhantomData<V>);

impl<V: Value> OwnedWord<V> {
    pub(super) fn new(value: V) -> Self {
        Self(value.into_word(), PhantomData)
    }

    pub(super) fn into_word(self) -> *mut () {
        ManuallyDrop::new(self).0
    }

    /// # Safety
    ///
    /// The word is a `V`'s and has no other owner, and no reader has it when this is dropped.
    pub(super) unsafe fn from_word(word: *mut ()) -> Self {
        Self(word, PhantomData)
    }
}

impl<V: Value> Drop for OwnedWord<V> {
    fn drop(&mut self) {
        // SAFETY: `self` is the word's only owner, and no reader has it any more.
        drop(unsafe { V::from_word(self.0) });
    }
}
