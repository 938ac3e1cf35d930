//! Lets a vector that waits for another work-item give way to the rest of its group.
//!
//! Before it goes round a waiting loop again, the vector copies its live variables to its record, notes where it was, and
//! leaves the region. The group runs the region again and again until no vector has done so.

use std::collections::{HashMap, HashSet};

use super::Widener;
use crate::llvm::{Block, Opcode, Type, Value};

const NOT_STARTED: i32 = 0;
const FINISHED: i32 = -1;

pub struct Suspensions {
    /// Where the vector finds out how far it had got.
    dispatch: Block,
    from_start: Block,
    /// For each point, the block that stops and the one that goes on.
    points: Vec<[Block; 2]>,
}

impl Widener<'_> {
    /// Comes before all other code of the region.
    pub(super) fn begin_suspensions(&self) -> Option<Suspensions> {
        self.analysis.suspends().then(|| {
            let (dispatch, from_start) = (self.builder.block(), self.new_block("from.start"));
            self.builder.move_to_end(from_start);
            Suspensions { dispatch, from_start, points: Vec::new() }
        })
    }

    /// No value but those in variables may be used across this.
    pub(super) fn suspend(&mut self) {
        let point = [self.builder.block(), self.new_block("resume")];
        self.suspensions.as_mut().expect("the kernel has a waiting loop").points.push(point);
        self.builder.move_to_end(point[1]);
    }

    /// `variables` are all of the region's, which only now are known.
    pub(super) fn finish_suspensions(&self, suspensions: Suspensions, variables: &[Value], end: Block) {
        let (builder, frame) = (self.builder, self.frame);
        let place = |offset: u64| builder.offset(self.vector.record, Value::i64(offset as i64));
        let progress = || place(self.analysis.storage.suspended);
        let live = live_blocks(variables, &suspensions.points, end);
        let each_variable = |resume: Block, copy: &dyn Fn(Type, Value, Value)| {
            let mut offset = self.analysis.storage.suspended + size_of::<i32>() as u64;
            for (&variable, _) in variables.iter().zip(&live).filter(|(_, blocks)| blocks.contains(&resume)) {
                copy(variable.allocated_type(), variable, place(offset));
                offset += self.analysis.layout.stored_size(variable.allocated_type());
            }
            assert!(offset <= self.analysis.storage.record_bytes(), "the record has room for every variable");
        };
        let copy = |ty, from, to| _ = builder.store_aligned(builder.load_aligned(ty, from, 1), to, 1);
        let mut cases = vec![(Value::i32(NOT_STARTED), suspensions.from_start)];
        for ([stop, resume], number) in suspensions.points.into_iter().zip(1..) {
            builder.move_to_end(stop);
            each_variable(resume, &copy);
            builder.store(Value::i32(number), progress());
            builder.store(Value::bool(true), frame.any_suspended);
            builder.jump(end);

            let restore = self.new_block("restore");
            builder.move_to_end(restore);
            each_variable(resume, &|ty, variable, saved| copy(ty, saved, variable));
            builder.jump(resume);
            cases.push((Value::i32(number), restore));
        }
        builder.move_to_end(suspensions.dispatch);
        let noted = builder.load(Type::int(32), progress());
        let point = builder.select(builder.load(Type::int(1), frame.is_repeat), noted, Value::i32(NOT_STARTED));
        builder.store(Value::i32(FINISHED), progress());
        builder.switch(point, end, &cases);
    }
}

/// For each variable, the blocks after a suspension at whose start its value may yet be read. A large kernel has many times
/// more variables than are live at any one place.
fn live_blocks(variables: &[Value], points: &[[Block; 2]], end: Block) -> Vec<HashSet<Block>> {
    let resumes: HashMap<_, _> = points.iter().map(|&[stop, resume]| (stop, resume)).collect();
    let mut predecessors = HashMap::<Block, Vec<Block>>::new();
    let (mut work, mut seen): (Vec<_>, _) = (resumes.values().copied().collect(), HashSet::from([end]));
    // For each pointer and block, whether the block begins by reading there or by writing.
    let mut reads_first = HashMap::<Value, HashMap<Block, bool>>::new();
    while let Some(block) = work.pop() {
        if !seen.insert(block) {
            continue;
        }
        for access in block.instructions() {
            let is_load = access.opcode() == Some(Opcode::Load);
            if is_load || access.opcode() == Some(Opcode::Store) {
                reads_first.entry(access.operand(u32::from(!is_load))).or_default().entry(block).or_insert(is_load);
            }
        }
        for next in resumes.get(&block).map_or_else(|| block.successors().collect(), |&resume| vec![resume]) {
            predecessors.entry(next).or_default().push(block);
            work.push(next);
        }
    }
    let of_variable = |variable: &Value| {
        let accesses = reads_first.remove(variable).unwrap_or_default();
        let mut work: Vec<_> = accesses.iter().filter(|&(_, &reads)| reads).map(|(&block, _)| block).collect();
        let mut live = HashSet::new();
        while let Some(block) = work.pop() {
            if accesses.get(&block) != Some(&false) && live.insert(block) {
                work.extend(predecessors.get(&block).into_iter().flatten());
            }
        }
        live
    };
    variables.iter().map(of_variable).collect()
}
