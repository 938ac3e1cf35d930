//! An in-order stream of commands, bound for life to one ring.

use std::any::Any;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::batch::Batch;
use super::blit::Blit;
use super::kfd::Scope;
use super::launch::Launcher;
use super::open::Gpu;
use super::printf::PrintBuffer;
use super::ring::Ring;
use super::sentence;
use super::staging::Staging;
use super::step::Step;
use super::timeline::GpuTimeline;
use crate::device::{Command, Error, Fault, Hints, Level, Observe, Point, Result, Stream, Timeline};
use crate::process::now_ns;

/// The driver's own work takes microseconds, so a GPU that needs this long for its first does not work. Later, a
/// program's kernels may rightly keep every compute unit busy for longer.
const FIRST_PATIENCE: Duration = Duration::from_secs(30);

pub struct GpuStream {
    pub gpu: &'static Gpu,
    pub line: Arc<GpuTimeline>,
    /// The kernel has refused it an SDMA queue, and is not asked again.
    pub lacks_sdma: bool,
    /// Steps off this ring that the next packet has to wait for.
    pub awaited: Vec<Arc<Step>>,
    pub staging: Staging,
    /// Those that its launches have had. One that is gone has been printed.
    pub print_buffers: Vec<Weak<PrintBuffer>>,
    timeline: Arc<dyn Timeline>,
}

impl GpuStream {
    pub fn open(gpu: &'static Gpu, hints: Hints) -> GpuStream {
        GpuStream::on(gpu, gpu.rings.choose(hints.priority), hints.throttle)
    }

    fn on(gpu: &'static Gpu, ring: &'static Ring, throttle: Level) -> GpuStream {
        ring.streams.fetch_add(1, Ordering::Relaxed);
        let line = GpuTimeline::new(gpu, ring, throttle);
        let (awaited, staging, print_buffers) = Default::default();
        GpuStream { gpu, timeline: line.clone(), line, lacks_sdma: false, awaited, staging, print_buffers }
    }

    /// Runs work of the driver's own, and waits for it.
    pub fn run(gpu: &'static Gpu, record: impl FnOnce(&mut Batch<'_>) -> Result<()>) -> Result<()> {
        GpuStream::run_on(gpu, &gpu.rings.service, record)
    }

    pub fn run_on(
        gpu: &'static Gpu,
        ring: &'static Ring,
        record: impl FnOnce(&mut Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut stream = GpuStream::on(gpu, ring, Level::Medium);
        let value = stream.record(|batch| {
            batch.notice.interrupt = true;
            record(batch)
        })?;
        if !gpu.is_ready() && !stream.line.wait_for(value, FIRST_PATIENCE) {
            gpu.lose(format!("{} did not answer for {FIRST_PATIENCE:?}", gpu.node().chip.name()));
        }
        stream.line.wait(value);
        stream.line.fault(value).map_or(Ok(()), |fault| Err(Error::Unavailable(fault.0.to_string())))
    }

    /// An error means that nothing was submitted. A failure part of the way shows as the submission's fault.
    fn record(&mut self, record: impl FnOnce(&mut Batch<'_>) -> Result<()>) -> Result<u64> {
        self.gpu.check()?;
        let mut batch = Batch::new(self);
        let outcome = record(&mut batch);
        let mut submission = batch.submission;
        match outcome {
            Err(error) if submission.steps.is_empty() => return Err(error),
            Err(error) => {
                submission.fault = Some(Fault(sentence(error).into()));
                self.awaited.extend(submission.steps.last().cloned());
            }
            Ok(()) => {}
        }
        Ok(self.line.commit(submission))
    }
}

impl Stream for GpuStream {
    fn timeline(&self) -> &Arc<dyn Timeline> {
        &self.timeline
    }

    unsafe fn submit(&mut self, work: &[Command<'_>], after: &[Point], observe: Observe) -> Result<u64> {
        self.record(|batch| {
            let gpu = batch.gpu();
            if let Some(times) = observe.times {
                gpu.steps.deepen_for_profiling(&gpu.adapter)?;
                batch.submission.profile = Some((times, now_ns()));
                batch.notice.timestamps = true;
            }
            if observe.host_wrote {
                gpu.rings.note_outside_write();
            }
            for point in after {
                let timeline: &dyn Any = &*point.timeline;
                let timeline: &GpuTimeline = timeline.downcast_ref().expect("the point is on this device");
                if let Some(step) = timeline.add_as_prerequisite(point.value, &mut batch.submission) {
                    batch.wait_for(step);
                }
            }
            batch.wait_in_ring()?;
            batch.submission.waiting_steps = batch.submission.steps.len();

            let last_release = if observe.host_visible { Scope::System } else { Scope::Agent };
            for (index, command) in work.iter().enumerate() {
                let is_last = index + 1 == work.len();
                batch.release = if is_last { last_release } else { Scope::Agent };
                batch.notice.interrupt = is_last && observe.blocking;
                match *command {
                    Command::Launch(ref launch) => batch.run_kernel(launch)?,
                    // SAFETY: the caller keeps the memory alive.
                    Command::Copy { from, to, extent } => unsafe { batch.copy(from, to, extent) }?,
                    Command::Fill { address, bytes, pattern } => drop(batch.fill(address, bytes as u64, pattern)?),
                    // SAFETY: the caller keeps the memory alive.
                    Command::Replay(replay) => unsafe { batch.replay(replay) }?,
                    Command::FillRect { to, extent, pattern } => drop(batch.fill_rows(to, extent, &pattern)?),
                    Command::Call { .. } => return Err(Error::OutOfResources("a GPU runs no native kernel".into())),
                }
            }
            if batch.submission.steps.len() == batch.submission.waiting_steps {
                batch.notice.interrupt = observe.blocking;
                batch.barrier(Scope::Agent, last_release)?;
            }
            Ok(())
        })
    }

    fn flush_output(&mut self) {
        if !self.gpu.adapter.is_inherited() {
            self.print_buffers.iter().filter_map(Weak::upgrade).for_each(|buffer| buffer.flush());
        }
    }
}

impl Drop for GpuStream {
    fn drop(&mut self) {
        self.line.ring.streams.fetch_sub(1, Ordering::Relaxed);
        if !self.gpu.adapter.is_inherited() {
            self.line.close();
        }
    }
}
