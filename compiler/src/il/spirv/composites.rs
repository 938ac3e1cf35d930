//! Vectors, arrays and structs as values, and the operations that take values of any type.

use spirv::Op;

use super::operation::{Class, Operation, require, typed_as};
use super::{Reader, Result};
use crate::llvm::{Type, TypeKind, Value};

impl Reader<'_> {
    pub(super) fn composite(&mut self, Operation { op, ty, operands, .. }: Operation) -> Result<Option<Value>> {
        Ok(Some(match op {
            Op::Undef => ty.llvm.zero(),
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => self.operand(operands, 0)?,
            // Nothing is ever reassociated, so a fence has nothing to stop.
            Op::ArithmeticFenceEXT | Op::FPGARegALTERA => self.operand(operands, 0)?,
            Op::CompositeConstruct => {
                let members = self.all_operands(operands)?;
                self.construct(ty.llvm, &members)?
            }
            Op::CompositeExtract => {
                let whole = self.operand(operands, 0)?;
                operands.skip(1).0.iter().try_fold(whole, |whole, &index| self.extract(whole, index))?
            }
            Op::CompositeInsert => {
                let (member, whole) = (self.operand(operands, 0)?, self.operand(operands, 1)?);
                self.insert(whole, member, operands.skip(2).0)?
            }
            Op::VectorExtractDynamic => {
                let (vector, index) = (as_vector(self.operand(operands, 0)?)?, self.scalar_integer(operands, 1)?);
                self.builder.extract_element(vector, index)
            }
            Op::VectorInsertDynamic => {
                let vector = as_vector(self.operand(operands, 0)?)?;
                let component = typed_as(self.operand(operands, 1)?, vector.ty().scalar())?;
                let index = self.scalar_integer(operands, 2)?;
                self.builder.insert_element(vector, component, index)
            }
            Op::VectorShuffle => {
                let sources = [as_vector(self.operand(operands, 0)?)?, as_vector(self.operand(operands, 1)?)?];
                let components = self.components(&sources);
                let pick = |&index: &u32| match components.get(index as usize) {
                    Some(&component) => Ok(component),
                    None if index == u32::MAX => Ok(ty.llvm.scalar().zero()),
                    None => Err(format!("there is no component {index}")),
                };
                self.construct(ty.llvm, &operands.skip(2).0.iter().map(pick).collect::<Result<Vec<_>>>()?)?
            }
            Op::Select => {
                let condition = self.operand_of(operands, 0, Class::Boolean)?;
                let fits = condition.ty().lanes().is_none_or(|count| ty.llvm.lanes() == Some(count));
                require(fits, || "the condition's length is not the result's".into())?;
                let (then, otherwise) = (self.operand(operands, 1)?, self.operand(operands, 2)?);
                self.builder.select(condition, typed_as(then, ty.llvm)?, typed_as(otherwise, ty.llvm)?)
            }
            _ => return Ok(None),
        }))
    }

    /// A vector may be made of shorter vectors.
    pub(super) fn construct(&self, ty: Type, members: &[Value]) -> Result<Value> {
        if let Some(constant) = ty.aggregate(members) {
            return Ok(constant);
        }
        let members = if ty.lanes().is_some() { self.components(members) } else { members.to_vec() };
        require(member_count(ty) == members.len() as u64, || {
            format!("{ty:?} does not have {} members", members.len())
        })?;
        (0..).zip(members).try_fold(ty.poison(), |whole, (index, member)| self.insert(whole, member, &[index]))
    }

    pub(super) fn components(&self, values: &[Value]) -> Vec<Value> {
        let split = |&value: &Value| match value.ty().lanes() {
            Some(count) => {
                (0..count as i32).map(|index| self.builder.extract_element(value, Value::i32(index))).collect()
            }
            None => vec![value],
        };
        values.iter().flat_map(split).collect()
    }

    fn extract(&self, whole: Value, index: u32) -> Result<Value> {
        member_type(whole.ty(), index)?;
        Ok(match whole.ty().lanes() {
            Some(_) => self.builder.extract_element(whole, Value::i32(index as i32)),
            None => self.builder.extract_value(whole, index),
        })
    }

    fn insert(&self, whole: Value, member: Value, path: &[u32]) -> Result<Value> {
        let (&index, deeper) = path.split_first().ok_or("an index is missing")?;
        let member = if deeper.is_empty() { member } else { self.insert(self.extract(whole, index)?, member, deeper)? };
        let member = typed_as(member, member_type(whole.ty(), index)?)?;
        Ok(match whole.ty().lanes() {
            Some(_) => self.builder.insert_element(whole, member, Value::i32(index as i32)),
            None => self.builder.insert_value(whole, member, index),
        })
    }
}

fn as_vector(value: Value) -> Result<Value> {
    value.ty().lanes().map(|_| value).ok_or_else(|| format!("expected a vector, found the type {:?}", value.ty()))
}

fn member_count(ty: Type) -> u64 {
    match ty.kind() {
        TypeKind::Vector { count, .. } => count.into(),
        TypeKind::Array { count, .. } => count,
        TypeKind::Struct { fields } => fields.len() as u64,
        _ => 0,
    }
}

pub fn member_type(ty: Type, index: u32) -> Result<Type> {
    match ty.kind() {
        _ if u64::from(index) >= member_count(ty) => Err(format!("{ty:?} has no member {index}")),
        TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => Ok(element),
        TypeKind::Struct { fields } => Ok(fields[index as usize]),
        _ => unreachable!("other types have no members"),
    }
}
