//! The driver over a long time, in large numbers, and when the machine lets it down. Each test has its own process.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is a call that the test spells out")]

mod compiler;
mod kernels;
mod room;
mod soak;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Output;

use amdocl_test_support as support;
use support::{Buffer, Kernel, Session, fold, isolated, tree};

/// What [`fold`] does, as a different program for each `k`.
fn fold_source(k: u32) -> String {
    format!("kernel void fold(global uint *a) {{ size_t i = get_global_id(0); a[i] = a[i] * 3 + {k}u; }}")
}

fn kernel_for(session: &Session, k: u32) -> Kernel {
    session.build(fold_source(k), "").kernel("fold")
}

/// Builds and runs a program, on a buffer that holds `value` throughout.
#[track_caller]
fn assert_folds(session: &Session, data: &Buffer<u32>, value: u32, k: u32) {
    session.run(&kernel_for(session, k), &[data], &[data.len], None);
    assert!(session.read(data).iter().all(|&word| word == fold(value, k)));
}

/// As [`isolated`], in a new folder, with an empty cache in `cache`, and a compiler whose process can be found.
fn in_own_folder(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Output> {
    if let Some(folder) = std::env::var_os("TEST_FOLDER") {
        std::env::set_current_dir(folder).unwrap();
        install_compiler("");
        return isolated(&[], body);
    }
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let [own, compiler, cache] = ["", "compiler", "cache"].map(|name| folder.path().join(name).display().to_string());
    let ours = [("TEST_FOLDER", &*own), ("AMDOCL_COMPILER", &compiler), ("AMDOCL_CACHE_DIR", &cache)];
    isolated(&[&ours, variables].concat(), body)
}

fn own_folder() -> PathBuf {
    std::env::var_os("TEST_FOLDER").unwrap().into()
}

/// A script that notes its process, runs `first`, and becomes the compiler.
fn install_compiler(first: &str) {
    let (script, real) = (own_folder().join("compiler"), tree().join("libexec/amdocl-compiler"));
    fs::write(&script, format!("#!/bin/sh\necho $$ >> \"$0.id\"\n{first}\nexec '{}' \"$@\"\n", real.display()))
        .unwrap();
    fs::set_permissions(&script, PermissionsExt::from_mode(0o700)).unwrap();
}

/// In the order in which they were started.
fn compiler_ids() -> Vec<i32> {
    fs::read_to_string(own_folder().join("compiler.id")).unwrap().lines().map(|id| id.parse().unwrap()).collect()
}

/// The one that was started last.
fn compiler_id() -> i32 {
    *compiler_ids().last().unwrap()
}

fn entries(folder: impl AsRef<Path>) -> usize {
    fs::read_dir(folder).unwrap().count()
}

fn mappings() -> usize {
    fs::read_to_string("/proc/self/maps").unwrap().lines().count()
}

/// A line of a process's status, such as `VmRSS`.
fn kibibytes(process: impl std::fmt::Display, name: &str) -> usize {
    kibibytes_if_alive(process, name).unwrap()
}

fn kibibytes_if_alive(process: impl std::fmt::Display, name: &str) -> Option<usize> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find(|line| line.starts_with(name))?.split_whitespace().nth(1)?.parse().ok()
}

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Sets a soft limit, as far as the hard one allows, and returns the one before.
fn set_limit(resource: libc::__rlimit_resource_t, value: usize) -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    assert_eq!(unsafe { libc::getrlimit(resource, &mut limit) }, 0);
    assert_eq!(
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit.rlim_max.min(value as u64), ..limit }) },
        0
    );
    limit.rlim_cur as usize
}
