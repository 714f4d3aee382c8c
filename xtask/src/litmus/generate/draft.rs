//! A test that is being written: each method adds one random form of a construct.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use fastrand::Rng;

const LOCATIONS: [&str; 6] = ["x", "y", "z", "w", "u", "v"];

/// The commoner ones are repeated.
const FENCES: [&str; 13] = [
    "smp_mb",
    "smp_mb",
    "smp_mb",
    "smp_rmb",
    "smp_rmb",
    "smp_wmb",
    "smp_wmb",
    "smp_mb__before_atomic",
    "smp_mb__after_atomic",
    "smp_mb__after_spinlock",
    "smp_mb__after_unlock_lock",
    "barrier",
    "synchronize_rcu",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Load,
    Store,
}

#[derive(Default)]
struct Thread {
    parameters: BTreeSet<String>,
    body: String,
    registers: usize,
    /// The registers that hold a loaded number, the latest last.
    loaded: Vec<String>,
}

/// What the next access is to be ordered by.
#[derive(Default)]
enum Link {
    #[default]
    None,
    Address(String),
    Data(String),
    Release,
}

#[derive(Default)]
pub struct Draft {
    random: Rng,
    threads: Vec<Thread>,
    depth: usize,
    link: Link,
    /// The domain of a grace period that is to be the next link.
    grace_period: Option<Option<&'static str>>,
    /// The register that the innermost `with_pointer` loaded.
    pointer: String,
    /// One access in this many is plain, and one in that many is a read-modify-write.
    odds_of_plain: usize,
    odds_of_update: usize,
    /// How many loads and stores each location has.
    accesses: BTreeMap<&'static str, [u32; 2]>,
    /// Branches and lock operations, each of which doubles herd7's work.
    forks: u32,
}

