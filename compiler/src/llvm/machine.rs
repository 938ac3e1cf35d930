//! Code generators.

use std::ptr::null_mut;
use std::sync::Once;

use llvm_sys::core::LLVMSetTarget;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;

use super::context::check;
use super::{Module, c_string, ffi, owned_bytes, owned_text};

pub struct Machine(pub(super) LLVMTargetMachineRef);

#[derive(Clone, Copy)]
pub enum Output {
    Object,
    Assembly,
}

impl Drop for Machine {
    fn drop(&mut self) {
        ffi!(LLVMDisposeTargetMachine(self.0));
    }
}

fn register_targets() {
    let steps: [unsafe extern "C" fn(); 10] = [
        LLVMInitializeX86TargetInfo,
        LLVMInitializeX86Target,
        LLVMInitializeX86TargetMC,
        LLVMInitializeX86AsmPrinter,
        LLVMInitializeX86AsmParser,
        LLVMInitializeAMDGPUTargetInfo,
        LLVMInitializeAMDGPUTarget,
        LLVMInitializeAMDGPUTargetMC,
        LLVMInitializeAMDGPUAsmPrinter,
        LLVMInitializeAMDGPUAsmParser,
    ];
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| steps.into_iter().for_each(|step| ffi!(step())));
}

impl Machine {
    /// An optimizing generator of position-independent code.
    pub fn new(triple: &str, cpu: &str, features: &str) -> Result<Machine, String> {
        register_targets();
        let [triple, cpu, features] = [triple, cpu, features].map(c_string);
        let (mut target, mut message) = (null_mut(), null_mut());
        if ffi!(LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message)) != 0 {
            return Err(owned_text(message));
        }
        Ok(Machine(ffi!(LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            cpu.as_ptr(),
            features.as_ptr(),
            LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
            LLVMRelocMode::LLVMRelocPIC,
            LLVMCodeModel::LLVMCodeModelDefault,
        ))))
    }

    /// Gives `module` this machine's triple and data layout.
    pub fn adopt(&self, module: &Module) {
        let triple = c_string(&owned_text(ffi!(LLVMGetTargetMachineTriple(self.0))));
        let layout = ffi!(LLVMCreateTargetDataLayout(self.0));
        ffi!(LLVMSetTarget(module.0, triple.as_ptr()));
        ffi!(LLVMSetModuleDataLayout(module.0, layout));
        ffi!(LLVMDisposeTargetData(layout));
    }

    /// Takes the module, because code generation leaves it unfit for anything else.
    pub fn emit(&self, module: Module, output: Output) -> Result<Vec<u8>, String> {
        let kind = match output {
            Output::Object => LLVMCodeGenFileType::LLVMObjectFile,
            Output::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
        };
        let (mut buffer, mut message) = (null_mut(), null_mut());
        if ffi!(LLVMTargetMachineEmitToMemoryBuffer(self.0, module.0, kind, &mut message, &mut buffer)) != 0 {
            return Err(owned_text(message));
        }
        let bytes = owned_bytes(buffer);
        check(false).map(|()| bytes)
    }
}
