//! Finds where work-items that took different barriers have to wait for each other.
//!
//! The specification wants a whole group at each barrier, but kernels put barriers in loops that some work-items leave
//! early, and in both arms of a branch. On a GPU that works, because barriers only count arrivals, and because the lanes
//! of a wave wait for each other where their paths join. A stop at such a join gives a whole group that second rule.

use std::collections::BTreeSet;

use crate::cpu::analysis::{Exit, Flow, Schedule};
use crate::llvm::Block;

/// `divergent` says for each block whether the work-items of a group may disagree at its end.
pub fn joins(flow: &Flow, divergent: &[bool]) -> Vec<Block> {
    let schedule = Schedule::through_barriers(flow, divergent);
    let pending = |block: usize| schedule.running[block].iter().flatten().copied();
    let barriers = || (0..flow.nodes.len()).filter(|&block| matches!(flow.nodes[block].exit, Exit::Barrier(_)));
    // While some work-items wait at a barrier, others are at its pending blocks. When those run, the first are pending.
    let separated = closure(barriers().flat_map(pending).collect(), pending);
    let before_barrier = closure(barriers().collect(), |block| flow.nodes[block].predecessors.iter().copied());
    let stops = separated.intersection(&before_barrier).filter(|&&block| schedule.joins[block]);
    stops.map(|&block| flow.nodes[block].block).collect()
}

fn closure<Next: Iterator<Item = usize>>(mut work: Vec<usize>, next: impl Fn(usize) -> Next) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    while let Some(block) = work.pop() {
        if found.insert(block) {
            work.extend(next(block));
        }
    }
    found
}
