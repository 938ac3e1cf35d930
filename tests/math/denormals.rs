//! `-cl-denorms-are-zero` flushes, and only in the program that asked for it.

use std::ptr::{null, null_mut};

use crate::support::{self, NULL, Program, Session, cl};

/// A denormal result, a denormal operand, the same result from constants, and a denormal half.
const SOURCE: &str = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(global uint4 *out, float small, float factor, float denormal) {
        float known_small = 0x1p-100f, known_factor = 0x1p-40f;
        out[get_global_id(0)] = (uint4)(as_uint(small * factor), as_uint(denormal / factor),
                                        as_uint(known_small * known_factor), as_ushort((half)(factor * 0x1p20f)));
    }";

const KEPT: [u32; 4] = [1 << 9, 27 << 23, 1 << 9, 1 << 4];
const FLUSHED: [u32; 4] = [0, 0, 0, 1 << 4];

fn expect(session: &Session, program: &Program, bits: [u32; 4]) {
    // On the CPU, this many work-items are shared among threads.
    let items = if session.device.is_gpu() { 64 } else { 1 << 18 };
    let (out, power) = (session.zeroed::<[u32; 4]>(items), |exponent: i32| f64::from(exponent).exp2() as f32);
    session.run(&program.kernel("k"), &[&out, &power(-100), &power(-40), &power(-140)], &[items], None);
    assert_eq!(session.read(&out).into_iter().find(|&seen| seen != bits), None);
}

fn linked(session: &Session, compile_options: &std::ffi::CStr, link_options: &std::ffi::CStr) -> Program {
    let object = session.context.program(SOURCE);
    let (compile, link) = (compile_options.as_ptr(), link_options.as_ptr());
    // SAFETY: the handles are alive, the options end with a null, and the lists that are null are empty.
    unsafe {
        support::check(cl::clCompileProgram(object.raw(), 0, null(), compile, 0, null(), null_mut(), None, NULL))
            .unwrap();
        let context = session.context.raw();
        let linked =
            support::create(|code| cl::clLinkProgram(context, 0, null(), link, 1, &object.raw(), None, NULL, code));
        Program::from_raw(linked.unwrap())
    }
}

#[test]
fn the_option_flushes_at_any_step_and_leaves_other_programs_alone() {
    let session = Session::new();
    let plain = session.build(SOURCE, "");
    let built = session.build(SOURCE, "-cl-denorms-are-zero");
    let stored = session.context.try_program_from_binary(&session.device, &built.binary()).unwrap();
    stored.try_build("").unwrap();
    let option = c"-cl-denorms-are-zero";
    for flushing in [built, stored, linked(&session, option, c""), linked(&session, c"", option)] {
        expect(&session, &flushing, FLUSHED);
        expect(&session, &plain, KEPT);
    }
}

#[test]
fn the_option_flushes_on_simulated_gpu() {
    support::simulated("gfx1100", &[], the_option_flushes_at_any_step_and_leaves_other_programs_alone);
}

#[test]
fn a_double_that_is_flushed_on_its_way_to_a_float_is_not_positive() {
    let session = Session::new();
    for lanes in ["", "2", "3", "16"] {
        let source = format!(
            "kernel void k(global int{lanes} *out, double tiny) {{
                out[get_global_id(0)] = convert_float{lanes}((double{lanes})(tiny * (get_global_id(0) + 1))) > 0;
            }}"
        );
        let (kernel, out) = (session.build(source, "-cl-denorms-are-zero").kernel("k"), session.zeroed::<i32>(16 * 32));
        session.run(&kernel, &[&out, &1e-42f64], &[32], None);
        assert_eq!(session.read(&out), [0; 16 * 32]);
    }
}
