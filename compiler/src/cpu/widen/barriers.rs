//! What a vector notes when it reaches a barrier, and how it finds its lanes again behind one.
//!
//! In most kernels the whole group reaches the same barrier, and one variable names it. Where some work-items may be
//! elsewhere (*stragglers*), the vector's record holds a ticket for each lane, which names the region that the lane waits
//! for. `regions.rs` decides which regions run next.

use super::Widener;
use crate::llvm::{Block, IntPredicate, Opcode, Type, Value};

/// The ticket of a lane that has returned, or that holds no work-item.
const NO_TICKET: i32 = 0;

impl Widener<'_> {
    /// Whether the region at `start` may be resumed by only some of the vector's work-items.
    pub(super) fn resumes_some(&self, start: usize) -> bool {
        start != 0 && self.analysis.has_stragglers()
    }

    /// The lanes that wait for the region at `start`, if tickets tell. A vector with none goes to `end`.
    pub(super) fn resumed_lanes(&self, start: usize, end: Block) -> Option<Value> {
        let builder = self.builder;
        if !self.resumes_some(start) {
            if self.analysis.has_stragglers() {
                builder.store_aligned(builder.splat(Value::i32(NO_TICKET), self.width), self.tickets(), 1);
            }
            return None;
        }
        let last_round = builder.binary(Opcode::Xor, self.round(), Value::i32(1));
        let wanted = builder.splat(self.ticket(start, last_round), self.width);
        let lanes =
            builder.compare(IntPredicate::LLVMIntEQ, builder.load_aligned(wanted.ty(), self.tickets(), 1), wanted);
        let resumed = self.new_block("resumed");
        builder.branch(self.any(lanes), resumed, end);
        builder.move_to_end(resumed);
        Some(lanes)
    }

    /// Notes that the running lanes wait at the barrier before `resume`.
    pub(super) fn arrive(&mut self, resume: usize) {
        let (builder, frame) = (self.builder, self.frame);
        for &value in self.analysis.storage.shared_at(resume) {
            builder.store(self.get(value).line().0, frame.shared(value).next);
        }
        if self.analysis.has_stragglers() {
            let region = self.analysis.region_bit(builder, resume);
            builder.store(builder.or(builder.load(region.ty(), frame.awaited_regions), region), frame.awaited_regions);
            self.hand_out(self.ticket(resume, self.round()));
        } else {
            builder.store(Value::i32(resume as i32), frame.next_region);
        }
    }

    pub(super) fn note_return(&self) {
        if self.analysis.has_stragglers() {
            self.hand_out(Value::i32(NO_TICKET));
        }
    }

    /// A barrier's ticket holds the parity of its round, so that a lane passes one barrier in each round even when
    /// several regions run. Lanes come to a join over many rounds, and it runs alone.
    fn ticket(&self, resume: usize, round: Value) -> Value {
        let region = Value::i32(2 * resume as i32);
        if self.analysis.flow.follows_join(resume) { region } else { self.builder.or(region, round) }
    }

    fn hand_out(&self, ticket: Value) {
        let (builder, new) = (self.builder, self.builder.splat(ticket, self.width));
        let blended =
            |mask| builder.select(mask, new, builder.freeze(builder.load_aligned(new.ty(), self.tickets(), 1)));
        builder.store_aligned(self.mask.map_or(new, blended), self.tickets(), 1);
    }

    fn round(&self) -> Value {
        self.builder.load(Type::int(32), self.frame.round_parity)
    }

    fn tickets(&self) -> Value {
        self.builder.offset(self.vector.record, Value::i64(self.analysis.storage.tickets as i64))
    }
}
