//! What a kernel can tell about the order in which its work-groups run.
//!
//! OpenCL promises no order, but GPUs start groups by rising id, and single-pass scans and carry chains rely on that.
//! A group can only learn of another through memory that both reach, with an access that is atomic, volatile or fenced.

use super::ir::{Access, is_local, is_private};
use super::work_item;
use crate::llvm::{Module, Opcode, Value};

/// Whether the kernel's results may depend on which of its groups start first.
pub fn is_visible(module: &Module) -> bool {
    work_item::definitions(module).flat_map(Value::instructions).any(communicates)
}

fn communicates(instruction: Value) -> bool {
    let may_be_global = |pointer| !is_local(pointer) && !is_private(pointer);
    match instruction.opcode() {
        Some(Opcode::Fence) => !instruction.is_single_thread(),
        Some(Opcode::AtomicRmw | Opcode::CmpXchg) => may_be_global(instruction.operand(0)),
        _ => Access::of(instruction).is_some_and(|access| {
            (instruction.is_atomic() || instruction.is_volatile()) && may_be_global(access.address)
        }),
    }
}
