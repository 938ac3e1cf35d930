use amdocl_abi::kernel::{ArgumentKind, Qualifiers};
use amdocl_abi::protocol::Job;

use crate::client::{CPU, Compiler, assert_has};

#[test]
fn arguments_lie_at_their_natural_alignment() {
    let text = "typedef struct { char c; long l; } Pair; typedef struct { short s; } One;
                kernel void k(char c, global int *g, local int *l, float3 v, One o, Pair p, constant int *n) {}";
    let [cpu, gpu] = Compiler::both().map(|compiler| compiler.build(text, "").kernels.remove(0));
    for (signature, local_size) in [(cpu, 8), (gpu, 4)] {
        use ArgumentKind::*;
        let found: Vec<_> = signature.arguments.iter().map(|found| (found.kind, found.offset, found.size)).collect();
        let pointers = [(Value, 0, 1), (Global, 8, 8), (Local, 16, local_size)];
        assert_eq!(
            found,
            [&pointers[..], &[(Value, 32, 16), (Value, 48, 2), (Value, 56, 16), (Constant, 72, 8)]].concat()
        );
        assert_eq!(signature.block_bytes, 80);
    }
}

#[test]
fn arguments_keep_their_names_types_and_qualifiers() {
    let text = "kernel void k(global const volatile unsigned int *restrict in, constant float4 *table, ulong n) {}";
    let arguments = Compiler::start(CPU).build(text, "").kernels.remove(0).arguments;
    let names: Vec<_> = arguments.iter().map(|found| (found.name.as_str(), found.type_name.as_str())).collect();
    assert_eq!(names, [("in", "uint*"), ("table", "float4*"), ("n", "ulong")]);
    assert_eq!(arguments[0].qualifiers, Qualifiers { is_const: true, is_restrict: true, is_volatile: true });
    assert_eq!(arguments[1].qualifiers, Qualifiers { is_const: true, ..Qualifiers::default() });
    assert_eq!(arguments[2].qualifiers, Qualifiers::default());
}

#[test]
fn attributes_are_spelled_without_spaces() {
    let text = "kernel __attribute__((vec_type_hint(uint4), reqd_work_group_size(8, 2, 1))) void k() {}";
    let signature = Compiler::start(CPU).build(text, "").kernels.remove(0);
    assert_eq!(signature.attributes, "reqd_work_group_size(8,2,1) vec_type_hint(uint4)");
    assert_eq!(signature.required_group_size, Some([8, 2, 1]));
}

#[test]
fn groups_are_uniform_before_2_0_or_on_request() {
    let compiler = Compiler::start(CPU);
    let uniform = |options| compiler.build("kernel void k() {}", options).kernels[0].uniform_groups;
    assert_eq!(["", "-cl-std=CL3.0", "-cl-std=CL3.0 -cl-uniform-work-group-size"].map(uniform), [true, false, true]);
}

#[test]
fn images_and_samplers_are_known_through_typedefs() {
    use amdocl_abi::kernel::ArgumentKind::*;
    use amdocl_abi::kernel::ImageAccess::*;
    let text = "typedef image2d_t Picture; typedef sampler_t Way;
                kernel void k(Picture a, Way b, write_only image3d_t c, read_write image1d_buffer_t d) {}";
    for compiler in Compiler::both() {
        let program = compiler.build(text, "-cl-std=CL3.0");
        let kinds: Vec<_> = program.kernels[0].arguments.iter().map(|argument| argument.kind).collect();
        assert_eq!(kinds, [Image(ReadOnly), Sampler, Image(WriteOnly), Image(ReadWrite)]);
    }
}

#[test]
fn only_kernels_that_reach_printf_print() {
    let text = r#"void say() { printf("hi"); } kernel void loud() { say(); } kernel void quiet() {}"#;
    let kernels = Compiler::start(CPU).build(text, "").kernels;
    assert_eq!([kernels[0].prints, kernels[1].prints], [true, false]);
}

#[test]
fn a_required_sub_group_size_must_be_one_of_the_devices() {
    let compiler = Compiler::start(CPU);
    let kernel = |size| format!("kernel __attribute__((intel_reqd_sub_group_size({size}))) void k() {{}}");
    assert_eq!(compiler.build(kernel(16), "").kernels[0].attributes, "intel_reqd_sub_group_size(16)");
    let program = compiler.build(kernel(12), "");
    assert_has(
        &compiler.refusal(Job::Generate { program: program.ir, kernel: "k".into() }),
        "requires sub-groups of 12",
    );
}
