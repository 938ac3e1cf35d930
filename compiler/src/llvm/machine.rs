//! Code generators.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::{Mutex, Once, PoisonError};

use llvm_sys::core::LLVMSetTarget;
use llvm_sys::support::LLVMParseCommandLineOptions;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;

use super::context::check;
use super::{Module, c_string, ffi, owned_bytes, owned_text};

#[derive(Clone, Copy)]
pub struct Machine {
    pub(super) raw: LLVMTargetMachineRef,
    /// Whether its code is for the architecture that the compiler runs on.
    pub is_native: bool,
    pub motion: Motion,
}

/// Whether the code generator moves instructions down into the blocks that use them, up out of loops, and within a
/// block once more after they have their registers.
#[derive(Clone, Copy)]
pub struct Motion {
    pub sinks: bool,
    pub hoists: bool,
    pub reschedules: bool,
    /// On the GPU, whether it computes addresses from each other.
    pub shares_addresses: bool,
}

// SAFETY: a machine belongs to no context, and the process runs one job at a time.
unsafe impl Send for Machine {}

/// A machine works out its chip's tables at first use, which is a tenth of the time that a small kernel takes.
static MACHINES: Mutex<BTreeMap<[CString; 3], Machine>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy)]
pub enum Output {
    Object,
    Assembly,
}

/// The back ends that are not linked in have empty stand-ins for these functions, in the shim's `unused.cpp`.
fn register_targets() {
    let steps: [unsafe extern "C" fn(); 15] = [
        LLVMInitializeX86TargetInfo,
        LLVMInitializeX86Target,
        LLVMInitializeX86TargetMC,
        LLVMInitializeX86AsmPrinter,
        LLVMInitializeX86AsmParser,
        LLVMInitializeAArch64TargetInfo,
        LLVMInitializeAArch64Target,
        LLVMInitializeAArch64TargetMC,
        LLVMInitializeAArch64AsmPrinter,
        LLVMInitializeAArch64AsmParser,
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
    /// An optimizing generator of position-independent code. It lasts as long as the process.
    pub fn get(triple: &str, cpu: &str, features: &str) -> Result<Machine, String> {
        match MACHINES.lock().unwrap_or_else(PoisonError::into_inner).entry([triple, cpu, features].map(c_string)) {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(slot) => Machine::new(slot.key()).map(|machine| *slot.insert(machine)),
        }
    }

    fn new([triple, cpu, features]: &[CString; 3]) -> Result<Machine, String> {
        register_targets();
        let (mut target, mut message) = (null_mut(), null_mut());
        if ffi!(LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message)) != 0 {
            return Err(owned_text(message));
        }
        let raw = ffi!(LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            cpu.as_ptr(),
            features.as_ptr(),
            LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
            LLVMRelocMode::LLVMRelocPIC,
            LLVMCodeModel::LLVMCodeModelDefault,
        ));
        let is_native = triple.as_bytes().starts_with(std::env::consts::ARCH.as_bytes());
        let motion = Motion { sinks: true, hoists: true, reschedules: true, shares_addresses: true };
        Ok(Machine { raw, is_native, motion })
    }

    pub fn host_processor() -> String {
        owned_text(ffi!(LLVMGetHostCPUName()))
    }

    /// Gives `module` this machine's triple and data layout.
    pub fn adopt(&self, module: &Module) {
        let triple = c_string(&owned_text(ffi!(LLVMGetTargetMachineTriple(self.raw))));
        let layout = ffi!(LLVMCreateTargetDataLayout(self.raw));
        ffi!(LLVMSetTarget(module.0, triple.as_ptr()));
        ffi!(LLVMSetModuleDataLayout(module.0, layout));
        ffi!(LLVMDisposeTargetData(layout));
    }

    /// Takes the module, because code generation leaves it unfit for anything else.
    pub fn emit(&self, module: Module, output: Output) -> Result<Vec<u8>, String> {
        // LLVM has these switches only for the whole process, so each use sets them all.
        let Motion { sinks, hoists, reschedules, shares_addresses } = self.motion;
        let switches = [
            ("disable-machine-sink", !sinks),
            ("disable-machine-licm", !hoists),
            ("disable-post-ra", !reschedules),
            ("amdgpu-scalar-ir-passes", shares_addresses),
        ];
        for (name, value) in switches {
            let switch = c_string(&format!("-{name}={value}"));
            ffi!(LLVMParseCommandLineOptions(2, [c"".as_ptr(), switch.as_ptr()].as_ptr(), c"".as_ptr()));
        }
        let bytes = owned_bytes(ffi!(amdocl_shim::emit(self.raw, module.0, matches!(output, Output::Assembly))));
        check(false).map(|()| bytes)
    }
}
