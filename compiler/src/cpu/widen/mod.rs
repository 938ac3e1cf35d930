//! Emits the code that runs one region of a kernel for one vector of work-items.
//!
//! Needs: the work-item function in normal form, and its analysis.
//! Gives: code with only uniform branches, in which every side effect is under its block's mask.
//!
//! The scalar function is only read. Values that pass between blocks go through `alloca`s, which `mem2reg` later turns
//! into phis, so no stage here has to repair SSA form. At width 1 every value is uniform and the output is a copy.

mod arithmetic;
mod barriers;
mod comparisons;
mod control;
mod linear;
mod lowering;
mod memory;
mod packed;
mod primitives;
mod serial;
mod shared_atomics;
mod subroutines;
mod suspension;
mod values;
mod vector_memory;

use std::collections::HashMap;

pub use lowering::{Lowering, Transfer};
pub use subroutines::widen_all;
pub use values::Wide;

use super::analysis::Analysis;
use super::frame::{Frame, Group};
use super::ir::inputs;
use super::rare_paths::RARE;
use crate::llvm::{Block, Builder, IntPredicate, Opcode, Type, Value};

/// The work-items that a region is run for.
pub struct Vector {
    pub width: u32,
    /// The place of the first lane in its row, or in its group if there are sub-groups.
    pub first: Value,
    pub local_id: [Wide; 3],
    pub present: Present,
    pub record: Value,
}

/// Which lanes hold a work-item. The value is the number of work-items left in the row, which may exceed the lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Present {
    All,
    /// All do so often that the region is worth an unmasked version.
    MostlyAll(Value),
    Some(Value),
    /// In a subroutine, with the mask of the lanes that called it. The others may hold work-items too.
    Callers(Value),
}

struct Widener<'a> {
    builder: &'a Builder,
    analysis: &'a Analysis,
    frame: &'a Frame,
    group: &'a Group,
    vector: &'a Vector,
    width: u32,
    /// The lanes that run the current block, of which there is at least one; `None` if all do.
    mask: Option<Value>,
    /// Whether lanes outside the mask may hold work-items that have yet to finish.
    idle_lanes_live: bool,
    parameters: HashMap<Value, Wide>,
    /// In a subroutine, the variables for the parts of its result.
    results: Vec<Value>,
    /// The values that the current block has made or fetched.
    known: HashMap<Value, Wide>,
    variables: HashMap<values::Variable, Vec<Value>>,
    /// Every variable that lives from one block to another.
    state: Vec<Value>,
    suspensions: Option<suspension::Suspensions>,
}

/// Emits the region that begins at block `start`. The builder ends up behind it.
pub fn region(builder: &Builder, analysis: &Analysis, frame: &Frame, group: &Group, vector: &Vector, start: usize) {
    let parameters = analysis.flow.function().parameters().into_iter().zip([frame.arguments, frame.local]);
    let parameters = parameters.map(|(own, given)| (own, Wide::Uniform(given))).collect();
    Widener::new(builder, analysis, frame, group, vector, parameters).region(start);
}

pub fn lane_numbers(width: u32) -> Value {
    Value::vector(&(0..width as i32).map(Value::i32).collect::<Vec<_>>())
}

