//! Lookups and traced calls, while every thread grows and shrinks the table and attaches links.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kslots::function_table::{Caller, Dispatcher, FunctionTable, Handlers, Reader};

use crate::{Context, Count};

/// How many functions are always present, and how many more each thread adds and removes.
const BATCH: usize = if cfg!(miri) { 4 } else { 64 };
const TRACED: usize = 8;

/// The values and links that were made, and those that were dropped.
static MADE: AtomicU64 = AtomicU64::new(0);
static DROPPED: AtomicU64 = AtomicU64::new(0);

/// Holds its function's address until it is dropped.
struct Value(AtomicU64);

impl Value {
    fn new(address: usize) -> Box<Self> {
        MADE.fetch_add(1, Relaxed);
        Box::new(Self(AtomicU64::new(address as u64)))
    }

    fn check(&self, address: usize) {
        assert_eq!(
            self.0.load(Relaxed),
            address as u64,
            "a stray or dropped value"
        );
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        assert_ne!(self.0.swap(0, Relaxed), 0, "a value was dropped twice");
        DROPPED.fetch_add(1, Relaxed);
    }
}

/// The sums of the cookies that one call's entry and exit handlers saw.
type CookieSums = [Count; 2];

fn handlers() -> Handlers<Box<Value>, CookieSums> {
    Handlers::<_, CookieSums>::new(Value::new(TRACED))
        .on_entry(|_, hit| hit.args[0].add(hit.cookie))
        .on_exit(|state, hit, _| {
            state.check(TRACED);
            hit.args[1].add(hit.cookie);
        })
}

/// Batch 0 is always present.
fn address(batch: usize, which: usize) -> usize {
    64 * (1 + batch * BATCH + which % BATCH)
}

fn entries(batch: usize) -> impl Iterator<Item = (usize, Box<Value>)> {
    (0..BATCH)
        .map(move |which| address(batch, which))
        .map(|at| (at, Value::new(at)))
}

pub struct Soak {
    table: FunctionTable<Box<Value>>,
    dispatcher: Dispatcher<CookieSums>,
}

impl Soak {
    pub fn new() -> Self {
        let (table, dispatcher) = (FunctionTable::new().unwrap(), Dispatcher::new().unwrap());
        table.insert_batch(entries(0)).unwrap();
        Self { table, dispatcher }
    }

    /// Keeps a link with the cookie 1 attached. The passing ones have the cookie 2^32.
    pub fn while_linked(&self, work: impl FnOnce()) {
        let _link = self.dispatcher.attach(handlers(), &[(TRACED, 1)]).unwrap();
        work();
    }

    pub fn look_up(&self, context: &Context, random: u64) {
        let (guard, at) = (self.table.pin(), address(0, random as usize));
        guard
            .get(at)
            .expect("a steady function is missed")
            .check(at);
        context.function_table.add(1);
    }

    pub fn tracer<'a>(&'a self, context: &'a Context) -> Tracer<'a> {
        Tracer {
            soak: self,
            context,
            reader: self.table.reader().unwrap(),
            caller: self.dispatcher.caller().unwrap(),
            has_batch: false,
        }
    }

    pub fn audit(self) -> String {
        assert_eq!(self.dispatcher.reap(), 0, "a link is still pinned");
        self.table.synchronize();
        let made = MADE.load(Relaxed);
        assert_eq!(made - DROPPED.load(Relaxed), self.table.len() as u64);
        drop(self);
        assert_eq!(DROPPED.load(Relaxed), made);
        format!("no function was missed, and {made} values and links were dropped once each")
    }
}

/// One thread's part.
pub struct Tracer<'a> {
    soak: &'a Soak,
    context: &'a Context,
    reader: Reader<'a, Box<Value>>,
    caller: Caller<'a, CookieSums>,
    has_batch: bool,
}

impl Tracer<'_> {
    pub fn trace(&self, random: u64) {
        let is_own = random >> 40 & 1 == 1;
        let at = address(
            usize::from(is_own) * (1 + self.context.id),
            (random >> 48) as usize,
        );
        let found = self.reader.pin().get(at).map(|value| value.check(at));
        assert_eq!(found.is_some(), !is_own || self.has_batch);

        let heard = CookieSums::default();
        assert_eq!(self.caller.call(TRACED, &heard, || random), random);
        let [entries, exits] = heard.map(|sum| sum.get());
        assert_eq!(
            (entries as u32, exits),
            (1, entries),
            "a handler was lost or doubled"
        );
        self.context.function_table.add(2);
    }

    pub fn churn(&mut self, pass: u64) {
        let (Soak { table, dispatcher }, own) = (self.soak, 1 + self.context.id);
        match pass % 64 {
            0 => table.insert_batch(entries(own)).unwrap(),
            16 => table.replace_batch(entries(0)).unwrap(),
            32 => {
                let addresses: [_; BATCH] = std::array::from_fn(|which| address(own, which));
                table.remove_batch(&addresses).unwrap();
            }
            // With more threads than a function has room for links, it may be refused.
            48 => drop(dispatcher.attach(handlers(), &[(TRACED, 1 << 32)])),
            _ => return,
        }
        self.has_batch = pass % 64 < 32;
        self.context.function_table.add(1);
    }
}
