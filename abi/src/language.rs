//! What the compiler and its built-in library offer to kernels, on every device.

use crate::protocol::Dialect;

/// The value of `__OPENCL_VERSION__`.
pub const VERSION: u32 = 300;

/// Extensions of the kernel language. A device adds those of the host API.
pub const EXTENSIONS: &[&str] = &[
    "cl_khr_byte_addressable_store",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
];

/// Optional features of OpenCL C 3.0.
pub const FEATURES: &[&str] = &[
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_int64",
    "__opencl_c_program_scope_global_variables",
];

/// All of the above.
pub fn dialect() -> Dialect {
    Dialect { version: VERSION, features: EXTENSIONS.iter().chain(FEATURES).map(|&name| name.into()).collect() }
}
