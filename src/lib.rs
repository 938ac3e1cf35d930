//! An OpenCL installable client driver. Imports point one way: `api` → `platform` → `device`.

#[macro_use]
mod platform;

mod api;
pub mod device;
pub mod printf;
pub mod process;
pub mod settings;
pub mod toolchain;
