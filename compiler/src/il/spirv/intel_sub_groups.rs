//! `SPV_INTEL_subgroups`, which is how DPC++ shuffles, loads and stores within a sub-group.

use spirv::Op;

use super::operation::{Class, Instruction, Operation, Words, require};
use super::{Reader, Result};
use crate::il::glue::call_text;
use crate::llvm::{Type, Value};

impl Reader<'_> {
    pub(super) fn intel_sub_group_operation(&mut self, operation: Operation) -> Result<Option<Value>> {
        let Operation { op, ty, operands, .. } = operation;
        let mut shuffle = |name: &str, data: usize| {
            self.on_each_component(
                operation,
                &call_text(&format!("intel_sub_group_{name}"), data + 1),
                operands.0,
                data,
            )
        };
        Ok(Some(match op {
            Op::SubgroupShuffleINTEL => shuffle("shuffle", 1)?,
            Op::SubgroupShuffleXorINTEL => shuffle("shuffle_xor", 1)?,
            Op::SubgroupShuffleDownINTEL => shuffle("shuffle_down", 2)?,
            Op::SubgroupShuffleUpINTEL => shuffle("shuffle_up", 2)?,
            Op::SubgroupBlockReadINTEL => {
                let places = self.places_in_block(op, operands, ty.llvm)?;
                let components: Vec<_> = places.into_iter().map(|at| self.builder.load(ty.llvm.scalar(), at)).collect();
                if ty.llvm.lanes().is_some() { self.construct(ty.llvm, &components)? } else { components[0] }
            }
            Op::SubgroupImageBlockReadINTEL => {
                let call = format!("intel_sub_group_block_read{}(h0, a0)", length_suffix(ty.llvm)?);
                let ((image, handle), at) = (self.image(operands)?, self.operand(operands, 1)?);
                self.with_image(op, &call, &[(image.name, handle)], &[at], ty.llvm)?
            }
            _ => return Ok(None),
        }))
    }

    /// False if the instruction is neither of the block writes.
    pub(super) fn write_block(&mut self, Instruction { op, operands, .. }: Instruction) -> Result<bool> {
        match op {
            Op::SubgroupBlockWriteINTEL => {
                let data = self.operand(operands, 1)?;
                let places = self.places_in_block(op, operands, data.ty())?;
                for (component, at) in self.components(&[data]).into_iter().zip(places) {
                    self.builder.store(component, at);
                }
            }
            Op::SubgroupImageBlockWriteINTEL => {
                let (image, handle) = self.image(operands)?;
                let (at, data) = (self.operand(operands, 1)?, self.operand(operands, 2)?);
                let length = length_suffix(data.ty())?;
                let call = format!("intel_sub_group_block_write{length}(h0, a0, as_uint{length}(a1))");
                self.with_image(
                    op,
                    &call,
                    &[(&format!("write_only {}", image.name), handle)],
                    &[at, data],
                    Type::void(),
                )?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Where this work-item's components lie. A block has the first component of every work-item, then the second.
    ///
    /// OpenCL C has blocks only of `uint`s in global memory, and DPC++ also makes them of other integers and in local.
    fn places_in_block(&mut self, op: Op, operands: Words, data: Type) -> Result<Vec<Value>> {
        Class::Integer.check(data)?;
        let (block, _) = self.pointer(operands, 0)?;
        let lane = self.in_c(op, "get_sub_group_local_id()", &[], false, Type::int(64))?;
        let stride = self.in_c(op, "get_max_sub_group_size()", &[], false, Type::int(64))?;
        let index = |component: u32| self.builder.add(self.builder.mul(stride, Value::i64(component.into())), lane);
        Ok((0..data.lanes().unwrap_or(1))
            .map(|component| self.builder.gep(data.scalar(), block, &[index(component)]))
            .collect())
    }
}

fn length_suffix(data: Type) -> Result<String> {
    require(data.scalar() == Type::int(32), || "a block of an image has integers of 32 bits".into())?;
    Ok(data.lanes().map(|count| count.to_string()).unwrap_or_default())
}
