//! A process that gives up system calls after it has started.

use std::sync::Arc;

use kslots::function_table::{Dispatcher, FunctionTable, Handlers};
use kslots_support::needs::{Need, met};
use kslots_support::{process::isolated, seccomp};

#[test]
fn writers_carry_on_once_membarrier_is_refused() {
    if !met(&[Need::Seccomp]) {
        return;
    }
    isolated("", || {
        let (table, value) = (FunctionTable::new().unwrap(), Arc::new(()));
        let dispatcher = Dispatcher::<()>::new().unwrap();
        let attach = |at| dispatcher.attach(Handlers::new(Arc::clone(&value)), &[(at, 0)]);
        let links = [8, 16].map(|at| attach(at).unwrap());
        table.insert(8, Arc::clone(&value)).unwrap();
        seccomp::refuse(libc::SYS_membarrier);
        drop(links);
        table.remove(8).unwrap();
        table.synchronize();
        assert_eq!(Arc::strong_count(&value), 1);
        assert!(FunctionTable::<u8>::new().is_ok());
    });
}
