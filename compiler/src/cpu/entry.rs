//! Builds the function that the driver calls to run a range of work-groups. It is three nested loops around the widened
//! code: over the groups, over the regions between barriers, and over a group's vectors of work-items.

use std::mem::offset_of;

use amdocl_abi::cpu::Launch;
use amdocl_abi::variant::Form;

use super::analysis::{Analysis, Lanes};
use super::frame::{Frame, Group};
use super::plan::{Rest, Widths};
use super::regions::Regions;
use super::widen::{self, Present, Vector, Wide, lane_numbers};
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntULE, LLVMIntULT};
use crate::llvm::{Block, Builder, Opcode, Type, Value};

pub struct Entry<'a> {
    pub builder: Builder,
    pub frame: &'a Frame,
    pub analysis: &'a Analysis,
    /// The analysis at width 1, if `widths` runs some work-items one by one.
    pub single: Option<&'a Analysis>,
    pub form: Form,
    pub widths: Widths,
    /// The size of every group, if it is known.
    pub group_size: Option<[u32; 3]>,
}

impl Entry<'_> {
    pub fn build(&self) {
        let (builder, frame) = (&self.builder, self.frame);
        let field = |offset: usize| [0, 1, 2].map(|d| frame.launch_field(offset + d * size_of::<u64>()));
        let (counts, enqueued) = (field(offset_of!(Launch, group_count)), field(offset_of!(Launch, group_size)));
        let (offset, total) = (field(offset_of!(Launch, global_offset)), field(offset_of!(Launch, global_size)));
        let ids = self.coordinates(frame.groups[0], counts).map(|id| self.counter(id));
        let known = self.group_size.map(|size| size.map(|extent| Value::i64(extent.into())));
        self.count_by(frame.groups[0], frame.groups[1], |index| {
            let id = ids.map(|id| self.read(id));
            let least = |one, other| builder.intrinsic("umin", &[Type::int(64)], &[one, other]);
            let start = [0, 1, 2].map(|d| builder.mul(id[d], known.unwrap_or(enqueued)[d]));
            let mut size =
                known.unwrap_or_else(|| [0, 1, 2].map(|d| least(enqueued[d], builder.sub(total[d], start[d]))));
            let mut taken = Value::i64(1);
            if self.form.merges_groups {
                taken = least(builder.sub(frame.groups[1], index), builder.sub(counts[0], id[0]));
                size[0] = builder.mul(size[0], taken);
            }
            let group = Group { id, size, origin: [0, 1, 2].map(|d| builder.add(offset[d], start[d])) };
            Regions { builder, frame, analysis: self.analysis }.emit(|start| self.vectors(&group, start));

            let mut carry = taken;
            for d in 0..3 {
                let next = builder.add(id[d], carry);
                let wraps = builder.compare(LLVMIntEQ, next, counts[d]);
                builder.store(builder.select(wraps, Value::i64(0), next), ids[d]);
                carry = builder.resize(wraps, Type::int(64), false);
            }
            taken
        });
        builder.ret(None);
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
        let (along, across) = (self.form.axis, self.form.row_axis());
        self.count(Value::i64(0), group.size[3 - along - across], 1, |layer| {
            self.count(Value::i64(0), group.size[across], self.form.jam, |row| {
                self.cover(group.size[along], |first, width, present| {
                    let mut local_id = [layer; 3].map(Wide::Uniform);
                    local_id[across] = Wide::Uniform(row);
                    local_id[along] = Wide::exact(first, (width > 1).into());
                    run(width, first, local_id, present);
                });
            });
        });
    }

    /// Covers `0..items` with whole vectors while they fit, and then with the rest.
    fn cover(&self, items: Value, body: impl Fn(Value, u32, Present)) {
        let builder = &self.builder;
        let left = |first| builder.sub(items, first);
        let mut covered = Value::i64(0);
        if let Some(width) = self.widths.whole {
            if self.widths.rest == Rest::Masked(width) {
                // The last vector shares its code with those that fail a guard.
                return self.count(covered, items, width, |first| body(first, width, Present::MostlyAll(left(first))));
            }
            covered = builder.and(items, Value::i64(-i64::from(width)));
            self.count(Value::i64(0), covered, width, |first| body(first, width, Present::All));
        }
        match self.widths.rest {
            Rest::Nothing => {}
            Rest::OneByOne => self.count(covered, items, 1, |index| body(index, 1, Present::All)),
            Rest::Masked(width) => {
                self.count(covered, items, width, |first| body(first, width, Present::Some(left(first))))
            }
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
        if from.as_int().zip(to.as_int()).is_some_and(|(from, to)| from < to && to - from <= step.into()) {
            return body(from);
        }
        self.count_by(from, to, |index| {
            body(index);
            Value::i64(step.into())
        });
    }

    /// The same, where `body` gives the step.
    fn count_by(&self, from: Value, to: Value, body: impl FnOnce(Value) -> Value) {
        let builder = &self.builder;
        let (before, looped, after) = (builder.block(), self.new_block("loop"), self.new_block("loop.done"));
        builder.branch(builder.compare(LLVMIntULT, from, to), looped, after);
        builder.move_to_end(looped);
        let index = builder.phi(Type::int(64), &[(from, before)]);
        let step = body(index);
        let next = builder.add(index, step);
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
