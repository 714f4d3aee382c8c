//! Finds the calls of Linux's allocators in C.

/// The lines that call a function named like an allocator, other than one of ours.
pub fn lines_that_allocate(source: &str) -> impl Iterator<Item = usize> {
    let allocates = |line: &str| {
        let code = line.split("/*").next().unwrap_or_default().trim_start();
        let is_comment = code.starts_with("* ");
        let mut callees = (code
            .split_inclusive('(')
            .filter_map(|text| text.strip_suffix('(')))
        .filter_map(|text| {
            text.rsplit(|c: char| !c.is_alphanumeric() && c != '_')
                .next()
        });
        !is_comment
            && callees.any(|name| {
                (name.contains("alloc") || name.contains("memdup")) && !name.contains("ks_")
            })
    };
    (1..)
        .zip(source.lines())
        .filter_map(move |(number, line)| allocates(line).then_some(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_of_the_kernels_allocators_are_sites() {
        let source = "\
 * as for kvmalloc()
x = f(kzalloc(8, gfp)); /* kmalloc() */
/* kmalloc() aligns */
y = __ks_freelist_alloc(8);
kvfree(stride->allocation + roundup_pow_of_two(3));
*z = alloc_percpu(int);";
        assert_eq!(lines_that_allocate(source).collect::<Vec<_>>(), [2, 6]);
    }
}
