use std::process::Command;

use crate::client::{EXECUTABLE, assert_has};

/// Standard output on success, and standard error on failure.
fn run(arguments: &[&str]) -> Result<String, String> {
    run_on("kernel void first(global int *a) { a[get_global_id(0)] = N; }\nkernel void second() {}", arguments)
}

fn run_on(text: &str, arguments: &[&str]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("two.cl"), text).unwrap();
    let output = Command::new(EXECUTABLE).current_dir(&folder).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn the_width_of_each_kernel_is_the_default_output() {
    let output = run(&["two.cl", "--options", "-DN=1"]).unwrap();
    assert_has(&output, "; first: width");
    assert_has(&output, "; second: width");
}

#[test]
fn stages_of_one_kernel_are_printed_for_the_target_asked_for() {
    let print = |target: &[&str]| {
        run(&[&["two.cl", "--options", "-DN=1", "--kernel", "first", "--print", "kernel,asm"], target].concat())
            .unwrap()
    };
    let cpu = print(&["--isa", "avx512", "--width", "16"]);
    assert_has(&cpu, "spir_kernel void @first");
    assert_has(&cpu, "zmm");
    assert!(!cpu.contains("second"));
    assert_has(&print(&["--gpu", "gfx1100", "--width", "64"]), "global_store_b32");
}

#[test]
fn mistakes_are_explained() {
    assert_has(&run(&["two.cl"]).unwrap_err(), "two.cl:1:58: error: use of undeclared identifier 'N'");
    assert_has(&run(&["absent.cl"]).unwrap_err(), "cannot read absent.cl");
    assert_has(&run(&["two.cl", "--print", "x"]).unwrap_err(), "the stages are program, kernel");
    assert_has(&run(&["two.cl", "--width", "3"]).unwrap_err(), "the width must be one of");
}

#[test]
fn a_gpus_atomics_for_all_devices_are_those_that_pcie_carries() {
    let instructions = |scope: &str| {
        let text = "kernel void k(global atomic_uint *a, global uint *legacy) {
            atomic_fetch_or_explicit(a, get_global_id(0), memory_order_relaxed, SCOPE);
            atomic_fetch_add_explicit(a + 1, get_global_id(0), memory_order_relaxed, SCOPE);
            atomic_xor(legacy, get_global_id(0));
        }";
        let options = format!("--options=-cl-std=CL3.0 -DSCOPE=memory_scope_{scope}");
        let asm = run_on(text, &["two.cl", &options, "--gpu", "gfx1100", "--print", "asm"]).unwrap();
        ["or", "cmpswap", "add", "xor"].map(|name| asm.contains(&format!("global_atomic_{name}_")))
    };
    // At the device's scope the choice is made at run time, by whether the GPU can reach the host's pages.
    assert_eq!(instructions("device"), [true, true, true, true]);
    assert_eq!(instructions("all_devices"), [false, true, true, true]);
}
