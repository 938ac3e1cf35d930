//! One atomic instruction for all the lanes of a vector that add to the same counter, take from it or read it.
//!
//! Each lane gets what it would have got had the lanes run in turn with nothing in between.

use super::{Wide, Widener};
use crate::llvm::{AtomicOp, IntPredicate, Opcode, Value};

impl Widener<'_> {
    pub(super) fn shared_atomic(&self, instruction: Value, operands: &[Wide]) -> Wide {
        let (builder, address) = (self.builder, Wide::firsts(&operands[..1])[0]);
        let Some(amounts) = operands.get(1).map(|amounts| self.lanes(amounts)) else {
            return Wide::Uniform(self.scalar(instruction, &[address]));
        };
        let zeros = amounts.ty().zero();
        let own = builder.select(self.active_lanes(), amounts, zeros);
        let mut sums = own;
        for distance in (0..self.width.ilog2()).map(|step| 1 << step) {
            let earlier = (0..self.width).map(|lane| Some(lane.checked_sub(distance).unwrap_or(self.width)));
            sums = builder.add(sums, builder.shuffle(sums, zeros, earlier));
        }
        let total = builder.extract_element(sums, Value::i32(self.width as i32 - 1));
        let old = self.scalar(instruction, &[address, total]);
        let seen = |opcode| vec![builder.binary(opcode, builder.splat(old, self.width), builder.sub(sums, own))];
        Wide::Varying(match instruction.atomic_op() {
            AtomicOp::LLVMAtomicRMWBinOpAdd => seen(Opcode::Add),
            AtomicOp::LLVMAtomicRMWBinOpSub => seen(Opcode::Sub),
            // Nothing was taken unless there was enough for all. Only pipes do this, with amounts that cannot wrap.
            _ => self.usually(
                builder.compare(IntPredicate::LLVMIntUGE, old, total),
                || seen(Opcode::Sub),
                || self.spread(&self.serially(instruction, operands)),
            ),
        })
    }
}
