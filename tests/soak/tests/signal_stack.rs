//! The stack that a handler needs in a debug build. The `kslots` package's own tests are
//! optimized a little, and so would not show it.

#![cfg(all(target_os = "linux", not(miri)))]

use std::sync::OnceLock;
use std::{mem, ptr};

use kslots::Freelist;
use kslots::freelist::Builder;

static LIST: OnceLock<Freelist<u64>> = OnceLock::new();

extern "C" fn idle(_: libc::c_int) {}

extern "C" fn borrow(_: libc::c_int) {
    drop(LIST.get().map(|list| list.try_get()));
}

/// How much of an alternate stack the handler and the kernel's frame use.
fn stack_used(handler: extern "C" fn(libc::c_int)) -> usize {
    const PAINT: u8 = 0xa5;
    let stack = vec![PAINT; 1 << 17].leak();
    // SAFETY: the stack is never freed, all zeroes is a valid action, and the handlers make only
    // calls that are safe in one.
    unsafe {
        let alternate = libc::stack_t {
            ss_sp: stack.as_mut_ptr().cast(),
            ss_flags: 0,
            ss_size: stack.len(),
        };
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_ONSTACK;
        libc::sigaltstack(&alternate, ptr::null_mut());
        libc::sigaction(libc::SIGUSR1, &action, ptr::null_mut());
        libc::raise(libc::SIGUSR1);
    }
    stack.iter().skip_while(|&&byte| byte == PAINT).count()
}

/// Rust's own alternate stack has 8 KiB, of which the kernel's frame takes up to half.
#[test]
fn a_get_that_steals_and_its_put_fit_in_half_of_rusts_signal_stack() {
    let build = || Builder::new().cpus(8192).build_from_fn(1, |_| 0).unwrap();
    drop(LIST.get_or_init(build).try_get_on(8191));
    let used = stack_used(borrow) - stack_used(idle);
    println!("{used} bytes");
    assert!((1..=4096).contains(&used));
}
