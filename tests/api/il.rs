//! SPIR-V and SPIR, as their usual producers make them.

use std::ffi::c_void;

use crate::support::cl::*;
use crate::support::{Local, Program, Result, Session, Shape, assemble_spir, check, pipe, spir, spir_v};

const WORKOUT: &str = include_str!("il/workout.cl");
const BY_HAND: &str = include_str!("il/by_hand.spvasm");

const CL_INVALID_SPEC_ID: cl_int = -71;

unsafe extern "C" {
    fn clSetProgramSpecializationConstant(program: cl_program, id: u32, size: usize, value: *const c_void) -> cl_int;
}

fn specialize(program: &Program, id: u32, value: &[u8]) -> Result<()> {
    check(unsafe { clSetProgramSpecializationConstant(program.raw(), id, value.len(), value.as_ptr().cast()) })
}

#[track_caller]
fn built(program: Program) -> Program {
    assert_eq!(program.try_build(""), Ok(()), "{}", program.log());
    program
}

fn work_out(session: &Session, program: &Program) -> (Vec<u32>, Vec<i32>) {
    let mut random = crate::random(1);
    let input: Vec<_> = (0..32).map(|_| random(1 << 20) as i32 - (1 << 19)).collect();
    let [half, one, two] = [0.5f32, -1.25, 2.0].map(f32::to_bits);
    let settings: [u32; 16] = [7, 0, 0, 0, half, one, two, half, 11, 0, 12, 0, 13, 0, 0, 0];
    let (out, total) = (session.zeroed::<u32>(32 * 24), session.zeroed::<i32>(1));
    let kernel = program.try_kernel("workout").unwrap_or_else(|_| panic!("{}", program.log()));
    session.run(&kernel, &[&out, &session.buffer(&input), &total, &Local(64), &settings], &[32], Some(&[16]));
    (session.read(&out), session.read(&total))
}

#[test]
fn images_in_spir_v_and_spir_give_what_source_gives() {
    let source = "
        constant sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_LINEAR;
        typedef sampler_t Way;
        kernel void k(image2d_array_t layers, Way way, image3d_t counts, write_only image1d_t to, global float4 *out) {
            int i = get_global_id(0);
            out[i] = read_imagef(layers, smooth, (float4)(i * 0.3f, 0.4f, i % 2, 0)) + read_imagef(layers, way, (int4)(i, 1, 1, 0));
            out[i + 4] = (float4)(get_image_width(layers), get_image_array_size(layers), get_image_dim(counts).z,
                                  get_image_channel_order(counts) + get_image_channel_data_type(to));
            write_imageui(to, i, read_imageui(counts, (int4)(i, 0, 1, 0)) + 0xc0000000);
        }";
    let session = Session::new();
    let bytes: Vec<u8> = (0..96).map(|byte| byte * 2).collect();
    let layers = session.context.image([CL_RGBA, CL_UNORM_INT8], Shape::of([3, 4, 0, 2]), &bytes);
    let counts = session.context.image([CL_R, CL_UNSIGNED_INT8], Shape::of([4, 2, 3, 0]), &bytes);
    let way = session.context.try_sampler(&[(CL_SAMPLER_NORMALIZED_COORDS, CL_FALSE)]).unwrap();
    let run = |program: Program| {
        let to = session.context.blank_image([CL_R, CL_UNSIGNED_INT32], Shape::of([4, 0, 0, 0]));
        let out = session.zeroed::<[f32; 4]>(8);
        session.run(&built(program).kernel("k"), &[&layers, &way, &counts, &to, &out], &[4], None);
        (session.read(&out), session.queue.read_image::<u32>(&to))
    };
    let expected = run(session.context.program(source));
    assert_eq!(expected.1, [16, 18, 20, 22].map(|count| count + 0xc000_0000));
    for options in ["-O0", "-O2"] {
        assert_eq!(run(session.context.try_program_from_il(&spir_v(source, options)).unwrap()), expected, "{options}");
    }
    assert_eq!(run(session.context.try_program_from_binary(&session.device, &spir(source, "-O0")).unwrap()), expected);
}

