//! A sampling profiler's use of a freelist: a signal handler borrows a buffer, even when it has
//! interrupted a thread in the middle of borrowing one.
//!
//! Run it with `cargo run --example freelist`.

#[cfg(all(unix, feature = "std"))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use std::sync::OnceLock;
    use std::{io, mem, ptr, thread};

    use kslots::Freelist;

    #[derive(Default)]
    struct Buffer {
        jobs: u64,
        samples: u64,
    }

    const THREADS: usize = 4;
    static POOL: OnceLock<Freelist<Buffer>> = OnceLock::new();

    extern "C" fn on_sample(_signal: libc::c_int) {
        if let Some(mut buffer) = POOL.get().and_then(Freelist::try_get) {
            buffer.samples += 1;
        } // Dropping the lease puts the buffer back.
    }

    // One buffer for each thread and one for its handler, so that no get can fail.
    let pool = Freelist::from_fn(2 * THREADS, |_| Buffer::default())?;
    let pool = POOL.get_or_init(|| pool);

    let every = |tv_usec| {
        let period = libc::timeval { tv_sec: 0, tv_usec };
        let timer = libc::itimerval {
            it_interval: period,
            it_value: period,
        };
        // SAFETY: all zeroes is a valid action, and the handler is async-signal-safe.
        let failed = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = on_sample as *const () as usize;
            action.sa_flags = libc::SA_RESTART;
            libc::sigaction(libc::SIGPROF, &action, ptr::null_mut()) != 0
                || libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()) != 0
        };
        if failed {
            Err(io::Error::last_os_error())
        } else {
            Ok(())
        }
    };

    every(1000)?;
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                for _ in 0..1_000_000 {
                    pool.try_get().expect("a buffer for each holder").jobs += 1;
                }
            });
        }
    });
    every(0)?;

    let misses = pool.misses();
    let mut buffers = [const { None }; 2 * THREADS];
    let free = pool.try_get_batch(&mut buffers);
    let jobs: u64 = buffers.iter().flatten().map(|buffer| buffer.jobs).sum();
    let samples: u64 = buffers.iter().flatten().map(|buffer| buffer.samples).sum();
    println!("{jobs} jobs, {samples} samples, {misses} misses, {free} buffers back");
    Ok(())
}

#[cfg(not(all(unix, feature = "std")))]
fn main() {
    eprintln!("this example needs Unix signals and the `std` feature");
}
