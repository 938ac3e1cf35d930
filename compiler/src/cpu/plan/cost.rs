//! Estimates what a vector of work-items costs, in units of one simple instruction. Only ratios between plans mean much.
//!
//! Each instruction is priced by its [`Lowering`], the same one that the widener emits.

use std::collections::HashMap;
use std::ops::Range;

use super::frequency;
use crate::cpu::analysis::{Analysis, Home, Node, Shape};
use crate::cpu::ir::{Access, inputs, is_arithmetic, is_local, is_packable, leaves, leaves_its_block};
use crate::cpu::primitive::Primitive;
use crate::cpu::processor::Processor;
use crate::cpu::route::{PIECE_BYTES, PackedRoute, Route};
use crate::cpu::widen::{Lowering, Transfer};
use crate::llvm::{AtomicOp, Opcode, Type, TypeKind, Value};

/// Passing the arguments, and saving the vector registers that are in use.
const CALL: f64 = 12.0;
const SERIAL_LANE: f64 = 5.0;
const LOCAL_UPDATE: f64 = 2.0;
const LOCKED_UPDATE: f64 = 16.0;
/// The four locked instructions of a pipe's reservation and commit.
const PIPE_ACCESS: f64 = 80.0;
const SCALAR_DIVISION: f64 = 10.0;
/// Taking one component out of each register of a packed value, or putting it in.
const SHUFFLED_COMPONENT: f64 = 0.75;
/// Stepping to the next vector of a region, and making its ids.
const NEXT_VECTOR: f64 = 3.0;
/// What an instruction gains in cost if its operands and its result are on the stack.
const SPILLED: f64 = 2.0;
const INSTRUCTIONS_IN_A_CYCLE: f64 = 2.0;
/// How far ahead of a waiting instruction a core looks for others.
const OVERLAPPING_INSTRUCTIONS: usize = 48;
/// The share of arithmetic from which a variant is put off: for a kernel of more than this many instructions, and for any.
const SLOW_TO_COMPILE: usize = 200;
const MUCH_ARITHMETIC: f64 = 0.3;
const NEARLY_ALL_ARITHMETIC: f64 = 0.75;

pub struct Model<'a> {
    pub analysis: &'a Analysis,
    pub width: u32,
    pub processor: &'a Processor,
}

