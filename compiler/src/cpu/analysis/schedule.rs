//! The path that a vector of work-items takes through the graph: partial linearization.
//!
//! Lanes that disagree at a branch are parked at its two targets, and the vector always runs the earliest block at which
//! any lane is parked. This module works out, for each block, where other lanes may be parked while it runs: its
//! *pending* set. All else follows from those sets.
//!
//! - A uniform branch to a block before all pending ones stays a plain branch.
//! - Otherwise the vector goes to the earliest candidate and *tests* it, skipping it if no lane is there. A block
//!   therefore never runs with an empty mask, and uniform loads, stores and branches in it need no guard.
//! - An edge into a block that is already pending makes it a *join*: lanes arrive there at different times, so its phis
//!   vary. This covers the exits of divergent loops too.
//! - A loop's header comes before all that is pending at its latch, so a loop repeats while any lane remains in it.

use std::collections::BTreeSet;

use super::flow::{Exit, Flow};

pub type Pending = BTreeSet<usize>;

/// Where the vector goes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Move {
    /// To a block that some lane is known to be at.
    Enter(usize),
    /// To a block that may have no lane.
    Test(usize),
    /// No lane is left in the region.
    Done,
}

impl Move {
    /// The step after the running lanes have gone to `targets`, and what is pending then.
    pub fn after(pending: &Pending, targets: &[usize]) -> (Move, Pending) {
        let mut pending = pending.clone();
        pending.extend(targets);
        let step = match pending.pop_first() {
            Some(next) if targets == [next] => Move::Enter(next),
            Some(next) => Move::Test(next),
            None => Move::Done,
        };
        (step, pending)
    }
}

pub struct Schedule {
    /// What is pending when each block runs; `None` if it never does.
    pub running: Vec<Option<Pending>>,
    /// What is pending when each block is tested; `None` if it never is.
    pub testing: Vec<Option<Pending>>,
    pub joins: Vec<bool>,
    /// Some lanes may leave the region while others are pending.
    pub ragged: bool,
}

impl Schedule {
    /// Follows all lanes from each of `starts` to the next barrier or the return.
    pub fn new(flow: &Flow, divergent: &[bool], starts: &[usize]) -> Schedule {
        Schedule::follow(flow, divergent, starts, false)
    }

    /// Follows all lanes through the whole kernel. Lanes that part before a barrier may join behind it.
    pub fn through_barriers(flow: &Flow, divergent: &[bool]) -> Schedule {
        Schedule::follow(flow, divergent, &[0], true)
    }

    fn follow(flow: &Flow, divergent: &[bool], starts: &[usize], passes_barriers: bool) -> Schedule {
        let count = flow.nodes.len();
        let mut schedule = Schedule {
            running: vec![None; count],
            testing: vec![None; count],
            joins: vec![false; count],
            ragged: false,
        };
        let mut stale = BTreeSet::new();
        for &start in starts {
            schedule.reach((Move::Enter(start), Pending::new()), &mut stale);
        }
        while let Some(block) = stale.pop_first() {
            if let Some(pending) = &schedule.testing[block] {
                schedule.reach(Move::after(pending, &[]), &mut stale);
            }
            let pending = schedule.running[block].clone().expect("a stale block has been reached");
            let ways: &[&[usize]] = match flow.nodes[block].exit {
                Exit::Barrier(resume) if passes_barriers => &[&[resume]],
                Exit::Return | Exit::Barrier(_) => &[&[]],
                Exit::Jump(to) => &[&[to]],
                Exit::Branch { then, otherwise, .. } if divergent[block] => &[&[then, otherwise]],
                Exit::Branch { then, otherwise, .. } => &[&[then], &[otherwise]],
            };
            for targets in ways {
                schedule.ragged |= targets.is_empty() && !pending.is_empty();
                targets.iter().for_each(|to| schedule.joins[*to] |= pending.contains(to));
                schedule.reach(Move::after(&pending, targets), &mut stale);
            }
        }
        schedule
    }

    fn reach(&mut self, (step, pending): (Move, Pending), stale: &mut BTreeSet<usize>) {
        let grow = |known: &mut Option<Pending>| {
            let is_news = known.as_ref().is_none_or(|known| !pending.is_subset(known));
            known.get_or_insert_default().extend(&pending);
            is_news
        };
        let (block, is_news) = match step {
            Move::Enter(block) => (block, grow(&mut self.running[block])),
            Move::Test(block) => (block, grow(&mut self.running[block]) | grow(&mut self.testing[block])),
            Move::Done => return,
        };
        if is_news {
            stale.insert(block);
        }
    }
}
