//! An input, read as choices. Once it is used up, every choice is the first.

use std::cell::Cell;

pub struct Dice<'a> {
    input: &'a [u8],
    used: Cell<usize>,
}

impl<'a> Dice<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self {
            input,
            used: Cell::new(0),
        }
    }

    pub fn is_spent(&self) -> bool {
        self.used.get() == self.input.len()
    }

    /// The next bytes, up to this many.
    pub fn bytes(&self, most: usize) -> &'a [u8] {
        let rest = &self.input[self.used.get()..];
        let taken = &rest[..most.min(rest.len())];
        self.used.update(|used| used + taken.len());
        taken
    }

    /// A number below `limit`, and below 256.
    pub fn below(&self, limit: usize) -> usize {
        self.bytes(1)
            .first()
            .map_or(0, |&byte| usize::from(byte) % limit)
    }

    /// True once in so many times.
    pub fn rarely(&self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Text from the next bytes: ASCII stands for itself, and any other byte for one of `words`.
    #[cfg(feature = "parsers")]
    pub fn text(&self, most: usize, words: &[&str]) -> String {
        let mut text = String::new();
        for &byte in self.bytes(most) {
            match byte.is_ascii() {
                true => text.push(byte.into()),
                false => text += words[usize::from(byte - 128) % words.len()],
            }
        }
        text
    }
}
