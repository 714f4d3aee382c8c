//! A wrong put is reported, and changes nothing.

use libc::{EALREADY, EINVAL};

use super::pool::{KINDS, Object, Pool};

/// On two CPUs, enough to fill the home cells and have a top, a middle and a bottom of each stack.
const COUNT: u32 = 22;

#[test]
fn a_double_put_is_refused() {
    for kind in KINDS {
        let pool = Pool::new(kind, 2, COUNT);
        let all = pool.drain();
        for (back, &object) in all.iter().enumerate() {
            assert_eq!(pool.put(object), Ok(()));
            for &again in &all[..=back] {
                assert_eq!(pool.put(again), Err(EALREADY));
            }
            assert_eq!(pool.counts().0, back + 1);
        }
        pool.assert_whole();
    }
}

#[test]
fn a_put_to_another_list_is_refused_and_the_right_one_still_works() {
    for kind in KINDS {
        let home = Pool::new(kind, 2, COUNT);
        let all = home.drain();
        // The same shape, fewer CPUs, fewer slots and no slots.
        for (cpus, capacity) in [(2, COUNT), (1, COUNT), (2, 3), (2, 0)] {
            for other in KINDS.map(|kind| Pool::new(kind, cpus, capacity)) {
                let out = other.drain();
                assert!(all.iter().all(|&object| other.put(object) == Err(EINVAL)));
                assert_eq!(other.counts().0, 0);
                other.put_all(out);
                other.assert_whole();
            }
        }
        let unfilled = Pool::empty(2, COUNT);
        assert!(
            all.iter()
                .all(|&object| unfilled.put(object) == Err(EINVAL))
        );
        home.put_all(all);
        home.assert_whole();
    }
}

#[test]
fn a_node_that_no_list_lent_is_refused_whatever_it_holds() {
    for kind in KINDS {
        let pool = Pool::new(kind, 2, COUNT);
        let out = pool.drain();
        // SAFETY: we hold the objects.
        let copies = out
            .iter()
            .map(|object| unsafe { object.node().cast::<u64>().read() });
        let patterns = (0..64).flat_map(|shift| (0..4).map(move |low| (u64::MAX << shift) ^ low));
        let stranger = Object::new(0);
        for word in copies.chain(patterns).chain(0..64) {
            // SAFETY: the object is ours.
            unsafe { stranger.handle().node().cast::<u64>().write(word) };
            assert!(
                matches!(pool.put(stranger.handle()), Err(EINVAL | EALREADY)),
                "{word:#x}"
            );
        }
        assert_eq!(pool.counts().0, 0);
        pool.put_all(out);
        pool.assert_whole();
    }
}

#[test]
fn a_double_put_during_teardown_does_not_stand_in_for_an_object_that_is_out() {
    for kind in KINDS {
        let pool = Pool::new(kind, 2, COUNT);
        let mut all = pool.drain();
        let last = all.pop().unwrap();
        for object in all {
            assert_eq!(pool.put(object), Ok(()));
            assert!(!pool.try_destroy());
            assert_eq!(pool.put(object), Err(EALREADY));
            assert!(!pool.try_destroy());
        }
        assert_eq!(pool.put(last), Ok(()));
        assert!(pool.try_destroy());
    }
}
