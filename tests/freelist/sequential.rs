//! Random calls on one thread, against a model that knows only the contract.

use std::array;
use std::collections::BTreeSet;
use std::ptr::NonNull;
use std::sync::Arc;

use kslots::freelist::{Builder, Lease};
use kslots::platform::Platform;
use kslots::{Freelist, StaticFreelist};
use kslots_support::scripted::{Scripted, move_to};
use kslots_support::seeded;
use proptest::prelude::*;
use proptest::sample::Index;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Object {
    /// Its place in the order of adding.
    id: usize,
    uses: u32,
}

fn object(id: usize) -> Object {
    Object { id, uses: 0 }
}

#[derive(Clone, Debug)]
enum Call {
    Get {
        cpu: usize,
    },
    /// The batch has `room` vacancies, mixed in among the leases that are held.
    Batch {
        cpu: usize,
        room: usize,
    },
    Put {
        first: Index,
        count: usize,
        as_batch: bool,
    },
    ThroughRaw(Index),
    Forget(Index),
    Add {
        count: usize,
    },
}

fn cpu() -> impl Strategy<Value = usize> {
    prop_oneof![8 => 0..8usize, 1 => any::<usize>(), 1 => Just(usize::MAX)]
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let call = prop_oneof![
        8 => cpu().prop_map(|cpu| Call::Get { cpu }),
        4 => (cpu(), 0..40usize).prop_map(|(cpu, room)| Call::Batch { cpu, room }),
        8 => (any::<Index>(), 1..12usize).prop_map(|(first, count)| Call::Put { first, count, as_batch: false }),
        3 => (any::<Index>(), 0..50usize).prop_map(|(first, count)| Call::Put { first, count, as_batch: true }),
        4 => any::<Index>().prop_map(Call::ThroughRaw),
        1 => any::<Index>().prop_map(Call::Forget),
        3 => (1..16usize).prop_map(|count| Call::Add { count }),
    ];
    prop::collection::vec(call, if cfg!(miri) { 15..16 } else { 0..60 })
}

/// What the allocated and the static list have in common.
trait List<P: Platform> {
    fn get(&self, cpu: usize) -> Option<Lease<'_, Object, P>>;
    fn batch<'a>(&'a self, cpu: usize, batch: &mut [Option<Lease<'a, Object, P>>]) -> usize;
    fn put_all<'a>(&'a self, leases: Vec<Lease<'a, Object, P>>);
    fn add(&self, object: Object) -> Result<(), Object>;
    unsafe fn adopt(&self, raw: NonNull<Object>) -> Lease<'_, Object, P>;
    /// The capacity, the free objects and the misses.
    fn counts(&self) -> (usize, usize, u64);
    fn into_vec(self) -> Vec<Object>;
}

macro_rules! calls_named_alike {
    () => {
        fn put_all<'a>(&'a self, leases: Vec<Lease<'a, Object, P>>) {
            self.put_batch(leases);
        }

        fn add(&self, object: Object) -> Result<(), Object> {
            self.try_add(object)
        }

        unsafe fn adopt(&self, raw: NonNull<Object>) -> Lease<'_, Object, P> {
            // SAFETY: `raw` came from `into_raw` on a lease of this list, and is adopted once.
            unsafe { self.lease_from_raw(raw) }
        }

        fn counts(&self) -> (usize, usize, u64) {
            (self.capacity(), self.free_estimate(), self.misses())
        }
    };
}

impl<P: Platform> List<P> for Freelist<Object, P> {
    calls_named_alike!();

    fn get(&self, cpu: usize) -> Option<Lease<'_, Object, P>> {
        if self.free_estimate().is_multiple_of(2) {
            return self.try_get_on(cpu);
        }
        move_to(cpu);
        self.try_get()
    }

    fn batch<'a>(&'a self, cpu: usize, batch: &mut [Option<Lease<'a, Object, P>>]) -> usize {
        move_to(cpu);
        self.try_get_batch(batch)
    }

    fn into_vec(self) -> Vec<Object> {
        let objects = self.into_iter();
        let promised = objects.len();
        let all = Vec::from_iter(objects);
        assert_eq!(all.len(), promised);
        all
    }
}

