use std::ffi::CStr;
use std::ptr::{null, null_mut};

use crate::support::cl::*;
use crate::support::*;
use crate::{FOLD, fold, random};

fn compile(program: &Program, headers: &[(&CStr, &Program)]) -> Result<()> {
    let (names, programs): (Vec<_>, Vec<_>) =
        headers.iter().map(|(name, header)| (name.as_ptr(), header.raw())).unzip();
    let (names, programs) = if headers.is_empty() { (null(), null()) } else { (names.as_ptr(), programs.as_ptr()) };
    check(unsafe {
        clCompileProgram(program.raw(), 0, null(), null(), headers.len() as _, programs, names, None, null_mut())
    })
}

/// A failed link has a program too.
fn link(context: &Context, options: &CStr, inputs: &[&Program]) -> (Option<Program>, cl_int) {
    let (inputs, mut code) = (inputs.iter().map(|input| input.raw()).collect::<Vec<_>>(), 0);
    unsafe {
        let raw = clLinkProgram(
            context.raw(),
            0,
            null(),
            options.as_ptr(),
            inputs.len() as _,
            inputs.as_ptr(),
            None,
            null_mut(),
            &mut code,
        );
        ((!raw.is_null()).then(|| Program::from_raw(raw)), code)
    }
}

fn check_folds(session: &Session, program: &Program) {
    let buffer = session.buffer(&[1u32; 8]);
    session.run(&program.kernel("fold"), &[&buffer, &2u32], &[8], None);
    assert_eq!(session.read(&buffer), [fold(1, 2); 8]);
}

#[test]
fn a_failed_build_names_the_line_and_can_be_repeated() {
    let session = Session::new();
    let program = session.context.program(format!("\nconstant int n = MISSING;\n{FOLD}\0"));
    assert_eq!(program.try_build("-no-such-option"), Err(CL_INVALID_BUILD_OPTIONS));
    assert_eq!(program.try_build(""), Err(CL_BUILD_PROGRAM_FAILURE));
    assert!(program.log().contains(":2:") && program.log().contains("MISSING"), "{}", program.log());
    assert_eq!(program.build_info::<cl_int>(CL_PROGRAM_BUILD_STATUS), [CL_BUILD_ERROR as cl_int]);
    assert_eq!(program.try_kernel("fold"), Err(CL_INVALID_PROGRAM_EXECUTABLE));
    program.try_build("-DMISSING=1").unwrap();
    assert_eq!(program.try_kernel("other"), Err(CL_INVALID_KERNEL_NAME));
    check_folds(&session, &program);
}

#[test]
fn a_call_that_is_refused_for_its_options_leaves_what_was_built() {
    let session = Session::new();
    let program = session.build(FOLD, "-DEARLIER");
    let binary = program.binary();
    assert_eq!(program.try_build("-no-such-option"), Err(CL_INVALID_BUILD_OPTIONS));
    assert!(program.log().contains("-no-such-option"), "{}", program.log());
    assert_eq!(program.build_info::<cl_int>(CL_PROGRAM_BUILD_STATUS), [CL_BUILD_SUCCESS as cl_int]);
    assert_eq!(program.build_info::<u8>(CL_PROGRAM_BUILD_OPTIONS), b"-DEARLIER\0");
    assert_eq!(program.binary(), binary);
    check_folds(&session, &program);

    let object = session.context.program(FOLD);
    compile(&object, &[]).unwrap();
    assert_eq!(object.try_build("-no-such-option"), Err(CL_INVALID_BUILD_OPTIONS));
    check_folds(&session, &link(&session.context, c"", &[&object]).0.unwrap());
}

#[test]
fn a_program_with_kernels_cannot_be_rebuilt() {
    let program = Session::new().build(FOLD, "");
    let kernel = program.kernel("fold");
    assert_eq!(program.try_build(""), Err(CL_INVALID_OPERATION));
    drop(kernel);
    assert_eq!(program.try_build(""), Ok(()));
}

#[test]
fn a_binary_runs_again_and_any_damage_is_refused() {
    let (session, mut random) = (Session::new(), random(1));
    let original = session.build(FOLD, "");
    original.kernel("fold");
    let binary = original.binary();
    let load = |bytes: &[u8]| session.context.try_program_from_binary(&session.device, bytes);
    let program = load(&binary).unwrap();
    program.try_build("").unwrap();
    check_folds(&session, &program);
    for _ in 0..50 {
        let mut flipped = binary.clone();
        flipped[random(binary.len())] ^= 1 << random(8);
        assert_eq!(load(&flipped), Err(CL_INVALID_BINARY));
        assert_eq!(load(&binary[..1 + random(binary.len() - 1)]), Err(CL_INVALID_BINARY));
    }
}

#[test]
fn objects_link_through_headers_libraries_and_binaries() {
    let session = Session::new();
    let context = &session.context;
    let header = context.program("uint triple(uint);");
    let helper = context.program("uint triple(uint x) { return 3 * x; }");
    let main = context.program(
        "#include \"sub/triple.h\"
        kernel void fold(global uint *a, uint k) { a[get_global_id(0)] = triple(a[get_global_id(0)]) + k; }",
    );
    assert_eq!(link(context, c"", &[&main]), (None, CL_INVALID_OPERATION));
    assert_eq!(compile(&main, &[]), Err(CL_COMPILE_PROGRAM_FAILURE));
    compile(&main, &[(c"sub/triple.h", &header)]).unwrap();
    compile(&helper, &[]).unwrap();

    let (failed, code) = link(context, c"", &[&main]);
    assert_eq!(code, CL_LINK_PROGRAM_FAILURE);
    assert!(failed.unwrap().log().contains("triple"));
    assert_eq!(link(context, c"-no-such-option", &[&main]), (None, CL_INVALID_LINKER_OPTIONS));

    let library = link(context, c"-create-library", &[&helper]).0.unwrap().binary();
    let library = context.try_program_from_binary(&session.device, &library).unwrap();
    assert_eq!(library.build_info::<cl_uint>(CL_PROGRAM_BINARY_TYPE), [CL_PROGRAM_BINARY_TYPE_LIBRARY as cl_uint]);
    check_folds(&session, &link(context, c"", &[&main, &library]).0.unwrap());
}

#[test]
fn kernels_share_their_programs_variables_and_no_others() {
    let session = Session::new();
    let source = "global int counts[2] = {0, 40}, rest[100]; global int *global count = &counts[1];
        kernel void bump() { ++*count; }
        kernel void show(global int *out) { *out = counts[1] + rest[99]; }";
    let out = session.zeroed::<i32>(1);
    for bumps in [2, 1] {
        let program = session.build(source, "-cl-std=CL3.0");
        (0..bumps).for_each(|_| session.run(&program.kernel("bump"), &[], &[1], None));
        session.run(&program.kernel("show"), &[&out], &[1], None);
        assert_eq!(session.read(&out), [40 + bumps]);
    }
}

#[test]
fn the_image_macro_agrees_with_the_device() {
    let session = Session::new();
    let source = "kernel void k(global uint *answer) {
        #ifdef __IMAGE_SUPPORT__
        *answer = __IMAGE_SUPPORT__;
        #endif
    }";
    let answer = session.zeroed::<u32>(1);
    session.run(&session.build(source, "").kernel("k"), &[&answer], &[1], None);
    assert_eq!(session.read(&answer), [session.device.info::<u32>(CL_DEVICE_IMAGE_SUPPORT)]);
}
