//! Follows unset values through a function's arithmetic.
//!
//! Beside each value that may be unset goes a *tag*: 0 if it is set, and otherwise the number of the site that it came
//! from, a load or a declaration. A vector has a tag for each component. Most results take the greatest of their
//! operands' tags, so one instruction says both whether a result is unset and why.
//!
//! A scalar is set or unset as a whole. Where only some of its bits may be unset, it counts as set, since code that
//! packs fields into a word usually masks them again, and a false report costs more than a missed one.

use std::collections::{HashMap, HashSet};

use super::marks::Mark;
use crate::cpu::ir::{inputs, is_arithmetic};
use crate::llvm::IntPredicate::LLVMIntEQ;
use crate::llvm::{Builder, Opcode, Type, Value};

pub struct Tags(HashMap<Value, Value>);

impl Tags {
    /// `sources` gives the tags of loads and declarations. Only those of `instructions` that they reach get one.
    pub fn spread(sources: HashMap<Value, Value>, instructions: &[Value]) -> Tags {
        let (mut work, mut reached) = (Vec::from_iter(sources.keys().copied()), HashSet::new());
        while let Some(value) = work.pop() {
            work.extend(value.users().into_iter().filter(|&user| passes_tags_on(user) && reached.insert(user)));
        }
        let mut tags = Tags(sources);
        let is_phi = |value: &Value| value.opcode() == Some(Opcode::Phi);
        let (phis, others): (Vec<_>, Vec<_>) =
            instructions.iter().copied().filter(|it| reached.contains(it)).partition(is_phi);
        tags.0.extend(phis.iter().map(|&phi| (phi, Builder::before(phi).phi(tag_type(phi), &[]))));
        others.into_iter().for_each(|instruction| tags.define(instruction, &reached));
        for phi in phis {
            phi.incoming().for_each(|(value, from)| tags.0[&phi].add_incoming(tags.or_set(value), from));
        }
        tags
    }

    /// `None` if the value is sure to be set.
    pub fn of(&self, value: Value) -> Option<Value> {
        self.0.get(&value).copied()
    }

    fn or_set(&self, value: Value) -> Value {
        self.of(value).unwrap_or_else(|| tag_type(value).zero())
    }

    fn define(&mut self, instruction: Value, reached: &HashSet<Value>) {
        if reached.contains(&instruction) && !self.0.contains_key(&instruction) {
            // A block may be listed before one that leads to it.
            inputs(instruction).into_iter().for_each(|input| self.define(input, reached));
            self.0.insert(instruction, self.compute(&Builder::before(instruction), instruction));
        }
    }

    fn compute(&self, builder: &Builder, instruction: Value) -> Value {
        use Opcode::*;
        let (ty, operand) = (tag_type(instruction), |index| instruction.operand(index));
        let tag = |index| self.or_set(operand(index));
        let worst = |first: Option<Value>, values: &[Value]| {
            let tags = values.iter().filter_map(|&value| self.of(value)).map(|tag| reshape(builder, tag, ty, "umax"));
            let greater = |one, other| builder.intrinsic("umax", &[ty], &[one, other]);
            first.into_iter().chain(tags).reduce(greater).unwrap_or(ty.zero())
        };
        // One operand may decide the result by itself, as the 0 in `0 & x` does.
        let unless_either_is = |decisive: i64| {
            let decides = |index| {
                let is_decisive = builder.compare(LLVMIntEQ, operand(index), instruction.ty().constant(decisive));
                builder.and(is_decisive, builder.compare(LLVMIntEQ, tag(index), ty.zero()))
            };
            builder.select(builder.or(decides(0), decides(1)), ty.zero(), worst(None, &inputs(instruction)))
        };
        let is_field = |value: Value| matches!(value.opcode(), Some(And | Shl | LShr | ZExt));
        let is_word = instruction.ty().scalar().int_bits() != Some(1);
        match instruction.opcode().expect("an instruction") {
            Select => worst(Some(builder.select(operand(0), tag(1), tag(2))), &[operand(0)]),
            ExtractElement => worst(Some(builder.extract_element(tag(0), operand(1))), &[operand(1)]),
            InsertElement => builder.insert_element(tag(0), tag(1), operand(2)),
            ShuffleVector => {
                builder.shuffle(tag(0), tag(1), instruction.shuffle_mask().into_iter().map(|it| it.or(Some(0))))
            }
            BitCast => reshape(builder, tag(0), ty, "umin"),
            Or if is_word && instruction.operands().any(is_field) => {
                builder.intrinsic("umin", &[ty], &[tag(0), tag(1)])
            }
            Or => unless_either_is(-1),
            And | Mul => unless_either_is(0),
            Xor | Sub if operand(0) == operand(1) => ty.zero(),
            _ => worst(None, &inputs(instruction)),
        }
    }
}

fn passes_tags_on(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::Phi) => true,
        // A struct has one tag, so it is set once any member may be.
        Some(Opcode::InsertValue) => false,
        _ => is_arithmetic(instruction) || Mark::of(instruction) == Some(Mark::Derived),
    }
}

pub fn tag_type(value: Value) -> Type {
    value.ty().with_scalar(Type::int(32))
}

/// Gives a tag another number of components, by the reduction `umax` or `umin` over those that it has.
pub fn reshape(builder: &Builder, tag: Value, to: Type, reduction: &str) -> Value {
    if tag.ty() == to {
        return tag;
    }
    let one = match tag.ty().lanes() {
        Some(_) => builder.intrinsic(&format!("vector.reduce.{reduction}"), &[tag.ty()], &[tag]),
        None => tag,
    };
    to.lanes().map_or(one, |lanes| builder.splat(one, lanes))
}