#[test]
fn spir_v_reaches_one_pixel_of_a_level() {
    let session = Session::new();
    let il = pipe("spirv-as --target-env spv1.2 -o - -", include_str!("il/levels.spvasm"));
    let image =
        session.context.blank_image([CL_RGBA, CL_UNSIGNED_INT32], Shape { levels: 3, ..Shape::of([7, 5, 0, 4]) });
    let (out, pixel) = (session.zeroed::<u32>(4), [2, 1, 1, 1]);
    session.queue.try_fill_image(&image, [0u32; 4], [0, 0, 0, 1], [3, 2, 4]).unwrap();
    session.queue.try_fill_image(&image, [5u32, 6, 7, 8], pixel, [1; 3]).unwrap();
    session.run(&built(session.context.try_program_from_il(&il).unwrap()).kernel("k"), &[&image, &out], &[1], None);
    assert_eq!(session.read(&out), [5, 6, 7, 8]);
    assert_eq!(session.queue.try_read_image(&image, pixel, [1; 3]), Ok(vec![3u32, 2, 4, 3]));
}

#[test]
fn spir_v_and_spir_give_what_source_gives() {
    let session = Session::new();
    let expected = work_out(&session, &session.build(WORKOUT, ""));
    for options in ["-O0", "-O2", "-O0 -g -cl-std=CL2.0"] {
        let program = built(session.context.try_program_from_il(&spir_v(WORKOUT, options)).unwrap());
        assert_eq!(work_out(&session, &program), expected, "{options}");
    }
    let program = session.context.try_program_from_binary(&session.device, &spir(WORKOUT, "-O0")).unwrap();
    assert_eq!(work_out(&session, &built(program)), expected, "SPIR");
}

#[test]
fn il_divides_as_source_does() {
    let session = Session::new();
    let source = "kernel void k(global float *a) { size_t i = get_global_id(0); a[i] = (a[i] + 2) / a[i]; }";
    let inputs: Vec<_> = (1..200).map(|n| n as f32).collect();
    let run = |program: Program| {
        let data = session.buffer(&inputs);
        session.run(&program.kernel("k"), &[&data], &[inputs.len()], None);
        session.read(&data)
    };
    let from_spir_v = || session.context.try_program_from_il(&spir_v(source, "-O0")).unwrap();
    let from_spir = || session.context.try_program_from_binary(&session.device, &spir(source, "-O0")).unwrap();
    for program in [&from_spir_v as &dyn Fn() -> Program, &from_spir] {
        assert_eq!(run(built(program())), run(session.build(source, "")));
        let exact = program();
        exact.try_build("-cl-fp32-correctly-rounded-divide-sqrt").unwrap();
        assert_eq!(run(exact), inputs.iter().map(|x| (x + 2.0) / x).collect::<Vec<_>>());
    }
}

#[test]
fn spir_has_the_aligned_functions_for_a_single_half() {
    let session = Session::new();
    let source = "float __attribute__((overloadable)) vloada_half(size_t, const global half *);
        void __attribute__((overloadable)) vstorea_half_rtz(float, size_t, global half *);
        kernel void k(global half *a) { vstorea_half_rtz(vloada_half(0, a) * 2, 1, a); }";
    let program = session.context.try_program_from_binary(&session.device, &spir(source, "-O0")).unwrap();
    let halves = session.buffer(&[0x3c00u16, 0]);
    session.run(&built(program).kernel("k"), &[&halves], &[1], None);
    assert_eq!(session.read(&halves), [0x3c00, 0x4000]);
}

#[test]
fn spir_may_give_a_local_variable_zeros() {
    let session = Session::new();
    let source = "kernel void k(global int *a) {
        local int shared[2];
        shared[get_local_id(0)] = a[get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        a[get_local_id(0)] = shared[1 - get_local_id(0)];
    }";
    let text = String::from_utf8(spir(source, "-O0 -S")).unwrap();
    assert!(text.contains("] undef"));
    let module = assemble_spir(text.replace("] undef", "] zeroinitializer"));
    let kernel = built(session.context.try_program_from_binary(&session.device, &module).unwrap()).kernel("k");
    let data = session.buffer(&[1, 2]);
    session.run(&kernel, &[&data], &[2], Some(&[2]));
    assert_eq!(session.read(&data), [2, 1]);
}

