//! Finds the [`Shape`] of each value: whether it is the same in all lanes, has a stride, or neither.
//!
//! The analysis is optimistic. It starts with no divergent branch, and alternates between propagating shapes and finding
//! the joins of the branches that turned out divergent, until neither changes. A shape speaks only of active lanes.

use std::collections::{HashMap, HashSet};

use super::arrays::PrivateArrays;
use super::flow::{Exit, Flow};
use super::linear::Rule;
use super::schedule::Schedule;
use super::shape::Shape;
use super::{rewritten, table_choices};
use crate::cpu::ir::{Access, calls_pure_subroutine, inputs, is_arithmetic, is_packable};
use crate::cpu::primitive::{Primitive, Query};
use crate::llvm::{Layout, Opcode, Value};

/// Which work-items are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    One,
    /// Neighbours along one axis.
    Row(usize),
    /// Neighbours in the order of linear ids, which may span rows: a sub-group.
    Run,
    /// The whole group, as if it were one vector. Only uniformity means anything.
    Group,
}

pub struct Shapes {
    /// Whatever is absent is uniform.
    shapes: HashMap<Value, Shape>,
    /// For each block, whether lanes may disagree at its end.
    pub divergent: Vec<bool>,
    /// Some lanes may reach a barrier or return while others are still on their way elsewhere.
    pub ragged: bool,
    /// Loads that may give the work-items that are compared different values from one address.
    rewritten: HashSet<Value>,
    table_choices: HashSet<Value>,
    lanes: Lanes,
    width: u32,
    layout: Layout,
}

impl Shapes {
    pub fn new(flow: &Flow, arrays: &PrivateArrays, layout: Layout, lanes: Lanes, width: u32) -> Shapes {
        Shapes::given(HashMap::new(), flow, arrays, layout, lanes, width)
    }

    /// For a function whose parameters need not be uniform.
    pub fn given(
        parameters: HashMap<Value, Shape>,
        flow: &Flow,
        arrays: &PrivateArrays,
        layout: Layout,
        lanes: Lanes,
        width: u32,
    ) -> Shapes {
        let divergent = vec![false; flow.nodes.len()];
        let mut shapes = Shapes {
            shapes: parameters,
            divergent,
            ragged: false,
            // The lanes of a vector load at the same moment.
            rewritten: if lanes == Lanes::Group { rewritten::loads(flow) } else { HashSet::new() },
            table_choices: if lanes == Lanes::One { HashSet::new() } else { table_choices::find(flow) },
            lanes,
            width,
            layout,
        };
        if lanes == Lanes::One {
            return shapes;
        }
        let mut joins = shapes.divergent.clone();
        loop {
            while shapes.propagate(flow, arrays, &joins) {}
            let disagrees = |exit| matches!(exit, Exit::Branch { condition, .. } if !shapes.is_uniform(condition));
            shapes.divergent = flow.nodes.iter().map(|node| disagrees(node.exit)).collect();
            let schedule = Schedule::through_barriers(flow, &shapes.divergent);
            if schedule.joins.iter().zip(&joins).all(|(&now, &before)| before || !now) {
                break;
            }
            joins.iter_mut().zip(schedule.joins).for_each(|(join, now)| *join |= now);
        }
        shapes.ragged = Schedule::new(flow, &shapes.divergent, &flow.region_starts()).ragged;
        shapes.forget_unneeded_guesses(flow);
        shapes.pack(flow, arrays);
        shapes
    }

    pub fn of(&self, value: Value) -> Shape {
        self.shapes.get(&value).copied().unwrap_or(Shape::Uniform)
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.of(value) == Shape::Uniform
    }

    /// How an instruction's stride follows from those of its operands, if it does.
    pub fn rule(&self, instruction: Value, arrays: &PrivateArrays) -> Option<Rule> {
        Rule::find(instruction, &|value| self.of(value), self.width, arrays.spacing(instruction), self.layout)
    }

    /// One pass over the function. Returns whether it needs another.
    fn propagate(&mut self, flow: &Flow, arrays: &PrivateArrays, joins: &[bool]) -> bool {
        for (number, node) in flow.nodes.iter().enumerate() {
            for instruction in node.block.instructions().filter(|instruction| !instruction.ty().is_void()) {
                let shape = match instruction.opcode() {
                    Some(Opcode::Phi) if joins[number] => Shape::Varying,
                    Some(Opcode::Phi) => self.merge(instruction),
                    _ => self.derive(instruction, arrays),
                };
                self.shapes.entry(instruction).and_modify(|known| *known = known.either(shape)).or_insert(shape);
            }
        }
        // Only a loop's header uses values that were found after its own.
        let mut phis = flow.loops.iter().flat_map(|blocks| flow.nodes[blocks.start].block.phis());
        phis.any(|phi| self.of(phi).either(self.merge(phi)) != self.of(phi))
    }

