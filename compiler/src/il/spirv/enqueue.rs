//! Instructions that enqueue a function or ask about one, and their ranges.

use spirv::Op;

use super::operation::{Class, Operation, Words, require, typed_as};
use super::preamble::checked_alignment;
use super::runtime::GENERIC;
use super::runtime::Operand::{Handle, Int};
use super::{Reader, Result};
use crate::blocks;
use crate::il::space::Space;
use crate::llvm::{Builder, IntPredicate, Opcode, Type, TypeKind, Value};

const GROUP_SIZE: &str = "__get_kernel_work_group_size_impl";
const SUB_GROUP_SIZE: &str = "__get_kernel_max_sub_group_size_for_ndrange_impl";

/// The dimensions, and then the offsets, global sizes and local sizes.
fn range_type() -> Type {
    let sizes = Type::int(64).array(3);
    Type::structure(&[Type::int(32), sizes, sizes, sizes], false)
}

impl Reader<'_> {
    pub(super) fn enqueue(&mut self, Operation { op, operands, .. }: Operation) -> Result<Option<Value>> {
        let int = Type::int(32);
        Ok(Some(match op {
            Op::BuildNDRange => self.build_range(operands)?,
            Op::EnqueueKernel => {
                let mut arguments = self.operands_as(operands, &[Handle, Int])?;
                arguments.push(self.range(operands.skip(2))?);
                arguments.extend(self.operands_as(operands.skip(3), &[Int, GENERIC, GENERIC])?);
                let (block, local_count) = self.invoked(operands.skip(6))?;
                arguments.extend(block);
                arguments.extend(self.local_sizes(operands.skip(10), local_count)?);
                self.call_runtime("__enqueue_kernel_events_varargs", int, &arguments)?
            }
            Op::GetKernelWorkGroupSize | Op::GetKernelPreferredWorkGroupSizeMultiple => {
                let multiple = "__get_kernel_preferred_work_group_size_multiple_impl";
                let (block, _) = self.invoked(operands)?;
                self.call_runtime(if op == Op::GetKernelWorkGroupSize { GROUP_SIZE } else { multiple }, int, &block)?
            }
            Op::GetKernelNDrangeSubGroupCount | Op::GetKernelNDrangeMaxSubGroupSize => {
                let count = "__get_kernel_sub_group_count_for_ndrange_impl";
                let name = if op == Op::GetKernelNDrangeSubGroupCount { count } else { SUB_GROUP_SIZE };
                let (range, ([kernel, literal], _)) = (self.range(operands)?, self.invoked(operands.skip(1))?);
                let range = self.builder.cast(Opcode::AddrSpaceCast, range, Type::pointer(0));
                self.call_runtime(name, int, &[range, kernel, literal])?
            }
            Op::GetKernelMaxNumSubgroups => {
                let [group, sub_group] = self.largest_sizes(operands)?;
                let builder = &self.builder;
                builder.binary(Opcode::UDiv, builder.add(group, builder.sub(sub_group, Value::i32(1))), sub_group)
            }
            Op::GetKernelLocalSizeForSubgroupCount => {
                let (count, [group, sub_group]) =
                    (self.operands_as(operands, &[Int])?[0], self.largest_sizes(operands.skip(1))?);
                let builder = &self.builder;
                let fits =
                    builder.compare(IntPredicate::LLVMIntULE, count, builder.binary(Opcode::UDiv, group, sub_group));
                builder.select(fits, builder.mul(count, sub_group), int.zero())
            }
            _ => return Ok(None),
        }))
    }

    /// Takes the operands from Invoke to Param Align. Returns the kernel and the literal, and how many `local` pointers
    /// follow it.
    fn invoked(&mut self, operands: Words) -> Result<([Value; 2], usize)> {
        let (id, literal) = (operands.get(0)?, self.operands_as(operands.skip(1), &[GENERIC])?[0]);
        let constant = |value: Option<i64>| value.and_then(|value| u32::try_from(value).ok());
        let bytes = constant(self.known(operands, 2)?).ok_or("its Param Size must be a constant")?;
        let alignment =
            checked_alignment(constant(self.known(operands, 3)?).ok_or("its Param Align must be a constant")?)?;
        let function = self.functions.get(&id).ok_or_else(|| format!("%{id} is not a function"))?;
        let spaces: Vec<_> = function.parameters.iter().map(|(_, ty)| ty.pointer.map(|(space, _)| space)).collect();
        let is_void =
            matches!(function.value.content_type().kind(), TypeKind::Function { result, .. } if result.is_void());
        let takes_pointers = matches!(&spaces[..], [Some(Space::Generic | Space::Private), locals @ ..]
            if locals.iter().all(|&space| space == Some(Space::Local)));
        require(is_void && takes_pointers, || {
            format!("%{id} must return nothing, and take a generic pointer and then only Workgroup pointers")
        })?;
        let define = || blocks::define(self.module, self.target, function.value, bytes.into(), alignment);
        let kernel = *self.blocks.entry((id, bytes)).or_insert_with(define);
        Ok(([self.builder.cast(Opcode::AddrSpaceCast, kernel, literal.ty()), literal], spaces.len() - 1))
    }

    /// Of a work-group and of a sub-group.
    fn largest_sizes(&mut self, operands: Words) -> Result<[Value; 2]> {
        let ([kernel, literal], _) = self.invoked(operands)?;
        let group = self.call_runtime(GROUP_SIZE, Type::int(32), &[kernel, literal])?;
        Ok([group, self.call_runtime(SUB_GROUP_SIZE, Type::int(32), &[Type::pointer(0).zero(), kernel, literal])?])
    }

    /// Their count, and a private array of them.
    fn local_sizes(&mut self, operands: Words, count: usize) -> Result<[Value; 2]> {
        require(operands.0.len() == count, || format!("its function needs {count} local sizes"))?;
        let mut sizes = Type::int(64).array(count as u64).zero();
        for index in 0..count {
            let size = self.by_value(operands, index)?;
            Class::Integer.check(typed_as(size, size.ty().scalar())?.ty())?;
            sizes = self.builder.insert_value(sizes, self.builder.resize(size, Type::int(64), false), index as u32);
        }
        Ok([Value::i32(count as i32), self.in_memory(sizes)])
    }

    /// A private copy of the range that is the first operand.
    fn range(&mut self, operands: Words) -> Result<Value> {
        let range = typed_as(self.by_value(operands, 0)?, range_type())?;
        Ok(self.in_memory(range))
    }

    /// The operand, or what it points to: llvm-spirv gives ranges and sizes by pointer.
    fn by_value(&mut self, operands: Words, index: usize) -> Result<Value> {
        let operand = self.typed(operands.get(index)?)?;
        if operand.ty.pointer.is_none() {
            return Ok(operand.value);
        }
        Ok(self.builder.load(super::types::sized(self.pointee(operand.ty)?.1)?, operand.value))
    }

    fn in_memory(&self, value: Value) -> Value {
        let variable = Builder::at_end(self.body.prologue).alloca(value.ty());
        self.builder.store(value, variable);
        variable
    }

    fn build_range(&mut self, operands: Words) -> Result<Value> {
        let (size, word) = (self.operand(operands, 0)?, Type::int(64));
        let dimensions = match size.ty().kind() {
            TypeKind::Array { element, count: count @ (2 | 3) } if element == word => count as u32,
            _ => typed_as(size, word).map(|_| 1)?,
        };
        let mut range = self.builder.insert_value(range_type().zero(), Value::i32(dimensions as i32), 0);
        for (field, index) in [(1, 2), (2, 0), (3, 1)] {
            let (given, builder) = (typed_as(self.operand(operands, index)?, size.ty())?, &self.builder);
            let along = |axis| if dimensions == 1 { given } else { builder.extract_value(given, axis) };
            let sizes =
                (0..dimensions).fold(word.array(3).zero(), |all, axis| builder.insert_value(all, along(axis), axis));
            range = builder.insert_value(range, sizes, field);
        }
        Ok(range)
    }
}
