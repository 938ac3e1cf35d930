//! What the work-items of a work-group or sub-group do together.

use spirv::{GroupOperation, Op, Scope};

use super::operation::{Operation, Words};
use super::{Reader, Result};
use crate::il::glue::{call_text, finished_copy};
use crate::llvm::{Type, Value};

impl Reader<'_> {
    /// How built-ins name the scope that is the first operand.
    pub(super) fn group(&mut self, operands: Words) -> Result<&'static str> {
        match self.known_scope(operands, 0)? {
            Some(Scope::Workgroup) => Ok("work_group"),
            Some(Scope::Subgroup) => Ok("sub_group"),
            _ => Err("its scope must be the constant Workgroup or Subgroup".into()),
        }
    }

    pub(super) fn collective(&mut self, Operation { op, ty, operands, .. }: Operation) -> Result<Option<Value>> {
        let mut values = operands.skip(1).0;
        let mut signed = false;
        let expression = if let Some(name) = plain_name(op) {
            call_text(&format!("{}_{name}", self.group(operands)?), values.len())
        } else if let Some(name) = combiner_name(op) {
            (values, signed) = (operands.skip(2).0, is_signed(op));
            let is_uniform = (Op::GroupIAdd as u32..=Op::GroupSMax as u32).contains(&(op as u32));
            let uniformity = if is_uniform { "" } else { "non_uniform_" };
            let form = match GroupOperation::from_u32(operands.get(1)?) {
                Some(GroupOperation::Reduce) => format!("{uniformity}reduce"),
                Some(GroupOperation::InclusiveScan) => format!("{uniformity}scan_inclusive"),
                Some(GroupOperation::ExclusiveScan) => format!("{uniformity}scan_exclusive"),
                Some(GroupOperation::ClusteredReduce) => "clustered_reduce".into(),
                _ => return Err("its group operation is unknown".into()),
            };
            call_text(&format!("{}_{form}_{name}", self.group(operands)?), values.len())
        } else {
            match op {
                Op::GroupBroadcast => {
                    let place = match self.operand(operands, 2)?.ty().lanes() {
                        None => "a1",
                        Some(2) => "a1.x, a1.y",
                        Some(_) => "a1.x, a1.y, a1.z",
                    };
                    format!("{}_broadcast(a0, {place})", self.group(operands)?)
                }
                Op::GroupNonUniformBallotBitCount => {
                    values = operands.skip(2).0;
                    let forms = ["bit_count", "inclusive_scan", "exclusive_scan"];
                    let form = forms.get(operands.get(1)? as usize).ok_or("its group operation is unknown")?;
                    format!("sub_group_ballot_{form}(a0)")
                }
                Op::GroupNonUniformRotateKHR if values.len() > 2 => "sub_group_clustered_rotate(a0, a1, a2)".into(),
                Op::GroupNonUniformRotateKHR => "sub_group_rotate(a0, a1)".into(),
                Op::ReadClockKHR => {
                    let is_device = self.known_scope(operands, 0)? == Some(Scope::Device);
                    let scope = if is_device { "device" } else { self.group(operands)? };
                    format!("clock_read_{}{scope}()", if ty.llvm.lanes().is_some() { "hilo_" } else { "" })
                }
                Op::GroupAsyncCopy => {
                    let copy = finished_copy("async_work_group_strided_copy(a0, a1, a2, a3, 0)");
                    self.in_c(op, &copy, values, false, Type::void())?;
                    return Ok(Some(ty.llvm.zero()));
                }
                _ => return Ok(None),
            }
        };
        self.in_c(op, &expression, values, signed, ty.llvm).map(Some)
    }
}

/// The built-in, less its scope, that takes the operands after the scope.
fn plain_name(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::GroupAll => "all",
        Op::GroupAny => "any",
        Op::GroupNonUniformElect => "elect",
        Op::GroupNonUniformAll => "non_uniform_all",
        Op::GroupNonUniformAny => "non_uniform_any",
        Op::GroupNonUniformAllEqual => "non_uniform_all_equal",
        Op::GroupNonUniformBroadcast => "non_uniform_broadcast",
        Op::GroupNonUniformBroadcastFirst => "broadcast_first",
        Op::GroupNonUniformBallot => "ballot",
        Op::GroupNonUniformInverseBallot => "inverse_ballot",
        Op::GroupNonUniformBallotBitExtract => "ballot_bit_extract",
        Op::GroupNonUniformBallotFindLSB => "ballot_find_lsb",
        Op::GroupNonUniformBallotFindMSB => "ballot_find_msb",
        Op::GroupNonUniformShuffle => "shuffle",
        Op::GroupNonUniformShuffleXor => "shuffle_xor",
        Op::GroupNonUniformShuffleUp => "shuffle_up",
        Op::GroupNonUniformShuffleDown => "shuffle_down",
        _ => return None,
    })
}

/// How the built-ins name the operation of a reduction or scan.
fn combiner_name(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        GroupIAdd | GroupFAdd | GroupNonUniformIAdd | GroupNonUniformFAdd => "add",
        GroupNonUniformIMul | GroupNonUniformFMul => "mul",
        GroupSMin | GroupUMin | GroupFMin | GroupNonUniformSMin | GroupNonUniformUMin | GroupNonUniformFMin => "min",
        GroupSMax | GroupUMax | GroupFMax | GroupNonUniformSMax | GroupNonUniformUMax | GroupNonUniformFMax => "max",
        GroupNonUniformBitwiseAnd => "and",
        GroupNonUniformBitwiseOr => "or",
        GroupNonUniformBitwiseXor => "xor",
        GroupNonUniformLogicalAnd => "logical_and",
        GroupNonUniformLogicalOr => "logical_or",
        GroupNonUniformLogicalXor => "logical_xor",
        _ => return None,
    })
}

fn is_signed(op: Op) -> bool {
    matches!(op, Op::GroupSMin | Op::GroupSMax | Op::GroupNonUniformSMin | Op::GroupNonUniformSMax)
}
