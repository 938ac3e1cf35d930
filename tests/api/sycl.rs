//! SPIR-V as the compilers of SYCL, HIP and Julia make it.

use std::ptr::null_mut;

use crate::support::cl::*;
use crate::support::*;

fn assemble(text: &str) -> Vec<u8> {
    pipe("spirv-as --target-env spv1.6 - -o -", text)
}

/// HIP without its headers, through LLVM's own back end.
fn hip(source: &str, level: &str) -> Vec<u8> {
    let macros = "#define DEVICE __attribute__((device))\n#define KERNEL extern \"C\" __attribute__((global))\n";
    let extensions = "-spirv-ext=+SPV_INTEL_function_pointers,+SPV_EXT_relaxed_printf_string_address_space";
    let command =
        format!("clang-22 -cc1 -triple spirv64 -fcuda-is-device {level} -mllvm {extensions} -emit-obj -x hip - -o -");
    pipe(&command, [macros, source].concat())
}

#[track_caller]
fn build(session: &Session, il: &[u8]) -> Program {
    let program = session.context.try_program_from_il(il).unwrap();
    assert_eq!(program.try_build(""), Ok(()), "{}", program.log());
    program
}

#[test]
fn groups_multiply_shuffle_and_move_blocks() {
    let (session, mut random) = (Session::new(), random(1));
    let size = session.device.sub_group_size();
    let x: Vec<_> = (0..2 * size).map(|_| random(1 << 20) as i32 - (1 << 19)).collect();
    let out = session.zeroed::<[i32; 16]>(x.len());
    let text = include_str!("il/sycl_groups.spvasm")
        .replace("SubgroupSize 32", &format!("SubgroupSize {size}"))
        .replace("%log_size = OpConstant %int 5", &format!("%log_size = OpConstant %int {}", size.ilog2()))
        .replace("%two_sizes = OpConstant %int 64", &format!("%two_sizes = OpConstant %int {}", 2 * size));
    let kernel = build(&session, &assemble(&text)).kernel("k");
    session.run(&kernel, &[&session.buffer(&x), &out], &[x.len()], Some(&[x.len()]));
    let product = |factors: &[i32]| factors.iter().fold(1i32, |product, x| product.wrapping_mul(x | 1));
    for (i, got) in session.read(&out).into_iter().enumerate() {
        let (lane, sub_group) = (i % size, &x[i / size * size..][..size]);
        let wanted = [
            product(&x[..=i]),
            product(sub_group),
            x[..i].iter().fold(0, |bits, x| bits ^ x),
            x[..=i].iter().filter(|&&x| x < 0).count() as i32 % 2,
            x[..i].iter().fold(i8::MAX, |least, &x| least.min(x as i8)).into(),
            *x.iter().max().unwrap(),
            -x.iter().min().unwrap(),
            sub_group[5],
            -sub_group[5],
            (sub_group[5] as i8).into(),
            x[i ^ 1],
            if lane + 5 < size { sub_group[lane + 5] } else { -sub_group[lane + 5 - size] },
            if lane >= 5 { sub_group[lane - 5] } else { -sub_group[lane + size - 5] },
            x[lane],
            x[size + lane],
            (-x[size + lane] as i16).into(),
        ];
        assert_eq!(got, wanted, "work-item {i}");
    }
}

#[test]
fn sub_groups_move_blocks_of_images() {
    let source = "#define BUILT_IN __attribute__((overloadable))
        BUILT_IN uint2 intel_sub_group_block_read2(read_only image2d_t, int2);
        BUILT_IN void intel_sub_group_block_write2(write_only image2d_t, int2, uint2);
        kernel __attribute__((intel_reqd_sub_group_size(SIZE))) void k(image2d_t from, write_only image2d_t to) {
            intel_sub_group_block_write2(to, (int2)(0), intel_sub_group_block_read2(from, (int2)(0)).yx);
        }";
    let session = Session::new();
    let size = session.device.sub_group_size();
    let (format, shape) = ([CL_R, CL_UNSIGNED_INT32], Shape::of([size, 2, 0, 0]));
    let pixels: Vec<u32> = (0..2 * size as u32).collect();
    let (from, to) = (session.context.image(format, shape, &pixels), session.context.blank_image(format, shape));
    let kernel = build(
        &session,
        &pipe("llvm-spirv-15 --spirv-ext=+SPV_INTEL_subgroups - -o -", spir(source, &format!("-O2 -DSIZE={size}"))),
    )
    .kernel("k");
    session.run(&kernel, &[&from, &to], &[size], Some(&[size]));
    assert_eq!(session.queue.read_image::<u32>(&to), [&pixels[size..], &pixels[..size]].concat());
}

#[test]
fn hints_change_nothing_and_extensions_are_taken() {
    let session = Session::new();
    let kernel = build(&session, &assemble(include_str!("il/sycl_extras.spvasm"))).kernel("k");
    let run = |n: i32, real: u32| {
        let out = session.buffer(&[n, real as i32, 0, 0, 0, 0, 0, 0]);
        session.run(&kernel, &[&out], &[1], None);
        session.read(&out)
    };
    assert_eq!(run(13, 0x4040_8000), [12, 0x4040_0000, -3, 1, -13, 16, 8, 32]);
    assert_eq!(run(10, 0x4041_8000), [12, 0x4042_0000, 2, 0, 20, 16, 8, 32]);
    assert!(f32::from_bits(run(0, 0x7f80_0001)[1] as u32).is_nan());
}

