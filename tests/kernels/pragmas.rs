//! Every extension that a device lists can be enabled, and used wherever its macro is defined, with no warning.

use crate::support::Session;
use crate::support::cl::CL_DEVICE_EXTENSIONS;

const LANGUAGES: [&str; 8] = ["CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0", "CL3.1", "CLC++1.0", "CLC++2021"];

/// The parameters of the kernel that holds the uses.
const PARAMETERS: &str = "global int *i, global uint *u, global float *f, global long *l, local int *shared, \
    read_only image2d_t from, write_only image2d_t to, sampler_t sampler";

/// Each extension that has a macro, with statements that need it.
const USES: &[(&str, &str)] = &[
    ("cl_amd_media_ops", "*u = amd_bitalign(u[0], u[1], u[2]);"),
    ("cl_amd_media_ops2", "*u = amd_bfe(u[0], u[1], u[2]);"),
    ("cl_ext_float_atomics", "atomic_fetch_add((volatile global atomic_float *)f, 1.0f);"),
    ("cl_ext_image_unorm_int_2_101010", "*i = get_image_channel_data_type(to) == CLK_UNORM_INT_2_101010_EXT;"),
    ("cl_ext_image_unsigned_10x6_12x4_14x2", "*i = get_image_channel_data_type(to) == CLK_UNSIGNED_INT12X4_EXT;"),
    ("cl_intel_required_subgroup_size", ""),
    ("cl_intel_spirv_subgroups", ""),
    ("cl_intel_subgroups", "*i = intel_sub_group_shuffle(*i, 0u) + sub_group_reduce_add(*i) + get_sub_group_id();"),
    ("cl_khr_3d_image_writes", "write_imagef(volume, (int4)(0), (float4)(0));"),
    ("cl_khr_async_work_group_copy_fence", "async_work_group_copy_fence(CLK_LOCAL_MEM_FENCE);"),
    ("cl_khr_byte_addressable_store", "*(global char *)i = 1;"),
    ("cl_khr_depth_images", "*f = read_imagef(depths, sampler, (int2)(0));"),
    ("cl_khr_expect_assume", "__builtin_assume(*i > 0); *l = __builtin_expect(*l, 1);"),
    (
        "cl_khr_extended_async_copies",
        "event_t e = async_work_group_copy_2D2D(shared, 0, i, 0, 4, 1, 1, 1, 1, 0); wait_group_events(1, &e);",
    ),
    ("cl_khr_extended_bit_ops", "*u = bit_reverse(bitfield_insert(u[0], u[1], 1, 2));"),
    ("cl_khr_fp16", "half h = *f; *f = sqrt(h * 2.0h);"),
    ("cl_khr_fp64", "double d = *f; *f = sqrt(d * M_PI);"),
    ("cl_khr_global_int32_base_atomics", "atom_add(i, 1);"),
    ("cl_khr_global_int32_extended_atomics", "atom_min(i, 1);"),
    ("cl_khr_image2d_from_buffer", ""),
    ("cl_khr_int64_base_atomics", "atom_add(l, 1);"),
    ("cl_khr_int64_extended_atomics", "atom_min(l, 1);"),
    ("cl_khr_integer_dot_product", "*u = dot(as_uchar4(u[0]), as_uchar4(u[1])) + dot_4x8packed_uu_uint(u[0], u[1]);"),
    ("cl_khr_kernel_clock", "*l = clock_read_device() + clock_read_work_group() + clock_read_hilo_sub_group().x;"),
    ("cl_khr_local_int32_base_atomics", "atom_add(shared, 1);"),
    ("cl_khr_local_int32_extended_atomics", "atom_min(shared, 1);"),
    ("cl_khr_mipmap_image", "*f = read_imagef(from, sampler, (float2)(0), 1.0f).x + get_image_num_mip_levels(from);"),
    ("cl_khr_mipmap_image_writes", "write_imagef(to, (int2)(0), 1, (float4)(0));"),
    ("cl_khr_srgb_image_writes", "*i = get_image_channel_order(to) == CLK_sRGBA;"),
    ("cl_khr_subgroup_ballot", "*u = sub_group_ballot_bit_count(sub_group_ballot(*i) & get_sub_group_lt_mask());"),
    ("cl_khr_subgroup_clustered_reduce", "*i = sub_group_clustered_reduce_add(*i, 4u);"),
    (
        "cl_khr_subgroup_extended_types",
        "*i = sub_group_broadcast((short2)(*i), 0u).x + sub_group_reduce_add((char)*i);",
    ),
    ("cl_khr_subgroup_non_uniform_arithmetic", "*i = sub_group_non_uniform_reduce_mul(*i);"),
    ("cl_khr_subgroup_non_uniform_vote", "*i = sub_group_elect() + sub_group_non_uniform_all_equal(*i);"),
    ("cl_khr_subgroup_rotate", "*i = sub_group_rotate(*i, 1);"),
    ("cl_khr_subgroup_shuffle", "*i = sub_group_shuffle_xor(*i, 1u);"),
    ("cl_khr_subgroup_shuffle_relative", "*i = sub_group_shuffle_up(*i, 1u);"),
    (
        "cl_khr_subgroups",
        "sub_group_barrier(CLK_LOCAL_MEM_FENCE); *i = sub_group_reduce_add(*i) + sub_group_all(*i) + get_sub_group_id();",
    ),
    (
        "cl_khr_work_group_uniform_arithmetic",
        "*f = work_group_reduce_mul(*f) + work_group_scan_inclusive_logical_or(*i);",
    ),
];

fn source(extension: &str) -> String {
    let body = match USES.iter().find(|(name, _)| *name == extension) {
        Some((_, statements)) => {
            let image = match extension {
                "cl_khr_3d_image_writes" => ", write_only image3d_t volume",
                "cl_khr_depth_images" => ", read_only image2d_depth_t depths",
                _ => "",
            };
            format!("kernel void use_{extension}({PARAMETERS}{image}) {{ {statements} }}")
        }
        None => format!("#error the test has no use of {extension}"),
    };
    format!(
        "#pragma OPENCL EXTENSION {extension} : enable
        #ifdef {extension}
        {body}
        #elif __OPENCL_C_VERSION__ >= 300 && {}
        #error {extension} has no macro
        #endif
        _Pragma(\"OPENCL EXTENSION {extension} : disable\")\n",
        u8::from(body.starts_with("kernel"))
    )
}

#[test]
fn every_extension_can_be_enabled_and_used_in_every_language() {
    let session = Session::new();
    let listed = session.device.info_text(CL_DEVICE_EXTENSIONS);
    let source: String = listed.split_whitespace().map(source).collect();
    let refusal = |language| {
        let program = session.context.program(&source);
        let outcome = program.try_build(&format!("-cl-std={language} -Werror"));
        outcome.err().map(|_| format!("{language}:\n{}", program.log()))
    };
    let refusals: String = LANGUAGES.into_iter().filter_map(refusal).collect();
    assert!(refusals.is_empty(), "{refusals}");
}

#[test]
fn an_extension_that_the_device_lacks_is_still_warned_of() {
    let source = "#pragma OPENCL EXTENSION cl_khr_subgroups : enable\n#pragma OPENCL EXTENSION cl_khr_fp128 : enable\n";
    let log = Session::new().build(source, "").log();
    assert!(log.contains("'cl_khr_fp128'") && !log.contains("'cl_khr_subgroups'"), "{log}");
}
