//! The GPU device, on simulated machines. Each test runs in a process of its own.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is a call that the test spells out")]

mod costs;
mod discovery;
mod families;
mod faults;
mod in_place;
mod kernels;
mod memory;
mod queues;
mod quirks;
mod refusals;
mod spy;
mod transfers;

use std::process::Output;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use amdocl_test_support::{self as support, call};
use support::cl::*;
use support::{Kernel, Queue, Session, counter, fold, fold_kernel, growth};

const LOG: (&str, &str) = ("AMDOCL_LOG", "1");

/// Keeps the self-test's work out of what a test counts or waits for.
const NO_SELF_TEST: (&str, &str) = ("AMDOCL_GPU_SELF_TEST", "0");

/// No transfer of a test is large enough to be pinned.
const STAGE_ALL: (&str, &str) = ("AMDOCL_GPU_PIN_SIZE", "1G");

/// Runs a kernel on the session's device and checks its result.
#[track_caller]
fn assert_works(session: &Session) {
    let buffer = session.buffer(&[1u32, 2, 3]);
    session.queue.launch(&fold_kernel(session, &buffer, 7), &[3], &[]);
    assert_eq!(session.read(&buffer), [10, 13, 16]);
}

/// A kernel that needs `WORDS` words of scratch, and writes each work-item's number.
const SPILL: &str = "kernel void spill(global uint *out, uint zero) {
    uint own[WORDS], id = get_global_id(0);
    for (uint i = 0; i < 4; i++) own[(WORDS - 1) * i / 3 + zero] = id + i;
    out[id] = own[zero] + own[WORDS - 1 - zero] - id - 3;
}";

fn spill_kernel(session: &Session, words: usize) -> Kernel {
    session.build(SPILL, &format!("-DWORDS={words}")).kernel("spill")
}

/// A kernel that keeps its queue busy until the host lets it end.
struct Gate(&'static AtomicU32);

impl Gate {
    fn close(session: &Session, queue: &Queue) -> Gate {
        let source = "kernel void gate(global atomic_uint *flag) {
            while (!atomic_load_explicit(flag, memory_order_relaxed, memory_scope_all_svm_devices)) {}
        }";
        let (kernel, flags) =
            (session.build(source, "-cl-std=CL2.0").kernel("gate"), CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS);
        let flag = unsafe { AtomicU32::from_ptr(clSVMAlloc(session.context.raw(), flags, 4, 0).cast()) };
        flag.store(0, SeqCst);
        assert_eq!(unsafe { clSetKernelArgSVMPointer(kernel.raw(), 0, flag.as_ptr().cast()) }, CL_SUCCESS);
        queue.launch(&kernel, &[1], &[]);
        Gate(flag)
    }

    fn open(self) {
        self.0.store(1, SeqCst);
    }
}

#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Checks what a test's own process printed on standard error.
#[track_caller]
fn assert_said(output: Option<Output>, phrases: &[&str]) {
    let Some(output) = output else { return };
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(phrases.iter().all(|phrase| said.contains(phrase)), "{said}");
}

/// Words that differ from place to place and from seed to seed.
fn noise(seed: u32, words: usize) -> Vec<u32> {
    (0..words as u32).map(|index| (index ^ seed << 24).wrapping_mul(0x9e37_79b1)).collect()
}

/// Makes a test of one function on each of several machines.
macro_rules! on_machines {
    ($body:expr; $($test:ident: $machine:literal $(, $name:literal = $value:literal)*;)*) => {$(
        #[test]
        fn $test() {
            $crate::support::simulated($machine, &[$(($name, $value)),*], $body);
        }
    )*};
}
use on_machines;
