//! What only a front end makes: modules from nothing, global variables, aggregate constants and promises.

use llvm_sys::LLVMLinkage;
pub use llvm_sys::LLVMRealPredicate as FloatPredicate;
use llvm_sys::core::*;

use super::context::current;
use super::{Builder, Module, Opcode, Type, TypeKind, Value, borrowed_text, c_string, ffi};

impl Module {
    pub fn triple(&self) -> String {
        let triple = ffi!(LLVMGetTarget(self.0));
        borrowed_text(triple, ffi!(libc::strlen(triple)))
    }

    pub fn set_target(&self, triple: &str, layout: &str) {
        ffi!(LLVMSetTarget(self.0, c_string(triple).as_ptr()));
        ffi!(LLVMSetDataLayout(self.0, c_string(layout).as_ptr()));
    }

    /// A new function, whose name gets a suffix if it is taken.
    pub fn add_function(&self, name: &str, ty: Type) -> Value {
        assert!(matches!(ty.kind(), TypeKind::Function { .. }));
        Value(ffi!(LLVMAddFunction(self.0, c_string(name).as_ptr(), ty.0)))
    }

    /// A new external variable, which is a declaration unless it has `content`.
    pub fn add_global(&self, name: &str, ty: Type, space: u32, content: Option<Value>, read_only: bool) -> Value {
        let global = ffi!(LLVMAddGlobalInAddressSpace(self.0, ty.0, c_string(name).as_ptr(), space));
        ffi!(LLVMSetGlobalConstant(global, read_only.into()));
        if let Some(content) = content {
            assert_eq!(content.ty(), ty);
            ffi!(LLVMSetInitializer(global, content.of(LLVMIsAConstant)));
        }
        Value(global)
    }

    /// A new C string.
    pub fn add_text(&self, text: &str) -> Value {
        let content = Value(ffi!(LLVMConstStringInContext2(current(), text.as_ptr().cast(), text.len(), 0)));
        let global = self.add_global("", content.ty(), 0, Some(content), true);
        global.make_internal();
        global
    }
}

impl Type {
    pub fn variadic_function(result: Type, parameters: &[Type]) -> Type {
        Type(ffi!(LLVMFunctionType(result.0, parameters.as_ptr() as _, parameters.len() as _, 1)))
    }

    /// A constant of this array or struct type. `None` unless `members` are constants that fill it exactly.
    pub fn aggregate(self, members: &[Value]) -> Option<Value> {
        let (start, count) = (members.as_ptr() as _, members.len());
        let mut types = members.iter().map(|member| member.is_constant().then(|| member.ty()));
        match self.kind() {
            TypeKind::Array { element, count: length } => (length == count as u64
                && types.all(|ty| ty == Some(element)))
            .then(|| Value(ffi!(LLVMConstArray2(element.0, start, length)))),
            TypeKind::Struct { fields } => (types.eq(fields.into_iter().map(Some)))
                .then(|| Value(ffi!(LLVMConstNamedStruct(self.0, start, count as _)))),
            _ => None,
        }
    }
}

impl Value {
    /// Lets other modules hold the same definition.
    pub fn allow_copies(self) {
        ffi!(LLVMSetLinkage(self.of(LLVMIsAGlobalValue), LLVMLinkage::LLVMWeakODRLinkage));
    }

    /// Has linking join this array with any other of its name.
    pub fn append_when_linked(self) {
        ffi!(LLVMSetLinkage(self.of(LLVMIsAGlobalVariable), LLVMLinkage::LLVMAppendingLinkage));
    }

    /// Adds an attribute such as `byval` to a function's parameter.
    pub fn add_type_attribute(self, parameter: u32, name: &str, ty: Type) {
        let kind = ffi!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()));
        let attribute = ffi!(LLVMCreateTypeAttribute(current(), kind, ty.0));
        ffi!(LLVMAddAttributeAtIndex(self.of(LLVMIsAFunction), parameter + 1, attribute));
    }

    pub fn set_volatile(self, volatile: bool) {
        assert!(matches!(self.opcode(), Some(Opcode::Load | Opcode::Store)));
        ffi!(LLVMSetVolatile(self.0, volatile.into()));
    }

    /// Does nothing to a value that cannot carry the promise.
    pub fn promise_no_wrap(self, signed: bool) {
        if matches!(self.opcode(), Some(Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl)) {
            ffi!(if signed { LLVMSetNSW(self.0, 1) } else { LLVMSetNUW(self.0, 1) });
        }
    }

    /// Does nothing to a value that cannot carry the promise.
    pub fn promise_in_bounds(self) {
        if self.opcode() == Some(Opcode::Gep) {
            ffi!(LLVMSetIsInBounds(self.0, 1));
        }
    }

    /// Lets a product and a sum that both allow it become one operation. Does nothing to another kind of value.
    pub fn allow_fusing(self) {
        if matches!(self.opcode(), Some(Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FNeg)) {
            ffi!(LLVMSetFastMathFlags(self.0, llvm_sys::LLVMFastMathAllowContract));
        }
    }

    /// Leaves a function without blocks, however unfinished they are.
    pub fn delete_body(self) {
        for instruction in self.instructions() {
            if !instruction.ty().is_void() {
                instruction.replace_uses_with(instruction.ty().poison());
            }
            instruction.erase();
        }
        self.blocks().collect::<Vec<_>>().into_iter().for_each(|block| ffi!(LLVMDeleteBasicBlock(block.0)));
    }

    /// Takes back what a `getelementptr` promises. Does nothing to another value.
    pub fn allow_wrap(self) {
        if self.opcode() == Some(Opcode::Gep) {
            ffi!(LLVMGEPSetNoWrapFlags(self.0, 0));
        }
    }

    /// Takes back a `getelementptr`'s promise that it only moves forward. Does nothing to another value.
    pub fn allow_negative_offset(self) {
        if self.opcode() == Some(Opcode::Gep) {
            ffi!(LLVMGEPSetNoWrapFlags(self.0, LLVMGEPGetNoWrapFlags(self.0) & !llvm_sys::LLVMGEPFlagNUW));
        }
    }

    /// Takes back an instruction's promise that its operands and its result are finite.
    pub fn allow_infinity_and_nan(self) {
        if ffi!(LLVMCanValueUseFastMathFlags(self.of(LLVMIsAInstruction))) != 0 {
            ffi!(amdocl_shim::remove_fast_math(self.0, llvm_sys::LLVMFastMathNoInfs | llvm_sys::LLVMFastMathNoNaNs));
        }
    }

    /// Takes back the promise that a global variable is never written.
    pub fn make_writable(self) {
        ffi!(LLVMSetGlobalConstant(self.of(LLVMIsAGlobalVariable), 0));
    }
}

impl Builder {
    pub fn unreachable(&self) {
        ffi!(LLVMBuildUnreachable(self.0));
    }

    pub fn compare_floats(&self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        assert_eq!(left.ty(), right.ty());
        Value(ffi!(LLVMBuildFCmp(self.0, predicate, left.0, right.0, c"".as_ptr())))
    }
}
