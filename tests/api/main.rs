//! The OpenCL API, called through the system's loader.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is an OpenCL call that the test spells out")]

mod buffers;
mod command_buffers;
mod constructors;
mod devices;
mod errors;
mod events;
mod handles;
mod host;
mod il;
mod kernels;
mod ordering;
mod programs;
mod queues;
mod released;
mod semaphores;
mod simulated;
mod simulated_coherence;
mod stored;
mod sycl;

use std::ffi::c_void;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use amdocl_test_support::{self as support, call};
use support::{FOLD, fold, fold_kernel, random};

/// Carries values from callbacks to the test. The sending end is leaked, so a late callback finds it.
struct Inbox<T: 'static> {
    sender: &'static Sender<T>,
    receiver: Receiver<T>,
}

impl<T: 'static> Inbox<T> {
    fn new() -> Inbox<T> {
        let (sender, receiver) = mpsc::channel();
        Inbox { sender: Box::leak(Box::new(sender)), receiver }
    }

    fn user_data(&self) -> *mut c_void {
        std::ptr::from_ref(self.sender).cast_mut().cast()
    }

    fn send(user_data: *mut c_void, value: T) {
        let _ = unsafe { &*user_data.cast::<Sender<T>>() }.send(value);
    }

    #[track_caller]
    fn next(&self) -> T {
        self.receiver.recv_timeout(Duration::from_secs(120)).expect("a callback")
    }

    fn is_empty(&self) -> bool {
        self.receiver.try_recv().is_err()
    }
}
