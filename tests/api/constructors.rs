//! Program-scope variables of C++ for OpenCL that have constructors and destructors.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use crate::support::cl::*;
use crate::support::*;

const CXX: &str = "-cl-std=CLC++2021";

/// LLVM evaluates neither the loop nor the built-in.
const TABLE: &str = "struct Table {
        int roots[100];
        Table(int factor) { for (int i = 0; i < 100; i++) roots[i] = sqrt(float(i * i)) * factor + 0.5f; }
    };
    Table table(3);
    int after = table.roots[2] + 1;
    kernel void k(global int *out) { out[0] = table.roots[99]++; out[1] = after; }
    kernel void other(global int *out) { out[0] = table.roots[99]; }";

#[track_caller]
fn check_table(session: &Session, program: &Program) {
    assert_eq!(program.try_build(CXX), Ok(()), "{}", program.log());
    assert_eq!(program.info_text(CL_PROGRAM_KERNEL_NAMES), "k;other");
    let out = session.zeroed::<i32>(2);
    for (name, wanted) in [("k", [297, 7]), ("other", [298, 7])] {
        session.run(&program.kernel(name), &[&out], &[1], None);
        assert_eq!(session.read(&out), wanted);
    }
}

#[test]
fn constructors_run_once_and_in_order() {
    let session = Session::new();
    let program = session.context.program(TABLE);
    check_table(&session, &program);
    check_table(&session, &session.context.try_program_from_binary(&session.device, &program.binary()).unwrap());
}

#[test]
fn the_initializer_of_spir_v_runs() {
    let session = Session::new();
    let bitcode = pipe("clang-15 -target spir64 -cl-std=CLC++2021 -emit-llvm -c -x clcpp - -o -", TABLE);
    check_table(&session, &session.context.try_program_from_il(&pipe("llvm-spirv-15 - -o -", bitcode)).unwrap());
}

/// The lines that `body` prints with a `>` before them.
fn printed(body: impl FnOnce(&Session)) -> Option<String> {
    let output = isolated(&[], || {
        println!();
        body(&Session::new());
    })?;
    let text = String::from_utf8(output.stdout).unwrap();
    Some(text.lines().filter_map(|line| line.strip_prefix('>')).collect::<Vec<_>>().join(" "))
}

const NOISY: &str = r#"struct Noisy {
        int n;
        Noisy(int n) : n(n) { printf(">+%d\n", n); }
        ~Noisy() { printf(">-%d\n", n); }
    };
"#;

#[test]
fn destructors_run_in_reverse_when_the_program_is_released() {
    let source = r#"#if !__opencl_cpp_global_destructor || !__opencl_cpp_destructor_with_address_spaces
        #error
        #endif
        struct Quiet { int n = 2; ~Quiet() global { printf(">-%d\n", n); } };
        extern Noisy late;
        int early_use() { return late.n; }
        namespace inner { Noisy first(1); }
        Quiet quiet;
        Noisy pair[2] = {3, 4};
        Noisy late(5);
        template <int N> int once() { static Noisy own(N); return own.n; }
        kernel void k(int n) { quiet.n *= 10; late.n = n ? once<7>() + once<6>() + early_use() : once<8>(); }"#;
    let text = printed(|session| {
        let program = session.build([NOISY, source].concat(), CXX);
        session.run(&program.kernel("k"), &[&1], &[1], None);
        session.queue.finish();
        println!(">release");
        drop(program);
        println!(">released");
    });
    text.inspect(|text| assert_eq!(text, "+1 +3 +4 +5 +7 +6 release -6 -7 -18 -4 -3 -20 -1 released"));
}

#[test]
fn objects_of_templates_lambdas_and_references_are_destroyed() {
    let source = "template <int N> struct Holder { static Noisy member; };
        template <> Noisy Holder<1>::member(1);
        const Noisy &temporary = Noisy(2);
        Noisy outer([] { static Noisy inner(3); return inner.n + 1; }());
        kernel void k() { Holder<1>::member.n += temporary.n * 10; }";
    let text = printed(|session| {
        session.run(&session.build([NOISY, source].concat(), CXX).kernel("k"), &[], &[1], None);
        session.queue.finish();
    });
    text.inspect(|text| assert_eq!(text, "+1 +2 +3 +4 -4 -3 -2 -21"));
}

#[test]
fn each_linked_unit_has_its_objects_constructed() {
    let text = printed(|session| {
        let options = CString::new(CXX).unwrap();
        let units = ["Noisy a(1);", "Noisy b(2); kernel void k() {}"].map(|rest| {
            let unit = session.context.program([NOISY, rest].concat());
            let (raw, options) = (unit.raw(), options.as_ptr());
            check(unsafe { clCompileProgram(raw, 0, null(), options, 0, null(), null(), None, null_mut()) }).unwrap();
            unit
        });
        let (context, units) = (session.context.raw(), units.each_ref().map(Program::raw));
        let link = |code: &mut _| unsafe {
            clLinkProgram(context, 0, null(), null(), 2, units.as_ptr(), None, null_mut(), code)
        };
        let program = unsafe { Program::from_raw(create(link).unwrap()) };
        session.run(&program.kernel("k"), &[], &[1], None);
        session.queue.finish();
    });
    text.inspect(|text| assert_eq!(text, "+1 +2 -2 -1"));
}
