//! Reading instructions.

use llvm_sys::core::*;
use llvm_sys::{LLVMAtomicOrdering, LLVMOpcode};
pub use llvm_sys::{LLVMAtomicRMWBinOp as AtomicOp, LLVMIntPredicate as IntPredicate};

use super::{Block, Type, Value, ffi};

macro_rules! opcodes {
    ($($name:ident = $raw:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Opcode {
            $($name,)*
            /// Exceptions, indirect branches and the like, which no kernel language has.
            Other,
        }

        impl Opcode {
            fn from_raw(raw: LLVMOpcode) -> Opcode {
                match raw {
                    $(LLVMOpcode::$raw => Opcode::$name,)*
                    _ => Opcode::Other,
                }
            }

            pub(super) fn raw(self) -> LLVMOpcode {
                match self {
                    $(Opcode::$name => LLVMOpcode::$raw,)*
                    Opcode::Other => panic!("not an opcode"),
                }
            }
        }
    };
}

opcodes! {
    Ret = LLVMRet, Br = LLVMBr, Switch = LLVMSwitch, Unreachable = LLVMUnreachable,
    Add = LLVMAdd, Sub = LLVMSub, Mul = LLVMMul, UDiv = LLVMUDiv, SDiv = LLVMSDiv, URem = LLVMURem, SRem = LLVMSRem,
    Shl = LLVMShl, LShr = LLVMLShr, AShr = LLVMAShr, And = LLVMAnd, Or = LLVMOr, Xor = LLVMXor,
    FAdd = LLVMFAdd, FSub = LLVMFSub, FMul = LLVMFMul, FDiv = LLVMFDiv, FRem = LLVMFRem, FNeg = LLVMFNeg,
    Trunc = LLVMTrunc, ZExt = LLVMZExt, SExt = LLVMSExt, FPToUI = LLVMFPToUI, FPToSI = LLVMFPToSI,
    UIToFP = LLVMUIToFP, SIToFP = LLVMSIToFP, FPTrunc = LLVMFPTrunc, FPExt = LLVMFPExt,
    PtrToInt = LLVMPtrToInt, IntToPtr = LLVMIntToPtr, BitCast = LLVMBitCast, AddrSpaceCast = LLVMAddrSpaceCast,
    Alloca = LLVMAlloca, Load = LLVMLoad, Store = LLVMStore, Gep = LLVMGetElementPtr,
    Fence = LLVMFence, CmpXchg = LLVMAtomicCmpXchg, AtomicRmw = LLVMAtomicRMW,
    ICmp = LLVMICmp, FCmp = LLVMFCmp, Phi = LLVMPHI, Call = LLVMCall, Select = LLVMSelect, Freeze = LLVMFreeze,
    ExtractElement = LLVMExtractElement, InsertElement = LLVMInsertElement, ShuffleVector = LLVMShuffleVector,
    ExtractValue = LLVMExtractValue, InsertValue = LLVMInsertValue,
}

impl Opcode {
    pub fn is_division(self) -> bool {
        matches!(self, Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem)
    }
}

impl Value {
    pub fn is_instruction(self) -> bool {
        self.is(LLVMIsAInstruction)
    }

    /// `None` unless this is an instruction.
    pub fn opcode(self) -> Option<Opcode> {
        self.is_instruction().then(|| Opcode::from_raw(ffi!(LLVMGetInstructionOpcode(self.0))))
    }

    /// What an instruction or a constant expression does.
    pub fn operation(self) -> Option<Opcode> {
        self.opcode().or_else(|| self.is_constant_expression().then(|| self.constant_opcode()))
    }

    pub fn constant_opcode(self) -> Opcode {
        Opcode::from_raw(ffi!(LLVMGetConstOpcode(self.of(LLVMIsAConstantExpr))))
    }

    pub fn is_binary_operator(self) -> bool {
        self.is(LLVMIsABinaryOperator)
    }

    pub fn is_cast(self) -> bool {
        self.is(LLVMIsACastInst)
    }

    pub fn is_terminator(self) -> bool {
        self.is(LLVMIsATerminatorInst)
    }

    pub fn block(self) -> Block {
        Block(ffi!(LLVMGetInstructionParent(self.of(LLVMIsAInstruction))))
    }

    pub fn next_instruction(self) -> Option<Value> {
        Value::maybe(ffi!(LLVMGetNextInstruction(self.of(LLVMIsAInstruction))))
    }

    /// The function that this calls, if it is a direct call.
    pub fn callee(self) -> Option<Value> {
        let callee = self.is(LLVMIsACallInst).then(|| Value(ffi!(LLVMGetCalledValue(self.0))));
        callee.filter(|callee| callee.is_function())
    }

    /// A call's arguments, which are its first operands.
    pub fn arguments(self) -> Vec<Value> {
        self.operands().take(ffi!(LLVMGetNumArgOperands(self.of(LLVMIsACallInst))) as usize).collect()
    }

    /// The name of the intrinsic that this calls, without `llvm.` and the types: `fshl`, `sadd.sat`.
    pub fn intrinsic(self) -> Option<String> {
        let id = Some(ffi!(LLVMGetIntrinsicID(self.callee()?.0))).filter(|&id| id != 0)?;
        let mut length = 0;
        // Release builds of LLVM give the base name even of an overloaded intrinsic.
        let name = super::borrowed_text(ffi!(LLVMIntrinsicGetName(id, &mut length)), length);
        name.strip_prefix("llvm.").map(str::to_owned)
    }

    /// The condition of a conditional branch.
    pub fn condition(self) -> Option<Value> {
        let conditional = self.is(LLVMIsABranchInst) && ffi!(LLVMIsConditional(self.0)) != 0;
        conditional.then(|| Value(ffi!(LLVMGetCondition(self.0))))
    }

    pub fn incoming(self) -> impl Iterator<Item = (Value, Block)> {
        (0..ffi!(LLVMCountIncoming(self.of(LLVMIsAPHINode)))).map(move |index| {
            (Value(ffi!(LLVMGetIncomingValue(self.0, index))), Block(ffi!(LLVMGetIncomingBlock(self.0, index))))
        })
    }

    pub fn add_incoming(self, mut value: Value, mut from: Block) {
        ffi!(LLVMAddIncoming(self.of(LLVMIsAPHINode), &mut value.0, &mut from.0, 1));
    }

    pub fn allocated_type(self) -> Type {
        Type(ffi!(LLVMGetAllocatedType(self.of(LLVMIsAAllocaInst))))
    }

    /// The type that a `getelementptr`, instruction or constant, steps over with its first index.
    pub fn gep_type(self) -> Type {
        assert_eq!(self.operation(), Some(Opcode::Gep));
        Type(ffi!(LLVMGetGEPSourceElementType(self.0)))
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn member_path(self) -> Vec<u32> {
        assert!(matches!(self.opcode(), Some(Opcode::ExtractValue | Opcode::InsertValue)));
        ffi!(std::slice::from_raw_parts(LLVMGetIndices(self.0), LLVMGetNumIndices(self.0) as usize)).to_vec()
    }

    /// For each component of a `shufflevector`, where it comes from.
    pub fn shuffle_mask(self) -> Vec<Option<u32>> {
        let count = ffi!(LLVMGetNumMaskElements(self.of(LLVMIsAShuffleVectorInst)));
        (0..count).map(|index| u32::try_from(ffi!(LLVMGetMaskValue(self.0, index))).ok()).collect()
    }

    pub fn int_predicate(self) -> IntPredicate {
        ffi!(LLVMGetICmpPredicate(self.of(LLVMIsAICmpInst)))
    }

    pub fn atomic_op(self) -> AtomicOp {
        ffi!(LLVMGetAtomicRMWBinOp(self.of(LLVMIsAAtomicRMWInst)))
    }

    /// Whether this is a read-modify-write that the whole system must see as one.
    pub fn is_system_update(self) -> bool {
        let scope = |name: &str| ffi!(LLVMGetSyncScopeID(super::context::current(), name.as_ptr().cast(), name.len()));
        self.opcode() == Some(Opcode::AtomicRmw)
            && ["", "one-as"].map(scope).contains(&ffi!(LLVMGetAtomicSyncScopeID(self.0)))
    }

    pub fn is_atomic(self) -> bool {
        match self.opcode() {
            Some(Opcode::AtomicRmw | Opcode::CmpXchg) => true,
            Some(Opcode::Load | Opcode::Store) => {
                ffi!(LLVMGetOrdering(self.0)) != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
            }
            _ => false,
        }
    }

    /// Whether a fence only holds back the optimizer, and orders nothing for other threads.
    pub fn is_single_thread(self) -> bool {
        ffi!(LLVMIsAtomicSingleThread(self.0)) != 0
    }

    pub fn is_volatile(self) -> bool {
        matches!(self.opcode(), Some(Opcode::Load | Opcode::Store)) && ffi!(LLVMGetVolatile(self.0)) != 0
    }

    pub fn is_in_bounds_gep(self) -> bool {
        self.opcode() == Some(Opcode::Gep) && ffi!(LLVMIsInBounds(self.0)) != 0
    }

    /// An `or` whose operands have no bit in common, and so an addition.
    pub fn is_disjoint_or(self) -> bool {
        self.opcode() == Some(Opcode::Or) && ffi!(LLVMGetIsDisjoint(self.0)) != 0
    }

    pub fn is_addition(self) -> bool {
        self.opcode() == Some(Opcode::Add) || self.is_disjoint_or()
    }

    /// Whether an instruction carries the `afn` flag.
    pub fn is_approximate(self) -> bool {
        self.has_fast_math(llvm_sys::LLVMFastMathApproxFunc)
    }

    /// Whether an instruction carries the `contract` flag, and so may be fused with another that does.
    pub fn may_be_fused(self) -> bool {
        self.has_fast_math(llvm_sys::LLVMFastMathAllowContract)
    }

    fn has_fast_math(self, flag: llvm_sys::LLVMFastMathFlags) -> bool {
        ffi!(LLVMCanValueUseFastMathFlags(self.of(LLVMIsAInstruction))) != 0
            && ffi!(LLVMGetFastMathFlags(self.0)) & flag != 0
    }

    /// Takes away an instruction's licence to round differently.
    pub fn clear_fast_math(self) {
        if ffi!(LLVMCanValueUseFastMathFlags(self.of(LLVMIsAInstruction))) != 0 {
            ffi!(amdocl_shim::remove_fast_math(self.0, llvm_sys::LLVMFastMathAll));
        }
    }

    /// Removes all metadata but the source location.
    pub fn clear_metadata(self) {
        let mut count = 0;
        let entries = ffi!(LLVMInstructionGetAllMetadataOtherThanDebugLoc(self.of(LLVMIsAInstruction), &mut count));
        // Despite its name, that call lists the location too.
        let kinds = (0..count as u32).map(|index| ffi!(LLVMValueMetadataEntriesGetKind(entries, index)));
        for kind in kinds.filter(|&kind| kind != super::lines::DEBUG_KIND) {
            ffi!(LLVMSetMetadata(self.0, kind, std::ptr::null_mut()));
        }
        ffi!(LLVMDisposeValueMetadataEntries(entries));
    }
}