impl<P: Platform, const CPUS: usize, const PER_CPU: usize> List<P>
    for StaticFreelist<Object, CPUS, PER_CPU, P>
{
    calls_named_alike!();

    fn get(&self, cpu: usize) -> Option<Lease<'_, Object, P>> {
        if self.free_estimate().is_multiple_of(2) {
            return self.try_get_on(cpu);
        }
        move_to(cpu);
        self.try_get()
    }

    fn batch<'a>(&'a self, cpu: usize, batch: &mut [Option<Lease<'a, Object, P>>]) -> usize {
        self.try_get_batch_on(cpu, batch)
    }

    /// Its order is not promised.
    fn into_vec(self) -> Vec<Object> {
        let mut all = Vec::from_iter(self.into_objects());
        all.sort_by_key(|object| object.id);
        all
    }
}

struct Model {
    cpus: usize,
    capacity: usize,
    objects: Vec<Object>,
    free: BTreeSet<usize>,
    /// The CPU that last got each object, or that it started with.
    homes: Vec<usize>,
    misses: u64,
}

impl Model {
    fn new(cpus: usize, capacity: usize, added: usize) -> Self {
        Self {
            cpus,
            capacity,
            objects: (0..added).map(object).collect(),
            free: (0..added).collect(),
            homes: (0..capacity).map(|id| id % cpus).collect(),
            misses: 0,
        }
    }

    /// Checks what a get on `cpu` gave, and writes to it for its next holder to find.
    fn got(&mut self, cpu: usize, got: Option<&mut Object>) {
        let Some(got) = got else {
            assert!(
                self.free.is_empty(),
                "a get failed with {:?} free",
                self.free
            );
            self.misses += 1;
            return;
        };
        let cpu = cpu % self.cpus;
        if self.free.iter().any(|&id| self.homes[id] == cpu) {
            assert_eq!(self.homes[got.id], cpu, "a CPU stole while it had its own");
        }
        self.homes[got.id] = cpu;
        assert!(self.free.remove(&got.id), "{got:?} was not free");
        assert_eq!(*got, self.objects[got.id]);
        got.uses += 1;
        self.objects[got.id] = *got;
    }

    fn add<P: Platform>(&mut self, list: &impl List<P>) {
        let new = object(self.objects.len());
        if new.id == self.capacity {
            assert_eq!(list.add(new), Err(new));
        } else {
            assert_eq!(list.add(new), Ok(()));
            self.objects.push(new);
            self.free.insert(new.id);
        }
    }

    fn batch<'a, P: Platform>(
        &mut self,
        list: &'a impl List<P>,
        held: &mut Vec<Lease<'a, Object, P>>,
        cpu: usize,
        room: usize,
    ) {
        let mut batch = Vec::from_iter(held.drain(..).map(Some));
        for vacancy in 0..room {
            batch.insert((2 * vacancy).min(batch.len()), None);
        }
        let vacancies = Vec::from_iter((0..batch.len()).filter(|&at| batch[at].is_none()));
        let expected = room.min(self.free.len());
        assert_eq!(list.batch(cpu, &mut batch), expected);
        for &at in vacancies.iter().take(expected + 1) {
            self.got(cpu, batch[at].as_deref_mut());
        }
        held.extend(batch.into_iter().flatten());
    }

    fn run<P: Platform>(mut self, list: impl List<P>, calls: &[Call]) {
        let mut held = Vec::new();
        for call in calls {
            match *call {
                Call::Get { cpu } => {
                    let mut lease = list.get(cpu);
                    self.got(cpu, lease.as_deref_mut());
                    held.extend(lease);
                }
                Call::Batch { cpu, room } => self.batch(&list, &mut held, cpu, room),
                Call::Add { count } => (0..count).for_each(|_| self.add(&list)),
                Call::Put {
                    first,
                    count,
                    as_batch,
                } => {
                    let count = count.min(held.len());
                    let leases = (0..count).map(|_| held.swap_remove(first.index(held.len())));
                    let leases = Vec::from_iter(leases);
                    self.free.extend(leases.iter().map(|lease| lease.id));
                    if as_batch {
                        list.put_all(leases);
                    }
                }
                Call::ThroughRaw(_) | Call::Forget(_) if held.is_empty() => {}
                Call::ThroughRaw(which) => {
                    let lease = held.swap_remove(which.index(held.len()));
                    let id = lease.id;
                    // SAFETY: the pointer is from a lease of this list, and is turned back once.
                    let lease = unsafe { list.adopt(Lease::into_raw(lease)) };
                    assert_eq!(*lease, self.objects[id]);
                    held.push(lease);
                }
                Call::Forget(which) => std::mem::forget(held.swap_remove(which.index(held.len()))),
            }
            assert_eq!(list.counts(), (self.capacity, self.free.len(), self.misses));
        }
        drop(held);
        assert_eq!(list.into_vec(), self.objects);
    }
}

