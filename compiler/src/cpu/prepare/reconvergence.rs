//! Finds where work-items that took different barriers have to wait for each other.
//!
//! The specification wants a whole group at each barrier, but kernels put barriers in loops that some work-items leave
//! early, and in both arms of a branch. On a GPU that works, because barriers only count arrivals, and because the lanes
//! of a wave wait for each other where their paths join. A stop at such a join gives a whole group that second rule.

use std::collections::BTreeSet;

use crate::cpu::analysis::{Exit, Flow, Schedule};
use crate::llvm::Block;

/// A block is emitted once for each region that can reach it. More copies than this are avoided.
const MOST_REGIONS_FOR_A_BLOCK: usize = 4;

/// `divergent` says for each block whether the work-items of a group may disagree at its end.
pub fn joins(flow: &Flow, divergent: &[bool]) -> BTreeSet<usize> {
    let schedule = Schedule::through_barriers(flow, divergent);
    let pending = |block: usize| schedule.running[block].iter().flatten().copied();
    let barriers = || (0..flow.nodes.len()).filter(|&block| matches!(flow.nodes[block].exit, Exit::Barrier(_)));
    // While some work-items wait at a barrier, others are at its pending blocks. When those run, the first are pending.
    let separated = closure(barriers().flat_map(pending).collect(), pending);
    let before_barrier = closure(barriers().collect(), |block| flow.nodes[block].predecessors.iter().copied());
    separated.intersection(&before_barrier).copied().filter(|&block| schedule.joins[block]).collect()
}

/// `stops`, and the blocks at which many regions meet. In a row of barriers that can each be skipped, every region would
/// otherwise hold all the tests that follow it. A stop changes nothing where the whole group passes together.
pub fn with_crossroads(mut stops: BTreeSet<usize>, flow: &Flow, divergent: &[bool]) -> Vec<Block> {
    let schedule = Schedule::through_barriers(flow, divergent);
    // For each block, the starts of the regions that are running at its end. Back edges add few, and are left out.
    let mut regions = Vec::<BTreeSet<usize>>::new();
    for (block, node) in flow.nodes.iter().enumerate() {
        let earlier = node.predecessors.iter().filter_map(|&from| regions.get(from));
        let arriving: BTreeSet<_> = earlier.flatten().copied().collect();
        let has_everyone = schedule.running[block].as_ref().is_some_and(BTreeSet::is_empty);
        if arriving.len() > MOST_REGIONS_FOR_A_BLOCK && has_everyone && matches!(node.exit, Exit::Branch { .. }) {
            stops.insert(block);
        }
        let starts_anew = block == 0 || stops.contains(&block) || matches!(node.exit, Exit::Barrier(_));
        regions.push(if starts_anew { BTreeSet::from([block]) } else { arriving });
    }
    stops.into_iter().map(|block| flow.nodes[block].block).collect()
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
