//! Estimates what a work-item costs, in units of one simple instruction. Only ratios between widths mean much.

use std::collections::HashMap;
use std::ops::Range;

use amdocl_abi::target::Isa;

use super::analysis::{Analysis, Flow, Node, Shape};
use super::ir::{Access, GLOBAL_SPACE, inputs, is_arithmetic, is_local, is_packable, leaves};
use super::primitive::Primitive;
use super::widen::{PackedRoute, Route, is_shared};
use crate::llvm::{AtomicOp, Opcode, Type, TypeKind, Value};

/// The iterations that a loop is assumed to make.
const LOOP_WEIGHT: f64 = 16.0;
/// A loop that lanes leave at different times runs until the slowest has.
const DIVERGENT_LOOP_WASTE: f64 = 1.8;
const GATHERED_LANE: f64 = 2.0;
const SCATTERED_LANE: f64 = 3.0;
const SERIAL_LANE: f64 = 5.0;
const LOCAL_UPDATE: f64 = 2.0;
const LOCKED_UPDATE: f64 = 16.0;
const CACHE_MISS: f64 = 6.0;
/// The four locked instructions of a pipe's reservation and commit.
const PIPE_ACCESS: f64 = 80.0;
const DIVISION: f64 = 10.0;
/// Taking one component out of each register of a packed value, or putting it in.
const SHUFFLED_COMPONENT: f64 = 0.75;
const INSTRUCTIONS_IN_A_CYCLE: f64 = 2.0;
/// How far ahead of a waiting instruction a core looks for others.
const OVERLAPPING_INSTRUCTIONS: usize = 48;

/// The cost of one vector when `analysis` is widened to `width`.
pub fn for_each_vector(analysis: &Analysis, width: u32, isa: Isa) -> f64 {
    let model = Model { analysis, width, isa };
    analysis.flow.nodes.iter().zip(weights(analysis)).map(|(node, weight)| weight * model.block(node)).sum()
}

/// The cost of a vector that runs every block once.
pub fn at_most(analysis: &Analysis, width: u32, isa: Isa) -> f64 {
    let model = Model { analysis, width, isa };
    analysis.flow.nodes.iter().map(|node| model.block(node)).sum()
}

/// What one vector loses on top of its cost, because each instruction waits for the one before.
pub fn stalls(analysis: &Analysis, width: u32, isa: Isa) -> f64 {
    let model = Model { analysis, width, isa };
    analysis.flow.nodes.iter().zip(weights(analysis)).map(|(node, weight)| weight * model.stalls(node)).sum()
}

/// What a work-item that runs alone loses in loops where its neighbours use the adjacent elements of a buffer: it
/// takes one element from each cache line, and the line is gone before they come.
pub fn lost_locality(wide: &Analysis) -> f64 {
    let is_coalesced = |access: &Access| {
        let pitch = wide.shapes.of(access.address).stride().map_or(0, i64::unsigned_abs);
        access.address.ty().address_space() == Some(GLOBAL_SPACE) && pitch == wide.layout.size(access.ty)
    };
    let in_loop = |instruction: Value| wide.flow.nodes[wide.flow.number(instruction.block())].loop_depth > 0;
    runs_of(wide, |instruction| {
        Access::of(instruction).is_some_and(|access| is_coalesced(&access)) && in_loop(instruction)
    }) * CACHE_MISS
}

/// What a work-item that runs alone loses by having a pipe's counters to itself, where a vector updates them once.
pub fn lost_on_pipes(wide: &Analysis) -> f64 {
    let reserves = |instruction: Value| {
        instruction.opcode() == Some(Opcode::AtomicRmw)
            && instruction.atomic_op() == AtomicOp::LLVMAtomicRMWBinOpUSubCond
            && is_shared(instruction, &wide.shapes)
    };
    runs_of(wide, reserves) * PIPE_ACCESS
}

/// How often a work-item runs the instructions that `is_meant` picks.
fn runs_of(analysis: &Analysis, is_meant: impl Fn(Value) -> bool) -> f64 {
    let count = |node: &Node| node.block.instructions().filter(|&instruction| is_meant(instruction)).count() as f64;
    analysis.flow.nodes.iter().zip(frequencies(&analysis.flow)).map(|(node, frequency)| frequency * count(node)).sum()
}

/// The share of the vector registers that the values carried around the busiest loop take at `width`.
pub fn register_pressure(analysis: &Analysis, width: u32, isa: Isa) -> f64 {
    let model = Model { analysis, width, isa };
    let registers = if isa == Isa::Avx512 { 32.0 } else { 16.0 };
    analysis.flow.loops.iter().map(|blocks| model.carried(blocks)).fold(0.0, f64::max) / registers
}

/// The host takes far longer to format a record than a kernel to write it, so `printf` has no say in the width.
fn is_printing(instruction: Value) -> bool {
    if instruction.opcode() == Some(Opcode::Call) && instruction.callee().is_none() {
        return instruction.operands().last().is_some_and(is_printing);
    }
    let Some(access) = Access::of(instruction) else { return false };
    let mut bases =
        std::iter::successors(Some(access.address), |at| (at.opcode() == Some(Opcode::Gep)).then(|| at.operand(0)));
    bases.any(|base| Primitive::called_by(base) == Some(Primitive::PrintfBuffer))
}

