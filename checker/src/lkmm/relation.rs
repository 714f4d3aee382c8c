//! Sets of events, and relations between them, as bits.

use std::ops::{BitAnd, BitOr, BitOrAssign, Index, IndexMut, Sub};

/// The most events in one execution.
pub(crate) const MAX_EVENTS: usize = 8192;

/// Evaluates `$body` with the constant `$W`, a number of words that has a bit for each event.
macro_rules! with_width {
    ($events:expr, $W:ident => $body:expr) => {
        with_width!(@ $events, $W, $body, 1 2 4 8 16 32 128)
    };
    (@ $events:expr, $W:ident, $body:expr, $($words:literal)*) => {
        match $events {
            $(events if events <= 64 * $words => {
                const $W: usize = $words;
                $body
            })*
            events => unreachable!("{events} events are past the limit"),
        }
    };
}
pub(super) use with_width;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Set<const W: usize>([u64; W]);

impl<const W: usize> Default for Set<W> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<const W: usize> Set<W> {
    pub(super) const EMPTY: Self = Self([0; W]);

    #[inline]
    pub(super) fn of(member: usize) -> Self {
        let mut set = Self::EMPTY;
        set.insert(member);
        set
    }

    #[inline]
    pub(super) fn insert(&mut self, member: usize) {
        self.0[member / 64] |= 1 << (member % 64);
    }

    #[inline]
    pub(super) fn remove(&mut self, member: usize) {
        self.0[member / 64] &= !(1 << (member % 64));
    }

    /// The numbers that are less than `end`.
    #[inline]
    pub(super) fn below(end: usize) -> Self {
        Self(std::array::from_fn(|word| {
            let bits = end.saturating_sub(64 * word).min(64);
            ((1u128 << bits) - 1) as u64
        }))
    }

    #[inline]
    pub(super) fn meets(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    #[inline]
    pub(super) fn contains(&self, member: usize) -> bool {
        self.0[member / 64] >> (member % 64) & 1 != 0
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    /// The set itself if `wanted`, and otherwise the empty one.
    #[inline]
    pub(super) fn when(self, wanted: bool) -> Self {
        if wanted { self } else { Self::EMPTY }
    }

    #[inline]
    pub(super) fn last(&self) -> Option<usize> {
        let word = self.0.iter().rposition(|&word| word != 0)?;
        Some(64 * word + self.0[word].ilog2() as usize)
    }

    #[inline]
    pub(super) fn iter(mut self) -> impl Iterator<Item = usize> {
        let mut word = 0;
        std::iter::from_fn(move || {
            while *self.0.get(word)? == 0 {
                word += 1;
            }
            let bit = self.0[word].trailing_zeros() as usize;
            self.0[word] &= self.0[word] - 1;
            Some(64 * word + bit)
        })
    }

    #[inline]
    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|i| combine(self.0[i], other.0[i])))
    }
}

impl<const W: usize> FromIterator<usize> for Set<W> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> Self {
        let mut set = Self::EMPTY;
        members.into_iter().for_each(|member| set.insert(member));
        set
    }
}

impl<const W: usize> BitOr for Set<W> {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }
}

impl<const W: usize> BitOrAssign for Set<W> {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl<const W: usize> BitAnd for Set<W> {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        self.zip(other, |a, b| a & b)
    }
}

impl<const W: usize> Sub for Set<W> {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }
}

/// For each event, the events that the relation puts *before* it.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Relation<const W: usize>(Vec<Set<W>>);

impl<const W: usize> Relation<W> {
    pub(super) fn empty(len: usize) -> Self {
        Self(vec![Set::EMPTY; len])
    }

    #[inline]
    pub(super) fn from_fn(len: usize, before: impl FnMut(usize) -> Set<W>) -> Self {
        Self((0..len).map(before).collect())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub(super) fn push(&mut self, before: Set<W>) {
        self.0.push(before);
    }

    pub(super) fn reserve(&mut self, more: usize) {
        self.0.reserve(more);
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    /// All that comes before some event of `set`.
    #[inline]
    pub(super) fn before(&self, set: Set<W>) -> Set<W> {
        set.iter().fold(Set::EMPTY, |all, event| all | self[event])
    }

    /// The same for a transitive relation, with `set` itself. It skips what it has covered.
    #[inline]
    pub(super) fn up_to(&self, set: Set<W>) -> Set<W> {
        let mut all = Set::EMPTY;
        while let Some(event) = (set - all).last() {
            all |= self[event] | Set::of(event);
        }
        all
    }

    /// A step of `self`, and then one of `next`.
    #[inline]
    pub(super) fn then(&self, next: &Self) -> Self {
        // Along a thread each row tends to hold the last, so only what is new is looked up.
        let (mut covered, mut image) = (Set::EMPTY, Set::EMPTY);
        Self::from_fn(next.0.len(), |event| {
            let row = next[event];
            if row.is_empty() {
                return row;
            }
            if !(covered - row).is_empty() {
                (covered, image) = (Set::EMPTY, Set::EMPTY);
            }
            image |= self.before(row - covered);
            covered = row;
            image
        })
    }

    /// One or more steps. `None` if they make a cycle.
    pub(super) fn closure(&self) -> Option<Self> {
        let mut closed = Self::empty(self.0.len());
        let (mut entered, mut done) = (Set::<W>::EMPTY, Set::<W>::EMPTY);
        let mut callers = Vec::new();
        for mut event in 0..self.0.len() {
            entered.insert(event);
            loop {
                match (self[event] - closed[event]).last() {
                    Some(earlier) if done.contains(earlier) => {
                        let reach = closed[earlier] | Set::of(earlier);
                        closed[event] |= reach;
                    }
                    Some(earlier) if entered.contains(earlier) => return None,
                    Some(earlier) => {
                        entered.insert(earlier);
                        callers.push(std::mem::replace(&mut event, earlier));
                    }
                    None => {
                        done.insert(event);
                        let Some(caller) = callers.pop() else { break };
                        event = caller;
                    }
                }
            }
        }
        Some(closed)
    }
}

impl<const W: usize> Index<usize> for Relation<W> {
    type Output = Set<W>;

    #[inline]
    fn index(&self, event: usize) -> &Set<W> {
        &self.0[event]
    }
}

impl<const W: usize> IndexMut<usize> for Relation<W> {
    #[inline]
    fn index_mut(&mut self, event: usize) -> &mut Set<W> {
        &mut self.0[event]
    }
}
