//! Binaries that earlier releases wrote. Never replace one: a release adds its own, with
//! `cargo test --test api -- --ignored stored::write`, once for each device.

use std::fs;
use std::path::PathBuf;

use crate::support::{Local, Session, isolated};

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
    assert!(!paths.is_empty());
    for path in paths {
        let program = session.context.try_program_from_binary(&session.device, &fs::read(&path).unwrap()).unwrap();
        assert_eq!(program.try_build(""), Ok(()), "{path:?}: {}", program.log());
        let (kernel, out) = (program.kernel("reverse"), session.zeroed::<i32>(4));
        let settings = [2, 0, 0, 49f32.to_bits()];
        (0..2).for_each(|_| session.run(&kernel, &[&out, &Local(16), &settings], &[4], Some(&[4])));
        assert_eq!(session.read(&out), [126, 116, 110, 108], "{path:?}");
    }
}

#[test]
fn stored_binaries_run() {
    run_all();
}

#[test]
fn stored_binaries_run_on_a_lesser_cpu() {
    isolated(&[("AMDOCL_CPU_ISA", "sse2"), ("TEST_DEVICE", "cpu")], run_all);
}

#[test]
#[ignore = "writes this release's binary"]
fn write() {
    let session = Session::new();
    let program = session.build(include_str!("binaries/program.cl"), "-cl-std=CL3.0");
    let _with_code = program.kernel("reverse");
    let path = folder().join(format!("{}.{}", env!("CARGO_PKG_VERSION"), extension(&session)));
    assert!(!path.exists(), "{path:?} is there to stay");
    fs::write(path, program.binary()).unwrap();
}
