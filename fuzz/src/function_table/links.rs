//! A traced call runs its links' handlers in order, and leaves under those that it entered under.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use kslots::function_table::MAX_LINKS;
use kslots_support::function_table::{Event, Links};

use super::faults;
use crate::machine::{self, Machine};

const FUNCTIONS: usize = 6;
const MAX_DEPTH: usize = 4;
const RESULT: u64 = 7;

/// An event, with its address, cookie and result.
type HandlerCall = (Event, usize, u64, u64);

thread_local! {
    /// What the handlers of each unfinished call have heard, outermost first.
    static FRAMES: RefCell<Vec<Vec<HandlerCall>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone)]
struct Link {
    addresses: Vec<usize>,
    serial: u64,
    entry_only: bool,
    /// Its modify-return handler's answer, or 0 for none.
    verdict: u64,
}

impl Link {
    fn cookie(&self, address: usize) -> u64 {
        self.serial << 32 | address as u64
    }
}

/// What a call under these links must tell them, and return.
fn expected(links: &[Link], address: usize) -> (Vec<HandlerCall>, u64) {
    let on = || {
        links
            .iter()
            .filter(|link| link.addresses.contains(&address))
    };
    let pinned = || on().filter(|link| !link.entry_only);
    let event = |event, link: &Link, result| (event, address, link.cookie(address), result);
    let mut heard = Vec::from_iter(on().map(|link| event(Event::Entry, link, 0)));
    let verdict = pinned().find_map(|link| {
        heard.push(event(Event::ModifyReturn, link, 0));
        (link.verdict != 0).then_some(link.verdict)
    });
    let result = verdict.unwrap_or(RESULT);
    heard.extend(pinned().map(|link| event(Event::Exit, link, result)));
    (heard, result)
}

struct Run<'a, L: Links> {
    machine: &'a Machine<'a>,
    dispatcher: &'a L,
    handles: RefCell<Vec<L::Link>>,
    links: RefCell<Vec<Link>>,
    /// What an unfinished attach or detach is making of them.
    coming: RefCell<Option<Vec<Link>>>,
    serial: Cell<u64>,
    /// Each link's state holds a clone.
    alive: Arc<()>,
}

impl<L: Links> Run<'_, L> {
    fn call(&self) {
        let (machine, dispatcher) = (self.machine, self.dispatcher);
        let address = 8 * machine.dice.below(FUNCTIONS + 1);
        let index = machine
            .dice
            .rarely(2)
            .then(|| dispatcher.index_of(address))
            .flatten();
        let mut allowed = vec![expected(&self.links.borrow(), address)];
        allowed.extend(
            self.coming
                .borrow()
                .as_ref()
                .map(|links| expected(links, address)),
        );
        let missed = machine.in_interrupt().then(|| dispatcher.missed());

        FRAMES.with_borrow_mut(|frames| frames.push(Vec::new()));
        let mut runs = 0;
        let function = || {
            runs += 1;
            if !machine.in_interrupt() && FRAMES.with_borrow(Vec::len) < MAX_DEPTH {
                // It may sleep, and so wake on another CPU.
                machine.wander();
                (0..machine.dice.below(3)).for_each(|_| self.operation());
            }
            RESULT
        };
        let result = machine.call(|| self.call(), || dispatcher.call(index, address, function));
        let found = (FRAMES.with_borrow_mut(Vec::pop).unwrap(), result);
        if missed.is_some_and(|before| dispatcher.missed() > before) {
            allowed.push((Vec::new(), RESULT));
        }
        assert!(allowed.contains(&found), "{found:?} is not in {allowed:?}");
        assert_eq!(runs, usize::from(result == RESULT));
        machine.note((found, index));
    }

    /// Runs a write, which says whether it made the links `coming`.
    fn change(&self, coming: Vec<Link>, write: impl FnOnce() -> bool) {
        self.coming.replace(Some(coming));
        let changed = self.machine.call(|| self.call(), write);
        if let Some(links) = self.coming.take().filter(|_| changed) {
            self.links.replace(links);
        }
    }

    fn attach(&self) {
        let dice = &self.machine.dice;
        let chosen = dice.below(256);
        let numbers = (1..=FUNCTIONS).filter(|number| chosen >> number & 1 == 1);
        let stray = dice.rarely(8).then(|| dice.below(FUNCTIONS));
        let link = Link {
            addresses: numbers.chain(stray).map(|number| 8 * number).collect(),
            serial: self.serial.replace(self.serial.get() + 1),
            entry_only: dice.rarely(3),
            verdict: if dice.rarely(8) {
                RESULT + self.serial.get()
            } else {
                0
            },
        };
        let (mut coming, mut faults) = (self.links.borrow().clone(), faults(&link.addresses));
        let on = |address| {
            coming
                .iter()
                .filter(|link| link.addresses.contains(address))
                .count()
        };
        if link
            .addresses
            .iter()
            .any(|address| on(address) == MAX_LINKS)
        {
            faults.push(libc::EMLINK);
        }
        coming.extend(faults.is_empty().then(|| link.clone()));

        let targets = Vec::from_iter(link.addresses.iter().map(|&at| (at, link.cookie(at))));
        let (alive, verdict) = (Arc::clone(&self.alive), link.verdict);
        let listener = Box::new(move |event, address, cookie, result| {
            let heard = (event, address, cookie, result);
            FRAMES.with_borrow_mut(|frames| frames.last_mut().unwrap().push(heard));
            machine::step();
            assert!(Arc::strong_count(&alive) > 1);
            verdict
        });
        self.change(coming, || {
            let attach = || self.dispatcher.attach(link.entry_only, listener, &targets);
            let (outcome, short) = self.machine.short_of_memory(attach);
            self.machine.note(outcome.as_ref().err());
            match outcome {
                Ok(_) => assert!(faults.is_empty(), "a bad link was accepted: {faults:?}"),
                Err(errno) => assert!(faults.contains(&errno) || short && errno == libc::ENOMEM),
            }
            outcome
                .map(|handle| self.handles.borrow_mut().push(handle))
                .is_ok()
        });
    }

    fn detach(&self) {
        let mut coming = self.links.borrow().clone();
        if !coming.is_empty() {
            let which = self.machine.dice.below(coming.len());
            coming.remove(which);
            let handle = self.handles.borrow_mut().remove(which);
            self.change(coming, || {
                self.machine.short_of_memory(|| drop(handle));
                true
            });
        }
    }

    fn operation(&self) {
        match self.machine.dice.below(8) {
            0..4 => self.call(),
            4..7 => self.attach(),
            _ => (0..self.machine.dice.below(6)).for_each(|_| self.detach()),
        }
    }
}

pub fn run<L: Links>(machine: &Machine) {
    let dispatcher = L::new();
    let run = Run {
        machine,
        dispatcher: &dispatcher,
        handles: RefCell::default(),
        links: RefCell::default(),
        coming: RefCell::default(),
        serial: Cell::new(1),
        alive: Arc::default(),
    };
    while !machine.dice.is_spent() {
        machine.wander();
        run.operation();
        assert_eq!(
            dispatcher.reap(),
            0,
            "a link is pinned with no call under it"
        );
        assert_eq!(Arc::strong_count(&run.alive) - 1, run.links.borrow().len());
    }
}