#[test]
fn spir_takes_shift_counts_modulo_the_width() {
    let session = Session::new();
    let source = "kernel void k(global uint *a) { size_t i = get_global_id(0); a[i] = 5u << a[i]; }";
    // Today's clang writes out the mask that the first producers left to the consumer.
    let text = String::from_utf8(spir(source, "-O2 -S")).unwrap();
    assert!(text.contains(", 31\n"));
    let module = assemble_spir(text.replace(", 31\n", ", -1\n"));
    let kernel = built(session.context.try_program_from_binary(&session.device, &module).unwrap()).kernel("k");
    let counts = session.buffer(&(0..64u32).collect::<Vec<_>>());
    session.run(&kernel, &[&counts], &[64], None);
    assert_eq!(session.read(&counts), (0..64).map(|count| 5u32.wrapping_shl(count)).collect::<Vec<_>>());
}

#[test]
fn spir_v_takes_shift_counts_modulo_the_width() {
    let session = Session::new();
    let source = "kernel void k(global uint *a) { size_t i = get_global_id(0); a[i] = 5u << a[i]; }";
    let text = String::from_utf8(spir(source, "-O2 -S")).unwrap().replace(", 31\n", ", -1\n");
    let il = pipe("llvm-spirv-15 - -o -", assemble_spir(text));
    let counts = session.buffer(&(0..64u32).collect::<Vec<_>>());
    session.run(&built(session.context.try_program_from_il(&il).unwrap()).kernel("k"), &[&counts], &[64], None);
    assert_eq!(session.read(&counts), (0..64).map(|count| 5u32.wrapping_shl(count)).collect::<Vec<_>>());
}

#[test]
fn spir_is_not_held_to_the_types_that_it_gives_its_accesses() {
    let session = Session::new();
    let source = "kernel void k(global uint *a, int length) {
        uint block[16] = {0};
        for (int j = 0; j < length; j++) ((ushort *)block)[j] = *a + j;
        *a = block[0];
    }";
    let options = "-O2 -Xclang -disable-llvm-passes";
    assert!(String::from_utf8(spir(source, &format!("{options} -S"))).unwrap().contains("!tbaa"));
    let program = session.context.try_program_from_binary(&session.device, &spir(source, options)).unwrap();
    let a = session.buffer(&[1u32]);
    session.run(&built(program).kernel("k"), &[&a, &4], &[1], None);
    assert_eq!(session.read(&a), [0x2_0001]);
}

#[test]
fn llvms_own_spir_v_back_end_is_read() {
    let session = Session::new();
    let source = "kernel void k(global long *out, int n) {
        long16 rows[4];
        for (int i = 0; i < 4; i++) rows[i] = (long16)(i * n);
        *out = rows[n].s7 + (size_t)rows % 128;
    }";
    for level in ["-O0", "-O2"] {
        let il = pipe(&format!("clang-22 -target spirv64v1.4 {level} -c -x cl - -o -"), source);
        let out = session.zeroed::<i64>(1);
        session.run(&built(session.context.try_program_from_il(&il).unwrap()).kernel("k"), &[&out, &3], &[1], None);
        assert_eq!(session.read(&out), [9], "{level}");
    }
    let program =
        session.context.try_program_from_il(&pipe("clang-22 -target spirv64v1.6 -O2 -c -x cl - -o -", WORKOUT));
    assert_eq!(work_out(&session, &built(program.unwrap())), work_out(&session, &session.build(WORKOUT, "")));
}

#[test]
fn spir_v_may_import_built_ins_that_take_pointers() {
    let source = r#"int maximum(local int *, int) __asm__("_Z10atomic_maxPU3AS3Vii");
        float split(float, generic int *) __asm__("_Z5frexpfPU3AS4i");
        kernel void k(global int *out) {
            local int most;
            most = 3;
            maximum(&most, 9);
            out[0] = most;
            out[1] = split(24.0f, out + 2) * 4;
        }"#;
    // llvm-spirv would make instructions of the names, so they are hidden from it.
    let mut il = spir_v(&source.replace("_Z", "_Y"), "-O0 -cl-std=CL2.0");
    for at in 0..il.len() {
        if il[at..].starts_with(b"_Y10atomic") || il[at..].starts_with(b"_Y5frexp") {
            il[at + 1] = b'Z';
        }
    }
    let session = Session::new();
    let out = session.zeroed::<i32>(3);
    session.run(&built(session.context.try_program_from_il(&il).unwrap()).kernel("k"), &[&out], &[1], None);
    assert_eq!(session.read(&out), [9, 3, 5]);
}