impl Draft {
    pub fn new(random: Rng) -> Self {
        let mut draft = Self {
            random,
            ..Self::default()
        };
        draft.odds_of_plain = draft.pick(&[1000, 1000, 1000, 8, 3]);
        draft.odds_of_update = draft.pick(&[20, 6, 3]);
        draft
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.random.u32(..limit as u32) as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Roughly how many executions herd7 will weigh.
    pub fn candidates(&self) -> u64 {
        let orders = |&[loads, stores]: &[u32; 2]| {
            let stores = u64::from(stores);
            (1..=stores).fold((stores + 1).saturating_pow(loads), u64::saturating_mul)
        };
        let paths = 1.5f64.powi(self.forks as i32) as u64;
        (self.accesses.values().map(orders)).fold(paths, u64::saturating_mul)
    }

    pub fn begin_thread(&mut self) {
        self.threads.push(Thread::default());
        self.link = Link::None;
    }

    pub fn finish(self, name: &str) -> String {
        let mut text = format!("C {name}\n\n{{\n");
        if self.accesses.contains_key("p") {
            text += "\tint *p = &nil;\n";
        }
        text += "}\n";
        let mut observed: Vec<_> = self.accesses.keys().map(|name| name.to_string()).collect();
        for (number, thread) in self.threads.iter().enumerate() {
            let parameters = Vec::from_iter(thread.parameters.iter().cloned()).join(", ");
            text += &format!("\nP{number}({parameters})\n{{\n");
            for register in 0..thread.registers {
                text += &format!("\tint r{register} = 0;\n");
                observed.push(format!("{number}:r{register}"));
            }
            text += &format!("\n{}}}\n", thread.body);
        }
        let (all, last) = (observed.join("; "), &observed[observed.len() - 1]);
        text + &format!("\nlocations [{all}]\nexists ({last}=1)\n")
    }

    fn thread(&mut self) -> &mut Thread {
        self.threads.last_mut().expect("a thread has begun")
    }

    fn line(&mut self, text: impl Display) {
        let line = format!("{}{text}\n", "\t".repeat(self.depth + 1));
        self.thread().body += &line;
    }

    fn parameter(&mut self, kind: &str, name: &str) {
        self.thread().parameters.insert(format!("{kind}{name}"));
    }

    fn assign(&mut self, value: impl Display) -> String {
        let register = format!("r{}", self.thread().registers);
        self.thread().registers += 1;
        self.line(format_args!("{register} = {value};"));
        register
    }

    fn load_number(&mut self, value: impl Display) {
        let register = self.assign(value);
        self.thread().loaded.push(register);
    }

    /// Usually the latest.
    fn loaded(&mut self) -> Option<String> {
        let back = self.pick(&[0, 0, 0, 1]);
        let loaded = &self.thread().loaded;
        loaded.iter().rev().nth(back).or(loaded.last()).cloned()
    }

    fn count(&mut self, name: &'static str, loads: u32, stores: u32) -> u32 {
        let counts = self.accesses.entry(name).or_default();
        *counts = [counts[0] + loads, counts[1] + stores];
        counts[1]
    }

    fn block(&mut self, head: impl Display, body: impl FnOnce(&mut Self)) {
        self.line(format_args!("{head} {{"));
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.line("}");
    }

    fn branch(&mut self, condition: impl Display, body: impl FnOnce(&mut Self)) {
        self.forks += 1;
        self.block(format_args!("if ({condition})"), body);
    }

    fn condition(&mut self, register: &str) -> String {
        let test = self.pick(&["", "", " == 1", " != 0", " == 0", " < 2", " >= 0"]);
        format!("{register}{test}")
    }

    pub fn if_nonzero(&mut self, body: impl FnOnce(&mut Self)) {
        match self.thread().loaded.last().cloned() {
            Some(register) => self.branch(register, body),
            None => body(self),
        }
    }

    pub fn sometimes_conditional(&mut self, body: impl FnOnce(&mut Self)) {
        match self.loaded().filter(|_| self.one_in(5)) {
            Some(register) => {
                let condition = self.condition(&register);
                self.branch(condition, body);
            }
            None => body(self),
        }
    }

    fn fence(&mut self) {
        let fence = self.pick(&FENCES);
        self.sometimes_conditional(|draft| draft.line(format_args!("{fence}();")));
    }

    /// Writes `next`, after something that may or may not order it.
    pub fn linked(&mut self, next: impl Fn(&mut Self)) {
        if let Some(domain) = self.grace_period.take() {
            self.grace_period(domain);
            return next(self);
        }
        match self.loaded().filter(|_| !self.one_in(3)) {
            Some(register) => self.dependent(register, next),
            None => {
                match self.below(10) {
                    0 => {}
                    1 | 2 => self.link = Link::Release,
                    3 => self.fenced_update(),
                    4 => (0..2).for_each(|_| self.fence()),
                    _ => self.fence(),
                }
                next(self);
            }
        }
    }

    /// A read-modify-write of a location of the thread's own, as a barrier.
    fn fenced_update(&mut self) {
        let name = ["own0", "own1", "own2", "own3"][self.threads.len() - 1];
        self.parameter("int *", name);
        if self.one_in(2) {
            self.line("smp_mb__before_atomic();");
        }
        self.count(name, 0, 0);
        self.update(name, "1");
        if self.one_in(2) {
            let fence = self.pick(&["smp_mb__after_atomic", "smp_mb__after_atomic", "smp_rmb"]);
            self.line(format_args!("{fence}();"));
        }
    }

    fn dependent(&mut self, register: String, next: impl Fn(&mut Self)) {
        let condition = self.condition(&register);
        match self.below(12) {
            0 | 1 => return self.branch(condition, next),
            2 => {
                self.branch(condition, &next);
                return self.block("else", next);
            }
            // The dependency ends with the `if`, unless a register carries it to another.
            3 | 4 => {
                let mut set = String::new();
                self.branch(condition, |draft| set = draft.assign(1));
                match self.below(3) {
                    0 => return self.branch(set, next),
                    1 => self.link = Link::Data(set),
                    _ => {}
                }
            }
            // Through a store that the thread reads back.
            5 | 6 => {
                let name = ["tmp0", "tmp1", "tmp2", "tmp3"][self.threads.len() - 1];
                self.parameter("int *", name);
                self.count(name, 0, 0);
                match self.below(4) {
                    0 => self.line(format_args!("*{name} = {register};")),
                    1 => self.update(name, &register),
                    _ => self.line(format_args!("WRITE_ONCE(*{name}, {register});")),
                }
                let load = self.pick(&["*@", "READ_ONCE(*@)"]);
                self.load_number(load.replace('@', name));
                self.forks += 1;
                if !self.one_in(3) {
                    let register = self.thread().loaded.last().cloned().expect("just loaded");
                    return self.dependent(register, next);
                }
            }
            7..=9 => self.link = Link::Address(register),
            _ => self.link = Link::Data(register),
        }
        next(self);
    }

    pub fn any_access(&mut self, locations: usize) {
        let access = (self.pick(&[Kind::Load, Kind::Store]), self.below(locations));
        self.access(access);
    }

    pub fn access(&mut self, access: (Kind, usize)) {
        let is_plain = self.one_in(self.odds_of_plain);
        self.write_access(access, is_plain);
    }

    pub fn marked(&mut self, access: (Kind, usize)) {
        self.write_access(access, false);
    }

    fn write_access(&mut self, (kind, location): (Kind, usize), is_plain: bool) {
        let name = LOCATIONS[location];
        self.parameter("int *", name);
        let is_update = !is_plain && self.one_in(self.odds_of_update);
        let does = |wanted| u32::from(is_update || kind == wanted);
        let number = self.count(name, does(Kind::Load), does(Kind::Store));
        let (mut address, mut value) = (name.to_owned(), number.to_string());
        let mut is_ordered = self.one_in(if kind == Kind::Load { 4 } else { 8 });
        match std::mem::take(&mut self.link) {
            Link::None => {}
            Link::Release => is_ordered = true,
            Link::Data(register) if does(Kind::Store) == 1 => {
                let form = self.pick(&["@", "@ + #", "(@ & 0) + #", "(@ ^ @) + #", "(@ == 1) + #"]);
                value = form.replace('@', &register).replace('#', &value);
            }
            Link::Address(register) | Link::Data(register) => {
                let zero = self.pick(&["@ ^ @", "@ & 0"]).replace('@', &register);
                address = self.assign(format_args!("{name} + ({zero})"));
                self.forks += 2;
            }
        }
        match kind {
            _ if is_update => self.update(&address, &value),
            Kind::Load if is_plain => self.load_number(format_args!("*{address}")),
            Kind::Load if is_ordered => self.load_number(format!("smp_load_acquire({address})")),
            Kind::Load => self.load_number(format_args!("READ_ONCE(*{address})")),
            _ if is_plain => self.line(format_args!("*{address} = {value};")),
            _ if is_ordered => self.line(format_args!("smp_store_release({address}, {value});")),
            _ if self.one_in(12) => self.line(format_args!("smp_store_mb(*{address}, {value});")),
            _ => self.line(format_args!("WRITE_ONCE(*{address}, {value});")),
        }
    }

    fn update(&mut self, address: &str, value: &str) {
        let order = self.pick(&["", "", "_relaxed", "_relaxed", "_acquire", "_release"]);
        let operation = self.pick(&["add", "add", "sub", "or", "xor", "and", "andnot"]);
        let expected = match self.loaded().filter(|_| self.one_in(4)) {
            Some(register) => register,
            None => self.pick(&["0", "0", "1", "2"]).into(),
        };
        let call = match self.below(12) {
            0 => return self.line(format_args!("atomic_{operation}({value}, {address});")),
            1 => return self.line(format_args!("atomic_inc({address});")),
            2 | 3 => format!("xchg{order}({address}, {value})"),
            4..=6 => format!("cmpxchg{order}({address}, {expected}, {value})"),
            7 => format!("atomic_add_unless({address}, {value}, {expected})"),
            8 => format!("atomic_fetch_{operation}{order}({value}, {address})"),
            9 => format!("atomic_add_return{order}({value}, {address})"),
            10 => format!("atomic_add_negative{order}({value}, {address})"),
            _ => format!("atomic_dec_and_test({address})"),
        };
        self.load_number(call);
    }

    /// Accesses to the first location, mostly plain, or to what the pointer names.
    pub fn payload(&mut self, through_pointer: bool) {
        for _ in 0..self.pick(&[1, 1, 1, 2]) {
            let (kind, is_plain) = (self.pick(&[Kind::Load, Kind::Store]), !self.one_in(4));
            if !through_pointer || self.pointer.is_empty() {
                self.write_access((kind, 0), is_plain);
                continue;
            }
            let is_load = kind == Kind::Load;
            let number = self.count(LOCATIONS[0], is_load.into(), (!is_load).into());
            let pointer = self.pointer.clone();
            match (is_load, is_plain) {
                (true, true) => self.load_number(format_args!("*{pointer}")),
                (true, false) => self.load_number(format_args!("READ_ONCE(*{pointer})")),
                (false, true) => self.line(format_args!("*{pointer} = {number};")),
                (false, false) => self.line(format_args!("WRITE_ONCE(*{pointer}, {number});")),
            }
        }
    }

    pub fn publish_pointer(&mut self) {
        self.parameter("int **", "p");
        self.parameter("int *", LOCATIONS[0]);
        self.count("p", 0, 1);
        let store = self.pick(&["rcu_assign_pointer", "WRITE_ONCE"]);
        self.line(format_args!("{store}(*p, {});", LOCATIONS[0]));
    }

    pub fn with_pointer(&mut self, body: impl FnOnce(&mut Self)) {
        self.parameter("int **", "p");
        self.count("p", 1, 0);
        self.forks += 2;
        let load = self.pick(&[
            "rcu_dereference(*p)",
            "READ_ONCE(*p)",
            "smp_load_acquire(p)",
        ]);
        self.pointer = self.assign(load);
        body(self);
        self.pointer.clear();
    }

    fn lock(&mut self) -> &'static str {
        let lock = self.pick(&["l", "l", "l", "m"]);
        self.parameter("spinlock_t *", lock);
        self.forks += 2;
        lock
    }

