//! Leaves programs where `amdocl profile` can have them explained once the application has ended.

use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use amdocl_abi::profile::{ir_file, program_id, request_file};
use amdocl_abi::program::Ir;
use amdocl_abi::protocol::{Job, Product, Reply, Request};
use amdocl_abi::target::Target;
use serde::Serialize;

use crate::{files, log, settings};

/// As [`super::run`], for a job that makes a program.
pub fn run_and_keep(target: &Target, job: Job) -> Reply {
    let Some(home) = &settings::get().profile_folder else { return super::run(target, job) };
    let reply = super::run(target, job.clone());
    if let Some(Product::Program(program)) = &reply.product {
        let folder = std::env::current_dir().unwrap_or_default().into_os_string().into_vec().into();
        let request = Request { target: target.clone(), folder, job, is_ahead: false };
        write(&request_file(home, &program_id(&program.ir)), &request);
    }
    reply
}

/// For a program that cannot be built again, such as one that came as a binary.
pub fn keep_ir(ir: &Ir, id: &str) {
    settings::get().profile_folder.iter().for_each(|home| write(&ir_file(home, id), ir));
}

fn write(path: &Path, content: &impl Serialize) {
    if let Err(error) = files::write_if_absent(path, &rmp_serde::to_vec(content).expect("plain data encodes")) {
        log!("cannot write {}: {error}", path.display());
    }
}
