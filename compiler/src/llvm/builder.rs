//! Making instructions. Operations on constants fold, so a result need not be an instruction.

use std::ffi::c_char;

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::context::current;
use super::{AtomicOp, Block, IntPredicate, Opcode, Type, Value, ffi};

const UNNAMED: *const c_char = c"".as_ptr();

pub struct Builder(pub(super) LLVMBuilderRef);

impl Drop for Builder {
    fn drop(&mut self) {
        ffi!(LLVMDisposeBuilder(self.0));
    }
}

impl Builder {
    pub fn at_end(block: Block) -> Builder {
        let builder = Builder(ffi!(LLVMCreateBuilderInContext(current())));
        builder.move_to_end(block);
        builder
    }

    pub fn before(instruction: Value) -> Builder {
        let builder = Builder(ffi!(LLVMCreateBuilderInContext(current())));
        ffi!(LLVMPositionBuilderBefore(builder.0, instruction.of(LLVMIsAInstruction)));
        builder
    }

    pub fn move_to_end(&self, block: Block) {
        ffi!(LLVMPositionBuilderAtEnd(self.0, block.0));
    }

    pub fn block(&self) -> Block {
        Block(ffi!(LLVMGetInsertBlock(self.0)))
    }

    pub(super) fn insert(&self, instruction: Value) -> Value {
        ffi!(LLVMInsertIntoBuilder(self.0, instruction.0));
        instruction
    }

    /// A copy of `instruction`, with its flags, whose first operands are `operands`.
    pub fn copy(&self, instruction: Value, operands: &[Value]) -> Value {
        let copy = Value(ffi!(LLVMInstructionClone(instruction.of(LLVMIsAInstruction))));
        for (index, &operand) in operands.iter().enumerate() {
            copy.set_operand(index as u32, operand);
        }
        self.insert(copy)
    }

    pub fn ret(&self, value: Option<Value>) {
        ffi!(value.map_or_else(|| LLVMBuildRetVoid(self.0), |value| LLVMBuildRet(self.0, value.0)));
    }

