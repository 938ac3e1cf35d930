//! The C entry points. Each checks its arguments, turns them into Rust values, and makes one call into `platform`.
//!
//! # Safety
//! Every `unsafe fn` here has one contract, the OpenCL specification's: a handle is null or a live object of some
//! driver, a pointer is null or valid for as many values as its count says, and a callback may be called with its
//! `user_data` on any thread. The unsafe operations here rest on that and on nothing else.

#![allow(non_snake_case, reason = "entry points have the specification's names")]
#![allow(unsafe_op_in_unsafe_fn, reason = "the one contract above covers every operation")]
#![allow(clippy::too_many_arguments, reason = "entry points have the specification's arguments")]

mod absent;
mod buffer;
mod call;
mod card_info;
mod command_buffer;
mod context;
mod device;
mod device_info;
mod device_queue;
mod dispatch;
mod doctor;
mod enqueue;
mod event;
mod external;
mod icd;
mod il_info;
mod image;
mod image_requirements;
mod image_transfer;
mod info;
mod kernel;
mod launch;
mod memory_properties;
mod pipe;
mod platform;
mod pointers;
mod program;
mod properties;
mod queue;
mod sampler;
mod semaphore;
mod sub_group;
mod svm;
mod transfer;
mod usm;

/// What nearly every entry point needs.
mod prelude {
    pub use std::ffi::{c_char, c_void};
    pub use std::sync::Arc;

    pub use opencl_sys::*;

    pub(super) use super::call::{created, retain, status};
    pub(super) use super::info::{Answered, InfoOut, query, unknown};
    pub(super) use super::pointers::{UserData, filled_list, list, objects, some_objects, store};
    pub(super) use super::properties::Properties;
    pub use crate::platform::{
        Buffer, Context, Device, Entry, Event, Kernel, Object, Operand, Platform, Program, Queue, Result,
    };
}
