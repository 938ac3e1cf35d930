//! A set of bytes, as ranges.

use std::ops::Range;

/// Sorted, and no two ranges touch.
#[derive(Clone, Debug, Default)]
pub struct Ranges(Vec<Range<usize>>);

impl Ranges {
    pub fn covers(&self, range: &Range<usize>) -> bool {
        self.within(range).next().as_ref() == Some(range)
    }

    /// The parts of `range` that are in the set.
    pub fn within(&self, range: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
        self.0[self.overlapping(range)].iter().map(|part| part.start.max(range.start)..part.end.min(range.end))
    }

    /// The parts of `range` that are not in the set.
    pub fn gaps(&self, range: &Range<usize>) -> Vec<Range<usize>> {
        let starts = [range.start].into_iter().chain(self.within(range).map(|part| part.end));
        let ends = self.within(range).map(|part| part.start).chain([range.end]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()).collect()
    }

    pub fn insert(&mut self, range: &Range<usize>) {
        let touching = self.0.partition_point(|part| part.end < range.start)
            ..self.0.partition_point(|part| part.start <= range.end);
        let merged = self.0[touching.clone()]
            .iter()
            .fold(range.clone(), |all, part| all.start.min(part.start)..all.end.max(part.end));
        self.0.splice(touching, [merged]);
    }

    pub fn remove(&mut self, range: &Range<usize>) {
        let overlapping = self.overlapping(range);
        if !overlapping.is_empty() {
            let ends = [self.0[overlapping.start].start..range.start, range.end..self.0[overlapping.end - 1].end];
            self.0.splice(overlapping, ends.into_iter().filter(|end| !end.is_empty()));
        }
    }

    /// Indices. `range` is not empty.
    fn overlapping(&self, range: &Range<usize>) -> Range<usize> {
        self.0.partition_point(|part| part.end <= range.start)..self.0.partition_point(|part| part.start < range.end)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn agrees_with_a_bit_map(steps in prop::collection::vec((any::<bool>(), 0..40usize, 1..20usize), 1..30)) {
            let (mut set, mut model) = (Ranges::default(), [false; 64]);
            for (insert, start, length) in steps {
                let range = start..start + length;
                let absent: Vec<_> = range.clone().filter(|&byte| !model[byte]).collect();
                prop_assert_eq!(set.covers(&range), absent.is_empty());
                prop_assert_eq!(set.within(&range).flatten().count(), length - absent.len());
                prop_assert_eq!(set.gaps(&range).into_iter().flatten().collect::<Vec<_>>(), absent);
                if insert { set.insert(&range) } else { set.remove(&range) }
                model[range].fill(insert);
            }
        }
    }
}
