use std::fs;
use std::path::Path;

use amdocl_abi::inputs::Found;
use amdocl_abi::protocol::Job;

use crate::client::{CPU, Compiler, assert_has, source};

const KERNEL: &str = "// A comment\n#define N \\\n 4\nkernel void k(global int *a) {\n    a[0] = N;\n}\n";

#[test]
fn errors_name_file_and_line_and_the_compiler_goes_on() {
    let compiler = Compiler::start(CPU);
    assert_has(&compiler.refusal(Job::Build(source("\nkernel void k() { x; }", ""))), "<source>:2:19: error:");
    assert_eq!(compiler.build(KERNEL, "").kernels.len(), 1);
}

#[test]
fn warnings_go_to_the_log_and_obey_their_options() {
    let compiler = Compiler::start(CPU);
    let run = |options| compiler.run(Job::Build(source("#warning careful\n", options)));
    assert_has(&run("").log, "warning: careful");
    assert!(run("").product.is_some() && run("-Werror").product.is_none());
    assert_eq!(run("-w").log, "");
}

#[test]
fn the_loose_conversions_of_old_c_are_only_warnings() {
    let compiler = Compiler::start(CPU);
    for line in ["global float2 *pair = p;", "long address = p;", "const count = 2;"] {
        let text = format!("kernel void k(global float *p) {{ {line} }}");
        let run = |options| compiler.run(Job::Build(source(text.clone(), options)));
        assert_has(&run("").log, "warning: ");
        assert!(run("").product.is_some() && run("-Werror").product.is_none(), "{line}");
    }
}

#[test]
fn a_clean_build_has_an_empty_log_in_every_language() {
    for compiler in Compiler::both() {
        for standard in ["CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0", "CL3.1", "CLC++", "CLC++2021"] {
            let reply = compiler.run(Job::Build(source(KERNEL, format!("-cl-std={standard}"))));
            assert!(reply.product.is_some() && reply.log.is_empty(), "{standard}: {}", reply.log);
        }
    }
}

#[test]
fn a_source_that_names_no_version_and_needs_3_0_is_built_as_that() {
    let text = "kernel void k(global float *sum) { atomic_fetch_add((global atomic_float *)sum, 1.0f); }";
    for compiler in Compiler::both() {
        let run = |options| compiler.run(Job::Build(source(text, options)));
        assert_has(&run("").log, "was built as with -cl-std=CL3.0");
        assert!(!run("").log.contains("error") && run("-w").log.is_empty());
        assert!(compiler.build(text, "").kernels[0].uniform_groups);
        assert!(run("-cl-std=CL1.2").product.is_none());
        assert_has(&compiler.refusal(Job::Build(source(format!("{text} }}"), ""))), "atomic_float");
    }
}

#[test]
fn macros_tell_the_language_and_the_device() {
    let compiler = Compiler::start(CPU);
    let holds = |condition, options| compiler.build(format!("#if !({condition})\n#error\n#endif"), options);
    holds("__OPENCL_C_VERSION__ == 120 && __OPENCL_VERSION__ >= 300 && cl_khr_fp64 && !__opencl_c_pipes", "");
    holds("__OPENCL_C_VERSION__ == CL_VERSION_3_1 && __opencl_c_fp64 && __opencl_c_int64", "-cl-std=CL3.1");
    holds("__FAST_RELAXED_MATH__ && __ENDIAN_LITTLE__ && A == 2 && !defined B", "-cl-fast-relaxed-math -DA=2 -DB -UB");
    let mut bare = source("kernel void k(global double *a) {}", "");
    bare.dialect.features.clear();
    assert_has(&compiler.refusal(Job::Build(bare)), "cl_khr_fp64");
}

#[test]
fn source_builds_the_same_however_it_was_saved() {
    let compiler = Compiler::start(CPU);
    let clean = compiler.build(KERNEL, "");
    let saved = [
        KERNEL.replace('\n', "\r\n").into_bytes(),
        KERNEL.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{KERNEL}").into_bytes(),
        [b"// caf\xe9\n/* \xa9 */", KERNEL.as_bytes()].concat(),
        KERNEL.trim_end().into(),
    ];
    for text in saved {
        assert_eq!(compiler.build(&text, "-Werror"), clean);
    }
}

#[test]
fn files_read_and_missed_are_reported() {
    let compiler = Compiler::start(CPU);
    let folder = compiler.folder.path().join("é b");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("n.h"), "#define N 1").unwrap();
    let inputs = compiler.run(Job::Build(source("#include \"n.h\"", "-I gone -I\"é b\""))).inputs.unwrap();
    let input = |path| inputs.iter().find(|input| input.path == Path::new(path)).expect(path);
    assert_eq!(input("é b/n.h").hash, Some(blake3::hash(b"#define N 1").into()));
    assert_eq!([input("./n.h").found, input("gone").found], [Found::Nothing; 2]);
    let inputs = compiler.run(Job::Build(source(KERNEL, ""))).inputs.unwrap();
    assert!(inputs.iter().all(|input| input.hash.is_none()) && inputs.len() <= 2, "{inputs:?}");
}

#[test]
fn a_program_that_reads_the_clock_is_not_for_the_cache() {
    assert_eq!(Compiler::start(CPU).run(Job::Build(source("constant char t[] = __TIME__;", ""))).inputs, None);
}

#[test]
fn given_headers_come_before_files_and_the_first_of_a_name_counts() {
    let compiler = Compiler::start(CPU);
    fs::write(compiler.folder.path().join("top.h"), "#error").unwrap();
    let mut job = source("#include <sub/a.h>\n#if A + TOP != 3\n#error\n#endif", "");
    let headers = [("sub/a.h", "#include \"../top.h\"\n#define A 1"), ("top.h", "#define TOP 2"), ("top.h", "#error")];
    job.headers = headers.map(|(name, text)| (name.into(), text.as_bytes().to_vec().into())).into();
    compiler.program(Job::Compile(job));
}

#[test]
fn the_value_of_an_option_is_never_taken_for_a_flag() {
    let compiler = Compiler::start(CPU);
    compiler.build(KERNEL, "-I -dependency-file -I written -I -load -I @absent");
    assert_eq!(fs::read_dir(compiler.folder.path()).unwrap().count(), 0);
}
