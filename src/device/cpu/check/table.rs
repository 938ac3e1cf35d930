//! A sparse array that threads share without a lock, laid out like a page table.

use std::sync::OnceLock;

const BITS: u32 = 9;
const ENTRIES: usize = 1 << BITS;

type Level<T> = OnceLock<Box<[T; ENTRIES]>>;
type TwoLevels<T> = Level<Level<T>>;

/// Only the lowest 45 bits of an index count, which is enough for every word of a process's address space.
#[derive(Default)]
pub struct Table<T>(TwoLevels<TwoLevels<Level<T>>>);

impl<T: Default> Table<T> {
    /// Makes the entry and its neighbours if they are not there yet.
    #[inline]
    pub fn entry(&self, index: u64) -> &T {
        self.get(index).unwrap_or_else(|| self.make(index))
    }

    #[inline]
    pub fn get(&self, index: u64) -> Option<&T> {
        let [a, b, c, d, e] = path(index);
        Some(&self.0.get()?[a].get()?[b].get()?[c].get()?[d].get()?[e])
    }

    #[cold]
    fn make(&self, index: u64) -> &T {
        fn fill<T: Default>(level: &Level<T>) -> &[T; ENTRIES] {
            level.get_or_init(|| Box::new(std::array::from_fn(|_| T::default())))
        }
        let [a, b, c, d, e] = path(index);
        &fill(&fill(&fill(&fill(&fill(&self.0)[a])[b])[c])[d])[e]
    }
}

#[inline]
fn path(index: u64) -> [usize; 5] {
    [4, 3, 2, 1, 0].map(|level| (index >> (level * BITS)) as usize % ENTRIES)
}
