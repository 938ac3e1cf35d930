//! Moves work that only rare paths need onto those paths.
//!
//! A likely stride comes with a vector of addresses in case its test fails, which the usual path should neither compute
//! nor keep in registers. The code generator's own sinking is no substitute: it also moves a sum's additions past every
//! such test, so that all the loads are alive at once. It is turned off.

use std::collections::{HashMap, HashSet};

use super::ir::is_arithmetic;
use crate::llvm::{Block, Builder, Module, Opcode, Type, Value};

/// The name of a block that is seldom run.
pub const RARE: &str = "rare";

/// The longest chain of instructions that is repeated in each block, which keeps the code's growth linear.
const LONGEST_CHAIN: u32 = 12;

pub fn gather(function: Value) {
    assert!(crate::llvm::keeps_names(), "rare blocks are found by name, and this context discards names");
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

/// Replaces the gathers and scatters of rare blocks with calls of one function for each type, if there are more than
/// `most_in_place`. Without an instruction for them, each takes as long to compile as dozens of others.
pub fn share_gathers(module: &Module, most_in_place: usize) {
    let blocks = module.functions().flat_map(Value::blocks).filter(|block| block.name().starts_with(RARE));
    let is_gather = |call: &Value| matches!(call.intrinsic().as_deref(), Some("masked.gather" | "masked.scatter"));
    let calls: Vec<_> = blocks.flat_map(own_work).filter(is_gather).collect();
    for &call in calls.iter().filter(|_| calls.len() > most_in_place) {
        let (intrinsic, arguments) = (call.callee().expect("a call of an intrinsic"), call.arguments());
        let name = intrinsic.name().replace("llvm.masked.", "");
        let shared = module.declare(&name, intrinsic.content_type());
        if shared.is_declaration() {
            let builder = Builder::at_end(shared.append_block("entry"));
            // On such a processor idle lanes point to a spare place, so all calls have the same constant mask.
            let pass = |(argument, parameter): (&Value, Value)| {
                if argument.ty().scalar() == Type::int(1) { *argument } else { parameter }
            };
            let result =
                builder.call(intrinsic, &arguments.iter().zip(shared.parameters()).map(pass).collect::<Vec<_>>());
            builder.ret(Some(result).filter(|result| !result.ty().is_void()));
            shared.make_internal();
        }
        let builder = Builder::before(call);
        builder.locate(call.location());
        let result = builder.call(shared, &arguments);
        if !result.ty().is_void() {
            call.replace_uses_with(result);
        }
        call.erase();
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
