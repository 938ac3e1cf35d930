//! Tells the driver of all that a function does to memory, and of all that orders it, for [`Checks::All`].
//!
//! [`Checks::All`]: amdocl_abi::check::Checks::All

use std::collections::HashMap;
use std::mem::offset_of;

use amdocl_abi::check::{Deed, Manner, Runtime};

use super::catalog::Numbering;
use super::insertion::{address, at_start, behind, unless};
use super::marks::{Mark, is_decision};
use super::origins::Origin;
use super::runtime::Calls;
use super::tags::{Tags, reshape, tag_type};
use super::touch::Touch;
use crate::cpu::ir::{Access, is_private};
use crate::llvm::IntPredicate::LLVMIntEQ;
use crate::llvm::{AtomicOp, Builder, Layout, Opcode, Place, Type, Value};

pub struct Watch<'a> {
    pub calls: &'a Calls<'a>,
    pub numbering: &'a Numbering,
    pub layout: Layout,
    pub function: Value,
    /// The work-item's linear local id.
    pub item: Value,
}

impl Watch<'_> {
    /// `instructions` are those that the function had before any check.
    pub fn insert(&self, instructions: &[Value], accesses: &[(Touch, Origin)]) {
        self.declare_copied_parameters();
        let mut sources: HashMap<_, _> =
            instructions.iter().filter_map(|&it| Some((it, self.obey_mark(it)?))).collect();
        for (touch, origin) in accesses {
            sources.extend(self.read(touch, origin).map(|tag| (touch.instruction, tag)));
        }
        let tags = Tags::spread(sources, instructions);
        let largest =
            accesses.iter().filter_map(|(touch, _)| shown_value(touch)).map(|it| self.layout.size(it.ty())).max();
        let spill = Builder::before(self.function.instructions().next().expect("a body"))
            .alloca(Type::int(64).array(largest.unwrap_or(0).div_ceil(8)));
        for (touch, origin) in accesses {
            if let Some(tag) = tags.of(touch.pointer).filter(|_| touch.site.manner != Manner::Trusted) {
                self.report_if_unset(touch.instruction, tag, Deed::Address);
            }
            if touch.site.deed != Deed::Read {
                self.write(touch, origin, &tags, spill);
            }
        }
        for &branch in instructions.iter().filter(|&&it| is_decision(it)) {
            if let Some(tag) = tags.of(branch.condition().unwrap_or_else(|| branch.operand(0))) {
                self.report_if_unset(branch, tag, Deed::Branch);
            }
        }
    }

    /// The code generator copies a struct that is passed by value, to stack that anything may have had before.
    fn declare_copied_parameters(&self) {
        for (parameter, index) in self.function.parameters().into_iter().zip(0..) {
            if let Some(ty) = self.function.type_attribute(Place::Parameter(index), "byval") {
                let (builder, bytes) = (at_start(self.function), Value::i64(self.layout.size(ty) as i64));
                let arguments = [address(&builder, parameter), bytes, Value::i32(0)];
                self.calls.make(&builder, offset_of!(Runtime, declare), &arguments);
            }
        }
    }

    /// Makes the call that a mark stands for. Returns the tag of one that is an unset value.
    fn obey_mark(&self, instruction: Value) -> Option<Value> {
        let (mark, builder) = (Mark::of(instruction)?, Builder::before(instruction));
        let (item, operand) = (self.item, |index| instruction.operand(index));
        let call = |field, arguments: &[Value]| self.calls.make(&builder, field, arguments);
        let site = |deed| self.numbering.site_at(instruction, deed);
        match mark {
            Mark::Unset if !instruction.users().is_empty() => {
                return Some(reshape(&builder, site(Deed::Declare), tag_type(instruction), "umax"));
            }
            Mark::Declare => {
                call(offset_of!(Runtime, declare), &[address(&builder, operand(0)), operand(1), Value::i32(1)])
            }
            Mark::Fence => call(offset_of!(Runtime, fence), &[item, operand(0), operand(1)]),
            Mark::Arrive => call(offset_of!(Runtime, arrive), &[item, site(Deed::Barrier), operand(0)]),
            Mark::Depart => call(offset_of!(Runtime, depart), &[item]),
            Mark::Meet => call(offset_of!(Runtime, meet), &[item]),
            Mark::Unset | Mark::Object | Mark::Set | Mark::Derived => {}
        }
        None
    }

    /// What `read` and `write` both start with. A guard may have changed the instruction's pointer or length.
    fn arguments(&self, builder: &Builder, touch: &Touch, origin: &Origin) -> [Value; 6] {
        let bytes = if touch.bytes.is_constant() { touch.bytes } else { touch.instruction.operand(2) };
        let (site, pointer) = (self.numbering.site(touch.site.clone()), touch.instruction.operand(touch.operand));
        [
            self.item,
            site,
            address(builder, pointer),
            builder.resize(bytes, Type::int(64), false),
            origin.object,
            origin.start,
        ]
    }

    /// Returns the tag of what the instruction loads.
    fn read(&self, touch: &Touch, origin: &Origin) -> Option<Value> {
        let (instruction, site) = (touch.instruction, &touch.site);
        if site.manner == Manner::Trusted || !matches!(site.deed, Deed::Read | Deed::Update) {
            return None;
        }
        // What another thread stores is marked before the store, so it is looked up after the load.
        let is_load = instruction.opcode() == Some(Opcode::Load);
        let builder = if is_load { behind(instruction) } else { Builder::before(instruction) };
        let arguments @ [item, number, address, ..] = self.arguments(&builder, touch, origin);
        let unset = self.calls.ask(&builder, offset_of!(Runtime, read), Type::int(32), &arguments);
        if site.manner != Manner::Plain && !is_private(touch.pointer) {
            let after = if is_load { None } else { Some(behind(instruction)) };
            self.calls.make(after.as_ref().unwrap_or(&builder), offset_of!(Runtime, acquire), &[item, address]);
        }
        (is_load || site.deed == Deed::Update).then(|| {
            let ty = tag_type(instruction);
            let spread = |value| reshape(&builder, value, ty, "umax");
            let unset = if site.lanes > 1 { builder.and(spread(unset), lane_bits(site.lanes)) } else { spread(unset) };
            builder.select(builder.compare(LLVMIntEQ, unset, ty.zero()), ty.zero(), spread(number))
        })
    }

    fn write(&self, touch: &Touch, origin: &Origin, tags: &Tags, spill: Value) {
        let (instruction, builder) = (touch.instruction, Builder::before(touch.instruction));
        let tag = match (instruction.opcode(), touch.site.deed) {
            (_, Deed::Copy) => None,
            (Some(Opcode::Store), _) => tags.of(instruction.operand(0)),
            (Some(Opcode::AtomicRmw), _) if instruction.atomic_op() == AtomicOp::LLVMAtomicRMWBinOpXchg => {
                tags.of(instruction.operand(1))
            }
            (_, Deed::Update) => {
                let all = instruction.operands().skip(1).chain([instruction]).filter_map(|value| tags.of(value));
                all.reduce(|one, other| builder.intrinsic("umax", &[one.ty()], &[one, other]))
            }
            // The byte of a fill.
            _ => tags.of(instruction.operand(1)),
        };
        let tag = tag.filter(|_| touch.site.manner != Manner::Trusted);
        let unset = tag.map_or(Value::i64(0), |tag| pack(&builder, builder.freeze(tag), touch.site.lanes));
        let value = match shown_value(touch) {
            Some(value) => address(&builder, builder.store_aligned(value, spill, 1).operand(1)),
            None if touch.site.deed == Deed::Copy => address(&builder, instruction.operand(1)),
            None => Value::i64(0),
        };
        let arguments = [&self.arguments(&builder, touch, origin)[..], &[value, unset]].concat();
        self.calls.make(&builder, offset_of!(Runtime, write), &arguments);
    }

    fn report_if_unset(&self, instruction: Value, tag: Value, deed: Deed) {
        let builder = Builder::before(instruction);
        let tag = builder.freeze(tag);
        let (_, builder) = unless(instruction, builder.compare(LLVMIntEQ, tag, Value::i32(0)));
        let arguments = [self.item, self.numbering.site_at(instruction, deed), tag];
        self.calls.make(&builder, offset_of!(Runtime, use_unset), &arguments);
        builder.jump(instruction.block());
    }
}

