//! Which bytes of some memory nothing has set.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// One bit for each byte. Bytes beyond the end count as set.
pub struct Unset(Box<[AtomicU64]>);

impl Unset {
    pub fn new(bytes: u64, is_unset: bool) -> Unset {
        let unset = Unset((0..bytes.div_ceil(64)).map(|_| AtomicU64::new(0)).collect());
        unset.mark(0..bytes, is_unset);
        unset
    }

    #[inline]
    pub fn any(&self, bytes: Range<u64>) -> bool {
        masks(bytes).any(|(index, mask)| self.word(index) & mask != 0)
    }

    #[inline]
    pub fn all(&self, bytes: Range<u64>) -> bool {
        !bytes.is_empty() && masks(bytes).all(|(index, mask)| self.word(index) & mask == mask)
    }

    #[inline]
    pub fn mark(&self, bytes: Range<u64>, is_unset: bool) {
        for (index, mask) in masks(bytes) {
            let Some(word) = self.0.get(index) else { return };
            // Other threads own the neighbouring bits, so a change is atomic, and most accesses make none.
            match word.load(Acquire) & mask {
                old if is_unset && old != mask => _ = word.fetch_or(mask, AcqRel),
                old if !is_unset && old != 0 => _ = word.fetch_and(!mask, AcqRel),
                _ => {}
            }
        }
    }

    /// Makes the bytes from `to` on like the bytes `from` of `source`.
    pub fn copy(&self, to: u64, source: &Unset, from: Range<u64>) {
        let (length, any) = (from.end - from.start, source.any(from.clone()));
        if !any || source.all(from.clone()) {
            return self.mark(to..to + length, any);
        }
        self.copy(to, source, from.start..from.start + length / 2);
        self.copy(to + length / 2, source, from.start + length / 2..from.end);
    }

    #[inline]
    fn word(&self, index: usize) -> u64 {
        self.0.get(index).map_or(0, |word| word.load(Acquire))
    }
}

/// The words that hold the bits of `bytes`, each with a mask of those bits.
#[inline]
fn masks(mut bytes: Range<u64>) -> impl Iterator<Item = (usize, u64)> {
    std::iter::from_fn(move || {
        let first = bytes.start;
        let count = bytes.end.checked_sub(first).filter(|&left| left > 0)?.min(64 - first % 64);
        bytes.start += count;
        Some(((first / 64) as usize, u64::MAX >> (64 - count) << (first % 64)))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_bits_agree_with_a_list_of_flags(
            marks in prop::collection::vec((0..200u64, 0..100u64, any::<bool>()), 0..8),
            [from, to, length] in [0..200u64, 0..200, 1..100],
        ) {
            let (source, target, mut flags) = (Unset::new(300, true), Unset::new(300, false), [true; 300]);
            for (start, length, is_unset) in marks {
                source.mark(start..start + length, is_unset);
                flags[start as usize..][..length as usize].fill(is_unset);
            }
            let part = &flags[from as usize..][..length as usize];
            prop_assert_eq!(source.any(from..from + length), part.contains(&true));
            prop_assert_eq!(source.all(from..from + length), !part.contains(&false));
            target.copy(to, &source, from..from + length);
            let expected = [&[false; 300][..to as usize], part, &[false; 400][..(400 - to - length) as usize]].concat();
            prop_assert_eq!(Vec::from_iter((0..400).map(|byte| target.any(byte..byte + 1))), expected);
        }
    }
}
