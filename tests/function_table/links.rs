//! Links, one call at a time, in both languages.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use kslots::function_table::MAX_LINKS;
use kslots_support::function_table::Event::{Entry, Exit, ModifyReturn};
use kslots_support::function_table::{CLinks, Event, Links, Listener, RustLinks};

use crate::{FailingAlloc, NativeC, functions, refusing_each};

type Rust = RustLinks<FailingAlloc>;
type C = CLinks<NativeC>;

/// Each event, with its cookie and result.
#[derive(Default)]
struct Log(Arc<Mutex<Vec<(Event, u64, u64)>>>);

impl Log {
    fn listener(&self, verdict: u64) -> Listener {
        let log = Arc::clone(&self.0);
        Box::new(move |event, _, cookie, result| {
            log.lock().unwrap().push((event, cookie, result));
            verdict
        })
    }

    fn take(&self) -> Vec<(Event, u64, u64)> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    fn listeners(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

both! {
    fn links_run_in_the_order_of_attaching_with_their_cookies<L: Links>() {
        let (links, log) = (L::new(), Log::default());
        let first = links.attach(false, log.listener(0), &[(8, 1), (16, 11)]).unwrap();
        let index = links.index_of(8);
        let _second = links.attach(true, log.listener(0), &[(8, 2)]).unwrap();
        let _third = links.attach(false, log.listener(0), &[(8, 3)]).unwrap();
        for index in [None, Some(index.unwrap())] {
            assert_eq!(links.call(index, 8, || 7), 7);
            let entries = [1, 2, 3].map(|cookie| (Entry, cookie, 0));
            let rest = [(ModifyReturn, 1, 0), (ModifyReturn, 3, 0), (Exit, 1, 7), (Exit, 3, 7)];
            assert_eq!(log.take(), [&entries[..], &rest].concat());
        }
        drop(first);
        assert_eq!((links.call(None, 16, || 5), links.index_of(16)), (5, None));
        links.call(index, 8, || 7);
        assert_eq!(log.take(), [(Entry, 2, 0), (Entry, 3, 0), (ModifyReturn, 3, 0), (Exit, 3, 7)]);
    }
}

both! {
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn a_call_by_index_runs_the_links_that_its_function_has_now<L: Links>() {
        let (links, log) = (L::new(), Log::default());
        let attach = |targets: &[_]| links.attach(true, log.listener(0), targets).unwrap();
        let cookies = |index, address| {
            links.call(Some(index), address, || 0);
            Vec::from_iter(log.take().into_iter().map(|(_, cookie, _)| cookie))
        };
        let first = attach(&[(8, 1)]);
        let index = links.index_of(8).unwrap();
        assert_eq!(cookies(index, 8), [1]);
        let (second, growth) = (attach(&[(8, 2)]), attach(&functions(0..1_000)));
        assert_eq!(cookies(index, 8), [1, 2]);
        drop((first, growth));
        assert_eq!(cookies(index, 8), [2]);
        for (index, address) in [(index, 0), (index, 16), (index + 1, 8), (u32::MAX, 8)] {
            assert_eq!(cookies(index, address), []);
        }
        drop(second);
        assert_eq!(cookies(index, 8), []);
        let _next_owner = attach(&functions(0..100));
        assert_eq!(links.index_of(functions(0..1)[0].0), Some(index));
        assert_eq!(cookies(index, 8), []);
    }
}

both! {
    fn a_modified_return_skips_the_function_but_no_exit<L: Links>() {
        let (links, log) = (L::new(), Log::default());
        let _links = [1, 2].map(|n| links.attach(false, log.listener(40 + n), &[(8, n)]).unwrap());
        assert_eq!(links.call(None, 8, || unreachable!()), 41);
        assert_eq!(log.take()[2..], [(ModifyReturn, 1, 0), (Exit, 1, 41), (Exit, 2, 41)]);
    }
}

both! {
    fn a_call_leaves_under_the_links_that_it_entered_under<L: Links>() {
        let (links, log) = (L::new(), Log::default());
        let mut link = links.attach(false, log.listener(0), &[(8, 1)]).ok();
        links.call(None, 8, || {
            link = None;
            assert_eq!((links.reap(), log.listeners()), (1, 1));
            link = links.attach(false, log.listener(0), &[(8, 2)]).ok();
            7
        });
        assert_eq!(log.take(), [(Entry, 1, 0), (ModifyReturn, 1, 0), (Exit, 1, 7)]);
        assert_eq!((links.reap(), log.listeners()), (0, 1));
        drop(link);
        assert_eq!(log.listeners(), 0);
    }
}

both! {
    fn a_handler_that_calls_a_traced_function_does_not_recurse<L: Links>() {
        let links = L::new();
        let address = (&raw const links).expose_provenance();
        let reenter = move |_, _, _, _| {
            // SAFETY: the handler runs on this thread, while `links` lives.
            unsafe { &*std::ptr::with_exposed_provenance::<L>(address) }.call(None, 8, || 0)
        };
        let _link = links.attach(false, Box::new(reenter), &[(8, 0)]).unwrap();
        // The function's own recursion is traced: two calls, of three handlers each.
        assert_eq!(links.call(None, 8, || links.call(None, 8, || 7)), 7);
        assert_eq!(links.missed(), 6);
    }
}

both! {
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn a_refused_attach_changes_nothing<L: Links>() {
        let (links, log) = (L::new(), Log::default());
        let attach = |targets: &[_]| links.attach(true, log.listener(0), targets);
        let mut full: Vec<_> = (0..MAX_LINKS).map(|_| attach(&[(8, 0)]).unwrap()).collect();
        let _one = attach(&[(16, 5)]).unwrap();
        let unchanged = || {
            [16, 24].into_iter().for_each(|address| _ = links.call(None, address, || 0));
            assert_eq!((log.take(), log.listeners()), (vec![(Entry, 5, 0)], MAX_LINKS + 1));
        };
        let faults = [(8, libc::EMLINK), (0, libc::EINVAL), (16, libc::ENOTUNIQ), (24, libc::ENOTUNIQ)];
        for (last, errno) in faults {
            assert_eq!(attach(&[(16, 0), (24, 0), (last, 0)]).err(), Some(errno));
            unchanged();
        }
        let many = [&[(16, 0), (24, 0)], &functions(0..20)[..]].concat();
        let (refusals, link) = refusing_each(|| links.attach(false, log.listener(0), &many), unchanged);
        assert!(refusals > 22);
        let link = std::cell::Cell::new(Some(link));
        refusing_each(|| { link.set(None); Ok(()) }, || ());
        unchanged();
        full.remove(3);
        assert!(attach(&[(8, 0)]).is_ok(), "a detached link leaves its place free");
    }
}

both! {
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn a_call_can_pin_every_link_of_a_full_function<L: Links>() {
        let (links, log) = (L::new(), Log::default());
        let cookies = || 0..MAX_LINKS as u64;
        let attach = |cookie| links.attach(false, log.listener(0), &[(8, cookie)]).unwrap();
        let mut full: Vec<_> = cookies().map(attach).collect();
        links.call(None, 8, || {
            full.clear();
            assert_eq!((links.reap(), links.index_of(8)), (MAX_LINKS, None));
            7
        });
        assert_eq!(log.take()[2 * MAX_LINKS..], Vec::from_iter(cookies().map(|at| (Exit, at, 7))));
        assert_eq!((links.reap(), log.listeners()), (0, 0));
    }
}

both! {
    fn detach_waits_for_a_running_entry_handler<L: Links>() {
        let links = L::new();
        let (tell, told) = mpsc::channel();
        let dawdle = move |_, _, _, _| {
            let tell = tell.clone();
            tell.send("began").unwrap();
            thread::sleep(Duration::from_millis(100));
            tell.send("ended").unwrap();
            0
        };
        let link = links.attach(true, Box::new(dawdle), &[(8, 0)]).unwrap();
        let address = (&raw const links).expose_provenance();
        thread::scope(|scope| {
            scope.spawn(move || {
                // SAFETY: `links` outlives the scope, and no other thread makes calls.
                unsafe { &*std::ptr::with_exposed_provenance::<L>(address) }.call(None, 8, || 0)
            });
            assert_eq!(told.recv(), Ok("began"));
            drop(link);
            assert_eq!(told.try_recv(), Ok("ended"));
        });
    }
}

both! {
    fn releasing_a_link_may_detach_another<L: Links>() {
        struct Owner<T>(#[allow(dead_code, reason = "it is only dropped")] T);
        // SAFETY: the link inside is only dropped, and on this thread.
        unsafe impl<T> Send for Owner<T> {}
        // SAFETY: a shared owner gives access to nothing.
        unsafe impl<T> Sync for Owner<T> {}

        let (links, log) = (L::new(), Log::default());
        let inner = Owner(links.attach(false, log.listener(0), &[(8, 0)]).unwrap());
        let owning = move |_, _, _, _| size_of_val(&inner) as u64;
        drop(links.attach(true, Box::new(owning), &[(16, 0)]).unwrap());
        assert_eq!((links.index_of(8), log.listeners()), (None, 0));
    }
}

/// The glue destroys what it failed to make.
#[test]
#[cfg_attr(miri, ignore = "calls the C")]
fn in_c_a_failed_init_leaves_what_is_harmless_to_destroy() {
    use kslots_c::function_table::{Dispatcher, NATIVE, Table};
    let table = || Table::new(&NATIVE, 0).ok_or(libc::ENOMEM).map(drop);
    let dispatcher = || Dispatcher::new(&NATIVE, 0).ok_or(libc::ENOMEM).map(drop);
    let nothing_live = || assert_eq!(kslots_c::script::live_allocations(), 0);
    // The glue's own allocation, the generation, and the per-CPU state.
    assert_eq!(crate::refusing_each(table, nothing_live).0, 2);
    assert_eq!(crate::refusing_each(dispatcher, nothing_live).0, 3);
}

/// With no `rcu_barrier()`, which a writer in the kernel does not call either.
#[test]
#[cfg_attr(miri, ignore = "calls the C")]
fn in_c_attaching_frees_what_it_retired_once_that_passes_4_mib() {
    let (links, log, all) = (C::new(), Log::default(), functions(0..10_000));
    let mut attached = Vec::new();
    for count in 1..=8 {
        attached.push(links.attach(true, log.listener(0), &all).unwrap());
        let retired_chains = kslots_c::script::live_allocations() as usize - all.len();
        let bytes = retired_chains * (48 + 16 * count / 2);
        assert!(bytes <= 4 << 20, "{retired_chains} after {count} links");
    }
}
