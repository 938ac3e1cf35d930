//! Submitting commands and learning that they are done.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::{Command, Result};
use crate::sync::Mutex;

/// Runs commands in order. Different streams may run side by side. Dropping one neither waits nor cancels its work.
pub trait Stream: Send {
    fn timeline(&self) -> &Arc<dyn Timeline>;

    /// Runs `work`, which may be empty, behind `after` and behind all earlier work on this stream. Returns the value
    /// that the timeline reaches when it is done. The work starts without any further call, and this one never waits for
    /// the device. Where a fault can fail work that did not cause it, the work fails if one of `after` does.
    ///
    /// # Safety
    /// Every point in `after` is already submitted on this device. The code and memory that `work` names stay alive
    /// until the returned value is reached.
    unsafe fn submit(&mut self, work: &[Command<'_>], after: &[Point], observe: Observe) -> Result<u64>;

    /// Returns once all that finished launches have printed is on standard output. It gets there soon in any case.
    fn flush_output(&mut self) {}
}

/// How a stream would like to be treated.
#[derive(Clone, Copy, Default)]
pub struct Hints {
    /// Whose work goes first when the device is busy.
    pub priority: Level,
    /// With `Low`, a thread that waits goes to sleep at once, and so saves energy at the cost of latency.
    pub throttle: Level,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Low,
    #[default]
    Medium,
    High,
}

/// What the submitter wants to see of some work.
#[derive(Clone, Default)]
pub struct Observe {
    /// The host or another device will read what this work, or earlier work on the stream, wrote.
    pub host_visible: bool,
    /// The host has written memory that the device uses in place, and this work or later work is to see that.
    pub host_wrote: bool,
    /// The caller is about to wait for this work, so it may run on the caller's thread.
    pub blocking: bool,
    /// Filled in before the work's point is reached.
    pub times: Option<Arc<Times>>,
}

/// Nanoseconds of `CLOCK_MONOTONIC_RAW`; 0 until known.
#[derive(Debug, Default)]
pub struct Times {
    pub start: AtomicU64,
    pub end: AtomicU64,
    /// The start and end of each kernel in a replay, if there is a trace.
    pub kernels: Mutex<Vec<[u64; 2]>>,
}

/// Counts a stream's finished submissions, from 0. Failed work is finished too, so no wait lasts for ever.
pub trait Timeline: std::any::Any + Send + Sync {
    /// Cheap, and never blocks.
    fn reached(&self) -> u64;

    /// Returns once `value`, which is already submitted, is reached. The caller's thread may do some of the work.
    fn wait(&self, value: u64);

    /// Holds up a submitter that is far ahead of the device, but never for good. The caller holds no lock.
    fn pace(&self) {}

    /// Tells `watcher` once `value` is reached: at once if it already is, otherwise from a thread that holds no lock.
    fn watch(&self, value: u64, watcher: Arc<dyn Watcher>);

    /// What went wrong with the submission that reached `value`, if anything.
    fn fault(&self, value: u64) -> Option<Fault>;
}

pub trait Watcher: Send + Sync {
    /// May run on a thread that the device needs, or inside `submit`: it must not block, submit or call the user.
    fn wake(&self);
}

#[derive(Clone)]
pub struct Point {
    pub timeline: Arc<dyn Timeline>,
    pub value: u64,
}

impl Point {
    pub fn is_reached(&self) -> bool {
        self.timeline.reached() >= self.value
    }
}

/// What happened and where, as a sentence for the context's callback.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(pub Arc<str>);
