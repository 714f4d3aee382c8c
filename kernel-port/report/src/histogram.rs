//! A distribution in bounded memory.

/// A bucket holds the values that agree in this many leading bits.
const PRECISION: u32 = 8;

/// Durations in nanoseconds. The count, total and extremes are exact, and other
/// percentiles are within 0.4%.
///
/// There is one for each task, and most tasks wait only a few times, so it keeps
/// only the buckets in use: at most 7,424.
#[derive(Clone, Default)]
pub struct Histogram {
    /// The middle of each bucket and its count, in order.
    buckets: Vec<(u64, u64)>,
    count: u64,
    total: u64,
    extremes: Option<(u64, u64)>,
}

impl Histogram {
    pub(crate) fn add(&mut self, value: u64) {
        let spare_bits = (u64::BITS - value.leading_zeros()).saturating_sub(PRECISION);
        let width = 1u64 << spare_bits;
        let middle = (value & !(width - 1)) + width / 2;
        match self.buckets.binary_search_by_key(&middle, |&(key, _)| key) {
            Ok(index) => self.buckets[index].1 += 1,
            Err(index) => self.buckets.insert(index, (middle, 1)),
        }
        self.count += 1;
        self.total = self.total.saturating_add(value);
        let (min, max) = self.extremes.unwrap_or((value, value));
        self.extremes = Some((min.min(value), max.max(value)));
    }

    /// How many durations it holds.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their sum.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The least duration that `percent` of them do not exceed, if there are any.
    pub fn percentile(&self, percent: u64) -> Option<u64> {
        let (min, max) = self.extremes?;
        let rank = (self.count * percent).div_ceil(100);
        if rank >= self.count {
            return Some(max);
        }
        if rank <= 1 {
            return Some(min);
        }
        let mut seen = 0;
        let (middle, _) = self.buckets.iter().find(|(_, count)| {
            seen += count;
            seen >= rank
        })?;
        Some(min.max(*middle).min(max))
    }
}

#[test]
fn percentiles_are_within_the_stated_error_at_every_scale() {
    let mut random = fastrand::Rng::with_seed(1);
    for length in [1u64, 2, 3, 100, 5000] {
        let mut values: Vec<_> = (0..length)
            .map(|_| random.u64(..) >> random.u32(..64))
            .collect();
        let mut histogram = Histogram::default();
        values.iter().for_each(|&value| histogram.add(value));
        values.sort();
        for percent in 1..=100 {
            let exact = values[(length * percent).div_ceil(100) as usize - 1];
            let found = histogram.percentile(percent).unwrap();
            assert!(found.abs_diff(exact) <= exact / 250, "{found} for {exact}");
        }
        assert_eq!(histogram.percentile(0).as_ref(), values.first());
        assert_eq!(histogram.percentile(100).as_ref(), values.last());
        assert_eq!(histogram.count(), length);
    }
}
