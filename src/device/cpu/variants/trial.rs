//! Finds the fastest of a kernel's plans, from the times of slices of real launches.
//!
//! Every entrant that has code runs slices in turn. One that is clearly slower than the leader drops out after a few
//! samples, and one that is nearly as fast after many. An entrant whose code comes later then meets the survivor afresh.

use serde::{Deserialize, Serialize};

/// Shorter times are added up until they make a sample, since the clock and the caches blur them.
pub const SAMPLE_NS: u64 = 20_000;

/// With this many samples of each, an entrant that is this many times slower than the leader is out.
const CUTS: [(usize, f32); 4] = [(2, 2.0), (6, 1.4), (12, 1.15), (32, 1.0)];
const MOST_SAMPLES: usize = 64;

/// In the middle of a launch, an entrant is out only if it has this many samples and the best of them is this many times
/// slower than the leader's worst. The groups that have run so far may be much cheaper or dearer than the rest.
const ROUT: (usize, f32) = (3, 2.0);

/// No entrant is out before it has run this long. That costs little, and a program's first launches are often unlike its
/// later ones, as in a search that starts from one node.
const LEAST_TRIAL_NS: u64 = 400_000;

/// The first touch of a page of code or data can take longer than a whole slice, whichever entrant happens to make it. So
/// a slice with a page fault does not count, unless its entrant has had this many in a row: some kernels have no others.
const MOST_FAULTED_SLICES_IGNORED: u32 = 8;

/// What one slice took.
#[derive(Clone, Copy)]
pub struct Timing {
    pub entrant: usize,
    pub nanoseconds: u64,
    pub items: u64,
    pub has_faulted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Standing {
    /// Nanoseconds for each work-item, in each sample so far.
    In(Vec<f32>),
    /// With how many times slower than the leader it was; infinity if its code could not be made.
    Out(f32),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub standings: Vec<Standing>,
    /// How long each entrant has run before its latest slice, and in that. The latest does not count yet, since it may be
    /// the first of a dearer launch, of which the others have had none.
    totals: Vec<(u64, u64)>,
    /// For each entrant, the nanoseconds and work-items that do not yet make a sample.
    #[serde(skip)]
    unfinished: Vec<(u64, u64)>,
    /// For each entrant, the slices that it has run since its last without a page fault.
    #[serde(skip)]
    faulted_in_a_row: Vec<u32>,
}

impl Trial {
    pub fn grow_to(&mut self, entrants: usize) {
        self.standings.resize(entrants.max(self.standings.len()), Standing::In(Vec::new()));
        self.totals.resize(self.standings.len(), (0, 0));
    }

    /// The entrants that are still in, as bits.
    pub fn remaining(&self) -> u32 {
        (0..self.standings.len()).filter(|&entrant| self.samples(entrant).is_some()).map(|entrant| 1 << entrant).sum()
    }

    /// Notes some slices, and drops any entrant that is routed. Returns whether they made a sample.
    pub fn record(&mut self, timings: &[Timing]) -> bool {
        self.unfinished.resize(self.standings.len(), (0, 0));
        self.faulted_in_a_row.resize(self.standings.len(), 0);
        let samples = timings.iter().filter(|&&timing| self.counts(timing) && self.add_to_sample(timing)).count();
        if samples > 0 {
            self.drop_losers(|own, leader| {
                let (best, worst) = (own.iter().copied().reduce(f32::min), leader.iter().copied().reduce(f32::max));
                own.len().min(leader.len()) >= ROUT.0 && best >= worst.map(|worst| ROUT.1 * worst)
            });
        }
        samples > 0
    }

    fn counts(&mut self, timing: Timing) -> bool {
        let in_a_row = &mut self.faulted_in_a_row[timing.entrant];
        *in_a_row = if timing.has_faulted { in_a_row.saturating_add(1) } else { 0 };
        !(1..=MOST_FAULTED_SLICES_IGNORED).contains(in_a_row)
    }

    /// Returns whether that completed the sample.
    fn add_to_sample(&mut self, Timing { entrant, nanoseconds, items, .. }: Timing) -> bool {
        let (earlier, latest) = self.totals[entrant];
        self.totals[entrant] = (earlier + latest, nanoseconds);
        let (spent, done) = &mut self.unfinished[entrant];
        (*spent, *done) = (*spent + nanoseconds, *done + items);
        let Standing::In(samples) = &mut self.standings[entrant] else { return false };
        if *spent < SAMPLE_NS {
            return false;
        }
        if samples.len() == MOST_SAMPLES {
            samples.remove(0);
        }
        samples.push(std::mem::take(spent) as f32 / std::mem::take(done).max(1) as f32);
        true
    }

    /// For the end of a launch, when each entrant has had groups from all over the grid.
    pub fn judge(&mut self) {
        self.drop_losers(|own, leader| {
            CUTS.iter()
                .any(|&(needed, ratio)| own.len().min(leader.len()) >= needed && score(own) >= ratio * score(leader))
        });
    }

