//! An OpenCL installable client driver. Imports point one way: `api` → `platform` → `device`.

pub mod device;
pub mod printf;
pub mod process;
pub mod settings;
pub mod toolchain;
