//! Runs real instructions out of line, from more threads than there are slots.

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use kslots::xol::{Area, Builder, Memory};
    use std::thread;

    const THREADS: u8 = 12;
    const SLOTS: usize = 4;
    const STEPS: u64 = 2_000;

    /// An instruction that adds `amount` to its argument, and a return in place of the trap.
    fn add(amount: u8) -> [u8; 8] {
        if cfg!(target_arch = "x86_64") {
            [0x48, 0x8d, 0x87, amount, 0, 0, 0, 0xc3] // lea rax, [rdi + amount]; ret
        } else {
            (0xd65f_03c0_9100_0000 | u64::from(amount) << 10).to_le_bytes() // add x0, x0, #amount; ret
        }
    }

    let area = Area::new(1)?;
    let page = area.addresses().len();
    let xol = &Builder::new()
        .reserved(page / 128 - SLOTS)
        .build(area, 128)?;
    thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || {
                for step in 0..STEPS {
                    // Mostly the same probe, as in a real trace.
                    let amount = if step % 16 == 0 { 2 + thread } else { 1 };
                    let slot = xol.acquire(&add(amount)).expect("the area can be written");
                    if step % 8 == 0 {
                        thread::yield_now(); // A holder may sleep and migrate.
                    }
                    // SAFETY: the slot holds a whole function of this type, and outlives the call.
                    let run: extern "C" fn(u64) -> u64 =
                        unsafe { std::mem::transmute(slot.as_ptr()) };
                    assert_eq!(run(step), step + u64::from(amount));
                }
            });
        }
    });
    let counts = xol.counts();
    assert_eq!(counts.hits + counts.writes, u64::from(THREADS) * STEPS);
    println!(
        "{THREADS} threads, {SLOTS} slots of a {page}-byte page, every result right: {counts:?}"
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