    /// `has_lost` is given an entrant's samples and the leader's.
    fn drop_losers(&mut self, has_lost: impl Fn(&[f32], &[f32]) -> bool) {
        let timed = |entrant: usize| {
            self.samples(entrant).filter(|it| it.len() >= CUTS[0].0).map(|it| (entrant, it, score(it)))
        };
        let timed: Vec<_> = (0..self.standings.len()).filter_map(timed).collect();
        let Some(&(leader, leading, best)) = timed.iter().min_by(|one, other| one.2.total_cmp(&other.2)) else {
            return;
        };
        let losers = timed.iter().filter(|&&(entrant, samples, _)| {
            entrant != leader && self.totals[entrant].0 >= LEAST_TRIAL_NS && has_lost(samples, leading)
        });
        let losers: Vec<_> = losers.map(|&(entrant, _, score)| (entrant, score / best)).collect();
        losers.iter().for_each(|&(entrant, ratio)| self.standings[entrant] = Standing::Out(ratio));
        // The machine and the kernel's data may have changed by the time that the next entrant comes.
        let is_contested = |entrant: usize| entrant != leader && self.samples(entrant).is_some_and(|it| !it.is_empty());
        if !losers.is_empty() && !(0..self.standings.len()).any(is_contested) {
            self.standings[leader] = Standing::In(Vec::new());
        }
    }

    fn samples(&self, entrant: usize) -> Option<&[f32]> {
        if let Standing::In(samples) = &self.standings[entrant] { Some(samples) } else { None }
    }
}

/// The mean without the slowest quarter, which is where page faults and other processes show.
fn score(samples: &[f32]) -> f32 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f32::total_cmp);
    sorted.truncate(samples.len() - samples.len().div_ceil(4));
    sorted.iter().sum::<f32>() / sorted.len() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs slices of 1,000 work-items in turn, 24 to a launch, and gives the winner and how many slices each entrant ran.
    fn run(entrants: usize, nanoseconds: impl Fn(usize, usize) -> u64) -> (u32, Vec<usize>) {
        run_with_faults(entrants, nanoseconds, |_| false)
    }

    fn run_with_faults(
        entrants: usize,
        nanoseconds: impl Fn(usize, usize) -> u64,
        faults: fn(usize) -> bool,
    ) -> (u32, Vec<usize>) {
        let (mut trial, mut slices) = (Trial::default(), vec![0; entrants]);
        trial.grow_to(entrants);
        for (turn, entrant) in (0..entrants).cycle().take(10_000).enumerate() {
            if turn % 24 == 0 {
                trial.judge();
            }
            if trial.remaining().count_ones() > 1 && trial.remaining() >> entrant & 1 == 1 {
                let (nanoseconds, has_faulted) = (nanoseconds(entrant, slices[entrant]), faults(slices[entrant]));
                trial.record(&[Timing { entrant, nanoseconds, items: 1000, has_faulted }]);
                slices[entrant] += 1;
            }
        }
        (trial.remaining(), slices)
    }

    #[test]
    fn a_far_slower_entrant_costs_three_slices_and_a_close_one_more() {
        assert_eq!(run(3, |entrant, _| [500_000, 52_000, 50_000][entrant]), (1 << 2, vec![3, 32, 32]));
    }

    #[test]
    fn a_slice_that_was_interrupted_does_not_decide() {
        let interrupted = |entrant: usize, slice: usize| {
            [60_000, 50_000][entrant] + if (entrant, slice % 8) == (1, 0) { 9_000_000 } else { 0 }
        };
        assert_eq!(run(2, interrupted).0, 1 << 1);
    }

    #[test]
    fn first_touches_do_not_decide() {
        let unlucky = |entrant: usize, slice: usize| match slice {
            ..4 => [200_000, 3_000_000][entrant],
            _ => [90_000, 60_000][entrant],
        };
        assert_eq!(run(2, unlucky).0, 1);
        assert_eq!(run_with_faults(2, unlucky, |slice| slice < 4).0, 1 << 1);
    }

    #[test]
    fn a_kernel_that_always_touches_new_pages_gets_a_winner() {
        assert_eq!(run_with_faults(2, |entrant, _| [900_000, 300_000][entrant], |_| true), (1 << 1, vec![11, 11]));
    }

    #[test]
    fn a_few_cheap_groups_do_not_decide() {
        let cheap_at_first =
            |entrant: usize, slice: usize| if entrant == 0 && slice < 2 { 20_000 } else { [90_000, 60_000][entrant] };
        assert_eq!(run(2, cheap_at_first).0, 1 << 1);
    }

    #[test]
    fn cheap_launches_at_the_start_do_not_decide() {
        let sparse_at_first = |entrant: usize, slice: usize| match slice {
            ..5 => [60_000, 20_000][entrant],
            _ => [500_000, 1_000_000][entrant],
        };
        assert_eq!(run(2, sparse_at_first).0, 1);
    }

    #[test]
    fn short_slices_add_up_to_samples() {
        assert_eq!(run(2, |entrant, _| [1000, 5000][entrant]), (1, vec![84, 84]));
    }

    #[test]
    fn an_entrant_without_code_keeps_its_place() {
        let mut trial = Trial::default();
        trial.grow_to(3);
        trial.record(&[0, 1, 0, 1, 0, 1].map(|entrant| Timing {
            entrant,
            nanoseconds: [900_000, 300_000][entrant],
            items: 1000,
            has_faulted: false,
        }));
        assert_eq!(trial.standings, [Standing::Out(3.0), Standing::In(Vec::new()), Standing::In(Vec::new())]);
    }
}
