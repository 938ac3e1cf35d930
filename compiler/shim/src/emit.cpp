// Code generation, as the C interface does it but for one more pass, and two accessors that it lacks.
// lib.rs documents the functions.

#include <llvm-c/Core.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Pass.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Target/TargetMachine.h>

using namespace llvm;

namespace {

// LLVM 22's structurizer hoists a free instruction that an `else` block passes to a phi, and under nested branches lets
// its value reach the wrong lanes (llvm-project 183792). It leaves a block alone if an empty one lies before the phi.
// Such blocks have to be made this late, because earlier passes remove them.
struct GapsBeforePhis : FunctionPass {
  static inline char id;
  GapsBeforePhis() : FunctionPass(id) {}

  static bool feedsPhi(BasicBlock &block) {
    auto isFed = [&](PHINode &phi) {
      auto *value = dyn_cast<Instruction>(phi.getIncomingValueForBlock(&block));
      return value && value->getParent() == &block && !isa<PHINode>(value);
    };
    return block.getSingleSuccessor() && any_of(block.getSingleSuccessor()->phis(), isFed);
  }

  bool runOnFunction(Function &function) override {
    auto feeding = to_vector(make_pointer_range(make_filter_range(function, feedsPhi)));
    for (BasicBlock *block : feeding)
      block->splitBasicBlock(block->getTerminator());
    return !feeding.empty();
  }
};

struct Pipeline : legacy::PassManager {
  bool hasStructurizer = false;

  void add(Pass *pass) override {
    if (pass->getPassName() == "Structurize control flow") {
      PassManager::add(new GapsBeforePhis);
      hasStructurizer = true;
    }
    PassManager::add(pass);
  }
};

} // namespace

extern "C" MemoryBuffer *amdocl_emit(TargetMachine *machine, Module *module, bool assembly) {
  SmallString<0> code;
  raw_svector_ostream stream(code);
  Pipeline pipeline;
  auto kind = assembly ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile;
  module->setDataLayout(machine->createDataLayout());
  if (machine->addPassesToEmitFile(pipeline, stream, nullptr, kind))
    report_fatal_error("the target has no code generator", /*gen_crash_diag=*/false);
  if (machine->getTargetTriple().isAMDGCN() && !pipeline.hasStructurizer)
    report_fatal_error("this LLVM's structurizer has another name, so its fault cannot be worked round", false);
  pipeline.run(*module);
  return MemoryBuffer::getMemBufferCopy(code).release();
}

extern "C" void amdocl_remove_fast_math(Instruction *instruction, LLVMFastMathFlags removed) {
  LLVMFastMathFlags kept = LLVMGetFastMathFlags(wrap(instruction)) & ~removed;
  instruction->copyFastMathFlags(FastMathFlags());
  LLVMSetFastMathFlags(wrap(instruction), kept);
}

extern "C" uint64_t amdocl_frame_bytes(const DiagnosticInfo *diagnostic) {
  auto *frame = dyn_cast<DiagnosticInfoStackSize>(diagnostic);
  return frame ? frame->getStackSize() : 0;
}