#[derive(Clone, Copy, Debug)]
enum Start {
    Empty,
    FromFn,
    TryFromFn,
    FromIter,
}

fn run_allocated<P: Platform>(cpus: usize, capacity: usize, start: Start, calls: &[Call]) {
    let builder = Builder::new().platform::<P>().cpus(cpus);
    let list = match start {
        Start::Empty => builder.build_empty(capacity).unwrap(),
        Start::FromFn => builder.build_from_fn(capacity, object).unwrap(),
        Start::TryFromFn => builder
            .try_build_from_fn(capacity, |id| Ok::<_, ()>(object(id)))
            .unwrap(),
        // The filter hides the length.
        Start::FromIter => builder
            .build_from_iter((0..capacity).filter(|_| true).map(object))
            .unwrap(),
    };
    let added = if matches!(start, Start::Empty) {
        0
    } else {
        capacity
    };
    Model::new(cpus, capacity, added).run(list, calls);
}

fn run_static<P: Platform, const CPUS: usize, const PER_CPU: usize>(calls: &[Call]) {
    let capacity = CPUS * PER_CPU;
    let objects = array::from_fn(|cpu| array::from_fn(|slot| object(slot * CPUS + cpu)));
    Model::new(CPUS, capacity, capacity)
        .run(StaticFreelist::<_, CPUS, PER_CPU, P>::new(objects), calls);
    Model::new(CPUS, capacity, 0).run(StaticFreelist::<_, CPUS, PER_CPU, P>::empty(), calls);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn an_allocated_list_follows_the_model(
        cpus in prop_oneof![4 => 1..8usize, 1 => 8..70usize],
        capacity in 0..70usize,
        start in prop::sample::select(&[Start::Empty, Start::FromFn, Start::TryFromFn, Start::FromIter]),
        calls in calls(),
    ) {
        run_allocated::<Scripted>(cpus, capacity, start, &calls);
        run_allocated::<Scripted<1>>(cpus, capacity, start, &calls);
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn a_static_list_follows_the_model(calls in calls()) {
        run_static::<Scripted, 1, 1>(&calls);
        run_static::<Scripted, 2, 0>(&calls);
        run_static::<Scripted, 2, 8>(&calls);
        run_static::<Scripted, 1, 9>(&calls);
        run_static::<Scripted, 3, 13>(&calls);
        run_static::<Scripted<1>, 5, 3>(&calls);
    }

    #[test]
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn arc_leases_follow_the_model(
        cpus in 1..4usize,
        capacity in 0..30usize,
        gets in prop::collection::vec((cpu(), prop::option::weighted(0.3, any::<Index>())), 0..80),
    ) {
        let builder = Builder::new().platform::<Scripted>().cpus(cpus);
        let list = Arc::new(builder.build_from_fn(capacity, object).unwrap());
        let mut model = Model::new(cpus, capacity, capacity);
        let mut held = Vec::new();
        for (cpu, put) in gets {
            move_to(cpu);
            let mut lease = list.try_get_arc();
            model.got(cpu, lease.as_deref_mut());
            held.extend(lease);
            if let (Some(which), false) = (put, held.is_empty()) {
                model.free.insert(held.swap_remove(which.index(held.len())).id);
            }
            assert_eq!(Arc::strong_count(&list), 1 + held.len());
            assert_eq!(list.counts(), (capacity, model.free.len(), model.misses));
        }
    }
}
