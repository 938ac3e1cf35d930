use std::net::Shutdown;
use std::process::Command;

use amdocl_abi::protocol::Job;

use crate::client::{CPU, Compiler, assert_has, gpu, source};

fn refusal(text: String) -> String {
    Compiler::start(CPU).refusal(Job::Build(source(text, "")))
}

#[test]
fn deep_nesting_is_refused_with_a_reason() {
    let kernel = |expression: String| format!("kernel void k(global int *a) {{ *a = {expression}; }}");
    assert_has(&refusal(kernel(format!("{}1{}", "(".repeat(100_000), ")".repeat(100_000)))), "nesting level exceeded");
    assert_has(&refusal(kernel(format!("{}*a", "!".repeat(1_000_000)))), "nested too deeply");
}

#[test]
fn long_chains_build() {
    let text = format!("kernel void k(global int *a) {{ *a = 0{}; }}", " + a[1]".repeat(10_000));
    assert_eq!(Compiler::start(CPU).build(text, "").kernels.len(), 1);
}

#[test]
fn macros_cannot_expand_for_ever() {
    let levels: String = (1..60).map(|level| format!("#define M{level} M{0} M{0}\n", level - 1)).collect();
    assert_has(&refusal(format!("#define M0\n{levels}M59")), "too many tokens");
}

#[test]
fn calls_cannot_multiply_for_ever() {
    let levels: String = (1..60).map(|level| format!("void f{level}() {{ f{0}(); f{0}(); }}\n", level - 1)).collect();
    assert_has(&refusal(format!("void f0() {{}}\n{levels}kernel void k() {{ f59(); }}")), "once its calls are inlined");
}

#[test]
fn what_only_the_back_end_can_refuse_still_fails_the_build() {
    let with = |array: &str| format!("kernel void k(global int *a) {{ {array}; p[a[1]] = 1; a[0] = p[a[2]]; }}");
    assert_has(&refusal(with("int *p = __builtin_alloca(a[0])")), "is not a constant");
    assert_has(&refusal(with("int p[9] __attribute__((aligned(65536)))")), "cannot be aligned");
    let compiler = Compiler::start(gpu("gfx1100", 32));
    assert_has(
        &compiler.refusal(Job::Build(source("kernel void k() { __asm__(\"nonsense\"); }", ""))),
        "invalid instruction",
    );
    let pause = "void pause(int n) { __asm__ volatile(\"s_nop %0\" :: \"n\"(n)); } kernel void k() { pause(3); }";
    assert_eq!(compiler.build(pause, "").kernels.len(), 1);
}

#[test]
fn only_ordinary_files_within_the_limit_are_included() {
    let compiler = Compiler::start(CPU);
    assert!(Command::new("mkfifo").arg(compiler.folder.path().join("pipe.h")).status().unwrap().success());
    std::fs::File::create(compiler.folder.path().join("huge.h")).unwrap().set_len(1 << 30).unwrap();
    assert_has(&compiler.refusal(Job::Build(source("#include \"pipe.h\"", ""))), "not supported");
    assert_has(&compiler.refusal(Job::Build(source("#include \"huge.h\"", ""))), "too large");
}

#[test]
fn the_compiler_ends_with_its_host() {
    let mut compiler = Compiler::start(CPU);
    compiler.build("", "");
    compiler.socket.shutdown(Shutdown::Both).unwrap();
    assert!(compiler.process.wait().unwrap().success());
}
