//! The whole hit path of a user-space probe: find it by address, take an XOL slot for its
//! instruction, and borrow a return instance. Each step writes only its own CPU's lines.

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use kslots::Freelist;
    use kslots::function_table::FunctionTable;
    use kslots::platform::{Native, Platform};
    use kslots::xol::{Area, Xol};

    const PROBES: usize = 47_000;
    const HITS: usize = 100_000;
    const SLOT: usize = 128;

    struct Probe {
        /// The displaced instruction, and a return in place of the trap.
        instruction: [u8; 8],
        result: u64,
    }

    fn probe(number: usize) -> Probe {
        let result = number as u64 % 4;
        let code = match cfg!(target_arch = "x86_64") {
            true => 0xc300_0000_00b8 | result << 8, // mov eax, result; ret
            false => 0xd65f_03c0_d280_0000 | result << 5, // mov x0, result; ret
        };
        Probe {
            instruction: code.to_le_bytes(),
            result,
        }
    }

    let address = |number: usize| 0x40_0000 + 48 * number;
    let threads = Native::cpus();
    let probes = FunctionTable::new()?;
    probes.insert_batch((0..PROBES).map(|number| (address(number), Box::new(probe(number)))))?;
    let xol = Xol::new(Area::new((8 * threads + 1) * SLOT)?, SLOT)?;
    let instances = Freelist::from_fn(8 * threads, |_| 0u64)?;

    let hit_probes = || {
        let reader = probes.reader().expect("there is memory");
        for hit in 0..HITS {
            // No guard spans the step, which may sleep, so copy out what it needs.
            let guard = reader.pin();
            let probe = guard.get(address(hit % PROBES)).expect("it is probed");
            let slot = xol
                .try_acquire(&probe.instruction)
                .expect("there are more slots than threads");
            let mut expected = instances.try_get().expect("and more instances");
            *expected = probe.result;
            drop(guard);

            // SAFETY: the slot holds a whole function of this type, and outlives the call.
            let step: extern "C" fn() -> u64 = unsafe { std::mem::transmute(slot.as_ptr()) };
            assert_eq!(step(), *expected);
        }
    };
    std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(hit_probes)));
    println!(
        "{threads} threads hit {PROBES} probes {HITS} times each: {:?}",
        xol.counts()
    );
    Ok(())
}

#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
fn main() {
    eprintln!("this example needs Linux on x86-64 or arm64");
}