    pub fn test_lock(&mut self) {
        let lock = self.lock();
        self.load_number(format_args!("spin_is_locked({lock})"));
    }

    pub fn locked(&mut self, body: impl FnOnce(&mut Self)) {
        let lock = self.lock();
        let section = |draft: &mut Self| {
            match draft.below(8) {
                0 => draft.line("smp_mb__after_spinlock();"),
                1 | 2 => draft.line("smp_mb__after_unlock_lock();"),
                _ => {}
            }
            body(draft);
            if !draft.one_in(30) {
                draft.line(format_args!("spin_unlock({lock});"));
            }
        };
        if self.one_in(5) {
            self.load_number(format_args!("spin_trylock({lock})"));
            self.if_nonzero(section);
        } else {
            self.line(format_args!("spin_lock({lock});"));
            section(self);
        }
    }

    /// `domain` is an SRCU structure, or none for RCU.
    pub fn grace_period(&mut self, domain: Option<&str>) {
        let Some(domain) = domain else {
            return self.line("synchronize_rcu();");
        };
        self.parameter("struct srcu_struct *", domain);
        self.line(format_args!("synchronize_srcu({domain});"));
    }

    pub fn link_by_grace_period(&mut self, domain: Option<&'static str>) {
        self.grace_period = Some(domain);
    }

    /// A few are left open or closed twice, for the flags' sake.
    pub fn reader(&mut self, domain: Option<&str>, body: impl FnOnce(&mut Self)) {
        let unlock = match domain {
            None => {
                self.line("rcu_read_lock();");
                "rcu_read_unlock();".into()
            }
            Some(domain) => {
                self.parameter("struct srcu_struct *", domain);
                self.forks += 3;
                let index = self.assign(format_args!("srcu_read_lock({domain})"));
                let wrong = if self.one_in(30) { " + 1" } else { "" };
                format!("srcu_read_unlock({domain}, {index}{wrong});")
            }
        };
        body(self);
        match self.below(40) {
            0 => {}
            1 => (0..2).for_each(|_| self.line(&unlock)),
            _ => self.line(unlock),
        }
        if domain.is_some() && self.one_in(4) {
            self.line("smp_mb__after_srcu_read_unlock();");
        }
    }
}
