//! `AMDOCL_DUMP_DIR` and `AMDOCL_BUILD_OPTIONS`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::compile_and_link;
use crate::support::cl::*;
use crate::support::*;

const SOURCE: &str = "kernel void answer(global int *a) { *a = TENS * 10 + ONES; }";

fn answer(session: &Session, program: &Program) -> i32 {
    let a = session.zeroed::<i32>(1);
    session.run(&program.kernel("answer"), &[&a], &[1], None);
    session.read(&a)[0]
}

/// The files of each program, by the text of its options.
fn programs_in(home: &Path) -> BTreeMap<String, impl Fn(&str) -> Vec<u8> + use<>> {
    let folders = fs::read_dir(home).unwrap().map(|entry| entry.unwrap().path());
    let reader = |folder: std::path::PathBuf| move |name: &str| fs::read(folder.join(name)).unwrap();
    folders.map(reader).map(|read| (String::from_utf8(read("options")).unwrap(), read)).collect()
}

#[test]
fn added_options_follow_the_programs_own_in_builds_and_compilations() {
    isolated(&[("AMDOCL_BUILD_OPTIONS", "-D ONES=2 -U TENS -D TENS=4")], || {
        let session = Session::new();
        let built = session.build(SOURCE, "-D TENS=1 -I folder\\");
        assert_eq!(answer(&session, &built), 42);
        assert_eq!(built.build_info::<u8>(CL_PROGRAM_BUILD_OPTIONS), b"-D TENS=1 -I folder\\\0");
        assert_eq!(answer(&session, &compile_and_link(&session, SOURCE, "// Nothing")), 42);
        assert_eq!(session.context.program(SOURCE).try_build("-I"), Err(CL_INVALID_BUILD_OPTIONS));
    });
}

#[test]
fn each_program_is_written_once_even_if_it_does_not_build() {
    let home = crate::scratch("dump").join("programs");
    isolated(&[("AMDOCL_DUMP_DIR", home.to_str().unwrap()), ("AMDOCL_BUILD_OPTIONS", "-DONES=2")], || {
        let (session, module) = (Session::new(), spir_v(SOURCE, "-DTENS=1 -DONES=1"));
        for _ in 0..2 {
            session.build(SOURCE, "-DTENS=3");
        }
        assert_eq!(session.context.program("no program").try_build("-w"), Err(CL_BUILD_PROGRAM_FAILURE));
        session.context.try_program_from_il(&module).unwrap().try_build("-cl-mad-enable").unwrap();
        compile_and_link(&session, &format!("#include \"tools/header.h\"\n{SOURCE}"), "#define TENS 5");

        let programs = programs_in(&home);
        assert_eq!(fs::read_dir(&home).unwrap().count(), 4);
        assert_eq!(programs["-DTENS=3\n-DONES=2"]("source.cl"), SOURCE.as_bytes());
        assert_eq!(programs["-w\n-DONES=2"]("source.cl"), b"no program");
        assert_eq!(programs["-cl-mad-enable\n-DONES=2"]("module.spv"), module);
        assert_eq!(programs["\n-DONES=2"]("headers/tools/header.h"), b"#define TENS 5");
    });
}

#[test]
fn a_folder_that_cannot_be_made_gets_one_warning_and_the_builds_go_on() {
    let file = crate::scratch("no-dump").join("file");
    fs::write(&file, "").unwrap();
    let builds = || {
        let session = Session::new();
        for ones in [1, 2] {
            assert_eq!(answer(&session, &session.build(SOURCE, &format!("-DTENS=0 -DONES={ones}"))), ones);
        }
    };
    let Some(output) = isolated(&[("AMDOCL_DUMP_DIR", file.to_str().unwrap())], builds) else { return };
    let warnings = String::from_utf8_lossy(&output.stderr);
    assert!(warnings.starts_with("amdocl: cannot write programs to ") && warnings.lines().count() == 1, "{warnings}");
}
