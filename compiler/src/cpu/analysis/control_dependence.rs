//! Which of a loop's branches have a say in each of its instructions, within one round.

use std::collections::{BTreeSet, HashMap};

use super::flow::{Exit, Flow};
use crate::llvm::{Opcode, Value};

#[derive(Default)]
pub struct ControlDependence {
    /// The conditions that decide whether the loop goes round again.
    pub exits: Vec<Value>,
    /// For each block, the other conditions that decide whether it runs.
    of_block: HashMap<usize, Vec<Value>>,
    /// For each block, those whose ways meet there, and so decide which values its phis take.
    of_phis: HashMap<usize, Vec<Value>>,
}

impl ControlDependence {
    /// `cycle` has the blocks on the ways round the loop, from its header to its latch.
    pub fn new(flow: &Flow, cycle: &BTreeSet<usize>) -> ControlDependence {
        let mut dependence = ControlDependence::default();
        for &block in cycle {
            let Exit::Branch { condition, then, otherwise } = flow.nodes[block].exit else { continue };
            match until_they_meet(flow, cycle, [then, otherwise]) {
                Some((between, join)) => {
                    between.into_iter().for_each(|block| dependence.of_block.entry(block).or_default().push(condition));
                    dependence.of_phis.entry(join).or_default().push(condition);
                }
                None => dependence.exits.push(condition),
            }
        }
        dependence
    }

    /// Leaves out the `exits`.
    pub fn conditions_of(&self, instruction: Value, flow: &Flow) -> impl Iterator<Item = Value> {
        let block = flow.number(instruction.block());
        let of_phi = self.of_phis.get(&block).filter(|_| instruction.opcode() == Some(Opcode::Phi));
        self.of_block.get(&block).into_iter().chain(of_phi).flatten().copied()
    }
}

/// The blocks on the two ways from a branch, and the block where they meet. `None` if one can end the round before that.
fn until_they_meet(flow: &Flow, cycle: &BTreeSet<usize>, targets: [usize; 2]) -> Option<(BTreeSet<usize>, usize)> {
    let stays_in_round = |block: usize| cycle.contains(&block) && cycle.first() != Some(&block);
    let (mut between, mut ahead) = (BTreeSet::new(), BTreeSet::from(targets));
    loop {
        let block = ahead.pop_first().filter(|&block| stays_in_round(block))?;
        if ahead.is_empty() {
            return Some((between, block));
        }
        between.insert(block);
        ahead.extend(flow.nodes[block].exit.within_region().filter(|next| !between.contains(next)));
    }
}
