//! Builds a kernel's entry function: the loops over groups, regions and vectors around the widened code.
//!
//! Barriers cut a kernel into regions. A group runs one region for each of its vectors in turn, and then goes to the
//! region behind the barrier that they all reached. Barriers in loops and branches need no more than that.

use std::collections::HashMap;
use std::mem::offset_of;

use amdocl_abi::cpu::Launch;

use super::analysis::{Analysis, Exit, Lanes, Schedule};
use super::frame::{Frame, Group};
use super::widen::{self, Vector, Wide};
use super::width::{Rest, Widths};
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntULE, LLVMIntULT};
use crate::llvm::{Block, Builder, Opcode, Type, Value};

/// `single` is the analysis at width 1, if `widths` runs some work-items one by one.
pub fn build(frame: &Frame, analysis: &Analysis, single: Option<&Analysis>, widths: Widths) {
    Entry { builder: Builder::at_end(frame.start), frame, analysis, single, widths }.groups();
}

struct Entry<'a> {
    builder: Builder,
    frame: &'a Frame,
    analysis: &'a Analysis,
    single: Option<&'a Analysis>,
    widths: Widths,
}

impl Entry<'_> {
    fn groups(&self) {
        let (builder, frame) = (&self.builder, self.frame);
        let field = |offset: usize| [0, 1, 2].map(|d| frame.launch_field(offset + d * size_of::<u64>()));
        let (counts, enqueued) = (field(offset_of!(Launch, group_count)), field(offset_of!(Launch, group_size)));
        let (offset, total) = (field(offset_of!(Launch, global_offset)), field(offset_of!(Launch, global_size)));
        let ids = self.coordinates(frame.groups[0], counts).map(|id| self.counter(id));
        self.count(frame.groups[0], frame.groups[1], 1, |_| {
            let id = ids.map(|id| self.read(id));
            let start = [0, 1, 2].map(|d| builder.mul(id[d], enqueued[d]));
            let rest = |d: usize| builder.sub(total[d], start[d]);
            let size = [0, 1, 2].map(|d| builder.intrinsic("umin", &[Type::int(64)], &[enqueued[d], rest(d)]));
            self.regions(&Group { id, size, origin: [0, 1, 2].map(|d| builder.add(offset[d], start[d])) });

            let mut carry = Value::bool(true);
            for d in 0..3 {
                let next = builder.add(id[d], builder.resize(carry, Type::int(64), false));
                carry = builder.compare(LLVMIntEQ, next, counts[d]);
                builder.store(builder.select(carry, Value::i64(0), next), ids[d]);
            }
        });
        builder.ret(None);
    }

    fn regions(&self, group: &Group) {
        let (builder, frame, analysis) = (&self.builder, self.frame, self.analysis);
        let starts = analysis.flow.region_starts();
        let blocks: HashMap<usize, Block> = starts.iter().map(|&start| (start, self.new_block("region"))).collect();
        let done = self.new_block("group.done");
        builder.jump(blocks[&0]);
        for start in starts {
            builder.move_to_end(blocks[&start]);
            builder.store(Value::i32(0), frame.next_region);
            self.until_none_is_suspended(|| self.vectors(group, start));
            let mut cases = Vec::new();
            let next_region = builder.load(Type::int(32), frame.next_region);
            let end = builder.block();
            for resume in self.regions_after(start) {
                cases.push((Value::i32(resume as i32), self.new_block("barrier")));
                builder.move_to_end(cases[cases.len() - 1].1);
                for &value in analysis.storage.shared_at(resume) {
                    let shared = frame.shared(value);
                    builder.store(builder.load(value.ty(), shared.next), shared.current);
                }
                builder.jump(blocks[&resume]);
            }
            builder.move_to_end(end);
            builder.switch(next_region, done, &cases);
        }
        builder.move_to_end(done);
    }

    fn until_none_is_suspended(&self, round: impl FnOnce()) {
        if !self.analysis.suspends() {
            return round();
        }
        let (builder, frame, again, after) =
            (&self.builder, self.frame, self.new_block("round"), self.new_block("rounds.done"));
        builder.store(Value::bool(false), frame.is_repeat);
        builder.jump(again);
        builder.move_to_end(again);
        builder.store(Value::bool(false), frame.any_suspended);
        round();
        builder.store(Value::bool(true), frame.is_repeat);
        builder.branch(builder.load(Type::int(1), frame.any_suspended), again, after);
        builder.move_to_end(after);
    }

    fn regions_after(&self, start: usize) -> Vec<usize> {
        let flow = &self.analysis.flow;
        let schedule = Schedule::new(flow, &self.analysis.shapes.divergent, &[start]);
        let reached = flow.nodes.iter().zip(schedule.running).filter(|(_, pending)| pending.is_some());
        reached
            .filter_map(|(node, _)| if let Exit::Barrier(resume) = node.exit { Some(resume) } else { None })
            .collect()
    }

    fn vectors(&self, group: &Group, start: usize) {
        let builder = &self.builder;
        let record_offset = self.counter(Value::i64(0));
        let run = |width, first, local_id, present| {
            let offset = self.read(record_offset);
            let vector = Vector { width, first, local_id, present, record: builder.offset(self.frame.private, offset) };
            let analysis = self.single.filter(|_| width == 1).unwrap_or(self.analysis);
            widen::region(builder, analysis, self.frame, group, &vector, start);
            if self.analysis.keeps_all_vectors() {
                builder
                    .store(builder.add(offset, Value::i64(self.analysis.storage.record_bytes() as i64)), record_offset);
            }
        };
        let [columns, rows, layers] = group.size;
        if self.analysis.lanes == Lanes::Run {
            let items = builder.mul(columns, builder.mul(rows, layers));
            return self.cover(items, |index, width, present| {
                run(width, index, self.ids_of_run(index, width, group), present)
            });
        }
        let (along, across) = (self.analysis.axis(), 1 - self.analysis.axis());
        self.count(Value::i64(0), layers, 1, |z| {
            self.count(Value::i64(0), group.size[across], 1, |row| {
                self.cover(group.size[along], |first, width, present| {
                    let mut local_id = [row, row, z].map(Wide::Uniform);
                    local_id[along] = Wide::exact(first, (width > 1).into());
                    run(width, first, local_id, present);
                });
            });
        });
    }

    /// Covers `0..items` with whole vectors while they fit, and then with the rest.
    fn cover(&self, items: Value, body: impl Fn(Value, u32, Option<Value>)) {
        let builder = &self.builder;
        let mut covered = Value::i64(0);
        if let Some(width) = self.widths.whole {
            covered = builder.and(items, Value::i64(-i64::from(width)));
            self.count(Value::i64(0), covered, width, |first| body(first, width, None));
        }
        match self.widths.rest {
            Rest::Nothing => {}
            Rest::OneByOne => self.count(covered, items, 1, |index| body(index, 1, None)),
            Rest::Masked(width) => self.count(covered, items, width, |first| {
                let left = builder.splat(builder.resize(builder.sub(items, first), Type::int(32), false), width);
                body(first, width, Some(builder.compare(LLVMIntULT, lane_numbers(width), left)));
            }),
        }
    }

    /// The local ids of `width` work-items from the linear id `index` on.
    fn ids_of_run(&self, index: Value, width: u32, group: &Group) -> [Wide; 3] {
        let builder = &self.builder;
        let narrow = |value| builder.resize(value, Type::int(32), false);
        let spread = |value| builder.splat(narrow(value), width);
        let first =
            self.coordinates(narrow(index), group.size.map(narrow)).map(|id| builder.resize(id, Type::int(64), false));
        let holds = builder.compare(LLVMIntULE, builder.add(first[0], Value::i64(width.into())), group.size[0]);
        let in_one_row = [builder.add(spread(first[0]), lane_numbers(width)), spread(first[1]), spread(first[2])];
        let (before, across, merge) = (builder.block(), self.new_block("across.rows"), self.new_block("ids"));
        builder.likely_branch(holds, merge, across);
        builder.move_to_end(across);
        let across_rows = self.coordinates(builder.add(spread(index), lane_numbers(width)), group.size.map(spread));
        builder.jump(merge);
        builder.move_to_end(merge);
        let lanes =
            [0, 1, 2].map(|d| builder.phi(in_one_row[d].ty(), &[(in_one_row[d], before), (across_rows[d], across)]));
        [0, 1, 2].map(|d| {
            let lanes = builder.resize(lanes[d], Type::int(64).vector(width), false);
            Wide::Likely { first: first[d], stride: (d == 0).into(), holds, lanes }
        })
    }

    /// Splits an index in which x varies fastest.
    fn coordinates(&self, index: Value, [columns, rows, _]: [Value; 3]) -> [Value; 3] {
        let split = |index, size| [Opcode::URem, Opcode::UDiv].map(|opcode| self.builder.binary(opcode, index, size));
        let [x, row] = split(index, columns);
        let [y, z] = split(row, rows);
        [x, y, z]
    }

    /// Emits `for index in (from..to).step_by(step)`.
    fn count(&self, from: Value, to: Value, step: u32, body: impl FnOnce(Value)) {
        let builder = &self.builder;
        let (before, looped, after) = (builder.block(), self.new_block("loop"), self.new_block("loop.done"));
        builder.branch(builder.compare(LLVMIntULT, from, to), looped, after);
        builder.move_to_end(looped);
        let index = builder.phi(Type::int(64), &[(from, before)]);
        body(index);
        let next = builder.add(index, Value::i64(step.into()));
        index.add_incoming(next, builder.block());
        builder.branch(builder.compare(LLVMIntULT, next, to), looped, after);
        builder.move_to_end(after);
    }

    fn counter(&self, initial: Value) -> Value {
        let variable = self.frame.variable(Type::int(64));
        self.builder.store(initial, variable);
        variable
    }

    fn read(&self, counter: Value) -> Value {
        self.builder.load(Type::int(64), counter)
    }

    fn new_block(&self, name: &str) -> Block {
        self.frame.function.append_block(name)
    }
}

fn lane_numbers(width: u32) -> Value {
    Value::vector(&(0..width as i32).map(Value::i32).collect::<Vec<_>>())
}
