//! Works out what the widener needs to know about a work-item function: the order of its blocks, how each value differs
//! between lanes, and where values and arrays are kept. The function must be in the form that `prepare/normal_form.rs`
//! gives.

mod address;
mod arrays;
mod base;
mod control_dependence;
mod counter;
mod flow;
mod guards;
mod linear;
mod origins;
mod rewritten;
mod schedule;
mod shape;
mod storage;
mod table_choices;
mod uniformity;
mod waiting;

use std::collections::HashMap;
use std::rc::Rc;

pub use address::Address;
pub use arrays::PrivateArrays;
pub use counter::Counter;
pub use flow::{Exit, Flow, Node};
pub use guards::Guards;
pub use linear::{Check, Rule};
pub use origins::origins;
pub use schedule::{Move, Pending, Schedule};
pub use shape::Shape;
pub use storage::{Home, Storage};
pub use uniformity::{Lanes, Shapes};
pub use waiting::{Repetition, repetition};

use super::ir::subroutine_called_by;
use super::primitive::Primitive;
use super::work_item::callees_first;
use crate::llvm::{Builder, Layout, Opcode, Place, Type, Value};

pub struct Analysis {
    pub layout: Layout,
    pub flow: Flow,
    pub lanes: Lanes,
    axis: usize,
    /// How values differ between the lanes of a vector.
    pub shapes: Shapes,
    pub arrays: Rc<PrivateArrays>,
    pub storage: Storage,
    /// Some work-items may return, or wait at a barrier, while others are still on their way elsewhere.
    pub ragged: bool,
    pub guards: Guards,
    /// The headers of the loops that may be waiting for another work-item.
    pub waits: Vec<usize>,
    /// Some loop repeats a compare-and-swap until it succeeds, and lanes in it would make each other fail.
    pub retries: bool,
    /// Of a kernel: all the subroutines that it reaches, each after those that it calls.
    pub subroutines: Vec<Analysis>,
    pub has_sub_groups: bool,
}

impl Analysis {
    /// The result holds for vectors of `width` work-items and, in a kernel without barriers or calls, for narrower ones.
    pub fn new(item: Value, layout: Layout, width: u32, axis: usize) -> Result<Analysis, String> {
        let has_sub_groups = item.instructions().filter_map(Primitive::called_by).any(Primitive::needs_sub_groups);
        let lanes = match width {
            1 => Lanes::One,
            _ if has_sub_groups => Lanes::Run,
            _ => Lanes::Row(axis),
        };
        let arrays = Rc::new(PrivateArrays::new(item, layout, width)?);
        let mut passed = HashMap::new();
        let mut analyse = |function: Value| -> Result<Analysis, String> {
            let flow = Flow::new(function)?;
            let parameters = function.parameters().into_iter().filter_map(|it| passed.remove_entry(&it)).collect();
            let shapes = Shapes::given(parameters, &flow, &arrays, layout, lanes, width);
            note_arguments(&flow, &shapes, &mut passed);
            Ok(Analysis { has_sub_groups, axis, ..Analysis::of_function(flow, shapes, &arrays, layout, lanes, width) })
        };
        let mut kernel = analyse(item)?;
        kernel.subroutines = callees_first(item).into_iter().rev().map(analyse).collect::<Result<_, _>>()?;
        kernel.subroutines.reverse();
        Ok(kernel)
    }

    fn of_function(
        flow: Flow,
        shapes: Shapes,
        arrays: &Rc<PrivateArrays>,
        layout: Layout,
        lanes: Lanes,
        width: u32,
    ) -> Analysis {
        let in_group = flow.has_barriers().then(|| Shapes::new(&flow, arrays, layout, Lanes::Group, width));
        let ragged = shapes.ragged || in_group.as_ref().is_some_and(|shapes| shapes.ragged);
        let storage = Storage::new(&flow, arrays, &shapes, in_group.as_ref(), layout, width);
        let guards = Guards::new(&flow, &shapes);
        let repetitions: Vec<_> =
            flow.loops.iter().map(|blocks| (blocks.start, repetition(&flow, blocks, layout))).collect();
        let waits =
            repetitions.iter().filter(|(_, kind)| *kind == Repetition::Wait).map(|&(header, _)| header).collect();
        let is_contended = |blocks| !waiting::is_for_one_of_a_row(&flow, blocks);
        let retries = flow
            .loops
            .iter()
            .zip(&repetitions)
            .any(|(blocks, (_, kind))| *kind == Repetition::Retry && is_contended(blocks));
        let mut analysis = Analysis {
            layout,
            flow,
            lanes,
            axis: 0,
            shapes,
            arrays: arrays.clone(),
            storage,
            ragged,
            guards,
            waits,
            retries,
            subroutines: Vec::new(),
            has_sub_groups: false,
        };
        if analysis.suspends() {
            analysis.storage.make_room_to_suspend(&analysis.flow, &analysis.shapes, layout, width);
        }
        analysis
    }