#[test]
fn rare_extensions_are_taken() {
    let session = Session::new();
    let kernel = build(&session, &assemble(include_str!("il/sycl_rarities.spvasm"))).kernel("k");
    let out = session.buffer(&[144, 0, 0, 0]);
    session.run(&kernel, &[&out], &[1], None);
    assert_eq!(session.read(&out), [144, 12, 7, 1]);
}

#[test]
fn work_items_call_different_virtual_functions() {
    let source = r#"DEVICE unsigned long get_global_id(unsigned);
        struct Shape { int side; DEVICE virtual int area() { return side; } };
        struct Square : Shape { DEVICE int area() override { return side * side; } };
        KERNEL void k(int *out) {
            int i = get_global_id(0);
            Shape line;
            Square square;
            Shape *shape = i % 3 ? &line : &square;
            shape->side = i;
            out[i] = shape->area();
        }"#;
    let session = Session::new();
    for level in ["-O0", "-O2"] {
        let out = session.zeroed::<i32>(40);
        session.run(&build(&session, &hip(source, level)).kernel("k"), &[&out], &[40], None);
        assert_eq!(session.read(&out), (0..40).map(|i| if i % 3 == 0 { i * i } else { i }).collect::<Vec<_>>());
    }
}

#[test]
fn printf_takes_strings_from_any_address_space() {
    let source = r#"extern "C" DEVICE int printf(const char *, ...);
        KERNEL void k(int n) {
            char format[] = ">%d\n", word[] = {char('a' + n), 0};
            printf(format, n);
            printf(">literal %s\n", word);
        }"#;
    let output = isolated(&[], || {
        let session = Session::new();
        println!();
        session.run(&build(&session, &hip(source, "-O0")).kernel("k"), &[&2], &[1], None);
    });
    let Some(output) = output else { return };
    assert!(String::from_utf8_lossy(&output.stdout).contains(">2\n>literal c\n"), "{output:?}");
}

fn count_of_all_kernels(program: &Program) -> usize {
    let (mut kernels, mut count) = ([null_mut(); 8], 0);
    check(unsafe { clCreateKernelsInProgram(program.raw(), 8, kernels.as_mut_ptr(), &mut count) }).unwrap();
    kernels[..count as usize].iter().map(|&kernel| check(unsafe { clReleaseKernel(kernel) }).unwrap()).count()
}

#[test]
fn a_kernel_that_needs_a_missing_capability_fails_alone() {
    let session = Session::new();
    let built = build(&session, &assemble(include_str!("il/mixed.spvasm")));
    let log = built.log();
    for wanted in ["warning: kernel 'lacks_instruction' cannot run", "IntegerFunctions2INTEL", "OpUAverageINTEL"] {
        assert!(log.contains(wanted) && !log.contains("'plain'"), "{log}");
    }
    let stored = session.context.try_program_from_binary(&session.device, &built.binary()).unwrap();
    stored.try_build("").unwrap();
    for program in [built, stored] {
        for name in ["lacks_instruction", "lacks_type", "lacks_mode"] {
            assert_eq!(program.try_kernel(name).err(), Some(CL_INVALID_PROGRAM_EXECUTABLE), "{name}");
        }
        assert_eq!(count_of_all_kernels(&program), 1);
        let out = session.zeroed::<i32>(1);
        session.run(&program.kernel("plain"), &[&out], &[1], None);
        assert_eq!(session.read(&out), [7]);
    }
}

const SIZED: &str = "#define SIZED(N) kernel __attribute__((intel_reqd_sub_group_size(N))) \
    void of_##N(global uint *out) { *out = get_max_sub_group_size(); }
    SIZED(8) SIZED(12) SIZED(32)";

#[test]
fn a_kernel_that_needs_another_size_of_sub_group_fails_alone() {
    let session = Session::new();
    let size = session.device.sub_group_size();
    let source = &SIZED.replace("SIZED(32)", &format!("SIZED({size})"));
    for program in [session.build(source, ""), build(&session, &spir_v(source, "-O2 -cl-std=CL2.0"))] {
        assert!(program.log().contains("'of_12' cannot run: it requires sub-groups of 12"), "{}", program.log());
        assert_eq!(program.try_kernel("of_12").err(), Some(CL_INVALID_PROGRAM_EXECUTABLE));
        let out = session.zeroed::<u32>(1);
        session.run(&program.kernel(&format!("of_{size}")), &[&out], &[1], None);
        assert_eq!(session.read(&out), [size as u32]);
    }
}

#[test]
fn a_kernel_that_the_simulated_gpu_cannot_run_still_runs_on_the_cpu() {
    simulated("gfx1100", &[], || {
        let (cpu, gpu) = (Device::cpu(), Device::gpu());
        let context = Context::new(&[&gpu, &cpu]);
        let (program, out) = (context.build(SIZED, ""), context.buffer(&[0u32]));
        assert_eq!(count_of_all_kernels(&program), 2);
        let kernel = program.kernel("of_8");
        kernel.set_all(&[&out]);
        let refused = context.queue(&gpu, 0).try_launch(&kernel, None, &[1], None, &[]);
        assert_eq!(refused, Err(CL_INVALID_PROGRAM_EXECUTABLE));
        let queue = context.queue(&cpu, 0);
        queue.launch(&kernel, &[1], &[]);
        assert_eq!(queue.read(&out), [8]);
    });
}
