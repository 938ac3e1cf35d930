//! Finds the loads that can give the work-items of a group different values from one address.
//!
//! The vectors of a group run a region one after another. So a load gives them all the same value only if nothing can
//! write its address while that region runs: no store in the region itself, and no other group whose writes the region
//! could wait for, which takes an atomic or a volatile access.

use std::collections::HashSet;

use super::flow::Flow;
use crate::cpu::ir::{Access, calls_impure_subroutine, is_global, is_local, is_private, reads_argument};
use crate::llvm::{Opcode, Value};

pub fn loads(flow: &Flow) -> HashSet<Value> {
    let mut rewritten = HashSet::new();
    for start in flow.region_starts() {
        let blocks = flow.region(start);
        let instructions = || blocks.iter().flat_map(|&block| flow.nodes[block].block.instructions());
        let is_write = |instruction: &Value| match Access::of(*instruction) {
            Some(access) if access.stored.is_none() => instruction.is_atomic() || instruction.is_volatile(),
            Some(access) => !is_private(access.address),
            None => instruction.is_atomic() || calls_impure_subroutine(*instruction),
        };
        // An atomic or volatile access has no scopes, but one to local memory cannot bring news of a buffer.
        let stays_local = |write: Value| write.callee().is_none() && is_local(address_of(write));
        let writes: HashSet<_> = instructions().filter(is_write).map(|it| (it.scopes(), stays_local(it))).collect();
        for load in instructions().filter(|&load| load.opcode() == Some(Opcode::Load) && !reads_argument(load)) {
            let (read, is_global) = (load.scopes(), is_global(load.operand(0)));
            if writes.iter().any(|(written, stays_local)| read.may_alias(written) && !(*stays_local && is_global)) {
                rewritten.insert(load);
            }
        }
    }
    rewritten
}

fn address_of(write: Value) -> Value {
    Access::of(write).map_or(write.operand(0), |access| access.address)
}
