//! A sampling profiler. A `SIGPROF` handler records each thread's whole stack, however deep. The main
//! thread sleeps until there are samples to drain, and then shows which calls took the time.
//!
//! Run it with `cargo run --example recorder`.

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    feature = "std"
))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use std::collections::{HashMap, HashSet};
    use std::convert::Infallible;
    use std::ffi::{c_int, c_void};
    use std::hint::black_box;
    use std::sync::OnceLock;
    use std::time::Duration;
    use std::{io, mem, ptr, thread};

    use kslots::recorder::{Event, Recorder};

    /// A sample is a thread's id, and then up to this many addresses of calls, innermost first.
    const MAX_DEPTH: usize = 512;

    static SAMPLES: OnceLock<Recorder<[u8]>> = OnceLock::new();

    extern "C" fn on_tick(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: under `SA_SIGINFO` the third argument is the interrupted context, and `gettid`
        // has no preconditions.
        let (context, thread) = unsafe { (&*context.cast::<libc::ucontext_t>(), libc::gettid()) };
        #[cfg(target_arch = "x86_64")]
        let address = context.uc_mcontext.gregs[libc::REG_RIP as usize] as u64;
        #[cfg(target_arch = "aarch64")]
        let address = context.uc_mcontext.pc;
        let (mut stack, mut depth) = ([0; MAX_DEPTH], 0);
        let push = |frame: &backtrace::Frame| {
            let ip = frame.ip() as u64;
            // The handler's own frames come first. After the interrupted one, each has the address
            // to return to, which may be in the next line.
            if (depth > 0 || ip == address) && ip != 0 {
                stack[depth] = ip - u64::from(depth > 0);
                depth += 1;
            }
            depth < MAX_DEPTH
        };
        // SAFETY: on Linux this is the system's unwinder, which threads may share. It allocates
        // nothing after its first use, and from glibc 2.35 and GCC 12 on takes no lock. Before
        // those, its locks are held only to unwind or load a library, which no sampled thread does.
        unsafe { backtrace::trace_unsynchronized(push) };
        if let Some(samples) = SAMPLES.get() {
            // A dropped sample is counted, and the reader will hear of it.
            let _ = samples.try_write_parts(thread as u64, bytemuck::cast_slice(&stack[..depth]));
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

    /// It recurses, so the stacks have many lengths.
    #[inline(never)]
    fn collatz_steps(number: u64) -> u64 {
        match number {
            1 => 0,
            _ => {
                1 + black_box(collatz_steps(
                    [number / 2, 3 * number + 1][(number % 2) as usize],
                ))
            }
        }
    }

    #[inline(never)]
    fn is_prime(number: u64) -> bool {
        let mut divisor = 2;
        while divisor * divisor <= number && number / divisor * divisor != number {
            divisor += 1;
        }
        divisor * divisor > number
    }

    #[inline(never)]
    fn work() {
        for number in 2..500_000 {
            black_box((collatz_steps(number), is_prime(number)));
        }
    }

    let recorder = Recorder::with_bytes(1 << 18)?;
    let samples = SAMPLES.get_or_init(|| recorder);
    let (mut stacks, mut threads, mut lost) = (HashMap::new(), HashSet::new(), 0);
    let mut drain = || {
        samples.try_visit(|event| {
            match event {
                Event::Record { record, .. } => {
                    // A record is aligned to 8.
                    let words: &[u64] = bytemuck::cast_slice(record);
                    threads.insert(words[0]);
                    *stacks.entry(words[1..].to_vec()).or_insert(0) += 1;
                }
                Event::Lost { count, .. } => lost += count,
            }
            Ok::<(), Infallible>(())
        })
    };

    // The unwinder's first use must not be in the handler.
    backtrace::trace(|_| true);
    sample_every(1_000)?;
    let workers = [thread::spawn(work), thread::spawn(work)];
    while !workers.iter().all(|worker| worker.is_finished()) {
        samples.wait(samples.capacity() / 4, Duration::from_millis(200));
        drain()?;
    }
    sample_every(0)?;
    drain()?;

    let (total, threads) = (stacks.values().sum::<u32>(), threads.len());
    let deepest = stacks.keys().map(Vec::len).max().unwrap_or(0);
    println!("{total} samples from {threads} threads, up to {deepest} calls deep, {lost} lost");
    let (mut names, mut paths) = (HashMap::new(), HashMap::new());
    for (stack, count) in stacks {
        let name =
            |&address| (names.entry(address).or_insert_with(|| function_at(address))).clone();
        let mut path = Vec::from_iter(stack.iter().map(name));
        // A recursion is shown once.
        path.dedup();
        *paths.entry(path).or_insert(0) += count;
    }
    let mut paths = Vec::from_iter(paths);
    paths.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    for (path, count) in paths.into_iter().take(3) {
        let share = 100.0 * f64::from(count) / f64::from(total);
        println!("\n{share:5.1}%  {}", path.join("\n        from "));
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
