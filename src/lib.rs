//! An OpenCL installable client driver. Imports point one way: `api` → `platform` → `device`.

#[macro_use]
mod platform;

mod api;
mod device;
mod files;
mod printf;
mod process;
mod reserve;
mod sync;
mod toolchain;
mod trace;

use amdocl_settings::{self as settings, log};
