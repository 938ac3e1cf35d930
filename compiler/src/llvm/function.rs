//! Functions, their attributes and their blocks.

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMAttributeIndex};

use super::context::current;
use super::{Type, Value, c_string, chain, ffi};

/// Where an attribute sits.
#[derive(Clone, Copy)]
pub enum Place {
    Function,
    Result,
    Parameter(u32),
}

impl Place {
    fn index(self) -> LLVMAttributeIndex {
        match self {
            Place::Function => LLVMAttributeFunctionIndex,
            Place::Result => llvm_sys::LLVMAttributeReturnIndex,
            Place::Parameter(index) => index + 1,
        }
    }
}

fn attribute_kind(name: &str) -> u32 {
    let kind = ffi!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()));
    assert!(kind != 0, "LLVM has no attribute {name}");
    kind
}

impl Value {
    pub fn is_function(self) -> bool {
        self.is(LLVMIsAFunction)
    }

    pub fn is_parameter(self) -> bool {
        self.is(LLVMIsAArgument)
    }

    /// The function that this is a parameter of, and its place there.
    pub fn as_parameter(self) -> Option<(Value, u32)> {
        let function = self.is_parameter().then(|| Value(ffi!(LLVMGetParamParent(self.0))))?;
        Some((function, function.parameters().iter().position(|&parameter| parameter == self)? as u32))
    }

    pub fn parameters(self) -> Vec<Value> {
        chain(ffi!(LLVMGetFirstParam(self.of(LLVMIsAFunction))), LLVMGetNextParam).map(Value).collect()
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> {
        chain(ffi!(LLVMGetFirstBasicBlock(self.of(LLVMIsAFunction))), LLVMGetNextBasicBlock).map(Block)
    }

    /// Every instruction of a function. The one just yielded may be erased.
    pub fn instructions(self) -> impl Iterator<Item = Value> {
        self.blocks().flat_map(Block::instructions)
    }

    pub fn append_block(self, name: &str) -> Block {
        Block(ffi!(LLVMAppendBasicBlockInContext(current(), self.of(LLVMIsAFunction), c_string(name).as_ptr())))
    }

    /// Of a function or a call.
    pub fn calling_convention(self) -> u32 {
        if self.is_function() {
            ffi!(LLVMGetFunctionCallConv(self.0))
        } else {
            ffi!(LLVMGetInstructionCallConv(self.of(LLVMIsACallInst)))
        }
    }

    pub fn set_calling_convention(self, convention: u32) {
        if self.is_function() {
            ffi!(LLVMSetFunctionCallConv(self.0, convention));
        } else {
            ffi!(LLVMSetInstructionCallConv(self.of(LLVMIsACallInst), convention));
        }
    }

    /// Adds one of LLVM's own attributes to a function. `number` is 0 for those that take none.
    pub fn add_attribute(self, place: Place, name: &str, number: u64) {
        let attribute = ffi!(LLVMCreateEnumAttribute(current(), attribute_kind(name), number));
        ffi!(LLVMAddAttributeAtIndex(self.of(LLVMIsAFunction), place.index(), attribute));
    }

    /// Removes one of LLVM's own attributes from a function or a call.
    pub fn remove_attribute(self, place: Place, name: &str) {
        if self.is_function() {
            ffi!(LLVMRemoveEnumAttributeAtIndex(self.0, place.index(), attribute_kind(name)));
        } else {
            ffi!(LLVMRemoveCallSiteEnumAttribute(self.of(LLVMIsACallInst), place.index(), attribute_kind(name)));
        }
    }

    pub fn has_attribute(self, place: Place, name: &str) -> bool {
        !ffi!(LLVMGetEnumAttributeAtIndex(self.of(LLVMIsAFunction), place.index(), attribute_kind(name))).is_null()
    }

    /// The type in an attribute such as `byval`.
    pub fn type_attribute(self, place: Place, name: &str) -> Option<Type> {
        let found = ffi!(LLVMGetEnumAttributeAtIndex(self.of(LLVMIsAFunction), place.index(), attribute_kind(name)));
        (!found.is_null()).then(|| Type(ffi!(LLVMGetTypeAttributeValue(found))))
    }

    /// The alignment that a call promises of a pointer argument.
    pub fn argument_alignment(self, argument: u32) -> u32 {
        let (call, index) = (self.of(LLVMIsACallInst), Place::Parameter(argument).index());
        let found = ffi!(LLVMGetCallSiteEnumAttribute(call, index, attribute_kind("align")));
        if found.is_null() { 1 } else { ffi!(LLVMGetEnumAttributeValue(found)) as u32 }
    }

    pub fn set_text_attribute(self, key: &str, text: &str) {
        let (key, text) = (c_string(key), c_string(text));
        ffi!(LLVMAddTargetDependentFunctionAttr(self.of(LLVMIsAFunction), key.as_ptr(), text.as_ptr()));
    }

    /// Promises that a function's integer result lies in `range`.
    pub fn set_result_range(self, bits: u32, range: std::ops::Range<u64>) {
        assert!(bits <= 64);
        let kind = attribute_kind("range");
        let attribute = ffi!(LLVMCreateConstantRangeAttribute(current(), kind, bits, &range.start, &range.end));
        ffi!(LLVMAddAttributeAtIndex(self.of(LLVMIsAFunction), llvm_sys::LLVMAttributeReturnIndex, attribute));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Block(pub(super) LLVMBasicBlockRef);

impl Block {
    pub fn function(self) -> Value {
        Value(ffi!(LLVMGetBasicBlockParent(self.0)))
    }

    pub fn name(self) -> String {
        Value(ffi!(LLVMBasicBlockAsValue(self.0))).name()
    }

    /// The one just yielded may be erased.
    pub fn instructions(self) -> impl Iterator<Item = Value> {
        chain(ffi!(LLVMGetFirstInstruction(self.0)), LLVMGetNextInstruction).map(Value)
    }

    pub fn phis(self) -> impl Iterator<Item = Value> {
        self.instructions().take_while(|instruction| instruction.is(LLVMIsAPHINode))
    }

    pub fn terminator(self) -> Value {
        Value::maybe(ffi!(LLVMGetBasicBlockTerminator(self.0))).expect("a finished block")
    }

    /// For a conditional branch, the block for true comes first.
    pub fn successors(self) -> impl Iterator<Item = Block> {
        let end = self.terminator().0;
        (0..ffi!(LLVMGetNumSuccessors(end))).map(move |index| Block(ffi!(LLVMGetSuccessor(end, index))))
    }

    /// Moves the instructions before `instruction` into a new block, which takes over this one's predecessors and is
    /// returned without a terminator. Phis in the successors stay right, because this block keeps its own.
    pub fn split_off_head(self, instruction: Value) -> Block {
        assert_eq!(instruction.block(), self);
        let head = Block(ffi!(LLVMInsertBasicBlockInContext(current(), self.0, c"".as_ptr())));
        let label = Value(ffi!(LLVMBasicBlockAsValue(self.0)));
        for branch in label.users() {
            for index in (0..branch.operand_count()).filter(|&index| branch.operand(index) == label) {
                branch.set_operand(index, Value(ffi!(LLVMBasicBlockAsValue(head.0))));
            }
        }
        let builder = super::Builder::at_end(head);
        for earlier in self.instructions().take_while(|&earlier| earlier != instruction) {
            let name = earlier.name();
            ffi!(LLVMInstructionRemoveFromParent(earlier.0));
            builder.insert(earlier).set_name(&name);
        }
        head
    }
}
