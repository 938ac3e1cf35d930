//! Types.

use spirv::{Decoration, Op, StorageClass};

use super::images::Handle;
use super::operation::{Class, Instruction, require};
use super::runtime::global_handle;
use super::{Id, Reader, Result};
use crate::il::space::Space;
use crate::llvm::{Type, TypeKind};

/// Keeps sums and products of sizes from overflowing.
const MAX_TYPE_BYTES: u64 = 1 << 40;

#[derive(Clone, Copy)]
pub struct Ty {
    pub llvm: Type,
    /// The pointee may be defined later.
    pub pointer: Option<(Space, Id)>,
    pub handle: Option<Handle>,
}

impl Reader<'_> {
    pub(super) fn ty(&self, id: Id) -> Result<Ty> {
        self.types.get(&id).copied().ok_or_else(|| format!("%{id} is not a type"))
    }

    /// What a pointer type points to, which may be void.
    pub(super) fn pointee(&self, ty: Ty) -> Result<(Space, Type)> {
        let (space, pointee) = ty.pointer.ok_or_else(|| format!("expected a pointer, found the type {:?}", ty.llvm))?;
        Ok((space, self.ty(pointee)?.llvm))
    }

    /// False if the instruction is no type.
    pub(super) fn define_type(&mut self, Instruction { op, operands, .. }: Instruction) -> Result<bool> {
        let layout = self.module.layout();
        let member = |id: Id| sized(self.ty(id)?.llvm);
        let one_of = |index, allowed: &[u32]| {
            let number = operands.get(index)?;
            require(allowed.contains(&number), || format!("{number} is not one of {allowed:?}")).map(|()| number)
        };
        let fits = |bytes: Option<u64>| {
            require(bytes.is_some_and(|bytes| bytes <= MAX_TYPE_BYTES), || "it is too large".into())
        };
        let (mut pointer, handle) = (None, self.handle_type(op, operands)?);
        let llvm = match op {
            Op::TypeVoid => Type::void(),
            Op::TypeBool => Type::int(1),
            // An optimizing producer narrows integers to any width, as for a `switch` on two bits.
            Op::TypeInt => match operands.get(1)? {
                bits @ 2..=64 => Type::int(bits),
                bits => return Err(format!("the device has no integers of {bits} bits")),
            },
            Op::TypeFloat if operands.0.len() > 2 => return Err("the device has only IEEE 754's encoding".into()),
            Op::TypeFloat => Type::float(one_of(1, &[16, 32, 64])?),
            Op::TypeVector => {
                let component = member(operands.get(1)?)?;
                require(component.is_scalar() && Class::of(component).is_some(), || "it needs scalars".into())?;
                component.vector(one_of(2, &[2, 3, 4, 8, 16])?)
            }
            Op::TypeArray => {
                let element = member(operands.get(1)?)?;
                let length = self.scalar_integer(operands, 2)?;
                let count =
                    self.builder.resize(length, Type::int(64), false).as_int().ok_or("its length is unknown")?;
                fits(layout.size(element).max(1).checked_mul(count as u64))?;
                element.array(count as u64)
            }
            Op::TypeStruct => {
                let fields: Vec<_> = operands.skip(1).0.iter().copied().map(member).collect::<Result<_>>()?;
                fits(Some(fields.iter().map(|&field| layout.size(field)).sum()))?;
                Type::structure(&fields, self.preamble.has(operands.get(0)?, Decoration::CPacked))
            }
            Op::TypeOpaque => Type::structure(&[], false),
            // Copies are over before they return, so an event holds nothing.
            Op::TypeEvent => Type::int(64),
            Op::TypeReserveId | Op::TypeDeviceEvent => global_handle(),
            Op::TypePointer | Op::TypeForwardPointer => {
                let space = space_of(operands.get(1)?)?;
                pointer = Some((space, if op == Op::TypePointer { operands.get(2)? } else { 0 }));
                space.carrier(self.target)
            }
            Op::TypeFunction => {
                let result = self.ty(operands.get(1)?)?.llvm;
                let parameters: Vec<_> = operands.skip(2).0.iter().copied().map(member).collect::<Result<_>>()?;
                Type::function(if result.is_void() { result } else { sized(result)? }, &parameters)
            }
            _ => match handle {
                Some((llvm, _)) => llvm,
                None => return Ok(false),
            },
        };
        let id = operands.get(0)?;
        let earlier = self.types.insert(id, Ty { llvm, pointer, handle: handle.map(|(_, handle)| handle) });
        let is_new = earlier.is_none_or(|earlier| earlier.llvm == llvm && matches!(earlier.pointer, Some((_, 0))));
        require(is_new, || format!("%{id} is defined twice")).map(|()| true)
    }
}

/// `ty`, if values can have it.
pub fn sized(ty: Type) -> Result<Type> {
    let has_values = !matches!(ty.kind(), TypeKind::Void | TypeKind::Function { .. });
    require(has_values, || format!("no value has the type {ty:?}")).map(|()| ty)
}

pub fn space_of(class: u32) -> Result<Space> {
    match StorageClass::from_u32(class) {
        Some(StorageClass::Function | StorageClass::Input | StorageClass::CodeSectionINTEL) => Ok(Space::Private),
        Some(StorageClass::CrossWorkgroup | StorageClass::DeviceOnlyALTERA | StorageClass::HostOnlyALTERA) => {
            Ok(Space::Global)
        }
        Some(StorageClass::UniformConstant) => Ok(Space::Constant),
        Some(StorageClass::Workgroup) => Ok(Space::Local),
        Some(StorageClass::Generic) => Ok(Space::Generic),
        Some(other) => Err(format!("kernels have no storage class {other:?}")),
        None => Err(format!("storage class {class} is unknown")),
    }
}
