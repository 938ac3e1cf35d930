//! Binaries that earlier releases wrote. Never replace one: a release adds its own, with
//! `cargo test --test api -- --ignored stored::write`, once for each device.

use std::fs;
use std::path::PathBuf;

use crate::support::cl::*;
use crate::support::{Local, Program, Session, Shape, isolated};

fn folder() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/api/binaries"].iter().collect()
}

fn extension(session: &Session) -> &'static str {
    if session.device.is_gpu() { "gpu" } else { "cpu" }
}

fn run_all() {
    let session = Session::new();
    let paths = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|kind| kind == extension(&session))).collect();
    assert!(paths.len() >= 4, "0.3.0 alone left four binaries for each device");
    for path in paths {
        let program = session.context.try_program_from_binary(&session.device, &fs::read(&path).unwrap()).unwrap();
        assert_eq!(program.try_build(""), Ok(()), "{path:?}: {}", program.log());
        match path.file_stem().unwrap().to_str().unwrap().rsplit('-').next() {
            Some("handles") => assert_eq!(relay(&session, &program), [22, 11, 2], "{path:?}"),
            Some("habits") => assert_eq!(habits(&session, &program), [0x2_0001, 0, 7], "{path:?}"),
            _ => assert_eq!(reverse(&session, &program), [126, 116, 110, 108], "{path:?}"),
        }
    }
}

fn habits(session: &Session, program: &Program) -> Vec<i32> {
    let out = session.zeroed::<i32>(3);
    session.run(&program.kernel("habits"), &[&out, &4], &[1], None);
    session.read(&out)
}

fn reverse(session: &Session, program: &Program) -> Vec<i32> {
    let (kernel, out) = (program.kernel("reverse"), session.zeroed::<i32>(4));
    let settings = [2, 0, 0, 49f32.to_bits()];
    (0..2).for_each(|_| session.run(&kernel, &[&out, &Local(16), &settings], &[4], Some(&[4])));
    session.read(&out)
}

fn relay(session: &Session, program: &Program) -> Vec<i32> {
    let _queue = session.context.default_device_queue(&session.device);
    let pipe = session.context.try_pipe(0, 4, 4).unwrap();
    let image = session.context.image([CL_R, CL_SIGNED_INT32], Shape::of([2, 1, 0, 0]), &[11, 22]);
    let sampler = session.context.try_sampler(&[(CL_SAMPLER_NORMALIZED_COORDS, CL_FALSE)]).unwrap();
    let out = session.zeroed::<i32>(3);
    session.run(&program.kernel("relay"), &[&out, &image.memory, &sampler, &pipe], &[1], None);
    session.read(&out)
}

#[test]
fn stored_binaries_run() {
    run_all();
}

#[test]
fn stored_binaries_run_on_a_lesser_cpu() {
    isolated(&[("AMDOCL_CPU_ISA", crate::support::LOWEST_ISA), ("TEST_DEVICE", "cpu")], run_all);
}

/// A binary with native code goes to another target and back, and the kernel's width tells which target its code is for.
/// `abi/tests/binary.rs` shows that another instruction set alone is enough to have the code made again.
#[test]
fn a_binary_of_this_build_is_remade_for_another_cpu() {
    let folder = tempfile::tempdir().unwrap();
    let binary = folder.path().join("binary");
    let pass_on = || {
        let (session, path) = (Session::new(), std::env::var("TEST_BINARY").unwrap());
        let program = match fs::read(&path) {
            Ok(stored) => session.context.try_program_from_binary(&session.device, &stored).unwrap(),
            Err(_) => session.context.program(include_str!("binaries/program.cl")),
        };
        assert_eq!(program.try_build("-cl-std=CL3.0"), Ok(()));
        assert_eq!(reverse(&session, &program), [126, 116, 110, 108]);
        let lanes: usize =
            program.kernel("reverse").group_info(&session.device, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE);
        assert_eq!(Ok(lanes.to_string()), std::env::var("AMDOCL_CPU_WIDTH"));
        fs::write(path, program.binary()).unwrap();
    };
    let own = [("TEST_BINARY", binary.to_str().unwrap()), ("TEST_DEVICE", "cpu")];
    for [isa, width] in [["", "32"], [crate::support::LOWEST_ISA, "16"], ["", "32"]] {
        if isolated(&[own, [("AMDOCL_CPU_ISA", isa), ("AMDOCL_CPU_WIDTH", width)]].concat(), pass_on).is_none() {
            return;
        }
    }
}

#[test]
#[ignore = "writes this release's binaries"]
fn write() {
    let session = Session::new();
    let (plain, handles) = (include_str!("binaries/program.cl"), include_str!("binaries/handles.cl"));
    for (source, options, kernel, suffix) in
        [(plain, "", "reverse", ""), (plain, "-g", "reverse", "-debug"), (handles, "", "relay", "-handles")]
    {
        let program = session.build(source, &format!("-cl-std=CL3.0 {options}"));
        let _with_code = program.kernel(kernel);
        let path = folder().join(format!("{}{suffix}.{}", env!("CARGO_PKG_VERSION"), extension(&session)));
        assert!(!path.exists(), "{path:?} is there to stay");
        fs::write(path, program.binary()).unwrap();
    }
}
