//! A stack of indices, chained through their links. Its head's count of pops guards against ABA.

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::reserve::Owner;
use super::tagged::Tagged;
use crate::platform::{Platform, Word, cold_path};

/// One index's word. On a stack, it has the depth from here down, above the next index down.
///
/// A stalled pop may read a link whose index has left the stack. Its compare-and-swap then fails,
/// and whatever it read names an index that has a link.
#[repr(transparent)]
pub(crate) struct Link<P>(Word<P>);

impl<P: Platform> Link<P> {
    const DEPTH_SHIFT: u32 = 32;

    pub(crate) const fn new() -> Self {
        Self(Word::new(0))
    }

    /// The link of an index at this depth, with `index - 1` below it unless it is the bottom.
    pub(super) const fn in_order(index: usize, depth: usize) -> Self {
        let below = match depth {
            1 => Tagged(0),
            _ => Tagged(0).naming(index - 1),
        };
        Self(Word::new((depth as u64) << Self::DEPTH_SHIFT | below.0))
    }

    /// Keeps the token of a [parked](super::Loan::park) loan of this index.
    #[inline]
    pub(crate) fn keep(&self, token: u64) {
        self.0.store(token, Relaxed);
    }

    #[inline]
    pub(crate) fn kept(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// The depth, and the next index down.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(&self) -> (u64, Tagged) {
        let link = self.0.load(Relaxed);
        (link >> Self::DEPTH_SHIFT, Tagged(u64::from(link as u32)))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn write(&self, depth: u64, below: Tagged) {
        self.0.store(depth << Self::DEPTH_SHIFT | below.0, Relaxed);
    }
}

/// A structure's links. A thin pointer, since each lease carries one.
pub(crate) struct Links<'a, P>(NonNull<Link<P>>, PhantomData<&'a [Link<P>]>);

impl<P> Clone for Links<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Links<'_, P> {}

impl<'a, P> Links<'a, P> {
    /// # Safety
    ///
    /// `first` starts an array of links that may be shared for `'a`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) unsafe fn new(first: NonNull<Link<P>>) -> Self {
        Self(first, PhantomData)
    }

    /// # Safety
    ///
    /// The array has this index. By (range), it has any that a word or a loan of its shards names.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) unsafe fn of(self, index: usize) -> &'a Link<P> {
        // SAFETY: the index is within the array, which is shared for `'a`.
        unsafe { self.0.add(index).as_ref() }
    }

    /// # Safety
    ///
    /// As for `of`, for the word's index.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn named_by(self, word: Tagged) -> &'a Link<P> {
        const { assert!(Tagged::bare(1).0 == size_of::<Link<P>>() as u64) };
        // SAFETY: the index is within the array, and a bare word is its offset there.
        unsafe { self.0.byte_add(word.stripped().0 as usize).as_ref() }
    }
}

/// Invariant: each method is given the owner and the links of the head's own shard.
#[repr(transparent)]
pub(super) struct Head<P>(pub(super) Word<P>);

impl<P: Platform> Head<P> {
    pub(super) const fn new(value: Tagged) -> Self {
        Self(Word::new(value.0))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn read(&self) -> Tagged {
        // ORDER top: acquires `push`, for the links below the head and for their objects.
        Tagged(self.0.load(Acquire))
    }

    /// Pops up to `most` indices, if the head still holds `head`, which is free and not marked.
    /// `settle` may reserve the new head.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn pop<'a>(
        &self,
        head: Tagged,
        most: usize,
        (owner, links): (Owner, Links<'a, P>),
        settle: impl FnOnce(Tagged) -> Tagged,
    ) -> Option<Run<'a, P>> {
        // SAFETY: a head or a link gave each of these indices (range).
        let read = |word: Tagged| unsafe { links.named_by(word) }.read();
        let ((depth, mut below), mut len) = (read(head), 1);
        while len < most && below.is_free() {
            (below, len) = (read(below).1, len + 1);
        }
        let mut rest = head.bumped_by(len).with_top(below);
        if !(P::reserves() && head.is_reserved()) {
            cold_path(); // As in `replace`.
            rest = settle(rest);
        }
        // ORDER pop: releases for `second-pass`, as `claim` does.
        if !self.0.replace(owner, head, rest, Release) {
            cold_path();
            P::reached("shards: pop lost");
            return None;
        }
        P::reached(if head.is_reserved() {
            "shards: reserved pop"
        } else {
            "shards: pop"
        });
        Some(Run {
            top: head.index(),
            len,
            depth,
            links,
        })
    }

    /// One try at pushing these indices, in order.
    ///
    /// # Safety
    ///
    /// The caller holds them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn push(
        &self,
        indices: &[u32],
        (owner, links): (Owner, Links<'_, P>),
    ) -> bool {
        let head = self.read();
        if P::reserves() && head.is_marked() {
            return false;
        }
        let (mut depth, mut top) = (Self::link(head, links).0, head.top());
        for &index in indices {
            depth += 1;
            // SAFETY: an index that is held has a link (range).
            unsafe { links.of(index as usize) }.write(depth, top);
            top = Tagged(0).naming(index as usize);
        }
        // ORDER push: releases the links and the objects, for `top`.
        if !self.0.replace(owner, head, head.with_top(top), Release) {
            cold_path();
            P::reached("shards: push lost");
            return false;
        }
        if head.is_reserved() {
            P::reached("shards: reserved push");
        }
        true
    }

    /// Right while the head stays as it is.
    pub(super) fn depth(&self, links: Links<'_, P>) -> usize {
        match Self::link(self.read(), links) {
            (_, below) if below.is_marked() => 0, // The top has left, and been parked.
            (depth, _) => depth as usize,
        }
    }

    /// What the top's link holds, or zeroes if there is no top.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn link(head: Tagged, links: Links<'_, P>) -> (u64, Tagged) {
        match head.is_free() {
            // SAFETY: a head gave the index (range).
            true => unsafe { links.named_by(head) }.read(),
            false => (0, Tagged(0)),
        }
    }
}

/// The indices that one pop took, from the top down. It holds those that it has yet to give.
pub(super) struct Run<'a, P> {
    pub(super) top: usize,
    pub(super) len: usize,
    /// The stack's, before the pop.
    pub(super) depth: u64,
    links: Links<'a, P>,
}

impl<P: Platform> Iterator for Run<'_, P> {
    type Item = usize;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next(&mut self) -> Option<usize> {
        let index = self.top;
        self.len = self.len.checked_sub(1)?;
        if self.len > 0 {
            // SAFETY: the run holds this index, so it has a link (range).
            self.top = unsafe { self.links.of(index) }.read().1.index();
        }
        Some(index)
    }
}
