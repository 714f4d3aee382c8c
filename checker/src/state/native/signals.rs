//! The handlers of a fault on a watched page, and of the end of the instruction that made it.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::{mem, ptr};

use libc::{SIGSEGV, SIGTRAP, c_int, c_void, sigaction, siginfo_t};

use super::pages::{self, page_size};
use super::watch;
use crate::state::fiber::{self, runs_model};

type Handler = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

const CAN_STEP: bool = cfg!(target_arch = "x86_64");

/// What each of the two signals did before.
static PREVIOUS: OnceLock<[sigaction; 2]> = OnceLock::new();

/// Call it on no fiber.
pub(crate) fn install() {
    PREVIOUS.get_or_init(|| {
        // The first run of loom installs a handler that passes nothing on, so that must come first.
        loom::model::Builder::new().check(|| ());
        [(SIGSEGV, fault as Handler), (SIGTRAP, trap)].map(|(signal, handler)| {
            // SAFETY: zeros are an empty action, and the handler has the type that the flags name.
            unsafe {
                let [mut ours, mut previous] = mem::zeroed::<[sigaction; 2]>();
                ours.sa_sigaction = handler as usize;
                // A crash leaves its handler for good, so the signal must not be blocked there.
                ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER;
                sigaction(signal, &raw const ours, &raw mut previous);
                previous
            }
        })
    });
}

/// # Safety
///
/// `context` is a handler's third argument.
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
unsafe fn set_stepping(context: *mut c_void, steps: bool) {
    #[cfg(target_arch = "x86_64")]
    {
        const TRAP_FLAG: i64 = 1 << 8;
        // SAFETY: the kernel has put the interrupted code's registers there.
        let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
        let flags = &mut registers[libc::REG_EFL as usize];
        *flags = *flags & !TRAP_FLAG | if steps { TRAP_FLAG } else { 0 };
    }
}

unsafe extern "C" fn fault(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    thread_local!(static LAST_STRAY: Cell<(usize, usize)> = const { Cell::new((1, 0)) });
    // SAFETY: the kernel has filled in the cause of the signal.
    let (address, is_sent) = unsafe { ((*info).si_addr().addr(), (*info).si_code <= 0) };
    let page = address - address % page_size();
    let stray = || (address, pages::RELEASES.load(SeqCst));
    match watch::on(|watch| watch.fault(address, runs_model(), CAN_STEP)).flatten() {
        // SAFETY: this is a handler's context.
        Some(true) => unsafe { set_stepping(context, true) },
        Some(false) => {}
        // SAFETY: the page is another system thread's to watch, and this one's use keeps it allocated.
        None if pages::is_claimed(page) => unsafe {
            pages::protect(page..page + page_size(), libc::PROT_READ | libc::PROT_WRITE);
        },
        // Its watch may have ended since the fault, so the instruction gets another try.
        None if !is_sent && LAST_STRAY.replace(stray()) != stray() => {}
        None if !is_sent && fiber::is_wild(address) => fiber::crash(address),
        // SAFETY: these are a handler's arguments.
        None => unsafe { pass_on(0, signal, info, context) },
    }
}

unsafe extern "C" fn trap(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: these are a handler's arguments.
    unsafe {
        match watch::on(watch::Watch::stepped) {
            Some(true) => set_stepping(context, false),
            _ => pass_on(1, signal, info, context),
        }
    }
}

/// # Safety
///
/// The last three are a handler's arguments.
unsafe fn pass_on(which: usize, signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let previous = &PREVIOUS.wait()[which];
    // SAFETY: the action was installed, so its flags give its handler's type.
    unsafe {
        if previous.sa_flags & libc::SA_SIGINFO != 0 && previous.sa_sigaction > libc::SIG_IGN {
            mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, info, context);
        } else {
            sigaction(signal, previous, ptr::null_mut());
            libc::raise(signal);
        }
    }
}
