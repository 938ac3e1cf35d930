//! The OpenCL API, called through the system's loader.

#[path = "../support/mod.rs"]
mod support;
