//! Builders that put a check's code before or behind an instruction of the kernel.

use crate::llvm::{Block, Builder, Opcode, Type, Value};

pub fn address(builder: &Builder, pointer: Value) -> Value {
    builder.cast(Opcode::PtrToInt, pointer, Type::int(64))
}

/// Builds just after `instruction`, which is not a phi, and at its line.
pub fn behind(instruction: Value) -> Builder {
    let builder = past_variables(instruction.next_instruction());
    if let Some(location) = instruction.location() {
        builder.locate(Some(location));
    }
    builder
}

pub fn at_start(function: Value) -> Builder {
    past_variables(function.instructions().next())
}

/// Checks cut up the first block, and the variables have to stay in it.
fn past_variables(first: Option<Value>) -> Builder {
    let mut later = std::iter::successors(first, |instruction| instruction.next_instruction());
    Builder::before(later.find(|next| next.opcode() != Some(Opcode::Alloca)).expect("a terminator follows"))
}

/// Goes on to `instruction` if `condition` holds. Returns the block that tests it, and a builder in a new block for
/// the rare case that it does not.
pub fn unless(instruction: Value, condition: Value) -> (Block, Builder) {
    let rest = instruction.block();
    let (head, rare) = (rest.split_off_head(instruction), rest.function().append_block("fault"));
    let builder = Builder::at_end(head);
    builder.locate(instruction.location());
    builder.likely_branch(condition, rest, rare);
    builder.move_to_end(rare);
    (head, builder)
}