    pub fn jump(&self, to: Block) {
        ffi!(LLVMBuildBr(self.0, to.0));
    }

    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) -> Value {
        Value(ffi!(LLVMBuildCondBr(self.0, condition.0, then.0, otherwise.0)))
    }

    /// A branch that is nearly always taken.
    pub fn likely_branch(&self, condition: Value, then: Block, otherwise: Block) {
        let text = |text: &str| ffi!(LLVMMDStringInContext2(current(), text.as_ptr().cast(), text.len()));
        let weight = |weight| ffi!(LLVMValueAsMetadata(Value::i32(weight).0));
        let mut parts = [text("branch_weights"), weight(100), weight(1)];
        let node = ffi!(LLVMMetadataAsValue(current(), LLVMMDNodeInContext2(current(), parts.as_mut_ptr(), 3)));
        let branch = self.branch(condition, then, otherwise);
        ffi!(LLVMSetMetadata(branch.0, LLVMGetMDKindIDInContext(current(), c"prof".as_ptr(), 4), node));
    }

    pub fn switch(&self, value: Value, otherwise: Block, cases: &[(Value, Block)]) {
        let switch = ffi!(LLVMBuildSwitch(self.0, value.0, otherwise.0, cases.len() as _));
        for (label, block) in cases {
            ffi!(LLVMAddCase(switch, label.of(LLVMIsAConstantInt), block.0));
        }
    }

    pub fn phi(&self, ty: Type, incoming: &[(Value, Block)]) -> Value {
        let phi = Value(ffi!(LLVMBuildPhi(self.0, ty.0, UNNAMED)));
        for &(value, from) in incoming {
            phi.add_incoming(value, from);
        }
        phi
    }

    #[track_caller]
    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        assert_eq!(left.ty(), right.ty());
        Value(ffi!(LLVMBuildBinOp(self.0, opcode.raw(), left.0, right.0, UNNAMED)))
    }

    pub fn add(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::Add, left, right)
    }

    pub fn sub(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::Sub, left, right)
    }

    pub fn mul(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::Mul, left, right)
    }

    pub fn and(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::And, left, right)
    }

    pub fn or(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::Or, left, right)
    }

    pub fn not(&self, value: Value) -> Value {
        Value(ffi!(LLVMBuildNot(self.0, value.0, UNNAMED)))
    }

    pub fn negate_float(&self, value: Value) -> Value {
        Value(ffi!(LLVMBuildFNeg(self.0, value.0, UNNAMED)))
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value(ffi!(LLVMBuildFreeze(self.0, value.0, UNNAMED)))
    }

    #[track_caller]
    pub fn compare(&self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        assert_eq!(left.ty(), right.ty());
        Value(ffi!(LLVMBuildICmp(self.0, predicate, left.0, right.0, UNNAMED)))
    }

    /// Compares as `model`, an `icmp` or `fcmp`, does.
    pub fn compare_like(&self, model: Value, left: Value, right: Value) -> Value {
        if model.opcode() == Some(Opcode::ICmp) {
            return self.compare(model.int_predicate(), left, right);
        }
        Value(ffi!(LLVMBuildFCmp(self.0, LLVMGetFCmpPredicate(model.of(LLVMIsAFCmpInst)), left.0, right.0, UNNAMED)))
    }

    #[track_caller]
    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        assert_eq!(then.ty(), otherwise.ty());
        Value(ffi!(LLVMBuildSelect(self.0, condition.0, then.0, otherwise.0, UNNAMED)))
    }

    /// Does nothing if the value already has the type.
    pub fn cast(&self, opcode: Opcode, value: Value, to: Type) -> Value {
        Value(ffi!(LLVMBuildCast(self.0, opcode.raw(), value.0, to.0, UNNAMED)))
    }

    /// Extends or truncates an integer.
    pub fn resize(&self, value: Value, to: Type, signed: bool) -> Value {
        Value(ffi!(LLVMBuildIntCast2(self.0, value.0, to.0, signed.into(), UNNAMED)))
    }

    pub fn alloca(&self, ty: Type) -> Value {
        Value(ffi!(LLVMBuildAlloca(self.0, ty.0, UNNAMED)))
    }

    /// A load with the type's own alignment, until `set_alignment` says otherwise.
    pub fn load(&self, ty: Type, address: Value) -> Value {
        Value(ffi!(LLVMBuildLoad2(self.0, ty.0, address.0, UNNAMED)))
    }

    /// A store with the type's own alignment, until `set_alignment` says otherwise.
    pub fn store(&self, value: Value, address: Value) -> Value {
        Value(ffi!(LLVMBuildStore(self.0, value.0, address.0)))
    }

    pub fn load_aligned(&self, ty: Type, address: Value, alignment: u32) -> Value {
        let load = self.load(ty, address);
        load.set_alignment(alignment);
        load
    }

    pub fn store_aligned(&self, value: Value, address: Value, alignment: u32) -> Value {
        let store = self.store(value, address);
        store.set_alignment(alignment);
        store
    }

    /// A sequentially consistent `atomicrmw`.
    pub fn atomic_update(&self, op: AtomicOp, address: Value, operand: Value) -> Value {
        let order = llvm_sys::LLVMAtomicOrdering::LLVMAtomicOrderingSequentiallyConsistent;
        Value(ffi!(LLVMBuildAtomicRMW(self.0, op, address.0, operand.0, order, 0)))
    }

    /// Keeps the optimizer from moving or merging accesses across it, and is no instruction at run time.
    pub fn compiler_fence(&self) {
        ffi!(LLVMBuildFence(self.0, llvm_sys::LLVMAtomicOrdering::LLVMAtomicOrderingAcquireRelease, 1, UNNAMED));
    }

    /// Acquires and releases for all threads.
    pub fn fence(&self) {
        ffi!(LLVMBuildFence(self.0, llvm_sys::LLVMAtomicOrdering::LLVMAtomicOrderingAcquireRelease, 0, UNNAMED));
    }

    pub fn gep(&self, ty: Type, base: Value, indices: &[Value]) -> Value {
        Value(ffi!(LLVMBuildGEP2(self.0, ty.0, base.0, indices.as_ptr() as _, indices.len() as _, UNNAMED)))
    }

    /// `base` plus a number of bytes.
    pub fn offset(&self, base: Value, bytes: Value) -> Value {
        if bytes.as_int() == Some(0) { base } else { self.gep(Type::int(8), base, &[bytes]) }
    }

    /// Calls `function` with its own calling convention.
    pub fn call(&self, function: Value, arguments: &[Value]) -> Value {
        let (ty, count) = (function.content_type(), arguments.len() as _);
        let call = Value(ffi!(LLVMBuildCall2(self.0, ty.0, function.0, arguments.as_ptr() as _, count, UNNAMED)));
        call.set_calling_convention(function.calling_convention());
        call
    }

    /// Calls the C function of type `ty` that `pointer` points to.
    pub fn call_through(&self, ty: Type, pointer: Value, arguments: &[Value]) -> Value {
        Value(ffi!(LLVMBuildCall2(self.0, ty.0, pointer.0, arguments.as_ptr() as _, arguments.len() as _, UNNAMED)))
    }

    /// Calls the intrinsic `name` (without `llvm.`), in the overload that `types` select.
    pub fn intrinsic(&self, name: &str, types: &[Type], arguments: &[Value]) -> Value {
        let name = format!("llvm.{name}");
        let id = ffi!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert!(id != 0, "LLVM has no intrinsic {name}");
        let module = ffi!(LLVMGetGlobalParent(self.block().function().0));
        self.call(Value(ffi!(LLVMGetIntrinsicDeclaration(module, id, types.as_ptr() as _, types.len()))), arguments)
    }

    pub fn extract_element(&self, vector: Value, index: Value) -> Value {
        Value(ffi!(LLVMBuildExtractElement(self.0, vector.0, index.0, UNNAMED)))
    }

    pub fn insert_element(&self, vector: Value, element: Value, index: Value) -> Value {
        Value(ffi!(LLVMBuildInsertElement(self.0, vector.0, element.0, index.0, UNNAMED)))
    }

    /// Picks components from the two vectors laid end to end. `None` gives poison.
    pub fn shuffle(&self, left: Value, right: Value, picks: impl IntoIterator<Item = Option<u32>>) -> Value {
        let index = |pick: Option<u32>| pick.map_or(Type::int(32).poison(), |pick| Value::i32(pick as i32));
        let picks = Value::vector(&picks.into_iter().map(index).collect::<Vec<_>>());
        Value(ffi!(LLVMBuildShuffleVector(self.0, left.0, right.0, picks.0, UNNAMED)))
    }

    pub fn splat(&self, scalar: Value, count: u32) -> Value {
        let blank = scalar.ty().vector(count).poison();
        self.shuffle(self.insert_element(blank, scalar, Value::i32(0)), blank, (0..count).map(|_| Some(0)))
    }

    pub fn extract_value(&self, aggregate: Value, index: u32) -> Value {
        Value(ffi!(LLVMBuildExtractValue(self.0, aggregate.0, index, UNNAMED)))
    }

    pub fn insert_value(&self, aggregate: Value, member: Value, index: u32) -> Value {
        Value(ffi!(LLVMBuildInsertValue(self.0, aggregate.0, member.0, index, UNNAMED)))
    }
}
