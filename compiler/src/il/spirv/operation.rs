//! Instructions, and checked access to their operands.

use spirv::Op;

use super::{Id, Reader, Result, Ty, Typed};
use crate::il::glue::Argument;
use crate::llvm::{Type, TypeKind, Value};

#[derive(Clone, Copy)]
pub struct Words<'a>(pub &'a [u32]);

impl<'a> Words<'a> {
    pub fn get(self, index: usize) -> Result<u32> {
        self.0.get(index).copied().ok_or_else(|| "an operand is missing".into())
    }

    pub fn skip(self, count: usize) -> Words<'a> {
        Words(self.0.get(count..).unwrap_or_default())
    }

    /// A literal string, and what follows it.
    pub fn string(self) -> Result<(String, Words<'a>)> {
        let bytes: Vec<_> = self.0.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
        self.get(bytes.len() / 4).map_err(|_| "a string has no end")?;
        Ok((String::from_utf8_lossy(&bytes).into(), self.skip(bytes.len() / 4 + 1)))
    }

    /// A literal number of a type with this many bits.
    pub fn number(self, bits: u32) -> Result<u64> {
        Ok(u64::from(self.get(0)?) | if bits > 32 { u64::from(self.get(1)?) << 32 } else { 0 })
    }
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub position: usize,
    pub op: Op,
    pub operands: Words<'a>,
}

impl Instruction<'_> {
    pub fn blame(self, reason: &str) -> String {
        format!("SPIR-V instruction Op{:?} at word {}: {reason}", self.op, self.position)
    }
}

/// An instruction that has a result. `operands` are those after its type and id.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    pub op: Op,
    pub ty: Ty,
    pub id: Id,
    pub operands: Words<'a>,
}

/// What a scalar, or each component of a vector, can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Boolean,
    Integer,
    Float,
}

impl Class {
    pub fn of(ty: Type) -> Option<Class> {
        match ty.scalar().kind() {
            TypeKind::Int { bits: 1 } => Some(Class::Boolean),
            TypeKind::Int { .. } => Some(Class::Integer),
            TypeKind::Float { .. } => Some(Class::Float),
            _ => None,
        }
    }

    pub fn check(self, ty: Type) -> Result<()> {
        require(Class::of(ty) == Some(self), || format!("expected {self:?} components, found the type {ty:?}"))
    }
}

pub fn require(condition: bool, complaint: impl FnOnce() -> String) -> Result<()> {
    if condition { Ok(()) } else { Err(complaint()) }
}

pub fn typed_as(value: Value, ty: Type) -> Result<Value> {
    require(value.ty() == ty, || format!("expected a value of type {ty:?}, found {:?}", value.ty())).map(|()| value)
}

pub fn unsupported<T>() -> Result<T> {
    Err("the device does not support this instruction here".into())
}

impl<'a> Reader<'a> {
    pub(super) fn operation(&self, Instruction { op, operands, .. }: Instruction<'a>) -> Result<Operation<'a>> {
        Ok(Operation { op, ty: self.ty(operands.get(0)?)?, id: operands.get(1)?, operands: operands.skip(2) })
    }

    /// The value of an instruction that may also be the operation of a specialization constant.
    pub(super) fn compute(&mut self, operation: Operation) -> Result<Option<Value>> {
        let families = [Reader::arithmetic, Reader::conversion, Reader::composite, Reader::pointer_operation];
        families.into_iter().find_map(|family| family(self, operation).transpose()).transpose()
    }

    pub(super) fn typed(&mut self, id: Id) -> Result<Typed> {
        match self.body.values.get(&id).or_else(|| self.globals.get(&id)) {
            Some(&found) => Ok(found),
            None => self.built_in_variable(id)?.ok_or_else(|| format!("%{id} is not a value here")),
        }
    }

    pub(super) fn operand(&mut self, operands: Words, index: usize) -> Result<Value> {
        Ok(self.typed(operands.get(index)?)?.value)
    }

    pub(super) fn operand_of(&mut self, operands: Words, index: usize, class: Class) -> Result<Value> {
        let value = self.operand(operands, index)?;
        class.check(value.ty()).map(|()| value)
    }

    pub(super) fn scalar_integer(&mut self, operands: Words, index: usize) -> Result<Value> {
        let value = self.operand_of(operands, index, Class::Integer)?;
        typed_as(value, value.ty().scalar())
    }

    pub(super) fn all_operands(&mut self, operands: Words) -> Result<Vec<Value>> {
        operands.0.iter().map(|&id| Ok(self.typed(id)?.value)).collect()
    }

    /// The operand's value, if it is a constant integer.
    pub(super) fn known(&mut self, operands: Words, index: usize) -> Result<Option<i64>> {
        Ok(self.scalar_integer(operands, index)?.as_int())
    }

    pub(super) fn argument(&mut self, id: Id, signed: bool) -> Result<Argument> {
        let typed = self.typed(id)?;
        let points_to = typed.ty.pointer.map(|_| self.pointee(typed.ty)).transpose()?;
        Ok(Argument { value: typed.value, signed, points_to })
    }

    /// Evaluates an expression of OpenCL C in which `a0`, `a1` and so on are the values `ids`.
    pub(super) fn in_c(&mut self, op: Op, expression: &str, ids: &[Id], signed: bool, result: Type) -> Result<Value> {
        let arguments: Vec<_> = ids.iter().map(|&id| self.argument(id, signed)).collect::<Result<_>>()?;
        self.glue.evaluate(&self.builder, &format!("Op{op:?}"), expression, &arguments, result)
    }
}
