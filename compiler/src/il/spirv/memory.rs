//! Pointers, and the memory behind them.

use spirv::{MemoryAccess, Op};

use super::composites::member_type;
use super::operation::{Class, Instruction, Operation, Words, require, typed_as};
use super::preamble::checked_alignment;
use super::types::sized;
use super::{Reader, Result};
use crate::il::space::{Space, copy_bytes, private_variable};
use crate::llvm::{Builder, IntPredicate, Opcode, Type, TypeKind, Value};

impl Reader<'_> {
    /// A pointer operand, and the type that it points to.
    pub(super) fn pointer(&mut self, operands: Words, index: usize) -> Result<(Value, Type)> {
        let pointer = self.typed(operands.get(index)?)?;
        Ok((pointer.value, self.pointee(pointer.ty)?.1))
    }

    pub(super) fn read_memory(&mut self, Operation { op, ty, id, operands }: Operation) -> Result<Option<Value>> {
        Ok(Some(match op {
            Op::Variable => {
                let content = sized(self.pointee(ty)?.1)?;
                let prologue = Builder::at_end(self.body.prologue);
                let variable = private_variable(&prologue, content, self.alignment(id)?, self.target);
                if operands.0.len() > 1 {
                    let initial = typed_as(self.operand(operands, 1)?, content)?;
                    self.builder.store(initial, variable);
                }
                variable
            }
            Op::Load => {
                let (pointer, _) = self.pointer(operands, 0)?;
                qualify(self.builder.load(ty.llvm, pointer), operands.skip(1))?
            }
            _ => return Ok(None),
        }))
    }

    /// False if the instruction is not a store or a copy.
    pub(super) fn write_memory(&mut self, Instruction { op, operands, .. }: Instruction) -> Result<bool> {
        match op {
            Op::Store => {
                let (pointer, content) = self.pointer(operands, 0)?;
                let value = typed_as(self.operand(operands, 1)?, content)?;
                qualify(self.builder.store(value, pointer), operands.skip(2))?;
            }
            Op::CopyMemory | Op::CopyMemorySized => {
                let ((to, content), (from, _)) = (self.pointer(operands, 0)?, self.pointer(operands, 1)?);
                let (bytes, access) = match op {
                    Op::CopyMemory => (Value::i64(self.module.layout().size(sized(content)?) as i64), operands.skip(2)),
                    _ => (self.scalar_integer(operands, 2)?, operands.skip(3)),
                };
                // The target's mask has an operand for each of these bits, and a mask for the source may follow them.
                let with_operands =
                    MemoryAccess::ALIGNED | MemoryAccess::ALIAS_SCOPE_INTEL_MASK | MemoryAccess::NO_ALIAS_INTEL_MASK;
                let source_access = access.skip(1 + (mask(access) & with_operands).iter().count());
                let volatile = (mask(access) | mask(source_access)).contains(MemoryAccess::VOLATILE);
                copy_bytes(&self.builder, to, from, self.builder.resize(bytes, Type::int(64), false), volatile);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn pointer_operation(&mut self, operation: Operation) -> Result<Option<Value>> {
        let Operation { op, ty, operands, .. } = operation;
        Ok(Some(match op {
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                self.access_chain(operation)?
            }
            Op::PtrCastToGeneric
            | Op::GenericCastToPtr
            | Op::GenericCastToPtrExplicit
            | Op::PtrCastToCrossWorkgroupALTERA
            | Op::CrossWorkgroupCastToPtrALTERA => {
                let ((pointer, _), (space, _)) = (self.pointer(operands, 0)?, self.pointee(ty)?);
                let cast = self.builder.cast(Opcode::AddrSpaceCast, pointer, ty.llvm);
                if op != Op::GenericCastToPtrExplicit {
                    return Ok(Some(cast));
                }
                require(!matches!(space, Space::Constant | Space::Generic), || {
                    "no pointer is cast to that class".into()
                })?;
                let test = format!("to_{}((void *)a0) != 0", space.keyword());
                let points_there = self.in_c(op, &test, &operands.0[..1], false, Type::int(1))?;
                self.builder.select(points_there, cast, ty.llvm.zero())
            }
            // The bits of SPIR-V's memory semantics are OpenCL C's fence flags, a byte higher.
            Op::GenericPtrMemSemantics => self.in_c(op, "get_fence((void *)a0) << 8", operands.0, false, ty.llvm)?,
            Op::ConvertPtrToU => {
                Class::Integer.check(ty.llvm)?;
                let address = self.address(operands, 0)?;
                typed_as(self.builder.resize(address, ty.llvm.scalar(), false), ty.llvm)?
            }
            Op::ConvertUToPtr => {
                self.pointee(ty)?;
                let address = self.scalar_integer(operands, 0)?;
                self.builder.cast(Opcode::IntToPtr, self.builder.resize(address, Type::int(64), false), ty.llvm)
            }
            Op::PtrEqual | Op::PtrNotEqual => {
                let (left, right) = (self.address(operands, 0)?, self.address(operands, 1)?);
                let predicate = if op == Op::PtrEqual { IntPredicate::LLVMIntEQ } else { IntPredicate::LLVMIntNE };
                self.builder.compare(predicate, left, right)
            }
            Op::PtrDiff => {
                Class::Integer.check(ty.llvm)?;
                let (left, right) = (self.address(operands, 0)?, self.address(operands, 1)?);
                let stride = self.module.layout().size(sized(self.pointer(operands, 0)?.1)?).max(1);
                let distance =
                    self.builder.binary(Opcode::SDiv, self.builder.sub(left, right), Value::i64(stride as i64));
                self.builder.resize(distance, ty.llvm.scalar(), true)
            }
            Op::SizeOf => {
                Class::Integer.check(ty.llvm)?;
                let content = sized(self.pointer(operands, 0)?.1)?;
                ty.llvm.constant(self.module.layout().size(content) as i64)
            }
            Op::Bitcast => {
                let value = self.operand(operands, 0)?;
                self.reinterpret(value, ty.llvm)?
            }
            _ => return Ok(None),
        }))
    }

    fn address(&mut self, operands: Words, index: usize) -> Result<Value> {
        let (pointer, _) = self.pointer(operands, index)?;
        Ok(self.builder.cast(Opcode::PtrToInt, pointer, Type::int(64)))
    }

    fn reinterpret(&self, value: Value, to: Type) -> Result<Value> {
        let is_plain = |ty: Type| ty.is_scalar() || ty.lanes().is_some();
        let (from, layout, builder) = (value.ty(), self.module.layout(), &self.builder);
        let fits = is_plain(from) && is_plain(to) && layout.bits(from) == layout.bits(to);
        require(fits, || format!("the bits of {from:?} do not make {to:?}"))?;
        Ok(match (from.address_space(), to.address_space()) {
            (Some(_), Some(_)) => builder.cast(Opcode::AddrSpaceCast, value, to),
            (Some(_), None) => builder.cast(Opcode::BitCast, builder.cast(Opcode::PtrToInt, value, Type::int(64)), to),
            (None, Some(_)) => builder.cast(Opcode::IntToPtr, builder.cast(Opcode::BitCast, value, Type::int(64)), to),
            (None, None) => builder.cast(Opcode::BitCast, value, to),
        })
    }

    fn access_chain(&mut self, Operation { op, operands, .. }: Operation) -> Result<Value> {
        let (base, content) = self.pointer(operands, 0)?;
        let content = sized(content)?;
        let steps_first = matches!(op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain);
        let mut indices = vec![if steps_first { self.scalar_integer(operands, 1)? } else { Value::i64(0) }];
        let mut reached = content;
        for position in 1 + usize::from(steps_first)..operands.0.len() {
            let mut index = self.scalar_integer(operands, position)?;
            reached = match reached.kind() {
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => element,
                _ => {
                    let field = index.as_int().and_then(|field| u32::try_from(field).ok());
                    let field = field.ok_or("a struct's member must be named by a constant")?;
                    index = Value::i32(field as i32);
                    member_type(reached, field)?
                }
            };
            indices.push(index);
        }
        let pointer = self.builder.gep(content, base, &indices);
        if matches!(op, Op::InBoundsAccessChain | Op::InBoundsPtrAccessChain) {
            pointer.promise_in_bounds();
        }
        Ok(pointer)
    }
}

fn mask(access: Words) -> MemoryAccess {
    MemoryAccess::from_bits_truncate(access.get(0).unwrap_or(0))
}

/// Applies memory operands to a load or store.
fn qualify(instruction: Value, access: Words) -> Result<Value> {
    if mask(access).contains(MemoryAccess::VOLATILE) {
        instruction.set_volatile(true);
    }
    if mask(access).contains(MemoryAccess::ALIGNED) {
        instruction.set_alignment(checked_alignment(access.get(1)?)?);
    }
    Ok(instruction)
}
