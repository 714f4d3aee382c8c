//! A probe's hit path, as in `examples/probe_hit.rs`: the table, XOL slots and a freelist together.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::Range;
use std::ptr;

use kslots::platform::Observer;
use kslots::{freelist, function_table, xol};
use kslots_support::scripted::{Access, Scripted, disturbs, move_to, trace};

const CPUS: usize = 3;
const PROBES: usize = 200;
const INSTRUCTIONS: usize = 8;
const SLOT: usize = 128;

/// So many slots, whose writes go into the trace and nowhere else.
struct Area(usize);

impl xol::Memory for Area {
    type Error = Infallible;

    fn addresses(&self) -> Range<usize> {
        0x1000..0x1000 + self.0 * SLOT
    }

    fn write(&self, address: usize, bytes: &[u8]) -> Result<(), Infallible> {
        <Scripted>::writing(ptr::without_provenance(address), bytes.len());
        Ok(())
    }
}

/// Puts a plain read into the trace.
fn read<T>(place: &T) -> &T {
    <Scripted>::reading(ptr::from_ref(place).cast(), size_of::<T>());
    place
}

/// What each CPU does to hit every probe twice, once it has a slot for each instruction.
fn hit_every_probe(slots: usize) -> [Vec<Access>; CPUS] {
    let address = |number: usize| 0x40_0000 + 48 * number;
    let probe = |number| {
        (
            address(number),
            Box::new([(number % INSTRUCTIONS) as u8; 8]),
        )
    };
    let probes = function_table::Builder::new().platform::<Scripted>();
    let probes = probes.cpus(CPUS).build().unwrap();
    probes.insert_batch((0..PROBES).map(probe)).unwrap();
    let xol = xol::Builder::new().platform::<Scripted>().cpus(CPUS);
    let xol = xol.build(Area(slots), SLOT).unwrap();
    let instances = freelist::Builder::new().platform::<Scripted>().cpus(CPUS);
    let instances = instances.build_from_fn(8 * CPUS, |_| 0u64).unwrap();

    let readers = [(); CPUS].map(|()| probes.reader().unwrap());
    let hit = |cpu: usize, number: usize| {
        read(&probes);
        let guard = readers[cpu].pin();
        let instruction = read(guard.get(address(number % PROBES)).unwrap());
        let _slot = read(&xol).try_acquire(instruction).unwrap();
        let instance = read(&instances).try_get().unwrap();
        <Scripted>::writing(ptr::from_ref::<u64>(&instance).cast(), size_of::<u64>());
        drop(guard);
    };
    let turn = |cpu| {
        move_to(cpu);
        trace(|| (0..2 * PROBES).for_each(|number| hit(cpu, number)))
    };
    let _warming_up: [_; CPUS] = std::array::from_fn(turn);
    let traces = std::array::from_fn(turn);
    assert_eq!(xol.counts().writes, (CPUS * INSTRUCTIONS) as u64);
    traces
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_probes_hit_path_writes_no_line_that_another_cpu_uses() {
    // What the example asks for, and a whole page.
    for slots in [8 * CPUS + 1, 4096 / SLOT] {
        let traces = hit_every_probe(slots);
        for (cpu, ours) in traces.iter().enumerate() {
            let writes = ours.iter().filter(|access| access.writes);
            let written = BTreeSet::from_iter(writes.flat_map(Access::lines));
            // The reader's word; a slot, its record and its cell; an instance and its cell.
            assert!(written.len() >= 6, "the trace missed a step");
            for other in (0..CPUS).filter(|&other| other != cpu) {
                assert!(!disturbs(ours, &traces[other]), "CPUs {cpu} and {other}");
            }
        }
    }
}
