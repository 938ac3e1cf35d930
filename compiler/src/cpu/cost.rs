//! Estimates what a work-item costs, in units of one simple instruction. Only ratios between widths mean much.

use std::ops::Range;

use amdocl_abi::target::Isa;

use super::analysis::{Analysis, Node, Shape};
use super::ir::{Access, GLOBAL_SPACE, inputs, is_arithmetic, leaves};
use super::primitive::Primitive;
use super::widen::{Route, is_shared};
use crate::llvm::{AtomicOp, Opcode, Type, Value};

/// The iterations that a loop is assumed to make.
const LOOP_WEIGHT: f64 = 16.0;
/// A loop that lanes leave at different times runs until the slowest has.
const DIVERGENT_LOOP_WASTE: f64 = 1.8;
const GATHERED_LANE: f64 = 2.0;
const SCATTERED_LANE: f64 = 3.0;
const SERIAL_LANE: f64 = 5.0;
const CACHE_MISS: f64 = 6.0;
/// The four locked instructions of a pipe's reservation and commit.
const PIPE_ACCESS: f64 = 80.0;
const DIVISION: f64 = 10.0;

/// The cost of one vector when `analysis` is widened to `width`.
pub fn for_each_vector(analysis: &Analysis, width: u32, isa: Isa) -> f64 {
    let (flow, model, weights) = (&analysis.flow, Model { analysis, width, isa }, weights(analysis));
    let block =
        |(node, weight): (&Node, &f64)| weight * node.block.instructions().map(|i| model.instruction(i)).sum::<f64>();
    flow.nodes.iter().zip(&weights).map(block).sum()
}

/// What a work-item that runs alone loses in loops where its neighbours use the adjacent elements of a buffer: it
/// takes one element from each cache line, and the line is gone before they come.
pub fn lost_locality(wide: &Analysis) -> f64 {
    let is_coalesced = |access: &Access| {
        let pitch = wide.shapes.of(access.address).stride().map_or(0, i64::unsigned_abs);
        access.address.ty().address_space() == Some(GLOBAL_SPACE) && pitch == wide.layout.size(access.ty)
    };
    let in_loops = wide.flow.nodes.iter().filter(|node| node.loop_depth > 0);
    let lost = |node: &Node| {
        node.block.instructions().filter_map(Access::of).filter(is_coalesced).count() as f64 * weight(node)
    };
    in_loops.map(lost).sum::<f64>() * CACHE_MISS
}

/// What a work-item that runs alone loses by having a pipe's counters to itself, where a vector updates them once.
pub fn lost_on_pipes(wide: &Analysis) -> f64 {
    let reserves = |&instruction: &Value| {
        instruction.opcode() == Some(Opcode::AtomicRmw)
            && instruction.atomic_op() == AtomicOp::LLVMAtomicRMWBinOpUSubCond
            && is_shared(instruction, &wide.shapes)
    };
    let lost = |node: &Node| node.block.instructions().filter(reserves).count() as f64 * weight(node);
    wide.flow.nodes.iter().map(lost).sum::<f64>() * PIPE_ACCESS
}

/// The share of the vector registers that the values carried around the busiest loop take at `width`.
pub fn register_pressure(analysis: &Analysis, width: u32, isa: Isa) -> f64 {
    let model = Model { analysis, width, isa };
    let registers = if isa == Isa::Avx512 { 32.0 } else { 16.0 };
    analysis.flow.loops.iter().map(|blocks| model.carried(blocks)).fold(0.0, f64::max) / registers
}

/// The host takes far longer to format a record than a kernel to write it, so `printf` has no say in the width.
fn is_printing(instruction: Value) -> bool {
    let Some(access) = Access::of(instruction) else { return false };
    let mut bases =
        std::iter::successors(Some(access.address), |at| (at.opcode() == Some(Opcode::Gep)).then(|| at.operand(0)));
    bases.any(|base| Primitive::called_by(base) == Some(Primitive::PrintfBuffer))
}

fn weight(node: &Node) -> f64 {
    LOOP_WEIGHT.powi(node.loop_depth.min(8) as i32)
}

