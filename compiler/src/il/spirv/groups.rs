//! What the work-items of a work-group or sub-group do together.

use spirv::{GroupOperation, Op, Scope};

use super::operation::{Operation, Words, typed_as};
use super::{Id, Reader, Result};
use crate::il::glue::{Argument, call_text, finished_copy};
use crate::llvm::{Type, Value};
use crate::program::type_name;

impl Reader<'_> {
    /// How built-ins name the scope that is the first operand.
    pub(super) fn group(&mut self, operands: Words) -> Result<&'static str> {
        match self.known_scope(operands, 0)? {
            Some(Scope::Workgroup) => Ok("work_group"),
            Some(Scope::Subgroup) => Ok("sub_group"),
            _ => Err("its scope must be the constant Workgroup or Subgroup".into()),
        }
    }

    pub(super) fn collective(&mut self, operation: Operation) -> Result<Option<Value>> {
        let Operation { op, ty, operands, .. } = operation;
        let mut values = operands.skip(1).0;
        let expression = if let Some(name) = plain_name(op) {
            call_text(&format!("{}_{name}", self.group(operands)?), values.len())
        } else if let Some(name) = combiner_name(op) {
            values = operands.skip(2).0;
            self.combination(operation, name)?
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
        match op {
            Op::GroupNonUniformBallot | Op::ReadClockKHR => self.in_c(op, &expression, values, false, ty.llvm),
            _ => self.on_each_component(operation, &expression, values, 1),
        }
        .map(Some)
    }

    /// The expression for a reduction or scan with the operation `name`.
    fn combination(&mut self, Operation { op, ty, operands, .. }: Operation, name: &str) -> Result<String> {
        let group = self.group(operands)?;
        // A sub-group's products and bitwise operations exist only in the form that some work-items may leave out.
        let is_core = (Op::GroupIAdd as u32..=Op::GroupSMax as u32).contains(&(op as u32));
        let uniformity = if is_core || group == "work_group" { "" } else { "non_uniform_" };
        let form = match GroupOperation::from_u32(operands.get(1)?) {
            Some(GroupOperation::Reduce) => format!("{uniformity}reduce"),
            Some(GroupOperation::InclusiveScan) => format!("{uniformity}scan_inclusive"),
            Some(GroupOperation::ExclusiveScan) => format!("{uniformity}scan_exclusive"),
            Some(GroupOperation::ClusteredReduce) => "clustered_reduce".into(),
            _ => return Err("its group operation is unknown".into()),
        };
        let call = call_text(&format!("{group}_{form}_{name}"), operands.skip(2).0.len());
        // A work-group combines narrow integers as `int`s, whose least and greatest must become the narrow type's.
        let is_promoted = group == "work_group" && matches!(ty.llvm.scalar().int_bits(), Some(8 | 16));
        Ok(match name {
            "min" | "max" if is_promoted => {
                format!("convert_{}_sat({call})", type_name(ty.llvm.scalar(), is_signed(op)))
            }
            _ => call,
        })
    }

    /// Evaluates an expression of scalars, once for each component if the result is a vector. The first `data` of the
    /// values `ids` are then vectors too.
    pub(super) fn on_each_component(
        &mut self,
        Operation { op, ty, .. }: Operation,
        expression: &str,
        ids: &[Id],
        data: usize,
    ) -> Result<Value> {
        let Some(count) = ty.llvm.lanes() else { return self.in_c(op, expression, ids, is_signed(op), ty.llvm) };
        let whole: Vec<_> = ids.iter().map(|&id| self.argument(id, is_signed(op))).collect::<Result<_>>()?;
        let component = |index| {
            let mut arguments = whole.clone();
            for Argument { value, .. } in arguments.iter_mut().take(data) {
                *value = self.builder.extract_element(typed_as(*value, ty.llvm)?, Value::i32(index as i32));
            }
            self.glue.evaluate(&self.builder, &format!("Op{op:?}"), expression, &arguments, ty.llvm.scalar())
        };
        let components: Vec<_> = (0..count).map(component).collect::<Result<_>>()?;
        self.construct(ty.llvm, &components)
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
        GroupIMulKHR | GroupFMulKHR | GroupNonUniformIMul | GroupNonUniformFMul => "mul",
        GroupSMin | GroupUMin | GroupFMin | GroupNonUniformSMin | GroupNonUniformUMin | GroupNonUniformFMin => "min",
        GroupSMax | GroupUMax | GroupFMax | GroupNonUniformSMax | GroupNonUniformUMax | GroupNonUniformFMax => "max",
        GroupBitwiseAndKHR | GroupNonUniformBitwiseAnd => "and",
        GroupBitwiseOrKHR | GroupNonUniformBitwiseOr => "or",
        GroupBitwiseXorKHR | GroupNonUniformBitwiseXor => "xor",
        GroupLogicalAndKHR | GroupNonUniformLogicalAnd => "logical_and",
        GroupLogicalOrKHR | GroupNonUniformLogicalOr => "logical_or",
        GroupLogicalXorKHR | GroupNonUniformLogicalXor => "logical_xor",
        _ => return None,
    })
}

fn is_signed(op: Op) -> bool {
    matches!(op, Op::GroupSMin | Op::GroupSMax | Op::GroupNonUniformSMin | Op::GroupNonUniformSMax)
}
