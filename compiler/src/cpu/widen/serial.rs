//! Runs an instruction for one lane, or for each active lane in turn: atomics, and whatever else has no vector form.

use super::{Wide, Widener};
use crate::cpu::ir::{Access, is_local, is_regular};
use crate::llvm::{AtomicOp, IntPredicate, Opcode, Type, Value};

impl Widener<'_> {
    pub(super) fn scalar(&self, instruction: Value, operands: &[Value]) -> Value {
        if let Some(plain) = self.local_atomic(instruction, operands) {
            return plain;
        }
        let copy = self.builder.copy(instruction, operands);
        if Access::of(copy).is_some() && !copy.is_atomic() {
            copy.set_alignment(1);
        }
        copy
    }

    /// One thread runs the whole group, so an atomic update of local memory needs no lock.
    fn local_atomic(&self, instruction: Value, operands: &[Value]) -> Option<Value> {
        let (builder, opcode) = (self.builder, instruction.opcode()?);
        if !matches!(opcode, Opcode::AtomicRmw | Opcode::CmpXchg) || !is_local(instruction.operand(0)) {
            return None;
        }
        let (address, operand) = (operands[0], operands[1]);
        let old = builder.load(operand.ty(), address);
        if opcode == Opcode::CmpXchg {
            let matches = builder.compare(IntPredicate::LLVMIntEQ, old, operand);
            builder.store(builder.select(matches, operands[2], old), address);
            return Some(self.put_together(instruction.ty(), &mut [old, matches].into_iter()));
        }
        let binary = |opcode| builder.binary(opcode, old, operand);
        let call = |name| builder.intrinsic(name, &[old.ty()], &[old, operand]);
        let new = match instruction.atomic_op() {
            AtomicOp::LLVMAtomicRMWBinOpXchg => operand,
            AtomicOp::LLVMAtomicRMWBinOpAdd => binary(Opcode::Add),
            AtomicOp::LLVMAtomicRMWBinOpSub => binary(Opcode::Sub),
            AtomicOp::LLVMAtomicRMWBinOpAnd => binary(Opcode::And),
            AtomicOp::LLVMAtomicRMWBinOpOr => binary(Opcode::Or),
            AtomicOp::LLVMAtomicRMWBinOpXor => binary(Opcode::Xor),
            AtomicOp::LLVMAtomicRMWBinOpFAdd => binary(Opcode::FAdd),
            AtomicOp::LLVMAtomicRMWBinOpFSub => binary(Opcode::FSub),
            AtomicOp::LLVMAtomicRMWBinOpMax => call("smax"),
            AtomicOp::LLVMAtomicRMWBinOpMin => call("smin"),
            AtomicOp::LLVMAtomicRMWBinOpUMax => call("umax"),
            AtomicOp::LLVMAtomicRMWBinOpUMin => call("umin"),
            _ => return None,
        };
        builder.store(new, address);
        Some(old)
    }

    /// Emits a loop over the active lanes, in order.
    pub(super) fn serially(&self, instruction: Value, operands: &[Wide]) -> Wide {
        let builder = self.builder;
        let stage = |operand: &Wide| match operand {
            Wide::Uniform(_) => Vec::new(),
            _ => self.spread(operand).into_iter().map(|leaf| self.stage(leaf)).collect(),
        };
        let staged: Vec<_> = operands.iter().map(stage).collect();
        let bits = Type::int(self.width.max(32));
        let active = builder.resize(self.bits(self.active_lanes()), bits, false);
        let (before, looped, after) = (builder.block(), self.new_block("lane"), self.new_block("lanes.done"));
        builder.jump(looped);

        builder.move_to_end(looped);
        let left = builder.phi(bits, &[(active, before)]);
        let start = |leaf: Type| builder.phi(leaf.vector(self.width), &[(leaf.vector(self.width).zero(), before)]);
        let so_far: Vec<_> = self.leaf_types(instruction.ty()).into_iter().map(start).collect();
        let lane = builder.intrinsic("cttz", &[bits], &[left, Value::bool(true)]);
        let pick = |((operand, staged), own): ((&Wide, &Vec<Staged>), Value)| match operand {
            Wide::Uniform(value) => *value,
            _ => self.put_together(own.ty(), &mut staged.iter().map(|leaf| self.pick(leaf, lane))),
        };
        let picked: Vec<_> = operands.iter().zip(&staged).zip(instruction.operands()).map(pick).collect();
        let result = self.take_apart(self.scalar(instruction, &picked));
        let results: Vec<_> =
            so_far.iter().zip(result).map(|(&all, one)| builder.insert_element(all, one, lane)).collect();
        so_far.iter().zip(&results).for_each(|(phi, &result)| phi.add_incoming(result, looped));
        let rest = builder.and(left, builder.sub(left, bits.constant(1)));
        left.add_incoming(rest, looped);
        builder.branch(builder.compare(IntPredicate::LLVMIntNE, rest, bits.zero()), looped, after);

        builder.move_to_end(after);
        Wide::Varying(results)
    }

    /// Picking a lane by a variable number goes through memory, so the vector is put there once, before the loop.
    fn stage(&self, vector: Value) -> Staged {
        let place = is_regular(vector.ty().scalar(), self.analysis.layout).then(|| self.frame.variable(vector.ty()));
        place.inspect(|&place| _ = self.builder.store(vector, place));
        Staged { vector, place }
    }

    fn pick(&self, staged: &Staged, lane: Value) -> Value {
        let element = staged.vector.ty().scalar();
        match staged.place {
            Some(place) => self.builder.load(element, self.builder.gep(element, place, &[lane])),
            None => self.builder.extract_element(staged.vector, lane),
        }
    }
}

struct Staged {
    vector: Value,
    place: Option<Value>,
}
