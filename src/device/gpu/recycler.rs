//! A pool of things that are free again once nobody else holds them.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use crate::device::Result;

/// Whatever is in flight holds a clone of what it uses, so nothing is handed out twice, and nothing waits: when too
/// little is free, the pool grows.
pub struct Recycler<T> {
    all: Vec<Arc<T>>,
    free: Vec<Arc<T>>,
}

impl<T> Default for Recycler<T> {
    fn default() -> Self {
        Recycler { all: Vec::new(), free: Vec::new() }
    }
}

impl<T> Recycler<T> {
    /// `grow` is told how many things there are, and makes at least one more.
    pub fn take(&mut self, grow: impl FnOnce(usize) -> Result<Vec<T>>) -> Result<Arc<T>> {
        if self.free.is_empty() {
            self.free.extend(self.all.iter().filter(|thing| Arc::strong_count(thing) == 1).cloned());
            // Pairs with the release in the last user's drop.
            fence(Ordering::Acquire);
            // Growing before the pool is exhausted keeps the scans rare.
            if self.free.len() <= self.all.len() / 4 {
                match grow(self.all.len()) {
                    Ok(more) => self.add(more),
                    Err(error) if self.free.is_empty() => return Err(error),
                    Err(_) => {}
                }
            }
        }
        Ok(self.free.pop().expect("the pool has grown"))
    }

    pub fn add(&mut self, more: Vec<T>) {
        let known = self.all.len();
        self.all.extend(more.into_iter().map(Arc::new));
        self.free.reserve(self.all.len());
        self.free.extend_from_slice(&self.all[known..]);
    }

    pub fn size(&self) -> usize {
        self.all.len()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn nothing_held_is_handed_out_and_the_pool_stays_near_what_is_held() {
        let mut pool = Recycler::default();
        let mut held: VecDeque<Arc<usize>> = VecDeque::new();
        for _ in 0..10_000 {
            let thing = pool.take(|count| Ok((count..count + 8).collect())).unwrap();
            assert!(!held.contains(&thing));
            held.push_front(thing);
            held.truncate(100);
        }
        assert!(pool.size() <= 150, "{}", pool.size());
    }
}
