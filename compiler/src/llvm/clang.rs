//! Gets a module from clang, and lets the compiler handle LLVM's fatal errors.

use std::ffi::{CStr, CString, c_char};
use std::sync::OnceLock;

use amdocl_shim::{Limits, Report};

use super::context::current;
use super::{Module, ffi};

impl Module {
    /// See [`amdocl_shim::clang`].
    pub fn from_clang(arguments: &[CString], files: &[(&[u8], &[u8])], limits: &Limits) -> (Option<Module>, Report) {
        let (module, report) = ffi!(amdocl_shim::clang(current(), arguments, files, limits));
        ((!module.is_null()).then(|| Module(module)), report)
    }
}

/// Sends LLVM's fatal errors to `stop`.
pub fn route_fatal_errors(stop: fn(&str) -> !) {
    static STOP: OnceLock<fn(&str) -> !> = OnceLock::new();
    extern "C" fn handle(reason: *const c_char) {
        STOP.wait()(&ffi!(CStr::from_ptr(reason)).to_string_lossy());
    }
    STOP.get_or_init(|| stop);
    ffi!(llvm_sys::error_handling::LLVMInstallFatalErrorHandler(Some(handle)));
}
