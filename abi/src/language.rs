//! The version of OpenCL C, and the extensions and features, that the compiler and its built-in library offer to
//! kernels on every device.

use serde::{Deserialize, Serialize};

use crate::target::Target;

/// What the device advertises, and therefore what source may use.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Dialect {
    /// The value of `__OPENCL_VERSION__`.
    pub version: u32,
    /// Extensions and `__opencl_c_` features.
    pub features: Vec<String>,
    /// The device's other extensions. They have no macro, but a `#pragma` may name them.
    pub api_extensions: Vec<String>,
}

/// The value of `__OPENCL_VERSION__`.
pub const VERSION: u32 = 310;

/// Extensions of the kernel language. A device adds those of the host API.
pub const EXTENSIONS: &[&str] = &[
    "cl_amd_media_ops",
    "cl_amd_media_ops2",
    "cl_ext_float_atomics",
    "cl_ext_image_unorm_int_2_101010",
    "cl_ext_image_unsigned_10x6_12x4_14x2",
    "cl_intel_required_subgroup_size",
    "cl_khr_3d_image_writes",
    "cl_khr_async_work_group_copy_fence",
    "cl_khr_byte_addressable_store",
    "cl_khr_expect_assume",
    "cl_khr_depth_images",
    "cl_khr_extended_async_copies",
    "cl_khr_extended_bit_ops",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_image2d_from_buffer",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_integer_dot_product",
    "cl_khr_kernel_clock",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_mipmap_image",
    "cl_khr_mipmap_image_writes",
    "cl_khr_srgb_image_writes",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_rotate",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_subgroups",
    "cl_khr_work_group_uniform_arithmetic",
];

/// Optional features of OpenCL C 3.0.
pub const FEATURES: &[&str] = &[
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_device_enqueue",
    "__opencl_c_ext_fp16_global_atomic_add",
    "__opencl_c_ext_fp16_global_atomic_load_store",
    "__opencl_c_ext_fp16_global_atomic_min_max",
    "__opencl_c_ext_fp16_local_atomic_add",
    "__opencl_c_ext_fp16_local_atomic_load_store",
    "__opencl_c_ext_fp16_local_atomic_min_max",
    "__opencl_c_ext_fp32_global_atomic_add",
    "__opencl_c_ext_fp32_global_atomic_min_max",
    "__opencl_c_ext_fp32_local_atomic_add",
    "__opencl_c_ext_fp32_local_atomic_min_max",
    "__opencl_c_ext_fp64_global_atomic_add",
    "__opencl_c_ext_fp64_global_atomic_min_max",
    "__opencl_c_ext_fp64_local_atomic_add",
    "__opencl_c_ext_fp64_local_atomic_min_max",
    "__opencl_c_ext_image_unorm_int_2_101010",
    "__opencl_c_ext_image_unsigned_10x6_12x4_14x2",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_integer_dot_product_input_4x8bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed",
    "__opencl_c_kernel_clock_scope_device",
    "__opencl_c_kernel_clock_scope_sub_group",
    "__opencl_c_kernel_clock_scope_work_group",
    "__opencl_c_pipes",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

/// All of the above.
pub fn dialect() -> Dialect {
    let features = EXTENSIONS.iter().chain(FEATURES).map(|&name| name.into()).collect();
    Dialect { version: VERSION, features, api_extensions: Vec::new() }
}

/// Extensions of the kernel language that only one kind of device has.
pub fn own_extensions(target: &Target) -> &'static [&'static str] {
    match target {
        Target::Cpu(_) => &["cl_intel_spirv_subgroups", "cl_intel_subgroups"],
        Target::Gpu(_) => &[],
    }
}

/// The common dialect, with the target's own extensions.
pub fn dialect_for(target: &Target) -> Dialect {
    let mut dialect = dialect();
    dialect.features.extend(own_extensions(target).iter().map(|&name| name.into()));
    dialect
}
