//! Types, and their sizes in memory.

use std::fmt;

use llvm_sys::LLVMTypeKind::*;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::*;

use super::context::current;
use super::{Value, ffi, owned_text};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(pub(super) LLVMTypeRef);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Void,
    Int { bits: u32 },
    Float { bits: u32 },
    Pointer { space: u32 },
    Vector { element: Type, count: u32 },
    Array { element: Type, count: u64 },
    Struct { fields: Vec<Type> },
    Function { result: Type, parameters: Vec<Type> },
    Other,
}

impl Type {
    pub fn void() -> Type {
        Type(ffi!(LLVMVoidTypeInContext(current())))
    }

    pub fn int(bits: u32) -> Type {
        Type(ffi!(LLVMIntTypeInContext(current(), bits)))
    }

    pub fn float(bits: u32) -> Type {
        Type(match bits {
            16 => ffi!(LLVMHalfTypeInContext(current())),
            32 => ffi!(LLVMFloatTypeInContext(current())),
            64 => ffi!(LLVMDoubleTypeInContext(current())),
            _ => panic!("no float has {bits} bits"),
        })
    }

    pub fn pointer(space: u32) -> Type {
        Type(ffi!(LLVMPointerTypeInContext(current(), space)))
    }

    pub fn structure(fields: &[Type], packed: bool) -> Type {
        Type(ffi!(LLVMStructTypeInContext(current(), fields.as_ptr() as _, fields.len() as _, packed.into())))
    }

    pub fn function(result: Type, parameters: &[Type]) -> Type {
        Type(ffi!(LLVMFunctionType(result.0, parameters.as_ptr() as _, parameters.len() as _, 0)))
    }

    pub fn vector(self, count: u32) -> Type {
        Type(ffi!(LLVMVectorType(self.0, count)))
    }

    pub fn array(self, count: u64) -> Type {
        Type(ffi!(LLVMArrayType2(self.0, count)))
    }

    pub fn kind(self) -> TypeKind {
        let element = || Type(ffi!(LLVMGetElementType(self.0)));
        let list = |count: u32, fill: unsafe extern "C" fn(LLVMTypeRef, *mut LLVMTypeRef)| {
            let mut types = vec![self; count as usize];
            ffi!(fill(self.0, types.as_mut_ptr().cast()));
            types
        };
        match ffi!(LLVMGetTypeKind(self.0)) {
            LLVMVoidTypeKind => TypeKind::Void,
            LLVMIntegerTypeKind => TypeKind::Int { bits: ffi!(LLVMGetIntTypeWidth(self.0)) },
            LLVMHalfTypeKind => TypeKind::Float { bits: 16 },
            LLVMFloatTypeKind => TypeKind::Float { bits: 32 },
            LLVMDoubleTypeKind => TypeKind::Float { bits: 64 },
            LLVMPointerTypeKind => TypeKind::Pointer { space: ffi!(LLVMGetPointerAddressSpace(self.0)) },
            LLVMVectorTypeKind => TypeKind::Vector { element: element(), count: ffi!(LLVMGetVectorSize(self.0)) },
            LLVMArrayTypeKind => TypeKind::Array { element: element(), count: ffi!(LLVMGetArrayLength2(self.0)) },
            LLVMStructTypeKind => {
                TypeKind::Struct { fields: list(ffi!(LLVMCountStructElementTypes(self.0)), LLVMGetStructElementTypes) }
            }
            LLVMFunctionTypeKind => TypeKind::Function {
                result: Type(ffi!(LLVMGetReturnType(self.0))),
                parameters: list(ffi!(LLVMCountParamTypes(self.0)), LLVMGetParamTypes),
            },
            _ => TypeKind::Other,
        }
    }

    /// The name of a target extension type, such as `spirv.Image`.
    pub fn extension_name(self) -> Option<String> {
        (ffi!(LLVMGetTypeKind(self.0)) == LLVMTargetExtTypeKind)
            .then(|| ffi!(std::ffi::CStr::from_ptr(LLVMGetTargetExtTypeName(self.0))).to_string_lossy().into())
    }

    pub fn is_void(self) -> bool {
        ffi!(LLVMGetTypeKind(self.0)) == LLVMVoidTypeKind
    }

    /// An integer, a float or a pointer.
    pub fn is_scalar(self) -> bool {
        matches!(self.kind(), TypeKind::Int { .. } | TypeKind::Float { .. } | TypeKind::Pointer { .. })
    }

    pub fn int_bits(self) -> Option<u32> {
        if let TypeKind::Int { bits } = self.kind() { Some(bits) } else { None }
    }

    pub fn address_space(self) -> Option<u32> {
        if let TypeKind::Pointer { space } = self.kind() { Some(space) } else { None }
    }

    /// The number of components, if this is a vector.
    pub fn lanes(self) -> Option<u32> {
        if let TypeKind::Vector { count, .. } = self.kind() { Some(count) } else { None }
    }

    /// A vector's component type, or else the type itself.
    pub fn scalar(self) -> Type {
        if let TypeKind::Vector { element, .. } = self.kind() { element } else { self }
    }

    /// `scalar`, as a vector of the same length if this is one.
    pub fn with_scalar(self, scalar: Type) -> Type {
        self.lanes().map_or(scalar, |count| scalar.vector(count))
    }

    pub fn zero(self) -> Value {
        Value(ffi!(LLVMConstNull(self.0)))
    }

    pub fn poison(self) -> Value {
        Value(ffi!(LLVMGetPoison(self.0)))
    }

    /// An integer constant, wrapped to the type's width and repeated in each component of a vector.
    pub fn constant(self, value: i64) -> Value {
        let bits = self.scalar().int_bits().expect("an integer type");
        let wrapped = if bits < 64 { value << (64 - bits) >> (64 - bits) } else { value };
        let scalar = Value(ffi!(LLVMConstInt(self.scalar().0, wrapped as u64, 1)));
        self.lanes().map_or(scalar, |count| Value::vector(&vec![scalar; count as usize]))
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&owned_text(ffi!(LLVMPrintTypeToString(self.0))))
    }
}

/// A module's data layout.
#[derive(Clone, Copy)]
pub struct Layout(pub(super) LLVMTargetDataRef);

impl Layout {
    /// The distance between neighbours in an array.
    pub fn size(self, ty: Type) -> u64 {
        ffi!(LLVMABISizeOfType(self.0, Self::sized(ty)))
    }

    /// The bytes that a load or store touches.
    pub fn stored_size(self, ty: Type) -> u64 {
        ffi!(LLVMStoreSizeOfType(self.0, Self::sized(ty)))
    }

    pub fn bits(self, ty: Type) -> u64 {
        ffi!(LLVMSizeOfTypeInBits(self.0, Self::sized(ty)))
    }

    pub fn alignment(self, ty: Type) -> u32 {
        ffi!(LLVMABIAlignmentOfType(self.0, Self::sized(ty)))
    }

    pub fn field_offset(self, structure: Type, field: u32) -> u64 {
        assert!(matches!(structure.kind(), TypeKind::Struct { fields } if (field as usize) < fields.len()));
        ffi!(LLVMOffsetOfElement(self.0, structure.0, field))
    }

    fn sized(ty: Type) -> LLVMTypeRef {
        assert!(ffi!(LLVMTypeIsSized(ty.0)) != 0, "{ty:?} has no size");
        ty.0
    }
}
