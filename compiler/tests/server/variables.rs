use amdocl_abi::program::Variables;

use crate::client::{CPU, Compiler};

#[test]
fn the_block_holds_values_and_addresses_with_zeros_last() {
    let text = r#"global float zeros[1000];
                  global struct { char c; short2 v; double d; } s = {1, (short2)(2, -1), 2.0};
                  global short2 *global p = &s.v;
                  constant char name[] = "hi";
                  constant char *global q = name + 1;
                  kernel void k(global int *out) { *out = zeros[1] + p->x + *q; }"#;
    let initial = [
        &[1, 0, 0, 0, 2, 0, 255, 255][..],
        &2f64.to_le_bytes(),
        &4u64.to_le_bytes(),
        b"hi\0\0\0\0\0\0",
        &25u64.to_le_bytes(),
    ];
    for compiler in Compiler::both() {
        let program = compiler.build(text, "-cl-std=CL3.0");
        let expected = Variables { bytes: 4040, alignment: 8, initial: initial.concat(), relocations: vec![16, 32] };
        assert_eq!(program.variables, expected);
        compiler.generate(&program, "k");
    }
}

#[test]
fn plain_constants_stay_with_the_code() {
    let program =
        Compiler::start(CPU).build("constant int t[] = {1, 2}; kernel void k(global int *a) { *a = t[*a]; }", "");
    assert_eq!(program.variables.bytes, 0);
}

#[test]
fn a_constant_that_points_at_a_variable_joins_the_block() {
    let text = "global long v; global long *constant p[] = {0, &v}; kernel void k(int i) { *p[i] = 1; }";
    let variables = Compiler::start(CPU).build(text, "-cl-std=CL3.0").variables;
    assert_eq!((variables.bytes, &variables.relocations[..], variables.initial[8]), (24, &[8][..], 16));
}

#[test]
fn constructors_run_at_build_time() {
    let text =
        "struct S { int v; S(int x) : v(x * 2) {} }; global S s(21); kernel void k(global int *a) { *a = s.v++; }";
    for compiler in Compiler::both() {
        assert_eq!(compiler.build(text, "-cl-std=CLC++").variables.initial, [42, 0, 0, 0]);
    }
}
