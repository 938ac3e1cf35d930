//! One submission as it is being sent: its steps, their order, and what they keep alive.
//!
//! Packets on a ring run in order, so a chain of kernels needs nothing between them. Every other dependency (another
//! ring, a copy engine, the host) is a signal that a barrier packet or an SDMA poll waits for. A step only ever waits
//! for steps that were sent before it, which is why streams can share engines without deadlock.
//!
//! `launch`, `blit`, `transfer` and `replay` add the commands.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

use super::constants::ConstantBuffer;
use super::copier::Copier;
use super::kfd::{Dispatch, Fences, Packet, Scope, Transfer, WAITS_PER_BARRIER};
use super::launch::Launcher;
use super::open::Gpu;
use super::quirks::Quirk;
use super::ring::Notice;
use super::step::{Ending, Step};
use super::stream::GpuStream;
use super::timeline::{HostWork, Submission};
use crate::device::{Launch, Result};

const LOCAL: Fences = Fences { acquire: Scope::Agent, release: Scope::Agent };

pub struct Batch<'a> {
    pub stream: &'a mut GpuStream,
    pub submission: Submission,
    /// Who must see what the next kernels write.
    pub release: Scope,
    /// What the host wants to learn of the next packets.
    pub notice: Notice,
}

impl Batch<'_> {
    pub fn new(stream: &mut GpuStream) -> Batch<'_> {
        Batch { stream, submission: Submission::default(), release: Scope::Agent, notice: Notice::default() }
    }

    pub fn hold(&mut self, thing: Arc<dyn Any + Send + Sync>) {
        self.submission.holds.push(thing);
    }

    /// Puts the next packet behind `step`.
    pub fn wait_for(&mut self, step: Arc<Step>) {
        if !step.is_on(self.stream.line.ring) {
            self.stream.awaited.push(step);
        }
    }

    /// Sends the barrier packets that `wait_for` has made necessary.
    pub fn wait_in_ring(&mut self) -> Result<()> {
        self.stream.awaited.retain(|step| !step.is_done());
        while !self.stream.awaited.is_empty() {
            let rest = self.stream.awaited.len().saturating_sub(WAITS_PER_BARRIER);
            let signals = self.stream.awaited[rest..].iter().map(|step| &step.signal);
            let signals: SmallVec<[_; WAITS_PER_BARRIER]> = signals.collect();
            let barrier = self
                .stream
                .line
                .ring
                .push(self.gpu(), LOCAL, Notice::default(), None, |_| Packet::Barrier(&signals))?;
            drop(signals);
            self.submission.steps.push(barrier);
            self.submission.holds.extend(self.stream.awaited.drain(rest..).map(|step| step as _));
        }
        Ok(())
    }

    /// `make` is given the queue's address.
    pub fn packet<'p>(
        &mut self,
        fences: Fences,
        kernel: Option<&Arc<str>>,
        make: impl FnOnce(u64) -> Packet<'p>,
    ) -> Result<Arc<Step>> {
        self.wait_in_ring()?;
        let step = self.stream.line.ring.push(self.gpu(), fences, self.notice, kernel, make)?;
        Ok(self.add(step))
    }

    /// A step that is done when everything before it on the stream is.
    pub fn barrier(&mut self, acquire: Scope, release: Scope) -> Result<Arc<Step>> {
        self.packet(Fences { acquire, release }, None, |_| Packet::Barrier(&[]))
    }

    /// A linear copy that waits only for `after` and the engine's earlier work.
    pub fn sdma(
        &mut self,
        copier: &'static Copier,
        from: u64,
        to: u64,
        bytes: u64,
        after: &[Arc<Step>],
    ) -> Result<Arc<Step>> {
        let gpu = self.gpu();
        let step = gpu.steps.begin(&gpu.adapter, None)?;
        let unfinished: SmallVec<[_; 2]> = after.iter().filter(|step| !step.is_done()).collect();
        match unfinished.split_last() {
            // The host does the waiting. Its work runs in order, so the last piece comes after all others.
            Some((&last, others)) if gpu.node().quirks.has(Quirk::SdmaPollEndsEarly) => {
                others.iter().try_for_each(|&other| self.on_host(Some(other.clone()), || ()).map(drop))?;
                let step = step.clone();
                self.on_host(Some(last.clone()), move || {
                    if copier.push(gpu, &Transfer { from, to, bytes, after: &[] }, &step).is_err() {
                        step.end(Ending::Failed(gpu.loss().expect("only a lost GPU refuses").clone()));
                    }
                })?;
            }
            _ => {
                let signals: SmallVec<[_; 2]> = unfinished.iter().map(|step| &step.signal).collect();
                copier.push(gpu, &Transfer { from, to, bytes, after: &signals }, &step)?;
            }
        }
        self.submission.holds.extend(after.iter().map(|step| step.clone() as _));
        Ok(self.add(step))
    }

    /// Work for the host that waits only for `after` and the stream's earlier host work. `after` must interrupt.
    pub fn on_host(&mut self, after: Option<Arc<Step>>, work: impl FnOnce() + Send + 'static) -> Result<Arc<Step>> {
        assert!(after.as_ref().is_none_or(|step| step.is_announced()));
        let step = self.gpu().steps.begin(&self.gpu().adapter, None)?;
        self.stream.line.send(HostWork { after, work: Box::new(work), step: step.clone() });
        Ok(self.add(step))
    }

    /// A launch of the application's, with what it needs of the host.
    pub fn run_kernel(&mut self, launch: &Launch<'_>) -> Result<()> {
        if launch.nursery != 0 {
            // The host writes to the nursery between rounds.
            self.gpu().rings.note_outside_write();
        }
        if !launch.prints {
            return self.launch(launch).map(drop);
        }
        let buffer = self.stream.line.ring.printf.buffer(self.gpu())?;
        let used = &mut self.stream.print_buffers;
        if used.last().is_none_or(|last| last.as_ptr() != Arc::as_ptr(&buffer)) {
            used.retain(|earlier| earlier.strong_count() > 0);
            used.push(Arc::downgrade(&buffer));
        }
        let outcome = self.launch_printing_to(launch, buffer.address());
        self.submission.steps.last().into_iter().for_each(|last| buffer.keep_until(last.clone()));
        outcome.map(drop)
    }

    fn add(&mut self, step: Arc<Step>) -> Arc<Step> {
        self.submission.steps.push(step.clone());
        step
    }
}

impl Launcher for Batch<'_> {
    type Sent = Arc<Step>;

    fn gpu(&self) -> &'static Gpu {
        self.stream.gpu
    }

    fn constant_buffer(&mut self, bytes: u64) -> Result<ConstantBuffer> {
        let buffer = self.gpu().constants.reserve(self.gpu(), bytes)?;
        self.hold(buffer.chunk.clone());
        Ok(buffer)
    }

    fn send(&mut self, kernel: &Arc<str>, make: impl FnOnce(u64) -> Dispatch) -> Result<Arc<Step>> {
        self.packet(Fences { release: self.release, ..LOCAL }, Some(kernel), |queue| Packet::Dispatch(make(queue)))
    }
}