/// How often each block runs.
fn weights(analysis: &Analysis) -> Vec<f64> {
    let mut weights: Vec<_> = analysis.flow.nodes.iter().map(weight).collect();
    for blocks in &analysis.flow.loops {
        // Lanes whose counters are a stride apart leave within an iteration of each other.
        let is_erratic = |condition: Value| condition.operands().any(|side| analysis.shapes.of(side) == Shape::Varying);
        if analysis.flow.exit_conditions(blocks).any(is_erratic) {
            weights[blocks.clone()].iter_mut().for_each(|weight| *weight *= DIVERGENT_LOOP_WASTE);
        }
    }
    weights
}

struct Model<'a> {
    analysis: &'a Analysis,
    width: u32,
    isa: Isa,
}

impl Model<'_> {
    fn registers(&self, bytes: u64) -> f64 {
        bytes.div_ceil(self.isa.vector_bytes().into()) as f64
    }

    fn wide_registers(&self, ty: Type) -> f64 {
        let layout = self.analysis.layout;
        leaves(ty, layout).into_iter().map(|(leaf, _)| self.registers(layout.size(leaf) * u64::from(self.width))).sum()
    }

    /// The registers that hold values from one iteration of a loop to the next.
    fn carried(&self, blocks: &Range<usize>) -> f64 {
        let phis = self.analysis.flow.nodes[blocks.start].block.phis();
        if self.width == 1 {
            return phis.map(|phi| self.registers(self.analysis.layout.size(phi.ty()))).sum();
        }
        phis.filter(|&phi| self.analysis.shapes.of(phi) == Shape::Varying)
            .map(|phi| self.wide_registers(phi.ty()))
            .sum()
    }

    fn instruction(&self, instruction: Value) -> f64 {
        use Opcode::*;
        let (shapes, lanes) = (&self.analysis.shapes, f64::from(self.width));
        let opcode = instruction.opcode().expect("an instruction");
        if matches!(opcode, Phi | Alloca | Freeze | BitCast | AddrSpaceCast)
            || Primitive::called_by(instruction).is_some()
            || is_printing(instruction)
        {
            return 0.0;
        }
        if instruction.is_terminator() {
            return if instruction.condition().is_some_and(|condition| !shapes.is_uniform(condition)) {
                4.0
            } else {
                0.5
            };
        }
        let inputs = inputs(instruction);
        let is_slow = opcode == FDiv || (opcode.is_division() && !inputs[1].is_constant());
        let unit = if is_slow { DIVISION } else { 1.0 };
        let ty = Access::of(instruction).map_or(instruction.ty(), |access| access.ty);
        if inputs.iter().all(|&input| shapes.is_uniform(input)) && shapes.is_uniform(instruction) {
            let registers = if ty.is_void() { 1.0 } else { self.registers(self.analysis.layout.size(ty)) };
            // x86 folds most address arithmetic into the access.
            return if opcode == Gep { 0.25 } else { unit * registers };
        }
        match Access::of(instruction) {
            Some(access) if !instruction.is_atomic() => self.access(access),
            _ if is_shared(instruction, shapes) => 2.0 * lanes.log2() * self.wide_registers(ty),
            _ if !is_arithmetic(instruction) => SERIAL_LANE * lanes,
            _ if shapes.of(instruction) != Shape::Varying => 1.5,
            _ if matches!(
                opcode,
                ExtractElement | InsertElement | ShuffleVector | ExtractValue | InsertValue | Gep
            ) =>
            {
                0.0
            }
            _ if opcode.is_division() && ty.scalar() == Type::int(64) => DIVISION * lanes,
            _ => unit * self.wide_registers(ty).max(self.wide_registers(inputs[0].ty())),
        }
    }

    fn access(&self, access: Access) -> f64 {
        let (layout, stride) = (self.analysis.layout, self.analysis.shapes.of(access.address).stride());
        if stride.is_some() && stride == self.analysis.arrays.unit(access.address).map(|unit| unit as i64) {
            return self.wide_registers(access.ty);
        }
        let piece = |(element, _, route): (Type, u64, Route)| match route {
            Route::Shared => 2.0,
            Route::Window { pitch, count } => {
                let moves = self.wide_registers(element) * pitch.unsigned_abs() as f64;
                if pitch == 1 { moves } else { moves * (2.0 + f64::from(count).log2()) }
            }
            Route::Scattered => {
                f64::from(self.width) * if access.stored.is_some() { SCATTERED_LANE } else { GATHERED_LANE }
            }
        };
        Route::plan(access.ty, stride, layout).into_iter().map(piece).sum()
    }
}
