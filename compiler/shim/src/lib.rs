//! What has no C interface: clang, lld, and a change to the code generator's passes.
//!
//! This is a crate of its own so that the C++ is compiled only when it changes.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, c_char, c_void};
use std::fs::Metadata;
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use llvm_sys::LLVMFastMathFlags;
use llvm_sys::prelude::{LLVMContextRef, LLVMDiagnosticInfoRef, LLVMMemoryBufferRef, LLVMModuleRef, LLVMValueRef};
use llvm_sys::target_machine::LLVMTargetMachineRef;

/// The header that declares OpenCL C's types and constants. Built in, so that no clang need be installed.
pub const OPENCL_BASE_HEADER: &[u8] = include_bytes!(concat!(env!("CLANG_HEADERS"), "/opencl-c-base.h"));

/// What a run said and touched.
#[derive(Default)]
pub struct Report {
    pub log: String,
    /// Each path that was looked up on the disk.
    pub look_ups: BTreeMap<PathBuf, LookUp>,
    /// The source asked for the date or time.
    pub read_clock: bool,
}

pub struct LookUp {
    /// What the path led to when clang first asked.
    pub found: Option<Metadata>,
    /// The hash of the content, if it was read.
    pub hash: Option<[u8; 32]>,
}

impl Report {
    fn look_up(&mut self, path: Bytes<'_>) -> &mut LookUp {
        let entry = self.look_ups.entry(OsStr::from_bytes(path.get()).into());
        entry.or_insert_with_key(|path| LookUp { found: path.metadata().ok(), hash: None })
    }
}

pub struct Limits {
    pub file_bytes: u64,
    /// Tokens handled, where expanding a macro counts as four. Going over it is an LLVM fatal error.
    pub tokens: u64,
}

/// Runs `clang -cc1`, with `files` (name and content) laid over the real file system. Of two files with one name the
/// first counts. Gives a module that the caller owns, or null.
///
/// # Safety
/// `context` is alive, and no other thread is using it.
pub unsafe fn clang(
    context: LLVMContextRef,
    arguments: &[CString],
    files: &[(&[u8], &[u8])],
    limits: &Limits,
) -> (LLVMModuleRef, Report) {
    let arguments = pointers(arguments);
    let files: Vec<_> = files.iter().map(|&(name, content)| [Bytes::new(name), Bytes::new(content)]).collect();
    let mut report = Report::default();
    // SAFETY: both arrays, and what they point at, outlive the call.
    let module = unsafe {
        amdocl_clang(
            context,
            arguments.as_ptr(),
            arguments.len(),
            files.as_ptr(),
            files.len(),
            limits.file_bytes,
            limits.tokens,
            (&raw mut report).cast(),
        )
    };
    (module, report)
}

/// Runs the ELF linker. The first argument is the program's name, and the error is the linker's log.
pub fn lld(arguments: &[CString]) -> Result<(), String> {
    static NOT_REENTRANT: Mutex<()> = Mutex::new(());
    let _alone = NOT_REENTRANT.lock().unwrap_or_else(PoisonError::into_inner);
    let arguments = pointers(arguments);
    let mut report = Report::default();
    // SAFETY: the array, and what it points at, outlive the call.
    let linked = unsafe { amdocl_lld(arguments.as_ptr(), arguments.len(), (&raw mut report).cast()) };
    if linked { Ok(()) } else { Err(report.log) }
}

fn pointers(arguments: &[CString]) -> Vec<*const c_char> {
    arguments.iter().map(|argument| argument.as_ptr()).collect()
}

#[repr(C)]
struct Bytes<'a> {
    data: *const u8,
    size: usize,
    owner: PhantomData<&'a [u8]>,
}

impl<'a> Bytes<'a> {
    fn new(bytes: &'a [u8]) -> Bytes<'a> {
        Bytes { data: bytes.as_ptr(), size: bytes.len(), owner: PhantomData }
    }

    fn get(&self) -> &'a [u8] {
        // SAFETY: both sides make these only from live strings, whose address is never null.
        unsafe { std::slice::from_raw_parts(self.data, self.size) }
    }
}

unsafe extern "C" {
    fn amdocl_clang(
        context: LLVMContextRef,
        arguments: *const *const c_char,
        argument_count: usize,
        files: *const [Bytes<'_>; 2],
        file_count: usize,
        largest_file: u64,
        most_tokens: u64,
        report: *mut c_void,
    ) -> LLVMModuleRef;
    /// Gives an object file or assembly, in a buffer that the caller owns. Errors go to the module's context.
    #[link_name = "amdocl_emit"]
    pub fn emit(machine: LLVMTargetMachineRef, module: LLVMModuleRef, assembly: bool) -> LLVMMemoryBufferRef;
    /// Takes `flags` from an instruction that can have them. `LLVMSetFastMathFlags` can only add flags.
    #[link_name = "amdocl_remove_fast_math"]
    pub fn remove_fast_math(instruction: LLVMValueRef, flags: LLVMFastMathFlags);
    /// The size that a warning about a stack frame reports, and 0 for any other diagnostic.
    #[link_name = "amdocl_frame_bytes"]
    pub fn frame_bytes(diagnostic: LLVMDiagnosticInfoRef) -> u64;
    fn amdocl_lld(arguments: *const *const c_char, argument_count: usize, report: *mut c_void) -> bool;
}

#[unsafe(no_mangle)]
extern "C" fn amdocl_report_log(report: &mut Report, text: Bytes<'_>) {
    report.log += &String::from_utf8_lossy(text.get());
}

#[unsafe(no_mangle)]
extern "C" fn amdocl_report_look_up(report: &mut Report, path: Bytes<'_>) {
    report.look_up(path);
}

#[unsafe(no_mangle)]
extern "C" fn amdocl_report_content(report: &mut Report, path: Bytes<'_>, content: Bytes<'_>) {
    report.look_up(path).hash = Some(blake3::hash(content.get()).into());
}

#[unsafe(no_mangle)]
extern "C" fn amdocl_report_clock(report: &mut Report) {
    report.read_clock = true;
}
