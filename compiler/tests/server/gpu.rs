use object::{Object, ObjectSection, ObjectSymbol};

use crate::client::{Compiler, gpu};

const KERNEL: &str = "global int total;
    kernel void k(global float *a, local float *more, double d) {
        local float tile[64];
        size_t i = get_local_id(0);
        tile[i] = more[i] = sin(a[get_global_id(0)]) + sqrt(d);
        barrier(CLK_LOCAL_MEM_FENCE);
        a[i] = tile[63 - i] + more[1] + atomic_inc(&total);
    }";

#[test]
fn every_family_gets_a_code_object_that_needs_no_relocation() {
    let old = ["gfx900", "gfx906", "gfx90a", "gfx942", "gfx950"].map(|chip| (chip, 64));
    let new = ["gfx1010", "gfx1030", "gfx1100", "gfx1201"].into_iter().flat_map(|chip| [(chip, 32), (chip, 64)]);
    let mut compiler = Compiler::start(gpu("gfx900", 64));
    for (chip, wave_size) in old.into_iter().chain(new) {
        compiler.target = gpu(chip, wave_size);
        let code = compiler.generate(&compiler.build(KERNEL, "-cl-std=CL3.0"), "k");
        assert_eq!((code.width, code.local_bytes, code.private_bytes, code.max_group_size), (wave_size, 256, 0, 1024));
        let file = object::File::parse(&code.image[..]).unwrap();
        assert!(file.symbol_by_name("k.kd").is_some());
        assert!(
            file.sections().all(|section| !section.name().unwrap().starts_with(".rel") || section.data() == Ok(&[]))
        );
        assert!(code.image.windows(chip.len()).any(|text| text == chip.as_bytes()));
    }
}

#[test]
fn ir_made_for_one_chip_serves_another() {
    let program = Compiler::start(gpu("gfx1100", 32)).build(KERNEL, "-cl-std=CL3.0");
    assert_eq!(Compiler::start(gpu("gfx90a", 64)).generate(&program, "k").width, 64);
}

#[test]
fn source_sees_its_chip_and_may_use_its_instructions() {
    let text = "#if !__AMDGCN__ || !__gfx1100__\n#error\n#endif
        kernel void k(global uint *a) { uint x; __asm__(\"v_not_b32 %0, %1\" : \"=v\"(x) : \"v\"(*a));
                                        *a = __builtin_amdgcn_readfirstlane(x); }";
    let compiler = Compiler::start(gpu("gfx1100", 32));
    assert_eq!(compiler.generate(&compiler.build(text, ""), "k").private_bytes, 0);
}

#[test]
fn a_kernel_short_of_registers_gets_smaller_groups_instead_of_scratch() {
    let text = "kernel void k(global volatile float *a) {
        float v[150];
        _Pragma(\"unroll\") for (int i = 0; i < 150; i++) v[i] = a[get_local_id(0)];
        _Pragma(\"unroll\") for (int i = 0; i < 150; i++) a[get_local_id(0)] = v[i];
    }
    kernel __attribute__((reqd_work_group_size(8, 8, 1))) void fixed() {}";
    let compiler = Compiler::start(gpu("gfx906", 64));
    let program = compiler.build(text, "");
    let code = compiler.generate(&program, "k");
    assert_eq!((code.max_group_size, code.private_bytes), (256, 0));
    assert_eq!(compiler.generate(&program, "fixed").max_group_size, 64);
}

/// None of them has a private array that it indexes at run time, or more values than there are registers.
#[test]
fn the_benchmarks_need_no_scratch() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/kernels");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|kind| kind == "cl")).collect();
    assert!(!paths.is_empty());
    let mut with_scratch = Vec::new();
    for (chip, wave_size) in [("gfx906", 64), ("gfx1100", 32)] {
        let compiler = Compiler::start(gpu(chip, wave_size));
        for path in &paths {
            let program = compiler.build(std::fs::read(path).unwrap(), "-cl-std=CL3.0");
            let codes = program.kernels.iter().map(|kernel| compiler.generate(&program, &kernel.name));
            with_scratch
                .extend(codes.filter(|code| code.private_bytes > 0).map(|code| (chip, path, code.private_bytes)));
        }
    }
    assert_eq!(with_scratch, []);
}

#[test]
fn a_huge_kernel_keeps_its_calls_and_a_stack_of_known_size() {
    let text = "#define TIMES_8(x) x x x x x x x x
        void step(uint *v) { TIMES_8(TIMES_8(v[v[0] & 7] += v[1] * v[2] + v[3];)) }
        void steps(uint *v) { TIMES_8(TIMES_8(step(v);)) }
        kernel void k(global uint *a) { uint v[8] = {*a, 1, 2, 3}; TIMES_8(steps(v);) *a = v[7]; }";
    for (chip, wave_size) in [("gfx906", 64), ("gfx1100", 32)] {
        let compiler = Compiler::start(gpu(chip, wave_size));
        let code = compiler.generate(&compiler.build(text, ""), "k");
        assert!(code.image.len() < 64 << 10 && (32..256).contains(&code.private_bytes), "{chip}");
        assert_eq!(code.max_group_size, 1024);
        let file = object::File::parse(&code.image[..]).unwrap();
        let (descriptor, section) = (file.symbol_by_name("k.kd").unwrap(), file.section_by_name(".rodata").unwrap());
        const USES_DYNAMIC_STACK: u8 = 1 << 3;
        assert_eq!(section.data_range(descriptor.address() + 57, 1).unwrap().unwrap()[0] & USES_DYNAMIC_STACK, 0);
    }
}
