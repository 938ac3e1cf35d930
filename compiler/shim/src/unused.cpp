// Empty stand-ins for parts of LLVM that lld and clang refer to and the compiler never uses. With these defined, the
// linker leaves the real ones in their archives, which halves the executable and the time that it takes to start.

#include <llvm/Plugins/PassPlugin.h>

// lld registers every target. Renaming those that are used keeps them from getting a stand-in.
#if defined(__x86_64__) || defined(ALL_HOSTS)
#define X86 UsedX86
#endif
#if defined(__aarch64__) || defined(ALL_HOSTS)
#define AArch64 UsedAArch64
#endif
#define AMDGPU UsedAMDGPU
#define EMPTY(target, part) extern "C" void LLVMInitialize##target##part() {}
#define STAND_IN(target, part) EMPTY(target, part)

#define LLVM_TARGET(name) STAND_IN(name, TargetInfo) STAND_IN(name, Target) STAND_IN(name, TargetMC)
#include <llvm/Config/Targets.def>
#define LLVM_ASM_PRINTER(name) STAND_IN(name, AsmPrinter)
#include <llvm/Config/AsmPrinters.def>
#define LLVM_ASM_PARSER(name) STAND_IN(name, AsmParser)
#include <llvm/Config/AsmParsers.def>

llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "none", "", [](llvm::PassBuilder &) {}};
}