/// What a store writes, if the driver is to compare that with what is there: equal writes are no race.
fn shown_value(touch: &Touch) -> Option<Value> {
    let may_race = matches!(touch.site.manner, Manner::Plain | Manner::Volatile) && !is_private(touch.pointer);
    Access::of(touch.instruction)?.stored.filter(|value| may_race && value.ty().scalar().is_scalar())
}

fn lane_bits(lanes: u32) -> Value {
    Value::vector(&Vec::from_iter((0..lanes).map(|lane| Value::i32(1 << lane))))
}

/// The last argument of [`Runtime::write`].
fn pack(builder: &Builder, tag: Value, lanes: u32) -> Value {
    let (word, both) = (Type::int(32), Type::int(64));
    let (tag, bits) =
        if lanes > 1 { (tag, lane_bits(lanes)) } else { (reshape(builder, tag, word, "umin"), Value::i32(1)) };
    let unset = builder.select(builder.compare(LLVMIntEQ, tag, tag.ty().zero()), tag.ty().zero(), bits);
    let [unset, source] =
        [(unset, "or"), (tag, "umax")].map(|(it, by)| builder.resize(reshape(builder, it, word, by), both, false));
    builder.or(unset, builder.binary(Opcode::Shl, source, Value::i64(32)))
}
