//! Picks the divergent branches at which a whole vector nearly always agrees, such as `if (id < n)`.
//!
//! The widener emits a region twice. The *unmasked* version takes these guards for uniform branches, and tests at each
//! that the lanes do agree. When they do not, the vector carries on in the masked version from that very branch.

use std::collections::HashSet;

use super::flow::{Exit, Flow};
use super::schedule::Schedule;
use super::uniformity::Shapes;
use crate::cpu::ir::is_arithmetic;
use crate::cpu::primitive::Primitive;
use crate::llvm::{Opcode, Value};

pub struct Guards {
    /// For each block, whether it ends in a divergent branch that could be a guard.
    candidates: Vec<bool>,
    /// For each block, whether it can run again before the next barrier.
    pub repeats: Vec<bool>,
    from_data: HashSet<Value>,
}

impl Guards {
    pub fn new(flow: &Flow, shapes: &Shapes) -> Guards {
        let mut depths = vec![0; flow.nodes.len()];
        let cycles: Vec<_> =
            flow.loops.iter().filter(|blocks| !flow.cycle_without_barrier(blocks).is_empty()).collect();
        cycles.iter().flat_map(|&blocks| blocks.clone()).for_each(|block| depths[block] += 1);
        // Leaving for the middle of a masked loop would give that loop a second entry, and LLVM optimizes no such loop.
        let mut is_placed_well: Vec<_> = depths.iter().map(|&depth| depth == 0).collect();
        cycles.iter().map(|blocks| blocks.end - 1).for_each(|latch| is_placed_well[latch] = depths[latch] == 1);

        // Neighbours have like ids, but what they load has nothing to do with each other.
        let mut from_data = HashSet::new();
        loop {
            let known = from_data.len();
            for value in flow.instructions().filter(|&value| !shapes.is_uniform(value)) {
                let computes = is_arithmetic(value) || value.opcode() == Some(Opcode::Phi);
                let is_id = Primitive::called_by(value).is_some_and(Primitive::is_pure);
                if !(computes || is_id) || value.operands().any(|operand| from_data.contains(&operand)) {
                    from_data.insert(value);
                }
            }
            if from_data.len() == known {
                break;
            }
        }
        let is_candidate = |block: usize| {
            let follows_ids =
                matches!(flow.nodes[block].exit, Exit::Branch { condition, .. } if !from_data.contains(&condition));
            shapes.divergent[block] && is_placed_well[block] && follows_ids
        };
        let candidates = (0..flow.nodes.len()).map(is_candidate).collect();
        Guards { candidates, repeats: depths.into_iter().map(|depth| depth > 0).collect(), from_data }
    }

    /// Whether lanes differ in `value` because of what they have loaded, and not just because of their ids.
    pub fn follows_data(&self, value: Value) -> bool {
        self.from_data.contains(&value)
    }

    /// The branches that stay divergent in the unmasked version of the region at `start`, and its schedule. A candidate
    /// is a guard only where every lane is running. `None` if lanes could drop out of that version unnoticed.
    pub fn unmasked(&self, flow: &Flow, shapes: &Shapes, start: usize) -> Option<(Vec<bool>, Schedule)> {
        let mut divergent: Vec<_> =
            shapes.divergent.iter().zip(&self.candidates).map(|(&is, &guard)| is && !guard).collect();
        loop {
            let schedule = Schedule::new(flow, &divergent, &[start]);
            let is_under_mask =
                |block: usize| schedule.running[block].as_ref().is_some_and(|others| !others.is_empty());
            let unfit: Vec<_> =
                (0..divergent.len()).filter(|&it| self.candidates[it] && !divergent[it] && is_under_mask(it)).collect();
            if unfit.is_empty() {
                return (!schedule.ragged).then_some((divergent, schedule));
            }
            unfit.into_iter().for_each(|block| divergent[block] = true);
        }
    }
}
