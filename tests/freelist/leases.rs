//! Leases where other crates want an owner of bytes.

use std::sync::Arc;
use std::thread;

use bytes::Bytes;
use kslots::{Freelist, StaticFreelist};

fn fill(buffer: &mut impl AsMut<[u8]>) {
    buffer.as_mut().copy_from_slice(b"kslots");
}

#[test]
fn bytes_keeps_an_arc_lease_until_its_last_slice_goes() {
    let list = Arc::new(Freelist::from_fn(1, |_| vec![0u8; 6]).unwrap());
    let mut lease = list.try_get_arc().unwrap();
    fill(&mut lease);
    let start = lease.as_ptr();
    let bytes = Bytes::from_owner(lease);
    assert_eq!(bytes.as_ptr(), start, "it was copied");
    let tail = bytes.slice(1..);
    drop(bytes);
    assert!(list.try_get().is_none());
    let reader = thread::spawn(move || assert_eq!(tail, "slots"));
    reader.join().unwrap();
    assert_eq!(*list.try_get().unwrap(), b"kslots");
}

#[test]
fn bytes_takes_a_static_lists_lease() {
    static LIST: StaticFreelist<[u8; 6], 1, 1> = StaticFreelist::new([[[0; 6]]]);
    let mut lease = LIST.try_get().unwrap();
    fill(&mut lease);
    let bytes = Bytes::from_owner(lease);
    assert_eq!((&bytes[..], LIST.free_estimate()), (&b"kslots"[..], 0));
    drop(bytes);
    assert_eq!(LIST.free_estimate(), 1);
}
