//! Lists the ranges of memory that an instruction reads or writes, each of which is then checked.

use amdocl_abi::check::{Deed, Lanes, Manner, Site};

use super::catalog::site_of;
use super::marks::TRUSTED;
use crate::cpu::ir::{Access, subroutine_called_by};
use crate::llvm::{Layout, Opcode, Place, Type, Value};

pub struct Touch {
    pub instruction: Value,
    /// Which of its operands is the pointer.
    pub operand: u32,
    /// What that operand was, before any guard.
    pub pointer: Value,
    pub bytes: Value,
    pub site: Site,
}

pub fn touches(instruction: Value, layout: Layout) -> Vec<Touch> {
    let block = |operand, bytes, deed| {
        let site = Site { manner: manner(instruction), ..site_of(instruction, deed) };
        Touch { instruction, operand, pointer: instruction.operand(operand), bytes, site }
    };
    let of_type = |operand, ty: Type, deed| {
        let mut touch = block(operand, Value::i64(layout.stored_size(ty) as i64), deed);
        if let Some(lanes) = ty.lanes().filter(|&lanes| lanes <= Lanes::BITS && layout.bits(ty.scalar()) >= 8) {
            let used = if instruction.opcode() == Some(Opcode::Load) { used_lanes(instruction) } else { Lanes::MAX };
            (touch.site.lanes, touch.site.used_lanes) = (lanes, used & (Lanes::MAX >> (Lanes::BITS - lanes)));
        }
        touch
    };
    if let Some(Access { ty, stored, .. }) = Access::of(instruction) {
        return vec![if stored.is_some() { of_type(1, ty, Deed::Write) } else { of_type(0, ty, Deed::Read) }];
    }
    if matches!(instruction.opcode(), Some(Opcode::AtomicRmw | Opcode::CmpXchg)) {
        return vec![of_type(0, instruction.operand(1).ty(), Deed::Update)];
    }
    match (instruction.intrinsic().as_deref(), subroutine_called_by(instruction)) {
        (Some("memcpy" | "memcpy.inline" | "memmove"), _) => {
            vec![block(1, instruction.operand(2), Deed::Read), block(0, instruction.operand(2), Deed::Copy)]
        }
        (Some("memset" | "memset.inline"), _) => vec![block(0, instruction.operand(2), Deed::Write)],
        (_, Some(callee)) => {
            let copied =
                |index| Some(of_type(index, callee.type_attribute(Place::Parameter(index), "byval")?, Deed::Read));
            (0..instruction.arguments().len() as u32).filter_map(copied).collect()
        }
        _ => Vec::new(),
    }
}

fn manner(instruction: Value) -> Manner {
    match () {
        () if instruction.has_flag(TRUSTED) => Manner::Trusted,
        () if instruction.is_atomic() => Manner::Atomic,
        () if instruction.is_volatile() => Manner::Volatile,
        () => Manner::Plain,
    }
}

/// The components of a vector that its users pick out, or all if one takes it whole.
fn used_lanes(vector: Value) -> Lanes {
    let bit = |lane: u32| Lanes::checked_shl(1, lane).unwrap_or(0);
    let picked_by = |user: Value| match user.opcode()? {
        Opcode::ExtractElement => Some(bit(user.operand(1).as_int()? as u32)),
        Opcode::ShuffleVector if user.operand(1) != vector => {
            Some(user.shuffle_mask().into_iter().flatten().fold(0, |all, lane| all | bit(lane)))
        }
        _ => None,
    };
    vector.users().into_iter().fold(0, |all, user| all | picked_by(user).unwrap_or(Lanes::MAX))
}
