//! Dropping a link where a wait would never end.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Barrier, LazyLock, Mutex};
use std::thread;

use kslots::function_table::{Dispatcher, Handlers, Link, WriteError};
use kslots_support::without_hanging;

type Static = LazyLock<Dispatcher<()>>;

#[test]
fn handlers_on_two_threads_may_each_drop_their_own_link() {
    static DISPATCHER: Static = LazyLock::new(|| Dispatcher::new().unwrap());
    static BOTH_INSIDE: Barrier = Barrier::new(2);
    type Own = Arc<Mutex<Option<Link<'static, ()>>>>;
    let owners = [8, 16].map(|address| {
        let own = Own::default();
        let handlers = Handlers::new(Arc::clone(&own)).on_entry(|own, hit| {
            if hit.cookie == 1 {
                BOTH_INSIDE.wait();
                own.lock().unwrap().take();
                BOTH_INSIDE.wait();
                assert_eq!(Arc::strong_count(own), 2, "the state outlives its handler");
            }
        });
        let link = DISPATCHER.attach(handlers, &[(address, 1), (24 - address, 0)]);
        *own.lock().unwrap() = link.ok();
        own
    });
    without_hanging(|| {
        thread::scope(|scope| {
            for address in [8, 16] {
                scope.spawn(move || DISPATCHER.caller().unwrap().call(address, &(), || 0));
            }
        });
    });
    assert_eq!((DISPATCHER.index_of(8), DISPATCHER.reap()), (None, 0));
    assert_eq!(owners.each_ref().map(Arc::strong_count), [1, 1]);
}

#[test]
fn handlers_of_two_dispatchers_may_drop_each_others_links() {
    static DISPATCHERS: [Static; 2] = [const { LazyLock::new(|| Dispatcher::new().unwrap()) }; 2];
    static LINKS: [Mutex<Option<Link<'static, ()>>>; 2] = [const { Mutex::new(None) }; 2];
    static BOTH_INSIDE: Barrier = Barrier::new(2);
    for (ours, dispatcher) in DISPATCHERS.iter().enumerate() {
        let handlers = Handlers::new(1 - ours).on_entry(|&theirs, _| {
            BOTH_INSIDE.wait();
            LINKS[theirs].lock().unwrap().take();
        });
        *LINKS[ours].lock().unwrap() = dispatcher.attach(handlers, &[(8, 0)]).ok();
    }
    without_hanging(|| {
        thread::scope(|scope| {
            for dispatcher in &DISPATCHERS {
                scope.spawn(|| dispatcher.caller().unwrap().call(8, &(), || 0));
            }
        });
    });
    for dispatcher in &DISPATCHERS {
        assert_eq!((dispatcher.index_of(8), dispatcher.reap()), (None, 0));
    }
}

#[test]
fn a_links_state_may_own_another_link() {
    static DISPATCHER: Static = LazyLock::new(|| Dispatcher::new().unwrap());
    let owning = |address| {
        let inner = DISPATCHER.attach(Handlers::new(()), &[(8, 0)]).unwrap();
        DISPATCHER.attach(Handlers::new(inner), &[(address, 0)])
    };
    without_hanging(|| {
        drop(owning(16).unwrap());
        assert_eq!(DISPATCHER.index_of(8), None);
        assert_eq!(owning(0).err(), Some(WriteError::NullAddress));
        assert_eq!(DISPATCHER.index_of(8), None);
    });
}

#[test]
fn a_detach_does_not_wait_for_a_handler_of_another_function() {
    let dispatcher = Dispatcher::<Barrier>::new().unwrap();
    let stall = Handlers::<_, Barrier>::new(()).on_entry(|(), hit| {
        hit.args.wait();
        hit.args.wait();
    });
    let _stalling = dispatcher.attach(stall, &[(8, 0)]).unwrap();
    let (state, steps) = (Arc::new(AtomicU32::new(0)), Barrier::new(2));
    let count = Handlers::new(Arc::clone(&state)).on_entry(|n, _| _ = n.fetch_add(1, Relaxed));
    let link = dispatcher.attach(count, &[(16, 0)]).unwrap();
    without_hanging(|| {
        thread::scope(|scope| {
            scope.spawn(|| {
                let caller = dispatcher.caller().unwrap();
                [16, 8].map(|address| caller.call(address, &steps, || 0))
            });
            steps.wait();
            drop(link);
            let left = (state.load(Relaxed), Arc::strong_count(&state));
            steps.wait();
            assert_eq!(left, (1, 1));
        });
    });
}

#[test]
fn a_batch_detaches_each_of_its_links_and_no_other() {
    let (dispatchers, state) = (
        [(); 2].map(|()| Dispatcher::<()>::new().unwrap()),
        Arc::new(()),
    );
    let attach = |dispatcher: usize, address| {
        let handlers = Handlers::new(Arc::clone(&state)).on_exit(|_, _, _| ());
        (dispatchers[dispatcher].attach(handlers, &[(address, 0)])).unwrap()
    };
    let _kept = attach(0, 8);
    let batch = [(1, 8), (0, 8), (0, 16), (0, 16), (1, 16), (0, 24)];
    dispatchers[0].detach_batch(batch.map(|(dispatcher, address)| attach(dispatcher, address)));
    let traced = |it: &Dispatcher<()>| [8, 16, 24].map(|address| it.index_of(address).is_some());
    assert_eq!(
        dispatchers.each_ref().map(traced),
        [[true, false, false], [false; 3]]
    );
    assert_eq!(Arc::strong_count(&state), 2);
}
