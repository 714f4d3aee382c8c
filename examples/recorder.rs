//! A sampling profiler. A `SIGPROF` handler records where each thread was, while the main thread
//! drains the samples and then shows which functions took the time.
//!
//! Run it with `cargo run --example recorder`.

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    feature = "std"
))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use std::collections::{HashMap, HashSet};
    use std::ffi::{c_int, c_void};
    use std::hint::black_box;
    use std::sync::OnceLock;
    use std::time::Duration;
    use std::{io, mem, ptr, thread};

    use bytemuck::{Pod, Zeroable};
    use kslots::recorder::{Event, Recorder};

    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct Sample {
        address: u64,
        thread: u64,
    }

    static SAMPLES: OnceLock<Recorder<Sample>> = OnceLock::new();

    extern "C" fn on_tick(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: under `SA_SIGINFO` the third argument is the interrupted context, and `gettid`
        // has no preconditions.
        let (context, thread) = unsafe { (&*context.cast::<libc::ucontext_t>(), libc::gettid()) };
        #[cfg(target_arch = "x86_64")]
        let address = context.uc_mcontext.gregs[libc::REG_RIP as usize] as u64;
        #[cfg(target_arch = "aarch64")]
        let address = context.uc_mcontext.pc;
        if let Some(samples) = SAMPLES.get() {
            let thread = thread as u64;
            // A dropped sample is counted, and the reader will hear of it.
            let _ = samples.try_write(Sample { address, thread });
        }
    }

    /// Sends `SIGPROF` after each period of CPU time; 0 stops that.
    fn sample_every(microseconds: libc::suseconds_t) -> io::Result<()> {
        // SAFETY: all zeroes is a valid action and timer, and the handler is async-signal-safe.
        let failed = unsafe {
            let (mut action, mut timer): (libc::sigaction, libc::itimerval) = mem::zeroed();
            action.sa_sigaction = on_tick as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            timer.it_interval.tv_usec = microseconds;
            timer.it_value = timer.it_interval;
            libc::sigaction(libc::SIGPROF, &action, ptr::null_mut()) != 0
                || libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()) != 0
        };
        match failed {
            true => Err(io::Error::last_os_error()),
            false => Ok(()),
        }
    }

    /// The outermost of the functions that were inlined at `address`.
    fn function_at(address: u64) -> String {
        let mut name = None;
        // It expects a return address, and looks one byte before it.
        backtrace::resolve(
            ptr::without_provenance_mut(address as usize + 1),
            |symbol| {
                name = symbol.name().map(|name| format!("{name:#}"));
            },
        );
        name.unwrap_or_else(|| format!("{address:#x}"))
    }

    #[inline(never)]
    fn collatz_steps(mut number: u64) -> u64 {
        let mut steps = 0;
        while number != 1 {
            number = [number / 2, 3 * number + 1][(number % 2) as usize];
            steps += 1;
        }
        steps
    }

    #[inline(never)]
    fn is_prime(number: u64) -> bool {
        let mut divisor = 2;
        while divisor * divisor <= number && number / divisor * divisor != number {
            divisor += 1;
        }
        divisor * divisor > number
    }

    let recorder = Recorder::with_capacity(256)?;
    let samples = SAMPLES.get_or_init(|| recorder);
    let (mut taken, mut lost) = (Vec::new(), 0);
    let mut drain = || {
        for event in samples.drain() {
            match event {
                Event::Record { record, .. } => taken.push(record),
                Event::Lost { count, .. } => lost += count,
            }
        }
    };

    sample_every(1_000)?;
    let work = || {
        for number in 2..1_000_000 {
            black_box((collatz_steps(number), is_prime(number)));
        }
    };
    let workers = [thread::spawn(work), thread::spawn(work)];
    while !workers.iter().all(|worker| worker.is_finished()) {
        thread::sleep(Duration::from_millis(50));
        drain();
    }
    sample_every(0)?;
    drain();

    let (mut functions, mut threads) = (HashMap::new(), HashSet::new());
    for sample in &taken {
        *functions.entry(function_at(sample.address)).or_insert(0) += 1;
        threads.insert(sample.thread);
    }
    let (total, threads) = (taken.len(), threads.len());
    println!("{total} samples from {threads} threads, {lost} lost");
    let mut functions = Vec::from_iter(functions);
    functions.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    for (name, count) in functions.into_iter().take(5) {
        println!("{:5.1}%  {name}", 100.0 * f64::from(count) / total as f64);
    }
    Ok(())
}

#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    feature = "std"
)))]
fn main() {
    eprintln!("this example needs Linux on x86-64 or arm64, and the `std` feature");
}
