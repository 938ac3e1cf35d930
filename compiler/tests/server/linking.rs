use amdocl_abi::options::{ApiCall, Options};
use amdocl_abi::program::{Ir, Linkage};
use amdocl_abi::protocol::Job;

use crate::client::{CPU, Compiler, assert_has, source};

const CALLER: &str = "int f(int);\nkernel void k(global int *a) {\n  a[0] = f(a[1]);\n}";
const CALLEE: &str = "int f(int x) { return x + 1; }";

fn object(compiler: &Compiler, text: &str) -> Ir {
    compiler.program(Job::Compile(source(text, ""))).ir
}

fn link(inputs: &[&Ir], options: &str) -> Job {
    Job::Link {
        inputs: inputs.iter().copied().cloned().collect(),
        options: Options::parse(options, ApiCall::Link).unwrap(),
    }
}

#[test]
fn objects_and_libraries_link_to_a_kernel() {
    for compiler in Compiler::both() {
        let library = compiler.program(link(&[&object(&compiler, CALLEE)], "-create-library"));
        assert_eq!(library.ir.linkage, Linkage::Library);
        let program = compiler.program(link(&[&object(&compiler, CALLER), &library.ir], ""));
        assert_eq!((program.ir.linkage, program.kernels[0].name.as_str()), (Linkage::Executable, "k"));
        assert!(compiler.generate(&program, "k").image.starts_with(b"\x7fELF"));
    }
}

#[test]
fn an_undefined_function_is_placed_by_a_build_and_by_a_link() {
    let compiler = Compiler::start(CPU);
    let expected = "<source>:3:10: error: undefined function 'f'\n";
    assert_eq!(compiler.refusal(Job::Build(source(CALLER, ""))), expected);
    assert_eq!(compiler.refusal(link(&[&object(&compiler, CALLER)], "")), expected);
}

#[test]
fn an_undefined_variable_or_overload_is_named() {
    let text = "extern constant int limit;\nint __attribute__((overloadable)) g(int);\n\
                kernel void k(global int *a) { a[0] = g(limit); }";
    let log = Compiler::start(CPU).refusal(Job::Build(source(text, "")));
    assert_has(&log, "<source>:3:41: error: undefined variable 'limit'");
    assert_has(&log, "undefined function 'g'");
}

#[test]
fn what_no_kernel_reaches_may_be_undefined() {
    let program = Compiler::start(CPU).build("int f(void); int g(void) { return f(); } kernel void k() {}", "");
    assert_eq!(program.kernels.len(), 1);
}

#[test]
fn recursion_is_placed() {
    let text = "int f(int x) {\n  if (x < 2) return x;\n  return f(x - 1) - f(x - 2); }\nkernel void k(global int *a) { *a = f(*a); }";
    assert_has(
        &Compiler::start(CPU).refusal(Job::Build(source(text, ""))),
        "<source>:3:10: error: recursive call to 'f'",
    );
}

#[test]
fn a_function_defined_twice_is_named() {
    let compiler = Compiler::start(CPU);
    let callee = object(&compiler, CALLEE);
    assert_has(&compiler.refusal(link(&[&callee, &callee], "")), "'f': symbol multiply defined");
}

#[test]
fn inline_functions_and_called_kernels_need_nothing_more() {
    let text = "inline int f(int x) { return x; } kernel void a(global int *p) { *p = f(p[1]); }
                kernel void b(global int *p) { a(p); }";
    for compiler in Compiler::both() {
        assert_eq!(compiler.generate(&compiler.build(text, ""), "b").name, "b");
    }
}

#[test]
fn an_executable_linked_alone_is_described_as_before() {
    let text = "global int v = 3; global int *global p = &v; kernel void k(global int *a, char c) { *a = *p; }";
    for compiler in Compiler::both() {
        let program = compiler.build(text, "-cl-std=CL3.0");
        let again = compiler.program(link(&[&program.ir], ""));
        assert_eq!((again.kernels, again.variables), (program.kernels, program.variables));
    }
}

#[test]
fn bad_bitcode_and_unknown_kernels_get_a_log() {
    let compiler = Compiler::start(CPU);
    let garbage = Ir { linkage: Linkage::Object, bitcode: b"BC\xc0\xdegarbage!".into() };
    assert_has(&compiler.refusal(link(&[&garbage], "")), "error: ");
    let program = compiler.build("kernel void k() {}", "").ir;
    assert_has(&compiler.refusal(Job::Generate { program, kernel: "other".into() }), "no such kernel");
}

#[test]
fn a_kernel_takes_nothing_from_its_neighbours() {
    let kernel = "kernel void k(global int *a) { *a = 1; }";
    let neighbour = "constant int t[4096] = {1, 2}; kernel void n(global int *a) { *a = t[*a]; }";
    for compiler in Compiler::both() {
        let code = |text: &str| compiler.generate(&compiler.build(text, ""), "k");
        assert_eq!(code(&format!("{neighbour} {kernel}")), code(kernel));
    }
}

#[test]
fn a_call_that_disagrees_with_the_definition_is_placed() {
    let compiler = Compiler::start(CPU);
    let log =
        compiler.refusal(link(&[&object(&compiler, CALLER), &object(&compiler, "int f(float x) { return x; }")], ""));
    assert_has(&log, "<source>:3:10: error: 'f' is defined with other types");
}

#[test]
fn inline_assembly_fails_the_build_on_the_cpu_unless_it_is_empty() {
    let compiler = Compiler::start(CPU);
    let kernel = |text: &str| format!("kernel void k() {{ __asm__ volatile(\"{text}\" ::: \"memory\"); }}");
    assert_has(&compiler.refusal(Job::Build(source(kernel("bar.sync 0;"), ""))), ":1:19: error: the CPU device has no");
    compiler.generate(&compiler.build(kernel(""), ""), "k");
}