    /// Whether this is a subroutine that almost never runs.
    pub fn is_cold(&self) -> bool {
        self.flow.function().has_attribute(Place::Function, "cold")
    }

    /// The instructions of the kernel and its subroutines.
    pub fn size(&self) -> usize {
        self.flow.instructions().count() + self.subroutines.iter().map(Analysis::size).sum::<usize>()
    }

    /// The dimension along which work-items are taken first.
    pub fn axis(&self) -> usize {
        if self.lanes == Lanes::Run { 0 } else { self.axis }
    }

    /// Whether a vector gives way to the others each time that it goes round a waiting loop.
    pub fn suspends(&self) -> bool {
        !self.waits.is_empty()
    }

    /// Whether some work-items may be elsewhere, or gone, when others reach a barrier.
    pub fn has_stragglers(&self) -> bool {
        self.ragged && self.flow.has_barriers()
    }

    /// Whether lanes give `phi` their values in different regions, and so must leave those of other lanes in the record.
    pub fn gathers_in_turns(&self, block: usize, phi: Value) -> bool {
        let is_saved = matches!(self.storage.home(phi), Some(Home::Record(_)));
        is_saved && self.shapes.of(phi).stride().is_none() && self.flow.ends_with_join(block)
    }

    /// An integer with a bit for each region but the first.
    pub fn region_set(&self) -> Type {
        Type::int((self.flow.region_starts().len() as u32).next_multiple_of(64))
    }

    pub fn region_bit(&self, builder: &Builder, resume: usize) -> Value {
        let index = self.flow.region_starts()[1..].iter().position(|&start| start == resume).expect("a region's start");
        builder.binary(Opcode::Shl, self.region_set().constant(1), self.region_set().constant(index as i64))
    }

    /// Whether a vector may start before the last has returned, so that each needs a record of its own.
    pub fn keeps_all_vectors(&self) -> bool {
        self.flow.has_barriers() || self.suspends()
    }
}

/// A subroutine is widened once, so each parameter gets the shape that covers its arguments in all calls.
fn note_arguments(flow: &Flow, shapes: &Shapes, passed: &mut HashMap<Value, Shape>) {
    for (call, callee) in flow.instructions().filter_map(|call| Some((call, subroutine_called_by(call)?))) {
        for (parameter, argument) in callee.parameters().into_iter().zip(call.operands()) {
            let shape = match shapes.of(argument) {
                Shape::Likely(_) | Shape::Packed => Shape::Varying,
                exact => exact,
            };
            passed.entry(parameter).and_modify(|known| *known = known.either(shape)).or_insert(shape);
        }
    }
}

/// The blocks in visiting order, with each value's shape and, if it lives across a barrier, its home.
impl std::fmt::Display for Analysis {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        for (number, node) in self.flow.nodes.iter().enumerate() {
            let successors: Vec<_> = node.block.successors().map(|to| self.flow.number(to)).collect();
            let divergent = if self.shapes.divergent[number] { ", divergent" } else { "" };
            writeln!(f, "block {number}, loop depth {}, to {successors:?}{divergent}", node.loop_depth)?;
            for instruction in node.block.instructions() {
                let shape = if instruction.ty().is_void() {
                    String::new()
                } else {
                    format!("{:?}", self.shapes.of(instruction))
                };
                let home = self.storage.home(instruction).map_or(String::new(), |home| format!("  ; {home:?}"));
                writeln!(f, "  {shape:12} {instruction:?}{home}")?;
            }
        }
        self.subroutines.iter().try_for_each(|it| write!(f, "subroutine {}\n{it}", it.flow.function().name()))
    }
}
