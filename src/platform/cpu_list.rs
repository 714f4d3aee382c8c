//! Reads Linux's lists of CPUs.

/// One more than the last number of a CPU list such as `0-3,8-11`.
pub(super) fn past_highest(list: &str) -> Option<usize> {
    list.trim()
        .rsplit([',', '-'])
        .next()?
        .parse::<usize>()
        .ok()?
        .checked_add(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sparse_cpu_list_is_sized_by_its_highest_number() {
        assert_eq!(past_highest("0\n"), Some(1));
        assert_eq!(past_highest("0-255\n"), Some(256));
        assert_eq!(past_highest("0-3,8-11\n"), Some(12));
        assert_eq!(past_highest("0,2,46"), Some(47));
        assert_eq!(past_highest("\n"), None);
        assert_eq!(past_highest("0-"), None);
    }
}
