//! The device queries about SPIR-V, SPIR and C++ for OpenCL.

use std::ffi::CString;

use amdocl_abi::il;
use once_cell::race::OnceBox;

use super::prelude::*;
use crate::platform::features::version;

pub fn il_info(device: &Device, name: cl_device_info, out: InfoOut) -> Result<Answered> {
    static INSTRUCTION_SETS: OnceBox<Vec<CString>> = OnceBox::new();
    static EXTENSIONS: OnceBox<Vec<CString>> = OnceBox::new();
    let minors = 0..=il::LAST_MINOR_VERSION;
    match name {
        CL_DEVICE_IL_VERSION => {
            out.put_text(minors.map(|minor| format!("SPIR-V_1.{minor}")).collect::<Vec<_>>().join(" "))
        }
        CL_DEVICE_ILS_WITH_VERSION => out.put_versioned(minors.map(|minor| ("SPIR-V", version(1, minor, 0)))),
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS => out.put_all(&lasting(&INSTRUCTION_SETS, il::INSTRUCTION_SETS)),
        // Every device has the same.
        CL_DEVICE_SPIRV_EXTENSIONS => out.put_all(&lasting(&EXTENSIONS, &il::extensions(&device.dialect()))),
        CL_DEVICE_SPIRV_CAPABILITIES => out
            .put_all::<cl_uint>(&il::capabilities(&device.dialect()).iter().map(|&has| has as u32).collect::<Vec<_>>()),
        CL_DEVICE_SPIR_VERSIONS => out.put_text("1.2"),
        CL_DEVICE_CXX_FOR_OPENCL_NUMERIC_VERSION_EXT => out.put::<cl_version>(version(1, 0, 0)),
        _ => unknown(name),
    }
}

/// These queries answer with pointers, to strings that the driver owns for good.
fn lasting(store: &'static OnceBox<Vec<CString>>, names: &[&str]) -> Vec<*const c_char> {
    let strings = || Box::new(names.iter().map(|&name| CString::new(name).expect("a plain name")).collect());
    store.get_or_init(strings).iter().map(|name| name.as_ptr()).collect()
}