/// How often each block runs. A branch goes either way equally often, unless it leaves a loop.
fn frequencies(flow: &Flow) -> Vec<f64> {
    let mut chances = vec![0.0f64; flow.nodes.len()];
    chances[0] = 1.0;
    for (number, node) in flow.nodes.iter().enumerate() {
        chances[number] = chances[number].min(1.0);
        let targets: Vec<_> = node.block.successors().map(|to| flow.number(to)).collect();
        let leaves_loop = targets.iter().any(|&to| flow.nodes[to].loop_depth < node.loop_depth);
        let share = chances[number] / if leaves_loop { 1.0 } else { targets.len() as f64 };
        targets.into_iter().filter(|&to| to > number).for_each(|to| chances[to] += share);
    }
    flow.nodes
        .iter()
        .zip(chances)
        .map(|(node, chance)| chance * LOOP_WEIGHT.powi(node.loop_depth.min(8) as i32))
        .collect()
}

/// How often a vector runs each block.
fn weights(analysis: &Analysis) -> Vec<f64> {
    let mut weights = frequencies(&analysis.flow);
    for blocks in &analysis.flow.loops {
        // Lanes whose counters are a stride apart leave within an iteration of each other.
        let is_erratic = |condition: Value| condition.operands().any(|side| analysis.shapes.is_erratic(side));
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
        phis.filter(|&phi| self.analysis.shapes.of(phi).stride().is_none()).map(|phi| self.registers_of(phi)).sum()
    }

    fn packed_registers(&self, ty: Type) -> f64 {
        self.registers(self.analysis.layout.size(ty) * u64::from(self.width))
    }

    fn registers_of(&self, value: Value) -> f64 {
        match self.analysis.shapes.of(value) {
            Shape::Packed => self.packed_registers(value.ty()),
            Shape::Uniform => 1.0,
            _ => self.wide_registers(value.ty()),
        }
    }

    /// What a block wastes by waiting for its own results. Short chains overlap with those of the next iteration or
    /// work-item, unless they are carried around a loop.
    fn stalls(&self, node: &Node) -> f64 {
        let is_long = node.block.instructions().count() > OVERLAPPING_INSTRUCTIONS;
        let carried = node.block.phis().filter(|_| node.loop_depth > 0);
        let mut ready: HashMap<Value, f64> = carried.map(|phi| (phi, 0.0)).collect();
        for instruction in node.block.instructions().filter(|&instruction| is_arithmetic(instruction)) {
            let start = instruction.operands().filter_map(|operand| ready.get(&operand).copied()).reduce(f64::max);
            if let Some(start) = start.or(is_long.then_some(0.0)) {
                ready.insert(instruction, start + latency(instruction));
            }
        }
        (ready.into_values().fold(0.0, f64::max) * INSTRUCTIONS_IN_A_CYCLE - self.block(node)).max(0.0)
    }

    fn block(&self, node: &Node) -> f64 {
        node.block.instructions().map(|instruction| self.instruction(instruction)).sum()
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
        if matches!(opcode, AtomicRmw | CmpXchg) && !is_shared(instruction, shapes) {
            let update = if is_local(inputs[0]) { LOCAL_UPDATE } else { LOCKED_UPDATE };
            return lanes * if self.width == 1 { update } else { update + GATHERED_LANE };
        }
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
            _ if shapes.of(instruction).stride().is_some() => 1.5,
            _ if opcode == ShuffleVector && shapes.of(instruction) == Shape::Packed => self.packed_registers(ty),
            _ if opcode == InsertElement && is_packable(ty) => SHUFFLED_COMPONENT * self.packed_registers(ty),
            _ if matches!(opcode, ExtractElement | ShuffleVector) && shapes.of(inputs[0]) == Shape::Packed => {
                SHUFFLED_COMPONENT * f64::from(ty.lanes().unwrap_or(1)) * self.packed_registers(inputs[0].ty())
            }
            _ if matches!(
                opcode,
                ExtractElement | InsertElement | ShuffleVector | ExtractValue | InsertValue | Gep
            ) =>
            {
                0.0
            }
            _ if opcode.is_division() && ty.scalar() == Type::int(64) => DIVISION * lanes,
            _ => unit * self.registers_of(instruction).max(self.registers_of(inputs[0])),
        }
    }

    fn access(&self, access: Access) -> f64 {
        let (layout, stride) = (self.analysis.layout, self.analysis.shapes.of(access.address).stride());
        let unit = self.analysis.arrays.unit(access.address);
        if stride.is_some() && stride == unit.map(|unit| unit as i64) {
            return self.wide_registers(access.ty);
        }
        let each_lane = f64::from(self.width) * if access.stored.is_some() { SCATTERED_LANE } else { GATHERED_LANE };
        let piece = |element: Type, route: Route| match route {
            Route::Shared => 2.0,
            Route::Window { pitch, count } => {
                let moves = self.wide_registers(element) * pitch.unsigned_abs() as f64;
                if pitch == 1 { moves } else { moves * (2.0 + f64::from(count).log2()) }
            }
            Route::Scattered => each_lane,
        };
        match PackedRoute::choose(access.ty, stride, access.stored.is_some(), layout).filter(|_| unit.is_none()) {
            Some(PackedRoute::Integer(integer)) => piece(integer, Route::choose(stride, layout.size(integer), 1)),
            Some(PackedRoute::Shared) => 2.0,
            Some(PackedRoute::Contiguous) => self.packed_registers(access.ty),
            Some(PackedRoute::EachLane) => each_lane + self.packed_registers(access.ty),
            None => Route::plan(access.ty, stride, layout).into_iter().map(|(leaf, _, route)| piece(leaf, route)).sum(),
        }
    }
}

/// In cycles.
fn latency(instruction: Value) -> f64 {
    let is_real = matches!(instruction.ty().scalar().kind(), TypeKind::Float { .. });
    match instruction.opcode() {
        Some(Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FDiv | Opcode::Call) if is_real => 4.0,
        Some(Opcode::Mul) => 3.0,
        _ => 1.0,
    }
}
