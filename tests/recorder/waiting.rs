//! Sleeping until there are records.

use std::thread;
use std::time::Duration;

use kslots::recorder::Mode;
use kslots_support::process::{allowed_cpus, pin_to};
use kslots_support::recorder::{CLog, CRecorder, Log, RustLog, RustRecorder, Subject};
use kslots_support::without_hanging;

use crate::{Host, drained};

const BRIEF: Duration = Duration::from_millis(5);

fn wakes_at_the_watermark<R: Subject<u64> + Sync>() {
    let (recorder, cpu) = (R::new(8, Mode::DropNewest), allowed_cpus()[0]);
    pin_to(cpu);
    for _ in 0..10 {
        assert!(!recorder.wait(0, Duration::ZERO));
        (0..2).for_each(|record| assert!(recorder.write(record)));
        assert!(recorder.wait(2, Duration::ZERO) && !recorder.wait(3, BRIEF));
        thread::scope(|scope| {
            let recorder = &recorder;
            // The last is past the capacity.
            let sleepers = [3, 5, 99]
                .map(|watermark| scope.spawn(move || recorder.wait(watermark, Duration::MAX)));
            for (sleeper, writes) in sleepers.into_iter().zip([1, 2, 3]) {
                thread::sleep(BRIEF);
                assert!(!sleeper.is_finished());
                (0..writes).for_each(|record| assert!(recorder.write(record)));
                assert!(sleeper.join().unwrap());
            }
        });
        assert_eq!(drained(&recorder, cpu).len(), 8);
    }
}

#[test]
fn each_sleeper_wakes_at_its_own_watermark_or_its_time_out() {
    without_hanging(wakes_at_the_watermark::<RustRecorder<u64, Host>>);
    without_hanging(wakes_at_the_watermark::<CRecorder<u64, Host>>);
}

#[test]
fn a_drop_wakes_a_sleeper_until_a_reader_is_told() {
    fn check<L: Log + Sync>() {
        let (log, cpu) = (L::new(256, Mode::DropNewest), allowed_cpus()[0]);
        pin_to(cpu);
        thread::scope(|scope| {
            let sleeper = scope.spawn(|| log.wait(256, Duration::MAX));
            assert!(log.write(0, &[0; 150], None));
            thread::sleep(BRIEF);
            assert!(!sleeper.is_finished() && !log.write(0, &[0; 150], None));
        });
        assert!(log.wait(256, Duration::ZERO));
        log.drain(cpu, usize::MAX, |_| ());
        assert!(!log.wait(1, Duration::ZERO));
    }
    without_hanging(check::<RustLog<Host>>);
    without_hanging(check::<CLog<Host>>);
}