#[test]
fn specialization_constants_take_effect_at_each_build() {
    let session = Session::new();
    let il = pipe("spirv-as --target-env spv1.4 - -o -", BY_HAND);
    let run = |program: &Program| {
        let out = session.zeroed::<i32>(8);
        session.run(&program.kernel("k"), &[&out], &[1], None);
        session.read(&out)
    };
    let program = built(session.context.try_program_from_il(&il).unwrap());
    assert_eq!(run(&program), [-7, 2, -1, 2, 1, -1, 7, 0]);
    assert_eq!(specialize(&program, 3, &[0; 4]), Err(CL_INVALID_SPEC_ID));
    assert_eq!(specialize(&program, 2, &[0; 4]), Err(CL_INVALID_VALUE));
    specialize(&program, 1, &0u32.to_le_bytes()).and(specialize(&program, 2, &[1])).unwrap();
    let program = built(program);
    assert_eq!(run(&program), [8, 0, 0, 0, 0, 0, 0, 1]);
    assert_eq!(program.try_info::<u8>(CL_PROGRAM_IL), Ok(il));
}

#[test]
fn variables_of_spir_v_last_from_launch_to_launch() {
    let session = Session::new();
    let source = "global int counts[3] = {1, 2, 3}; global int *global last = &counts[2];
                  kernel void k(global int *out) { *out = *last += 10; }";
    let kernel = built(session.context.try_program_from_il(&spir_v(source, "-O0 -cl-std=CL2.0")).unwrap()).kernel("k");
    let out = session.zeroed::<i32>(1);
    (0..2).for_each(|_| session.run(&kernel, &[&out], &[1], None));
    assert_eq!(session.read(&out), [23]);
}

#[test]
fn spir_v_may_require_a_number_of_sub_groups() {
    let session = Session::new();
    let text = r#"OpCapability Addresses
        OpCapability Kernel
        OpCapability SubgroupDispatch
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k" %count
        OpExecutionMode %k SubgroupSize 32
        OpExecutionMode %k SubgroupsPerWorkgroup 3
        OpDecorate %count BuiltIn NumSubgroups
        %void = OpTypeVoid
        %uint = OpTypeInt 32 0
        %input = OpTypePointer Input %uint
        %global = OpTypePointer CrossWorkgroup %uint
        %type = OpTypeFunction %void %global
        %count = OpVariable %input Input
        %k = OpFunction %void None %type
        %out = OpFunctionParameter %global
        %entry = OpLabel
        %value = OpLoad %uint %count
        OpStore %out %value
        OpReturn
        OpFunctionEnd"#;
    let size = session.device.sub_group_size();
    let text = text.replace("SubgroupSize 32", &format!("SubgroupSize {size}"));
    let kernel =
        built(session.context.try_program_from_il(&pipe("spirv-as --target-env spv1.2 - -o -", text)).unwrap())
            .kernel("k");
    let out = session.zeroed::<u32>(1);
    session.run(&kernel, &[&out], &[6 * size], None);
    assert_eq!(session.read(&out), [3]);
    assert_eq!(
        session.queue.try_launch(&kernel, None, &[6 * size], Some(&[2 * size]), &[]),
        Err(CL_INVALID_WORK_GROUP_SIZE)
    );
}

#[test]
fn what_is_not_spir_v_is_refused_at_once() {
    let session = Session::new();
    let il = pipe("spirv-as --target-env spv1.4 - -o -", BY_HAND);
    let mut version_1_7 = il.clone();
    version_1_7[5] = 7;
    for bad in [&b"kernel void k() {}"[..], &il[..30], &il[..24], &version_1_7] {
        assert_eq!(session.context.try_program_from_il(bad), Err(CL_INVALID_VALUE));
    }
}