impl Model<'_> {
    /// The cost of one vector, with what it loses to spills and to waiting for its own results.
    pub fn of_vector(&self) -> f64 {
        let mut subroutines = HashMap::new();
        for analysis in self.analysis.subroutines.iter().filter(|it| !it.is_cold()) {
            subroutines.insert(analysis.flow.function(), Model { analysis, ..*self }.of_function(&subroutines));
        }
        self.of_function(&subroutines)
    }

    /// Whether so much of the cost is arithmetic, which any plan has, that a better plan would be slow to repay its compiling.
    pub fn leaves_little_to_gain(&self) -> bool {
        let share = self.of_arithmetic() / self.of_vector();
        let enough = if self.analysis.size() > SLOW_TO_COMPILE { MUCH_ARITHMETIC } else { NEARLY_ALL_ARITHMETIC };
        share >= enough && self.analysis.subroutines.iter().all(Analysis::is_cold)
    }

    /// Whether more lanes would cost little, even idle ones: a vector waits for its own results for longer than its
    /// instructions take to issue, and no lane could keep the others in a loop.
    pub fn has_time_to_spare(&self) -> bool {
        let Analysis { flow, guards, .. } = self.analysis;
        let is_erratic =
            flow.loops.iter().flat_map(|blocks| flow.exit_conditions(blocks)).any(|it| guards.follows_data(it));
        let nodes = flow.nodes.iter().zip(frequency::of_vector(self.analysis));
        !is_erratic
            && nodes.map(|(node, times)| times * (self.longest_chain(node) - self.block(node))).sum::<f64>() >= 0.0
    }

    /// `subroutines` has the cost of each that the function calls.
    fn of_function(&self, subroutines: &HashMap<Value, f64>) -> f64 {
        let (flow, frequencies) = (&self.analysis.flow, frequency::of_vector(self.analysis));
        let time = |(number, node): (usize, &Node)| {
            let spilled = 1.0 - f64::from(self.processor.vector_registers) / self.most_alive(number).max(1.0);
            let own = (self.block(node) * (1.0 + SPILLED * spilled.max(0.0))).max(self.longest_chain(node));
            let called: f64 = node.block.instructions().filter_map(|call| subroutines.get(&call.callee()?)).sum();
            frequencies[number] * (own + called)
        };
        let steps: f64 = flow.region_starts().into_iter().map(|start| NEXT_VECTOR * frequencies[start]).sum();
        steps + flow.nodes.iter().enumerate().map(time).sum::<f64>()
    }

    fn of_arithmetic(&self) -> f64 {
        let cost = |instruction: Value| {
            let computes = is_arithmetic(instruction)
                && !instruction.opcode().is_some_and(Opcode::is_division)
                && match Lowering::of(instruction, self.analysis) {
                    Lowering::Lanewise | Lowering::Packed => true,
                    _ => self.width == 1 && instruction.ty().lanes() >= Some(self.processor.lanes()),
                };
            if computes { self.instruction(instruction) } else { 0.0 }
        };
        let of_block = |(node, times): (&Node, f64)| times * node.block.instructions().map(cost).sum::<f64>();
        self.analysis.flow.nodes.iter().zip(frequency::of_vector(self.analysis)).map(of_block).sum()
    }

    /// The cost of a vector that runs every block once.
    pub fn of_every_block(&self) -> f64 {
        self.analysis.flow.nodes.iter().map(|node| self.block(node)).sum()
    }

    /// The share of the vector registers that the values carried around the busiest loop take.
    pub fn register_pressure(&self) -> f64 {
        let most = self.analysis.flow.loops.iter().map(|blocks| self.carried(blocks)).fold(0.0, f64::max);
        most / f64::from(self.processor.vector_registers)
    }

    fn registers(&self, bytes: u64) -> f64 {
        bytes.div_ceil(self.processor.vector_bytes.into()) as f64
    }

    fn wide_registers(&self, ty: Type) -> f64 {
        let layout = self.analysis.layout;
        leaves(ty, layout).into_iter().map(|(leaf, _)| self.registers(layout.size(leaf) * u64::from(self.width))).sum()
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

    /// The vector registers that `value` takes while it is alive.
    fn held(&self, value: Value) -> f64 {
        let is_scalar = value.ty().lanes().is_none() && !matches!(value.ty().kind(), TypeKind::Float { .. });
        match self.analysis.shapes.of(value) {
            Shape::Uniform if self.width == 1 && !is_scalar => self.packed_registers(value.ty()),
            Shape::Varying | Shape::Packed if value.ty().address_space().is_none() => self.registers_of(value),
            _ => 0.0,
        }
    }

    /// The registers that hold values from one iteration of a loop to the next.
    fn carried(&self, blocks: &Range<usize>) -> f64 {
        let saved = |phi: &Value| matches!(self.analysis.storage.home(*phi), Some(Home::Record(_)));
        self.analysis.flow.nodes[blocks.start].block.phis().filter(|phi| !saved(phi)).map(|phi| self.held(phi)).sum()
    }

    /// The most vector registers that are in use at once in a block, with those that pass through it around a loop.
    fn most_alive(&self, number: usize) -> f64 {
        let flow = &self.analysis.flow;
        let around = flow.loops.iter().filter(|blocks| blocks.contains(&number) && blocks.start != number);
        let mut alive = around.min_by_key(|blocks| blocks.len()).map_or(0.0, |blocks| self.carried(blocks));
        let (mut most, mut uses_left) = (alive, HashMap::new());
        for instruction in flow.nodes[number].block.instructions() {
            for operand in instruction.operands() {
                if uses_left
                    .get_mut(&operand)
                    .is_some_and(|left: &mut usize| std::mem::replace(left, left.wrapping_sub(1)) == 1)
                {
                    alive -= self.held(operand);
                }
            }
            // A load is made where it is needed.
            if !instruction.ty().is_void()
                && (instruction.opcode() != Some(Opcode::Load) || instruction.users().len() > 1)
            {
                alive += self.held(instruction);
                let stays = instruction.opcode() != Some(Opcode::Phi) && leaves_its_block(instruction);
                uses_left.insert(instruction, if stays { 0 } else { instruction.users().len() });
            }
            most = most.max(alive);
        }
        most
    }

    /// The time of a block whose instructions wait for each other. Short chains overlap with those of the next iteration
    /// or work-item, unless they are carried around a loop.
    fn longest_chain(&self, node: &Node) -> f64 {
        let is_long = node.block.instructions().count() > OVERLAPPING_INSTRUCTIONS;
        let carried = node.block.phis().filter(|_| node.loop_depth > 0);
        let mut ready: HashMap<Value, f64> = carried.map(|phi| (phi, 0.0)).collect();
        for instruction in node.block.instructions().filter(|&instruction| is_arithmetic(instruction)) {
            let start = instruction.operands().filter_map(|operand| ready.get(&operand).copied()).reduce(f64::max);
            if let Some(start) = start.or(is_long.then_some(0.0)) {
                ready.insert(instruction, start + latency(instruction));
            }
        }
        ready.into_values().fold(0.0, f64::max) * INSTRUCTIONS_IN_A_CYCLE
    }

    fn block(&self, node: &Node) -> f64 {
        let saving = |value: Value| match self.analysis.storage.home(value) {
            Some(Home::Record(_)) => 2.0 * self.registers_of(value),
            _ => 0.0,
        };
        node.block.instructions().map(|instruction| self.instruction(instruction) + saving(instruction)).sum()
    }

    pub(super) fn instruction(&self, instruction: Value) -> f64 {
        use Opcode::*;
        let (shapes, lanes) = (&self.analysis.shapes, f64::from(self.width));
        let opcode = instruction.opcode().expect("an instruction");
        if matches!(opcode, Phi | Freeze | BitCast | AddrSpaceCast) || is_printing(instruction) {
            return 0.0;
        }
        if instruction.is_terminator() {
            let is_divergent = instruction.condition().is_some_and(|condition| !shapes.is_uniform(condition));
            return if is_divergent { 3.0 + self.registers(4 * u64::from(self.width)) } else { 0.5 };
        }
        let inputs = inputs(instruction);
        let ty = Access::of(instruction).map_or(instruction.ty(), |access| access.ty);
        let update = || match instruction.opcode() {
            Some(AtomicRmw) if instruction.atomic_op() == AtomicOp::LLVMAtomicRMWBinOpUSubCond => PIPE_ACCESS,
            _ if is_local(inputs[0]) => LOCAL_UPDATE,
            _ => LOCKED_UPDATE,
        };
        let divides = opcode == FDiv || (opcode.is_division() && !inputs[1].is_constant());
        let is_slow = divides || instruction.intrinsic().as_deref() == Some("sqrt");
        match Lowering::of(instruction, self.analysis) {
            Lowering::Primitive(_) | Lowering::Array => 0.0,
            Lowering::Scalar if matches!(opcode, AtomicRmw | CmpXchg) => update(),
            Lowering::Serial if matches!(opcode, AtomicRmw | CmpXchg) => {
                lanes * (update() + self.processor.gathered_lane)
            }
            Lowering::SharedAtomic if opcode == Load => 1.0,
            Lowering::SharedAtomic => update() + 2.0 * lanes.log2() * self.wide_registers(ty),
            Lowering::Subroutine => CALL,
            Lowering::Serial => SERIAL_LANE * lanes,
            // x86 folds most address arithmetic into the access.
            Lowering::Scalar if opcode == Gep => 0.25,
            Lowering::Scalar if ty.is_void() => 1.0,
            Lowering::Scalar => {
                self.registers(self.analysis.layout.size(ty)) * if is_slow { SCALAR_DIVISION } else { 1.0 }
            }
            Lowering::Access(access) => self.access(instruction, access),
            Lowering::Linear if shapes.of(instruction).is_likely() => 1.5,
            Lowering::Linear => {
                if opcode == Gep {
                    0.25
                } else {
                    1.0
                }
            }
            Lowering::Packed if opcode == ShuffleVector => self.packed_registers(ty),
            Lowering::Packed if opcode == InsertElement && is_packable(ty) => {
                SHUFFLED_COMPONENT * self.packed_registers(ty)
            }
            Lowering::Lanewise | Lowering::Packed => match opcode {
                ExtractElement | ShuffleVector if shapes.of(inputs[0]) == Shape::Packed => {
                    SHUFFLED_COMPONENT * f64::from(ty.lanes().unwrap_or(1)) * self.packed_registers(inputs[0].ty())
                }
                ExtractElement | InsertElement | ShuffleVector | ExtractValue | InsertValue | Gep => 0.0,
                _ if opcode.is_division() && ty.scalar() == Type::int(64) => SCALAR_DIVISION * lanes,
                _ => {
                    let unit = if is_slow { self.processor.division } else { 1.0 };
                    unit * self.registers_of(instruction).max(self.registers_of(inputs[0]))
                }
            },
        }
    }

    fn access(&self, instruction: Value, access: Access) -> f64 {
        let (layout, stride) = (self.analysis.layout, self.analysis.shapes.of(access.address).stride());
        let (lanes, stores) = (f64::from(self.width), access.stored.is_some());
        let each_lane = lanes * if stores { self.processor.scattered_lane } else { self.processor.gathered_lane };
        let piece = |element: Type, route: Route| match route {
            Route::Shared => 2.0,
            Route::Window { pitch, count } => {
                let moves = self.wide_registers(element) * pitch.unsigned_abs() as f64;
                if pitch == 1 { moves } else { moves * (2.0 + f64::from(count).log2()) }
            }
            Route::Scattered => each_lane,
        };
        let is_taken_apart = self.analysis.shapes.of(access.stored.unwrap_or(instruction)) == Shape::Varying;
        let components = if is_taken_apart { access.ty.lanes().map_or(0.0, f64::from) } else { 0.0 };
        let transfer = Transfer::of(instruction, self.analysis, self.processor, self.width);
        let shuffles = if transfer == Transfer::Packed {
            SHUFFLED_COMPONENT * components * self.packed_registers(access.ty)
        } else {
            0.0
        };
        shuffles
            + match transfer {
                Transfer::Uniform => self.registers(layout.size(access.ty)),
                Transfer::Serial => SERIAL_LANE * lanes,
                Transfer::Interleaved { unit } if stride == Some(unit as i64) => self.wide_registers(access.ty),
                Transfer::Transposed => {
                    let addressing = if stride.is_some() { 0.0 } else { lanes };
                    addressing
                        + lanes * (layout.size(access.ty) / PIECE_BYTES) as f64
                        + 2.0 * self.wide_registers(access.ty)
                }
                Transfer::Packed => {
                    match PackedRoute::choose(access.ty, stride, stores, layout).expect("a type that moves whole") {
                        PackedRoute::Integer(integer) => piece(integer, Route::choose(stride, layout.size(integer), 1)),
                        PackedRoute::Shared => 2.0,
                        PackedRoute::Contiguous => self.packed_registers(access.ty),
                        PackedRoute::EachLane => each_lane + self.packed_registers(access.ty),
                    }
                }
                Transfer::Interleaved { .. } | Transfer::Pieces => {
                    Route::plan(access.ty, stride, layout).into_iter().map(|(leaf, _, route)| piece(leaf, route)).sum()
                }
            }
    }
}

/// The host takes far longer to format a record than a kernel to write it, so `printf` has no say in the plan.
fn is_printing(instruction: Value) -> bool {
    if instruction.opcode() == Some(Opcode::Call) && instruction.callee().is_none() {
        return instruction.operands().last().is_some_and(is_printing);
    }
    let Some(access) = Access::of(instruction) else { return false };
    let mut bases =
        std::iter::successors(Some(access.address), |at| (at.opcode() == Some(Opcode::Gep)).then(|| at.operand(0)));
    bases.any(|base| Primitive::called_by(base) == Some(Primitive::PrintfBuffer))
}

/// The cycles until an instruction's result is ready.
fn latency(instruction: Value) -> f64 {
    let is_real = matches!(instruction.ty().scalar().kind(), TypeKind::Float { .. });
    match instruction.opcode() {
        Some(Opcode::FDiv) => 11.0,
        Some(Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::Call) if is_real => 4.0,
        Some(Opcode::Mul) => 3.0,
        Some(Opcode::ExtractElement | Opcode::InsertElement | Opcode::BitCast | Opcode::Freeze) => 0.0,
        _ => 1.0,
    }
}
