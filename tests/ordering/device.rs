//! The driver's `device`: its own files for streams, progress and the pool, and stand-ins for kernels and hardware.

#![allow(dead_code, unused_imports, reason = "the driver uses the rest")]
#![allow(clippy::default_constructed_unit_structs, reason = "the real types have fields")]

use std::marker::PhantomData;
use std::sync::Arc;

#[path = "../../src/device/stream.rs"]
mod stream;

pub use stream::*;

#[derive(Debug)]
pub enum Error {
    OutOfHostMemory,
    OutOfResources(String),
    Unavailable(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// A closure in place of a launch or a copy.
pub struct Command<'a>(Arc<dyn Fn() + Send + Sync>, PhantomData<&'a ()>);

impl Command<'_> {
    pub fn new(work: impl Fn() + Send + Sync + 'static) -> Self {
        Command(Arc::new(work), PhantomData)
    }
}

#[path = "../../src/device/cpu"]
pub mod cpu {
    pub mod pool;
    pub mod progress;
    pub mod stream;

    /// Every thread runs on CPU 0.
    mod affinity {
        pub struct Mask;

        impl Mask {
            pub fn of(_cpus: &[u32]) -> Mask {
                Mask
            }

            pub fn of_this_thread() -> Option<Mask> {
                Some(Mask)
            }

            pub fn is_within(&self, _other: &Mask) -> bool {
                true
            }

            pub fn bind_this_thread(&self) {}
        }

        pub fn current_cpu() -> u32 {
            0
        }
    }

    mod kernel {
        pub const STACK_MARGIN_BYTES: u64 = 0;
    }

    pub mod memory {
        #[derive(Default)]
        pub struct Scratch;

        impl Scratch {
            pub fn reserve(&mut self, _bytes: usize) -> Option<*mut u8> {
                Some(std::ptr::null_mut())
            }

            pub fn trim(&mut self) {}
        }
    }

    mod host {
        pub struct FloatMode;

        impl FloatMode {
            pub const KERNEL: FloatMode = FloatMode;

            pub fn current() -> FloatMode {
                FloatMode
            }

            pub fn apply(self) {}
        }
    }

    mod work {
        use std::collections::{TryReserveError, VecDeque};
        use std::sync::Arc;

        use super::pool::Runner;
        use crate::device::{Command, Fault, Point, Times};

        #[derive(Clone, Copy)]
        pub struct Hardware {
            pub compute_units: usize,
            pub cache_bytes: u64,
        }

        pub struct Operation {
            pub action: Action,
            pub ends_submission: bool,
        }

        pub enum Action {
            Await(Point),
            Call(Arc<dyn Fn() + Send + Sync>),
        }

        impl Action {
            pub fn suits_guests(&self) -> bool {
                true
            }
        }

        #[derive(Default)]
        pub struct Batch(VecDeque<Operation>);

        impl Batch {
            pub fn make_room(&mut self, _: &[Command<'_>], _: &[Point]) -> Result<(), TryReserveError> {
                Ok(())
            }

            pub fn record(&mut self, work: &[Command<'_>], after: &[Point], _: Option<Arc<Times>>, _: Hardware) {
                let calls = work.iter().map(|command| Action::Call(command.0.clone()));
                let actions = after.iter().cloned().map(Action::Await).chain(calls);
                self.0.extend(actions.map(|action| Operation { action, ends_submission: false }));
                self.0.back_mut().expect("every submission here has work").ends_submission = true;
            }

            pub fn next(&self) -> Option<&Operation> {
                self.0.front()
            }

            pub fn pop(&mut self) {
                self.0.pop_front();
            }

            pub unsafe fn perform(&self, action: &Action, _: &mut Runner<'_>, _owner: usize) -> Result<(), Fault> {
                if let Action::Call(work) = action {
                    work();
                }
                Ok(())
            }
        }
    }
}
