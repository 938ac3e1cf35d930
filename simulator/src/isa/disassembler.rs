//! LLVM's disassembler, loaded when the first kernel runs.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::LazyLock;

use libloading::Library;

use super::Isa;
use super::family::Generation;

/// The host program may hold another LLVM. This one is found by its full version, stays out of the global scope,
/// and is only called through its own handle.
const LIBRARY: &str = "libLLVM.so.22.1";
/// A self-contained tree has the disassembler alone. `packaging/finish.py` lists the functions that it exports.
const CARRIED: &str = "$ORIGIN/amdocl/disassembler.so";

type Text = *const c_char;
type Opaque = *mut c_void;

struct Llvm {
    create: unsafe extern "C" fn(Text, Text, Text, Opaque, c_int, Opaque, Opaque) -> Opaque,
    disassemble: unsafe extern "C" fn(Opaque, *const u8, u64, u64, *mut c_char, usize) -> usize,
    dispose: unsafe extern "C" fn(Opaque),
    _library: Library,
}

static LLVM: LazyLock<Result<Llvm, libloading::Error>> = LazyLock::new(|| {
    // SAFETY: the types are those of llvm-c/Disassembler.h and llvm-c/Target.h, and the library is never unloaded.
    unsafe {
        let library = Library::new(CARRIED)
            .or_else(|_| Library::new(LIBRARY))
            .or_else(|_| Library::new(format!("{}/{LIBRARY}", env!("LLVM_LIBRARIES"))))?;
        for part in ["TargetInfo", "TargetMC", "Disassembler"] {
            library.get::<unsafe extern "C" fn()>(format!("LLVMInitializeAMDGPU{part}").as_str())?();
        }
        Ok(Llvm {
            create: *library.get("LLVMCreateDisasmCPUFeatures")?,
            disassemble: *library.get("LLVMDisasmInstruction")?,
            dispose: *library.get("LLVMDisasmDispose")?,
            _library: library,
        })
    }
});

pub struct Disassembler {
    llvm: &'static Llvm,
    context: NonNull<c_void>,
}

// SAFETY: a disassembler's context is tied to no thread, and every use takes `&mut self`.
unsafe impl Send for Disassembler {}

impl Disassembler {
    pub fn new(isa: Isa, wave64: bool) -> Result<Self, String> {
        let llvm = LLVM.as_ref().map_err(|error| format!("it needs LLVM 22's {LIBRARY}: {error}"))?;
        let halves = if isa.family.generation >= Generation::Gfx11 { "+real-true16," } else { "" };
        let features = format!("{halves}+wavefrontsize{}", if wave64 { 64 } else { 32 });
        let [chip, features] = [isa.chip, &features].map(|text| CString::new(text).expect("neither has a NUL"));
        let (triple, none) = (c"amdgcn-amd-amdhsa", ptr::null_mut());
        // SAFETY: the strings end in NUL, and the callbacks are optional.
        let context = unsafe { (llvm.create)(triple.as_ptr(), chip.as_ptr(), features.as_ptr(), none, 0, none, none) };
        let context = NonNull::new(context).ok_or_else(|| format!("{LIBRARY} cannot disassemble {}", isa.chip))?;
        Ok(Self { llvm, context })
    }

    /// The text and size of the instruction that `bytes` start with, if they start with one.
    pub fn disassemble(&mut self, bytes: &[u8]) -> Option<(String, usize)> {
        let mut text = [0u8; 256];
        let (context, length) = (self.context.as_ptr(), bytes.len() as u64);
        // SAFETY: both buffers go with their lengths, and LLVM only reads the first.
        let size = unsafe {
            (self.llvm.disassemble)(context, bytes.as_ptr(), length, 0, text.as_mut_ptr().cast(), text.len())
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?;
        (size != 0).then(|| (text.trim().to_owned(), size))
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        // SAFETY: the context came from `create` and is not used again.
        unsafe { (self.llvm.dispose)(self.context.as_ptr()) }
    }
}