impl<'a> Widener<'a> {
    fn new(
        builder: &'a Builder,
        analysis: &'a Analysis,
        frame: &'a Frame,
        group: &'a Group,
        vector: &'a Vector,
        parameters: HashMap<Value, Wide>,
    ) -> Widener<'a> {
        Widener {
            builder,
            analysis,
            frame,
            group,
            vector,
            width: vector.width,
            mask: None,
            idle_lanes_live: false,
            parameters,
            results: Vec::new(),
            known: HashMap::new(),
            variables: HashMap::new(),
            state: Vec::new(),
            suspensions: None,
        }
    }

    /// Emits an instruction other than a phi or a terminator, and returns its result.
    fn instruction(&mut self, instruction: Value) -> Wide {
        let operands: Vec<_> = inputs(instruction).into_iter().map(|input| self.get(input)).collect();
        let shape = self.analysis.shapes.of(instruction);
        let result = match Lowering::of(instruction, self.analysis) {
            Lowering::Primitive(primitive) => self.primitive(primitive, &operands),
            Lowering::Array => {
                let arrays = &self.analysis.arrays;
                let first = self.builder.offset(self.vector.record, Value::i64(arrays.offset(instruction) as i64));
                Wide::exact(first, if self.width == 1 { 0 } else { arrays.lane_distance(instruction) as i64 })
            }
            Lowering::Access(access) => self.access(instruction, access, &operands),
            Lowering::Subroutine => self.call_subroutine(instruction, &operands),
            Lowering::Scalar => Wide::Uniform(self.scalar(instruction, &Wide::firsts(&operands))),
            Lowering::SharedAtomic => self.shared_atomic(instruction, &operands),
            Lowering::Serial => self.serially(instruction, &operands),
            Lowering::Linear => self.linear(instruction, &operands),
            Lowering::Lanewise => Wide::Varying(
                match self.unpack_scalar(instruction, &operands).or_else(|| self.compare_id(instruction, &operands)) {
                    Some(lanes) => vec![lanes],
                    None => self.arithmetic(instruction, &operands),
                },
            ),
            Lowering::Packed => self.packed_arithmetic(instruction, &operands),
        };
        if instruction.ty().is_void() { result } else { self.reshape(result, shape) }
    }

    fn new_block(&self, name: &str) -> Block {
        self.frame.function.append_block(name)
    }

    /// Emits a branch that nearly always takes `usual`, and merges what the two sides give.
    fn usually(
        &self,
        test: Value,
        usual: impl FnOnce() -> Vec<Value>,
        rare: impl FnOnce() -> Vec<Value>,
    ) -> Vec<Value> {
        let builder = self.builder;
        let blocks = ["usual", RARE, "merge"].map(|name| self.new_block(name));
        builder.likely_branch(test, blocks[0], blocks[1]);
        let finish = |values| {
            builder.jump(blocks[2]);
            (values, builder.block())
        };
        builder.move_to_end(blocks[0]);
        let (usual, usual_end) = finish(usual());
        builder.move_to_end(blocks[1]);
        let (rare, rare_end) = finish(rare());
        builder.move_to_end(blocks[2]);
        let merge = |(usual, rare): (Value, Value)| builder.phi(usual.ty(), &[(usual, usual_end), (rare, rare_end)]);
        usual.into_iter().zip(rare).map(merge).collect()
    }

    fn mask_type(&self) -> Type {
        Type::int(1).vector(self.width)
    }

    fn active_lanes(&self) -> Value {
        self.mask.unwrap_or_else(|| self.mask_type().constant(-1))
    }

    /// The lanes of the current mask in which `condition` holds. In the others it may be poison, which `and` would keep.
    fn active_where(&self, condition: Value) -> Value {
        self.mask.map_or(condition, |mask| self.builder.select(mask, condition, self.mask_type().zero()))
    }

    fn is_whole(&self) -> Value {
        let (Present::MostlyAll(left) | Present::Some(left)) = self.vector.present else { return Value::bool(true) };
        self.builder.compare(IntPredicate::LLVMIntUGE, left, Value::i64(self.width.into()))
    }

    fn present_lanes(&self) -> Value {
        let left = match self.vector.present {
            Present::All => return self.mask_type().constant(-1),
            Present::Callers(lanes) => return lanes,
            Present::MostlyAll(left) | Present::Some(left) => left,
        };
        let left = self.builder.splat(self.builder.resize(left, Type::int(32), false), self.width);
        self.builder.compare(IntPredicate::LLVMIntSLT, lane_numbers(self.width), left)
    }

    fn any(&self, mask: Value) -> Value {
        self.builder.compare(IntPredicate::LLVMIntNE, self.bits(mask), Type::int(self.width).zero())
    }

    fn all(&self, mask: Value) -> Value {
        self.builder.compare(IntPredicate::LLVMIntEQ, self.bits(mask), Type::int(self.width).constant(-1))
    }

    /// A mask as an integer, with lane 0 in the lowest bit.
    fn bits(&self, mask: Value) -> Value {
        self.builder.cast(Opcode::BitCast, mask, Type::int(self.width))
    }
}
