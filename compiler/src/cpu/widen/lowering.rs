//! What becomes of each instruction in a vector of work-items. The widener emits this, and the cost model prices it.

use crate::cpu::analysis::{Analysis, Lanes, Shape, Shapes};
use crate::cpu::ir::{Access, inputs, is_arithmetic, is_regular, is_serial, leaves, subroutine_called_by};
use crate::cpu::primitive::Primitive;
use crate::cpu::processor::Processor;
use crate::cpu::route::{PackedRoute, can_transpose};
use crate::llvm::{AtomicOp, Opcode, Value};

#[derive(Clone, Copy)]
pub enum Lowering {
    Primitive(Primitive),
    /// The address of a private array in the vector's record.
    Array,
    /// A load or a store that is not atomic, by its [`Transfer`].
    Access(Access),
    /// A call of the subroutine's wide form.
    Subroutine,
    /// One copy serves all lanes.
    Scalar,
    /// One atomic instruction does the work of all lanes.
    SharedAtomic,
    /// A loop over the active lanes.
    Serial,
    /// Scalar arithmetic on the first lane, which keeps a stride.
    Linear,
    /// One vector operation for each scalar in the result.
    Lanewise,
    /// One vector operation on the lanes' OpenCL vectors, end to end.
    Packed,
}

impl Lowering {
    /// For any instruction but a phi or a terminator.
    pub fn of(instruction: Value, analysis: &Analysis) -> Lowering {
        let shapes = &analysis.shapes;
        if let Some(primitive) = Primitive::called_by(instruction) {
            return Lowering::Primitive(primitive);
        }
        if let Some(access) = Access::of(instruction).filter(|_| !instruction.is_atomic()) {
            return Lowering::Access(access);
        }
        match instruction.opcode() {
            Some(Opcode::Alloca) => Lowering::Array,
            _ if subroutine_called_by(instruction).is_some_and(|it| !is_serial(it)) => Lowering::Subroutine,
            Some(Opcode::Fence) => Lowering::Scalar,
            _ if analysis.lanes == Lanes::One => Lowering::Scalar,
            _ if is_shared_atomic(instruction, shapes) => Lowering::SharedAtomic,
            _ if !is_arithmetic(instruction) => Lowering::Serial,
            _ if inputs(instruction).into_iter().all(|input| shapes.is_uniform(input)) => Lowering::Scalar,
            _ => match shapes.of(instruction) {
                Shape::Packed => Lowering::Packed,
                Shape::Varying => Lowering::Lanewise,
                Shape::Uniform | Shape::Strided(_) | Shape::Likely(_) => Lowering::Linear,
            },
        }
    }
}

/// Whether all lanes add to one counter, take from it or read it.
fn is_shared_atomic(instruction: Value, shapes: &Shapes) -> bool {
    let can_be_merged = match instruction.opcode() {
        Some(Opcode::Load) => instruction.is_atomic(),
        Some(Opcode::AtomicRmw) => {
            use AtomicOp::*;
            matches!(
                instruction.atomic_op(),
                LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub | LLVMAtomicRMWBinOpUSubCond
            )
        }
        _ => false,
    };
    can_be_merged && shapes.is_uniform(inputs(instruction)[0])
}

/// How the values of a load or a store move. Within each kind, the address's stride picks a route.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    /// One scalar access.
    Uniform,
    /// One access for each lane, for types that have no vector form.
    Serial,
    /// In units of a private array, whose lanes lie side by side.
    Interleaved { unit: u64 },
    /// In pieces of each lane's OpenCL vector, which are transposed into its components.
    Transposed,
    /// As whole OpenCL vectors, by a [`PackedRoute`].
    Packed,
    /// Scalar by scalar, or all of them through one window.
    Pieces,
}

impl Transfer {
    pub fn of(instruction: Value, analysis: &Analysis, processor: &Processor, width: u32) -> Transfer {
        let (access, shapes, layout) = (Access::of(instruction).expect("an access"), &analysis.shapes, analysis.layout);
        let stride = shapes.of(access.address).stride();
        let is_taken_apart = shapes.of(access.stored.unwrap_or(instruction)) == Shape::Varying;
        let has_better_shuffles = processor.permutes_freely && stride == Some(layout.size(access.ty) as i64);
        if instruction.operands().all(|operand| shapes.is_uniform(operand)) {
            Transfer::Uniform
        } else if !leaves(access.ty, layout).into_iter().all(|(leaf, _)| is_regular(leaf, layout)) {
            Transfer::Serial
        } else if let Some(unit) = analysis.arrays.unit(access.address) {
            Transfer::Interleaved { unit }
        } else if PackedRoute::choose(access.ty, None, false, layout).is_none() {
            Transfer::Pieces
        } else if is_taken_apart && stride != Some(0) && !has_better_shuffles && can_transpose(access.ty, width, layout)
        {
            Transfer::Transposed
        } else {
            Transfer::Packed
        }
    }
}