    /// The shape of a phi that all lanes reach by the same edge. Values not yet visited have no say.
    fn merge(&self, phi: Value) -> Shape {
        let has_say = |value: &Value| !value.is_instruction() || self.shapes.contains_key(value);
        let values = phi.incoming().map(|(value, _)| value).filter(has_say);
        values.map(|value| self.of(value)).reduce(Shape::either).unwrap_or(Shape::Uniform)
    }

    fn derive(&self, instruction: Value, arrays: &PrivateArrays) -> Shape {
        let inputs = inputs(instruction);
        let like_inputs =
            if inputs.iter().all(|&input| self.is_uniform(input)) { Shape::Uniform } else { Shape::Varying };
        if let Some(primitive) = Primitive::called_by(instruction) {
            return self.of_primitive(primitive, &inputs).unwrap_or(like_inputs);
        }
        match instruction.opcode() {
            Some(Opcode::Alloca) if self.lanes != Lanes::Group => {
                Shape::exact(arrays.lane_distance(instruction) as i64)
            }
            Some(Opcode::Load) if instruction.is_atomic() || self.rewritten.contains(&instruction) => Shape::Varying,
            Some(Opcode::Load) => like_inputs,
            _ if calls_pure_subroutine(instruction) => like_inputs,
            _ if !is_arithmetic(instruction) => Shape::Varying,
            _ if like_inputs == Shape::Uniform || self.lanes == Lanes::Group => like_inputs,
            _ => match self.rule(instruction, arrays) {
                Some(rule) if rule.check.is_some() || inputs.iter().any(|&input| self.of(input).is_likely()) => {
                    Shape::Likely(rule.stride)
                }
                Some(rule) => Shape::exact(rule.stride),
                None if self.table_choices.contains(&instruction)
                    && inputs[1..].iter().all(|&it| self.is_uniform(it)) =>
                {
                    Shape::Likely(0)
                }
                None => Shape::Varying,
            },
        }
    }

    fn of_primitive(&self, primitive: Primitive, inputs: &[Value]) -> Option<Shape> {
        Some(match (primitive, self.lanes) {
            (Primitive::Query(Query::LocalId | Query::GlobalId, dimension), lanes) => match lanes {
                Lanes::Group => Shape::Varying,
                Lanes::Run => Shape::Likely((dimension == 0).into()),
                Lanes::Row(axis) => Shape::exact((dimension == axis).into()),
                Lanes::One => Shape::Uniform,
            },
            (primitive, Lanes::Group) if primitive.needs_sub_groups() => Shape::Varying,
            (Primitive::Lane, _) => Shape::Strided(1),
            (Primitive::Ballot, _) => Shape::Uniform,
            (Primitive::Shuffle, _) if inputs.iter().any(|&input| self.is_uniform(input)) => Shape::Uniform,
            _ => return None,
        })
    }

    /// An OpenCL vector stays whole unless it is made of scalars, is only taken apart, or lies in an interleaved array.
    fn pack(&mut self, flow: &Flow, arrays: &PrivateArrays) {
        for value in flow.instructions().filter(|value| is_packable(value.ty())) {
            let from_whole = || value.operand(0).ty().is_scalar() || is_packable(value.operand(0).ty());
            let stays_whole = match value.opcode() {
                Some(Opcode::Phi) => true,
                Some(Opcode::Load) => {
                    let is_taken_apart = value.users().iter().all(|user| user.opcode() == Some(Opcode::ExtractElement));
                    arrays.unit(value.operand(0)).is_none() && !is_taken_apart
                }
                Some(Opcode::InsertElement) => {
                    self.of(value.operand(0)) == Shape::Packed && value.operand(2).as_int().is_some()
                }
                Some(Opcode::ExtractValue) => false,
                _ => is_arithmetic(value) && from_whole(),
            };
            if stays_whole && self.of(value) == Shape::Varying {
                self.shapes.insert(value, Shape::Packed);
            }
        }
    }

    /// A guess costs a test and more to keep, and pays only if an address is made from it.
    fn forget_unneeded_guesses(&mut self, flow: &Flow) {
        let mut work: Vec<_> = flow.instructions().filter_map(Access::of).map(|access| access.address).collect();
        let mut needed = HashSet::new();
        while let Some(value) = work.pop() {
            if self.of(value).is_likely() && needed.insert(value) {
                work.extend(value.operands());
            }
        }
        let unneeded = self.shapes.iter_mut().filter(|(value, shape)| shape.is_likely() && !needed.contains(value));
        unneeded.for_each(|(_, shape)| *shape = Shape::Varying);
    }
}
