//! Finds the calls of Linux's allocators in C.

use crate::comments::blank;

/// The lines that call a function named like an allocator, other than one of ours.
pub fn lines_that_allocate(source: &str) -> impl Iterator<Item = usize> {
    let allocates = |code: &str| {
        let mut callees = code.rsplit('(').skip(1).filter_map(|before| {
            let mut words = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_');
            words.next()
        });
        callees.any(|name| {
            (name.contains("alloc") || name.contains("memdup")) && !name.contains("ks_")
        })
    };
    (1..)
        .zip(blank(source, true))
        .filter_map(move |(number, code)| allocates(&code).then_some(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_of_the_kernels_allocators_are_sites() {
        let source = "\
/* as for kvmalloc() */
x = f(kzalloc(8, gfp)); /* kmalloc() */
/* kmalloc() aligns */
y = __ks_freelist_alloc(8);
kvfree(stride->allocation + roundup_pow_of_two(3));
/* why */ *z = alloc_percpu(int);";
        assert_eq!(lines_that_allocate(source).collect::<Vec<_>>(), [2, 6]);
    }
}
