//! What all values share, constants, and global variables.

use std::fmt;

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMLinkage, LLVMVisibility};

use super::{Type, borrowed_text, chain, ffi, owned_text};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(super) LLVMValueRef);

/// One of LLVM's `LLVMIsA...` functions.
pub(super) type KindTest = unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef;

impl Value {
    pub(super) fn maybe(raw: LLVMValueRef) -> Option<Value> {
        (!raw.is_null()).then_some(Value(raw))
    }

    pub(super) fn is(self, kind: KindTest) -> bool {
        !ffi!(kind(self.0)).is_null()
    }

    /// The raw handle, for a call that is defined only on one kind of value.
    #[track_caller]
    pub(super) fn of(self, kind: KindTest) -> LLVMValueRef {
        assert!(self.is(kind), "wrong kind of value: {self:?}");
        self.0
    }

    pub fn ty(self) -> Type {
        Type(ffi!(LLVMTypeOf(self.0)))
    }

    pub fn name(self) -> String {
        let mut length = 0;
        borrowed_text(ffi!(LLVMGetValueName2(self.0, &mut length)), length)
    }

    pub fn set_name(self, name: &str) {
        ffi!(LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    /// One user for each use. Constants other than globals and expressions list none.
    pub fn users(self) -> Vec<Value> {
        if self.is_constant() && !self.is(LLVMIsAGlobalValue) && self.operand_count() == 0 {
            return Vec::new();
        }
        chain(ffi!(LLVMGetFirstUse(self.0)), LLVMGetNextUse).map(|usage| Value(ffi!(LLVMGetUser(usage)))).collect()
    }

    pub fn replace_uses_with(self, new: Value) {
        assert_eq!(self.ty(), new.ty());
        ffi!(LLVMReplaceAllUsesWith(self.0, new.0));
    }

    pub fn operand_count(self) -> u32 {
        if self.is(LLVMIsAUser) { ffi!(LLVMGetNumOperands(self.0)) as u32 } else { 0 }
    }

    pub fn operand(self, index: u32) -> Value {
        assert!(index < self.operand_count());
        Value(ffi!(LLVMGetOperand(self.0, index)))
    }

    pub fn operands(self) -> impl Iterator<Item = Value> {
        (0..self.operand_count()).filter_map(move |index| Value::maybe(ffi!(LLVMGetOperand(self.0, index))))
    }

    pub fn set_operand(self, index: u32, value: Value) {
        assert!(index < self.operand_count());
        ffi!(LLVMSetOperand(self.0, index, value.0));
    }

    /// Of a global, an `alloca` or a memory access; 0 if a global has none.
    pub fn alignment(self) -> u32 {
        ffi!(LLVMGetAlignment(self.aligned()))
    }

    pub fn set_alignment(self, bytes: u32) {
        ffi!(LLVMSetAlignment(self.aligned(), bytes));
    }

    fn aligned(self) -> LLVMValueRef {
        let kinds: [KindTest; 5] =
            [LLVMIsALoadInst, LLVMIsAStoreInst, LLVMIsAAllocaInst, LLVMIsAAtomicRMWInst, LLVMIsAAtomicCmpXchgInst];
        if kinds.into_iter().any(|kind| self.is(kind)) { self.0 } else { self.of(LLVMIsAGlobalObject) }
    }
}

/// Constants.
impl Value {
    pub fn i32(value: i32) -> Value {
        Type::int(32).constant(value.into())
    }

    pub fn i64(value: i64) -> Value {
        Type::int(64).constant(value)
    }

    pub fn bool(value: bool) -> Value {
        Type::int(1).constant(value.into())
    }

    pub fn vector(components: &[Value]) -> Value {
        assert!(components.iter().all(|component| component.is_constant()));
        Value(ffi!(LLVMConstVector(components.as_ptr() as _, components.len() as _)))
    }

    pub fn is_constant(self) -> bool {
        self.is(LLVMIsAConstant)
    }

    pub fn is_constant_expression(self) -> bool {
        self.is(LLVMIsAConstantExpr)
    }

    /// A constant vector, array or struct whose members are its operands. Plain runs of numbers are stored otherwise.
    pub fn lists_members(self) -> bool {
        self.is(LLVMIsAConstantVector) || self.is(LLVMIsAConstantArray) || self.is(LLVMIsAConstantStruct)
    }

    /// Undefined or poison.
    pub fn is_undefined(self) -> bool {
        ffi!(LLVMIsUndef(self.0)) != 0
    }

    /// The sign-extended value of a scalar integer constant of up to 64 bits.
    pub fn as_int(self) -> Option<i64> {
        let fits = self.is(LLVMIsAConstantInt) && self.ty().int_bits().is_some_and(|bits| bits <= 64);
        fits.then(|| ffi!(LLVMConstIntGetSExtValue(self.0)))
    }

    /// A member of a constant vector, array or struct.
    pub fn member(self, index: u32) -> Option<Value> {
        Value::maybe(ffi!(LLVMGetAggregateElement(self.of(LLVMIsAConstant), index)))
    }
}

/// Global variables, and what functions share with them.
impl Value {
    pub fn is_global_variable(self) -> bool {
        self.is(LLVMIsAGlobalVariable)
    }

    pub fn is_declaration(self) -> bool {
        ffi!(LLVMIsDeclaration(self.of(LLVMIsAGlobalValue))) != 0
    }

    /// The type of what a global variable holds, or a function's type.
    pub fn content_type(self) -> Type {
        Type(ffi!(LLVMGlobalGetValueType(self.of(LLVMIsAGlobalValue))))
    }

    /// Leaves a variable defined, and holding whatever its memory held before, which the optimizer cannot know.
    pub fn forget_initializer(self) {
        ffi!(LLVMSetInitializer(self.of(LLVMIsAGlobalVariable), LLVMGetUndef(self.content_type().0)));
        ffi!(LLVMSetExternallyInitialized(self.0, 1));
    }

    pub fn set_initializer(self, content: Value) {
        assert_eq!(content.ty(), self.content_type());
        ffi!(LLVMSetInitializer(self.of(LLVMIsAGlobalVariable), content.of(LLVMIsAConstant)));
    }

    pub fn initializer(self) -> Option<Value> {
        Value::maybe(ffi!(LLVMGetInitializer(self.of(LLVMIsAGlobalVariable))))
    }

    /// Hides a definition from other modules, so that it goes once it is unused.
    pub fn make_internal(self) {
        ffi!(LLVMSetVisibility(self.of(LLVMIsAGlobalValue), LLVMVisibility::LLVMDefaultVisibility));
        ffi!(LLVMSetLinkage(self.0, LLVMLinkage::LLVMInternalLinkage));
    }

    pub fn make_external(self) {
        ffi!(LLVMSetLinkage(self.of(LLVMIsAGlobalValue), LLVMLinkage::LLVMExternalLinkage));
    }

    /// Lets the linker skip an external definition that nothing refers to.
    pub fn link_only_if_used(self) {
        if ffi!(LLVMGetLinkage(self.of(LLVMIsAGlobalValue))) == LLVMLinkage::LLVMExternalLinkage {
            ffi!(LLVMSetLinkage(self.0, LLVMLinkage::LLVMLinkOnceODRLinkage));
        }
    }

    /// Leaves a global variable's definition to someone else.
    pub fn make_declaration(self) {
        ffi!(LLVMSetInitializer(self.of(LLVMIsAGlobalVariable), std::ptr::null_mut()));
        ffi!(LLVMSetLinkage(self.0, LLVMLinkage::LLVMExternalLinkage));
    }

    /// Deletes an instruction, function or global variable that nothing uses any more.
    pub fn erase(self) {
        if !self.ty().is_void() {
            self.replace_uses_with(self.ty().poison());
        }
        if self.is_function() {
            ffi!(LLVMDeleteFunction(self.0));
        } else if self.is_global_variable() {
            ffi!(LLVMDeleteGlobal(self.0));
        } else {
            ffi!(LLVMInstructionEraseFromParent(self.of(LLVMIsAInstruction)));
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(owned_text(ffi!(LLVMPrintValueToString(self.0))).trim())
    }
}
