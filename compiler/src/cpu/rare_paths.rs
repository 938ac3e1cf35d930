//! Moves work that only rare paths need onto those paths.
//!
//! A likely stride comes with a vector of addresses in case its test fails, which the usual path should neither compute
//! nor keep in registers. The code generator's own sinking is no substitute: it also moves a sum's additions past every
//! such test, so that all the loads are alive at once. It is turned off.

use std::collections::{HashMap, HashSet};

use super::ir::is_arithmetic;
use crate::llvm::{Block, Builder, Opcode, Value};

/// The name of a block that is seldom run.
pub const RARE: &str = "rare";

/// The longest chain of instructions that is repeated in each block, which keeps the code's growth linear.
const LONGEST_CHAIN: u32 = 12;

pub fn gather(function: Value) {
    let rare: Vec<_> = function.blocks().filter(|block| block.name().starts_with(RARE)).collect();
    let movable = used_only_in(&rare);
    for &block in &rare {
        let mut copies = HashMap::new();
        for user in own_work(block).collect::<Vec<_>>() {
            let builder = Builder::before(user);
            for (index, operand) in (0..).zip(user.operands()) {
                user.set_operand(index, repeat(operand, LONGEST_CHAIN, &builder, &movable, &mut copies));
            }
        }
    }
    let mut unused: Vec<_> = function.instructions().filter(|value| movable.contains(value)).collect();
    let mut left = movable;
    while let Some(value) = unused.pop() {
        if left.contains(&value) && value.users().is_empty() {
            left.remove(&value);
            unused.extend(value.operands());
            value.erase();
        }
    }
}

fn own_work(block: Block) -> impl Iterator<Item = Value> {
    block.instructions().filter(|instruction| instruction.opcode() != Some(Opcode::Phi))
}

/// The arithmetic outside `blocks` that has no other purpose than to feed them.
fn used_only_in(blocks: &[Block]) -> HashSet<Value> {
    let inside: HashSet<_> = blocks.iter().copied().flat_map(own_work).collect();
    let (mut work, mut feeding): (Vec<_>, _) =
        (inside.iter().flat_map(|user| user.operands()).collect(), HashSet::new());
    while let Some(value) = work.pop() {
        let is_new = value.is_instruction() && !inside.contains(&value) && !feeding.contains(&value);
        if is_new
            && is_arithmetic(value)
            && value.users().iter().all(|user| inside.contains(user) || feeding.contains(user))
        {
            feeding.insert(value);
            work.extend(value.operands());
        }
    }
    feeding
}

fn repeat(
    value: Value,
    depth: u32,
    builder: &Builder,
    movable: &HashSet<Value>,
    copies: &mut HashMap<Value, Value>,
) -> Value {
    if depth == 0 || !movable.contains(&value) {
        return value;
    }
    if let Some(&copy) = copies.get(&value) {
        return copy;
    }
    let operands: Vec<_> =
        value.operands().map(|operand| repeat(operand, depth - 1, builder, movable, copies)).collect();
    let copy = builder.copy(value, &operands);
    copies.insert(value, copy);
    copy
}
